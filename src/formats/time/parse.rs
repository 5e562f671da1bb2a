//! Reading a time by a Go layout.

use bstr::BStr;
use jiff::civil;

use super::layout::{Field, Number, fields, name_like, offset_parts};
use super::{DAY, MONTHS, Time, WEEKDAYS, Zone};
use crate::model::{Result, error};

/// What the text has said so far, and the rest of it.
#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    year: i16,
    month: Option<i16>,
    day: Option<i16>,
    year_day: Option<i16>,
    hour: i16,
    minute: i16,
    second: i16,
    nanosecond: u32,
    is_afternoon: Option<bool>,
    is_utc: bool,
    offset: Option<i32>,
    zone_name: String,
}

impl Time {
    /// `time.ParseInLocation`: `zone` holds where the text names none.
    pub fn parse(layout: &[u8], text: &[u8], zone: Zone) -> Result<Time> {
        let fault = |what: String| error!("parsing time {:?} as {:?}: {what}", BStr::new(text), BStr::new(layout));
        let mut reader = Reader { rest: text, ..Reader::default() };
        let (mut layout_fields, mut previous) = (fields(layout), &b""[..]);
        while let Some((field, spelling)) = layout_fields.next() {
            // A run of spaces matches any run of spaces.
            if spelling == b" " && previous == b" " {
                continue;
            }
            previous = spelling;
            let before = BStr::new(reader.rest);
            reader
                .field(field, spelling)
                .ok_or_else(|| fault(format!("cannot parse {before:?} as {:?}", BStr::new(spelling))))?;
            // Seconds may have a fraction that the layout does not show.
            if matches!(field, Field::ZeroPadded(Number::Second) | Field::Unpadded(Number::Second))
                && layout_fields.clone().map(|next| next.0).find(|next| *next != Field::Literal)
                    != Some(Field::Fraction)
            {
                reader.fraction(usize::MAX);
            }
        }
        if !reader.rest.is_empty() {
            return Err(fault(format!("extra text: {:?}", BStr::new(reader.rest))));
        }
        reader.finish(zone).ok_or_else(|| fault("day out of range".into()))
    }
}

fn leading_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

