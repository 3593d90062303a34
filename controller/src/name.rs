//! The name that the controller goes by.

/// The name of the program, of the Lease, of the field manager, and of the source of Events.
pub const NAME: &str = "valet-controller";
