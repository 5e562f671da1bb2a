//! The `helm` block that clustergroup 0.9.55 makes of an entry of `clusterGroup.applications`.

use super::Pattern;
use super::group::Evaluator;
use crate::fleet::{Cluster, Entry, LayerNames, entries, is_true, members, scalar_text};
use crate::formats::yaml::{self, Emitter};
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

const LONGEST_RELEASE_NAME: usize = 53;

/// The release's name for an application. It is cut to length, since Helm refuses a longer one and Argo CD does not shorten it.
pub(super) fn release_name(application: &str) -> String {
    match application.len() {
        0 => "release-name".into(),
        1..=LONGEST_RELEASE_NAME => application.into(),
        _ => {
            application[..application.floor_char_boundary(LONGEST_RELEASE_NAME - 1)].trim_end_matches(['-', '.']).into()
        }
    }
}

/// The error for an Application that is no entry of its cluster group.
pub(super) fn not_declared(name: &str, values: &Map, group: &str) -> Error {
    let names: Vec<String> = entries(values).into_iter().map(|entry| entry.name).collect();
    error!("the cluster group `{group}` has no application `{name}`")
        .at_span(values.origin_at("clusterGroup.applications"))
        .suggest(name, &names)
        .note(format!("its applications are {}", names.join(", ")))
        .hint("name the entry in the parameter `app`, or set the parameter `standalone` to do without the pattern's values")
}

impl Pattern {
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
        let mut evaluator = Evaluator::new(&self.repository.helm, values, release).with_random_scope(random_scope);
        let global = |name: &str| scalar_text(values.dig("global").dig(name));
        let group = scalar_text(values.dig("clusterGroup.name"));
        let [platform, version, name] = ["clusterPlatform", "clusterVersion", "localClusterName"].map(global);

        // In a Validated Pattern, Argo CD gets its files from the upstream chart, which knows no dimensions.
        let gets_labels = !self.values.is_upstream || !entry.fields.dig("plugin").is_null();
        let labels = if gets_labels { cluster.facts.labels() } else { Map::new() };
        let dimensions = self.repository.settings.dimensions.layer_names(&labels);

        let names = LayerNames {
            group: &group,
            platform: &platform,
            version: &version,
            dimensions: &dimensions,
            cluster: &name,
        };
        let mut files = self.values.layer_files(&names);
        files.extend(values.dig("global.extraValueFiles").items().iter().map(scalar_text));
        files.extend(evaluator.shared_files()?);
        files.extend(evaluator.files(&entry.fields, "extraValueFiles")?);
        let prefixed = |file: &String| match file_prefix {
            _ if file_prefix.is_empty() || file.starts_with('$') || file.contains("://") => file.clone(),
            _ => format!("{file_prefix}/{}", file.trim_start_matches('/')),
        };

        let (parameters, nested) = self.parameters_of(entry, values, &mut evaluator)?;
        let mut inline =
            Map::new().with("extraParametersNested", if nested.is_empty() { Value::Null } else { nested.into() });
        if !labels.is_empty() {
            inline.insert("global", Map::new().with("clusterLabels", labels));
        }

        let mut block = Map::new()
            .with("ignoreMissingValueFiles", true)
            .with("valueFiles", files.iter().map(prefixed).collect::<Value>())
            .with("values", Text::from(yaml::to_bytes(&inline.into(), Emitter::Kubernetes)?))
            .with("parameters", parameters);
        if let Some(file_parameters) = entry.fields.get("fileParameters").filter(|list| is_true(list)) {
            block.insert("fileParameters", file_parameters.clone());
        }
        Ok(block)
    }

    /// The block's `parameters`, lowest first. Those from `main.extraParameters` also come back as a map, since the
    /// chart passes them on a second time among the inline values.
    fn parameters_of(&self, entry: &Entry, values: &Map, evaluator: &mut Evaluator<'_>) -> Result<(Vec<Value>, Map)> {
        let mut parameters = Vec::new();
        let mut add = |name: String, value: String, origin: Span, is_string: bool| {
            let mut parameter = Map::new().with("name", name);
            parameter.insert_at("value", value, origin);
            parameters.push(Value::from(if is_string { parameter.with("forceString", true) } else { parameter }));
        };
        let global = |name: &str| scalar_text(values.dig("global").dig(name));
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
            add(name.to_string(), value, self.values.global.origin_at("main.extraParameters"), false);
        }
        for (_, fields, origin) in members(entry.fields.dig("overrides")) {
            let text = evaluator.print("toString .", fields.dig("value"))?;
            let value = evaluator.tpl(&text, origin, "overrides")?;
            add(scalar_text(fields.dig("name")), value, origin, is_true(fields.dig("forceString")));
        }
        Ok((parameters, nested))
    }
}
