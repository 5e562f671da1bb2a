//! The patches in values files: `pattern.patches` for many applications, then an application's own.

use crate::argocd::Output;
use crate::fleet::{DeclaredPatch, is_true};
use crate::formats::glob::Glob;
use crate::kustomize::PatchEntry;
use crate::manifests::documents::Document;
use crate::manifests::trace::{BlockText, Editor};
use crate::manifests::{Context, Fields, Object, Objects, Patch, PatchBody, PatchForm, Strictness};
use crate::model::{Annotate, FastSet, Limits, Map, Result, Source, SourceId, Span, Text, TreePath, Value, error};

/// An entry of a `patches` map or list, not read yet.
#[derive(Clone)]
pub struct Listed<'a> {
    /// Its key, or its position from one.
    pub name: String,
    pub entry: &'a Value,
    pub origin: Span,
}

/// The entries under `key` in the order of their first definition, without those that a later layer set to null.
pub fn listed<'a>(owner: &'a Map, key: &str) -> Result<Vec<Listed<'a>>> {
    let patches = owner.dig(key);
    let origin = owner.origin_at(key);
    let mut all: Vec<Listed<'a>> = match patches {
        Value::Null => Vec::new(),
        Value::Map(map) => {
            map.entries().map(|(name, entry, origin)| Listed { name: name.to_string(), entry, origin }).collect()
        }
        Value::List(items) => {
            let start =
                |entry: &Value| entry.as_map().and_then(|map| map.entries().next()).map_or(origin, |(.., first)| first);
            items
                .iter()
                .zip(1..)
                .map(|(entry, number)| Listed { name: format!("#{number}"), entry, origin: start(entry) })
                .collect()
        }
        other => {
            return Err(error!("`{key}` must be a map or a list of patches, not {}", other.describe()).at_span(origin));
        }
    };
    all.retain(|listed| !listed.entry.is_null());
    Ok(all)
}

impl Listed<'_> {
    /// What `lint` needs to tell whether it is ever applied.
    pub fn declared(&self, is_shared: bool) -> DeclaredPatch {
        DeclaredPatch { name: self.name.clone(), origin: self.origin, is_shared }
    }

    /// Whether the entry's `apps` let it reach an application.
    pub fn reaches(&self, application: &str) -> Result<bool> {
        let globs = match self.entry.dig("apps") {
            Value::Null => return Ok(true),
            Value::List(globs) => &globs[..],
            single => std::slice::from_ref(single),
        };
        for glob in globs {
            let text = glob.as_str().ok_or_else(|| error!("`apps` must list names or globs").at_span(self.origin))?;
            if Glob::new(text, None).at_span(self.origin)?.matches(application) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read(&self, root: &TreePath, limits: &Limits) -> Result<Patch> {
        Fields::read(self.entry, Strictness::KnownKeys, |fields| {
            // Asking for these two makes them known keys.
            fields.value("apps");
            fields.flag("optional")?;
            let PatchEntry { path, target, options, .. } = PatchEntry::read_with_text(fields, Text::EMPTY)?;
            let body = match (fields.value("patch"), path.as_str()) {
                (None, "") => return Err(error!("a patch needs either `patch` or `path`")),
                (Some(Value::Str(text)), "") => {
                    let source = Source::generated("the inline patch", text.to_vec());
                    PatchBody::parse(&source, SourceId::default(), PatchForm::Values, limits)?
                }
                (Some(data), "") => PatchBody::from_data(data)?,
                (None, path) => {
                    let source = root
                        .join(path)
                        .and_then(|file| file.source())
                        .hint("the path starts at the repository's root")?;
                    PatchBody::parse(&source, source.register(), PatchForm::Values, limits)?
                }
                _ => return Err(error!("a patch has both `patch` and `path`").hint("set one of them to null")),
            };
            Ok(Patch { body, target, options, form: PatchForm::Values })
        })
    }
}

pub(super) struct Patches<'a> {
    pub root: &'a TreePath,
    pub application: &'a str,
    pub shared: Vec<Listed<'a>>,
    pub own: Vec<Listed<'a>>,
}

impl Patches<'_> {
    /// An object that no patch touches keeps its text.
    pub fn apply(&self, documents: Vec<Document>, output: &mut Output, limits: &Limits) -> Result<Vec<Document>> {
        let mut reaching = Vec::new();
        for (listed, is_own) in self.shared.iter().map(|one| (one, false)).chain(self.own.iter().map(|one| (one, true)))
        {
            reaching.extend(listed.reaches(self.application)?.then_some((listed, is_own)));
        }
        if reaching.is_empty() {
            return Ok(documents);
        }
        let bodies = documents.iter().map(|document| {
            let mut object = Object::new(document.object(limits)?);
            document.trace.iter().for_each(|trace| object.start_trace(trace.get().clone()));
            Ok(object)
        });
        let is_traced = documents.iter().any(|document| document.trace.is_some());
        let mut objects = Objects::unchecked(bodies.collect::<Result<Vec<_>>>()?);
        let context = Context::new(limits);
        let mut touched = FastSet::default();
        for (listed, is_own) in reaching {
            let mut apply = || {
                let patch = listed.read(self.root, limits)?;
                let positions = patch.apply(&mut objects, &context)?;
                output.uses.patches.push((listed.origin, !positions.is_empty()));
                if positions.is_empty() && is_own && !is_true(listed.entry.dig("optional")) {
                    return Err(patch.matches_nothing(&objects).hint("if that is meant, add `optional: true`"));
                }
                if is_traced {
                    let text = listed.entry.dig("patch").as_text().map(|text| BlockText::new(text, listed.origin));
                    let editor = Editor::replacing(&format!("the patch `{}`", listed.name), listed.origin);
                    patch.note(&mut objects, &positions, &editor.with_text(text.as_ref()));
                }
                touched.extend(positions);
                Ok(())
            };
            apply().map_err(|error| {
                error.at_span(listed.origin).within_at(format!("the patch `{}`", listed.name), listed.origin.place())
            })?;
        }
        let finished = objects.iter().map(|(position, object)| match touched.contains(&position) {
            true => Document::of_object(object.clone()),
            false => Ok(documents[position].clone()),
        });
        finished.collect()
    }
}
