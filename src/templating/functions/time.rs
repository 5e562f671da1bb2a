//! Dates and durations, and the methods of Go's time types. The clock and the local zone are the world's.

use std::rc::Rc;

use super::numbers::parse_decimal;
use super::signature::{FromVal, integer};
use super::{Function, Int, functions};
use crate::formats::time::{Duration, MONTHS, RFC3339_NANO, Time, WEEKDAYS, Zone};
use crate::model::{Result, Text, bail};
use crate::templating::Machine;
use crate::templating::cells::{Encoding, INT, INT64, IntType, Object, Val};

pub const FUNCTIONS: &[Function] = functions! {
    "now" => |machine: &mut Machine| Val::object(Instant { time: now(machine), monotonic: Some(Duration(1)) }),
    "date" => |machine: &mut Machine, layout: Text, when: Val| format_in(machine, layout, when, "Local".into()),
    "dateInZone" | "date_in_zone" => format_in,
    "htmlDate" => |machine: &mut Machine, when: Val| format_in(machine, HTML_DATE.into(), when, "Local".into()),
    "htmlDateInZone" => |machine: &mut Machine, when: Val, zone: String| format_in(machine, HTML_DATE.into(), when, zone),
    "dateModify" | "date_modify" => |change: String, at: At| at.plus(Duration::parse(&change).unwrap_or_default()),
    "mustDateModify" | "must_date_modify" => |change: String, at: At| Duration::parse(&change).map(|change| at.plus(change)),
    "toDate" => |machine: &mut Machine, layout: Text, text: Text| parse(machine, &layout, &text).map(|read| read.unwrap_or(Time::ZERO)),
    "mustToDate" => |machine: &mut Machine, layout: Text, text: Text| parse(machine, &layout, &text)?,
    "unixEpoch" => |at: At| at.time.seconds.to_string(),
    "ago" => ago,
    "duration" => from_seconds,
    "durationRound" => largest_unit,
};

const HTML_DATE: &str = "2006-01-02";

pub fn now(machine: &Machine) -> Time {
    machine.is_unsettled.set(true);
    let shift = i128::from(machine.clock_shift) * 1_000_000_000;
    Time::from_unix_nanos(machine.world.now().as_nanosecond() + shift, Zone::Local(machine.world.time_zone()))
}

/// A time, or an integer's Unix seconds. Sprig lets anything else, floats and strings too, stand for now.
fn time_of(value: &Val) -> Option<Time> {
    match value {
        Val::Int(seconds, kind) if **kind == INT || **kind == INT64 => Some(Time { seconds: *seconds, ..Time::ZERO }),
        _ => value.downcast::<Instant>().map(|at| at.time.clone()),
    }
}

fn format(machine: &mut Machine, time: &Time, layout: &[u8]) -> Result<Vec<u8>> {
    machine.budget.spend(16 + layout.len()).map(|()| time.format(layout))
}

fn format_in(machine: &mut Machine, layout: Text, when: Val, zone: String) -> Result<Vec<u8>> {
    let zone = Zone::load(&zone, || machine.world.time_zone()).unwrap_or(Zone::Utc);
    let time = time_of(&when).unwrap_or_else(|| now(machine));
    format(machine, &time.in_zone(zone), &layout)
}

/// The outer error is a limit.
fn parse(machine: &mut Machine, layout: &[u8], text: &[u8]) -> Result<Result<Time>> {
    machine.budget.spend(16 + layout.len())?;
    Ok(Time::parse(layout, text, Zone::Local(machine.world.time_zone())))
}

fn ago(machine: &mut Machine, when: Val) -> String {
    time_of(&when).map_or(Duration(0), |then| now(machine).since(&then)).round(Duration::SECOND).to_string()
}

fn from_seconds(seconds: Val) -> String {
    let seconds = match seconds {
        Val::Str(text) => parse_decimal(&text),
        other => integer(other, &INT64, false).unwrap_or(0),
    };
    Duration(seconds.wrapping_mul(Duration::SECOND.0)).to_string()
}

