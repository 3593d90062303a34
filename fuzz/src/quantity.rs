//! Any text as a quantity.

use valet_planner::k8s::Quantity;

/// What is accepted must agree with floating-point arithmetic, as far as that can tell.
pub fn check(input: &[u8]) {
    let Some((text, quantity)) = str::from_utf8(input).ok().and_then(|text| Some((text, Quantity::parse(text).ok()?)))
    else {
        return;
    };
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(suffix, i)| (suffix, 1024f64.powi(i)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
        .into_iter()
        .zip(-3..)
        .map(|(suffix, i)| (suffix, 1000f64.powi(i)));
    let mut readings = binary
        .chain(decimal)
        .filter_map(|(suffix, scale)| Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * scale));
    let value = readings.next().unwrap_or_else(|| panic!("{text:?} is accepted, but is no number"));
    if value.abs() < 1e18 {
        let slack = value.abs() * 1e-9 + 2e-9;
        let bound = |value: f64| Quantity::parse(&format!("{value:.9}")).expect("a plain number");
        assert!(
            bound(value - slack) <= quantity && quantity <= bound(value + slack),
            "{text:?} is read as {quantity:?}"
        );
    }
    assert!(value <= 0.0 || quantity.is_positive(), "{text:?}");
    assert!(value >= 0.0 || quantity.is_negative(), "{text:?}");
}
