//! What a release's chart is rendered with: its values, its `set` entries and its patches.
//!
//! Templates run first, in the order of the releases. Parsing their output and fetching secrets is left to the job.

use std::sync::Arc;

use bstr::ByteSlice;

use super::environment::{first_document, typed_values};
use super::files::{IfMissing, is_template};
use super::functions::starts_a_program;
use super::plan::{self, Selector};
use super::references::{self, References};
use super::release::Release;
use super::schema::Spec;
use super::state::State;
use super::templates::{Output, Scene, Shared};
use super::{Found, Run};
use crate::formats::yaml::{self, Emitter};
use crate::model::{Annotate, Map, Result, Source, Text, TreePath, Value, Warnings, error, secrets};
use crate::values::sops::{self, Plain};
use crate::values::{self, Assignments, SetKind, go_data};

/// The hooks that `helmfile template` runs.
const TEMPLATE_EVENTS: [&str; 2] = ["prepare", "cleanup"];

/// One release, ready for any thread.
pub struct Job {
    pub state: Arc<State>,
    pub release: Release,
    /// Its values, then its secrets.
    pub values: Vec<Layer>,
    pub json_patches: Vec<Layer>,
    pub merge_patches: Vec<Layer>,
    pub transformers: Vec<Layer>,
}

pub enum Layer {
    File(TreePath),
    Rendered(Output),
    /// A map in the state, as it was written.
    Inline(Value),
    /// As [`go_data`].
    Decrypted(Vec<Map>),
}

