//! What a release promised still holds. Additions pass; a removal or a change fails.
//!
//! At a release, run this target with `VALET_RECORD=1` and `--include-ignored` to add to `data/`.

mod chart;
mod facts;
mod flags;
mod formats;
mod json_output;
mod markers;
mod policies;
mod recorder;
mod release;
mod secret;
mod servers;
mod upgrade;
