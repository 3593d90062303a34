//! The webhook's certificates: issued, rotated and reloaded.
