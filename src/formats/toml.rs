//! TOML with the bytes that BurntSushi/toml writes, and the types that it reads. Parsing is the `toml` crate's.

use std::io::Write;

use toml::de::{DeTable, DeValue};
use toml_datetime::{Datetime, Offset};

use super::number::Digits;
use super::time::{RFC3339_NANO, Time, Zone};
use crate::model::{Limit, Limits, Result, Text, bail, error};

/// TOML has times, which [`Value`](crate::model::Value) lacks.
#[derive(Debug, PartialEq)]
pub enum Item {
    /// Left out of tables, and refused in arrays.
    Nothing,
    Bool(bool),
    Integer(i128),
    Float(f64),
    String(Text),
    Time(Time),
    Array(Vec<Item>),
    /// Tables that were read from `[[name]]` headers, which Go gives another type. Only [`read`] makes these.
    Sections(Vec<Item>),
    /// Written in this order, plain values before tables.
    Table(Vec<(Text, Item)>),
}

/// How floats are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Floats {
    /// `25000000.0`, up to BurntSushi/toml 1.5.
    Positional,
    /// `2.5e+07`
    Shortest,
}

/// Times without an offset get a zone of one of these names, which also picks their layout.
const LOCAL_FORMS: [(&str, &str); 3] = [
    ("datetime-local", "2006-01-02T15:04:05.999999999"),
    ("date-local", "2006-01-02"),
    ("time-local", "15:04:05.999999999"),
];

/// The errors that a template sees as text. Go's wording.
const NOTHING_IN_ARRAY: &str = "toml: cannot encode array with nil element";
const NO_TABLE: &str = "toml: top-level values must be Go maps or structs";

impl Item {
    fn is_table_array(&self) -> bool {
        let (Item::Array(items) | Item::Sections(items)) = self else { return false };
        !items.is_empty() && items.iter().all(|item| matches!(item, Item::Table(_)))
    }

    fn is_section(&self) -> bool {
        matches!(self, Item::Table(_)) || self.is_table_array()
    }

    /// Why [`write`] cannot write this, in Go's words.
    pub fn fault(&self) -> Option<&'static str> {
        fn has_hole(item: &Item) -> bool {
            match item {
                Item::Array(items) => items.iter().any(|item| *item == Item::Nothing || has_hole(item)),
                Item::Table(entries) => entries.iter().any(|entry| has_hole(&entry.1)),
                _ => false,
            }
        }
        has_hole(self).then_some(NOTHING_IN_ARRAY).or(self.is_table_array().then_some(NO_TABLE))
    }
}

/// Writes an item that has no [`fault`](Item::fault). Anything but a table is written as a bare value.
pub fn write(item: &Item, floats: Floats, limits: &Limits) -> Result<Vec<u8>> {
    let mut writer = Writer { out: Vec::new(), path: Vec::new(), floats, limits };
    match item {
        Item::Table(entries) => writer.section(entries, 0)?,
        _ => writer.value(item),
    }
    Ok(writer.out)
}

struct Writer<'a> {
    out: Vec<u8>,
    /// The dotted name of the open table.
    path: Vec<u8>,
    floats: Floats,
    limits: &'a Limits,
}

type Entry = (Text, Item);

fn partition(entries: &[Entry]) -> (Vec<&Entry>, Vec<&Entry>) {
    entries.iter().partition(|entry| !entry.1.is_section())
}

impl Writer<'_> {
    fn indent(&mut self, depth: usize) -> Result<()> {
        self.out.extend(std::iter::repeat_n(b' ', depth * 2));
        self.limits.check(Limit::Bytes, self.out.len(), "the TOML text grows")
    }

    fn section(&mut self, entries: &[(Text, Item)], depth: usize) -> Result<()> {
        let (plain, sections) = partition(entries);
        for (key, item) in plain.into_iter().filter(|entry| entry.1 != Item::Nothing) {
            self.indent(depth)?;
            self.pair(key, item);
            self.out.push(b'\n');
        }
        for (key, item) in sections {
            let outer = self.path.len();
            self.path.extend((depth > 0).then_some(b'.'));
            write_key(&mut self.path, key);
            let (tables, brackets) = match item {
                Item::Array(tables) | Item::Sections(tables) => (&tables[..], 2),
                table => (std::slice::from_ref(table), 1),
            };
            for table in tables {
                let Item::Table(entries) = table else { continue };
                if !self.out.is_empty() && (depth == 0 || brackets == 2) {
                    self.out.push(b'\n');
                }
                self.indent(depth)?;
                self.out.extend([&b"[["[..brackets], &self.path, &b"]]"[..brackets], b"\n"].concat());
                self.section(entries, depth + 1)?;
            }
            self.path.truncate(outer);
        }
        Ok(())
    }

    fn pair(&mut self, key: &[u8], item: &Item) {
        write_key(&mut self.out, key);
        self.out.extend(b" = ");
        self.value(item);
    }

    fn value(&mut self, item: &Item) {
        match item {
            Item::Nothing => {}
            Item::Bool(flag) => self.out.extend(flag.to_string().bytes()),
            Item::Integer(integer) => self.out.extend(integer.to_string().bytes()),
            Item::Float(float) => self.out.extend(format_float(*float, self.floats).bytes()),
            Item::String(text) => write_quoted(&mut self.out, text),
            Item::Time(time) => self.out.extend(match LOCAL_FORMS.iter().find(|form| form.0 == time.zone.name()) {
                Some((_, layout)) => time.in_zone(Zone::Utc).format(layout.as_bytes()),
                None => time.format(RFC3339_NANO.as_bytes()),
            }),
            Item::Array(items) | Item::Sections(items) => {
                self.out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    self.out.extend(if index > 0 { &b", "[..] } else { b"" });
                    self.value(item);
                }
                self.out.push(b']');
            }
            Item::Table(entries) => {
                let (plain, sections) = partition(entries);
                self.out.push(b'{');
                // A nil at the end leaves the comma before it, as in Go.
                for (index, (key, item)) in plain.into_iter().chain(sections).enumerate() {
                    if *item != Item::Nothing {
                        self.pair(key, item);
                        self.out.extend(if index + 1 < entries.len() { &b", "[..] } else { b"" });
                    }
                }
                self.out.push(b'}');
            }
        }
    }
}

