//! What a team states once, in place of flags: at the top of `pattern.yaml`, or under `pattern:` in
//! `values-global.yaml`. The keys are the same in both.

use super::dimensions::Dimensions;
use super::facts::{Facts, Origin};
use super::{PLUGIN_NAME, ValuesFolder, build_options, scalar_text};
use crate::argocd::StatedPlugin;
use crate::formats::yaml::{self, Dialect, Reader};
use crate::kustomize;
use crate::manifests::{Fields, Strictness};
use crate::model::{
    Code, Diagnostic, HelmVersion, Limits, Map, Result, Span, TreePath, Value, Warnings, error, nearest,
};

/// The file of settings at the top of a repository.
pub const SETTINGS_FILE: &str = "pattern.yaml";

/// Every setting.
pub const KEYS: &[&str] = &[
    "helmVersion",
    "kustomizeBuildOptions",
    "plugins",
    "helmSecrets",
    "mirrors",
    "skipApps",
    "skipRules",
    "roots",
    "clusters",
    "repoURLs",
    "revisions",
    "dimensions",
    "crds",
    "rules",
    "ignore",
    "patches",
    "pinImages",
];
/// These are values like any other: each application reads them from its own layers.
pub const KEYS_OF_ANY_LAYER: [&str; 2] = ["patches", "pinImages"];

/// The settings of one repository.
#[derive(Clone, Default)]
pub struct Settings {
    /// All of them as they are written, each with its place.
    pub written: Map,
    /// Those of [`KEYS_OF_ANY_LAYER`] that stand in `pattern.yaml`. They lie below every values file.
    lowest_layer: Map,
    pub helm_version: Option<HelmVersion>,
    pub build_options: Option<kustomize::Options>,
    /// The repository's own plugins that are one of Argo CD's tools with options.
    pub plugins: Vec<StatedPlugin>,
    /// Argo CD runs Helm through the wrapper of helm-secrets.
    pub has_helm_secrets: bool,
    pub mirrors: Vec<Mirror>,
    pub skipped_apps: Vec<String>,
    /// Of `lint`.
    pub skipped_rules: Vec<String>,
    /// If there are any, they replace the search.
    pub roots: Vec<StatedRoot>,
    pub clusters: Vec<StatedCluster>,
    /// More addresses of this checkout.
    pub repo_urls: Vec<String>,
    /// More branches that mean the working tree.
    pub revisions: Vec<String>,
    pub dimensions: Dimensions,
    /// Files, folders and URLs with CustomResourceDefinitions.
    pub crds: Vec<String>,
    /// The fields that `diff` hides.
    pub ignored_fields: Vec<String>,
}

/// An entry of `mirrors`.
#[derive(Clone)]
pub struct Mirror {
    pub url: String,
    /// A folder of the repository, or another URL.
    pub target: String,
    pub origin: Span,
}

/// An entry of `roots`.
#[derive(Clone)]
pub struct StatedRoot {
    /// Roots with one name, or with none, share an Argo CD.
    pub instance: String,
    pub path: String,
    /// Its `helm`, `kustomize` or `directory` block, as in an Application's source.
    pub tool_blocks: Map,
    pub origin: Span,
}

/// An entry of `clusters`.
#[derive(Clone)]
pub struct StatedCluster {
    pub name: String,
    /// Empty if it is not stated.
    pub server: String,
    pub labels: Map,
    pub annotations: Map,
    /// Its `kubeVersion` and `apiVersions`.
    pub facts: Facts,
}

impl Settings {
    /// Reads both places. A key that stands in both is an error.
    pub fn read(
        root: &TreePath,
        values: Option<&ValuesFolder>,
        limits: &Limits,
        warnings: &mut Warnings,
    ) -> Result<Settings> {
        let in_file = read_file(root, limits)?;
        let in_values = values.and_then(|values| values.global.dig("pattern").as_map()).cloned().unwrap_or_default();

        let mut written = in_file.clone();
        for (key, value, origin) in in_values.entries() {
            if let Some(unknown) = check_setting(&key.lossy(), origin) {
                // A repository may use the key `pattern` for ends of its own. But a slip would drop a setting in silence.
                match nearest(&key.lossy(), KEYS) {
                    Some(_) => return Err(unknown),
                    None => warnings.push(unknown.into_warning()),
                }
            } else if let Some(other) = in_file.origin(key).place() {
                let error = error!("the setting `{key}` stands in two places").at_span(origin);
                return Err(error.note(format!("the other is {other}")).hint("keep one of them"));
            } else {
                written.insert_at(key, value.clone(), origin);
            }
        }

        let mut lowest_layer = in_file;
        lowest_layer.retain(|key, _| KEYS_OF_ANY_LAYER.iter().any(|known| key == known));
        Ok(Settings { lowest_layer, ..Settings::of(written)? })
    }

