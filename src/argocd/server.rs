//! Finds the files of each source of an Application, and hands them to the right tool.

use std::sync::Arc;

use super::application::{Source, TOOL_BLOCKS};
use super::stated_plugins::StatedPlugin;
use super::types::SOURCE;
use super::{Application, ChartJob, HelmOptions, Output, PlainSources, Request, Roots, Site, Variables};
use super::{directory, kustomization, output};
use crate::formats::repository_url::{has_scheme, is_commit, redacted};
use crate::formats::semver::is_exact;
use crate::formats::yaml::{Dialect, Reader};
use crate::helm::Versions;
use crate::kustomize::{self, Kustomize};
use crate::manifests::documents::Document;
use crate::model::{
    Annotate, Checkout, FastSet, Map, OwnRepository, Result, TreePath, Value, Warnings, error, warning,
};
use crate::values::helm_secrets::SecretsFile;

/// What argocd-repo-server does for the applications of one cluster.
pub struct RepoServer<'a> {
    pub site: &'a Site<'a>,
    pub own: &'a Arc<OwnRepository>,
    pub plain_sources: &'a PlainSources,
    /// Argo CD's `kustomize.buildOptions`.
    pub kustomize: &'a kustomize::Options,
    /// The names under which Applications mean `plugin`.
    pub plugin_names: &'a [String],
    pub plugin: &'a (dyn Fn(&Request, &mut Output) -> Result<()> + Sync),
    /// The repository's own plugins that are one of Argo CD's tools with options.
    pub stated_plugins: &'a [StatedPlugin],
    /// See [`HelmOptions::has_helm_secrets`].
    pub has_helm_secrets: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tool {
    Kustomize,
    Helm,
    Directory,
    Plugin,
}

impl Tool {
    /// What Argo CD chooses for a source that names no tool.
    pub fn detect(folder: &TreePath) -> Result<Tool> {
        let names = folder.list()?;
        Ok(if names.iter().any(|(name, _)| kustomize::FILE_NAMES.contains(&name.as_str())) {
            Tool::Kustomize
        } else if names.iter().any(|(name, _)| name.ends_with("Chart.yaml")) {
            Tool::Helm
        } else {
            Tool::Directory
        })
    }
}

/// A source's files.
#[derive(Clone)]
struct Located {
    folder: TreePath,
    /// The folder again, or the archive that it was unpacked from.
    chart: TreePath,
    revision: String,
}

