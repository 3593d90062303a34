//! Moves of pods, planned for a model of a cluster. Each pod goes through the planner's own admission first.

mod model;
mod neighbours;
mod policies;
mod progress;
mod rest;
mod simulation;
