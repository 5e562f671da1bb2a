//! `vars`: values taken from objects at the very end, and put where `$(NAME)` stands.

use std::collections::BTreeMap;

use super::field_config::{FieldConfig, Purpose};
use super::field_spec::Leaf;
use super::replacements::FieldPath;
use crate::formats::yaml::resolve_written;
use crate::manifests::{Context, Fields, Gvk, Id, Objects, note_nearest, scalar};
use crate::model::{Annotate, FastMap, FastSet, Result, Span, Style, Tag, Text, Value, Warnings, error};

#[derive(Clone)]
pub struct Variable {
    name: Text,
    object: Id,
    path: String,
    origin: Span,
}

impl Variable {
    pub fn read(fields: &Fields<'_>) -> Result<Variable> {
        let object = |object: &Fields<'_>| {
            let (parts, api_version) = (Gvk::read(object)?, object.text("apiVersion")?);
            let gvk = match Gvk::parse(api_version, parts.kind.clone()) {
                given if given.version.is_empty() => parts,
                given if given.group.is_empty() => Gvk { group: parts.group, ..given },
                given => given,
            };
            Ok(Id { gvk, name: object.text("name")?, namespace: object.text("namespace")?, is_cluster_wide: false })
        };
        let path = fields.child("fieldref", |field| field.string("fieldPath"))?.filter(|path| !path.is_empty());
        Ok(Variable {
            name: fields.text("name")?,
            object: fields.child("objref", object)?.unwrap_or_default(),
            path: path.unwrap_or_else(|| "metadata.name".into()),
            origin: fields.origin(),
        })
    }
}

#[derive(Default)]
pub struct Variables(BTreeMap<Text, Variable>);

impl Variables {
    /// Ties each variable to its object, which may be renamed before the value is taken.
    pub fn declare(&mut self, variables: &[Variable], objects: &mut Objects) -> Result<()> {
        for variable in variables {
            let wanted = &variable.object;
            let fits = |id: &Id| {
                id.name == wanted.name && id.gvk == wanted.gvk && (wanted.namespace.is_empty() || id.is_same(wanted))
            };
            let found = objects.once_named(&wanted.name).filter(|(_, object)| object.ids().any(fits));
            match found.map(|(position, _)| position).collect::<Vec<_>>()[..] {
                [] => {}
                [position] => objects.edit(position, |object| {
                    object.history.variables.push(variable.name.clone());
                    Ok(())
                })?,
                _ => {
                    let error = error!("several objects are the {wanted} of the variable `{}`", variable.name);
                    return Err(error.at_span(variable.origin).hint("add a `namespace` to its `objref`"));
                }
            }
            self.add(variable.clone())?;
        }
        Ok(())
    }

    pub fn append(&mut self, others: Variables) -> Result<()> {
        others.0.into_values().try_for_each(|variable| self.add(variable))
    }

    fn add(&mut self, variable: Variable) -> Result<()> {
        let origin = variable.origin;
        let Some(first) = self.0.insert(variable.name.clone(), variable) else { return Ok(()) };
        Err(error!("the variable `{}` is declared twice", first.name)
            .at_span(origin)
            .within_at("the first", first.origin.place()))
    }

    pub fn substitute(
        &self,
        objects: &mut Objects,
        config: &FieldConfig,
        context: &Context<'_>,
        warnings: &mut Warnings,
    ) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut expander = Expander { values: self.values(objects)?, used: FastSet::default(), context };
        objects.edit_each(|object| {
            let gvk = object.id().gvk.clone();
            for spec in config.specs(Purpose::Variables).iter().filter(|spec| gvk.fits(&spec.kinds)) {
                object.edit_in_place(|body| spec.visit(body, Leaf::Nothing, &mut |node| expander.field(node)))?;
            }
            Ok(())
        })?;
        let unused: Vec<String> =
            self.0.keys().filter(|name| !expander.used.contains(*name)).map(|name| format!("`{name}`")).collect();
        if !unused.is_empty() {
            warnings.push(error!("these `vars` replace nothing: {}", unused.join(", ")));
        }
        Ok(())
    }

    fn values(&self, objects: &Objects) -> Result<FastMap<Text, Value>> {
        let mut holders = FastMap::default();
        for (_, object) in objects.iter() {
            holders.extend(object.history.variables.iter().map(|name| (name, object)));
        }
        let value = |Variable { name, object: id, path, .. }: &Variable| {
            let Some(object) = holders.get(name) else {
                let error = error!("there is no {id} ({}) for the variable `{name}`", id.gvk.api_version());
                return Err(note_nearest(error, &id.gvk.kind, &id.name, objects));
            };
            let found = FieldPath::parse_with_indexes(path)?.get(&object.body)?;
            match found.ok_or_else(|| error!("{} has no field `{path}` for the variable `{name}`", object.id()))? {
                found @ Value::Written(written) if matches!(scalar::tag(found), Tag::Int | Tag::Float | Tag::Bool) => {
                    resolve_written(written)
                }
                found @ (Value::Written(_) | Value::Null) => Ok(scalar::spelling(found).into()),
                found => Ok(found.clone()),
            }
        };
        self.0.values().map(|variable| Ok((variable.name.clone(), value(variable).at_span(variable.origin)?))).collect()
    }
}

struct Expander<'a> {
    values: FastMap<Text, Value>,
    used: FastSet<Text>,
    context: &'a Context<'a>,
}

impl Expander<'_> {
    fn field(&mut self, node: &mut Value) -> Result<()> {
        match node {
            Value::Map(map) => map.iter_mut().try_for_each(|(_, value)| self.scalar(value)),
            Value::List(items) if items.iter().any(|item| !scalar::is_string(item)) => {
                Err(error!("a list in which `vars` are replaced may hold only strings").hint("put each item in quotes"))
            }
            Value::List(_) => node.as_list_mut().into_iter().flatten().try_for_each(|item| self.scalar(item)),
            _ => self.scalar(node),
        }
    }

    /// A variable that holds a map or a list is left as it is.
    fn value(&mut self, name: &[u8]) -> Option<&Value> {
        let (name, value) = self.values.get_key_value(name).filter(|(_, value)| scalar::is_scalar(value))?;
        self.used.insert(name.clone());
        Some(value)
    }

    fn scalar(&mut self, node: &mut Value) -> Result<()> {
        if !scalar::is_string(node) {
            return Ok(());
        }
        let (text, mut expanded) = (scalar::spelling(node), Vec::new());
        let mut rest = &*text;
        while let Some(at) = memchr::memchr(b'$', rest).filter(|at| at + 1 < rest.len()) {
            expanded.extend_from_slice(&rest[..at]);
            rest = &rest[at..];
            let length = match (rest[1], memchr::memchr(b')', rest)) {
                (b'(', Some(end)) => end + 1,
                _ => 2,
            };
            let (reference, context) = (&rest[..length], self.context);
            match reference.get(2..length - 1).and_then(|name| self.value(name)) {
                // A variable that fills the field keeps its type.
                Some(value) if length == text.len() && value.as_text().is_none() => {
                    *node = value.clone();
                    return Ok(());
                }
                Some(value) => {
                    let spelling = scalar::spelling(value);
                    context.charge(spelling.len())?;
                    expanded.extend_from_slice(&spelling);
                }
                None => expanded.extend_from_slice(if reference == b"$$" { b"$" } else { reference }),
            }
            rest = &rest[length..];
        }
        let text = if rest.len() == text.len() { text } else { [&expanded, rest].concat().into() };
        *node = scalar::make(text, Tag::Str, Style::Plain);
        Ok(())
    }
}
