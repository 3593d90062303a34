//! Every decision of valet, as pure functions.
pub mod quantity;
