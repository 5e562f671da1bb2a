//! References between the objects of one cluster that lead nowhere.

use super::makers::{Makers, is_platform_namespace};
use super::pods::{Pods, path};
use super::{Inventory, Item, is_unknown, sync};
use crate::kube::{FieldPath, any_scalar, has_labels};
use crate::model::{FastMap, FastSet, Map, Value};

const RBAC: &str = "rbac.authorization.k8s.io";
const OLM: &str = "operators.coreos.com";
/// A name is taken for a slip of another if this many edits turn one into the other.
const MOST_EDITS: usize = 2;
/// A namespace with more objects of a kind is not searched for such slips, which keeps the work linear.
const MOST_COMPARED: usize = 500;

/// The labels that controllers add to pods.
const LABELS_OF_CONTROLLERS: [&str; 10] = [
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
    "batch.kubernetes.io/job-name",
    "controller-revision-hash",
    "deployment",
    "deploymentconfig",
    "job-name",
    "pod-template-hash",
    "rollouts-pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
];

/// A reference that leads nowhere.
pub struct Dangling<'a> {
    pub item: &'a Item<'a>,
    pub path: FieldPath,
    /// Continues a sentence that starts with the object.
    pub problem: String,
    pub hint: String,
}

/// An object that another one names.
struct Reference<'a> {
    from: &'a Item<'a>,
    path: FieldPath,
    kind: &'static str,
    namespace: &'a str,
    name: &'a str,
    /// The one key of a ConfigMap or Secret that is read.
    key: Option<&'a str>,
    is_optional: bool,
}

struct Search<'a> {
    makers: Makers<'a>,
    /// The objects of the core group by kind, namespace and name.
    core: FastMap<[&'a str; 3], &'a Item<'a>>,
    /// The workloads of each namespace.
    workloads: FastMap<&'a str, Vec<(&'a Item<'a>, Pods<'a>)>>,
    references: Vec<Reference<'a>>,
    found: Vec<Dangling<'a>>,
}

/// Follows every reference of a cluster's objects.
pub fn dangling<'a>(inventory: &'a Inventory<'a>) -> Vec<Dangling<'a>> {
    let core = inventory.items.iter().filter(|item| item.group.is_empty());
    let mut search = Search {
        makers: Makers::of(inventory),
        core: core.map(|item| ([item.kind, item.namespace, item.name], item)).collect(),
        workloads: FastMap::default(),
        references: Vec::new(),
        found: Vec::new(),
    };
    inventory.items.iter().for_each(|item| search.collect(item));

    inventory.of_kind("", "Service").for_each(|service| search.check_selector(service));
    inventory.of_kind(OLM, "Subscription").for_each(|subscription| search.check_subscription(subscription, inventory));
    search.check_names();
    search.found
}

/// The name that `name` is most likely a slip of. Names that differ in their digits are siblings, such as `db-1` and `db-2`.
fn slip_of<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let digits = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
    let allowed = MOST_EDITS.min(name.len() / 5);
    let candidates: Vec<&str> = candidates.take(MOST_COMPARED + 1).collect();
    let near = candidates
        .iter()
        .filter(|other| candidates.len() <= MOST_COMPARED && other.len().abs_diff(name.len()) <= allowed);
    let scored =
        near.filter(|other| digits(other) == digits(name)).map(|other| (strsim::osa_distance(name, other), *other));
    scored.filter(|(edits, _)| *edits <= allowed).min().map(|(_, other)| other)
}

impl<'a> Search<'a> {
    fn report(&mut self, item: &'a Item<'a>, path: FieldPath, problem: String, hint: impl Into<String>) {
        self.found.push(Dangling { item, path, problem, hint: hint.into() });
    }

    fn refer(&mut self, from: &'a Item<'a>, kind: &'static str, name: &'a str, path: FieldPath) {
        let namespace = if kind == "ClusterRole" { "" } else { from.namespace };
        self.references.push(Reference { from, path, kind, namespace, name, key: None, is_optional: false });
    }