impl RepoServer<'_> {
    pub fn render(&self, application: &Application, output: &mut Output) -> Result<()> {
        let sources = application.sources()?;
        output.uses.floats |= sources.iter().any(|(source, _)| self.floats(source));
        let referred = |name: &str| {
            let (source, _) = sources.iter().rfind(|(source, _)| !name.is_empty() && source.reference == name)?;
            Some(self.checkout(&source.url, &source.revision).map(|checkout| checkout.root))
        };
        for (source, _) in sources.iter().filter(|(_, renders)| *renders) {
            let from_earlier_sources = output.documents.len();
            self.render_source(application, source, &referred, output)?;
            output.documents[from_earlier_sources..].iter().try_for_each(check_annotations)?;
            drop_replaced(output, from_earlier_sources, &application.destination.namespace);
        }
        Ok(())
    }

    fn floats(&self, source: &Source) -> bool {
        match source.packaged_chart() {
            None => !self.own.has_address(&source.url) && !is_commit(&source.revision),
            Some(_) => !is_exact(&source.revision),
        }
    }

    fn checkout(&self, url: &str, revision: &str) -> Result<Checkout> {
        self.own.resolve(url, revision, &*self.site.helm.world)
    }

    fn locate(&self, source: &Source) -> Result<Located> {
        let helm = self.site.helm;
        if let Some((repository, name)) = source.packaged_chart() {
            let found =
                helm.world.chart(repository, name, &source.revision).map_err(|error| source.explain_oci(error))?;
            let folder = helm.chart(&found.archive)?.unpacked.clone().unwrap_or_else(|| found.archive.clone());
            return Ok(Located { folder, chart: found.archive, revision: found.version });
        }
        if source.url.starts_with("oci://") {
            return Err(error!("a folder inside the OCI source `{}` is not supported", redacted(&source.url))
                .into_unavailable()
                .hint("only a Helm chart is read from a registry, with `path: .`"));
        }
        let Checkout { root, commit } = self.checkout(&source.url, &source.revision)?;
        let folder = source_folder(&root, &source.path)?;
        Ok(Located { chart: folder.clone(), folder, revision: commit })
    }

    fn render_source(
        &self,
        application: &Application,
        source: &Source,
        referred: &dyn Fn(&str) -> Option<Result<TreePath>>,
        output: &mut Output,
    ) -> Result<()> {
        output.uses.has_found_source = false;
        let located = self.locate(source)?;
        output.uses.has_found_source = true;

        let name = application.instance_name();
        let blocks = self.with_overrides(&source.blocks, &located.folder, &name, &mut output.warnings)?;
        let variables = Variables {
            name,
            namespace: application.destination.namespace.clone(),
            project: application.project.clone(),
            revision: located.revision.clone(),
            url: source.url.clone(),
            path: source.path.clone(),
            target_revision: source.revision.clone(),
        };
        self.run_tool(&blocks, located, variables, referred, output)
    }

    /// Renders a source's files with the tool that its blocks name, or else with the one that its folder shows.
    fn run_tool(
        &self,
        blocks: &Map,
        located: Located,
        variables: Variables,
        referred: &dyn Fn(&str) -> Option<Result<TreePath>>,
        output: &mut Output,
    ) -> Result<()> {
        let (site, limits) = (self.site, self.site.helm.world.limits());
        let Located { folder, chart, .. } = located.clone();
        match named_tool(blocks)?.map_or_else(|| Tool::detect(&folder), Ok)? {
            Tool::Helm => {
                let mut options = HelmOptions::read(blocks.dig("helm"), site.helm)?;
                options.has_helm_secrets = self.has_helm_secrets;
                let roots = Roots { folder: &folder, referred };
                let job = ChartJob { site, variables: &variables, options: &options, roots, plugin_env: None };
                let mut values = job.values()?;
                output.warnings.append(&mut values.warnings);
                output.uses.floats |= options.value_files.iter().any(|file| is_remote(&file.path))
                    || site.helm.chart(&chart)?.floating_dependencies().next().is_some();
                let used = job.prepare(site.helm.chart_with_dependencies(&chart, Versions::Locked)?, values)?;
                output.uses.charts.push(used.clone());
                let (rendered, hooks) = job.render(&used, &mut output.warnings)?;
                output::admit_release(&rendered, hooks, &mut output.documents, limits)
            }
            Tool::Kustomize => {
                let block = blocks.dig("kustomize");
                self.render_shared(Tool::Kustomize, &folder, block, output, |output| {
                    let overrides = kustomization::overrides(block, &variables)?;
                    let helm = self.kustomize.helm.as_ref().map(|_| site.for_kustomize(&variables));
                    output.uses.may_inflate_charts |= helm.is_some();
                    let options = kustomize::Options {
                        helm,
                        own: Some(self.own.clone()),
                        is_preview: true,
                        ..self.kustomize.clone()
                    };
                    let build = Kustomize::new(site.helm, &options).with_overrides(&overrides);
                    let built = build.build(&folder, ".", &mut output.warnings)?;
                    output.uses.floats |= built.floats;
                    output::admit_built(built, &mut output.documents, limits)
                })
            }
            Tool::Directory => {
                let block = blocks.dig("directory");
                self.render_shared(Tool::Directory, &folder, block, output, |output| {
                    let world = &*site.helm.world;
                    let Output { documents, uses, warnings } = output;
                    uses.found_files.extend(directory::render(&folder, block, &variables, documents, world, warnings)?);
                    Ok(())
                })
            }
            Tool::Plugin => {
                let stated = self.plugin_named(blocks.str_at("plugin.name"), variables.application())?;
                let request = Request {
                    variables,
                    folder,
                    kube_version: site.kube_version.clone(),
                    api_versions: site.api_versions.to_vec(),
                    env: Map::new(),
                    parameters: Map::new(),
                    own: Some(self.own.clone()),
                };
                let request = request.with_block(blocks.dig("plugin"))?;
                let Some(stated) = stated else {
                    output.uses.is_from_plugin = true;
                    return (self.plugin)(&request, output);
                };

                let kustomize = stated.build_options.as_ref().unwrap_or(self.kustomize);
                let as_plugin = RepoServer { kustomize, has_helm_secrets: stated.has_helm_secrets, ..*self };
                let blocks = stated.blocks_for(&request, &mut output.warnings);
                as_plugin.run_tool(&blocks, located, request.variables, referred, output)
            }
        }
    }

    /// The tool blocks after the folder's `.argocd-source` files. Argo CD patches the source as JSON, and then reads the
    /// result over the source as it was. So a null removes no field, and a list's items keep what they do not restate.
    fn with_overrides(
        &self,
        blocks: &Map,
        folder: &TreePath,
        application: &str,
        warnings: &mut Warnings,
    ) -> Result<Map> {
        let mut blocks = blocks.clone();
        for name in [".argocd-source.yaml".to_owned(), format!(".argocd-source-{application}.yaml")] {
            let file = folder.join(&name)?;
            if !file.is_file() {
                continue;
            }
            let patch = Reader::new(Dialect::Kubernetes, self.site.helm.world.limits()).first_in(&file.source()?)?;
            let Value::Map(patch) = patch else {
                return Err(error!("`{file}` must hold a map, not {}", patch.describe())
                    .hint("Argo CD fails on such a file: remove it, or write `{}` in it"));
            };

            let mut patched = blocks.clone();
            merge_patch(&mut patched, &patch);
            let read = SOURCE.read_over(&blocks.into(), &patched.into(), warnings).within(|| format!("`{file}`"))?;
            blocks = read.as_map().cloned().unwrap_or_default();
        }
        Ok(blocks)
    }

    /// What the settings say about a source's plugin, or `None` if that is ours. Any other cannot be rendered.
    fn plugin_named(&self, name: &str, application: &str) -> Result<Option<&StatedPlugin>> {
        if self.plugin_names.iter().any(|ours| ours == name) {
            return Ok(None);
        }
        if let Some(stated) = self.stated_plugins.iter().find(|stated| stated.name == name) {
            return Ok(Some(stated));
        }
        let error = match name {
            "" => error!("the source names no plugin, so only the cluster's sidecars can tell which one renders it")
                .hint("write `plugin: {name: pattern}`"),
            _ => error!("the plugin `{name}` runs only in its own sidecar")
                .hint(format!("to see what `pattern` would make of the source, pass `--plugin-name {name}`")),
        };
        let error = error.hint("if it is plain Helm or kustomize with options, say so in the setting `plugins`");
        Err(error.into_unavailable().hint(format!("to leave the source unread, pass `--skip-app {application}`")))
    }
}

