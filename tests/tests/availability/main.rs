//! The servers stay up and stay right: under bad input, across rotations and restarts, and when
//! the API server is out of reach.

mod certificates;
mod floods;
mod leadership;
mod requests;
mod restore;
mod support;
mod tenant;
mod watches;
mod wire;
