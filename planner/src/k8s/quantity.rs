//! Kubernetes' resource quantities (`500m`, `64Gi`, `1e3`), without floating point.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use serde::de::{self, Deserialize, Deserializer};

const NANO_DIGITS: i64 = 9;
const NANOS_PER_UNIT: i128 = 1_000_000_000;
/// Kubernetes caps a quantity at 2^63 - 1. Billions of those still add up within an `i128`.
const CAP: i128 = i64::MAX as i128 * NANOS_PER_UNIT;

/// An amount of a resource, exact to the billionth, which is as fine as Kubernetes goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

/// Why a text is no quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("a quantity starts with a number, as in 500m, 2 or 64Gi")]
    NoNumber,
    #[error("unknown suffix; use n, u, m, k, M, G, T, P, E, Ki, Mi, Gi, Ti, Pi, Ei or an exponent such as e3")]
    UnknownSuffix,
}

impl Quantity {
    pub(crate) const ZERO: Self = Self(0);
    /// Reads a quantity. What is finer than a billionth is rounded away from zero, and what is
    /// larger than 2^63 - 1 is capped.
    pub fn parse(text: &str) -> Result<Self, QuantityError> {
        let (negative, unsigned) = match text.strip_prefix('-') {
            Some(rest) => (true, rest),
            None => (false, text.strip_prefix('+').unwrap_or(text)),
        };
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return Err(QuantityError::NoNumber);
        }
        let (factor, exponent) = scale(suffix)?;