    /// An application's values, with the settings of `pattern.yaml` that any layer can hold beneath them.
    pub fn beneath(&self, values: &Map) -> Map {
        let mut all = Map::new();
        if !self.lowest_layer.is_empty() {
            all.insert("pattern", self.lowest_layer.clone());
        }
        crate::values::merge(&mut all, values);
        all
    }

    fn of(written: Map) -> Result<Settings> {
        Fields::read(&written.clone().into(), Strictness::Pruned, |fields| {
            let invalid = |key: &str, problem: &str| error!("{problem}").at_span(written.origin(key));
            let helm_version = fields.value("helmVersion").map(|version| scalar_text(version).parse());
            let options =
                fields.optional_text("kustomizeBuildOptions")?.map(|text| build_options::parse(&text.lossy()));

            Ok(Settings {
                helm_version: helm_version.transpose().map_err(|problem| invalid("helmVersion", problem))?,
                build_options: options.transpose().map_err(|problem| invalid("kustomizeBuildOptions", &problem))?,
                plugins: fields.map("plugins")?.entries().map(read_plugin).collect::<Result<_>>()?,
                has_helm_secrets: fields.flag("helmSecrets")?,
                mirrors: read_mirrors(fields)?,
                skipped_apps: fields.strings("skipApps")?,
                skipped_rules: fields.strings("skipRules")?,
                roots: read_roots(written.dig("roots"), written.origin("roots"))?,
                clusters: fields.map("clusters")?.entries().map(read_cluster).collect::<Result<_>>()?,
                repo_urls: fields.strings("repoURLs")?,
                revisions: fields.strings("revisions")?,
                dimensions: Dimensions::read(&fields.map("dimensions")?)?,
                crds: fields.strings("crds")?,
                ignored_fields: fields.strings("ignore")?,
                lowest_layer: Map::new(),
                written: written.clone(),
            })
        })
    }
}

/// The error for a key that is no setting.
pub fn check_setting(key: &str, origin: Span) -> Option<Diagnostic> {
    if KEYS.contains(&key) {
        return None;
    }
    let error = error!("there is no setting `{key}`").with_code(Code::UnknownSetting).at_span(origin);
    Some(error.suggest(key, KEYS).note(format!("the settings are {}", KEYS.join(", "))))
}

fn read_file(root: &TreePath, limits: &Limits) -> Result<Map> {
    let file = root.join(SETTINGS_FILE)?;
    if !file.is_file() {
        return Ok(Map::new());
    }

    let source = yaml::as_plain_utf8(&file.source()?)?;
    let mut documents = Reader::new(Dialect::Kubernetes, limits).all_in(&source)?;
    documents.retain(|document| !document.value.is_null());
    // With a `kind` it is somebody's manifest, such as the `Pattern` object of the patterns operator.
    if documents.iter().any(|document| document.value.get("kind").is_some()) {
        return Ok(Map::new());
    }

    let at = |start: usize| source.place(start..start + 1);
    match &documents[..] {
        [] => Ok(Map::new()),
        [yaml::Document { value: Value::Map(settings), .. }] => {
            let unknown = settings.entries().find_map(|(key, _, origin)| check_setting(&key.lossy(), origin));
            match unknown {
                Some(error) if settings.contains("pattern") => {
                    Err(error.hint("here the settings stand at the top, with no `pattern:` above them"))
                }
                Some(error) => Err(error),
                None => Ok(settings.clone()),
            }
        }
        [only] => Err(error!("`{file}` must hold a map, not {}", only.value.describe()).at(at(only.start))),
        [_, second, ..] => Err(error!("`{file}` must be one document").at(at(second.start)).hint("remove the `---`")),
    }
}

