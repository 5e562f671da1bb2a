//! Finds a release's chart, at the version that the lock file holds, and renders it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::files::is_remote;
use super::inputs::{Job, Layer};
use super::schema::Spec;
use super::state::State;
use super::{HelmFlags, Run, references};
use crate::formats::semver::{Constraint, Version};
use crate::formats::url;
use crate::formats::yaml::{Dialect, Reader};
use crate::helm::{self, Capabilities, Chart, KubeVersion, Rendered, Versions};
use crate::manifests::documents::{self, Document};
use crate::model::{Annotate, Limit, Map, Result, Text, TreePath, Value, Warnings, error, paths, stand_ins};
use crate::values::{self, Assignments, SetKind};

/// What `helmfile deps` wrote.
pub struct Lock {
    file: TreePath,
    entries: Vec<Value>,
}

impl Lock {
    /// Sets the version of a release whose chart is in one of the state's repositories.
    pub fn pin(&self, release: &mut Spec, state: &State) -> Result<()> {
        let Some((_, name)) = repository_of(release.text("chart"), state).filter(|_| self.file.exists()) else {
            return Ok(());
        };
        let range = Some(release.text("version")).filter(|range| !range.is_empty()).unwrap_or("*");
        let constraint = Constraint::parse(range).at_span(release.origin("version"))?;
        let namesakes = self.entries.iter().filter(|entry| entry.dig("name").as_str() == Some(name));
        let mut versions = namesakes.filter_map(|entry| entry.dig("version").as_str());
        let Some(locked) = versions.find(|text| Version::parse(text).is_ok_and(|version| constraint.accepts(&version)))
        else {
            return Err(
                error!("`{}` has no version of `{name}` that fits `{range}`", self.file).hint("run `helmfile deps`")
            );
        };
        release.set("version", locked);
        Ok(())
    }
}

/// For `repository/name`: the state's entry, and the name.
fn repository_of<'a>(chart: &'a str, state: &State) -> Option<(Spec, &'a str)> {
    let (alias, name) = chart.split_once('/')?;
    Some((state.spec.records("repositories").find(|repository| repository.text("name") == alias)?, name))
}

