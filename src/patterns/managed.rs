//! Clusters that the hub manages: ACM places their root Application, through a policy of the hub's `acm` application.

use std::rc::Rc;
use std::sync::Arc;

use super::operator::{RootInputs, named_values};
use super::{Pattern, PatternLayout};
use crate::argocd::Application;
use crate::fleet::facts::{Facts, Origin};
use crate::fleet::{Cluster, LeftOut, Reach, Selection, Skips, entry_named, is_true, members, scalar_text};
use crate::formats::json;
use crate::model::{Annotate, Map, Result, Value, error, tracing};
use crate::templating::cells::{Dict, Val};
use crate::templating::functions::{Function, functions};
use crate::templating::{Machine, MissingKey};

const ACM: &str = "acm";

const FUNCTIONS: &[Function] = functions! { "lookup" => lookup };

/// The `lookup` of a policy's templates. It answers from [`objects_of`], whatever the version, namespace and name.
fn lookup(machine: &mut Machine, _: String, kind: String, _: String, _: String) -> Result<Dict> {
    let objects = machine.surroundings.as_ref().and_then(|objects| objects.downcast_ref::<Map>());
    let found = objects.and_then(|objects| objects.get(&kind)?.as_map());
    found
        .cloned()
        .map(Dict::view)
        .ok_or_else(|| error!("`lookup` of a {kind} is not supported: no fact stands for one"))
}

impl Pattern {
    /// What the values files give the hub that has these facts.
    pub(super) fn hub_values(&self, hub: &Facts) -> Result<Map> {
        let group = hub.text("hubClusterGroup");
        Ok(self
            .repository
            .read_layers(&self.repository.site(group, hub), self.operator_inputs(group, group, hub)?.files)?
            .merged)
    }

    /// The hub's entry for a group that it manages.
    pub(super) fn management_entry(&self, group: &str, facts: &Facts) -> Result<Option<Map>> {
        let values = self.hub_values(&facts.of_hub())?;
        let mut groups = members(values.dig("clusterGroup.managedClusterGroups")).into_iter();
        let entry = groups.find(|(_, fields, _)| fields.dig("name").as_str() == Some(group));
        let has_acm = entry_named(&values, ACM).is_some();
        Ok(entry.filter(|_| has_acm).map(|(_, fields, _)| fields.clone()))
    }

    /// What acm 0.2.8 gives the root. The plugin, which has no chart at hand, works from this.
    pub(super) fn managed_inputs(&self, cluster: &Cluster, entry: &Map) -> Result<RootInputs> {
        let mut facts = cluster.facts.clone();
        let hub = self.hub_values(&cluster.facts.of_hub())?;
        let is_single = is_true(hub.dig("global.singleArgoCD"));
        let namespace = if is_single { facts.text("vpArgoNamespace").to_owned() } else { cluster.root_name() };
        facts.replace("namespace", namespace, Origin::Default);
        let mut inputs = self.standard_inputs(&cluster.group, &facts)?;
        let own_files = entry.dig("extraValueFiles").items().iter().map(scalar_text);
        inputs.files.extend(own_files.map(|file| file.trim_start_matches("$patternref").to_owned()));
        let deletion = scalar_text(hub.dig("global.deletePattern")).replace("DeleteSpokeChildApps", "DeleteChildApps");
        inputs.parameters.push(("global.deletePattern".into(), deletion));
        inputs.parameters.push(("clusterGroup.name".into(), cluster.group.clone()));
        inputs.parameters.extend(inputs.extra.iter().cloned().chain(named_values(entry.dig("helmOverrides"))));
        Ok(inputs)
    }
}

impl PatternLayout {
    /// The root Application that the hub's policy places on the cluster, if there is one.
    pub(super) fn placed_application(&self, cluster: &Cluster) -> Result<Option<Value>> {
        let hub = cluster.facts.of_hub();
        let key = json::to_bytes(&hub.to_map().into(), json::Formatting::RAW)?;
        let placed = self.placed.get(key, || self.applications_in_policies(hub).map(Arc::new));
        let placed = placed.within(|| format!("the hub, which manages the group `{}`", cluster.group))?;
        let name = cluster.root_name();
        let Some(found) = placed.iter().find(|object| object.dig("metadata.name").as_str() == Some(&name)) else {
            return Ok(None);
        };
        let mut machine =
            Machine::new(self.pattern.repository.helm.world.clone(), self.pattern.repository.helm.version);
        machine.missing_key = MissingKey::NoValue;
        machine.library.added = FUNCTIONS;
        machine.surroundings = Some(Rc::new(objects_of(&cluster.facts)));
        let mut application = found.clone();
        evaluate(&mut application, &mut machine).within(|| format!("the policy that places `{name}`"))?;
        Ok(Some(application))
    }

    fn applications_in_policies(&self, facts: Facts) -> Result<Vec<Value>> {
        let group = facts.text("hubClusterGroup").to_owned();
        let hub =
            self.pattern.unmanaged_cluster(Selection { group: Some(group), stated: facts, ..Selection::default() })?;
        let root = self.pattern.operator_application(&hub)?;
        // Only the text of the policies is used, so nobody could ask for their traces.
        let walk = || self.walk(&hub, &root, &Skips::default(), Reach::Until(&[ACM.to_owned()]));
        let walked = tracing::with_traces(Some(false), walk)?;

        let mut left_out = LeftOut::default();
        walked.visited.iter().for_each(|visited| left_out.add(&hub.name, &visited.render));
        left_out.check(false)?;

        let acm = walked.visited.iter().map(|visited| &visited.render).filter(|app| app.name() == ACM);
        let mut placed = Vec::new();
        for document in acm.flat_map(|app| app.documents()) {
            if document.field("metadata.name").ends_with("-clustergroup-policy") {
                let policy = document.object(self.pattern.repository.limits())?;
                let templates = policy.dig("spec.policy-templates").items().iter();
                let objects =
                    templates.flat_map(|template| template.dig("objectDefinition.spec.object-templates").items());
                let objects = objects.map(|template| template.dig("objectDefinition"));
                placed.extend(objects.filter(|object| Application::is_kind(object, "Application")).cloned());
            }
        }
        Ok(placed)
    }
}

/// What the policy's `lookup` finds on the managed cluster, by kind.
fn objects_of(facts: &Facts) -> Map {
    let one = |key: &str, value: Value| Value::from(Map::new().with(key, value));
    let version = one("version", format!("{}.0", facts.text("clusterVersion")).into());
    let status = Map::new().with("history", vec![version.clone()]).with("desired", version.clone());
    Map::new()
        .with("Infrastructure", one("spec", one("platformSpec", one("type", facts.text("clusterPlatform").into()))))
        .with("Ingress", one("spec", one("domain", facts.text("localClusterDomain").into())))
        .with("ClusterVersion", one("status", status.into()))
        .with("OpenShiftControllerManager", one("status", version))
}

/// Runs the Go templates in every string, as ACM does on the managed cluster.
fn evaluate(value: &mut Value, machine: &mut Machine) -> Result<()> {
    match value {
        Value::Str(text) => *text = machine.tpl(text.clone(), Val::Missing)?,
        Value::Map(map) => map.iter_mut().try_for_each(|(_, value)| evaluate(value, machine))?,
        _ => value.as_list_mut().into_iter().flatten().try_for_each(|item| evaluate(item, machine))?,
    }
    Ok(())
}
