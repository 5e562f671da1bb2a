//! What a cluster has or will get beyond its render: the objects that controllers, jobs and the platform make.
//!
//! A reference is reported only if nothing here could explain it, since a false finding costs more than a missed one.

use std::cell::OnceCell;

use super::pods::Pods;
use super::{Inventory, Item};
use crate::fleet::Role;
use crate::kube::{self, Provider, plural_of};
use crate::model::{FastMap, FastSet, Value};

/// A kind whose controller makes an object: its group and kind, the kind that is made, and the path of that one's name.
/// Where the path leads nowhere, the name is the maker's own.
const MAKERS: &[(&str, &str, &str, &str)] = &[
    ("bitnami.com", "SealedSecret", "Secret", "spec.template.metadata.name"),
    ("cert-manager.io", "Certificate", "Secret", "spec.secretName"),
    ("external-secrets.io", "ExternalSecret", "Secret", "spec.target.name"),
    ("kubernetes-client.io", "ExternalSecret", "Secret", "metadata.name"),
    ("objectbucket.io", "ObjectBucketClaim", "ConfigMap", "metadata.name"),
    ("objectbucket.io", "ObjectBucketClaim", "Secret", "metadata.name"),
    ("onepassword.com", "OnePasswordItem", "Secret", "metadata.name"),
    ("ricoberger.de", "VaultSecret", "Secret", "metadata.name"),
    ("secrets.hashicorp.com", "VaultDynamicSecret", "Secret", "spec.destination.name"),
    ("secrets.hashicorp.com", "VaultPKISecret", "Secret", "spec.destination.name"),
    ("secrets.hashicorp.com", "VaultStaticSecret", "Secret", "spec.destination.name"),
];

/// Custom kinds, or with `*` whole groups, whose controllers make no object that a manifest would name.
const INERT: &[(&str, &str)] = &[
    ("argoproj.io", "AppProject"),
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
    ("argoproj.io", "Rollout"),
    ("autoscaling.k8s.io", "*"),
    ("cert-manager.io", "Issuer"),
    ("cilium.io", "*"),
    ("crd.projectcalico.org", "*"),
    ("external-secrets.io", "SecretStore"),
    ("gateway.networking.k8s.io", "HTTPRoute"),
    ("keda.sh", "ScaledObject"),
    ("monitoring.coreos.com", "PodMonitor"),
    ("monitoring.coreos.com", "PrometheusRule"),
    ("monitoring.coreos.com", "ServiceMonitor"),
    ("networking.istio.io", "*"),
    ("policy.open-cluster-management.io", "*"),
];

/// What the platform puts into every namespace.
const EVERYWHERE: &[(&str, &str)] = &[
    ("ConfigMap", "istio-ca-root-cert"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("ConfigMap", "config-service-cabundle"),
    ("ConfigMap", "config-trusted-cabundle"),
    ("ServiceAccount", "builder"),
    ("ServiceAccount", "default"),
    ("ServiceAccount", "deployer"),
    ("ServiceAccount", "pipeline"),
];

/// The fields of a built-in kind in which a name may be an order to make that object.
const FREE_TEXT: [&str; 6] = ["annotations", "args", "command", "data", "resourceNames", "value"];

/// Whether the platform owns a namespace, and fills it with objects of its own.
pub fn is_platform_namespace(name: &str) -> bool {
    matches!(name, "" | "default" | "openshift" | "olm" | "operators")
        || name.starts_with("kube-")
        || name.starts_with("openshift-")
}

/// What is known to exist on one cluster, and where more may.
pub struct Makers<'a> {
    inventory: &'a Inventory<'a>,
    /// The names by kind and namespace, with those that known controllers and policies make.
    names: FastMap<(&'a str, &'a str), FastSet<&'a str>>,
    /// The custom resources of each namespace whose operators may make anything.
    operated: FastMap<&'a str, Vec<&'a Item<'a>>>,
    /// The words that scripts, annotations and custom resources hold.
    mentioned: OnceCell<FastSet<&'a str>>,
    /// By namespace, the RBAC rules of the service accounts that can write there. `None` stands for all rights.
    rights: OnceCell<FastMap<&'a str, Vec<Option<&'a Value>>>>,
}

fn is_built_in(item: &Item<'_>) -> bool {
    match kube::provider_of(item.group, item.kind) {
        Some(Provider::Kubernetes) => true,
        Some(Provider::OpenShift) => ["apps", "build", "image", "project", "route", "security"]
            .iter()
            .any(|group| item.group.strip_suffix(".openshift.io") == Some(group)),
        _ => false,
    }
}

fn is_inert(item: &Item<'_>) -> bool {
    is_built_in(item)
        || INERT.iter().any(|(group, kind)| item.group == *group && (item.kind == *kind || *kind == "*"))
        || MAKERS.iter().any(|(group, kind, ..)| item.is(group, kind))
}