impl Reader<'_> {
    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn digits(&mut self, fewest: usize, most: usize) -> Option<i16> {
        let digits;
        (digits, self.rest) = self.rest.split_at(leading_digits(&self.rest[..most.min(self.rest.len())]));
        (digits.len() >= fewest).then(|| digits.iter().fold(0, |sum, digit| sum * 10 + i16::from(digit - b'0')))
    }

    fn name(&mut self, spelling: &[u8], names: &[&str]) -> Option<i16> {
        let (index, rest) = names.iter().zip(0..).find_map(|(name, index)| {
            let name = name_like(spelling, name).as_bytes();
            let (start, rest) = self.rest.split_at_checked(name.len())?;
            start.eq_ignore_ascii_case(name).then_some((index, rest))
        })?;
        self.rest = rest;
        Some(index)
    }

    fn field(&mut self, field: Field, spelling: &[u8]) -> Option<()> {
        match field {
            Field::Literal if spelling == b" " => {
                (self.rest.is_empty() || self.eat(b" ")).then_some(())?;
                while self.eat(b" ") {}
            }
            Field::Literal => self.eat(spelling).then_some(())?,
            Field::ZeroPadded(Number::Hour) => self.number(Number::Hour, 1, 2)?,
            Field::ZeroPadded(number) => self.number(number, spelling.len(), spelling.len())?,
            Field::SpacePadded(number) => {
                for _ in 1..spelling.len() {
                    self.eat(b" ");
                }
                self.number(number, 1, spelling.len())?;
            }
            Field::Unpadded(number) => self.number(number, 1, 2)?,
            Field::MonthName => self.month = Some(self.name(spelling, &MONTHS)? + 1),
            Field::WeekdayName => drop(self.name(spelling, &WEEKDAYS)?),
            Field::HalfDay if self.eat(spelling) => self.is_afternoon = Some(true),
            Field::HalfDay => {
                self.is_afternoon = Some(self.eat(if spelling == b"PM" { b"AM" } else { b"am" }).then_some(false)?);
            }
            Field::ZoneName if self.eat(b"UTC") => self.is_utc = true,
            Field::ZoneName => {
                let name;
                (name, self.rest) = self.rest.split_at(abbreviation_length(self.rest)?);
                self.zone_name = String::from_utf8_lossy(name).into_owned();
            }
            Field::Offset if spelling[0] == b'Z' && self.eat(b"Z") => self.is_utc = true,
            Field::Offset => {
                let sign = if self.eat(b"+") { 1 } else { self.eat(b"-").then_some(-1)? };
                let mut offset = 0;
                for (separator, unit) in offset_parts(spelling) {
                    self.eat(separator.as_bytes()).then_some(())?;
                    let most = if unit == 3600 { 24 } else { 60 };
                    offset += unit * i32::from(self.digits(2, 2).filter(|part| *part <= most)?);
                }
                self.offset = Some(sign * offset);
            }
            Field::Fraction if spelling[1] == b'9' => drop(self.fraction(usize::MAX)),
            Field::Fraction => (self.fraction(spelling.len() - 1) == spelling.len() - 1).then_some(())?,
        }
        Some(())
    }

    fn number(&mut self, number: Number, fewest: usize, most: usize) -> Option<()> {
        match (number, self.digits(fewest, most)?) {
            (Number::Year, year) => self.year = year,
            (Number::ShortYear, year) => self.year = year + if year >= 69 { 1900 } else { 2000 },
            (Number::Month, month @ 1..=12) => self.month = Some(month),
            (Number::Day, day) => self.day = Some(day),
            (Number::YearDay, day) => self.year_day = Some(day),
            (Number::Hour, hour @ ..24) | (Number::HalfDayHour, hour @ ..=12) => self.hour = hour,
            (Number::Minute, minute @ ..60) => self.minute = minute,
            (Number::Second, second @ ..60) => self.second = second,
            _ => return None,
        }
        Some(())
    }

    /// Reads a fraction of a second if there is one, and tells how many digits it had.
    fn fraction(&mut self, most: usize) -> usize {
        let [b'.' | b',', after @ ..] = self.rest else { return 0 };
        let (digits, rest) = after.split_at(leading_digits(after).min(most));
        if !digits.is_empty() {
            let nine = digits.iter().chain(std::iter::repeat(&b'0')).take(9);
            self.nanosecond = nine.fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
            self.rest = rest;
        }
        digits.len()
    }

    fn finish(self, zone: Zone) -> Option<Time> {
        let date = match self.year_day {
            Some(day) => civil::date(self.year, 1, 1).with().day_of_year(day).build().ok().filter(|date| {
                self.month.is_none_or(|month| month == i16::from(date.month()))
                    && self.day.is_none_or(|day| day == i16::from(date.day()))
            })?,
            None => civil::Date::new(self.year, self.month.unwrap_or(1) as i8, self.day.unwrap_or(1) as i8).ok()?,
        };
        let hour = match (self.is_afternoon, self.hour) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let second_of_day = (i64::from(hour) * 60 + i64::from(self.minute)) * 60 + i64::from(self.second);
        let date = [date.year().into(), date.month().into(), date.day().into()];
        let in_zone = |zone| Time::from_wall_clock(date, second_of_day, self.nanosecond, zone);
        let name = self.zone_name;
        Some(match self.offset {
            _ if self.is_utc => in_zone(Zone::Utc),
            None if name.is_empty() => in_zone(zone),
            Some(offset) => {
                let time = in_zone(Zone::Fixed { name: name.clone(), offset });
                let (local_name, local_offset, _) = zone.at(time.seconds);
                if local_offset == offset && (name.is_empty() || name == local_name) {
                    time.in_zone(zone)
                } else {
                    time
                }
            }
            None => {
                let as_utc = in_zone(Zone::Utc);
                let mut seasons = [0, -120, 120].into_iter().map(|days| zone.at(as_utc.seconds + days * DAY));
                match seasons.find(|season| season.0 == name) {
                    Some((_, offset, _)) => in_zone(Zone::Fixed { name, offset }).in_zone(zone),
                    // Go reads the clock as UTC, even where `GMT+3` tells the offset.
                    None => {
                        let hours = name.strip_prefix("GMT").and_then(|hours| hours.parse::<i32>().ok());
                        as_utc.in_zone(Zone::Fixed { name, offset: hours.unwrap_or(0) * 3600 })
                    }
                }
            }
        })
    }
}

/// Go has no list of abbreviations, and takes what looks like one.
fn abbreviation_length(text: &[u8]) -> Option<usize> {
    fn signed_hours(text: &[u8]) -> Option<usize> {
        let [b'+' | b'-', digits @ ..] = text else { return None };
        let digits = &digits[..leading_digits(digits)];
        (str::from_utf8(digits).ok()?.parse::<u8>().ok()? <= 23).then_some(1 + digits.len())
    }
    match (text, text.iter().take(6).take_while(|byte| byte.is_ascii_uppercase()).count()) {
        ([b'C', b'h', b'S', b'T', ..] | [b'M', b'e', b'S', b'T', ..] | [b'W', b'I', b'T', b'A', ..], 1 | 4) => Some(4),
        ([b'G', b'M', b'T', rest @ ..], _) => Some(3 + signed_hours(rest).unwrap_or(0)),
        ([_, _, _, ..], 0) => signed_hours(text),
        (_, 3) => Some(3),
        (_, capitals @ (4 | 5)) if text[capitals - 1] == b'T' => Some(capitals),
        _ => None,
    }
}
