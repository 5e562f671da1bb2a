//! An entry of `clusterGroup.applications`, and the `helm` block that clustergroup 0.9.55 makes of it.

use super::group::Evaluator;
use super::layout::{is_true, scalar_text};
use super::{Cluster, Repository};
use crate::formats::repository_url::normalize;
use crate::formats::yaml::{self, Layout};
use crate::model::{Error, Map, Result, Span, Text, Value, error};

/// The `global.*` values that the root passes on as parameters.
const PASSED_ON: [&str; 19] = [
    "repoURL",
    "originURL",
    "targetRevision",
    "namespace",
    "pattern",
    "clusterDomain",
    "localClusterName",
    "clusterVersion",
    "clusterPlatform",
    "hubClusterDomain",
    "multiSourceSupport",
    "multiSourceRepoUrl",
    "multiSourceTargetRevision",
    "localClusterDomain",
    "privateRepo",
    "experimentalCapabilities",
    "deletePattern",
    "gitOpsSubNamespace",
    "vpArgoNamespace",
];

/// Lists of keys that each get one value: a variable of Argo CD, or a `global.*` value.
const EXTRA_FIELDS: [(&str, &str); 6] = [
    ("extraHubClusterDomainFields", "hubClusterDomain"),
    ("extraLocalClusterDomainFields", "localClusterDomain"),
    ("extraRepoURLFields", "$ARGOCD_APP_SOURCE_REPO_URL"),
    ("extraTargetRevisionFields", "$ARGOCD_APP_SOURCE_TARGET_REVISION"),
    ("extraNamespaceFields", "$ARGOCD_APP_NAMESPACE"),
    ("extraPatternNameFields", "pattern"),
];

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub fields: Map,
    pub origin: Span,
}

/// The maps in a list or a map, each with its key (empty in a list) and its place.
pub fn members(collection: &Value) -> Vec<(Text, &Map, Span)> {
    let start = |map: &Map| map.entries().next().map_or_else(Span::default, |(.., origin)| origin);
    match collection {
        Value::Map(map) => {
            map.entries().filter_map(|(key, value, origin)| Some((key.clone(), value.as_map()?, origin))).collect()
        }
        _ => collection.items().iter().filter_map(Value::as_map).map(|map| (Text::EMPTY, map, start(map))).collect(),
    }
}

/// The applications of a root's values, without those that are null or disabled.
pub fn entries(values: &Map) -> Vec<Entry> {
    let enabled = members(values.dig("clusterGroup.applications"))
        .into_iter()
        .filter(|(_, fields, _)| !is_true(fields.dig("disabled")));
    let entry = |(key, fields, origin): (Text, &Map, Span)| {
        let name = fields.get("name").filter(|name| is_true(name)).map_or_else(|| key.to_string(), scalar_text);
        Entry { name, fields: fields.clone(), origin }
    };
    enabled.map(entry).collect()
}

const LONGEST_RELEASE_NAME: usize = 53;

/// Helm refuses a longer name, and Argo CD does not shorten one.
pub(super) fn release_name(application: &str) -> String {
    match application.len() {
        0 => "release-name".into(),
        1..=LONGEST_RELEASE_NAME => application.into(),
        _ => {
            application[..application.floor_char_boundary(LONGEST_RELEASE_NAME - 1)].trim_end_matches(['-', '.']).into()
        }
    }
}

pub(super) fn not_declared(name: &str, values: &Map, group: &str) -> Error {
    let names: Vec<String> = entries(values).into_iter().map(|entry| entry.name).collect();
    error!("the cluster group `{group}` has no application `{name}`")
        .at_span(values.origin_at("clusterGroup.applications"))
        .suggest(name, &names)
        .note(format!("its applications are {}", names.join(", ")))
        .hint("name the entry in the parameter `app`, or set the parameter `standalone` to do without the pattern's values")
}

impl Entry {
    pub fn text(&self, key: &str) -> String {
        scalar_text(self.fields.dig(key))
    }

