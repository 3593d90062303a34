//! Every decision of valet, as pure functions.
