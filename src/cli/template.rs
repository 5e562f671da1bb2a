//! `pattern template`, the stand-in for `helm template`.

use std::path::Path;
use std::sync::Arc;

use clap::Args;

use super::helm_flags::{GoSwitch, OtherHelmFlags};
use super::image_args::ImageArgs;
use super::repository_args::RepositoryArgs;
use super::usage_error;
use super::values_args::{self, ValuesArgs};
use super::world_args::{WorldArgs, helm_version};
use crate::formats::repository_url::has_scheme;
use crate::helm::{self, Capabilities, Chart, Helm, Hooks, JinjaScope, KubeVersion, Release, Rendered, Versions};
use crate::manifests::documents::{self, Document};
use crate::manifests::trace::json::TraceFile;
use crate::manifests::{placeholders, trace};
use crate::model::{HelmVersion, Map, MemoryTree, OrderedMap, Result, Warnings, World, bail, paths};
use crate::system::changes::{self, Changes};
use crate::system::disk;
use crate::system::file_names::typed_path;
use crate::system::sources::Credentials;
use crate::values;

#[derive(Args)]
#[command(
    after_help = "Example:\n  pattern template shop ./charts/shop -f values-prod.yaml --set replicas=3",
    args_override_self = true
)]
pub struct TemplateArgs {
    /// The release's name (default: release-name), then the chart's folder or .tgz file
    #[arg(value_name = "[NAME] CHART", required = true, value_parser = typed_path)]
    arguments: Vec<String>,
    /// The release's namespace [env: HELM_NAMESPACE] [default: default]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Render as Helm 3.19 or as Helm 4.2 [env: PATTERN_HELM_VERSION] [default: 4]
    #[arg(long, value_name = "3|4")]
    helm_version: Option<HelmVersion>,
    /// The version in .Capabilities.KubeVersion
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// More entries for .Capabilities.APIVersions
    #[arg(short, long, value_name = "GROUP/VERSION", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// Name the release by a Go template
    #[arg(long, value_name = "TEMPLATE")]
    name_template: Option<String>,
    /// Set .Release.IsUpgrade, and not .Release.IsInstall
    #[arg(long, go_switch())]
    is_upgrade: Option<bool>,
    /// Print the files under crds/ too
    #[arg(long, go_switch())]
    include_crds: Option<bool>,
    /// Leave out hooks
    #[arg(long, go_switch())]
    no_hooks: Option<bool>,
    /// Leave out test hooks
    #[arg(long, go_switch())]
    skip_tests: Option<bool>,
    /// Do not check values against values.schema.json
    #[arg(long, go_switch())]
    skip_schema_validation: Option<bool>,
    /// Print only what the templates that match this glob render
    #[arg(short, long, value_name = "GLOB")]
    show_only: Vec<String>,
    /// Pass the output through the kustomization in this folder, as its one resource that is not on disk
    #[arg(long, value_name = "DIR", conflicts_with_all = ["show_only", "output_dir"], value_parser = typed_path)]
    kustomize: Option<String>,
    /// Write a file for each template into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "pin_images")]
    output_dir: Option<String>,
    /// Write where each field comes from to this file, as JSON
    #[arg(long, value_name = "FILE")]
    trace: Option<String>,
    /// Put those files in a folder named after the release
    #[arg(long)]
    release_name: bool,
    /// Fetch the dependencies if one is missing from charts/; nothing is written there
    #[arg(long)]
    dependency_update: bool,
    /// Take the chart from this repository
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The version, or range of versions, of a chart from a repository
    #[arg(long, value_name = "RANGE")]
    version: Option<String>,
    /// Allow pre-releases where no --version is given
    #[arg(long)]
    devel: bool,
    #[command(flatten)]
    images: ImageArgs,
    #[command(flatten)]
    values: ValuesArgs,
    #[command(flatten)]
    repository: RepositoryArgs,
    #[command(flatten)]
    world: WorldArgs,
    #[command(flatten)]
    other: OtherHelmFlags,
}