/// Whether a value file comes from a server, with or without helm-secrets.
fn is_remote(written: &str) -> bool {
    has_scheme(SecretsFile::parse(written).ok().flatten().map_or(written, |file| file.path))
}

/// Argo CD adds its own annotation to each object but a CRD, and fails unless all the others are strings.
fn check_annotations(document: &Document) -> Result<()> {
    let kind = document.field("kind");
    let name = document.field("metadata.name");
    let error = match document.head.dig("metadata.annotations") {
        _ if kind == "CustomResourceDefinition" => return Ok(()),
        Value::Null => return Ok(()),
        Value::Map(annotations) => match annotations.iter().find(|(_, value)| value.as_text().is_none()) {
            None => return Ok(()),
            Some((key, value)) => {
                error!("the annotation `{key}` of the {kind} `{name}` is {}, and not a string", value.describe())
                    .hint("put its value in quotes")
            }
        },
        other => error!("the annotations of the {kind} `{name}` are {}, and not a map", other.describe()),
    };
    Err(error.note("Argo CD fails the whole Application over this"))
}

/// Drops those of the first `count` objects that a later source gives again. Argo CD applies only the last.
fn drop_replaced(output: &mut Output, count: usize, namespace: &str) {
    if count == 0 {
        return;
    }
    let identity = |document: &Document| {
        let group = document.field("apiVersion").rsplit_once('/').map_or("", |(group, _)| group);
        let namespace = Some(document.field("metadata.namespace")).filter(|own| !own.is_empty()).unwrap_or(namespace);
        [group, document.field("kind"), namespace, document.field("metadata.name")].map(String::from)
    };
    let later = output.documents.split_off(count);
    let replacing: FastSet<[String; 4]> = later.iter().map(identity).filter(|[.., name]| !name.is_empty()).collect();

    for replaced in output.documents.extract_if(.., |document| replacing.contains(&identity(document))) {
        let [_, kind, _, name] = identity(&replaced);
        output.warnings.push(warning!("two sources give the {kind} `{name}`, and only the later one counts"));
    }
    output.documents.extend(later);
}

/// The folder that a source's `path` names.
pub fn source_folder(root: &TreePath, path: &str) -> Result<TreePath> {
    if path.starts_with('/') {
        return Err(error!("the source's path `{path}` is absolute").hint("leave out the first slash"));
    }
    let folder = root.join(path)?;
    if folder.is_folder() {
        return Ok(folder);
    }
    let siblings = folder.parent().and_then(|parent| parent.list().ok()).unwrap_or_default();
    Err(error!("the source's path `{path}` is not a folder of `{root}`")
        .suggest(folder.name(), siblings.iter().map(|(name, _)| name)))
}

fn named_tool(blocks: &Map) -> Result<Option<Tool>> {
    let tools = TOOL_BLOCKS.into_iter().zip([Tool::Kustomize, Tool::Helm, Tool::Directory, Tool::Plugin]);
    let named: Vec<_> = tools.filter(|(name, _)| !blocks.dig(name).is_null()).collect();
    if let [(first, _), (second, _), ..] = named[..] {
        return Err(error!("multiple application sources are defined: `{first}` and `{second}`"))
            .hint("keep one block");
    }
    Ok(named.first().map(|(_, tool)| *tool))
}

/// RFC 7386: maps merge, null deletes, and anything else replaces.
fn merge_patch(target: &mut Map, patch: &Map) {
    for (key, value, origin) in patch.entries() {
        match value {
            Value::Null => drop(target.remove(key)),
            Value::Map(inner) => {
                let mut merged = target.get(key).and_then(Value::as_map).cloned().unwrap_or_default();
                merge_patch(&mut merged, inner);
                target.insert_at(key, merged, origin);
            }
            _ => target.insert_at(key, value.clone(), origin),
        }
    }
}