/// A unit counts only once it is exceeded: exactly one hour is `60m`.
fn largest_unit(machine: &mut Machine, value: Val) -> String {
    const DAY: u64 = 86_400;
    let duration = match (value.downcast::<Instant>(), value) {
        (Some(then), _) => now(machine).since(&then.time),
        (_, Val::Str(text)) => Duration::parse(&text.lossy()).unwrap_or_default(),
        (_, other) => Duration(integer(other, &INT64, false).unwrap_or(0)),
    };
    let units = [("y", 365 * DAY), ("mo", 30 * DAY), ("d", DAY), ("h", 3_600), ("m", 60), ("s", 1)];
    let mut units = units.into_iter().map(|(name, seconds)| (name, seconds * Duration::SECOND.0 as u64));
    let nanos = duration.0.unsigned_abs();
    units.find(|unit| nanos > unit.1).map_or("0s".into(), |(name, unit)| format!("{}{name}", nanos / unit))
}

/// Go's `time.Time`.
pub struct Instant {
    pub time: Time,
    /// Go prints its monotonic clock after a time that came from `now`. Ours stands still.
    monotonic: Option<Duration>,
}

type At = Rc<Instant>;

impl From<Time> for Val {
    fn from(time: Time) -> Val {
        Val::object(Instant { time, monotonic: None })
    }
}

impl Instant {
    fn plus(&self, change: Duration) -> Val {
        let monotonic = self.monotonic.and_then(|reading| reading.0.checked_add(change.0)).map(Duration);
        Val::object(Instant { time: self.time.plus(change), monotonic })
    }

    fn printed(&self) -> String {
        match self.monotonic {
            Some(Duration(reading)) => {
                let (sign, nanos) = (if reading < 0 { '-' } else { '+' }, reading.unsigned_abs());
                format!("{} m={sign}{}.{:09}", self.time, nanos / 1_000_000_000, nanos % 1_000_000_000)
            }
            None => self.time.to_string(),
        }
    }

    fn marshalled(&self) -> Result<Text> {
        if !(0..=9999).contains(&self.time.read().year) {
            bail!("a time must lie in the years 0 to 9999 to be encoded");
        }
        Ok(self.time.format(RFC3339_NANO.as_bytes()).into())
    }

    fn unix(&self, nanos_per_unit: i128) -> i64 {
        self.time.unix_nanos().div_euclid(nanos_per_unit) as i64
    }
}

impl Object for Instant {
    fn type_name(&self) -> &'static str {
        "time.Time"
    }

    fn methods(&self) -> &'static [Function] {
        TIME_METHODS
    }

    fn text(&self) -> Option<Text> {
        Some(self.printed().into())
    }

    fn encoded(&self, _: Encoding) -> Result<Option<Val>> {
        Ok(Some(self.marshalled()?.into()))
    }
}