pub fn run(args: &TemplateArgs, warnings: &mut Warnings) -> Result<Vec<u8>> {
    let (name, chart) = match (&args.arguments[..], &args.name_template) {
        ([chart], _) => (None, chart),
        ([name, chart], None) if !args.other.generate_name => (Some(name), chart),
        ([_, _], _) => usage_error("give a NAME, or `--name-template` or `--generate-name`, but not both"),
        _ => usage_error("`template` takes at most a NAME and a CHART"),
    };
    args.other.refuse_unsupported()?;
    let mut host = args.world.stand_in_host()?;
    let remote = args.remote_chart(chart, &mut host.sources.credentials)?;
    let cluster = host.cluster_facts()?.unwrap_or_default();
    let in_cluster = cluster.dig("apiVersions").items().iter().filter_map(|version| version.as_str());
    let version = helm_version(args.helm_version)?.unwrap_or_default();
    let namespace = match (args.namespace.clone().or_else(|| crate::system::variable("HELM_NAMESPACE")), &host.live) {
        (None, Some(live)) => live.namespace(&host)?,
        (named, _) => named.unwrap_or_default(),
    };
    host.is_tracing = args.trace.is_some();
    let helm = Helm::new(Arc::new(host), version);
    let release = Release {
        name: match (name, args.name_template.as_deref()) {
            (Some(name), _) => name.clone(),
            (_, None | Some("")) => "release-name".into(),
            (_, Some(template)) => helm::name_from_template(&helm, template)?,
        },
        namespace,
        is_upgrade: args.is_upgrade == Some(true),
        revision: None,
        has_only_listed_apis: args.world.live,
        capabilities: Capabilities {
            kube_version: args
                .kube_version
                .as_deref()
                .filter(|text| !text.is_empty())
                .or(cluster.dig("kubeVersion").as_str())
                .map(KubeVersion::parse)
                .transpose()?,
            api_versions: args
                .api_versions
                .iter()
                .filter(|version| !version.is_empty())
                .cloned()
                .chain(in_cluster.map(String::from))
                .collect(),
        },
        include_crds: args.include_crds == Some(true),
        skip_schema_validation: args.skip_schema_validation == Some(true),
        random_scope: Vec::new(),
        jinja: Some(JinjaScope::default()),
    };
    let user = args.user_values(&helm, &release)?;
    warnings.extend(values::misread_versions(&user));
    let rendered = helm.render(&args.chart(&helm, chart, remote)?, &user, &release, warnings)?;
    let mut traced: Vec<Document> = match &args.show_only[..] {
        [] => rendered.traced(args.hooks()).cloned().collect(),
        globs => rendered.traced_only(args.hooks(), globs),
    };
    let stream = match (&args.kustomize, &args.output_dir, &args.show_only[..]) {
        (Some(folder), ..) => {
            let built = super::kustomize::post_render(&helm, folder, (&rendered, args.hooks()), warnings)?;
            let objects = built.objects.iter().filter(|object| object.trace.is_some());
            traced = objects.cloned().map(Document::of_object).collect::<Result<_>>()?;
            built.into_yaml()?
        }
        (_, None, []) => rendered.to_stream(args.hooks()),
        (_, None, globs) => rendered.show_only(args.hooks(), globs)?,
        (_, Some(folder), []) => {
            let log = args.write_files(&rendered, folder, &release.name, &*helm.world)?;
            return args.write_trace(&traced, &rendered).map(|()| log);
        }
        (_, Some(_), _) => bail!("`--show-only` finds nothing to show when `--output-dir` takes all the output"),
    };
    let has_last_steps = args.images.pin_images || placeholders::is_wanted(&*helm.world)?;
    let unfinished = (args.trace.is_some() && has_last_steps).then(|| stream.clone());
    let stream = args.images.apply(placeholders::fill_stream(stream, &*helm.world)?, &*helm.world)?;
    if unfinished.is_some_and(|unfinished| unfinished != stream) {
        let limits = helm.world.limits();
        let read_again = |all: &mut Vec<Document>| documents::read_all(&stream, limits).map(|read| *all = read);
        trace::through(&mut traced, "a secret from Vault, or the digest of an image", limits, read_again)?;
    }
    args.write_trace(&traced, &rendered)?;
    // The process is about to end, and freeing every chart would take a tenth of its time.
    std::mem::forget((helm, rendered, traced));
    Ok(stream)
}