    fn collect(&mut self, item: &'a Item<'a>) {
        let object = item.object();
        if let Some(pods) = Pods::of(object) {
            self.workloads.entry(item.namespace).or_default().push((item, pods));
            for one in pods.uses() {
                let kind = one.kind;
                let name = one.name;
                let key = one.key;
                let is_optional = one.is_optional;
                self.references.push(Reference {
                    from: item,
                    path: one.path,
                    kind,
                    namespace: item.namespace,
                    name,
                    key,
                    is_optional,
                });
            }
        }

        match (item.group, item.kind) {
            (RBAC, "RoleBinding" | "ClusterRoleBinding") => {
                let kind = if object.str_at("roleRef.kind") == "Role" { "Role" } else { "ClusterRole" };
                self.refer(item, kind, object.str_at("roleRef.name"), path(&[("roleRef.name", None)]));
            }
            ("networking.k8s.io", "Ingress") => {
                self.collect_backend(item, object.dig("spec.defaultBackend.service"), &[("spec.defaultBackend", None)]);
                for (at, rule) in object.dig("spec.rules").items().iter().enumerate() {
                    for (index, entry) in rule.dig("http.paths").items().iter().enumerate() {
                        let way = [("spec.rules", Some(at)), ("http.paths", Some(index)), ("backend", None)];
                        self.collect_backend(item, entry.dig("backend.service"), &way);
                    }
                }
            }
            ("route.openshift.io", "Route") => {
                self.refer(item, "Service", object.str_at("spec.to.name"), path(&[("spec.to.name", None)]));
                for (at, backend) in object.dig("spec.alternateBackends").items().iter().enumerate() {
                    self.refer(
                        item,
                        "Service",
                        backend.str_at("name"),
                        path(&[("spec.alternateBackends", Some(at)), ("name", None)]),
                    );
                }
                let port = path(&[("spec.port.targetPort", None)]);
                self.check_port(
                    item,
                    object.str_at("spec.to.name"),
                    object.dig("spec.port.targetPort"),
                    "targetPort",
                    port,
                );
            }
            _ => {}
        }
    }

    fn collect_backend(&mut self, ingress: &'a Item<'a>, service: &'a Value, way: &[(&str, Option<usize>)]) {
        // To AWS's controller, this port's name makes the service's name that of an annotation.
        if service.str_at("port.name") == "use-annotation" {
            return;
        }
        let below = |keys: &str| path(&[way, &[("service", None), (keys, None)]].concat());
        self.refer(ingress, "Service", service.str_at("name"), below("name"));
        for key in ["port.name", "port.number"] {
            self.check_port(ingress, service.str_at("name"), service.dig(key), "port", below(key));
        }
    }

    /// Checks that a Service has a port of that name, or with that number under `number_key`.
    fn check_port(&mut self, from: &'a Item<'a>, service: &'a str, wanted: &Value, number_key: &str, path: FieldPath) {
        let spelling = |value: &Value| match value {
            Value::Int(number) => Some(number.to_string()),
            other => other.as_str().filter(|text| !text.is_empty()).map(str::to_owned),
        };
        let (Some(target), Some(wanted)) = (self.core.get(&["Service", from.namespace, service]), spelling(wanted))
        else {
            return;
        };
        let spec = target.object().dig("spec");

        let mut known = Vec::new();
        for port in spec.dig("ports").items() {
            let number = port.get(number_key).filter(|number| !number.is_null()).unwrap_or(port.dig("port"));
            // Only the pods know the number behind a named target.
            if number.as_text().is_some() && wanted.parse::<u16>().is_ok() {
                return;
            }
            known.extend(spelling(port.dig("name")));
            known.extend(spelling(number).filter(|_| number.as_text().is_none()));
        }
        let is_in_doubt =
            spec.str_at("type") == "ExternalName" || any_scalar(spec, &is_unknown) || is_unknown(wanted.as_bytes());
        if !known.is_empty() && !known.contains(&wanted) && !is_in_doubt {
            let problem = format!("names the port `{wanted}`, which the Service `{service}` does not have");
            self.report(from, path, problem, format!("use `{}`", known.join("` or `")));
        }
    }

