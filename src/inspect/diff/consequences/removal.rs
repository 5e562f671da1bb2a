//! What becomes of an object that leaves its application. It is deleted only if Argo CD, as it is set up, deletes it.

use super::{Change, Kind};
use crate::fleet::{App, AppRender, Role};
use crate::inspect::cluster::Item;
use crate::inspect::cluster::sync::{self, Automation};
use crate::model::{FastMap, Value};

/// The kinds whose deletion takes data with it, by group.
const HOLD_DATA: &[(&str, &[&str])] = &[
    ("", &["Namespace", "PersistentVolume", "PersistentVolumeClaim"]),
    ("acid.zalan.do", &["postgresql"]),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"]),
    ("cassandra.datastax.com", &["CassandraDatacenter"]),
    ("ceph.rook.io", &["CephBlockPool", "CephCluster", "CephFilesystem", "CephObjectStore"]),
    ("clickhouse.altinity.com", &["ClickHouseInstallation"]),
    ("crdb.cockroachlabs.com", &["CrdbCluster"]),
    ("elasticsearch.k8s.elastic.co", &["Elasticsearch"]),
    ("k8s.mariadb.com", &["Database", "MariaDB"]),
    ("kafka.strimzi.io", &["Kafka", "KafkaNodePool", "KafkaTopic"]),
    ("minio.min.io", &["Tenant"]),
    ("moco.cybozu.com", &["MySQLCluster"]),
    ("mongodbcommunity.mongodb.com", &["MongoDBCommunity"]),
    ("mysql.oracle.com", &["InnoDBCluster"]),
    ("objectbucket.io", &["ObjectBucketClaim"]),
    ("ocs.openshift.io", &["StorageCluster"]),
    ("opensearch.opster.io", &["OpenSearchCluster"]),
    ("pgv2.percona.com", &["PerconaPGCluster"]),
    ("postgres-operator.crunchydata.com", &["PostgresCluster"]),
    ("postgresql.cnpg.io", &["Cluster", "Database"]),
    ("project.openshift.io", &["Project"]),
    ("psmdb.percona.com", &["PerconaServerMongoDB"]),
    ("pxc.percona.com", &["PerconaXtraDBCluster"]),
    ("rabbitmq.com", &["RabbitmqCluster"]),
    ("rds.services.k8s.aws", &["DBCluster", "DBInstance"]),
    ("s3.services.k8s.aws", &["Bucket"]),
    ("sql.cnrm.cloud.google.com", &["SQLDatabase", "SQLInstance"]),
];

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// Whether an object is deleted, with the words for why.
struct Fate {
    is_deleted: bool,
    words: &'static str,
}

/// An application that the new side still has.
struct Remaining {
    application: Value,
    is_empty: bool,
}

const fn deleted(words: &'static str) -> Fate {
    Fate { is_deleted: true, words }
}

const fn stays(words: &'static str) -> Fate {
    Fate { is_deleted: false, words }
}

pub(super) fn holds_data(item: &Item<'_>) -> bool {
    HOLD_DATA.iter().any(|(group, kinds)| *group == item.group && kinds.contains(&item.kind))
        || (item.is("apps", "StatefulSet")
            && item.object().str_at("spec.persistentVolumeClaimRetentionPolicy.whenDeleted") == "Delete")
}