impl Run<'_> {
    pub(super) fn lock_of(&self, state: &State) -> Result<Lock> {
        let stem = [".gotmpl", ".yaml", ".yml"]
            .iter()
            .fold(state.file.name(), |name, end| name.strip_suffix(end).unwrap_or(name));
        let file = match state.spec.text("lockFilePath") {
            "" => state.folder.join(&format!("{stem}.lock"))?,
            path => state.folder.join(path)?,
        };
        let read = || Reader::new(Dialect::Verbatim, self.helm.world.limits()).first_in(&file.source()?);
        let entries = if file.exists() { read()?.dig("dependencies").items().to_vec() } else { Vec::new() };
        Ok(Lock { file, entries })
    }

    pub(super) fn render_job(&self, job: &Job) -> (Result<Vec<Document>>, Warnings) {
        let mut warnings = Warnings::new();
        let limits = self.helm.world.limits();
        let documents = self.steps.run(limits, || {
            limits.check(
                Limit::Memory,
                self.output_bytes.load(Ordering::Relaxed),
                "the output of the releases grows",
            )?;
            let documents = self.documents(job, &mut warnings)?;
            self.output_bytes.fetch_add(documents.iter().map(|document| document.text.len()).sum(), Ordering::Relaxed);
            Ok(documents)
        });
        let documents = documents.map_err(|error| job.release.frame(error));
        (documents, warnings)
    }

    fn documents(&self, job: &Job, warnings: &mut Warnings) -> Result<Vec<Document>> {
        let (spec, state) = (&job.release.spec, &job.state.spec);
        let mut flags = self.options.helm.clone();
        flags.add_words(&self.options.helm_arguments)?;
        flags
            .add_words(&state.texts("helmDefaults.args").collect::<Vec<_>>().join(" "))
            .at_span(state.0.origin_at("helmDefaults.args"))?;
        // The state's `chart` replaces the release's this late, so templates still see the release's own.
        let mut wanted = spec.clone();
        if !state.text("chart").is_empty() {
            wanted.set("chart", state.text("chart"));
        }
        let path = self.chart_path(job, &wanted).at_span(spec.origin("chart"))?;
        let rendered = match self.reworked(job, &path, &flags, warnings)? {
            Some(reworked) => reworked,
            None => {
                let is_changed = !job.release.spec.list("dependencies").is_empty();
                let chart =
                    self.load_chart(job, &path, if is_changed { Versions::LockedIfInSync } else { Versions::Locked })?;
                self.helm.render(&chart, &self.user_values(job, &flags)?, &self.helm_release(job, &flags)?, warnings)?
            }
        };
        let limits = self.helm.world.limits();
        if !flags.show_only.is_empty() {
            return documents::read_all(&rendered.show_only(flags.hooks(), &flags.show_only)?, limits);
        }
        to_documents(&rendered, &flags, self)
    }

    /// A folder or an archive. `wanted` is a release or one of its `dependencies`.
    fn chart_path(&self, job: &Job, wanted: &Spec) -> Result<TreePath> {
        let (state, chart, world) = (&*job.state, wanted.text("chart"), &self.helm.world);
        let is_development = job.release.spec.flag("devel").or(state.spec.flag("helmDefaults.devel")) == Some(true);
        let range = Some(wanted.text("version")).filter(|range| !range.is_empty());
        let range = range.unwrap_or(if is_development { ">0.0.0-0" } else { "" });
        let from_repository = |address: &str, name: &str| Ok(world.chart(address, name, range)?.archive);
        if let Some((registry, name)) = chart.rsplit_once('/').filter(|_| chart.starts_with("oci://")) {
            return from_repository(registry, name);
        }
        let (found, repository) = (self.locate(&state.folder, chart)?, repository_of(chart, state));
        match repository {
            Some((repository, name)) if repository.is_on("oci") => {
                let full = format!("oci://{}/{name}", repository.text("url").trim_end_matches('/'));
                let (registry, name) = full.rsplit_once('/').unwrap_or_default();
                from_repository(&self.with_login(registry, &repository), name)
            }
            _ if found.exists() => Ok(found),
            Some((repository, name)) => from_repository(&self.with_login(repository.text("url"), &repository), name),
            None => {
                let error = error!("there is no chart at `{found}`");
                let alias =
                    chart.split_once('/').map(|(alias, _)| alias).filter(|alias| !matches!(*alias, "" | "." | ".."));
                Err(match alias.filter(|_| !is_remote(chart)) {
                    Some(alias) => error.hint(format!("if `{alias}` is a repository, list it under `repositories`")),
                    None => error,
                })
            }
        }
    }

    /// A repository's `username` and `password`, or else the variables `NAME_USERNAME` and `NAME_PASSWORD`.
    fn with_login(&self, address: &str, repository: &Spec) -> String {
        let part = |key: &str| {
            let variable = format!("{}_{key}", repository.text("name").replace('-', "_")).to_uppercase();
            let given = Some(repository.text(key)).filter(|text| !text.is_empty());
            let text =
                given.or_else(|| self.options.variables.get(variable)?.as_str()).filter(|text| !text.is_empty())?;
            // A secret that stays hidden is no login, and would displace the user's own.
            let is_hidden = !self.helm.world.reveals_secrets()
                && (stand_ins::appear_in_text(text) || text.starts_with(references::MARK));
            (!is_hidden).then(|| String::from_utf8_lossy(&url::escape(text.as_bytes(), b"")).into_owned())
        };
        match (address.split_once("://"), part("username"), part("password")) {
            (Some((scheme, rest)), Some(user), Some(password)) => format!("{scheme}://{user}:{password}@{rest}"),
            _ => address.into(),
        }
    }

    /// The chart with its own dependencies and those that the release adds.
    pub(super) fn load_chart(&self, job: &Job, path: &TreePath, versions: Versions) -> Result<Arc<Chart>> {
        let (spec, state) = (&job.release.spec, &job.state.spec);
        let skips = self.options.skips_dependencies
            || spec.flag("skipDeps").or(state.flag("helmDefaults.skipDeps")) == Some(true);
        let skips = skips && spec.list("dependencies").is_empty();
        let mut chart = match skips {
            true => self.helm.chart(path)?,
            false => self.helm.chart_with_dependencies(path, versions)?,
        };
        if let Some(missing) = chart.missing_dependencies().next().filter(|_| skips) {
            return Err(error!("the dependency `{}` is missing from the `charts/` folder of `{path}`", missing.name)
                .at_span(missing.origin)
                .hint("put it there, or leave out `--skip-deps` and `skipDeps`"));
        }
        for dependency in spec.records("dependencies") {
            let subchart = self.chart_path(job, &dependency).and_then(|path| self.helm.chart(&path));
            chart = Arc::new(
                chart.with_dependency(subchart.at_span(dependency.origin("chart"))?, dependency.text("alias")),
            );
        }
        Ok(chart)
    }

    fn user_values(&self, job: &Job, flags: &HelmFlags) -> Result<Map> {
        let mut user = Map::new();
        self.add_layers(&mut user, job, &job.values)?;
        self.add_files(&mut user, job, flags)?;
        let own = [self.assignments(job, "set", SetKind::Typed)?, self.assignments(job, "setString", SetKind::String)?];
        self.assign(&mut user, job, &[&own[0], &own[1], &self.assignments_of_variables(job)?, &flags.assignments])?;
        Ok(user)
    }

    pub(super) fn add_layers(&self, user: &mut Map, job: &Job, layers: &[Layer]) -> Result<()> {
        layers.iter().try_for_each(|layer| self.helm_values(job, layer).map(|layer| values::merge(user, &layer)))
    }

    /// Those of `--values`, which only Helm reads: they are no templates, and a reference in them stays.
    pub(super) fn add_files(&self, user: &mut Map, job: &Job, flags: &HelmFlags) -> Result<()> {
        for path in &flags.values_files {
            let file = self.locate(&job.state.current, path)?;
            let layer = self.helm.values_file(&file)?;
            values::merge(user, &values::decrypted(layer, &self.source(&file)?, self.helm.version, &*self.helm.world)?);
        }
        Ok(())
    }

    pub(super) fn assign(&self, user: &mut Map, job: &Job, groups: &[&Assignments]) -> Result<()> {
        let all = Assignments(groups.iter().flat_map(|group| group.0.iter().cloned()).collect());
        let read = |path: &str| {
            let file = job.state.folder.join(&paths::clean(path))?;
            values::helm_secrets::text_for_set_file(&file.to_string(), file.read()?, &*self.helm.world)
        };
        all.apply(user, self.helm.version, self.helm.world.limits(), &read).at_span(job.release.spec.origin("set"))
    }

    pub(super) fn helm_release(&self, job: &Job, flags: &HelmFlags) -> Result<helm::Release> {
        let (spec, state, options) = (&job.release.spec, &job.state.spec, self.options);
        let versions = [&flags.kube_version, spec.text("kubeVersion"), state.text("kubeVersion")];
        let kube_version =
            versions.into_iter().find(|version| !version.is_empty()).map(KubeVersion::parse).transpose()?;
        let listed = if spec.list("apiVersions").is_empty() { state } else { spec }.texts("apiVersions");
        let others = flags.api_versions.iter().chain(options.cluster.api_versions.iter()).cloned();
        Ok(helm::Release {
            name: spec.text("name").into(),
            namespace: Some(spec.text("namespace"))
                .filter(|name| !name.is_empty())
                .unwrap_or(&options.default_namespace)
                .into(),
            is_upgrade: flags.is_upgrade,
            revision: None,
            has_only_listed_apis: false,
            capabilities: Capabilities {
                kube_version: kube_version.or_else(|| options.cluster.kube_version.clone()),
                api_versions: listed.flat_map(|entry| entry.split(',')).map(String::from).chain(others).collect(),
            },
            include_crds: flags.include_crds,
            skip_schema_validation: flags.skip_schema_validation
                || spec.is_on("skipSchemaValidation")
                || state.is_on("helmDefaults.skipSchemaValidation"),
            random_scope: options.random_scope.clone(),
            jinja: None,
        })
    }
}

/// Each starts with the comment that names its template, as in Helm's output.
fn to_documents(rendered: &Rendered, flags: &HelmFlags, run: &Run<'_>) -> Result<Vec<Document>> {
    let named = |source: &Text, document: &Document| Document {
        text: [documents::comment("Source", &source.lossy()).as_bytes(), &document.text].concat().into(),
        ..document.clone()
    };
    let mut all = Vec::new();
    for file in &rendered.crds {
        let read = documents::read_all(&file.document.text, run.helm.world.limits())
            .within(|| format!("`{}`", file.source))?;
        all.extend(read.iter().map(|document| named(&file.source, document)));
    }
    let others = rendered.manifests.iter().chain(rendered.chosen_hooks(flags.hooks()));
    all.extend(
        others
            .filter(|manifest| !manifest.document.head.is_null())
            .map(|manifest| named(&manifest.source, &manifest.document)),
    );
    Ok(all)
}
