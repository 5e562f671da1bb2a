//! A source that is a folder of manifests.

use std::sync::Arc;

use bstr::ByteSlice;

use super::output::{admit, admit_stream, source_comment};
use super::{Variables, jsonnet};
use crate::formats::glob::{FileSearch, Glob};
use crate::formats::json::{self, Numbers};
use crate::formats::yaml;
use crate::manifests::documents::Document;
use crate::manifests::{Fields, Strictness, trace};
use crate::model::{Kind, Limit, Limits, Result, Source, TreePath, Value, Warnings, World, error, paths};

const SKIP_MARK: &str = "+argocd:skip-file-rendering";
const REPLACEMENT: &str = "\u{fffd}";

/// `options` is the Application's `directory` block. The result is the files that its Jsonnet has imported.
pub fn render(
    folder: &TreePath,
    options: &Value,
    variables: &Variables,
    objects: &mut Vec<Document>,
    world: &dyn World,
    warnings: &mut Warnings,
) -> Result<Vec<TreePath>> {
    let limits = world.limits();
    let choice = Fields::read(options, Strictness::Pruned, |fields| FileChoice::read(fields, warnings))?;
    let mut bytes = 0;
    let mut imports = Vec::new();

    for (name, file) in choice.files_in(folder, limits)? {
        let Some(source) = rendered_text(&file, warnings)? else { continue };
        let before = objects.len();
        if name.ends_with(".jsonnet") {
            for object in jsonnet::evaluate(&file, options.dig("jsonnet"), folder, variables, world, &mut imports)? {
                admit(Document::write(&object)?, objects, limits)?;
            }
        } else {
            add_file(&source, &name, objects, limits, warnings)?;
        }

        if world.is_tracing() {
            trace::trace_file(&mut objects[before..], &source, limits);
        }

        // Many links can name one large file.
        bytes += objects[before..].iter().map(|object| object.text.len()).sum::<usize>().max(source.bytes.len());
        limits.check(Limit::Bytes, bytes, "the objects of a folder grow")?;
    }
    Ok(imports)
}

/// The files that [`render`] reads, each with its path from `folder`.
pub fn files(folder: &TreePath, options: &Value, limits: &Limits) -> Result<Vec<(String, TreePath)>> {
    let choice = Fields::read(options, Strictness::Pruned, |fields| FileChoice::read(fields, &mut Warnings::new()))?;
    choice.files_in(folder, limits)
}

/// Which files of a folder are read.
struct FileChoice {
    recurses: bool,
    takes_any_extension: bool,
    /// `None` takes every file.
    include: Option<NamePattern>,
    exclude: Option<NamePattern>,
}

/// `None` for a pattern that is not valid, which in Argo CD matches nothing.
struct NamePattern(Option<Glob>);

impl FileChoice {
    fn read(fields: &Fields<'_>, warnings: &mut Warnings) -> Result<FileChoice> {
        let mut pattern = |key: &'static str| -> Result<Option<NamePattern>> {
            let text = fields.string(key)?;
            if text.is_empty() {
                return Ok(None);
            }
            let glob = Glob::as_gobwas(&text, None).map_err(|error| {
                let warning = error.prefixed(format_args!("for Argo CD, `{key}` matches no file"));
                warnings.push(warning.at_span(fields.origin_of(key)).hint("write `{[a-z],[0-9]}` for `[a-z0-9]`"));
            });
            Ok(Some(NamePattern(glob.ok())))
        };
        Ok(FileChoice {
            recurses: fields.flag("recurse")?,
            takes_any_extension: fields.flag("disableExtensionFilter")?,
            include: pattern("include")?,
            exclude: pattern("exclude")?,
        })
    }

    /// In the order of their names.
    fn files_in(&self, folder: &TreePath, limits: &Limits) -> Result<Vec<(String, TreePath)>> {
        let search = FileSearch::new(limits);
        let mut files = Vec::new();

        // The last entry is the next in name order.
        let mut waiting = entries(folder, "", &search)?;
        while let Some((parent, name, kind)) = waiting.pop() {
            if kind == Kind::Folder && self.recurses {
                waiting.extend(entries(&parent.enter(paths::base(&name), kind)?, &name, &search)?);
            }
            if kind != Kind::Folder && self.takes(&name) {
                let file = search.enter(&parent, paths::base(&name), kind)?;
                files.push((name, file));
            }
        }
        Ok(files)
    }

    /// `path` starts at the source's folder.
    fn takes(&self, path: &str) -> bool {
        let matches = |pattern: &NamePattern| pattern.0.as_ref().is_some_and(|glob| glob.matches(path));
        (self.takes_any_extension || matches!(paths::extension(path), ".yaml" | ".yml" | ".json" | ".jsonnet"))
            && !self.exclude.as_ref().is_some_and(matches)
            && self.include.as_ref().is_none_or(matches)
    }
}

/// Each entry with its folder and its path from the source, in reverse order.
fn entries(folder: &TreePath, path: &str, search: &FileSearch<'_>) -> Result<Vec<(TreePath, String, Kind)>> {
    let listed = search.list(folder)?.into_iter().rev();
    Ok(listed.map(|(name, kind)| (folder.clone(), paths::child(path, &name), kind)).collect())
}

/// A file as UTF-8, unless it asks to be passed over.
fn rendered_text(file: &TreePath, warnings: &mut Warnings) -> Result<Option<Arc<Source>>> {
    if !file.is_file() {
        return Ok(None);
    }
    let saved = file.source()?;
    let source = yaml::as_kubectl_reads(&saved)?;
    if source.bytes.contains_str(SKIP_MARK) {
        return Ok(None);
    }
    if let Some(at) = lost_character(&source.bytes).filter(|_| !saved.bytes.contains_str(REPLACEMENT)) {
        let warning = error!("`{file}` is not UTF-8, so Argo CD reads U+FFFD in place of a character");
        warnings.push(warning.within_at("the first such line", source.place(at..at + 1)).hint("save it as UTF-8"));
    }
    Ok(Some(source))
}

/// Where the first replaced character stands that is not in a line of comment.
fn lost_character(text: &[u8]) -> Option<usize> {
    let mut line_start = 0;
    text.find(REPLACEMENT)?;
    for line in text.lines_with_terminator() {
        if let Some(at) = line.find(REPLACEMENT).filter(|_| !line.trim_ascii_start().starts_with(b"#")) {
            return Some(line_start + at);
        }
        line_start += line.len();
    }
    None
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
