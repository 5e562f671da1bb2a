//! Go's layouts, which spell out how `Mon Jan 2 15:04:05 MST 2006` would look, and printing by them.

use std::io::Write;

use super::{MONTHS, Time, WEEKDAYS};

#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Year,
    ShortYear,
    Month,
    Day,
    YearDay,
    Hour,
    HalfDayHour,
    Minute,
    Second,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Literal,
    /// As wide as its spelling.
    ZeroPadded(Number),
    SpacePadded(Number),
    Unpadded(Number),
    MonthName,
    WeekdayName,
    HalfDay,
    ZoneName,
    /// The spelling shows the parts and their separators; `Z` for the sign prints UTC as `Z`.
    Offset,
    /// `.000` is exact, and `.999` drops zeros at the end.
    Fraction,
}

/// A spelling comes before those that it starts with.
const FIELDS: [(&str, Field); 33] = [
    ("January", Field::MonthName),
    ("Jan", Field::MonthName),
    ("Monday", Field::WeekdayName),
    ("Mon", Field::WeekdayName),
    ("MST", Field::ZoneName),
    ("01", Field::ZeroPadded(Number::Month)),
    ("02", Field::ZeroPadded(Number::Day)),
    ("03", Field::ZeroPadded(Number::HalfDayHour)),
    ("04", Field::ZeroPadded(Number::Minute)),
    ("05", Field::ZeroPadded(Number::Second)),
    ("06", Field::ZeroPadded(Number::ShortYear)),
    ("002", Field::ZeroPadded(Number::YearDay)),
    ("15", Field::ZeroPadded(Number::Hour)),
    ("1", Field::Unpadded(Number::Month)),
    ("2006", Field::ZeroPadded(Number::Year)),
    ("2", Field::Unpadded(Number::Day)),
    ("_2", Field::SpacePadded(Number::Day)),
    ("__2", Field::SpacePadded(Number::YearDay)),
    ("3", Field::Unpadded(Number::HalfDayHour)),
    ("4", Field::Unpadded(Number::Minute)),
    ("5", Field::Unpadded(Number::Second)),
    ("PM", Field::HalfDay),
    ("pm", Field::HalfDay),
    ("-070000", Field::Offset),
    ("-07:00:00", Field::Offset),
    ("-0700", Field::Offset),
    ("-07:00", Field::Offset),
    ("-07", Field::Offset),
    ("Z070000", Field::Offset),
    ("Z07:00:00", Field::Offset),
    ("Z0700", Field::Offset),
    ("Z07:00", Field::Offset),
    ("Z07", Field::Offset),
];

/// The fields of a layout with their spellings. Literal text comes a byte at a time.
pub fn fields(mut layout: &[u8]) -> impl Iterator<Item = (Field, &[u8])> + Clone {
    std::iter::from_fn(move || {
        let (field, length) = match layout {
            [] => return None,
            [b'J', b'a', b'n', b'a'..=b'z', ..] if !layout.starts_with(b"January") => (Field::Literal, 1),
            [b'M', b'o', b'n', b'a'..=b'z', ..] if !layout.starts_with(b"Monday") => (Field::Literal, 1),
            [b'_', b'2', b'0', b'0', b'6', ..] => (Field::Literal, 1),
            [b'.' | b',', digit @ (b'0' | b'9'), ..] => {
                let end = 1 + layout[1..].iter().take_while(|next| *next == digit).count();
                if layout.get(end).is_some_and(u8::is_ascii_digit) {
                    (Field::Literal, 1)
                } else {
                    (Field::Fraction, end)
                }
            }
            _ => FIELDS
                .iter()
                .find(|(spelling, _)| layout.starts_with(spelling.as_bytes()))
                .map_or((Field::Literal, 1), |(spelling, field)| (*field, spelling.len())),
        };
        let spelling;
        (spelling, layout) = layout.split_at(length);
        Some((field, spelling))
    })
}

/// A month's or weekday's name, in three letters if the layout's has three.
pub fn name_like<'a>(spelling: &[u8], name: &'a str) -> &'a str {
    if spelling.len() == 3 { &name[..3] } else { name }
}

impl Time {
    pub fn format(&self, layout: &[u8]) -> Vec<u8> {
        let reading = self.read();
        let civil = reading.civil;
        let value = |number| match number {
            Number::Year => reading.year,
            Number::ShortYear => reading.year.abs() % 100,
            Number::Month => civil.month().into(),
            Number::Day => civil.day().into(),
            Number::YearDay => civil.day_of_year().into(),
            Number::Hour => civil.hour().into(),
            Number::HalfDayHour => ((civil.hour() + 11) % 12 + 1).into(),
            Number::Minute => civil.minute().into(),
            Number::Second => civil.second().into(),
        };
        let mut out = Vec::with_capacity(layout.len() + 16);
        for (field, spelling) in fields(layout) {
            let width = spelling.len();
            match field {
                Field::Literal => out.write_all(spelling),
                Field::ZeroPadded(number) => {
                    write!(out, "{:01$}", value(number), width + usize::from(value(number) < 0))
                }
                Field::SpacePadded(number) => write!(out, "{:width$}", value(number)),
                Field::Unpadded(number) => write!(out, "{}", value(number)),
                Field::MonthName => write!(out, "{}", name_like(spelling, MONTHS[civil.month() as usize - 1])),
                Field::WeekdayName => {
                    write!(out, "{}", name_like(spelling, WEEKDAYS[civil.weekday().to_sunday_zero_offset() as usize]))
                }
                Field::HalfDay if civil.hour() >= 12 => out.write_all(spelling),
                Field::HalfDay => out.write_all(if spelling == b"PM" { b"AM" } else { b"am" }),
                Field::ZoneName if reading.abbreviation.is_empty() => write_offset(&mut out, b"-0700", reading.offset),
                Field::ZoneName => write!(out, "{}", reading.abbreviation),
                Field::Offset => write_offset(&mut out, spelling, reading.offset),
                Field::Fraction => {
                    let all = format!("{}{:09}", char::from(spelling[0]), self.nanosecond);
                    let shown = &all[..width.min(all.len())];
                    write!(out, "{}", if spelling[1] == b'9' { shown.trim_end_matches(['0', '.', ',']) } else { shown })
                }
            }
            .expect("a vector accepts any bytes");
        }
        out
    }
}

/// What stands before each two-digit part of an offset, and that part's unit in seconds.
pub fn offset_parts(spelling: &[u8]) -> impl Iterator<Item = (&'static str, i32)> {
    let separator = if spelling.contains(&b':') { ":" } else { "" };
    let count = spelling.iter().filter(|byte| byte.is_ascii_digit()).count() / 2;
    [("", 3600), (separator, 60), (separator, 1)].into_iter().take(count)
}

fn write_offset(out: &mut Vec<u8>, spelling: &[u8], offset: i32) -> std::io::Result<()> {
    if offset == 0 && spelling[0] == b'Z' {
        return out.write_all(b"Z");
    }
    out.push(if offset <= -60 { b'-' } else { b'+' });
    offset_parts(spelling).try_for_each(|(separator, unit)| write!(out, "{separator}{:02}", offset.abs() / unit % 60))
}
