//! The way back from an application to the lines that the user wrote for it.

use std::sync::Arc;

use bstr::ByteSlice;

use super::{App, AppRender, Outcome, Repository, Role};
use crate::argocd::{Application, Standing, Uses};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Error, Limits, Map, OwnRepository, Place, Source, Span, Value};
use crate::values::Layer;

/// A failure names at most this many values that have another type than their default.
const MOST_MISTYPED: usize = 3;

/// Where an Application stands in the repository.
pub enum Declaration {
    /// A plain manifest, or the `template` of an ApplicationSet in one. Each key knows its line.
    Written(Map),
    /// What a chart's template has made in a render with traces. Each key knows the line that wrote it.
    Traced(Map),
    /// The template of a render without traces, which is not YAML yet.
    Template(Arc<Source>),
}

/// How the name in a manifest relates to that of the Application that comes of it.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Exact,
    /// A kustomization has put something in front of it, or behind it.
    Extended,
}

impl Declaration {
    /// The line of the first of `fields` that the Application's spec or one of its sources has, else its start.
    pub fn span(&self, fields: &[&str]) -> Span {
        match self {
            Declaration::Written(object) | Declaration::Traced(object) => {
                let spec = object.dig("spec");
                let owners =
                    [spec.dig("source"), spec, spec.dig("destination")].into_iter().chain(spec.dig("sources").items());
                let owners: Vec<&Map> = owners.filter_map(Value::as_map).collect();
                let of_field =
                    |field: &&str| owners.iter().map(|owner| owner.origin_at(field)).find(|span| span.is_in_file());
                fields.iter().find_map(of_field).unwrap_or_else(|| object.origin_at("metadata.name"))
            }
            Declaration::Template(source) => {
                let last_key = |field: &&str| format!(" {}:", field.rsplit('.').next().unwrap_or(field));
                let of_field = fields.iter().find_map(|field| source.bytes.find(last_key(field)).map(|at| at + 1));
                source.register().at(of_field.or_else(|| source.bytes.find("kind: Application")).unwrap_or(0))
            }
        }
    }

    /// The line that sets one of Helm's parameters.
    pub fn parameter_span(&self, name: &str) -> Span {
        let found = match self {
            Declaration::Written(object) | Declaration::Traced(object) => {
                let lists = sources_in(object)
                    .flat_map(|source| ["helm.parameters", "helm.fileParameters"].map(|key| source.dig(key)));
                let parameters = lists.flat_map(Value::items).filter_map(Value::as_map);
                parameters.filter(|one| one.dig("name").as_str() == Some(name)).last().map(|one| one.origin("name"))
            }
            Declaration::Template(source) => source.bytes.find(name).map(|at| source.register().at(at)),
        };
        found.unwrap_or_else(|| self.span(&["helm.parameters"]))
    }

    /// What `helm.values` or `helm.valuesObject` holds, with the line of each key, where it is written out as YAML.
    pub fn inline_values(&self, field: &str, limits: &Limits) -> Option<Map> {
        let Declaration::Written(object) = self else { return None };
        let source = sources_in(object).find(|source| !source.dig(field).is_null())?;
        if let Value::Map(values) = source.dig(field) {
            return Some(values.clone());
        }

        // The lines of a block scalar are all indented alike, so they can be read as YAML where they stand.
        let key = source.origin_at(field).place()?;
        let bytes = &key.source.bytes;
        let key_indent = key.range.start - bytes[..key.range.start].rfind_byte(b'\n').map_or(0, |newline| newline + 1);
        let is_inside = |line: &&[u8]| line.trim().is_empty() || line.len() - line.trim_start().len() > key_indent;
        let length: usize = bytes[key.range.end..].lines_with_terminator().take_while(is_inside).map(<[u8]>::len).sum();

        let reader = Reader::new(Dialect::Helm, limits).with_origins(key.source.register(), key.range.end);
        reader.first(&bytes[key.range.end..key.range.end + length]).ok()?.as_map().cloned()
    }
}

fn sources_in(application: &Map) -> impl Iterator<Item = &Map> {
    application.dig("spec.sources").items().iter().chain([application.dig("spec.source")]).filter_map(Value::as_map)
}

impl Repository {
    /// Finds the manifest or template that an application comes from, if that is a file of the working tree.
    pub fn declaration(&self, app: &App, own: &OwnRepository) -> Option<Declaration> {
        let parent = app.parent.as_ref()?;
        if parent.role == Role::Set {
            return match self.declaration(parent, own)? {
                Declaration::Written(set) => set.dig("spec.template").as_map().cloned().map(Declaration::Written),
                template => Some(template),
            };
        }
        if let Some(file) = &parent.file {
            return self.manifest_in(file, &app.application, Naming::Exact);
        }

        let mut paths: Vec<String> = self.source_footprint(&parent.application, own).files.into_iter().collect();
        // The file that the tool named comes first. Of a kustomization's files, any that holds the Application will do.
        paths.sort_by_cached_key(|path| {
            (!app.written_in.as_ref().is_some_and(|name| path.ends_with(name)), path.clone())
        });
        let find = |naming: Naming| {
            let mut files = paths.iter().filter_map(|path| self.root.join(path).ok()?.source().ok());
            files.find_map(|file| self.manifest_in(&file, &app.application, naming))
        };
        let in_template = || self.traced(&app.application).or_else(|| self.template_of(app, own));
        find(Naming::Exact).or_else(in_template).or_else(|| find(Naming::Extended))
    }

