//! Reading JSON as the API server does.

use serde::{Deserialize, Deserializer};

/// Fields that valet does not know, kept so that writing a value back loses nothing.
pub(crate) type Unknown = serde_json::Map<String, serde_json::Value>;

/// Reads null as the empty value.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}
