//! Puts parameters into strings: as `{{name}}`, or through Go templates with Sprig and Argo CD's own functions.

use std::sync::Arc;

use bstr::ByteSlice;

use super::parameters::{self, normalize};
use crate::formats::json::{self, Numbers};
use crate::formats::yaml::{Dialect, Reader};
use crate::manifests::written_size;
use crate::model::{Annotate, FastSet, HelmVersion, Limit, Map, Result, Source, Text, Value, World, error};
use crate::templating::cells::{Dict, Val};
use crate::templating::functions::{Function, Library, Rest, functions};
use crate::templating::{Budget, Machine, MissingKey, Template};

const ADDED: &[Function] = functions! {
    "normalize" => |name: String| normalize(&name),
    "slugify" => slugify,
    "fromYaml" => |machine: &mut Machine, text: Text| read_yaml(machine, &text, Map::new().into()),
    "fromYamlArray" => |machine: &mut Machine, text: Text| read_yaml(machine, &text, Vec::new().into()),
    // Sprig's, which unlike Helm's takes any value and gives nil for bad JSON.
    "fromJson" => |machine: &mut Machine, text: Text| {
        Val::thaw(&json::read(&text, Numbers::Floats, machine.budget.limits()).unwrap_or_default())
    },
};
#[rustfmt::skip]
const LIBRARY: Library = Library {
    added: ADDED,
    without: &[
        "include", "tpl", "required", "lookup", "getHostByName", "toToml", "fromToml", "mustToToml", "mustToYaml",
        "toYamlPretty", "fromJsonArray",
    ],
};

pub struct Substituter {
    pub uses_go_templates: bool,
    machine: Machine,
    /// The texts that the machine has, each under itself as its name.
    parsed: FastSet<Text>,
    /// Adds up the size of the Applications.
    output_bytes: usize,
}

impl Substituter {
    pub fn new(set: &Value, world: &Arc<dyn World>) -> Result<Substituter> {
        let mut machine = Machine::new(world.clone(), HelmVersion::default());
        (machine.library, machine.missing_key) = (LIBRARY, MissingKey::NoValue);
        machine.random_scope = ["metadata.namespace", "metadata.name"]
            .map(|path| set.dig(path).as_text().cloned().unwrap_or_default())
            .into();
        let uses_go_templates = set.dig("spec.goTemplate").as_bool() == Some(true);
        for option in set.dig("spec.goTemplateOptions").items().iter().filter(|_| uses_go_templates) {
            machine.missing_key = match option.as_str().unwrap_or_default() {
                "missingkey=default" | "missingkey=invalid" => MissingKey::NoValue,
                "missingkey=zero" => MissingKey::Zero,
                "missingkey=error" => MissingKey::Error,
                other => {
                    return Err(error!("`goTemplateOptions` cannot hold `{other}`").hint("write `missingkey=error`"));
                }
            };
        }
        Ok(Substituter { uses_go_templates, machine, parsed: FastSet::default(), output_bytes: 0 })
    }

    pub fn budget(&self) -> &Budget {
        &self.machine.budget
    }

    /// Accounts for a finished Application. Its texts are shared with the template now, but each is printed in full.
    pub fn count_output(&mut self, application: &Map) -> Result<()> {
        self.output_bytes += written_size(&application.clone().into());
        self.budget().limits().check(Limit::Bytes, self.output_bytes, "the generated Applications grow")
    }

    /// A generator's `values`, with the parameters of the first generator of its matrix.
    ///
    /// A Go template that needs any other parameter stays whole, and later gets those of its own generator alone.
    pub fn in_values(&mut self, values: &Map, outer: &Dict) -> Result<Map> {
        let chosen = std::mem::replace(&mut self.machine.missing_key, MissingKey::Error);
        let mut filled = values.clone();
        let outcome = filled.iter_mut().try_for_each(|(_, value)| {
            let Value::Str(text) = value else { return Ok(()) };
            match self.in_text(text, outer) {
                Ok(complete) => *text = complete,
                Err(error) if error.is_limit() => return Err(error),
                Err(_) => {}
            }
            Ok(())
        });
        self.machine.missing_key = chosen;
        outcome.map(|()| filled)
    }

    pub fn in_text(&mut self, text: &Text, parameters: &Dict) -> Result<Text> {
        self.budget().scan(text.len())?;
        if !text.contains_str("{{") {
            return Ok(text.clone());
        }
        if !self.uses_go_templates {
            return self.replace_names(text, parameters);
        }
        if self.parsed.insert(text.clone()) {
            let template =
                Template::parse(&Source::new("the template", text.to_vec()), LIBRARY, self.budget().limits())?;
            self.machine.add(text.clone(), &template);
        }
        let output = self.machine.include(text.clone(), parameters.clone().into())?;
        self.budget().allocated(output.len()).map(|()| output)
    }

