//! `unused-file`: a values file that no cluster loads, and why none does.

use super::places::View;
use super::{Finding, Rule};
use crate::fleet::facts::{Origin, PLATFORMS};
use crate::fleet::{Cluster, LayerNames, Repository, ValuesFolder};
use crate::model::{Error, FastSet, Kind, Map, OrderedMap, Result, TreePath, Value, error, nearest, paths};
use crate::values::Layer;

/// The facts that the names of layers are made of, beside the group and the cluster's own name.
const PLATFORM: &str = "clusterPlatform";
const VERSION: &str = "clusterVersion";

#[derive(Default)]
pub struct Usage {
    /// The repository's files that were read or looked for, for each kind of cluster.
    wanted: OrderedMap<ClusterKind, Wanted>,
    /// The values files that were read, with the defaults of the repository's own charts.
    written: OrderedMap<TreePath, ()>,
    /// What the lists of value files say, since an application that goes unread may load one.
    listed: FastSet<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ClusterKind {
    group: String,
    /// The platform and the version, each with whether it is made up.
    facts: [(String, bool); 2],
}

struct Wanted {
    /// One of the clusters.
    cluster: String,
    files: OrderedMap<TreePath, ()>,
}

/// A cluster that would load a file: one of the fleet, with other facts.
#[derive(PartialEq)]
pub struct PossibleCluster {
    pub like: String,
    pub facts: Vec<(&'static str, String)>,
    /// The path that it would look for.
    path: String,
    /// Whether the facts that it differs in were made up, so that the real cluster may well be this one.
    is_open: bool,
}

impl PossibleCluster {
    pub fn name(&self) -> String {
        let facts: Vec<&str> = self.facts.iter().map(|(_, text)| text.as_str()).collect();
        format!("{} on {}", self.like, facts.join(" "))
    }
}

impl ClusterKind {
    fn of(cluster: &Cluster) -> ClusterKind {
        let is_made_up = |name| cluster.facts.get(name).is_some_and(|fact| matches!(fact.origin, Origin::MadeUp(_)));
        let facts = [PLATFORM, VERSION].map(|name| (cluster.facts.text(name).to_owned(), is_made_up(name)));
        ClusterKind { group: cluster.group.clone(), facts }
    }
}

/// The path of the plain file that a Jinja layer belongs to.
fn plain(path: &str) -> &str {
    path.strip_suffix(".j2").unwrap_or(path)
}

/// Equal for paths that differ only in the case of letters, in `_` for `-`, or in `.yml`.
fn blurred(path: &str) -> String {
    let path = plain(path).to_lowercase().replace('_', "-");
    paths::yaml_stem(&path).unwrap_or(&path).to_owned()
}

/// As in `4.20`.
fn version_in(name: &str) -> Option<&str> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    name.split('-').find(|part| part.split_once('.').is_some_and(|(major, minor)| is_number(major) && is_number(minor)))
}

impl Usage {
    fn wanted_by(&mut self, cluster: &Cluster) -> &mut OrderedMap<TreePath, ()> {
        let new = || Wanted { cluster: cluster.name.clone(), files: OrderedMap::default() };
        &mut self.wanted.entry(ClusterKind::of(cluster)).or_insert_with(new).files
    }

    /// The standard layers, which are known even if nothing renders.
    pub fn note_layers(&mut self, repository: &Repository, cluster: &Cluster) -> Result<()> {
        let Some(values) = &repository.values else { return Ok(()) };
        let dimensions = repository.settings.dimensions.layer_names(&cluster.facts.labels());
        for path in values.layer_files(&LayerNames::of(&cluster.group, &cluster.facts, &dimensions)) {
            self.wanted_by(cluster).insert(repository.root.join(&path)?, ());
        }
        Ok(())
    }

    pub fn note(&mut self, view: &View<'_>) {
        let root = &view.linter.repository.root;
        for rendered in &view.render.applications {
            for layer in rendered.stacks().flat_map(|stack| &stack.layers) {
                let (Layer::File { file, .. } | Layer::Absent(file)) = layer else { continue };
                if file.below(root).is_some() {
                    self.wanted_by(&view.render.cluster).insert(file.clone(), ());
                    if file.is_file() {
                        self.written.insert(file.clone(), ());
                    }
                }
            }
            let defaults = view.own_folders(rendered).into_iter().filter_map(|folder| folder.join("values.yaml").ok());
            self.written.extend(defaults.filter(TreePath::is_file).map(|file| (file, ())));
        }
        self.note_lists(&view.values.clone().into());
    }

