//! A real control plane, and what runs on it.
