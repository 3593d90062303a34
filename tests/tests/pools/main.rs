//! Node groups on a real control plane.

mod availability;
mod basics;
mod dependents;
mod elastic;
mod leadership;
mod pack_left;
mod quiet;
mod races;
mod refused_writes;
mod selection;
mod site;