    fn note_lists(&mut self, value: &Value) {
        value.items().iter().for_each(|item| self.note_lists(item));
        for (key, inner) in value.as_map().into_iter().flat_map(Map::iter) {
            let paths = inner.items().iter().filter_map(Value::as_str).filter(|_| key.ends_with(b"Files"));
            self.listed
                .extend(paths.map(|path| path.trim_start_matches("$patternref").trim_start_matches('/').to_owned()));
            self.note_lists(inner);
        }
    }

    pub fn add(&mut self, other: Usage) {
        for (cluster_kind, Wanted { cluster, files }) in other.wanted {
            self.wanted
                .entry(cluster_kind)
                .or_insert(Wanted { cluster, files: OrderedMap::default() })
                .files
                .extend(files);
        }
        self.written.extend(other.written);
        self.listed.extend(other.listed);
    }

    pub fn written(&self) -> impl Iterator<Item = &TreePath> {
        self.written.keys()
    }

    /// Whether any cluster has loaded the file.
    pub fn is_loaded(&self, file: &TreePath) -> bool {
        self.written.contains_key(file)
    }

    fn all_wanted(&self) -> impl Iterator<Item = &TreePath> {
        self.wanted.values().flat_map(|wanted| wanted.files.keys())
    }

    /// The files that look like layers, in the folders where layers are looked for, and that nothing has loaded.
    pub fn candidates(&self, repository: &Repository, layout: &ValuesFolder) -> Result<Vec<TreePath>> {
        let mut folders = OrderedMap::<TreePath, ()>::default();
        let variants = layout.folder.join("variants")?;
        for (name, kind) in if variants.is_folder() { variants.list()? } else { Vec::new() } {
            folders.insert(variants.enter(&name, kind)?, ());
        }
        let parents = self.all_wanted().filter_map(TreePath::parent);
        folders.extend(
            [repository.root.clone(), layout.folder.clone()].into_iter().chain(parents).map(|folder| (folder, ())),
        );
        let wanted: FastSet<&str> = self.all_wanted().map(TreePath::path).collect();
        let blurred_wanted: FastSet<String> = wanted.iter().map(|path| blurred(path)).collect();
        // A declared stage or region may have its file before it has a cluster.
        let dimensions = repository.settings.dimensions.all_layer_names();
        let declared: FastSet<String> = dimensions.map(|layer| layout.dimension_file(&layer)[1..].to_owned()).collect();
        let mut candidates = Vec::new();
        for folder in folders.keys() {
            // A chart may keep values for its tests.
            let is_chart = *folder != repository.root && folder.join("Chart.yaml")?.exists();
            for (name, kind) in folder.list().unwrap_or_default().into_iter().filter(|(_, kind)| *kind == Kind::File) {
                let file = folder.enter(&name, kind)?;
                let bare = blurred(&name);
                let is_yaml = bare.len() < plain(&name).len();
                // Validated Patterns load `values-secret*.yaml` into Vault, from the laptop.
                let looks_like_layer = bare.starts_with("values-") && !bare.starts_with("values-secret") && !is_chart;
                let is_loaded = wanted.contains(plain(file.path()))
                    || wanted.contains(file.path())
                    || declared.contains(plain(file.path()))
                    || file.path() == &layout.global_file()[1..];
                if is_yaml && !is_loaded && (looks_like_layer || blurred_wanted.contains(&blurred(file.path()))) {
                    candidates.push(file);
                }
            }
        }
        Ok(candidates)
    }

    /// The clusters that would look for this file, or for one that is all but named like it.
    fn seekers(&self, file: &TreePath) -> Vec<PossibleCluster> {
        let bare = blurred(file.path());
        let mut seekers = Vec::new();
        let named_version = version_in(bare.rsplit('/').next().unwrap_or_default());
        let named_platforms = PLATFORMS.into_iter().filter(|platform| bare.contains(&platform.to_lowercase()));
        for (cluster_kind, wanted) in &self.wanted {
            let [(own_platform, _), (own_version, _)] = &cluster_kind.facts;
            for platform in std::iter::once(own_platform.as_str()).chain(named_platforms.clone()) {
                let version = named_version.unwrap_or(own_version);
                let with_facts = |path: &str| {
                    let changes = [(own_platform, platform), (own_version, version)]
                        .into_iter()
                        .filter(|(own, _)| !own.is_empty());
                    changes.fold(path.to_owned(), |path, (own, other)| path.replace(own, other))
                };
                let mut paths = wanted.files.keys().map(|file| with_facts(file.path()));
                let Some(path) = paths.find(|path| blurred(path) == bare) else { continue };
                let all = [(PLATFORM, platform), (VERSION, version)].into_iter().zip(&cluster_kind.facts);
                let differing: Vec<_> = all.filter(|((_, other), (own, _))| other != own).collect();
                let is_open = differing.iter().all(|(_, (_, is_made_up))| *is_made_up);
                let facts = differing.iter().map(|((name, text), _)| (*name, text.to_string())).collect();
                seekers.push(PossibleCluster { like: wanted.cluster.clone(), facts, path, is_open });
                break;
            }
        }
        seekers
    }

