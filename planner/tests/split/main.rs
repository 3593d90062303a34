//! Subsets for pods, planned for a model of one namespace. Each pod goes through the planner's own admission first.

mod fallback;
mod model;
mod simulation;
mod slots;
