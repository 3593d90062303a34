//! What a release promised still holds. Additions pass; a removal or a change fails.
//!
//! At a release, declare the new Rust items in `rust/`, and run this target with `VALET_RECORD=1` to add to `data/`.

mod facts;
mod rust;
