//! A root: what somebody applies by hand to set an Argo CD going.

use std::sync::Arc;

use crate::argocd::{Application, IN_CLUSTER_SERVER, Tool};
use crate::fleet::settings::StatedRoot;
use crate::fleet::{App, PLUGIN_NAME, Repository, Role};
use crate::formats::yaml;
use crate::model::{Annotate, Map, Result, Source, TreePath, Value, error, paths};

/// The address by which a root's source names this checkout. No real repository has it.
pub(in crate::fleet) const THIS_CHECKOUT: &str = "https://this-checkout.invalid/";
/// The namespace of a root chart's release.
const CHART_NAMESPACE: &str = "argocd";

/// A file, a folder, a kustomization or a chart that yields Applications.
#[derive(Clone)]
pub struct Root {
    /// The root, described as an application so that it is rendered like one.
    pub(super) app: App,
    /// From the repository's root.
    pub(super) path: String,
    /// The Argo CD that it is known to belong to. Empty if nothing tells.
    pub(super) instance: String,
    /// It is rendered for its own sake, and need not lead to any Application.
    pub(super) may_hold_none: bool,
}

impl Root {
    fn new(name: String, path: &str, source: Map, namespace: &str) -> Root {
        let release =
            paths::base(path).to_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "-");
        let release = Some(release.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("root");

        let source = source.with("repoURL", THIS_CHECKOUT);
        let application = application(release, namespace, source);
        let app = App { name, role: Role::Root, ..App::new(application) };
        Root { app, path: path.to_owned(), instance: String::new(), may_hold_none: false }
    }

    /// A file of manifests. `path` says where it lies in the repository, if it does.
    pub fn of_file(source: &Arc<Source>, path: Option<&str>) -> Result<Root> {
        let name = path.unwrap_or(&source.name);
        let mut root = Root::new(name.to_owned(), name, Map::new(), "");
        root.app.application = match path {
            Some(path) => {
                let only_this = Map::new().with("include", escape_glob(paths::base(path)));
                let source = Map::new().with("repoURL", THIS_CHECKOUT).with("path", paths::dir(path));
                application("root", "", source.with("directory", only_this))
            }
            None => Application::named("root"),
        };
        root.app.file = Some(yaml::as_kubectl_reads(source)?);
        Ok(root)
    }

    /// A folder of the repository, rendered by the tool that Argo CD would choose or that `tool_blocks` name.
    pub fn of_folder(folder: &TreePath, tool_blocks: Map) -> Result<Root> {
        let path = if folder.path().is_empty() { "." } else { folder.path() };
        let value_files: Vec<&str> =
            tool_blocks.dig("helm.valueFiles").items().iter().filter_map(Value::as_str).collect();
        let name =
            if value_files.is_empty() { path.to_owned() } else { format!("{path} with {}", value_files.join(", ")) };

        let is_chart = tool_blocks.contains("helm") || Tool::detect(folder)? == Tool::Helm;
        Ok(Root::new(name, path, tool_blocks.with("path", path), if is_chart { CHART_NAMESPACE } else { "" }))
    }

    /// A folder that our plugin renders, with no pattern's values.
    pub fn for_plugin(path: &str) -> Root {
        let parameter = |name: &str, value: &str| Value::from(Map::new().with("name", name).with("string", value));
        let parameters = vec![parameter("standalone", "true"), parameter("releaseName", "release-name")];
        let plugin = Map::new().with("name", PLUGIN_NAME).with("parameters", parameters);
        let root = Root::new(path.to_owned(), path, Map::new().with("path", path).with("plugin", plugin), "default");
        Root { may_hold_none: true, ..root }
    }

    /// An entry of the setting `roots`.
    pub(super) fn stated(stated: &StatedRoot, repository: &Repository) -> Result<Root> {
        let found = repository.root.join(&stated.path).at_span(stated.origin)?;
        let root = if found.is_folder() {
            Root::of_folder(&found, stated.tool_blocks.clone())?
        } else if !found.exists() {
            let siblings = found.parent().and_then(|parent| parent.list().ok()).unwrap_or_default();
            let error = error!("the root `{}` does not exist", stated.path).at_span(stated.origin);
            return Err(error.suggest(found.name(), siblings.iter().map(|(name, _)| name)));
        } else if let Some(block) = stated.tool_blocks.keys().next() {
            let error = error!("the root `{}` is a file, so `{block}` means nothing for it", stated.path);
            return Err(error.at_span(stated.origin).hint("name the folder of the chart or kustomization"));
        } else {
            Root::of_file(&found.source()?, Some(found.path()))?
        };
        Ok(Root { instance: stated.instance.clone(), ..root })
    }
}

/// An Application for Argo CD's own cluster.
fn application(name: &str, namespace: &str, source: Map) -> Application {
    let mut application = Application::named(name);
    application.destination.server = IN_CLUSTER_SERVER.into();
    application.destination.namespace = namespace.into();
    application.project = "default".into();
    application.object = Map::new().with("spec", Map::new().with("source", source)).into();
    application
}

fn escape_glob(name: &str) -> String {
    name.chars()
        .flat_map(|character| "*?[]{}\\".contains(character).then_some('\\').into_iter().chain([character]))
        .collect()
}