    fn check_selector(&mut self, service: &'a Item<'a>) {
        let mut selector = service.object().dig("spec.selector").as_map().cloned().unwrap_or_default();
        selector.retain(|key, _| !LABELS_OF_CONTROLLERS.iter().any(|added| key == added));
        let wanted = Value::from(selector.clone());
        let workloads = self.workloads.get(service.namespace).map_or(&[][..], Vec::as_slice);
        if selector.is_empty()
            || service.object().str_at("spec.type") == "ExternalName"
            || workloads.iter().any(|(_, pods)| has_labels(pods.labels(), &wanted) || any_scalar(pods.labels(), &is_unknown))
            || any_scalar(&wanted, &is_unknown)
            // A leader labels its own pod.
            || self.makers.can_write(service.namespace, "pods", &["patch", "update"])
        {
            return;
        }

        // The Service was surely meant for a workload of its own application that has some of the labels.
        let is_sibling = |other: &Item<'_>| std::ptr::eq(other.owner, service.owner);
        let shared =
            |pods: &Pods<'_>| selector.iter().filter(|(key, value)| pods.labels().get(key) == Some(value)).count();
        let nearest = workloads
            .iter()
            .filter(|(item, pods)| is_sibling(item) && shared(pods) > 0)
            .max_by_key(|(_, pods)| shared(pods));
        let is_sure = match nearest {
            Some(_) if !self.makers.operated(service.namespace).iter().any(|item| is_sibling(item)) => {
                !["pods", "deployments", "statefulsets"]
                    .iter()
                    .any(|made| self.makers.can_write(service.namespace, made, &["create"]))
            }
            _ => {
                !workloads.is_empty()
                    && ["Pod", "Deployment", "StatefulSet"]
                        .iter()
                        .all(|kind| self.makers.is_closed(kind, service.namespace))
            }
        };
        if !is_sure {
            return;
        }

        let pairs = |labels: &Map| {
            labels
                .iter()
                .map(|(key, value)| format!("{key}: {}", value.as_str().unwrap_or_default()))
                .collect::<Vec<_>>()
                .join("`, `")
        };
        let hint = match nearest {
            Some((item, pods)) => {
                selector.retain(|key, value| pods.labels().get(key) != Some(value));
                format!("the pods of the {} `{}` lack `{}`", item.kind, item.name, pairs(&selector))
            }
            None => format!("no workload of the namespace has `{}`", pairs(&selector)),
        };
        self.report(service, path(&[("spec.selector", None)]), "selects no pod".into(), hint);
    }

    fn check_subscription(&mut self, subscription: &'a Item<'a>, inventory: &'a Inventory<'a>) {
        let namespace = subscription.namespace;
        let place = path(&[("metadata.namespace", None)]);
        let creates_it = |item: &Item<'_>| {
            let application = item.owner.application();
            application.destination.namespace == namespace
                && sync::is_on(&Value::Null, &application.object, "CreateNamespace")
        };
        let is_declared = ["Namespace", "Project"].iter().any(|kind| self.makers.has(kind, "", namespace));
        let groups = self.makers.names("OperatorGroup", namespace).count();
        let is_unread = self.makers.has_unread(namespace);

