//! The parts of an Application that decide what is rendered.

use crate::formats::semver::Constraint;
use crate::manifests::{Fields, Strictness};
use crate::model::{Error, Map, OrderedMap, Result, Value, error};

pub const IN_CLUSTER_NAME: &str = "in-cluster";
pub const IN_CLUSTER_SERVER: &str = "https://kubernetes.default.svc";

/// An ApplicationSet counts as one too, whose objects are the Applications that it generates.
#[derive(Clone, Default)]
pub struct Application {
    /// Its `metadata.name`.
    pub name: String,
    /// Where the Application itself lives; empty if it does not say.
    pub namespace: String,
    /// Whether that is another namespace than its Argo CD's own.
    pub is_outside: bool,
    pub project: String,
    pub destination: Destination,
    /// The whole object.
    pub object: Value,
}

#[derive(Clone, Default, PartialEq)]
pub struct Destination {
    pub name: String,
    pub server: String,
    pub namespace: String,
}

impl Destination {
    pub fn read(fields: &Fields<'_>) -> Result<Destination> {
        let server = fields.string("server")?.trim_end_matches('/').to_owned();
        Ok(Destination { name: fields.string("name")?, server, namespace: fields.string("namespace")? })
    }

    /// The cluster that Argo CD runs in.
    pub fn is_local(&self) -> bool {
        if !self.name.is_empty() {
            return self.name == IN_CLUSTER_NAME;
        }
        let server = self.server.strip_suffix(":443").unwrap_or(&self.server);
        server.strip_suffix(".cluster.local").unwrap_or(server) == IN_CLUSTER_SERVER
    }

    /// Fails where Argo CD would not know which cluster is meant.
    pub fn check(&self) -> Result<()> {
        match (self.name.is_empty(), self.server.is_empty()) {
            (true, true) => Err(error!("the destination has neither a `name` nor a `server`")
                .hint(format!("write `server: {IN_CLUSTER_SERVER}` for the cluster that Argo CD runs on"))),
            (false, false) => Err(error!("the destination has both a `name` and a `server`").hint("keep one of them")),
            _ => Ok(()),
        }
    }

    pub fn is_same_cluster(&self, other: &Destination) -> bool {
        let is_equal = |one: &str, other: &str| !one.is_empty() && one == other;
        is_equal(&self.name, &other.name) || is_equal(&self.server, &other.server)
    }
}

impl Application {
    pub fn is_kind(object: &Value, kind: &str) -> bool {
        object.dig("kind").as_str() == Some(kind)
            && object.dig("apiVersion").as_str().is_some_and(|version| version.starts_with("argoproj.io/"))
    }

    /// Whether the object is an Application or an ApplicationSet.
    pub fn is_one(object: &Value) -> bool {
        Application::is_kind(object, "Application") || Application::is_kind(object, "ApplicationSet")
    }

    /// An Application of which nothing but the name is known.
    pub fn named(name: &str) -> Application {
        Application { name: name.to_owned(), ..Application::default() }
    }

    pub fn is_set(&self) -> bool {
        Application::is_kind(&self.object, "ApplicationSet")
    }

    /// What Argo CD calls it in `ARGOCD_APP_NAME`, and in the name of its override file.
    pub fn instance_name(&self) -> String {
        if self.is_outside { format!("{}_{}", self.namespace, self.name) } else { self.name.clone() }
    }

    /// Its sources as they are written, unchecked. For an ApplicationSet they are those of its template.
    pub fn written_sources(&self) -> &[Value] {
        let spec = self.object.dig(if self.is_set() { "spec.template.spec" } else { "spec" });
        // The hydrator takes the place of any other source, and renders this one.
        if let Some(dry) = spec.dig("sourceHydrator").get("drySource") {
            return std::slice::from_ref(dry);
        }
        match (spec.dig("sources").items(), spec.dig("source")) {
            ([], Value::Null) => &[],
            ([], only) => std::slice::from_ref(only),
            (several, _) => several,
        }
    }