/// Adds a consequence for each object that its application no longer has.
pub(super) fn find<'a>(change: &mut Change<'a>, removed: impl Iterator<Item = &'a Item<'a>>) {
    let remaining: FastMap<&str, &AppRender> =
        change.after.render.applications.iter().map(|app| (app.name(), &**app)).collect();
    let added = change.new.values().filter(|item| !change.old.contains_key(&item.identity()));
    let moved: FastMap<_, _> =
        added.map(|item| ([item.owner.name(), item.group, item.kind, item.name], item.namespace)).collect();

    for item in removed.filter(|item| !sync::is_hook(item.object())) {
        let remains = |app: &App| match remaining.get(app.name.as_str()) {
            Some(now) => {
                Some(Remaining { application: now.application().object.clone(), is_empty: now.documents().is_empty() })
            }
            // With `--app` no other application was rendered, and those that lead to this one are taken to stay.
            None if change.after.render.is_for_one_application && app.name != item.owner.name() => {
                Some(Remaining { application: app.application.object.clone(), is_empty: false })
            }
            None => None,
        };
        let fate = fate_of(item.object(), &item.owner.app, &remains);
        let is_lost = fate.is_deleted && holds_data(item);
        let kind = if is_lost { Kind::DataLoss } else { Kind::Removal };

        if let Some(heir) = change.new.get(&item.identity()) {
            let risk = if fate.is_deleted { ", and is deleted if its old application syncs first" } else { "" };
            change.add(kind, item, format!("it moves to `{}`{risk}", change.after.render.common_name(heir.owner)));
        } else if let Some(namespace) = moved.get(&[item.owner.name(), item.group, item.kind, item.name]) {
            change.add_in(kind, item, item.namespace, format!("a new one is made in `{namespace}`; {}", fate.words));
        } else {
            change.add(kind, item, fate.words.into());
        }

        if fate.is_deleted && item.kind == "NetworkPolicy" && !change.new.contains_key(&item.identity()) {
            change.add(Kind::Access, item, "it no longer limits traffic".into());
        }
    }
}

/// What becomes of an object that `owner` had on the old side, given the applications of the new side.
fn fate_of(object: &Value, owner: &App, remains: &dyn Fn(&App) -> Option<Remaining>) -> Fate {
    let is_kept_by_helm = sync::annotation(object, "helm.sh/resource-policy") == "keep";
    let now = remains(owner);
    let application = now.as_ref().map_or(&owner.application.object, |now| &now.application);

    match (owner.role, &now) {
        (Role::Root, _) => stays("it stays, since it was applied by hand"),
        (Role::Chart, _) if is_kept_by_helm => stays("it stays, since it has `helm.sh/resource-policy: keep`"),
        (Role::Chart, _) => deleted("an upgrade deletes it"),
        (Role::Set, Some(_)) => match application.str_at("spec.syncPolicy.applicationsSync") {
            "create-only" | "create-update" => stays("it stays, since its ApplicationSet deletes nothing"),
            _ => deleted("its ApplicationSet deletes it"),
        },
        (Role::Application, Some(now)) => {
            let automation = Automation::of(application);
            match sync::option(object, application, "Prune") {
                Some("false") => stays("it stays, since it has `Prune=false`"),
                _ if !automation.prunes => stays("it stays behind until somebody syncs with pruning"),
                Some("confirm") => deleted("Argo CD deletes it once somebody confirms"),
                _ if now.is_empty && !automation.allows_empty => {
                    stays("it stays behind, since Argo CD does not empty an application by itself")
                }
                _ => deleted("Argo CD deletes it"),
            }
        }
        (_, None) => {
            // The owner is gone too, and what happens to that decides.
            let parent = owner.parent.as_deref();
            if !parent.is_some_and(|parent| fate_of(application, parent, remains).is_deleted) {
                stays("it stays behind, as does the Application that had it")
            } else if owner.role == Role::Set {
                deleted("it is deleted with its ApplicationSet")
            } else if !deletes_its_objects(application, parent) {
                stays("it stays behind, since its Application has no finalizer")
            } else if is_kept_by_helm || sync::option(object, application, "Delete") == Some("false") {
                stays("it stays, since it is marked to outlive its Application")
            } else {
                deleted("Argo CD deletes it with its Application")
            }
        }
    }
}

/// An ApplicationSet gives its Applications the finalizer, unless it is told to preserve their objects.
fn deletes_its_objects(application: &Value, parent: Option<&App>) -> bool {
    let finalizers = application.dig("metadata.finalizers").items();
    let gets_one =
        |set: &App| set.application.object.dig("spec.syncPolicy.preserveResourcesOnDeletion").as_bool() != Some(true);
    finalizers.iter().filter_map(Value::as_str).any(|finalizer| finalizer.starts_with(FINALIZER))
        || (finalizers.is_empty() && parent.is_some_and(|parent| parent.role == Role::Set && gets_one(parent)))
}
