//! A label selector as kubectl takes it: `zone=b,!spot,size in (small,large)`.

use std::str::FromStr;

use super::names;
use super::requirement::{Operator, Requirement};
use super::selector::Selector;
use crate::text;

impl FromStr for Selector {
    type Err = String;

    fn from_str(selector: &str) -> Result<Self, String> {
        let mut is_in_list = false;
        let parts = selector.split(|character| {
            is_in_list = (is_in_list || character == '(') && character != ')';
            character == ',' && !is_in_list
        });
        let requirements: Result<Vec<_>, _> = parts.map(|part| requirement(part.trim())).collect();
        Ok(Self::default().and(requirements?.into_iter()))
    }
}

fn requirement(part: &str) -> Result<Requirement, String> {
    let (key, operator, values) = match part.strip_prefix('!') {
        Some(key) => (key.trim(), Operator::DoesNotExist, Vec::new()),
        None => {
            let (key, rest) = part.split_at(part.find([' ', '!', '=', '<', '>']).unwrap_or(part.len()));
            let (operator, values) = test(rest.trim()).ok_or_else(|| {
                format!("{} is none of KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY and !KEY", text::quoted(part))
            })?;
            (key, operator, values)
        }
    };
    if !names::is_label_key(key) {
        return Err(format!("{} is not the key of a label", text::quoted(key)));
    }
    match values.iter().find(|value| !names::is_label_value(value)) {
        Some(value) => Err(format!("{} is not the value of a label", text::quoted(value))),
        None => Ok(Requirement::new(key, operator, values.into_iter().collect())),
    }
}

/// What follows the key.
fn test(rest: &str) -> Option<(Operator, Vec<&str>)> {
    let one = |sign: &str, operator| Some((operator, vec![rest.strip_prefix(sign)?.trim()]));
    let list = |word: &str, operator| {
        let values = rest.strip_prefix(word)?.trim().strip_prefix('(')?.strip_suffix(')')?;
        Some((operator, values.split(',').map(str::trim).collect()))
    };
    (rest.is_empty().then(|| (Operator::Exists, Vec::new())))
        .or_else(|| one("==", Operator::In))
        .or_else(|| one("=", Operator::In))
        .or_else(|| one("!=", Operator::NotIn))
        .or_else(|| one(">", Operator::Gt))
        .or_else(|| one("<", Operator::Lt))
        .or_else(|| list("in", Operator::In))
        .or_else(|| list("notin", Operator::NotIn))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Labels;

    #[test]
    fn every_form_that_kubectl_takes_selects_the_same() {
        let labels = Labels::from([("a.io/zone".into(), "b".into()), ("size".into(), "4".into())]);
        let selects = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        for text in ["a.io/zone=b", "a.io/zone == b, size", "size in (3, 4),!spot", "spot!=true", "size>3,size<5"] {
            assert!(selects(text), "{text}");
        }
        for text in ["a.io/zone=a", "size notin (3,4)", "!size", "spot", "size=4,spot=", "size>4"] {
            assert!(!selects(text), "{text}");
        }
        for (text, error) in [("", "key"), ("a=b,", "key"), ("a=b c", "value"), ("a in b", "none of"), ("a:b", "key")] {
            assert!(text.parse::<Selector>().unwrap_err().contains(error), "{text}");
        }
    }
}
