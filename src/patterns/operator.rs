//! The root Application as the patterns operator makes it. An own pattern's root gets the same values.

use super::Pattern;
use super::group::Evaluator;
use crate::argocd::{IN_CLUSTER_SERVER, twin_of};
use crate::fleet::facts::Facts;
use crate::fleet::{Cluster, LayerNames, REFERENCE, is_true, scalar_text};
use crate::formats::json;
use crate::model::{Map, Result, Value, error};
use crate::values;

pub(super) const CHARTS_URL: &str = "https://charts.validatedpatterns.io/";
/// The facts that become `global.*` parameters.
const INJECTED: [&str; 14] = [
    "pattern",
    "namespace",
    "repoURL",
    "originURL",
    "targetRevision",
    "hubClusterDomain",
    "localClusterDomain",
    "clusterDomain",
    "clusterVersion",
    "clusterPlatform",
    "localClusterName",
    "privateRepo",
    "gitOpsSubNamespace",
    "vpArgoNamespace",
];

/// What goes into the `helm` block of a root Application.
pub(super) struct RootInputs {
    /// From the repository's root.
    pub files: Vec<String>,
    pub parameters: Vec<(String, String)>,
    /// `main.extraParameters`, which reach every child.
    pub extra: Vec<(String, String)>,
    /// What becomes `global.clusterLabels`.
    pub labels: Map,
}

impl RootInputs {
    pub fn to_block(&self, file_prefix: &str) -> Value {
        let nested: String = self.extra.iter().map(|(name, value)| format!("  {name}: {value}\n")).collect();
        let mut inline = format!("extraParametersNested:\n{nested}");
        if !self.labels.is_empty() {
            let labels = json::to_bytes(&self.labels.clone().into(), json::Formatting::RAW).expect("labels are text");
            inline += &format!("global: {{clusterLabels: {}}}\n", String::from_utf8_lossy(&labels));
        }

        let parameter = |(name, value): &(String, String)| Map::new().with("name", name).with("value", value);
        Map::new()
            .with("ignoreMissingValueFiles", true)
            .with("valueFiles", self.files.iter().map(|file| format!("{file_prefix}{file}")).collect::<Value>())
            .with("values", inline)
            .with("parameters", self.parameters.iter().map(parameter).collect::<Value>())
            .into()
    }
}

/// The entries of a list of `name` and `value`.
pub(super) fn named_values(list: &Value) -> Vec<(String, String)> {
    list.items().iter().map(|item| (scalar_text(item.dig("name")), scalar_text(item.dig("value")))).collect()
}

/// The path with one slash in front, which makes Argo CD read it from the top of the repository.
pub(super) fn from_root(path: &str) -> String {
    format!("/{}", path.strip_prefix('/').unwrap_or(path))
}

impl Pattern {
    /// A key of `main.multiSourceConfig`, as text.
    fn chart_setting(&self, key: &str) -> String {
        scalar_text(self.values.global.dig("main.multiSourceConfig").dig(key))
    }

    /// The chart repository, and the range of the cluster group chart's versions.
    fn group_chart_location(&self) -> Result<(String, String)> {
        let url = self.chart_setting("helmRepoUrl");
        let version = self.chart_setting("clusterGroupChartVersion");
        let version = match version.is_empty() {
            true if self.repository.root.join("common/operator-install")?.exists() => "0.8.*".into(),
            true => "0.9.*".into(),
            false => version,
        };
        Ok((if url.is_empty() { CHARTS_URL.into() } else { url }, version))
    }

    /// The standard layers and the `global.*` parameters, which the operator and ACM have in common.
    pub(super) fn standard_inputs(&self, group: &str, facts: &Facts) -> Result<RootInputs> {
        let (url, version) = self.group_chart_location()?;
        let others = [
            ("multiSourceSupport", is_true(self.values.global.dig("main.multiSourceConfig.enabled")).to_string()),
            ("multiSourceRepoUrl", url),
            ("multiSourceTargetRevision", version),
            ("experimentalCapabilities", scalar_text(self.values.global.dig("main.experimentalCapabilities"))),
        ];
        let injected = INJECTED.map(|name| (name, facts.text(name).to_owned())).into_iter().chain(others);
        let injected = injected.chain(self.values.has_variants.then(|| ("vpNewFolderDir", "true".into())));

        // The patterns operator and ACM know nothing of labels.
        let labels = if self.values.is_upstream { Map::new() } else { facts.labels() };
        let dimensions = self.repository.settings.dimensions.layer_names(&labels);
        Ok(RootInputs {
            files: self.values.layer_files(&LayerNames::of(group, facts, &dimensions)),
            labels,
            parameters: injected.map(|(name, value)| (format!("global.{name}"), value)).collect(),
            extra: named_values(self.values.global.dig("main.extraParameters")),
        })
    }

