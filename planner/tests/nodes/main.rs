//! Planning node groups: examples of each promise, and generated clusters checked against a model.

mod brute_force;
mod choice;
mod control;
mod fit;
mod model;
mod pack_left;
mod points;
mod requests;
mod simulation;
mod size;
mod story;