    pub fn read(object: Value) -> Result<Application> {
        let metadata = |fields: &Fields<'_>| Ok((fields.string("name")?, fields.string("namespace")?));
        let (name, namespace) = Fields::read(object.dig("metadata"), Strictness::Pruned, metadata)?;
        if name.is_empty() {
            return Err(error!("an Application or ApplicationSet has no `metadata.name`"));
        }
        if Application::is_kind(&object, "ApplicationSet") {
            let destination = Destination { name: IN_CLUSTER_NAME.into(), ..Destination::default() };
            return Ok(Application { name, namespace, destination, object, ..Application::default() });
        }
        let spec =
            |fields: &Fields<'_>| Ok((fields.string("project")?, fields.child("destination", Destination::read)?));
        let (project, destination) = Fields::read(object.dig("spec"), Strictness::Pruned, spec)
            .map_err(|error| error.within(format!("application `{name}`")))?;
        let destination = destination.unwrap_or_default();
        Ok(Application { name, namespace, is_outside: false, project, destination, object })
    }

    /// Every source, with whether it renders anything: one of several may be there only to be referred to.
    pub(super) fn sources(&self) -> Result<Vec<(Source, bool)>> {
        // It takes the place of any other source.
        if !self.object.dig("spec.sourceHydrator").is_null() {
            return Err(error!("`sourceHydrator` is not supported")
                .into_unavailable()
                .hint("render its `drySource` as `spec.source`"));
        }
        let several = self.object.dig("spec.sources").items();
        if several.is_empty() {
            return match self.object.dig("spec.source") {
                Value::Null => Err(error!("the Application has neither `source` nor `sources`")),
                source => Ok(vec![(Source::read(source)?, true)]),
            };
        }

        let sources: Vec<Source> = several.iter().map(Source::read).collect::<Result<_>>()?;
        check_references(&sources)?;
        let with_use = |source: Source| {
            let renders = !source.path.is_empty() || !source.chart.is_empty();
            (source, renders)
        };
        Ok(sources.into_iter().map(with_use).collect())
    }
}

/// Holds the `ref` names of several sources, and the files that start with one, to Argo CD's rules.
fn check_references(sources: &[Source]) -> Result<()> {
    let mut named = OrderedMap::default();
    for source in sources.iter().filter(|source| !source.reference.is_empty()) {
        let name = &source.reference;
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')) {
            return Err(error!("the `ref` `{name}` may hold only letters, digits, `_` and `-`"));
        }
        if named.insert(format!("${name}"), source).is_some() {
            return Err(error!("two sources have the `ref` `{name}`").hint("give each its own name"));
        }
    }

    for helm in sources.iter().filter_map(|source| source.blocks.dig("helm").as_map()) {
        let value_files = helm.dig("valueFiles").items().iter().map(|path| (path, helm.origin("valueFiles")));
        let parameters = helm.dig("fileParameters").items().iter();
        for (path, origin) in
            value_files.chain(parameters.map(|entry| (entry.dig("path"), helm.origin("fileParameters"))))
        {
            let Some(path) = path.as_str().filter(|path| path.starts_with('$')) else { continue };
            let first = path.split('/').next().unwrap_or(path);
            let error = match named.get(first) {
                Some(source) if source.chart.is_empty() => continue,
                Some(_) => error!("`{first}` is a chart, and Argo CD reads such files only from a git repository"),
                None if first.contains("ARGOCD_") => error!("among several sources, `{first}` is taken for a `ref`")
                    .hint(format!("write `./{path}` to have the variable put in")),
                None => error!("no source has the `ref` that `{first}` names").suggest(first, named.keys()),
            };
            return Err(error.at_span(origin));
        }
    }
    Ok(())
}

