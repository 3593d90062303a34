//! A time of the week in which moves may begin.

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use valet_api::v1alpha1::{self, Day};

use crate::validation::{minute_of_day, time_zone};

const WEEK: [Day; 7] = [Day::Mon, Day::Tue, Day::Wed, Day::Thu, Day::Fri, Day::Sat, Day::Sun];

#[derive(Clone, Debug)]
pub(super) struct Window {
    days: Vec<Day>,
    /// In minutes from midnight.
    from: i16,
    to: i16,
    zone: TimeZone,
}

impl Window {
    pub fn new(window: &v1alpha1::Window) -> Option<Self> {
        let (from, to) = (minute_of_day(&window.from)?, minute_of_day(&window.to)?);
        Some(Self { days: window.days.clone(), from, to, zone: time_zone(window)? })
    }

    pub fn opens_after(&self, now: Timestamp) -> Option<Timestamp> {
        let (today, time) = (self.zone.to_datetime(now).date(), (self.from / 60, self.from % 60));
        let starts = today.series(1.day()).take(15).map(|day| day.at(time.0 as i8, time.1 as i8, 0, 0));
        starts.filter_map(|start| self.zone.to_timestamp(start).ok()).find(|start| *start > now && self.is_open(*start))
    }

    /// By the zone's wall clock, so a window inside the hour that summer time skips stays shut that day.
    pub fn is_open(&self, now: Timestamp) -> bool {
        let local = self.zone.to_datetime(now);
        let (today, minute) = (local.weekday(), i16::from(local.hour()) * 60 + i16::from(local.minute()));
        let opens_on =
            |day: Weekday| self.days.is_empty() || self.days.contains(&WEEK[day.to_monday_zero_offset() as usize]);
        if self.from < self.to {
            opens_on(today) && (self.from..self.to).contains(&minute)
        } else {
            (opens_on(today) && minute >= self.from) || (opens_on(today.previous()) && minute < self.to)
        }
    }
}
