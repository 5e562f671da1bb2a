//! To and from TOML. `toToml` gives a failure's text as its result, and `fromToml` a map with `Error`.

use super::time::{DURATION, Instant, now};
use super::{Function, functions};
use crate::formats::time::Duration;
use crate::formats::toml::{self, Floats, Item};
use crate::model::{Error, Result, Text, bail};
use crate::templating::cells::{Dict, Encoding, List, ListKind, Val};
use crate::templating::{Budget, Machine};

pub const FUNCTIONS: &[Function] = functions! {
    "toToml" => |machine: &mut Machine, value: Val| write(machine, &value).map(|text| text.unwrap_or_else(Vec::from)),
    "mustToToml" => |machine: &mut Machine, value: Val| write(machine, &value)?.map_err(Error::new),
    "fromToml" => read,
};

/// The inner error is the encoder's own, which a template may see.
fn write(machine: &mut Machine, value: &Val) -> Result<Result<Vec<u8>, &'static str>> {
    if value.is_nil() {
        bail!("there is no value to write as TOML");
    }
    let item = Converter { budget: &machine.budget, bytes: 0 }.item(value, 0)?;
    let floats = if machine.helm.writes_exponents_in_toml() { Floats::Shortest } else { Floats::Positional };
    item.fault().map_or_else(|| toml::write(&item, floats, machine.budget.limits()).map(Ok), |fault| Ok(Err(fault)))
}

struct Converter<'a> {
    budget: &'a Budget,
    bytes: usize,
}

impl Converter<'_> {
    fn item(&mut self, value: &Val, depth: usize) -> Result<Item> {
        self.budget.visit(depth)?;
        self.bytes += size_of::<Item>() + value.as_text().map_or(0, |text| text.len());
        self.budget.allow(self.bytes)?;
        Ok(match value {
            Val::Missing | Val::Nil => Item::Nothing,
            Val::Bool(flag) => Item::Bool(*flag),
            Val::Int(nanos, kind) if **kind == DURATION => Item::String(Duration(*nanos).to_string().into()),
            Val::Int(bits, kind) => Item::Integer(kind.widen(*bits)),
            Val::Float(float) => Item::Float(*float),
            Val::Str(text) => Item::String(text.clone()),
            Val::Bytes(bytes) => self.array(bytes.iter().map(|byte| Val::int((*byte).into())), depth)?,
            Val::List(list) if list.is_nil() && depth > 0 => Item::Nothing,
            Val::List(list) => self.array(list.items().iter().cloned(), depth)?,
            Val::Dict(dict) if dict.kind().is_nil() => Item::Nothing,
            Val::Dict(dict) => self.table(dict.sorted_entries(), depth)?,
            Val::Object(object) => match (value.downcast::<Instant>(), object.encoded(Encoding::Yaml)?) {
                (Some(instant), _) => Item::Time(instant.time.clone()),
                (_, Some(Val::Str(text))) => Item::String(text),
                _ => {
                    let fields = object.fields()?.into_iter().filter(|field| field.is_exported());
                    self.table(fields.map(|field| (field.name.into(), field.value)).collect(), depth)?
                }
            },
        })
    }

    fn array(&mut self, items: impl Iterator<Item = Val>, depth: usize) -> Result<Item> {
        items.map(|item| self.item(&item, depth + 1)).collect::<Result<_>>().map(Item::Array)
    }

    fn table(&mut self, entries: Vec<(Text, Val)>, depth: usize) -> Result<Item> {
        self.bytes += entries.iter().map(|entry| entry.0.len()).sum::<usize>();
        let entries = entries.into_iter().map(|(key, value)| Ok((key, self.item(&value, depth + 1)?)));
        entries.collect::<Result<_>>().map(Item::Table)
    }
}

fn read(machine: &mut Machine, text: Text) -> Result<Val> {
    /// Data takes up to this many times the bytes of its text.
    const GROWTH: usize = 32;
    machine.budget.allocated(text.len().saturating_mul(GROWTH))?;
    Ok(toml::read(&text, || now(machine))
        .map_or_else(|error| Dict::from_iter([("Error", error.message())]).into(), thaw))
}

fn thaw(item: Item) -> Val {
    match item {
        Item::Nothing => Val::Nil,
        Item::Bool(flag) => flag.into(),
        Item::Integer(integer) => Val::int64(integer as i64),
        Item::Float(float) => float.into(),
        Item::String(text) => text.into(),
        Item::Time(time) => time.into(),
        Item::Array(items) => items.into_iter().map(thaw).collect::<Vec<_>>().into(),
        Item::Sections(tables) => {
            List::new(ListKind::Of("[]map[string]interface {}"), tables.into_iter().map(thaw).collect()).into()
        }
        Item::Table(entries) => entries.into_iter().map(|(key, item)| (key, thaw(item))).collect::<Dict>().into(),
    }
}
