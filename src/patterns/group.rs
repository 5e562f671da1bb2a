//! The `.Values` of a cluster's root, and the templates in them, worked out without rendering the root's chart.

use super::Pattern;
use crate::argocd::HelmOptions;
use crate::fleet::{Cluster, scalar_text};
use crate::helm::Helm;
use crate::model::{Annotate, Map, Result, Span, Text, Value};
use crate::templating::Machine;
use crate::templating::cells::{Dict, Val};
use crate::values::{self, Stack};

pub(super) struct GroupValues {
    /// What the root's Application gives the chart.
    pub given: Stack,
    /// With the chart's defaults beneath.
    pub all: Map,
}

impl Pattern {
    pub(super) fn group_values(&self, cluster: &Cluster) -> Result<GroupValues> {
        let inputs = match &cluster.management {
            Some(entry) => self.managed_inputs(cluster, entry)?,
            None => self.operator_inputs(&cluster.group, &cluster.identity, &cluster.facts)?,
        };
        let mut options = HelmOptions::read(&inputs.to_block(""), &self.repository.helm)?;
        if !self.repository.is_upstream() {
            // Its applications are told the group by this name.
            options.set("clusterGroup.name", &cluster.group);
        }
        let given = self.repository.root_values(&self.repository.site_of(cluster), &options)?;
        let mut all =
            if self.repository.is_upstream() { upstream_defaults() } else { self.own_group_chart()?.defaults.clone() };
        values::merge(&mut all, &given.merged);
        Ok(GroupValues { given, all })
    }
}

/// Those defaults of clustergroup 0.9.55 that the paths and overrides of applications refer to.
fn upstream_defaults() -> Map {
    let options = Map::new()
        .with("useCSV", true)
        .with("syncPolicy", "Automatic")
        .with("installPlanApproval", "Automatic")
        .with("applicationRetryLimit", 20.0);
    let global = Map::new()
        .with("singleArgoCD", false)
        .with("secretLoader", Map::new().with("disabled", false))
        .with("secretStore", Map::new().with("backend", "vault"))
        .with("options", options);
    Map::new()
        .with("global", global)
        .with("clusterGroup", Map::new().with("name", "example").with("targetCluster", "in-cluster"))
        .with("secretStore", Map::new().with("name", "vault-backend").with("kind", "ClusterSecretStore"))
}

/// Evaluates text from a values file as the root chart's `tpl` would.
pub(super) struct Evaluator<'a> {
    values: &'a Map,
    machine: Machine,
    root: Val,
}

impl<'a> Evaluator<'a> {
    pub fn new(helm: &Helm, values: &'a Map, release: Map) -> Evaluator<'a> {
        let root = Dict::view(Map::new().with("Values", values.clone()).with("Release", release)).into();
        Evaluator { values, machine: Machine::new(helm.world.clone(), helm.version), root }
    }

    pub fn with_random_scope(mut self, scope: &[Text]) -> Evaluator<'a> {
        self.machine.random_scope = scope.to_vec();
        self
    }

    /// A value as a template prints it, where `{{ . }}` is the pipeline.
    pub fn print(&mut self, pipeline: &str, value: &Value) -> Result<String> {
        match value {
            Value::Str(text) => Ok(text.to_string()),
            _ => Ok(self.machine.tpl(format!("{{{{ {pipeline} }}}}").into(), Val::thaw(value))?.to_string()),
        }
    }

    pub fn tpl(&mut self, text: &str, origin: Span, key: &str) -> Result<String> {
        let evaluated = self.machine.tpl(Text::from(text), self.root.clone());
        evaluated.map(|text| text.to_string()).map_err(|error| error.within_at(format!("`{key}`"), origin.place()))
    }

    /// The paths in a list, each through `tpl`.
    pub fn files(&mut self, owner: &Map, key: &str) -> Result<Vec<String>> {
        let paths = owner.dig(key).items().iter().map(|file| self.tpl(&scalar_text(file), owner.origin_at(key), key));
        paths.collect::<Result<_>>().at_span(owner.origin_at(key))
    }

    pub fn shared_files(&mut self) -> Result<Vec<String>> {
        self.files(self.values, "clusterGroup.sharedValueFiles")
    }
}
