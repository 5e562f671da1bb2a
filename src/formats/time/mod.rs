//! Instants, zones and durations with the behaviour of Go's `time` package. Calendars and zone rules are jiff's.

mod duration;
mod layout;
mod parse;

use std::fmt;

pub use duration::Duration;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};

pub const RFC3339_NANO: &str = "2006-01-02T15:04:05.999999999Z07:00";
pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

const NANOS: i128 = 1_000_000_000;
const DAY: i64 = 86_400;
/// The calendar repeats every 400 years, weekdays too. Go's years go far beyond jiff's, so we move them by this.
const CYCLE: i64 = 146_097 * DAY;
/// Go's zero time, the start of year 1, in Unix seconds.
const YEAR_ONE: i64 = -62_135_596_800;

#[derive(Clone, Debug, PartialEq)]
pub enum Zone {
    Utc,
    Local(TimeZone),
    Named(TimeZone),
    Fixed { name: String, offset: i32 },
}

impl Zone {
    /// `time.LoadLocation`, which tells upper from lower case. `local` is asked only for `Local`.
    pub fn load(name: &str, local: impl FnOnce() -> TimeZone) -> Option<Zone> {
        match name {
            "" | "UTC" => Some(Zone::Utc),
            "Local" => Some(Zone::Local(local())),
            _ => TimeZone::get(name).ok().filter(|rules| rules.iana_name() == Some(name)).map(Zone::Named),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Zone::Utc => "UTC",
            Zone::Local(_) => "Local",
            Zone::Named(rules) => rules.iana_name().unwrap_or_default(),
            Zone::Fixed { name, .. } => name,
        }
    }

