//! The catalogue of kinds: which releases serve each kind at which API version, and whether it has a namespace.
//!
//! It is read from three tables in `data/`, on first use. A line is `API SCOPE RELEASES default|optional KIND...`,
//! as in `batch/v1 namespaced 21- default CronJob`. An optional API needs a flag of the server, or an operator.

use std::sync::LazyLock;

use super::version::{Minor, Releases};
use crate::model::FastMap;

const KUBERNETES: &str = include_str!("data/kubernetes-kinds.txt");
const OPENSHIFT: &str = include_str!("data/openshift-kinds.txt");
const OPERATORS: &str = include_str!("data/operator-kinds.txt");

/// Whether the objects of a kind belong to a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Namespaced,
    Cluster,
}

/// Who serves a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Kubernetes,
    OpenShift,
    /// An operator that is installed apart.
    Operator,
}

/// One kind at one API version.
#[derive(Debug)]
pub(super) struct Entry {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub scope: Scope,
    pub releases: Releases,
    pub is_default: bool,
    pub provider: Provider,
}

/// The group of an `apiVersion`, which is empty for `v1`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The lines of a table that are neither empty nor comments.
pub(super) fn rows(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Every entry of one provider. This reads the table's text and builds nothing.
pub(super) fn entries(provider: Provider) -> impl Iterator<Item = Entry> {
    let table = match provider {
        Provider::Kubernetes => KUBERNETES,
        Provider::OpenShift => OPENSHIFT,
        Provider::Operator => OPERATORS,
    };
    rows(table).flat_map(move |row| {
        let mut words = row.split(' ');
        let mut next = || words.next().expect("a row has four words before its kinds");
        let api_version = next();
        let scope = if next() == "cluster" { Scope::Cluster } else { Scope::Namespaced };
        let releases = Releases::parse(next());
        let is_default = next() == "default";
        words.map(move |kind| Entry { api_version, kind, scope, releases, is_default, provider })
    })
}

/// Every entry of that name, in any group.
pub(super) fn named(kind: &str) -> &'static [Entry] {
    static BY_KIND: LazyLock<FastMap<&'static str, Vec<Entry>>> = LazyLock::new(|| {
        let mut by_kind = FastMap::<_, Vec<_>>::default();
        for entry in [Provider::Kubernetes, Provider::OpenShift, Provider::Operator].into_iter().flat_map(entries) {
            by_kind.entry(entry.kind).or_default().push(entry);
        }
        by_kind
    });
    BY_KIND.get(kind).map_or(&[], Vec::as_slice)
}

/// The scope of a kind of Kubernetes, OpenShift or a well-known operator. For any other, only its definition tells.
pub fn scope_of(group: &str, kind: &str) -> Option<Scope> {
    named(kind).iter().find(|entry| group_of(entry.api_version) == group).map(|entry| entry.scope)
}

/// Who serves a kind, if the catalogue has it.
pub fn provider_of(group: &str, kind: &str) -> Option<Provider> {
    named(kind).iter().find(|entry| group_of(entry.api_version) == group).map(|entry| entry.provider)
}

/// Each `group/version` and `group/version/Kind` that a provider serves by default in that release of Kubernetes,
/// sorted, as Argo CD passes them to Helm. A release beyond the catalogue gets the nearest one's.
pub fn default_apis(provider: Provider, release: Minor) -> Vec<String> {
    let mut apis = Vec::new();
    for entry in entries(provider).filter(|entry| entry.is_default && entry.releases.contains(release)) {
        apis.push(entry.api_version.to_owned());
        apis.push([entry.api_version, "/", entry.kind].concat());
    }
    apis.sort_unstable();
    apis.dedup();
    apis
}

/// The name of a built-in kind in paths and rules, such as `networkpolicies`. `data/derive` checks the rule.
pub fn plural_of(kind: &str) -> String {
    let word = kind.to_ascii_lowercase();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    if ends_in(&["ss", "us", "x", "ch", "dns"]) {
        word + "es"
    } else if ends_in(&["y"]) && !ends_in(&["ay", "ey"]) {
        format!("{}ies", &word[..word.len() - 1])
    } else if ends_in(&["s"]) {
        word
    } else {
        word + "s"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_serves_what_it_has_on_by_default() {
        let serves = |minor, api: &str| default_apis(Provider::Kubernetes, Minor(minor)).iter().any(|one| one == api);
        assert!(serves(24, "policy/v1beta1/PodSecurityPolicy") && !serves(25, "policy/v1beta1"));
        assert!(
            serves(31, "flowcontrol.apiserver.k8s.io/v1beta3") && !serves(32, "flowcontrol.apiserver.k8s.io/v1beta3")
        );
        assert!(serves(15, "apps/v1beta2") && !serves(16, "apps/v1beta2"));
        assert!(!serves(29, "admissionregistration.k8s.io/v1beta1"), "a new beta API is off");
        assert!(serves(99, "v1") && serves(99, "v1/ConfigMap") && !serves(99, "route.openshift.io/v1"));
        assert!(default_apis(Provider::OpenShift, Minor(32)).contains(&"route.openshift.io/v1/Route".to_owned()));
    }

    #[test]
    fn scope_goes_by_group_and_kind() {
        assert_eq!(scope_of("", "Namespace"), Some(Scope::Cluster));
        assert_eq!(scope_of("postgresql.cnpg.io", "Cluster"), Some(Scope::Namespaced));
        assert_eq!(scope_of("config.openshift.io", "Ingress"), Some(Scope::Cluster));
        assert_eq!(scope_of("networking.k8s.io", "Ingress"), Some(Scope::Namespaced));
        assert_eq!(scope_of("example.com", "ClusterThing"), None);
    }
}
