//! A source that is a folder of manifests.

use std::sync::Arc;

use bstr::ByteSlice;

use super::output::{admit, admit_stream, source_comment};
use super::{Variables, jsonnet};
use crate::formats::glob::Glob;
use crate::formats::json::{self, Numbers};
use crate::formats::yaml;
use crate::manifests::documents::Document;
use crate::manifests::{Fields, Strictness};
use crate::model::{Kind, Limits, Result, Source, TreePath, Value, Warnings, World, paths};

const SKIP_MARK: &str = "+argocd:skip-file-rendering";

/// `options` is the Application's `directory` block.
pub fn render(
    folder: &TreePath,
    options: &Value,
    variables: &Variables,
    objects: &mut Vec<Document>,
    world: &dyn World,
    warnings: &mut Warnings,
) -> Result<()> {
    let read =
        |fields: &Fields<'_>| Ok((fields.flag("recurse")?, fields.string("include")?, fields.string("exclude")?));
    let (recurses, include, exclude) = Fields::read(options, Strictness::Pruned, read)?;
    let glob =
        |pattern: &str| Some(pattern).filter(|text| !text.is_empty()).map(|text| Glob::new(text, None)).transpose();
    let (include, exclude) = (glob(&include)?, glob(&exclude)?);
    let is_wanted = |name: &str| {
        matches!(paths::extension(name), ".yaml" | ".yml" | ".json" | ".jsonnet")
            && !exclude.as_ref().is_some_and(|glob| glob.matches(name))
            && include.as_ref().is_none_or(|glob| glob.matches(name))
    };
    // The last entry is the next in name order.
    let mut waiting = entries(folder, "")?;
    while let Some((parent, name, kind)) = waiting.pop() {
        if kind == Kind::Folder && recurses {
            waiting.extend(entries(&parent.enter(paths::base(&name), kind)?, &name)?);
        } else if kind != Kind::Folder && is_wanted(&name) {
            let file = parent.enter(paths::base(&name), kind)?;
            let Some(source) = rendered_text(&file)? else { continue };
            if name.ends_with(".jsonnet") {
                for object in jsonnet::evaluate(&file, options.dig("jsonnet"), folder, variables, world)? {
                    admit(Document::write(&object)?, objects, world.limits())?;
                }
            } else {
                add_file(&source, &name, objects, world.limits(), warnings)?;
            }
        }
    }
    Ok(())
}

/// Each entry with its folder and its path from the source, in reverse order.
fn entries(folder: &TreePath, path: &str) -> Result<Vec<(TreePath, String, Kind)>> {
    Ok(folder.list()?.into_iter().rev().map(|(name, kind)| (folder.clone(), paths::child(path, &name), kind)).collect())
}

/// A file as UTF-8, unless it asks to be passed over.
fn rendered_text(file: &TreePath) -> Result<Option<Arc<Source>>> {
    if !file.is_file() {
        return Ok(None);
    }
    Ok(Some(yaml::as_plain_utf8(&file.source()?)?).filter(|source| !source.bytes.contains_str(SKIP_MARK)))
}

fn add_file(
    source: &Arc<Source>,
    name: &str,
    objects: &mut Vec<Document>,
    limits: &Limits,
    warnings: &mut Warnings,
) -> Result<()> {
    let text = &source.bytes;
    match paths::extension(name) {
        ".json" => admit(Document::write(&json::read_file(source, Numbers::Exact, limits)?)?, objects, limits)
            .map_err(|error| error.at(source.place(0..1))),
        _ => {
            let before = objects.len();
            let Err(error) = admit_stream(source, &source_comment(name.as_bytes()), objects, limits) else {
                return Ok(());
            };
            let looks_like_objects = ["apiVersion:", "kind:", "metadata:"].iter().all(|key| text.contains_str(key));
            if objects.len() > before || looks_like_objects || error.is_limit() {
                return Err(error);
            }
            if text.contains_str("kind:") && text.contains_str("apiVersion:") {
                warnings.push(error.prefixed(format_args!("Argo CD passes over `{}`", source.name)));
            }
            Ok(())
        }
    }
}
