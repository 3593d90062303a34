//! See what valet will do, and why it did.