fn format_float(float: f64, floats: Floats) -> String {
    if !float.is_finite() {
        return [if float.is_sign_negative() { "-" } else { "" }, if float.is_nan() { "nan" } else { "inf" }].concat();
    }
    let digits = Digits::shortest(float);
    let text = if floats == Floats::Shortest { digits.general(6) } else { digits.positional() };
    if text.contains(['.', 'e']) { text } else { text + ".0" }
}

fn write_key(out: &mut Vec<u8>, key: &[u8]) {
    if !key.is_empty() && key.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')) {
        out.extend(key);
    } else {
        write_quoted(out, key);
    }
}

fn write_quoted(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for &byte in text {
        match b"\"\\\x08\t\n\x0c\r".iter().position(|special| *special == byte) {
            Some(index) => out.extend([b'\\', b"\"\\btnfr"[index]]),
            None if byte.is_ascii_control() => write!(out, "\\u{byte:04x}").expect("a vector accepts any bytes"),
            None => out.push(byte),
        }
    }
    out.push(b'"');
}

/// Reads a document into a table. `now` is in the local zone, whose offset goes to times that have none.
pub fn read(text: &[u8], now: impl Fn() -> Time) -> Result<Item> {
    let Ok(text) = str::from_utf8(text) else { bail!("toml: invalid UTF-8") };
    let document = DeTable::parse(text).map_err(|fault| {
        let before = &text.as_bytes()[..fault.span().map_or(0, |span| span.start).min(text.len())];
        error!("toml: line {}: {}", 1 + memchr::memchr_iter(b'\n', before).count(), fault.message())
    })?;
    convert(&DeValue::Table(document.into_inner()), text, &now)
}

fn convert(value: &DeValue<'_>, source: &str, now: &impl Fn() -> Time) -> Result<Item> {
    Ok(match value {
        DeValue::Boolean(flag) => Item::Bool(*flag),
        DeValue::String(text) => Item::String(Text::from(&**text)),
        DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
            .map(|integer| Item::Integer(integer.into()))
            .map_err(|_| error!("toml: {integer} is out of range for int64"))?,
        DeValue::Float(float) => (float.as_str().parse::<f64>().ok())
            .filter(|number| !number.is_infinite() || float.as_str().ends_with("inf"))
            .map(Item::Float)
            .ok_or_else(|| error!("toml: {float} is out of range for float64"))?,
        DeValue::Datetime(written) => Item::Time(convert_time(written, &now())),
        DeValue::Array(items) => {
            let is_header =
                |item: &toml::Spanned<DeValue<'_>>| item.get_ref().is_table() && source[item.span()].starts_with('[');
            let kind = if items.first().is_some_and(is_header) { Item::Sections } else { Item::Array };
            kind(items.iter().map(|item| convert(item.get_ref(), source, now)).collect::<Result<_>>()?)
        }
        DeValue::Table(table) => {
            let entries = table
                .iter()
                .map(|(key, item)| Ok((Text::from(&**key.get_ref()), convert(item.get_ref(), source, now)?)));
            Item::Table(entries.collect::<Result<_>>()?)
        }
    })
}

fn convert_time(written: &Datetime, now: &Time) -> Time {
    let date = written.date.map_or([0, 1, 1], |date| [date.year.into(), date.month.into(), date.day.into()]);
    let (second_of_day, nanosecond) = written.time.map_or((0, 0), |time| {
        let minutes = i64::from(time.hour) * 60 + i64::from(time.minute);
        (minutes * 60 + i64::from(time.second.unwrap_or(0)), time.nanosecond.unwrap_or(0))
    });
    let local = |form: usize| Zone::Fixed { name: LOCAL_FORMS[form].0.into(), offset: now.read().offset };
    let zone = match (written.offset, written.date, written.time) {
        (Some(Offset::Z), ..) => Zone::Utc,
        (Some(Offset::Custom { minutes }), ..) => Zone::Fixed { name: String::new(), offset: i32::from(minutes) * 60 },
        (None, Some(_), Some(_)) => local(0),
        (None, Some(_), None) => local(1),
        (None, None, _) => local(2),
    };
    let time = Time::from_wall_clock(date, second_of_day, nanosecond, zone);
    let as_local = time.in_zone(now.zone.clone());
    if time.zone.name().is_empty() && as_local.read().offset == time.read().offset { as_local } else { time }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_in_our_layout_reads_back() {
        let text = "\"a b\" = [1, 2.5e+07, {x = \"\\u007f\\n\"}]\nday = 2024-02-29\n\n[t]\n  n = 1.0\n  [t.u]\n\n  [[t.v]]\n    w = true\n";
        let item = read(text.as_bytes(), || Time::ZERO).unwrap();
        assert_eq!(String::from_utf8(write(&item, Floats::Shortest, &Limits::DEFAULT).unwrap()).unwrap(), text);
    }
}
