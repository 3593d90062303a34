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
pub fn decode_bounded<T: DeserializeOwned>(raw: &RawValue) -> serde_json::Result<T> {
    check_bound(raw.get())?;
    serde_json::from_str(raw.get())
}

pub(crate) fn check_bound(text: &str) -> serde_json::Result<()> {
    let (objects, entries) = if text.len() > MAX_OBJECTS { count(text) } else { (0, 0) };
    if objects > MAX_OBJECTS || entries > MAX_ENTRIES {
        return Err(Error::custom(format!("more than the limit of {MAX_OBJECTS} objects or {MAX_ENTRIES} entries")));
    }
    Ok(())
}

/// At most how many objects, and how many entries of lists and objects, the JSON has. Brackets and commas in strings
/// are counted too.
pub(crate) fn count(text: &str) -> (usize, usize) {
    // Short sums of bytes are vectorised.
    fn sum(text: &str, is_mark: impl Fn(u8) -> bool) -> usize {
        text.as_bytes()
            .chunks(128)
            .map(|chunk| usize::from(chunk.iter().map(|&byte| u8::from(is_mark(byte))).sum::<u8>()))
            .sum()
    }
    (sum(text, |byte| byte == b'{'), sum(text, |byte| matches!(byte, b',' | b'[')))
}

/// Reads a flat map of at most [`MAX_OBJECTS`] entries, with null as the empty one.
pub(crate) fn bounded_map<'de, D, K, V>(input: D) -> Result<BTreeMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Ord,
    V: Deserialize<'de>,
{
    input.deserialize_any(Bounded::<BTreeMap<_, _>>(MAX_OBJECTS, PhantomData))
}

/// The same for a list, whose entries must hold no list or map themselves.
pub(crate) fn bounded_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    input.deserialize_any(Bounded::<Vec<T>>(MAX_OBJECTS, PhantomData))
}

/// Reads a list whose entries take a few bytes each, such as those that only borrow from the text.
pub(crate) fn bounded_list_of_small<'de, T: Deserialize<'de>>(text: &'de str) -> serde_json::Result<Vec<T>> {
    serde_json::Deserializer::from_str(text).deserialize_any(Bounded::<Vec<T>>(MAX_ENTRIES, PhantomData))
}

/// With the most entries that it takes.
struct Bounded<T>(usize, PhantomData<T>);

fn check_length<E: Error>(length: usize, most: usize) -> Result<(), E> {
    if length > most { Err(E::custom(format!("more than the limit of {most} objects or labels"))) } else { Ok(()) }
}

impl<'de, K: Deserialize<'de> + Ord, V: Deserialize<'de>> Visitor<'de> for Bounded<BTreeMap<K, V>> {
    type Value = BTreeMap<K, V>;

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
            check_length(map.len(), self.0)?;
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
            check_length(list.len(), self.0)?;
        }
        Ok(list)
    }
}
