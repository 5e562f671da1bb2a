//! `replacements`: copies a field of one object into fields of others.

mod embedded;
mod path;
mod reprint;

use bstr::ByteSlice;
pub use path::FieldPath;

use super::build::Builder;
use super::loader::Level;
use crate::manifests::{Context, Fields, Gvk, Id, Object, Objects, Strictness, Target, linked, note_nearest, scalar};
use crate::model::{Annotate, Result, Span, Text, Value, bail, error};

const DEFAULT_PATH: &str = "metadata.name";

pub enum ReplacementEntry {
    File(String, Span),
    Inline(Box<Replacement>),
}

pub struct Replacement {
    source: Option<Source>,
    source_value: Option<Text>,
    targets: Vec<Destination>,
    origin: Span,
}

struct Source {
    /// Its empty parts match anything.
    object: Id,
    path: String,
    options: FieldOptions,
}

struct Destination {
    select: Option<Target>,
    reject: Vec<Target>,
    paths: Vec<String>,
    options: FieldOptions,
    origin: Span,
}

#[derive(Default)]
struct FieldOptions {
    delimiter: Text,
    index: i64,
    creates: bool,
}

impl FieldOptions {
    fn read_from(parent: &Fields<'_>) -> Result<FieldOptions> {
        let read = |fields: &Fields<'_>| {
            // kustomize accepts this key and does nothing with it.
            fields.text("encoding")?;
            Ok(FieldOptions {
                delimiter: fields.text("delimiter")?,
                index: fields.integer("index")?,
                creates: fields.flag("create")?,
            })
        };
        Ok(parent.child("options", read)?.unwrap_or_default())
    }
}

impl ReplacementEntry {
    pub fn read(fields: &Fields<'_>) -> Result<ReplacementEntry> {
        match (fields.string("path")?, Replacement::read(fields)?) {
            (path, inline) if path.is_empty() => Ok(ReplacementEntry::Inline(Box::new(inline))),
            (path, inline) if inline.source.is_none() && inline.targets.is_empty() => {
                Ok(ReplacementEntry::File(path, inline.origin))
            }
            _ => Err(error!("a replacement has both a `path` and a `source` or `targets`").at_span(fields.origin())),
        }
    }
}

pub fn run(builder: &Builder<'_>, level: &Level, entries: &[ReplacementEntry], objects: &mut Objects) -> Result<()> {
    for entry in entries {
        match entry {
            ReplacementEntry::Inline(replacement) => replacement.apply(objects, &builder.context)?,
            ReplacementEntry::File(path, origin) => {
                let document = builder.load_data(level, path).at_span(*origin)?;
                for item in document.as_list().unwrap_or(std::slice::from_ref(&document)) {
                    let replacement = Fields::read(item, Strictness::Lenient, Replacement::read);
                    replacement
                        .and_then(|replacement| replacement.apply(objects, &builder.context))
                        .at_span(*origin)?;
                }
            }
        }
    }
    Ok(())
}

impl Replacement {
    fn read(fields: &Fields<'_>) -> Result<Replacement> {
        let source = |source: &Fields<'_>| {
            let (name, namespace) = (source.text("name")?, source.text("namespace")?);
            Ok(Source {
                object: Id { gvk: Gvk::read(source)?, name, namespace, is_cluster_wide: false },
                path: Some(source.string("fieldPath")?)
                    .filter(|path| !path.is_empty())
                    .unwrap_or_else(|| DEFAULT_PATH.into()),
                options: FieldOptions::read_from(source)?,
            })
        };
        let target = |target: &Fields<'_>| {
            Ok(Destination {
                select: target.child("select", Target::read)?,
                reject: target.list("reject", Target::read)?,
                paths: Some(target.strings("fieldPaths")?)
                    .filter(|paths| !paths.is_empty())
                    .unwrap_or_else(|| vec![DEFAULT_PATH.into()]),
                options: FieldOptions::read_from(target)?,
                origin: target.origin(),
            })
        };
        Ok(Replacement {
            source: fields.child("source", source)?,
            source_value: fields.optional_text("sourceValue")?,
            targets: fields.list("targets", target)?,
            origin: fields.origin(),
        })
    }

    fn apply(&self, objects: &mut Objects, context: &Context<'_>) -> Result<()> {
        let value = match (&self.source, &self.source_value) {
            _ if self.targets.is_empty() => Err(error!("a replacement needs `targets`")),
            (Some(source), None) => source.value(objects),
            (None, Some(text)) => Ok(scalar::undecided(text)),
            _ => Err(error!("a replacement needs either `source` or `sourceValue`")),
        };
        let value = value.at_span(self.origin)?;
        self.targets.iter().try_for_each(|target| {
            target.receive(&value, objects, context).and_then(|()| context.pay_for_work(objects)).at_span(target.origin)
        })
    }
}

impl Source {
    fn fits(&self, id: &Id) -> bool {
        let wanted = &self.object;
        let namespace: &[u8] = if id.namespace.is_empty() { b"default" } else { &id.namespace };
        (wanted.name.is_empty() || wanted.name == id.name)
            && (wanted.namespace.is_empty() || *wanted.namespace == *namespace)
            && id.gvk.fits(&wanted.gvk)
    }