        // Long multiplication from the last digit, so that no length of input loses precision.
        let mut digits = whole.bytes().chain(fraction.bytes()).rev();
        let mut power = exponent + NANO_DIGITS - fraction.len() as i64;
        let (mut nanos, mut carry, mut inexact) = (0_i128, 0_u64, false);
        loop {
            match digits.next() {
                Some(digit) => carry += u64::from(digit - b'0') * factor,
                None if carry == 0 => break,
                None => {}
            }
            let digit = i128::from(carry % 10);
            carry /= 10;
            match u32::try_from(power) {
                _ if digit == 0 => {}
                Ok(power @ ..30) => nanos += digit * 10_i128.pow(power),
                _ if power < 0 => inexact = true,
                _ => nanos = CAP,
            }
            power += 1;
        }
        let nanos = (nanos + i128::from(inexact)).min(CAP);
        Ok(Self(if negative { -nanos } else { nanos }))
    }

    pub fn is_positive(self) -> bool {
        self.0 > 0
    }

    pub fn is_negative(self) -> bool {
        self.0 < 0
    }

    pub(crate) const ONE: Self = Self(NANOS_PER_UNIT);

    /// How many of `parts` this is of `whole`, rounded up. If `whole` is zero, any amount counts as all the parts.
    pub(crate) fn share_of(self, whole: Self, parts: u64) -> u64 {
        match (u128::try_from(self.0), u128::try_from(whole.0)) {
            (Ok(0) | Err(_), _) => 0,
            (_, Ok(0) | Err(_)) => parts,
            (Ok(some), Ok(whole)) => {
                let share = some.saturating_mul(parts.into()).div_ceil(whole);
                u64::try_from(share).unwrap_or(u64::MAX)
            }
        }
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// A suffix as a factor and a power of ten.
fn scale(suffix: &str) -> Result<(u64, i64), QuantityError> {
    Ok(match suffix {
        "n" => (1, -9),
        "u" => (1, -6),
        "m" => (1, -3),
        "" => (1, 0),
        "k" => (1, 3),
        "M" => (1, 6),
        "G" => (1, 9),
        "T" => (1, 12),
        "P" => (1, 15),
        "E" => (1, 18),
        "Ki" => (1 << 10, 0),
        "Mi" => (1 << 20, 0),
        "Gi" => (1 << 30, 0),
        "Ti" => (1 << 40, 0),
        "Pi" => (1 << 50, 0),
        "Ei" => (1 << 60, 0),
        _ => {
            let exponent = suffix
                .strip_prefix(['e', 'E'])
                .and_then(|digits| digits.parse::<i32>().ok())
                .ok_or(QuantityError::UnknownSuffix)?;
            (1, exponent.into())
        }
    })
}

impl Quantity {
    /// For people: bytes in a binary unit, rounded up to a hundredth of it.
    pub(crate) fn of(self, resource: &str) -> String {
        let is_bytes = ["memory", "ephemeral-storage"].contains(&resource) || resource.starts_with("hugepages-");
        let units = [("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)].into_iter().filter(|_| is_bytes);
        match units.map(|(name, bits)| (name, NANOS_PER_UNIT << bits)).find(|(_, unit)| self.0 >= *unit) {
            Some((name, unit)) => {
                let hundredths = (self.0 + unit / 100 - 1) / (unit / 100);
                format!("{}{name}", Self(hundredths * (NANOS_PER_UNIT / 100)))
            }
            None => self.to_string(),
        }
    }

    /// Rounded down, in units of this many billionths.
    pub(crate) fn in_units_of(self, nanos: i128) -> u64 {
        (self.0 / nanos).clamp(0, u64::MAX.into()) as u64
    }
}

/// A plain decimal number, which parses back to the same quantity.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.is_negative() { "-" } else { "" };
        let whole = (self.0 / NANOS_PER_UNIT).abs();
        match (self.0 % NANOS_PER_UNIT).abs() {
            0 => write!(f, "{sign}{whole}"),
            nanos => {
                let fraction = format!("{nanos:09}");
                write!(f, "{sign}{whole}.{}", fraction.trim_end_matches('0'))
            }
        }
    }
}

impl Add for Quantity {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Quantity {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Quantity {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(quantities: I) -> Self {
        quantities.fold(Self::default(), Add::add)
    }
}

/// From a string, or from the bare number that manifests often have.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor)
    }
}

struct Visitor;

impl de::Visitor<'_> for Visitor {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 500m, 2 or 64Gi")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        Quantity::parse(text.trim()).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_exactly() {
        for (text, plain) in [
            ("0", "0"),
            ("-0", "0"),
            ("+2", "2"),
            ("500m", "0.5"),
            (".5", "0.5"),
            ("5.", "5"),
            ("-1.5k", "-1500"),
            ("7n", "0.000000007"),
            ("7u", "0.000007"),
            ("1E", "1000000000000000000"),
            ("1E3", "1000"),
            ("12e-2", "0.12"),
            ("1.5Gi", "1610612736"),
            ("0.1Ki", "102.4"),
            ("7.999Ei", "9222219115350168961.024"),
            ("9007199254740993", "9007199254740993"),
            ("0e2147483647", "0"),
        ] {
            assert_eq!(Quantity::parse(text).unwrap().to_string(), plain, "{text}");
        }
    }

    #[test]
    fn what_is_too_fine_rounds_up_and_what_is_too_large_is_capped() {
        let tiny = format!("0.{}1", "0".repeat(500));
        for text in ["0.1n", "1e-2147483648", &tiny] {
            assert_eq!(Quantity::parse(text), Ok(Quantity(1)), "{text}");
        }
        for text in ["8Ei", "999Ei", "1e2147483647", &"9".repeat(500)] {
            assert_eq!(Quantity::parse(text), Ok(Quantity(CAP)), "{text}");
        }
    }

    #[test]
    fn what_is_no_quantity_is_refused_with_the_cause() {
        for text in ["", "-", ".", "Gi", " 1", "--1", "é"] {
            assert_eq!(Quantity::parse(text), Err(QuantityError::NoNumber));
        }
        for text in ["1K", "1ki", "1e", "1e1.5", "1.2.3", "1 ", "1é", "1GiB"] {
            assert_eq!(Quantity::parse(text), Err(QuantityError::UnknownSuffix));
        }
    }
}
