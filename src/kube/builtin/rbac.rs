//! Roles and their bindings.

use crate::kube::field::Field;
use crate::kube::metadata::check_selector;
use crate::kube::names::{DNS_SUBDOMAIN, PATH_SEGMENT};

const GROUP: &str = "rbac.authorization.k8s.io";

pub fn check_role(role: &Field<'_>, kind: &str) {
    for rule in role.at("rules").items() {
        rule.at("verbs").require();
        let urls = rule.at("nonResourceURLs");
        if urls.is_empty() {
            rule.at("apiGroups").require();
            rule.at("resources").require();
        } else if kind == "Role" {
            urls.refuse("is allowed only in a ClusterRole");
        } else {
            for key in ["apiGroups", "resources", "resourceNames"] {
                rule.at(key).forbid("beside `nonResourceURLs`");
            }
        }
    }
    if let Some(aggregation) = role.given("aggregationRule") {
        aggregation.at("clusterRoleSelectors").require().items().for_each(|selector| check_selector(&selector));
    }
}

pub fn check_binding(binding: &Field<'_>, kind: &str) {
    let is_cluster_wide = kind == "ClusterRoleBinding";
    let role = binding.at("roleRef");
    role.at("apiGroup").one_of(&[GROUP]);
    role.at("kind").require().one_of(if is_cluster_wide { &["ClusterRole"] } else { &["Role", "ClusterRole"] });
    role.at("name").require().spelt(PATH_SEGMENT);

    for subject in binding.at("subjects").items() {
        subject.at("kind").require().one_of(&["ServiceAccount", "User", "Group"]);
        subject.at("name").require();
        if subject.at("kind").text() != "ServiceAccount" {
            subject.at("apiGroup").one_of(&[GROUP]);
            continue;
        }
        subject.at("name").spelt(DNS_SUBDOMAIN);
        subject.at("apiGroup").forbid("for a ServiceAccount");
        if is_cluster_wide {
            subject.at("namespace").require();
        }
    }
}