    fn object<'a>(&self, objects: &'a Objects) -> Result<&'a Object> {
        let wanted = &self.object;
        let candidates: Box<dyn Iterator<Item = _>> =
            if wanted.name.is_empty() { Box::new(objects.iter()) } else { Box::new(objects.once_named(&wanted.name)) };
        let mut found = candidates.map(|(_, object)| object).filter(|object| object.ids().any(|id| self.fits(id)));
        match (found.next(), found.next()) {
            (Some(object), None) => Ok(object),
            (Some(first), Some(second)) => {
                Err(error!("a replacement's source fits both {} and {}", first.id(), second.id())
                    .hint("narrow it by `kind`, `name` or `namespace`"))
            }
            _ => {
                let parts = [("kind", &wanted.gvk.kind), ("name", &wanted.name), ("namespace", &wanted.namespace)];
                let given: Vec<_> = parts
                    .iter()
                    .filter(|(_, text)| !text.is_empty())
                    .map(|(key, text)| format!("{key}: {text}"))
                    .collect();
                let error = error!("no object fits the replacement's source `{{{}}}`", given.join(", "));
                Err(note_nearest(error, &wanted.gvk.kind, &wanted.name, objects))
            }
        }
    }

    fn value(&self, objects: &Objects) -> Result<Value> {
        let (object, FieldOptions { delimiter, index, .. }) = (self.object(objects)?, &self.options);
        let found = FieldPath::parse(&self.path)?.get(&object.body).within(|| object.id().to_string())?;
        let Some(mut value) = found.filter(|found| !scalar::is_blank(found)).cloned() else {
            bail!("the replacement's source, {}, has no value at `{}`", object.id(), self.path);
        };
        if object.links > 0 {
            linked::sever(&mut value);
        }
        if delimiter.is_empty() {
            return Ok(value);
        }
        scalar::expect_scalar(&value).hint("`delimiter` works only on scalars")?;
        let text = scalar::spelling(&value);
        let part = usize::try_from(*index).ok().and_then(|index| text.split_str(delimiter).nth(index));
        let part =
            part.ok_or_else(|| error!("`{}` has no part {index} when it is split at `{delimiter}`", self.path))?;
        Ok(scalar::make(part.into(), scalar::tag(&value), scalar::style(&value)))
    }
}

impl Destination {
    fn selects(&self, select: &Target, object: &Object) -> Result<bool> {
        let had = |target: &Target| object.ids().any(|id| target.matches_id(id));
        if !had(select) || !select.matches_metadata(object)? {
            return Ok(false);
        }
        // Either half of a `reject` is enough by itself.
        for reject in &self.reject {
            if (reject.constrains_id() && had(reject))
                || (reject.constrains_metadata() && reject.matches_metadata(object)?)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn receive(&self, value: &Value, objects: &mut Objects, context: &Context<'_>) -> Result<()> {
        let select = self.select.as_ref().ok_or_else(|| error!("a replacement's target needs `select`"))?;
        let paths: Vec<FieldPath> = self.paths.iter().map(|path| FieldPath::parse(path)).collect::<Result<_>>()?;
        let mut positions = Vec::new();
        for (position, object) in select.candidates(objects) {
            positions.extend(self.selects(select, object)?.then_some(position));
        }
        for position in positions {
            objects.edit(position, |object| {
                paths.iter().zip(&self.paths).try_for_each(|(path, text)| {
                    let written = object.edit_in_place(|body| self.write(body, path, value, context));
                    written.map_err(|error| error.prefixed(format_args!("cannot replace `{text}`")))
                })
            })?;
        }
        Ok(())
    }

    fn write(&self, body: &mut Value, path: &FieldPath, value: &Value, context: &Context<'_>) -> Result<()> {
        let fresh = self.options.creates.then(|| path::empty_like(value));
        let copy = || context.placed(value.clone(), path.len());
        let count = match path.split_at_scalar(body) {
            // kustomize ignores `delimiter` inside a string.
            Some((text, rest)) => {
                embedded::edit(text, &rest, fresh.as_ref(), context, &mut |slot| copy().map(|value| put(slot, value)))?
            }
            None => path.visit(body, fresh.as_ref(), &mut |slot| {
                self.options.splice(slot, copy()?).map(|value| put(slot, value))
            })?,
        };
        if count == 0 {
            return Err(error!("there is no such field").hint("`options: {create: true}` adds it"));
        }
        Ok(())
    }
}

impl FieldOptions {
    /// The value, or with a delimiter the slot's text with the value as one of its parts.
    fn splice(&self, slot: &Value, value: Value) -> Result<Value> {
        if self.delimiter.is_empty() {
            return Ok(value);
        }
        scalar::expect_scalar(slot).hint("`delimiter` works only on scalars")?;
        let (whole, part) = (scalar::spelling(slot), scalar::text(&value));
        let mut parts: Vec<&[u8]> = whole.split_str(&self.delimiter).collect();
        match usize::try_from(self.index) {
            Err(_) => parts.insert(0, &part),
            Ok(index) if index < parts.len() => parts[index] = &part,
            Ok(_) => parts.push(&part),
        }
        Ok(scalar::undecided(parts.join(&*self.delimiter)))
    }
}

/// A scalar takes only the spelling, and keeps its own type.
fn put(slot: &mut Value, value: Value) {
    if scalar::is_scalar(slot) {
        scalar::overwrite(slot, scalar::spelling(&value), scalar::tag(slot));
    } else {
        *slot = value;
    }
}
