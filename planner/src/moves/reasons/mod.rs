//! The reasons to move a pod, each under its name in `moveFor`.

mod drains;
mod rules;