pub(super) struct Source {
    pub url: String,
    pub revision: String,
    pub path: String,
    pub chart: String,
    /// The name under which other sources find this one's files.
    pub reference: String,
    /// Those of `helm`, `kustomize`, `directory` and `plugin` that say anything.
    pub blocks: Map,
}

pub(super) const TOOL_BLOCKS: [&str; 4] = ["kustomize", "helm", "directory", "plugin"];

impl Source {
    /// The repository and the name of its chart, if it is one. After `oci://` Argo CD takes the address for the whole
    /// name of the chart, and does not look at `chart`.
    pub fn packaged_chart(&self) -> Option<(&str, &str)> {
        match self.url.strip_prefix("oci://") {
            Some(address) if matches!(&*self.path, "" | "." | "./") => address.trim_end_matches('/').rsplit_once('/'),
            Some(_) => None,
            None => (!self.chart.is_empty()).then_some((&self.url, &self.chart)),
        }
    }

    /// Adds what may be behind a failure to get the chart of an `oci://` address.
    pub fn explain_oci(&self, error: Error) -> Error {
        match self.packaged_chart().filter(|_| self.url.starts_with("oci://")) {
            // It may be an artifact of another type, which Argo CD reads and we do not.
            Some(_) if self.chart.is_empty() => error.into_unavailable(),
            Some((_, name)) if name != self.chart => error
                .note("with `oci://` in `repoURL`, Argo CD does not look at `chart`")
                .hint(format!("leave out `oci://`, or end `repoURL` with `/{}`", self.chart)),
            _ => error,
        }
    }

    fn read(source: &Value) -> Result<Source> {
        Fields::read(source, Strictness::Pruned, |fields| {
            let mut blocks = Map::new();
            for name in TOOL_BLOCKS {
                let block = fields.map(name)?;
                if !is_zero(&block, name) || (name == "plugin" && fields.value(name).is_some()) {
                    blocks.insert(name, block);
                }
            }
            refuse_tag_prefix(fields)?;
            Ok(Source {
                url: fields.string("repoURL")?,
                revision: fields.string("targetRevision")?,
                path: fields.string("path")?,
                chart: fields.string("chart")?,
                reference: fields.string("ref")?,
                blocks,
            })
        })
    }
}

/// Fails if `tagPrefix` would decide the revision. Argo CD passes over it for a chart, a branch or a commit.
fn refuse_tag_prefix(source: &Fields<'_>) -> Result<()> {
    let prefix = source.string("tagPrefix")?;
    let revision = source.string("targetRevision")?;
    if prefix.is_empty() || !source.string("chart")?.is_empty() || Constraint::parse(&revision).is_err() {
        return Ok(());
    }
    Err(error!("`tagPrefix` is not supported")
        .into_unavailable()
        .at_span(source.origin_of("tagPrefix"))
        .hint(format!("name the whole tag in `targetRevision`, such as `{prefix}1.2.3`")))
}

/// Argo CD drops a `kustomize` block that has only these switches, as it drops an empty one.
const KUSTOMIZE_SWITCHES: [&str; 5] = [
    "forceCommonLabels",
    "forceCommonAnnotations",
    "commonAnnotationsEnvsubst",
    "labelWithoutSelector",
    "labelIncludeTemplates",
];

/// Whether the block named `name` says nothing, so that it chooses no tool.
fn is_zero(block: &Map, name: &str) -> bool {
    block.iter().all(|(key, value)| match value {
        Value::Null | Value::Bool(false) => true,
        Value::Bool(true) => name == "kustomize" && KUSTOMIZE_SWITCHES.iter().any(|switch| key == switch),
        Value::Str(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        // Argo CD holds these values as bytes, of which even `{}` has two.
        Value::Map(_) if *key == "valuesObject" => false,
        Value::Map(inner) => inner.is_empty() || (*key == "jsonnet" && is_zero(inner, "jsonnet")),
        _ => false,
    })
}