        if groups > 1 {
            let problem = format!("is in the namespace `{namespace}`, which has {groups} OperatorGroups");
            self.report(subscription, place, problem, "keep one, since OLM installs no operator beside several");
        } else if is_platform_namespace(namespace)
            && (!is_declared
                || matches!(namespace, "openshift-operators" | "openshift-monitoring" | "operators" | "olm"))
        {
            // The platform has made it, with whatever it needs.
        } else if is_declared || creates_it(subscription) {
            if groups == 0 && !is_unread {
                let problem = format!("is in the namespace `{namespace}`, which has no OperatorGroup");
                self.report(subscription, place, problem, "add one, since OLM installs no operator without it");
            }
        } else if groups == 0 && !inventory.items.iter().any(creates_it) {
            let slip = crate::model::nearest(
                namespace,
                self.makers.names("Namespace", "").collect::<std::collections::BTreeSet<_>>(),
            );
            if slip.is_some() || !is_unread {
                let hint = slip.map_or("declare the namespace, with an OperatorGroup".into(), |slip| {
                    format!("did you mean `{slip}`?")
                });
                self.report(
                    subscription,
                    place,
                    format!("is in the namespace `{namespace}`, which nothing declares"),
                    hint,
                );
            }
        }
    }

    fn check_names(&mut self) {
        let references = std::mem::take(&mut self.references);
        let used: FastSet<[&str; 3]> = references.iter().map(|one| [one.kind, one.namespace, one.name]).collect();
        let mut reported = FastSet::default();
        for reference in references.iter().filter(|one| !one.is_optional && !one.name.is_empty()) {
            let Reference { from, kind, namespace, name, .. } = *reference;
            let finding = match self.makers.has(kind, namespace, name) {
                true => self.missing_key(reference),
                false => self.missing_object(reference, &used),
            };
            if let Some((problem, hint)) =
                finding.filter(|(problem, _)| reported.insert((from.identity(), problem.clone())))
            {
                self.report(from, reference.path.clone(), problem, hint);
            }
        }
    }

    /// The problem and the hint, if a ConfigMap or Secret of the render lacks the key that a variable reads.
    fn missing_key(&self, reference: &Reference<'a>) -> Option<(String, String)> {
        let Reference { kind, namespace, name, .. } = *reference;
        let key = reference.key?;
        let object = self.core.get(&[kind, namespace, name])?.object();
        let maps = ["data", "stringData", "binaryData"].into_iter().filter_map(|field| object.dig(field).as_map());
        let keys: Vec<&str> = maps.flat_map(Map::keys).filter_map(|key| key.as_str()).collect();

        // Something fills an object that is empty, or that carries orders for a controller.
        let has_orders = object
            .dig("metadata.annotations")
            .as_map()
            .into_iter()
            .flat_map(Map::keys)
            .any(|key| !key.starts_with(b"argocd.") && !key.starts_with(b"helm.sh/"));
        let resource = crate::kube::plural_of(kind);
        if keys.is_empty()
            || keys.contains(&key)
            || has_orders
            || is_unknown(key.as_bytes())
            || self.makers.can_write(namespace, &resource, &["patch", "update"])
        {
            return None;
        }
        let hint = crate::model::nearest(key, keys)
            .map_or("add the key, or mark the reference `optional: true`".into(), |near| {
                format!("did you mean `{near}`?")
            });
        Some((format!("reads the key `{key}`, which the {kind} `{name}` does not have"), hint))
    }

    /// The problem and the hint, unless something could make the object at run time.
    fn missing_object(&self, reference: &Reference<'a>, used: &FastSet<[&str; 3]>) -> Option<(String, String)> {
        let Reference { kind, namespace, name, .. } = *reference;
        // Operators name what they make after the resource that asks for it, and a StatefulSet names its claims so.
        let is_derived =
            self.makers.operated(namespace).iter().take(MOST_COMPARED).any(|item| name.contains(item.name))
                || (kind == "PersistentVolumeClaim"
                    && self.makers.names("StatefulSet", namespace).take(MOST_COMPARED).any(|set| name.contains(set)));
        if is_derived || name.starts_with("system:") || is_unknown(name.as_bytes()) {
            return None;
        }

        // An object that nothing else uses, with nearly this name, is what was meant.
        let slip =
            slip_of(name, self.makers.names(kind, namespace).filter(|other| !used.contains(&[kind, namespace, other])));
        let other_kind = match kind {
            "Role" => Some(("ClusterRole", "")),
            "ConfigMap" => Some(("Secret", namespace)),
            "Secret" => Some(("ConfigMap", namespace)),
            _ => None,
        };
        let namesake = other_kind
            .filter(|(other, place)| self.makers.has(other, place, name) && !used.contains(&[other, place, name]));
        // Secrets are often made by hand, and the platform and each operator bring ClusterRoles.
        let is_complete = !matches!(kind, "Secret" | "ClusterRole") && self.makers.is_closed(kind, namespace);
        let has_own_secrets = kind == "Secret" && self.makers.is_closed(kind, namespace) && {
            let mut secrets = self.makers.names(kind, namespace);
            secrets.any(|other| {
                !used.contains(&[kind, namespace, other]) && (other.contains(name) || name.contains(other))
            })
        };

        let hint = match (slip, namesake) {
            (Some(slip), _) => format!("did you mean `{slip}`?"),
            (None, Some((other, _))) if self.makers.is_closed(kind, namespace) => {
                format!("there is a {other} of that name")
            }
            _ if is_complete || has_own_secrets => "add it; if it is made elsewhere, skip this rule here".into(),
            _ => return None,
        };
        let within = if namespace.is_empty() { String::new() } else { format!(" in `{namespace}`") };
        (!self.makers.is_mentioned(name))
            .then(|| (format!("needs the {kind} `{name}`, and there is none{within}"), hint))
    }
}