impl<'a> Makers<'a> {
    pub fn of(inventory: &'a Inventory<'a>) -> Makers<'a> {
        let mut names = FastMap::<_, FastSet<_>>::default();
        let mut operated = FastMap::<_, Vec<_>>::default();
        for item in &inventory.items {
            names.entry((item.kind, item.namespace)).or_default().insert(item.name);
            for (.., made, path) in MAKERS.iter().filter(|(group, kind, ..)| item.is(group, kind)) {
                let name = Some(item.object().str_at(path)).filter(|name| !name.is_empty()).unwrap_or(item.name);
                names.entry((*made, item.namespace)).or_default().insert(name);
            }
            for embedded in kube::objects_in(item.object()) {
                let own = |path: &str| embedded.object.str_at(path);
                names.entry((own("kind"), own("metadata.namespace"))).or_default().insert(own("metadata.name"));
            }
            if !is_inert(item) {
                operated.entry(item.namespace).or_default().push(item);
            }
        }
        Makers { inventory, names, operated, mentioned: OnceCell::new(), rights: OnceCell::new() }
    }

    pub fn names(&self, kind: &'a str, namespace: &'a str) -> impl Iterator<Item = &'a str> + '_ {
        self.names.get(&(kind, namespace)).into_iter().flatten().copied()
    }

    pub fn has(&self, kind: &'a str, namespace: &'a str, name: &str) -> bool {
        self.names.get(&(kind, namespace)).is_some_and(|names| names.contains(name))
            || EVERYWHERE.contains(&(kind, name))
    }

    /// The custom resources in a namespace whose operators we know nothing about.
    pub fn operated(&self, namespace: &str) -> &[&'a Item<'a>] {
        self.operated.get(namespace).map_or(&[], Vec::as_slice)
    }

    /// Whether an application that was not read goes to the namespace, or could go anywhere.
    pub fn has_unread(&self, namespace: &str) -> bool {
        self.inventory.render.is_for_one_application
            || self.inventory.render.left_out().any(|app| {
                app.app.role != Role::Application
                    || ["", namespace].contains(&app.application().destination.namespace.as_str())
            })
    }

    /// Whether the render is all that puts objects of a kind into the namespace, as far as can be seen.
    pub fn is_closed(&self, kind: &str, namespace: &str) -> bool {
        !is_platform_namespace(namespace)
            && self.operated(namespace).is_empty()
            && !self.has_unread(namespace)
            && !self.can_write(namespace, &plural_of(kind), &["create"])
    }

    /// Whether something names the object in a way that may make it: a script, an annotation, a custom resource.
    pub fn is_mentioned(&self, name: &str) -> bool {
        let words = self.mentioned.get_or_init(|| {
            let mut words = FastSet::default();
            // An Application's values, and a pattern's copy of them, repeat the very names that are in question.
            let speaks = |item: &&Item<'_>| {
                !item.kind.starts_with("Application") && !super::is_copy_of_values(item.kind, item.name)
            };
            for item in
                self.inventory.items.iter().filter(speaks).filter(|item| item.kind != "CustomResourceDefinition")
            {
                let is_known = is_built_in(item) || Pods::of(item.object()).is_some();
                if !MAKERS.iter().any(|(group, kind, ..)| item.is(group, kind)) {
                    collect_words(item.object(), !is_known, &mut words);
                }
            }
            words
        });
        words.contains(name)
    }

    /// Whether a service account of the namespace, or one that is bound there, has one of the verbs on a resource.
    pub fn can_write(&self, namespace: &str, resource: &str, verbs: &[&str]) -> bool {
        let lists = |rule: &Value, key: &str, wanted: &[&str]| {
            rule.dig(key).items().iter().filter_map(Value::as_str).any(|one| one == "*" || wanted.contains(&one))
        };
        let allows = |rule: &Value| lists(rule, "resources", &[resource]) && lists(rule, "verbs", verbs);
        let rights = self.rights.get_or_init(|| self.collect_rights());
        rights
            .get(namespace)
            .into_iter()
            .flatten()
            .any(|rules| rules.is_none_or(|rules| rules.items().iter().any(allows)))
    }

    fn collect_rights(&self) -> FastMap<&'a str, Vec<Option<&'a Value>>> {
        let of_rbac = || self.inventory.items.iter().filter(|item| item.group == "rbac.authorization.k8s.io");
        let roles: FastMap<_, _> =
            of_rbac().map(|item| ((item.kind, item.namespace, item.name), item.object())).collect();

        let mut rights = FastMap::<_, Vec<_>>::default();
        for binding in of_rbac().filter(|item| item.kind.ends_with("Binding")) {
            let kind = binding.object().str_at("roleRef.kind");
            let name = binding.object().str_at("roleRef.name");
            let rules = match roles.get(&(kind, if kind == "Role" { binding.namespace } else { "" }, name)) {
                Some(role) => Some(role.dig("rules")),
                None if matches!(name, "admin" | "cluster-admin" | "edit") => None,
                None => continue,
            };
            let accounts =
                binding.object().dig("subjects").items().iter().filter(|one| one.str_at("kind") == "ServiceAccount");
            for account in accounts {
                let namespace =
                    if binding.namespace.is_empty() { account.str_at("namespace") } else { binding.namespace };
                rights.entry(namespace).or_default().push(rules);
            }
        }
        rights
    }
}

fn collect_words<'a>(value: &'a Value, is_free_text: bool, words: &mut FastSet<&'a str>) {
    match value {
        Value::Map(map) => {
            for (key, inner) in map.iter() {
                collect_words(inner, is_free_text || FREE_TEXT.iter().any(|free| key == free), words);
            }
        }
        Value::List(items) => items.iter().for_each(|item| collect_words(item, is_free_text, words)),
        scalar if is_free_text => {
            let is_edge = |character: char| !character.is_ascii_alphanumeric() && !matches!(character, '-' | '.');
            words.extend(scalar.as_str().unwrap_or_default().split(is_edge));
        }
        _ => {}
    }
}
