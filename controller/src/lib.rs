//! The controller that keeps nodes in pools.
