//! What an unquoted word means to kubectl, whose YAML is a dialect of 1.1: `no` is false and `010` is eight.

use serde_json::Value;

/// `None` for infinity and not-a-number, which JSON cannot hold and kubectl refuses.
pub fn resolve(word: &str) -> Option<Value> {
    Some(match word {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(unsigned(word), ".inf" | ".Inf" | ".INF") => return None,
        _ => number(word).unwrap_or_else(|| word.into()),
    })
}

fn unsigned(word: &str) -> &str {
    word.strip_prefix(['+', '-']).unwrap_or(word)
}

fn number(word: &str) -> Option<Value> {
    if word.starts_with('.') {
        return float(word);
    }
    if !word.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') {
        return None;
    }
    let word = word.replace('_', "");
    integer(&word).or_else(|| float(&word))
}

fn integer(word: &str) -> Option<Value> {
    let (radix, digits) = match unsigned(word).split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned(word).starts_with('0') => (8, unsigned(word)),
        _ => (10, unsigned(word)),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    if word.starts_with('-') { 0_i64.checked_sub_unsigned(size).map(Value::from) } else { Some(size.into()) }
}

fn float(word: &str) -> Option<Value> {
    word.parse::<f64>().ok().filter(|number| number.is_finite()).map(from_float)
}

pub fn from_float(number: f64) -> Value {
    // On its way through JSON, kubectl turns 2.0 into 2.
    let whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    if whole { (number as i64).into() } else { number.into() }
}