const TIME_METHODS: &[Function] = functions! {
    "Format" => |machine: &mut Machine, at: At, layout: Text| format(machine, &at.time, &layout),
    "String" => |at: At| at.printed(),
    "MarshalText" => |at: At| at.marshalled().map(Val::Bytes),
    "MarshalJSON" => |at: At| at.marshalled().map(|text| Val::Bytes(format!("\"{text}\"").into())),
    "Unix" => |at: At| at.time.seconds,
    "UnixMilli" => |at: At| at.unix(1_000_000),
    "UnixMicro" => |at: At| at.unix(1_000),
    "UnixNano" => |at: At| at.unix(1),
    "Year" => |at: At| Int(at.time.read().year),
    "Month" => |at: At| Val::Int(at.time.read().civil.month().into(), &MONTH),
    "Day" => |at: At| Int(at.time.read().civil.day().into()),
    "YearDay" => |at: At| Int(at.time.read().civil.day_of_year().into()),
    "Weekday" => |at: At| Val::Int(at.time.read().civil.weekday().to_sunday_zero_offset().into(), &WEEKDAY),
    "Hour" => |at: At| Int(at.time.read().civil.hour().into()),
    "Minute" => |at: At| Int(at.time.read().civil.minute().into()),
    "Second" => |at: At| Int(at.time.read().civil.second().into()),
    "Nanosecond" => |at: At| Int(at.time.nanosecond.into()),
    "IsZero" => |at: At| at.time.unix_nanos() == Time::ZERO.unix_nanos(),
    "IsDST" => |at: At| at.time.read().is_summer_time,
    "UTC" => |at: At| at.time.in_zone(Zone::Utc),
    "Local" => |machine: &mut Machine, at: At| at.time.in_zone(Zone::Local(machine.world.time_zone())),
    "Location" => |at: At| Val::object(at.time.zone.clone()),
    "In" => |at: At, zone: Rc<Zone>| at.time.in_zone((*zone).clone()),
    "Add" => |at: At, change: Duration| at.plus(change),
    "AddDate" => |at: At, years: Int, months: Int, days: Int| at.time.plus_date(years.0, months.0, days.0),
    "Sub" => |at: At, earlier: At| at.time.since(&earlier.time),
    "Truncate" => |at: At, unit: Duration| at.time.truncate(unit),
    "Round" => |at: At, unit: Duration| at.time.round(unit),
    "Before" => |at: At, other: At| at.time.since(&other.time).0 < 0,
    "After" => |at: At, other: At| at.time.since(&other.time).0 > 0,
    "Equal" => |at: At, other: At| at.time.since(&other.time).0 == 0,
    "Compare" => |at: At, other: At| Int(at.time.since(&other.time).0.signum()),
};

impl Object for Zone {
    fn type_name(&self) -> &'static str {
        "*time.Location"
    }

    fn methods(&self) -> &'static [Function] {
        functions! { "String" => |zone: Rc<Zone>| zone.name().to_owned() }
    }

    fn text(&self) -> Option<Text> {
        Some(self.name().into())
    }
}

static MONTH: IntType = IntType {
    name: "time.Month",
    kind: "int",
    display: Some(|month| MONTHS[month as usize - 1].into()),
    methods: NAME_METHODS,
};

static WEEKDAY: IntType = IntType {
    name: "time.Weekday",
    kind: "int",
    display: Some(|day| WEEKDAYS[day as usize].into()),
    methods: NAME_METHODS,
};

const NAME_METHODS: &[Function] = functions! {
    "String" => |machine: &mut Machine, value: Val| crate::templating::printf::to_text(&value, &machine.budget),
};

pub static DURATION: IntType = IntType {
    name: "time.Duration",
    kind: "int64",
    display: Some(|nanos| Duration(nanos).to_string()),
    methods: functions! {
        "String" => |duration: Duration| duration.to_string(),
        "Hours" => |duration: Duration| duration.in_units(Duration::HOUR),
        "Minutes" => |duration: Duration| duration.in_units(Duration::MINUTE),
        "Seconds" => |duration: Duration| duration.in_units(Duration::SECOND),
        "Milliseconds" => |duration: Duration| duration.0 / 1_000_000,
        "Microseconds" => |duration: Duration| duration.0 / 1_000,
        "Nanoseconds" => |duration: Duration| duration.0,
        "Abs" => |duration: Duration| Duration(duration.0.saturating_abs()),
        "Truncate" => Duration::truncate,
        "Round" => Duration::round,
    },
};

impl From<Duration> for Val {
    fn from(duration: Duration) -> Val {
        Val::Int(duration.0, &DURATION)
    }
}

impl FromVal for Duration {
    const WANTED: &'static str = "a duration";

    fn from_val(value: Val, is_literal: bool) -> Result<Self, Val> {
        integer(value, &DURATION, is_literal).map(Duration)
    }
}
