//! The entries of `patches`, `patchesJson6902` and `patchesStrategicMerge`.

use super::build::Builder;
use super::kustomization::Listed;
use super::loader::{Level, Loaded};
use crate::manifests::trace::{BlockText, Editor};
use crate::manifests::{Fields, Objects, Patch, PatchBody, PatchForm, PatchOptions, Target, stream};
use crate::model::{Error, Result, Span, Text, error};

#[derive(Clone)]
pub struct PatchEntry {
    pub path: String,
    pub text: Text,
    pub target: Option<Target>,
    pub options: PatchOptions,
    pub origin: Span,
}

impl PatchEntry {
    pub fn read(fields: &Fields<'_>) -> Result<PatchEntry> {
        PatchEntry::read_with_text(fields, fields.text("patch")?)
    }

    /// For callers that keep the patch itself under another key, or in another form.
    pub fn read_with_text(fields: &Fields<'_>, text: Text) -> Result<PatchEntry> {
        let options = |options: &Fields<'_>| {
            Ok(PatchOptions {
                may_rename: options.flag("allowNameChange")?,
                may_change_kind: options.flag("allowKindChange")?,
            })
        };
        Ok(PatchEntry {
            path: fields.string("path")?,
            text,
            target: fields.child("target", Target::read)?,
            options: fields.child("options", options)?.unwrap_or_default(),
            origin: fields.origin(),
        })
    }
}

/// Says which patch an error is about. An inline one may hold a secret, so its line is named and not shown.
fn about(error: Error, path: &str, origin: Span) -> Error {
    error.within_at(title(path), origin.place())
}

fn title(path: &str) -> String {
    if path.is_empty() { "the inline patch".into() } else { format!("the patch `{path}`") }
}

impl Builder<'_> {
    pub fn apply_patch(
        &mut self,
        level: &Level,
        entry: &PatchEntry,
        form: PatchForm,
        objects: &mut Objects,
    ) -> Result<()> {
        let mut apply = || {
            let patch = Patch {
                body: self.load_patch(level, entry, form)?,
                target: entry.target.clone(),
                options: entry.options,
                form,
            };
            self.has_used_schema |= matches!(patch.body, PatchBody::Merge(_));
            let positions = patch.apply(objects, &self.context)?;
            let text = if form == PatchForm::Patches { entry.text.trim_ascii() } else { &entry.text };
            self.note_patch(&patch, objects, &positions, (&entry.path, text), entry.origin);
            Ok(())
        };
        apply().map_err(|error| about(error, &entry.path, entry.origin))
    }

    /// Tells the traces of the objects at `positions` of a patch, which was given by its path or as a text.
    fn note_patch(
        &self,
        patch: &Patch,
        objects: &mut Objects,
        positions: &[usize],
        (path, text): (&str, &[u8]),
        origin: Span,
    ) {
        if self.is_tracing() {
            let inline = path.is_empty().then(|| BlockText::new(text, origin));
            patch.note(objects, positions, &Editor::replacing(&title(path), origin).with_text(inline.as_ref()));
        }
    }

    fn load_patch(&self, level: &Level, entry: &PatchEntry, form: PatchForm) -> Result<PatchBody> {
        let text = if form == PatchForm::Patches { entry.text.trim_ascii() } else { &entry.text };
        let Loaded { source, origins } = match (text, entry.path.as_str()) {
            (b"", "") => return Err(error!("a patch needs either `patch` or `path`")),
            (b"", path) => self.load(level, path)?,
            (text, "") => Loaded::inline("the inline patch", text),
            _ => return Err(error!("a patch has both `patch` and `path`").hint("give each an entry of its own")),
        };
        if form != PatchForm::PatchesJson6902 {
            return PatchBody::parse(&source, origins, form, self.context.limits);
        }
        if entry.target.as_ref().is_none_or(|target| target.name().is_empty()) {
            return Err(error!("an entry of `patchesJson6902` needs a `target` with a `name`"));
        }
        let body = PatchBody::parse_json(&source, origins, self.context.limits)?;
        if body.is_empty() { Err(error!("the patch is empty")) } else { Ok(body) }
    }

    /// Each entry is a file's path, or the patch itself.
    pub fn apply_merge_patches(&mut self, level: &Level, entries: &[Listed], objects: &mut Objects) -> Result<()> {
        let mut count = 0;
        self.has_used_schema = true;
        for entry in entries {
            let is_inline = is_inline(&entry.path);
            let mut apply = || {
                let Loaded { source, origins } = if is_inline {
                    Loaded::inline("the inline patch", &*entry.path)
                } else {
                    self.load(level, &entry.path)?
                };
                let patches = stream::read(&source, origins, self.context.limits)?;
                count += patches.len();
                let body = PatchBody::Merge(patches.into_iter().map(|patch| patch.body).collect());
                let patch = Patch {
                    body,
                    target: None,
                    options: PatchOptions::default(),
                    form: PatchForm::PatchesStrategicMerge,
                };
                let positions = patch.apply(objects, &self.context)?;
                let given = if is_inline { ("", entry.path.as_bytes()) } else { (entry.path.as_str(), &b""[..]) };
                self.note_patch(&patch, objects, &positions, given, entry.origin);
                Ok(())
            };
            apply().map_err(|error| about(error, if is_inline { "" } else { &entry.path }, entry.origin))?;
        }
        if count == 0 {
            let origin = entries.first().map(|entry| entry.origin).unwrap_or_default();
            return Err(error!("every patch in `patchesStrategicMerge` is empty").at_span(origin));
        }
        Ok(())
    }
}

/// Whether an entry that may be a path or YAML text is the text.
pub fn is_inline(entry: &str) -> bool {
    let trimmed = entry.trim();
    trimmed.is_empty() || trimmed.contains('\n') || trimmed.starts_with(['{', '#'])
}