    /// What the patterns operator gives the root. The files that `clusterGroup.sharedValueFiles` names come last.
    pub(super) fn operator_inputs(&self, group: &str, identity: &str, facts: &Facts) -> Result<RootInputs> {
        self.check_group(group)?;
        let mut inputs = self.standard_inputs(group, facts)?;
        let extra_files = self.values.global.dig("global.extraValueFiles").items();
        inputs.files.extend(extra_files.iter().map(|file| from_root(&scalar_text(file))));

        // The operator updates a copy of a parameter that is there already, so the first of a name stays.
        for (name, value) in &inputs.extra {
            if inputs.parameters.iter().all(|(known, _)| known != name) {
                inputs.parameters.push((name.clone(), value.clone()));
            }
        }

        // The paths of the shared files are templates, which see the parameters and the files so far.
        let mut context = Map::new().with("global", Map::new().with("clusterLabels", inputs.labels.clone()));
        for (name, value) in &inputs.parameters {
            let nested = name.rsplit('.').fold(Value::from(value), |inner, key| Map::new().with(key, inner).into());
            values::merge(&mut context, nested.as_map().expect("a name has at least one part"));
        }
        values::merge(
            &mut context,
            &self.repository.read_layers(&self.repository.site(identity, facts), inputs.files.clone())?.merged,
        );
        let mut evaluator = Evaluator::new(&self.repository.helm, &context, Map::new());
        inputs.files.extend(evaluator.shared_files()?.iter().map(|file| from_root(file)));
        Ok(inputs)
    }

    /// Fails if the group has no values file. Without it, a cluster would silently get the chart's example group.
    fn check_group(&self, group: &str) -> Result<()> {
        let path = self.values.layer_file(group, group);
        let file = self.repository.root.join(&path)?;
        if file.is_file() || (!self.values.is_upstream && twin_of(&file)?.is_file()) {
            return Ok(());
        }
        let mut error = error!("there is no cluster group `{group}`: `{}` does not exist", &path[1..]);
        if self.repository.root.join(&path.replace(".yaml", ".yml"))?.exists() {
            error = error.hint("rename the `.yml` file: Argo CD looks only for the ending `.yaml`");
        }
        let groups = self.groups().unwrap_or_default();
        Err(error.suggest(group, &groups).note(format!("the groups are {}", groups.join(", "))))
    }

    /// The root Application of a cluster that runs the patterns operator.
    pub(super) fn operator_application(&self, cluster: &Cluster) -> Result<Value> {
        let Cluster { group, identity, facts, .. } = cluster;
        let inputs = self.operator_inputs(group, identity, facts)?;

        let source = |url: &str, revision: &str| Map::new().with("repoURL", url).with("targetRevision", revision);
        let own = source(facts.text("repoURL"), facts.text("targetRevision"));
        let spec = Map::new().with("project", "default").with(
            "destination",
            Map::new().with("server", IN_CLUSTER_SERVER).with("namespace", facts.text("namespace")),
        );
        let spec = if is_true(self.values.global.dig("main.multiSourceConfig.enabled")) {
            let [git_url, git_revision, pinned] =
                ["clusterGroupGitRepoUrl", "clusterGroupChartGitRevision", "clusterGroupChartVersion"]
                    .map(|key| self.chart_setting(key));
            let chart = if !git_url.is_empty() && !git_revision.is_empty() && pinned.is_empty() {
                source(&git_url, &git_revision).with("path", ".")
            } else {
                let (url, version) = self.group_chart_location()?;
                source(&url, &version).with("chart", "clustergroup")
            };
            let chart = chart.with("helm", inputs.to_block(&format!("${REFERENCE}")));
            spec.with("sources", [own.with("ref", REFERENCE), chart].into_iter().collect::<Value>())
        } else {
            spec.with("source", own.with("path", "common/clustergroup").with("helm", inputs.to_block("")))
        };
        Ok(application_object(&format!("{}-{group}", facts.text("pattern")), facts.text("vpArgoNamespace"), spec))
    }
}

/// A root Application, which Argo CD keeps in sync by itself.
pub(super) fn application_object(name: &str, namespace: &str, spec: Map) -> Value {
    Map::new()
        .with("apiVersion", "argoproj.io/v1alpha1")
        .with("kind", "Application")
        .with("metadata", Map::new().with("name", name).with("namespace", namespace))
        .with("spec", spec.with("syncPolicy", Map::new().with("automated", Map::new())))
        .into()
}