fn read_mirrors(fields: &Fields<'_>) -> Result<Vec<Mirror>> {
    let written = fields.map("mirrors")?;
    let mut mirrors = Vec::new();
    for (url, target) in fields.pairs("mirrors")? {
        if !target.is_empty() {
            mirrors.push(Mirror { origin: written.origin(&url), url: url.to_string(), target: target.to_string() });
        }
    }
    Ok(mirrors)
}

fn read_roots(roots: &Value, origin: Span) -> Result<Vec<StatedRoot>> {
    if !roots.is_null() && roots.as_list().is_none() {
        return Err(error!("`roots` must be a list, not {}", roots.describe())
            .at_span(origin)
            .hint("write `roots: [PATH]`"));
    }

    let read = |entry: &Value| {
        if let Some(path) = entry.as_str() {
            return Ok(StatedRoot { instance: String::new(), path: path.to_owned(), tool_blocks: Map::new(), origin });
        }
        Fields::read(entry, Strictness::KnownKeys, |fields| {
            let tool_blocks = tool_blocks(fields);
            let path = fields.string("path")?;
            Ok(StatedRoot { instance: fields.string("name")?, path, tool_blocks, origin: fields.origin_of("path") })
        })
    };
    let with_path = |root: StatedRoot| match root.path.is_empty() {
        true => Err(error!("a root needs a `path`").at_span(root.origin).hint("write `path: .` for the top folder")),
        false => Ok(root),
    };
    roots.items().iter().map(|entry| read(entry).map_err(|error| error.at_span(origin)).and_then(with_path)).collect()
}

fn read_plugin((name, entry, origin): (&crate::model::Text, &Value, Span)) -> Result<StatedPlugin> {
    if *name == PLUGIN_NAME {
        return Err(error!("`{PLUGIN_NAME}` is our own plugin, and needs no entry in `plugins`").at_span(origin));
    }
    let read = |fields: &Fields<'_>| {
        let mut plugin = StatedPlugin::new(&name.lossy(), tool_blocks(fields), origin)?;
        plugin.has_helm_secrets = fields.flag("helmSecrets")?;
        if let Some(text) = fields.optional_text("kustomizeBuildOptions")? {
            let options = build_options::parse(&text.lossy());
            plugin.build_options = Some(
                options.map_err(|problem| error!("{problem}").at_span(fields.origin_of("kustomizeBuildOptions")))?,
            );
        }
        Ok(plugin)
    };
    Fields::read(entry, Strictness::KnownKeys, read).map_err(|error| error.at_span(origin))
}

/// The `helm`, `kustomize` and `directory` blocks of an entry, as an Application's source has them.
fn tool_blocks(fields: &Fields<'_>) -> Map {
    let mut blocks = Map::new();
    for key in ["helm", "kustomize", "directory"] {
        if let Some(block) = fields.value(key) {
            blocks.insert_at(key, block.clone(), fields.origin_of(key));
        }
    }
    blocks
}

fn read_cluster((name, entry, origin): (&crate::model::Text, &Value, Span)) -> Result<StatedCluster> {
    let read = |fields: &Fields<'_>| {
        let mut facts = Facts::default();
        if let Some(Value::Float(_)) = fields.value("kubeVersion") {
            let error = error!("`kubeVersion` is read as a number, and 1.30 would become 1.3");
            return Err(error.at_span(fields.origin_of("kubeVersion")).hint("put it in quotes"));
        }
        for fact in ["kubeVersion", "apiVersions"] {
            if let Some(value) = fields.value(fact) {
                facts.set(fact, value, Origin::File(fields.origin_of(fact)))?;
            }
        }
        Ok(StatedCluster {
            name: name.to_string(),
            server: fields.string("server")?.trim_end_matches('/').to_owned(),
            labels: fields.pairs("labels")?.into_iter().collect(),
            annotations: fields.pairs("annotations")?.into_iter().collect(),
            facts,
        })
    };
    Fields::read(entry, Strictness::KnownKeys, read).map_err(|error| error.at_span(origin))
}
