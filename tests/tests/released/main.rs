//! What a release promised still holds. Additions pass; a removal or a change fails.
//!
//! At a release, declare the new Rust items in `rust/`, and run this target with `VALET_RECORD=1` and
//! `--include-ignored` to add to `data/`.

mod chart;
mod facts;
mod flags;
mod json_output;
mod markers;
mod recorder;
mod release;
mod rust;
mod secret;
mod servers;
mod upgrade;