impl TemplateArgs {
    fn hooks(&self) -> Hooks {
        match (self.no_hooks, self.skip_tests) {
            (Some(true), _) => Hooks::None,
            (_, Some(true)) => Hooks::WithoutTests,
            _ => Hooks::All,
        }
    }

    fn write_trace(&self, documents: &[Document], rendered: &Rendered) -> Result<()> {
        let (Some(file), Some(observed)) = (&self.trace, &rendered.observed) else { return Ok(()) };
        changes::overwrite_file(Path::new(file), &TraceFile::of_chart(documents, || observed.coverage()))
    }

    fn user_values(&self, helm: &Helm, release: &Release) -> Result<Map> {
        let world = &*helm.world;
        let mut user = Map::new();
        for source in self.values.sources(world)? {
            let layer = match source.name.ends_with(".j2") {
                true => helm.templated_values(
                    &source,
                    &user,
                    &JinjaScope::default(),
                    &[release.effective_namespace().into(), (&release.name).into()],
                )?,
                false => values::read_decrypted(&source, helm.version, world)?,
            };
            values::merge(&mut user, &layer);
        }
        self.values
            .assignments()
            .apply(&mut user, helm.version, world.limits(), &|path| values_args::read_for_set_file(world, path))?;
        Ok(user)
    }

    /// The repository and the name of a chart that is not on disk. The flags' login is for that repository.
    fn remote_chart<'a>(&self, chart: &'a str, credentials: &mut Credentials) -> Result<Option<(String, &'a str)>> {
        self.repository.name_files(credentials);
        let remote = match (&self.repo, chart.rsplit_once('/')) {
            (Some(repository), _) => Some((repository.clone(), chart)),
            (_, Some((repository, name))) if has_scheme(chart) => Some((repository.to_owned(), name)),
            (_, Some((alias, name))) if !disk::current_folder()?.join(chart)?.exists() => {
                credentials.url_named(alias)?.map(|url| (url, name))
            }
            _ => None,
        };
        credentials.given.extend(remote.as_ref().and_then(|(url, _)| self.repository.entry_for(url)));
        Ok(remote)
    }

    fn chart(&self, helm: &Helm, chart: &str, remote: Option<(String, &str)>) -> Result<Arc<Chart>> {
        let range = self.version.as_deref().unwrap_or(if self.devel { ">0.0.0-0" } else { "" });
        let path = match remote {
            Some((_, file)) if has_scheme(chart) && !chart.starts_with("oci://") => {
                let file = file.split('?').next().unwrap_or_default();
                MemoryTree::root("", [(file.to_owned(), helm.world.download(chart)?)]).join(file)?
            }
            Some((repository, name)) => helm.world.chart(&repository, name, range)?.archive,
            None => disk::current_folder()?.join(chart)?,
        };
        if self.dependency_update { helm.chart_with_dependencies(&path, Versions::Newest) } else { helm.chart(&path) }
    }

    /// Helm appends a hook to a file from an earlier run, so that each run repeats it. We replace the file.
    fn write_files(&self, rendered: &Rendered, folder: &str, release: &str, world: &dyn World) -> Result<Vec<u8>> {
        let own_folder = if self.release_name { release } else { "" };
        let others = rendered.manifests.iter().chain(rendered.chosen_hooks(self.hooks()));
        let entries = rendered.crds.iter().map(|crd| ("", crd)).chain(others.map(|manifest| (own_folder, manifest)));

        let mut files = OrderedMap::<String, Vec<u8>>::default();
        let mut log = String::new();
        for (inner, manifest) in entries {
            let shown = if inner.is_empty() { folder.to_owned() } else { paths::child(&paths::clean(folder), inner) };
            log += &format!("wrote {shown}/{}\n", manifest.source);
            manifest
                .write_entry(files.entry(paths::clean(&paths::child(inner, &manifest.source.lossy()))).or_default());
        }

        let changes = Changes::in_folder(Path::new(folder))?;
        for (path, bytes) in files {
            changes.write(&path, &placeholders::fill_stream(bytes, world)?)?;
        }
        changes.commit()?;
        Ok((log + "\n").into_bytes())
    }
}
