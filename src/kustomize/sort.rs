//! The order of the output: what others depend on first, webhooks last, and by name within a kind.

use crate::manifests::{Fields, Gvk, Object};
use crate::model::{Result, Text, error};

#[rustfmt::skip]
const FIRST: &[&str] = &[
    "Namespace", "ResourceQuota", "StorageClass", "CustomResourceDefinition", "ServiceAccount", "PodSecurityPolicy",
    "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding", "ConfigMap", "Secret", "Endpoints", "Service",
    "LimitRange", "PriorityClass", "PersistentVolume", "PersistentVolumeClaim", "Deployment", "StatefulSet",
    "CronJob", "PodDisruptionBudget",
];
const LAST: &[&str] = &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

pub enum Order {
    AsGathered,
    Standard,
    Custom { first: Vec<String>, last: Vec<String> },
}

impl Order {
    /// The outer error is for the file's form, and the inner one for its meaning.
    pub fn read(fields: &Fields<'_>) -> Result<Result<Order>> {
        let custom = |lists: &Fields<'_>| {
            Ok(Order::Custom { first: lists.strings("orderFirst")?, last: lists.strings("orderLast")? })
        };
        let (name, custom) = (fields.string("order")?, fields.child("legacySortOptions", custom)?);
        let order = match (name.as_str(), custom) {
            ("legacy", custom) => Ok(custom.unwrap_or(Order::Standard)),
            ("fifo", None) => Ok(Order::AsGathered),
            ("fifo", Some(_)) => Err(error!("`legacySortOptions` needs `order: legacy`")),
            _ => Err(error!("`sortOptions.order` must be `fifo` or `legacy`, not `{name}`")),
        };
        Ok(order.map_err(|error| error.at_span(fields.origin_of("order"))))
    }

    pub fn sort(&self, objects: &mut [Object]) {
        let rank = |kind: &Text| match self {
            Order::Custom { first, last } => rank(kind, first, last),
            _ => rank(kind, FIRST, LAST),
        };
        if matches!(self, Order::AsGathered) {
            return;
        }
        objects.sort_by_cached_key(|object| {
            let (id, rank) = (object.id(), rank(&object.id().gvk.kind));
            let is_core_namespace = id.gvk.kind == "Namespace" && id.gvk.group.is_empty() && rank != 0;
            let name = [or(&id.namespace, "~X"), or(&id.name, "~N")].join(&b'|');
            (rank, !is_core_namespace, spelled_out(&id.gvk), name)
        });
    }
}

/// Negative for the kinds that come first, and positive for those that come last.
fn rank<S: AsRef<str>>(kind: &Text, first: &[S], last: &[S]) -> isize {
    let position = |kinds: &[S]| kinds.iter().rposition(|one| *kind == one.as_ref()).map(usize::cast_signed);
    position(last).map(|at| at + 1).or_else(|| Some(position(first)? - first.len().cast_signed())).unwrap_or(0)
}

fn or<'a>(text: &'a [u8], instead: &'a str) -> &'a [u8] {
    if text.is_empty() { instead.as_bytes() } else { text }
}

fn spelled_out(gvk: &Gvk) -> Vec<u8> {
    [or(&gvk.group, "~G"), or(&gvk.version, "~V"), or(&gvk.kind, "~K")].join(&b'_')
}

/// The standard order, for the rows of a table.
pub fn sort_by_kind<T>(rows: &mut [T], gvk_of: impl Fn(&T) -> &Gvk) {
    rows.sort_by_cached_key(|row| (rank(&gvk_of(row).kind, FIRST, LAST), spelled_out(gvk_of(row))));
}
