//! What an eviction policy must be, beyond its schema.

use jiff::tz::TimeZone;
use valet_api::v1alpha1::{PolicySpec, Window};

use super::findings::{Findings, entries};
use crate::text::quoted;

pub(super) fn check(spec: &PolicySpec, found: &mut Findings) {
    found.selector("spec.targetSelector", spec.target_selector.as_ref(), Findings::key);
    found.selector("spec.namespaceSelector", spec.namespace_selector.as_ref(), Findings::key);
    for (at, window) in entries("spec.windows", &spec.windows) {
        let from = minute_of_day(&window.from).filter(|&minute| minute < 24 * 60);
        let to = minute_of_day(&window.to);
        for (field, text, minute) in [("from", &window.from, from), ("to", &window.to, to)] {
            if minute.is_none() {
                found.refuse(
                    format!("{at}.{field}"),
                    format!("{} is not a time; write it like \"02:00\"", quoted(text)),
                );
            }
        }
        if from.is_some() && from == to {
            found.refuse(format!("{at}.to"), "equals from; for a whole day, write from \"00:00\" to \"24:00\"");
        }
        if let (Some(name), None) = (&window.time_zone, time_zone(window)) {
            let message = format!("{} is not a time zone; write it like Europe/Berlin", quoted(name));
            found.refuse(format!("{at}.timeZone"), message);
        }
    }
}

/// Of a time from 00:00 to 24:00.
pub(crate) fn minute_of_day(text: &str) -> Option<i16> {
    let number = |digits: &str| (digits.len() == 2 && !digits.starts_with('+')).then(|| digits.parse::<u8>().ok())?;
    let (hour, minute) = text.split_once(':')?;
    let (hour, minute) = (i16::from(number(hour)?), i16::from(number(minute)?));
    Some(hour * 60 + minute).filter(|&total| minute < 60 && total <= 24 * 60)
}

/// From the database inside the program, so that valetctl and the servers know the same zones.
pub(crate) fn time_zone(window: &Window) -> Option<TimeZone> {
    let Some(name) = &window.time_zone else { return Some(TimeZone::UTC) };
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown())
}