    /// Whether its files come from another repository than the pattern's.
    pub fn is_remote(&self, own_url: &str) -> bool {
        let url = self.text("repoURL");
        ["chart", "chartVersion"].iter().any(|key| is_true(self.fields.dig(key)))
            || (!url.is_empty() && normalize(&url) != normalize(own_url))
    }
}

impl Repository {
    /// `values` are the root's. `file_prefix` goes in front of the paths that start at the repository's root.
    pub(super) fn helm_block(
        &self,
        cluster: &Cluster,
        values: &Map,
        entry: &Entry,
        file_prefix: &str,
        random_scope: &[Text],
    ) -> Result<Map> {
        let release =
            Map::new().with("Name", cluster.root_name()).with("Namespace", values.dig("global.namespace").clone());
        let mut evaluator = Evaluator::new(&self.helm, values, release).with_random_scope(random_scope);
        let global = |name: &str| scalar_text(values.dig("global").dig(name));
        let group = scalar_text(values.dig("clusterGroup.name"));
        let mut files = self.pattern()?.layer_files(
            &group,
            &global("clusterPlatform"),
            &global("clusterVersion"),
            &global("localClusterName"),
        );
        files.extend(values.dig("global.extraValueFiles").items().iter().map(scalar_text));
        files.extend(evaluator.shared_files()?);
        files.extend(evaluator.files(&entry.fields, "extraValueFiles")?);
        let prefixed = |file: &String| match file_prefix {
            _ if file_prefix.is_empty() || file.starts_with('$') || file.contains("://") => file.clone(),
            _ => format!("{file_prefix}/{}", file.trim_start_matches('/')),
        };

        let mut parameters = Vec::new();
        let mut add = |name: String, value: String, origin: Span, is_string: bool| {
            let mut parameter = Map::new().with("name", name);
            parameter.insert_at("value", value, origin);
            parameters.push(Value::from(if is_string { parameter.with("forceString", true) } else { parameter }));
        };
        let value_of = |name: &str| if name.starts_with('$') { name.to_owned() } else { global(name) };
        for name in
            PASSED_ON.into_iter().chain(is_true(values.dig("global.vpNewFolderDir")).then_some("vpNewFolderDir"))
        {
            let value = value_of(if name == "namespace" { "$ARGOCD_APP_NAMESPACE" } else { name });
            add(format!("global.{name}"), value, Span::default(), false);
        }
        for (list, source) in EXTRA_FIELDS {
            for key in entry.fields.dig(list).items() {
                add(scalar_text(key), value_of(source), entry.fields.origin(list), false);
            }
        }
        let mut nested = Map::new();
        for (name, value) in values.dig("extraParametersNested").as_map().iter().flat_map(|map| map.iter()) {
            let value = evaluator.print("printf \"%s\" .", value)?;
            nested.insert(name, &value);
            add(name.to_string(), value, self.pattern()?.global.origin_at("main.extraParameters"), false);
        }
        for (_, fields, origin) in members(entry.fields.dig("overrides")) {
            let text = evaluator.print("toString .", fields.dig("value"))?;
            let value = evaluator.tpl(&text, origin, "overrides")?;
            add(scalar_text(fields.dig("name")), value, origin, is_true(fields.dig("forceString")));
        }
        let inline =
            Map::new().with("extraParametersNested", if nested.is_empty() { Value::Null } else { nested.into() });
        let mut block = Map::new()
            .with("ignoreMissingValueFiles", true)
            .with("valueFiles", files.iter().map(prefixed).collect::<Value>())
            .with("values", Text::from(yaml::to_bytes(&inline.into(), Layout::Kubernetes)?))
            .with("parameters", parameters);
        if let Some(file_parameters) = entry.fields.get("fileParameters").filter(|list| is_true(list)) {
            block.insert("fileParameters", file_parameters.clone());
        }
        Ok(block)
    }
}
