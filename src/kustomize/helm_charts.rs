//! `helmCharts`: a chart's output as generated objects.

use std::sync::Arc;

use super::build::Builder;
use super::loader::Level;
use super::remote::is_web_address;
use super::tracing::trace_from;
use crate::formats::yaml::{self, Emitter, Reader};
use crate::helm::{Capabilities, Chart, Hooks, KubeVersion, Release, name_from_template};
use crate::manifests::trace::{TraceIndex, with_origins_of};
use crate::manifests::{Fields, Object, merge, scalar, stream};
use crate::model::{Annotate, Code, Error, Map, Result, Source, SourceId, Span, Text, TreePath, Value, bail, error};
use crate::values;

const DEFAULT_HOME: &str = "charts";
const OWN_VALUES: &str = "values.yaml";

#[derive(Default)]
pub struct HelmChart {
    home: String,
    name: String,
    version: String,
    repository: String,
    allows_prereleases: bool,
    release_name: String,
    name_template: String,
    namespace: String,
    values_file: String,
    inline_values: Map,
    values_merge: String,
    further_values_files: Vec<String>,
    includes_crds: bool,
    skips_hooks: bool,
    skips_tests: bool,
    api_versions: Vec<String>,
    kube_version: String,
    origin: Span,
}

impl HelmChart {
    /// The charts of a kustomization, in both the present and the older form.
    pub fn read_all(fields: &Fields<'_>) -> Result<Vec<HelmChart>> {
        let globals =
            fields.child("helmGlobals", |globals| globals.string("configHome").and(globals.string("chartHome")))?;
        let older = fields.list("helmChartInflationGenerator", HelmChart::read_older_form)?;
        let home = globals
            .or_else(|| older.iter().map(|chart| chart.home.clone()).rfind(|home| !home.is_empty()))
            .unwrap_or_default();
        let mut charts = fields.list("helmCharts", |chart| HelmChart::read(chart, &home))?;
        charts.extend(older.into_iter().map(|chart| HelmChart { home: home.clone(), ..chart }));
        Ok(charts)
    }

    pub fn read(fields: &Fields<'_>, home: &str) -> Result<HelmChart> {
        fields.flag("debug")?;
        Ok(HelmChart {
            home: home.to_owned(),
            name: fields.string("name")?,
            version: fields.string("version")?,
            repository: fields.string("repo")?,
            allows_prereleases: fields.flag("devel")?,
            release_name: fields.string("releaseName")?,
            name_template: fields.string("nameTemplate")?,
            namespace: fields.string("namespace")?,
            values_file: fields.string("valuesFile")?,
            inline_values: fields.map("valuesInline")?,
            values_merge: fields.string("valuesMerge")?,
            further_values_files: fields.strings("additionalValuesFiles")?,
            includes_crds: fields.flag("includeCRDs")?,
            skips_hooks: fields.flag("skipHooks")?,
            skips_tests: fields.flag("skipTests")?,
            api_versions: fields.strings("apiVersions")?,
            kube_version: fields.string("kubeVersion")?,
            origin: fields.origin(),
        })
    }

    fn read_older_form(fields: &Fields<'_>) -> Result<HelmChart> {
        // kustomize still accepts these, and ignores them.
        fields.strings("extraArgs")?;
        ["chartRepoName", "helmBin", "helmHome", "releaseNamespace"]
            .into_iter()
            .try_for_each(|key| fields.text(key).map(drop))?;
        Ok(HelmChart {
            home: fields.string("chartHome")?,
            name: fields.string("chartName")?,
            version: fields.string("chartVersion")?,
            repository: fields.string("chartRepoUrl")?,
            release_name: fields.string("releaseName")?,
            values_file: fields.string("values")?,
            inline_values: fields.map("valuesLocal")?,
            values_merge: fields.string("valuesMerge")?,
            origin: fields.origin(),
            ..HelmChart::default()
        })
    }

