//! The `ValueAddTransformer`, which writes one value, by default the folder's name, into fields or into the paths
//! that they hold.

use super::NamespaceRule;
use crate::kustomize::build::Builder;
use crate::kustomize::field_spec::split_step;
use crate::kustomize::loader::Level;
use crate::kustomize::replacements::FieldPath;
use crate::manifests::{Fields, Objects, Strictness, Target, scalar};
use crate::model::{Result, Tag, Text, bail, paths};

struct Destination {
    selector: Option<Target>,
    path: String,
    /// Where in a file path the value goes, from 1; with 0 it replaces the field.
    position: usize,
}

fn read_destinations(fields: &Fields<'_>) -> Result<Vec<Destination>> {
    fields.list("targets", |target| {
        let path = target.string("fieldPath")?;
        let (Ok(position), false) = (target.integer("filePathPosition")?.try_into(), path.is_empty()) else {
            bail!("a target needs a `fieldPath`, and its `filePathPosition` cannot be negative");
        };
        Ok(Destination { selector: target.child("selector", Target::read)?, path, position })
    })
}

pub fn add_value(builder: &Builder<'_>, level: &Level, fields: &Fields<'_>, objects: &mut Objects) -> Result<()> {
    let (given, file) = (fields.string("value")?, fields.string("targetFilePath")?);
    let value = if given.trim().is_empty() { level.folder.name() } else { given.trim() };
    let mut destinations = read_destinations(fields)?;
    if !file.is_empty() {
        destinations.extend(Fields::read(&builder.load_data(level, &file)?, Strictness::Lenient, read_destinations)?);
    }
    if destinations.is_empty() {
        bail!("it has no `targets`");
    }
    for Destination { selector, path, position } in destinations {
        let steps = std::iter::successors(Some(split_step(&path)), |(_, rest)| rest.map(split_step));
        let field = FieldPath::from_steps(steps.map(|(step, _)| step.into_owned()).collect())?;
        let all = || Ok(objects.iter().map(|(position, _)| position).collect());
        for object in selector.map_or_else(all, |selector| selector.select(objects))? {
            objects.edit(object, |object| {
                if path == "metadata/namespace" {
                    return NamespaceRule::new(value.into()).move_object(object, &[]);
                }
                let Some(slot) = field.get_or_create(&mut object.body)? else { return Ok(()) };
                scalar::set(slot, insert_part(&scalar::spelling(slot).lossy(), position, value), Tag::Undecided)
            })?;
        }
    }
    Ok(())
}

fn insert_part(path: &str, position: usize, part: &str) -> Text {
    if position == 0 {
        return part.into();
    }
    let mut parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    parts.insert((position - 1).min(parts.len()), part);
    paths::clean(&[if path.starts_with('/') { "/" } else { "" }, &parts.join("/")].concat()).into()
}
