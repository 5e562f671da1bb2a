//! The schedule of a CronJob, as `robfig/cron` reads it.

use crate::formats::time::Duration;
use crate::kube::field::Field;
use crate::kube::verdict::Cause;

const SHORTHANDS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
const MONTHS: &[&str] = &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/// One of the five parts of a schedule.
struct Column {
    first: u32,
    last: u32,
    /// The words for the values from `first` on.
    names: &'static [&'static str],
}

const COLUMNS: [Column; 5] = [
    Column { first: 0, last: 59, names: &[] },
    Column { first: 0, last: 23, names: &[] },
    Column { first: 1, last: 31, names: &[] },
    Column { first: 1, last: 12, names: MONTHS },
    Column { first: 0, last: 6, names: WEEKDAYS },
];

pub fn check(schedule: &Field<'_>) {
    let text = schedule.text();
    if text.starts_with("TZ=") || text.starts_with("CRON_TZ=") {
        schedule.refuse_if(schedule.since(29), "cannot name a time zone, which belongs in `timeZone`");
    } else if !text.is_empty() && !is_schedule(text) {
        let hint = "write minute, hour, day, month and weekday, as in `30 2 * * 1-5`".into();
        schedule.report(Cause::Invalid, format!("must be a cron schedule, and is {}", schedule.quoted()), Some(hint));
    }
}

fn is_schedule(text: &str) -> bool {
    if let Some(interval) = text.strip_prefix("@every ") {
        return Duration::parse(interval).is_ok();
    }
    let parts: Vec<&str> = text.split_whitespace().collect();
    let fits = |(part, column): (&&str, &Column)| {
        part.split(',').filter(|range| !range.is_empty()).all(|range| column.accepts(range))
    };
    SHORTHANDS.contains(&text) || (parts.len() == COLUMNS.len() && parts.iter().zip(&COLUMNS).all(fits))
}

impl Column {
    /// Whether it takes `*`, `5`, `1-5` or any of those with a step such as `/2`.
    fn accepts(&self, text: &str) -> bool {
        let (range, step) = text.split_once('/').unwrap_or((text, "1"));
        let (start, end) = range.split_once('-').unwrap_or((range, range));
        let is_range = match (self.value(start), self.value(end)) {
            (Some(start), Some(end)) => self.first <= start && start <= end && end <= self.last,
            _ => matches!(start, "*" | "?"),
        };
        is_range && step.parse::<u32>().is_ok_and(|step| step > 0)
    }

    fn value(&self, word: &str) -> Option<u32> {
        let named = self.names.iter().position(|name| name.eq_ignore_ascii_case(word));
        named.map(|position| self.first + position as u32).or_else(|| word.parse().ok())
    }
}
