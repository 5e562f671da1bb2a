//! One cluster's render as the cluster would hold it: each object with its namespace, and the API server that judges it.
//!
//! `lint` and `diff` both start from an [`Inventory`]. Most objects of a fleet are the same on many clusters, so the
//! [`Examiner`] parses and judges each text once.

mod makers;
pub mod pods;
pub mod projects;
pub mod references;
pub mod rules;
pub mod sync;

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, OnceLock};

use data_encoding::BASE64;

use crate::fleet::facts::Origin;
use crate::fleet::{AppRender, ClusterRender, Repository};
use crate::kube::{ApiServer, Cause, Current, Definition, Minor, Policies, Scope, Verdict, group_of};
use crate::manifests::documents::Document;
use crate::manifests::{files, placeholders};
use crate::model::{Annotate, FastMap, Limits, Recent, Result, Source, Text, Value, error, locked, stand_ins};

/// The parsed objects are dropped when their texts together reach this many bytes.
const MOST_CACHED_BYTES: usize = 32 << 20;

/// What the clusters of one repository share.
pub struct Examiner<'a> {
    limits: &'a Limits,
    /// From the setting `crds`, or from `--live`.
    definitions: Vec<Arc<Definition>>,
    parsed: Recent<Text, Arc<Parsed>, MOST_CACHED_BYTES>,
}

/// One document, and what has been worked out about it.
struct Parsed {
    /// Null if the text cannot be read.
    object: Value,
    /// Stands for the text in a [`ServerKey`].
    hash: u64,
    definition: OnceLock<Option<Arc<Definition>>>,
    verdicts: Mutex<FastMap<ServerKey, Arc<Verdict>>>,
}

/// Equal for servers that give the same verdicts: the release, and a hash of the definitions in the render.
type ServerKey = (Minor, u64);

/// The objects of one cluster.
pub struct Inventory<'a> {
    pub render: &'a ClusterRender,
    pub items: Vec<Item<'a>>,
    pub server: ApiServer,
    /// Whether somebody stated the version of Kubernetes.
    pub knows_release: bool,
    examiner: &'a Examiner<'a>,
    server_key: ServerKey,
    policies: Policies,
}

/// One object, with the application that it belongs to.
pub struct Item<'a> {
    pub owner: &'a AppRender,
    pub document: &'a Document,
    pub group: &'a str,
    pub kind: &'a str,
    /// Where it lands: its own, or its application's. Empty if its kind has none.
    pub namespace: &'a str,
    pub name: &'a str,
    /// `None` if neither the catalogue nor a definition has the kind. It is then placed as if it had a namespace.
    pub scope: Option<Scope>,
    examiner: &'a Examiner<'a>,
    /// Filled on first use, since `diff` looks into few of a cluster's objects.
    parsed: OnceLock<Arc<Parsed>>,
}

/// Whether a text holds what only stands in for a value from an encrypted file or from Vault, also in base64.
pub fn is_unknown(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(stand_ins::appear_in_text)
        || placeholders::holds_one(text)
        || BASE64.decode(text).is_ok_and(|decoded| placeholders::holds_one(&decoded))
}

/// Counts the faults of fields that are filled in later as unchecked.
fn excuse_unknown(verdict: &mut Verdict, object: &Value) {
    let has_own_path = placeholders::has_own_path(object);
    let is_filled_later =
        |text: &[u8]| is_unknown(text) || (has_own_path && text.contains(&b'<') && text.contains(&b'>'));
    verdict.excuse(object, &is_filled_later, "an encrypted value or one from Vault");
}