    fn traced(&self, application: &Application) -> Option<Declaration> {
        let object = application.object.as_map().filter(|_| self.helm.world.is_tracing())?;
        self.holds(&object.origin("kind").place()?.source).then(|| Declaration::Traced(object.clone()))
    }

    fn manifest_in(&self, file: &Arc<Source>, wanted: &Application, naming: Naming) -> Option<Declaration> {
        if !file.bytes.contains_str(if naming == Naming::Exact { &wanted.name } else { "argoproj.io" }) {
            return None;
        }
        let has_name = |object: &Value| {
            let name = object.str_at("metadata.name");
            let is_word_of_it = || format!("-{}-", wanted.name).contains(&format!("-{name}-"));
            let has_same = |key: &str| object.dig(key) == wanted.object.dig(key);
            name == wanted.name || (naming == Naming::Extended && is_word_of_it() && has_same("spec.source.repoURL"))
        };
        let is_it = |object: &&Value| {
            object.get("spec").is_some() && object.dig("kind") == wanted.object.dig("kind") && has_name(object)
        };

        let documents = Reader::new(Dialect::Kubernetes, self.limits()).all_in(file).ok()?;
        let mut objects = documents.iter().flat_map(|one| one.value.dig("items").items().iter().chain([&one.value]));
        objects.rfind(is_it)?.as_map().cloned().map(Declaration::Written)
    }

    fn template_of(&self, app: &App, own: &OwnRepository) -> Option<Declaration> {
        // Helm names a template from its chart's name on.
        let (_, in_chart) = app.written_in.as_ref()?.split_once('/')?;
        app.parent.as_ref()?.application.written_sources().iter().find_map(|source| {
            let path = source.dig("path").as_str().filter(|_| Standing::of(source, own) == Standing::WorkingTree)?;
            let chart = self.root.join(path).ok()?;
            chart.join(in_chart).ok()?.source().ok().map(Declaration::Template)
        })
    }

    /// The line that declares an application: that of the first of `fields` that it has, else its start.
    pub fn declared_at(&self, app: &AppRender, fields: &[&str]) -> Option<Place> {
        if let Some(entry) = &app.entry {
            return fields.iter().find_map(|field| entry.fields.origin(field).place()).or_else(|| entry.origin.place());
        }
        self.declaration(&app.app, &app.own)?.span(fields).place()
    }

    /// Points a failure at the line that the user wrote, unless it has a place of its own.
    ///
    /// That takes a search, which a server that is merely out of reach is not worth. But a tag that the clone lacks may
    /// well be a slip.
    pub fn locate_failure(&self, app: &mut AppRender) {
        let is_pinned = |source: &Value| Standing::of(source, &app.own) == Standing::Pinned;
        let is_worth_it =
            matches!(app.outcome, Outcome::Broken(_)) || app.application().written_sources().iter().any(is_pinned);
        let Some(failure) = app.outcome.failure().filter(|failure| is_worth_it && failure.diagnostic().place.is_none())
        else {
            return;
        };
        app.outcome = Outcome::of_failure(failure.clone().at(self.declared_at(app, self.fields_at_fault(app))));
    }

    /// A failure with no place of its own comes from finding the source, so one of the fields that name it is at fault.
    fn fields_at_fault(&self, app: &AppRender) -> &'static [&'static str] {
        let lacks_folder = |source: &Value| {
            let folder = self.root.join(source.str_at("path"));
            Standing::of(source, &app.own) == Standing::WorkingTree && !folder.is_ok_and(|folder| folder.is_folder())
        };
        if app.application().destination.check().is_err() {
            &["destination"]
        } else if app.application().written_sources().iter().any(lacks_folder) {
            &["path"]
        } else if app.uses.has_found_source {
            &["helm.valueFiles", "extraValueFiles", "path", "chart"]
        } else {
            &["chartVersion", "targetRevision", "chart", "repoURL", "path"]
        }
    }
}

/// Adds to a chart's failure the values that a layer gives another shape than the chart's default has. A template
/// fails on such a value far from the file that set it.
pub(super) fn with_mistyped_layers(failure: Error, uses: &Uses) -> Error {
    let Some(used) = uses.charts.last() else { return failure };
    let mut notes = Vec::new();
    find_mistyped(&used.values.merged, &used.chart.defaults, "", &mut notes);

    // A key that the chart has no default for may still be a map in a lower layer.
    for layer in &used.values.layers {
        if let Layer::File { values, .. } = layer {
            find_mistyped(&used.values.merged, values, "", &mut notes);
        }
    }
    notes.sort();
    notes.dedup();
    notes.into_iter().take(MOST_MISTYPED).fold(failure, Error::note)
}

fn find_mistyped(given: &Map, expected: &Map, prefix: &str, notes: &mut Vec<String>) {
    for (key, value, origin) in given.entries() {
        let path = format!("{prefix}{key}");
        match (value, expected.get(key)) {
            (Value::Map(inner), Some(Value::Map(default))) => find_mistyped(inner, default, &format!("{path}."), notes),
            (Value::Null, _) | (_, None | Some(Value::Null)) => {}
            (_, Some(default)) => {
                let shape = |value: &Value| (value.as_map().is_some(), value.as_list().is_some());
                if shape(value) != shape(default)
                    && let Some(place) = origin.place()
                {
                    notes.push(format!(
                        "{place} sets `{path}` to {}, in place of {}",
                        value.describe(),
                        default.describe()
                    ));
                }
            }
        }
    }
}
