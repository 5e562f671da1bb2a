//! An Application's `helm` block.

use super::kube_version;
use crate::formats::yaml::{self, Emitter};
use crate::helm::Helm;
use crate::manifests::trace::{BlockText, with_origins_of};
use crate::manifests::{Fields, Strictness};
use crate::model::{Annotate, FastSet, Map, Result, Source, Span, Text, Value, error};
use crate::values::{self, SetKind};

#[derive(Clone, Default)]
pub struct HelmOptions {
    pub release_name: String,
    pub namespace: String,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub value_files: Vec<ValueFile>,
    /// Each with its name for messages.
    pub inline_values: Vec<(String, Map)>,
    pub settings: Vec<Setting>,
    pub skips_crds: bool,
    pub skips_tests: bool,
    pub skips_schema_validation: bool,
    /// Helm runs through helm-secrets, which decrypts every file that it is given. No Application can say that.
    pub has_helm_secrets: bool,
}

#[derive(Clone)]
pub struct ValueFile {
    pub path: String,
    pub is_optional: bool,
}

/// An entry of `parameters` or `fileParameters`, before substitution.
#[derive(Clone)]
pub struct Setting {
    pub kind: SetKind,
    pub key: String,
    /// For a file, its path.
    pub value: String,
    pub origin: Span,
}

impl HelmOptions {
    pub fn read(block: &Value, helm: &Helm) -> Result<HelmOptions> {
        Fields::read(block, Strictness::Pruned, |fields| {
            check_version(fields)?;
            let is_optional = fields.flag("ignoreMissingValueFiles")?;
            let mut settings = fields.list("parameters", |entry| {
                let kind = if entry.flag("forceString")? { SetKind::String } else { SetKind::Typed };
                Setting::read(entry, kind, "value")
            })?;
            settings.extend(fields.list("fileParameters", |entry| Setting::read(entry, SetKind::File, "path"))?);
            let mut options = HelmOptions {
                release_name: fields.string("releaseName")?,
                namespace: fields.string("namespace")?,
                kube_version: kube_version::read(fields)?,
                api_versions: fields.strings("apiVersions")?,
                value_files: fields
                    .strings("valueFiles")?
                    .into_iter()
                    .map(|path| ValueFile { path, is_optional })
                    .collect(),
                inline_values: Vec::new(),
                settings,
                skips_crds: fields.flag("skipCrds")?,
                skips_tests: fields.flag("skipTests")?,
                skips_schema_validation: fields.flag("skipSchemaValidation")?,
                has_helm_secrets: false,
            };
            match fields.value("valuesObject") {
                Some(object) => options.add_inline(
                    "`helm.valuesObject`",
                    &yaml::to_bytes(object, Emitter::Kubernetes)?.into(),
                    helm,
                )?,
                None => options.add_inline("`helm.values`", &fields.text("values")?, helm)?,
            }
            if helm.world.is_tracing() {
                options.inline_values.iter_mut().for_each(|(_, values)| *values = with_origins_in(fields, values));
            }
            Ok(options)
        })
    }

    /// Adds YAML text above the value files.
    pub fn add_inline(&mut self, name: &str, text: &Text, helm: &Helm) -> Result<()> {
        if !text.is_empty() {
            let values = values::read(&Source::generated(name, text.to_vec()), helm.version, helm.world.limits())?;
            self.inline_values.push((name.to_owned(), values));
        }
        Ok(())
    }

    /// Adds a `--set`.
    pub fn set(&mut self, key: &str, value: &str) {
        self.settings.push(Setting {
            kind: SetKind::Typed,
            key: key.into(),
            value: value.into(),
            origin: Span::default(),
        });
    }

    /// In Helm's order of flags. Argo CD keeps a map for each flag, so of one key's entries the last counts.
    pub(super) fn effective_settings(&self) -> Vec<&Setting> {
        let mut seen = FastSet::default();
        let mut effective: Vec<&Setting> =
            self.settings.iter().rev().filter(|setting| seen.insert((setting.kind as u8, &setting.key))).collect();
        effective.reverse();
        effective.sort_by_key(|setting| setting.kind);
        effective
    }
}

/// The inline values of a `helm` block, with the line of the Application that each key stands in.
fn with_origins_in(block: &Fields<'_>, values: &Map) -> Map {
    match (block.value("valuesObject").and_then(Value::as_map), block.value("values").and_then(Value::as_text)) {
        (Some(written), _) => with_origins_of(values, &[written]),
        (None, text) => {
            let text = BlockText::new(text.map_or(&[], |text| text), block.origin_of("values"));
            values::relocated(values, &|span| text.span_at(span.offset()))
        }
    }
}

/// `version` once chose between Helm 2 and 3. Argo CD now takes `v3` and `v4`, and runs the one Helm that it ships.
fn check_version(fields: &Fields<'_>) -> Result<()> {
    match fields.string("version")?.as_str() {
        "" | "v3" | "v4" => Ok(()),
        other => Err(error!("Argo CD does not support the `helm.version` `{other}`")
            .at_span(fields.origin_of("version"))
            .hint("leave it out; a chart's version belongs in `targetRevision`")),
    }
}

impl Setting {
    fn read(fields: &Fields<'_>, kind: SetKind, value_key: &'static str) -> Result<Setting> {
        let key = fields.string("name")?;
        let value = fields.string(value_key).within(|| format!("the parameter `{key}`"))?;
        Ok(Setting { kind, key, value, origin: fields.origin_of(value_key) })
    }
}
