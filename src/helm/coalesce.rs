//! Fills a release's values from its charts' defaults, and hands `global` down to subcharts.
//!
//! It works on cells, because Helm leaves some maps shared between charts, and templates that write to one show it.
//! A view of the defaults serves as Helm's deep copy of them, so only the paths that users set are ever copied.

use super::family::{Family, MemberId};
use crate::model::{Map, Result, Text, Value, Warnings, error};
use crate::templating::Machine;
use crate::templating::cells::{Dict, Val};

#[derive(Clone, Copy, PartialEq)]
pub enum Nulls {
    /// A null deletes the default under it.
    Delete,
    /// A null stays, to meet a subchart's defaults later.
    Keep,
}

pub struct Coalescer<'a> {
    machine: &'a Machine,
    warnings: &'a mut Warnings,
    /// The keys that lead to the maps at hand.
    path: Vec<Text>,
    /// The user's values, which know the line of each key.
    given: Value,
}

impl<'a> Coalescer<'a> {
    pub fn new(machine: &'a Machine, warnings: &'a mut Warnings) -> Self {
        Coalescer { machine, warnings, path: Vec::new(), given: Value::Null }
    }

    /// Lets a warning point to the line of the user's value that it is about.
    pub fn with_given(self, given: &Map) -> Self {
        Coalescer { given: given.clone().into(), ..self }
    }

    pub fn chart(&mut self, family: &Family, id: MemberId, values: &Dict, nulls: Nulls) -> Result<()> {
        let member = &family[id];
        let cleans = nulls == Nulls::Delete && self.machine.helm.drops_null_defaults();
        let copy_of = |default: &Map, cleans: bool| {
            Dict::view(cleans.then(|| without_nulls(default)).flatten().unwrap_or(default.clone()))
        };
        self.machine.budget.allocated(member.defaults.len() * 2 * size_of::<Val>())?;
        for (key, default) in member.defaults.iter() {
            match (values.get(key), default) {
                (None, Value::Null) if cleans => {}
                (None, Value::Map(default)) => values.insert(key, copy_of(default, cleans)),
                (None, _) => values.insert(key, Val::thaw(default)),
                (Some(Val::Nil), _) if nulls == Nulls::Delete => values.remove(key),
                (Some(Val::Dict(given)), Value::Map(default)) => {
                    let is_subchart = member.children.iter().any(|child| *key == *family[*child].name);
                    let nulls = if is_subchart { Nulls::Keep } else { nulls };
                    self.below(key, |this| this.tables(&given, &copy_of(default, cleans && !is_subchart), nulls))?;
                }
                // Charts that take either a list or a map are common, and give a list as the default.
                (Some(Val::Dict(_)), Value::Null | Value::List(_)) => {}
                (Some(Val::Dict(_)), default) => self.warn(key, "a map", default.describe()),
                _ => {}
            }
        }
        for &child in &member.children {
            let name = Text::from(&family[child].name);
            let own = match values.get(&name) {
                None => Dict::new(),
                Some(Val::Dict(own)) => own,
                Some(other) => {
                    let found = if other.is_nil() { "null".into() } else { other.describe() };
                    return Err(error!(
                        "`{}` holds the values of a subchart, so it must be a map, not {found}",
                        self.name(&name)
                    )
                    .hint("to leave a subchart out, set the value that its `condition` names to `false`"));
                }
            };
            values.insert(&name, own.clone());
            self.below(&name, |this| this.globals(&own, values).and_then(|()| this.chart(family, child, &own, nulls)))?;
        }
        Ok(())
    }

    fn below(&mut self, key: &Text, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.path.push(key.clone());
        self.machine.budget.visit(self.path.len())?;
        work(self).map(|()| drop(self.path.pop()))
    }

    /// Fills `given` from `defaults`, whose collections it takes by reference.
    pub fn tables(&mut self, given: &Dict, defaults: &Dict, nulls: Nulls) -> Result<()> {
        self.machine.budget.allocated(defaults.len() * 2 * size_of::<Val>())?;
        for (key, default) in defaults.entries() {
            match (given.get(&key), default) {
                (None, default) => given.insert(key, default),
                (Some(Val::Nil), default) => {
                    let has_default = !default.is_nil() || self.machine.helm.null_deletes_a_null_default();
                    if nulls == Nulls::Delete && has_default {
                        given.remove(&key);
                    }
                }
                (Some(Val::Dict(inner)), Val::Dict(default)) => {
                    self.below(&key, |this| this.tables(&inner, &default, nulls))?
                }
                (Some(Val::Dict(_)), Val::Nil | Val::Missing | Val::List(_)) => {}
                (Some(Val::Dict(_)), default) => self.warn(&key, "a map", &default.describe()),
                (Some(other), Val::Dict(_)) => self.warn(&key, &other.describe(), "a map"),
                _ => {}
            }
        }
        Ok(())
    }

    /// The parent's entries win. Helm copies them one level deep, so the maps further down stay shared.
    fn globals(&mut self, child: &Dict, parent: &Dict) -> Result<()> {
        let key = Text::from("global");
        let table = |values: &Dict| values.get(&key).map_or(Some(Dict::new()), |found| found.as_dict().cloned());
        let (Some(own), Some(inherited)) = (table(child), table(parent)) else {
            self.warnings.push(error!("`{}` gets no globals, because a `global` is not a map", self.name(&key)));
            return Ok(());
        };
        self.machine.budget.allocated(inherited.len() * 2 * size_of::<Val>())?;
        for (name, value) in inherited.entries() {
            match (value, own.get(&name)) {
                (Val::Dict(table), present @ (None | Some(Val::Dict(_)))) => {
                    let copy: Dict = table.entries().into_iter().collect();
                    if let Some(Val::Dict(present)) = present {
                        self.below(&key, |this| this.below(&name, |this| this.tables(&copy, &present, Nulls::Keep)))?;
                    }
                    own.insert(name, copy);
                }
                (Val::Dict(_), _) | (_, Some(Val::Dict(_))) => {
                    self.warnings.push(error!(
                        "`{}.{name}` is not taken from the parent, since only one of the two is a map",
                        self.name(&key)
                    ));
                }
                (value, _) => own.insert(name, value),
            }
        }
        child.insert(key, own);
        Ok(())
    }

    fn name(&self, key: &Text) -> String {
        self.path.iter().chain([key]).map(Text::to_string).collect::<Vec<_>>().join(".")
    }

    fn warn(&mut self, key: &Text, given: &str, default: &str) {
        let holder = self.path.iter().try_fold(&self.given, |values, step| values.get(step)).and_then(Value::as_map);
        let warning = error!("`{}` is {given}, and replaces a default that is {default}", self.name(key));
        self.warnings.push(warning.at_span(holder.map(|holder| holder.origin(key)).unwrap_or_default()));
    }
}

/// The map less every null in it and in its maps, or `None` if there is none. Lists are not entered.
fn without_nulls(map: &Map) -> Option<Map> {
    let mut cleaned: Option<Map> = None;
    for (key, value, origin) in map.entries() {
        if let Some(inner) = value.as_map().and_then(without_nulls) {
            cleaned.get_or_insert_with(|| map.clone()).insert_at(key, inner, origin);
        }
    }
    if map.values().any(Value::is_null) {
        cleaned.get_or_insert_with(|| map.clone()).retain(|_, value| !value.is_null());
    }
    cleaned
}
