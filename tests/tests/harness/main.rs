//! What the other tests and the demo stand on: the scripts, and the clean-up of processes.

mod clean_up;
mod image;
mod tools;
mod version;