    /// The abbreviation, the seconds east of UTC, and whether it is summer time.
    fn at(&self, seconds: i64) -> (String, i32, bool) {
        match self {
            Zone::Utc => ("UTC".into(), 0, false),
            Zone::Fixed { name, offset } => (name.clone(), *offset, false),
            Zone::Local(rules) | Zone::Named(rules) => {
                // Rules are constant before the first recorded change, and yearly after the last.
                let near = if seconds > 2 * CYCLE { CYCLE + seconds % CYCLE } else { seconds.max(YEAR_ONE) };
                let info = rules.to_offset_info(Timestamp::from_second(near).expect("a year from 1 to 2770"));
                (info.abbreviation().into(), info.offset().seconds(), info.dst().is_dst())
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Time {
    pub seconds: i64,
    pub nanosecond: u32,
    pub zone: Zone,
}

/// What a clock and a calendar show.
pub struct Reading {
    pub year: i64,
    /// Right in all but the year.
    pub civil: civil::DateTime,
    pub abbreviation: String,
    pub offset: i32,
    pub is_summer_time: bool,
}

impl Time {
    pub const ZERO: Time = Time { seconds: YEAR_ONE, nanosecond: 0, zone: Zone::Utc };

    pub fn from_unix_nanos(nanos: i128, zone: Zone) -> Time {
        Time { seconds: nanos.div_euclid(NANOS) as i64, nanosecond: nanos.rem_euclid(NANOS) as u32, zone }
    }

    /// `time.Date`: a month, day or second past its end carries over.
    pub fn from_wall_clock(date: [i64; 3], second_of_day: i64, nanosecond: u32, zone: Zone) -> Time {
        let [year, month, day] = date.map(i128::from);
        let (year, month) = (year + (month - 1).div_euclid(12), (month - 1).rem_euclid(12) + 1);
        let first = civil::date(year.rem_euclid(400) as i16, month as i8, 1);
        let wall = year.div_euclid(400) * i128::from(CYCLE)
            + i128::from(first.duration_since(civil::date(1970, 1, 1)).as_secs())
            + (day - 1) * i128::from(DAY)
            + i128::from(second_of_day);
        // Go's choice for a time that a change of offset skips or repeats.
        let offset_at = |seconds: i128| i128::from(zone.at(seconds as i64).1);
        Time { seconds: (wall - offset_at(wall - offset_at(wall))) as i64, nanosecond, zone }
    }

    pub fn unix_nanos(&self) -> i128 {
        i128::from(self.seconds) * NANOS + i128::from(self.nanosecond)
    }

    pub fn in_zone(&self, zone: Zone) -> Time {
        Time { zone, ..*self }
    }

    pub fn plus(&self, duration: Duration) -> Time {
        Time::from_unix_nanos(self.unix_nanos() + i128::from(duration.0), self.zone.clone())
    }

    pub fn plus_date(&self, years: i64, months: i64, days: i64) -> Time {
        let Reading { year, civil, .. } = self.read();
        let date = [
            year.wrapping_add(years),
            months.wrapping_add(civil.month().into()),
            days.wrapping_add(civil.day().into()),
        ];
        let second_of_day = civil.time().duration_since(civil::Time::midnight()).as_secs();
        Time::from_wall_clock(date, second_of_day, self.nanosecond, self.zone.clone())
    }

    /// Stops at the longest duration, some 292 years.
    pub fn since(&self, earlier: &Time) -> Duration {
        Duration::saturating(self.unix_nanos() - earlier.unix_nanos())
    }

    /// Down to a multiple of `unit` since year 1.
    pub fn truncate(&self, unit: Duration) -> Time {
        let age = self.unix_nanos() - Time::ZERO.unix_nanos();
        if unit.0 > 0 { self.plus(Duration(-age.rem_euclid(unit.0.into()) as i64)) } else { self.clone() }
    }

    pub fn round(&self, unit: Duration) -> Time {
        self.plus(Duration(unit.0.max(0) / 2)).truncate(unit)
    }

    pub fn read(&self) -> Reading {
        let (abbreviation, offset, is_summer_time) = self.zone.at(self.seconds);
        let wall = self.seconds.wrapping_add(offset.into());
        let instant = Timestamp::new(wall.rem_euclid(CYCLE), self.nanosecond as i32).expect("a year from 1970 to 2370");
        let civil = Offset::UTC.to_datetime(instant);
        let year = i64::from(civil.year()) + 400 * wall.div_euclid(CYCLE);
        Reading { year, civil, abbreviation, offset, is_summer_time }
    }

    /// `format` for a layout that is UTF-8.
    pub fn format_str(&self, layout: &str) -> String {
        String::from_utf8_lossy(&self.format(layout.as_bytes())).into_owned()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format_str("2006-01-02 15:04:05.999999999 -0700 MST"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_york() -> Zone {
        Zone::load("America/New_York", || TimeZone::UTC).unwrap()
    }

    #[test]
    fn layouts_round_trip() {
        let time = Time { seconds: 1_720_000_000, nanosecond: 120_000_000, zone: new_york() };
        assert_eq!(time.to_string(), "2024-07-03 05:46:40.12 -0400 EDT");
        for layout in [RFC3339_NANO, "Monday Jan _2 3:04:05.000PM MST 06", "2006 002 15 4 5,99 -07"] {
            let text = time.format(layout.as_bytes());
            assert_eq!(Time::parse(layout.as_bytes(), &text, new_york()).unwrap(), time, "{layout}");
        }
    }

    #[test]
    fn years_go_past_9999() {
        assert_eq!(Time::from_unix_nanos(1_700_000_000_000 * NANOS, Zone::Utc).format_str("2006-01-02"), "55840-11-08");
        assert_eq!(Time::ZERO.to_string(), "0001-01-01 00:00:00 +0000 UTC");
        for seconds in [i64::MIN, i64::MAX] {
            assert!(
                !Time { seconds, nanosecond: 0, zone: new_york() }.plus_date(i64::MAX, 1, 1).to_string().is_empty()
            );
        }
    }

    #[test]
    fn impossible_dates_are_refused() {
        for text in ["2023-02-29", "2024-13-01", "2024-1-01", "2024-01-01 ", ""] {
            assert!(Time::parse(b"2006-01-02", text.as_bytes(), Zone::Utc).is_err(), "{text}");
        }
    }
}