    /// `namespace` is for a chart that names none.
    pub fn inflate(&self, builder: &mut Builder<'_>, level: &Level, namespace: &Text) -> Result<Vec<Object>> {
        // A frame and not a place, because inline values may hold a secret.
        let about = |error: Error| error.within_at(format!("the chart `{}`", self.name), self.origin.place());
        self.objects(builder, level, namespace).map_err(about)
    }

    fn objects(&self, builder: &mut Builder<'_>, level: &Level, namespace: &Text) -> Result<Vec<Object>> {
        let (helm, options) = (builder.run.helm, builder.run.options);
        let Some(defaults) = &options.helm else {
            return Err(error!("`helmCharts` needs `--enable-helm`").with_code(Code::NeedsEnableHelm).hint(
                "pass it to `pattern kustomize`; in Argo CD, add it to `kustomize.buildOptions` or use the plugin",
            ));
        };
        let home = self.locate(builder, level)?;
        let values = self.values(builder, level, &home)?;
        let or = |own: &String, other: &str| if own.is_empty() { other.to_owned() } else { own.clone() };
        // The chart's entry wins over the Application, and that over the cluster.
        let overrides = builder.run.overrides;
        let kube_versions =
            [Some(&self.kube_version), overrides.map(|given| &given.kube_version), Some(&defaults.kube_version)];
        let kube_version = kube_versions.into_iter().flatten().find(|version| !version.is_empty()).cloned();
        let api_lists = [Some(&self.api_versions), overrides.map(|given| &given.api_versions)];
        let api_versions =
            api_lists.into_iter().flatten().find(|list| !list.is_empty()).unwrap_or(&defaults.api_versions);
        let release = Release {
            name: match (self.release_name.as_str(), self.name_template.as_str()) {
                (_, "") => or(&self.release_name, "release-name"),
                ("", template) => name_from_template(helm, template)?,
                _ => bail!("it has both `releaseName` and `nameTemplate`"),
            },
            namespace: or(&self.namespace, &namespace.lossy()),
            capabilities: Capabilities {
                kube_version: kube_version.as_deref().map(KubeVersion::parse).transpose()?,
                api_versions: api_versions.iter().flat_map(|list| list.split(',')).map(String::from).collect(),
            },
            include_crds: self.includes_crds,
            random_scope: defaults.random_scope.clone(),
            ..Release::default()
        };
        let hooks = match (self.skips_hooks, self.skips_tests) {
            (true, _) => Hooks::None,
            (_, true) => Hooks::WithoutTests,
            _ => Hooks::All,
        };
        let render = || helm.render(&home.chart, &values, &release, builder.warnings);
        let rendered = builder.chart_steps.run(helm.world.limits(), render)?;
        let manifests = rendered.to_stream(hooks);
        builder.context.charge(manifests.len())?;
        let output = Source::new(format!("the output of `{}`", self.name), manifests);
        let mut objects = stream::read(&output, SourceId::default(), builder.context.limits)?;
        objects.iter_mut().for_each(|object| object.history.is_from_helm = true);
        if builder.is_tracing() {
            trace_from(&mut objects, TraceIndex::of(rendered.traced(hooks), builder.context.limits));
        }
        Ok(objects)
    }

    fn locate(&self, builder: &Builder<'_>, level: &Level) -> Result<Home> {
        if self.name.is_empty() {
            bail!("a chart needs a `name`");
        }
        let mut folder = level.folder.join(if self.home.is_empty() { DEFAULT_HOME } else { &self.home })?;
        if !self.version.is_empty() && !self.repository.is_empty() {
            folder = folder.join(&format!("{}-{}", self.name, self.version))?;
        }
        let (folder, helm) = (folder.join(&self.name)?, builder.run.helm);
        let chart = match (folder.is_folder(), self.repository.as_str()) {
            (true, _) => helm.chart(&folder)?,
            (false, "") => {
                return Err(error!("there is no chart at `{folder}`").hint("put it there, or give its `repo`"));
            }
            (false, repository) => {
                let range = if self.version.is_empty() && self.allows_prereleases { ">0.0.0-0" } else { &self.version };
                builder.floats.update(|floats| floats || !crate::formats::semver::is_exact(range));
                helm.chart(&helm.world.chart(repository, &self.name, range)?.archive)?
            }
        };
        Ok(Home { folder, chart })
    }