impl<'a> Examiner<'a> {
    /// Reads the definitions that the setting `crds` lists, and with `is_live` those of the cluster.
    pub fn new(repository: &'a Repository, is_live: bool) -> Result<Examiner<'a>> {
        let world = &*repository.helm.world;
        let limits = world.limits();
        let mut definitions = if is_live { files::definitions_in_cluster(world)? } else { Vec::new() };

        for location in &repository.settings.crds {
            let read = || {
                let sources = if location.contains("://") {
                    vec![Source::new(location, world.download(location)?)]
                } else {
                    let path = repository.root.join(location)?;
                    if !path.exists() {
                        return Err(error!("there is no file or folder `{location}`"));
                    }
                    files::sources_at(&path, limits)?
                };
                files::definitions_among(&sources, location, limits)
            };
            definitions
                .extend(read().at_span(repository.settings.written.origin("crds")).within(|| "the setting `crds`")?);
        }
        Ok(Examiner { limits, definitions, parsed: Recent::default() })
    }

    fn parse(&self, document: &Document) -> Arc<Parsed> {
        if let Some(known) = self.parsed.get(&document.text) {
            return known;
        }
        let parsed = Arc::new(Parsed {
            object: document.object(self.limits).unwrap_or_default(),
            hash: foldhash::quality::FixedState::default().hash_one(&document.text),
            definition: OnceLock::new(),
            verdicts: Mutex::default(),
        });
        self.parsed.insert(document.text.clone(), parsed.clone(), document.text.len());
        parsed
    }

    /// The API server of a cluster: its release, with the stated definitions and those of its render.
    pub fn server_of(&self, render: &ClusterRender) -> ApiServer {
        self.keyed_server_of(render).0
    }

    fn keyed_server_of(&self, render: &ClusterRender) -> (ApiServer, ServerKey) {
        let release = Minor::parse(render.cluster.facts.text("kubeVersion")).unwrap_or(Minor::NEWEST);
        let mut server = ApiServer::new(release);
        self.definitions.iter().for_each(|definition| server.define(definition.clone()));

        let mut hash = 0_u64;
        for document in render.documents().filter(|document| document.field("kind") == "CustomResourceDefinition") {
            let parsed = self.parse(document);
            if let Some(definition) = parsed.definition.get_or_init(|| Definition::read(&parsed.object).map(Arc::new)) {
                server.define(definition.clone());
                hash = hash.rotate_left(1).wrapping_add(parsed.hash);
            }
        }
        (server, (release, hash))
    }

    pub fn inventory<'r>(&'r self, render: &'r ClusterRender) -> Inventory<'r> {
        let (server, server_key) = self.keyed_server_of(render);
        let mut items = Vec::new();
        for owner in render.rendered() {
            for document in owner.documents().iter().filter(|document| !sync::is_never_applied(&document.head)) {
                let group = group_of(document.field("apiVersion"));
                let kind = document.field("kind");
                let scope = server.scope_of(group, kind);
                let namespace = namespace_of(document, scope, &owner.application().destination.namespace);
                let name = document.field("metadata.name");
                let parsed = OnceLock::new();
                items.push(Item { owner, document, group, kind, namespace, name, scope, examiner: self, parsed });
            }
        }

        let policies = Policies::gather(&|api_version, kind| {
            let wanted =
                items.iter().filter(|item| item.kind == kind && item.document.field("apiVersion") == api_version);
            wanted.map(|item| server.placed(item.object(), item.namespace)).collect()
        });
        let version = render.cluster.facts.get("kubeVersion");
        let knows_release = version.is_some_and(|fact| !matches!(fact.origin, Origin::MadeUp(_)));
        Inventory { render, items, server, knows_release, examiner: self, server_key, policies }
    }
}

/// The namespace that Argo CD puts an object into.
pub fn namespace_of<'a>(document: &'a Document, scope: Option<Scope>, destination: &'a str) -> &'a str {
    match document.field("metadata.namespace") {
        _ if scope == Some(Scope::Cluster) => "",
        "" => destination,
        written => written,
    }
}

impl<'a> Item<'a> {
    fn parsed(&self) -> &Parsed {
        self.parsed.get_or_init(|| self.examiner.parse(self.document))
    }

    pub fn object(&self) -> &Value {
        &self.parsed().object
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    /// What makes two items the same object of a cluster.
    pub fn identity(&self) -> [&'a str; 4] {
        [self.group, self.kind, self.namespace, self.name]
    }
}

impl<'a> Inventory<'a> {
    pub fn of_kind(&self, group: &'a str, kind: &'a str) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter().filter(move |item| item.is(group, kind))
    }

    /// Whether the other's server and policies give the same verdicts, as far as a quick look tells.
    pub fn judges_like(&self, other: &Inventory<'_>) -> bool {
        self.server_key == other.server_key && self.policies.is_empty() && other.policies.is_empty()
    }

    /// What the server and the admission policies say about an object: as a new one, or as an update of `current`.
    pub fn verdict(&self, item: &Item<'_>, current: Option<Current<'_>>) -> Arc<Verdict> {
        let judge = || {
            let mut verdict = self.server.judge(item.object(), current);
            excuse_unknown(&mut verdict, item.object());
            Arc::new(verdict)
        };
        let mut verdict = match current {
            Some(_) => judge(),
            None => locked(&item.parsed().verdicts).entry(self.server_key).or_insert_with(judge).clone(),
        };

        // Argo CD lets the server drop a field that it does not know, so the policies get to see such an object.
        if !self.policies.is_empty() && verdict.faults.iter().all(|fault| fault.cause == Cause::UnknownField) {
            let placed = |object: &Value| self.server.placed(object, item.namespace);
            let current = current.map(|current| placed(current.object));
            let verdict = Arc::make_mut(&mut verdict);
            self.policies.judge(&self.server, &placed(item.object()), current.as_ref(), verdict);
            excuse_unknown(verdict, item.object());
        }
        verdict
    }
}

/// Whether an object is the ConfigMap into which a Validated Pattern's cluster group chart copies all values.
pub fn is_copy_of_values(kind: &str, name: &str) -> bool {
    kind == "ConfigMap" && name.starts_with("helm-values-configmap")
}
