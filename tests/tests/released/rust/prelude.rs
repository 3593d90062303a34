//! The traits that most declarations name.

pub use std::fmt::{Debug, Display};
pub use std::hash::Hash;

pub use serde::{Serialize, de::DeserializeOwned};

pub use super::macros::{Auto, Is};