impl Run<'_> {
    pub(super) fn jobs_of(&self, state: &Arc<State>, selectors: &[Selector], found: &mut Found) -> Result<()> {
        let shared = Shared::new(self, state);
        let planned = plan::plan(self.releases(&shared)?, selectors, self.options.needs, &shared.values)?;
        refuse_hooks(&state.spec)?;
        let Some(planned) = planned else { return Ok(()) };
        found.has_match = true;
        let lock = self.lock_of(state)?;
        for mut release in planned {
            let mut job = || {
                refuse_programs(&release.spec, &state.spec)?;
                lock.pin(&mut release.spec, state)?;
                let mut reader =
                    ListReader { run: self, shared: &shared, release: &release, warnings: &mut found.warnings };
                Ok(Job {
                    json_patches: reader.layers("jsonPatches")?,
                    merge_patches: reader.layers("strategicMergePatches")?,
                    transformers: reader.layers("transformers")?,
                    values: reader.layers("values")?.into_iter().chain(reader.layers("secrets")?).collect(),
                    state: state.clone(),
                    release: release.clone(),
                })
            };
            let job = job();
            found.jobs.push(job.map_err(|error| release.frame(error))?);
        }
        Ok(())
    }

    fn references<'a>(&'a self, job: &'a Job) -> References<'a> {
        References { world: &*self.helm.world, folder: &job.state.current }
    }

    /// A layer as Helm reads it.
    pub(super) fn helm_values(&self, job: &Job, layer: &Layer) -> Result<Map> {
        let (world, version) = (&*self.helm.world, self.helm.version);
        let expanded = |data: Map| go_data::for_helm(&Spec::of(&self.references(job).expand(&data.into())?).0);
        let parse = |source: &Arc<Source>| values::read_decrypted(source, version, world);
        // helmfile reads a file itself only if it has a reference, and then `yes` is a string.
        let with_references = |source: &Arc<Source>| {
            let data = typed_values(&first_document(source, self)?)?;
            expanded(if sops::is_encrypted(&data) { sops::decrypt_file(source, world)?.swap_remove(0) } else { data })
        };
        let has_references = |source: &Source| source.bytes.contains_str(references::MARK);
        match layer {
            Layer::File(file) => match self.source(file)? {
                source if has_references(&source) => with_references(&source),
                source => self.values_files.get(file.clone(), || parse(&source)),
            },
            Layer::Rendered(output) => {
                let source = &output.source;
                if has_references(source) { with_references(source) } else { parse(source) }
                    .map_err(|error| output.blame(error))
            }
            Layer::Inline(written) => expanded(typed_values(written)?),
            Layer::Decrypted(documents) => documents.iter().try_fold(Map::new(), |mut all, document| {
                values::merge(&mut all, &expanded(document.clone())?);
                Ok(all)
            }),
        }
    }

    /// A layer as kustomize reads it.
    pub(super) fn patch_text(&self, job: &Job, layer: &Layer) -> Result<Text> {
        let source = match layer {
            Layer::File(file) => self.source(file)?,
            Layer::Rendered(output) => output.source.clone(),
            Layer::Inline(written) => {
                return yaml::to_bytes(&go_data::typed(written)?, Emitter::Pretty).map(Text::from);
            }
            Layer::Decrypted(documents) => return as_stream(documents).map(Text::from),
        };
        if !source.bytes.contains_str(references::MARK) {
            return Ok(source.bytes[..].into());
        }
        let expanded = self.references(job).expand(&go_data::typed(&first_document(&source, self)?)?)?;
        yaml::to_bytes(&expanded, Emitter::Pretty).map(Text::from)
    }

    /// The `--set` flags for the entries under `key`: `set` or `setString`.
    pub(super) fn assignments(&self, job: &Job, key: &str, kind: SetKind) -> Result<Assignments> {
        let value = |text: &str| Ok(escape(&references::printed(&self.references(job).in_text(&text.into())?).lossy()));
        let mut flags = Vec::new();
        for entry in job.release.spec.records(key) {
            let (kind, value) = match (entry.text("value"), entry.text("file")) {
                ("", file) if !file.is_empty() && kind == SetKind::Typed => (SetKind::File, Ok(escape(file))),
                ("", _) if entry.list("values").is_empty() => continue,
                ("", _) => {
                    let items = entry.texts("values").map(value).collect::<Result<Vec<_>>>();
                    (kind, items.map(|items| format!("{{{}}}", items.join(","))))
                }
                (text, _) => (kind, value(text)),
            };
            flags.push((kind, format!("{}={}", escape(entry.text("name")), value.at_span(entry.origin("name"))?)));
        }
        Ok(Assignments(flags))
    }

    /// The `--set` flags for the entries of `env`, whose values name variables.
    pub(super) fn assignments_of_variables(&self, job: &Job) -> Result<Assignments> {
        let flag = |entry: Spec| match self.options.variables.get(entry.text("value")).and_then(Value::as_str) {
            Some(value) => Ok((SetKind::Typed, format!("{}={}", escape(entry.text("name")), escape(value)))),
            None => Err(error!("the variable `{}` is not set", entry.text("value")).at_span(entry.origin("value"))),
        };
        job.release.spec.records("env").map(flag).collect::<Result<_>>().map(Assignments)
    }
}

/// Like helmfile, this leaves a backslash as it is, which Helm then takes for an escape.
fn escape(text: &str) -> String {
    text.replace('{', "\\{").replace('}', "\\}").replace(',', "\\,")
}

fn as_stream(documents: &[Map]) -> Result<Vec<u8>> {
    let texts = documents.iter().map(|document| yaml::to_bytes(&document.clone().into(), Emitter::Pretty));
    Ok(texts.collect::<Result<Vec<_>>>()?.join(&b"---\n"[..]))
}

/// Reads one release's lists of paths and maps.
struct ListReader<'a> {
    run: &'a Run<'a>,
    shared: &'a Shared<'a>,
    release: &'a Release,
    warnings: &'a mut Warnings,
}