    /// Where a cluster's platform or version is made up, a file for another one describes a cluster worth checking.
    pub fn possible_clusters(&self, candidates: &[TreePath]) -> Vec<PossibleCluster> {
        let mut all: Vec<PossibleCluster> = Vec::new();
        for file in candidates {
            for one in self.seekers(file).into_iter().filter(|one| one.is_open && one.path == plain(file.path())) {
                let is_new = all.iter().all(|known| (&known.like, &known.facts) != (&one.like, &one.facts));
                if is_new {
                    all.push(one);
                }
            }
        }
        all
    }

    /// With gaps, only files whose name is all but a wanted one.
    pub fn unused(&self, repository: &Repository, candidates: &[TreePath], has_gaps: bool) -> Vec<Finding> {
        let finding = |file: &TreePath| {
            let report =
                error!("no cluster loads `{}`", file.path()).at(file.source().ok().map(|source| source.place(0..0)));
            let path = plain(file.path());
            let seekers = self.seekers(file);
            let report = match seekers.iter().find(|one| one.facts.is_empty()).or(seekers.first()) {
                _ if self.listed.contains(path) || seekers.iter().any(|one| one.is_open && one.path == path) => {
                    return None;
                }
                _ if self.all_wanted().any(|wanted| wanted.path() == path) => return None,
                Some(seeker) if seeker.path != path => misspelt(report, file, &seeker.path),
                None if !path.ends_with(".yaml") => {
                    misspelt(report, file, &format!("{}.yaml", path.rsplit_once('.')?.0))
                }
                _ if has_gaps => return None,
                Some(seeker) => {
                    let facts: Vec<String> =
                        seeker.facts.iter().map(|(name, text)| format!("`{name}: {text}`")).collect();
                    (report.note(format!(
                        "it is for a cluster with {}, and the fleet has no such one",
                        facts.join(" and ")
                    )))
                    .hint("correct the facts of the cluster that it is meant for, or remove the file")
                }
                None => self.unnamed(report, repository, file),
            };
            Some(Rule::UnusedFile.warning(report))
        };
        candidates.iter().filter_map(finding).collect()
    }

    /// For a file that is named after no platform, version or cluster.
    fn unnamed(&self, report: Error, repository: &Repository, file: &TreePath) -> Error {
        let middle =
            |file: &TreePath| Some(plain(file.name()).strip_prefix("values-")?.strip_suffix(".yaml")?.to_owned());
        let own = middle(file).unwrap_or_default();
        let values = repository.helm.values_file(file).unwrap_or_default();
        let absent = self.all_wanted().filter(|wanted| !wanted.exists() && wanted.parent() == file.parent());
        let elsewhere = self.all_wanted().find(|wanted| wanted.name() == plain(file.name()));
        let known = absent.filter_map(middle).chain(PLATFORMS.map(String::from));
        match (values.dig("clusterGroup.name").as_str(), elsewhere, nearest(&own, known)) {
            (_, Some(wanted), _) => report.note(format!("clusters look for `{}`", wanted.path())).hint("move it there, or merge the two"),
            (Some(group), ..) if group == own => (report.note(format!("no cluster of the fleet is in the group `{group}`")))
                .hint(format!("add a file to `clusters/` with `clusterGroup: {group}`, or remove this one")),
            (Some(group), ..) => (report.note(format!("it sets `clusterGroup.name` to `{group}`, whose file is `values-{group}.yaml`")))
                .hint("make the two names agree, or remove the file"),
            (_, _, Some(near)) if near != own => report.hint(format!("did you mean `values-{near}.yaml`?")),
            _ => (report.note("its name is made of no cluster's group, platform, version or name"))
                .hint("list it in `sharedValueFiles` or an application's `extraValueFiles`, add the cluster that it is for to `clusters/`, or remove it"),
        }
    }
}

fn misspelt(report: Error, file: &TreePath, wanted: &str) -> Error {
    let own = plain(file.name());
    let name = wanted.rsplit('/').next().unwrap_or_default();
    let stem = |name: &str| name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned();
    let cause = match stem(own) == stem(name) {
        true => format!("the ending must be `.{}`", name.rsplit('.').next().unwrap_or_default()),
        false if stem(own).eq_ignore_ascii_case(&stem(name)) => "the case of its letters must match".into(),
        false => "the name must match exactly".into(),
    };
    let ending = &file.name()[own.len()..];
    report.note(format!("clusters look for `{name}`: {cause}")).hint(format!("rename it to `{name}{ending}`"))
}
