//! What both of valet's servers need.
