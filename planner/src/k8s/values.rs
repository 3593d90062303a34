//! The values of a requirement.

use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeSeed, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Ends each value. No UTF-8 text contains this byte.
const END: u8 = 0xFF;

/// A list of strings in one shared allocation. A list can hold a thousand short values, and merging copies it into
/// every term.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Values {
    bytes: Arc<[u8]>,
    len: usize,
}

impl Values {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The length of all the values together, with a separator for each.
    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.slices().map(|value| str::from_utf8(value).unwrap_or_default())
    }

    pub fn contains(&self, value: &str) -> bool {
        self.slices().any(|listed| listed == value.as_bytes())
    }

    /// The value, if there is exactly one.
    pub fn single(&self) -> Option<&str> {
        self.iter().next().filter(|_| self.len == 1)
    }

    fn slices(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.bytes.split(|byte| *byte == END).take(self.len)
    }
}

impl<S: AsRef<str>> FromIterator<S> for Values {
    fn from_iter<I: IntoIterator<Item = S>>(values: I) -> Self {
        let mut builder = Builder::default();
        values.into_iter().for_each(|value| builder.push(value.as_ref()));
        builder.finish()
    }
}

/// Separated by commas.
impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().enumerate().try_for_each(|(i, value)| write!(f, "{}{value}", if i > 0 { "," } else { "" }))
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Builder::default())
    }
}

#[derive(Default)]
struct Builder {
    bytes: Vec<u8>,
    len: usize,
}

impl Builder {
    fn push(&mut self, value: &str) {
        self.bytes.reserve(value.len() + 1);
        self.bytes.extend_from_slice(value.as_bytes());
        self.bytes.push(END);
        self.len += 1;
    }

    fn finish(self) -> Values {
        Values { bytes: self.bytes.into(), len: self.len }
    }
}

/// Reads the list.
impl<'de> Visitor<'de> for Builder {
    type Value = Values;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Values, A::Error> {
        while list.next_element_seed(&mut self)?.is_some() {}
        Ok(self.finish())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Builder {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

/// Reads one value, without allocating for it.
impl Visitor<'_> for &mut Builder {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.push(value);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_as_it_went_in() {
        let json = r#"["","a,b","\u0000","ÿ",""]"#;
        let values: Values = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&values).unwrap(), json);
        assert_eq!((values.len(), values.contains("ÿ"), values.contains("a")), (5, true, false));
        assert!(!Values::default().contains(""));
    }
}
