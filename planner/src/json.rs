//! Reading JSON as the API server does.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{DeserializeOwned, Error, MapAccess, SeqAccess, Visitor};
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

/// Reads a map of strings of at most [`MAX_OBJECTS`] entries, with null as the empty one.
pub(crate) fn bounded_map<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    input.deserialize_any(Bounded::<BTreeMap<_, _>>(PhantomData))
}

/// The same for a list, whose entries must hold no list or map themselves.
pub(crate) fn bounded_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    input.deserialize_any(Bounded::<Vec<T>>(PhantomData))
}

struct Bounded<T>(PhantomData<T>);

fn check_length<E: Error>(length: usize) -> Result<(), E> {
    if length > MAX_OBJECTS {
        Err(E::custom(format!("more than the limit of {MAX_OBJECTS} objects or labels")))
    } else {
        Ok(())
    }
}

impl<'de> Visitor<'de> for Bounded<BTreeMap<String, String>> {
    type Value = BTreeMap<String, String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(BTreeMap::new())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut map = BTreeMap::new();
        while let Some((key, value)) = entries.next_entry()? {
            map.insert(key, value);
            check_length(map.len())?;
        }
        Ok(map)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<Vec<T>> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_unit<E>(self) -> Result<Vec<T>, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Vec<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(entry) = entries.next_element()? {
            list.push(entry);
            check_length(list.len())?;
        }
        Ok(list)
    }
}
