//! Planning node groups: examples of each promise, and generated clusters checked against a model.

mod autoscalers;
mod brute_force;
mod choice;
mod circles;
mod control;
mod dependents;
mod elastic;
mod fit;
mod living;
mod model;
mod outage;
mod pack_left;
mod points;
mod refusals;
mod relist;
mod requests;
mod selection;
mod simulation;
mod size;
mod story;
mod waiting_pods;