impl ListReader<'_> {
    fn layers(&mut self, key: &str) -> Result<Vec<Layer>> {
        let spec = &self.release.spec;
        let layers = spec.list(key).iter().map(|entry| self.layer(key, entry).at_span(spec.origin(key)));
        layers.filter_map(Result::transpose).collect()
    }

    fn layer(&mut self, key: &str, entry: &Value) -> Result<Option<Layer>> {
        let (run, state, spec, is_secret) = (self.run, self.shared.state, &self.release.spec, key == "secrets");
        let Some(path) = entry.as_str() else {
            let decrypt = || sops::decrypt(&[go_data::typed(entry)?], &*run.helm.world).map(Layer::Decrypted);
            return if is_secret { decrypt() } else { Ok(Layer::Inline(entry.clone())) }.map(Some);
        };
        let prefix = if is_secret || key == "values" { spec.text("valuesPathPrefix") } else { "" };
        let if_missing = || if is_secret { IfMissing::of(&[spec]) } else { IfMissing::of(&[spec, &state.spec]) };
        let file = match &run.find(&state.folder, &[prefix, path].concat(), if_missing, self.warnings)?[..] {
            [] => return Ok(None),
            [(_, file)] => file.clone(),
            _ => {
                return Err(
                    error!("`{path}` matches several files, which helmfile does not allow here").hint("list each")
                );
            }
        };
        let scene = || Scene { folder: file.parent().unwrap_or_else(|| file.root()), current: state.current.clone() };
        let (scope, data) = ([&*state.scope, &self.release.id, path], || self.shared.data_for(spec));
        let world = &*run.helm.world;

        Ok(Some(match (is_secret, is_template(&file)) {
            (false, false) => Layer::File(file),
            (false, true) => Layer::Rendered(run.render_file(&file, scene(), &scope, data())?),
            (true, false) => Layer::Decrypted(sops::decrypt_file(&run.source(&file)?, world)?),
            (true, true) => {
                let source = run.source(&file)?;
                let plain = match sops::open(&source, world)? {
                    Plain::Documents(documents) => {
                        Source::generated(format!("the decrypted {file}"), as_stream(&documents)?)
                    }
                    Plain::Text(text) => sops::text_source(&source, &text, world)?,
                };
                let output = run.render_source(&plain, scene(), &scope, data())?.source;
                // Only now are the single values known. A fault in the YAML is told when the job reads it.
                if world.reveals_secrets() {
                    first_document(&output, run).iter().for_each(secrets::remember);
                }
                Layer::Rendered(Output::plain(output))
            }
        }))
    }
}

fn refuse_hooks(spec: &Spec) -> Result<()> {
    for hook in spec.records("hooks") {
        if let Some(event) = hook.texts("events").find(|event| TEMPLATE_EVENTS.contains(event)) {
            return Err(starts_a_program(&format!("hooks: {event}")).at_span(hook.origin("events")));
        }
    }
    Ok(())
}

/// To pass over one of these would give other manifests than helmfile's, in silence.
fn refuse_programs(release: &Spec, state: &Spec) -> Result<()> {
    refuse_hooks(release)?;
    let defaults = Spec(state.map("helmDefaults"));
    let programs = [
        (release, "postRenderer", ""),
        (&defaults, "postRenderer", ""),
        (state, "helmBinary", "helm"),
        (state, "kustomizeBinary", "kustomize"),
    ];
    if let Some((spec, key, _)) = programs.iter().find(|(spec, key, usual)| !["", usual].contains(&spec.text(key))) {
        let error =
            error!("`{key}` is not supported: it runs another program").into_unavailable().at_span(spec.origin(key));
        return Err(error
            .hint("remove it; `strategicMergePatches`, `jsonPatches` and `transformers` can change a chart's output"));
    }
    if release.flag("enableDNS").or(defaults.flag("enableDNS")) == Some(true) {
        return Err(error!("`enableDNS` is not supported: it asks a name server").hint("pass the address as a value"));
    }
    match release.list("adopt") {
        [] => Ok(()),
        _ => Err(error!("`adopt` is not supported: it needs the helm-x plugin").at_span(release.origin("adopt"))),
    }
}