    /// A name that is no parameter stays as it is written.
    fn replace_names(&self, text: &Text, parameters: &Dict) -> Result<Text> {
        if !text.lines().any(|line| line.split_once_str("{{").is_some_and(|(_, rest)| rest.contains_str("}}"))) {
            return Ok(text.clone());
        }
        let (mut output, mut rest) = (Vec::new(), &text[..]);
        while let Some((before, opened)) = rest.split_once_str("{{") {
            let name;
            (name, rest) = opened.split_once_str("}}").ok_or_else(|| error!("a `{{{{` has no `}}}}` after it"))?;
            output.extend(before);
            match parameters.get(name.trim()) {
                Some(Val::Str(value)) if !name.trim().is_empty() => output.extend(&*value),
                _ => output.extend([b"{{", name, b"}}"].concat()),
            }
            self.budget().allow(output.len())?;
        }
        output.extend(rest);
        self.budget().allocated(output.len()).map(|()| output.into())
    }

    /// In every string and key. Argo CD drops the entries that are null on the way.
    pub fn in_map(&mut self, map: &Map, parameters: &Dict) -> Result<Map> {
        let mut filled = Map::new();
        for (key, value, origin) in map.entries().filter(|(_, value, _)| !value.is_null()) {
            let entry = self.in_tree(value, parameters).and_then(|value| Ok((self.in_text(key, parameters)?, value)));
            let (key, value) = entry.map_err(|error| match value {
                Value::Str(_) => error.within_at(format!("`{key}`"), origin.place()),
                _ => error,
            })?;
            filled.insert_at(key, value, origin);
        }
        Ok(filled)
    }

    pub fn in_tree(&mut self, value: &Value, parameters: &Dict) -> Result<Value> {
        self.budget().allocated(size_of::<Value>())?;
        match value {
            Value::Str(text) => self.in_text(text, parameters).map(Value::Str),
            Value::List(items) => items.iter().map(|item| self.in_tree(item, parameters)).collect(),
            Value::Map(map) => self.in_map(map, parameters).map(Value::Map),
            other => Ok(other.clone()),
        }
    }

    /// Adds a generator's `values`, which may use its other parameters.
    pub fn add_values(&mut self, generator: &Value, parameters: &Dict) -> Result<()> {
        let mut values = Map::new();
        for (key, value, origin) in generator.dig("values").as_map().into_iter().flat_map(Map::entries) {
            let text =
                value.as_text().ok_or_else(|| error!("`values.{key}` must be a string").hint("put it in quotes"));
            values.insert(key, text.and_then(|text| self.in_text(text, parameters)).at_span(origin)?);
        }
        if !self.uses_go_templates {
            values.iter().for_each(|(key, value)| parameters.insert(format!("values.{key}"), Val::thaw(value)));
        } else if !values.is_empty() {
            parameters.insert("values", parameters::of_strings(values));
        }
        Ok(())
    }
}

/// Text that holds nothing gives `empty`, and must otherwise be of its type.
fn read_yaml(machine: &mut Machine, text: &[u8], empty: Value) -> Result<Val> {
    match Reader::new(Dialect::Helm, machine.budget.limits()).first(text).map_err(|fault| fault.into_error())? {
        Value::Null => Ok(Val::thaw(&empty)),
        read if read.describe() == empty.describe() => Ok(Val::thaw(&read)),
        read => Err(error!("the YAML is {}, not {}", read.describe(), empty.describe())),
    }
}

/// `slugify [LENGTH [AT_WORDS]] NAME`
fn slugify(arguments: Rest<Val>) -> Result<String> {
    const DEFAULT_LENGTH: i64 = 50;
    let (length, cuts_at_words, name) = match &arguments.0[..] {
        [Val::Str(name)] => (DEFAULT_LENGTH, true, name),
        [Val::Int(length @ 0.., _), Val::Str(name)] => (*length, true, name),
        [Val::Int(length @ 0.., _), Val::Bool(at_words), .., Val::Str(name)] => (*length, *at_words, name),
        _ => return Err(error!("`slugify` takes a string, after an optional length and an optional boolean")),
    };
    let (length, mut name) = (length as usize, normalize(&name.lossy()));
    if !cuts_at_words {
        name.truncate(length);
    }
    let mut slug = name.split(['-', '.']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    if length > 0 && slug.len() > length {
        slug.truncate(slug[..=length].rfind('-').unwrap_or(length));
    }
    Ok(slug)
}