    fn values(&self, builder: &Builder<'_>, level: &Level, home: &Home) -> Result<Map> {
        let (version, limits) = (builder.run.helm.version, builder.context.limits);
        let file = || home.values_file(builder, level, &self.values_file);
        let inline = Value::from(self.inline_values.clone());
        let first = match self.values_merge.as_str() {
            "" | "override" | "merge" | "replace" if self.inline_values.is_empty() => file()?,
            "" | "override" => merged(as_written(&file()?, builder)?, &inline, builder)?,
            "merge" => merged(inline, &as_written(&file()?, builder)?, builder)?,
            "replace" => Source::new("valuesInline", yaml::to_bytes(&inline, Emitter::Kubernetes)?),
            other => bail!("`valuesMerge` must be `override`, `merge` or `replace`, not `{other}`"),
        };
        let mut values = values::read(&first, version, limits)?;
        if builder.is_tracing() && !self.inline_values.is_empty() {
            // The merged text is in no file, so its keys get the origins of those that it was made of.
            let in_file = file().and_then(|file| values::read(&file, version, limits)).unwrap_or_default();
            let mut layers = [&self.inline_values, &in_file];
            layers.rotate_left(usize::from(self.values_merge == "merge"));
            values = with_origins_of(&values, &layers);
        }
        for path in &self.further_values_files {
            values::merge(&mut values, &values::read(&builder.load(level, path)?.source, version, limits)?);
        }
        Ok(values)
    }
}

/// A chart, and the folder in which it lies or into which kustomize would unpack it.
struct Home {
    folder: TreePath,
    chart: Arc<Chart>,
}

impl Home {
    /// By default the chart's own. Nothing is unpacked, so a file of a fetched chart is taken from its archive.
    fn values_file(&self, builder: &Builder<'_>, level: &Level, path: &str) -> Result<Arc<Source>> {
        if is_web_address(path) {
            return Ok(builder.load(level, path)?.source);
        }
        let file = if path.is_empty() { self.folder.join(OWN_VALUES)? } else { level.folder.join(path)? };
        level.check_reach(&file)?;
        match file.below(&self.folder).filter(|_| !self.folder.exists()) {
            Some(OWN_VALUES) => Ok(Source::new(
                file.to_string(),
                yaml::to_bytes(&self.chart.defaults.clone().into(), Emitter::Kubernetes)?,
            )),
            Some(name) => self.chart.file(name).ok_or_else(|| error!("the chart has no file `{name}`"))?.source(),
            None => Ok(builder.load_file(level, &file)?.source),
        }
    }
}

fn as_written(file: &Arc<Source>, builder: &Builder<'_>) -> Result<Value> {
    match Reader::as_kustomize(builder.context.limits).first_in(file)? {
        Value::Null => Err(error!("kustomize cannot merge `valuesInline` with `{}`, which is empty", file.name)
            .hint("set `valuesMerge: replace`")),
        values => Ok(values),
    }
}

/// The values file that a strategic merge makes of the two. So a null removes a key, and Helm restores its default.
fn merged(mut below: Value, above: &Value, builder: &Builder<'_>) -> Result<Arc<Source>> {
    merge(&mut below, above, &builder.context.schema).within(|| "`valuesInline`")?;
    scalar::resolve(&mut below)?;
    Ok(Source::new("valuesInline", yaml::to_bytes(&below, Emitter::Kubernetes)?))
}
