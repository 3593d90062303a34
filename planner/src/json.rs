//! Reading JSON as the API server does.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

const MAX_OBJECTS: usize = 20_000;
const MAX_ENTRIES: usize = 200_000;

/// Fields that valet does not know, kept so that writing a value back loses nothing.
pub(crate) type Unknown = serde_json::Map<String, serde_json::Value>;

/// Reads null as the empty value.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// Decodes JSON that a tenant may have written, within a bound: a few megabytes of tiny objects would take hundreds once decoded.
#[doc(hidden)]
pub fn decode_bounded<T: DeserializeOwned>(raw: &RawValue) -> serde_json::Result<T> {
    let text = raw.get();
    // Strings are counted too, which errs on the safe side.
    let exceeds =
        |limit, marks: &[u8]| text.len() > limit && text.bytes().filter(|b| marks.contains(b)).count() > limit;
    if exceeds(MAX_OBJECTS, b"{") || exceeds(MAX_ENTRIES, b",[") {
        return Err(Error::custom(format!("more than the limit of {MAX_OBJECTS} objects or {MAX_ENTRIES} entries")));
    }
    serde_json::from_str(text)
}

/// [`decode_bounded`] for a field, with null as the empty value.
pub(crate) fn bounded<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(input: D) -> Result<T, D::Error> {
    decode_bounded(<&RawValue>::deserialize(input)?).map(Option::unwrap_or_default).map_err(Error::custom)
}
