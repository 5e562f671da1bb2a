//! Whether a release serves a built-in kind at an API version, and what to write if it does not.

use super::catalogue::{self, Entry, Provider, group_of};
use super::field::Field;
use super::verdict::Cause;
use super::version::Minor;
use crate::model::nearest;

/// What the catalogue says about a kind at an API version.
pub(super) enum Availability {
    Served(&'static Entry),
    /// The server would answer "not found", and the fault is recorded.
    Refused,
    /// Only a definition can tell.
    Unknown,
}

/// Looks an object's kind up, and reports it if the server cannot have it.
pub(super) fn check(object: &Field<'_>, api_version: &str, kind: &str) -> Availability {
    let release = object.release();
    let namesakes = catalogue::named(kind);
    let mut listed = namesakes.iter().filter(|entry| entry.api_version == api_version).peekable();
    let any_release = listed.peek().copied();
    if let Some(entry) = listed.find(|entry| entry.provider != Provider::Kubernetes || entry.releases.contains(release))
    {
        return Availability::Served(entry);
    }

    let is_current =
        |entry: &&Entry| entry.provider == Provider::Kubernetes && entry.is_default && entry.releases.contains(release);
    let successor = namesakes.iter().filter(is_current).map(|entry| entry.api_version);
    // The stable version with the highest number, as `autoscaling/v2`.
    let successor = successor.max_by_key(|api| (group_of(api) == group_of(api_version), !api.contains("beta"), *api));
    let moved = successor.map(|api| format!("move it to `{api}`"));

    let (field, problem, hint) = match any_release {
        Some(entry) if entry.releases.last < release => {
            let hint = match kind {
                "PodSecurityPolicy" => Some("remove it, and label the namespace for Pod Security Admission".into()),
                _ => moved,
            };
            (
                "apiVersion",
                format!("is `{api_version}`, which Kubernetes {} removed", Minor(entry.releases.last.0 + 1)),
                hint,
            )
        }
        Some(entry) => {
            let problem =
                format!("is `{api_version}`, which has this kind only from Kubernetes {} on", entry.releases.first);
            ("apiVersion", problem, moved)
        }
        None if release > Minor::NEWEST || !belongs_to_kubernetes(api_version) => return Availability::Unknown,
        None if successor.is_some() => ("apiVersion", format!("is `{api_version}`, which has no such kind"), moved),
        None => {
            let kinds = catalogue::entries(Provider::Kubernetes).filter(|entry| entry.api_version == api_version);
            let hint = match namesakes.first() {
                Some(entry) => Some(format!("write `apiVersion: {}`", entry.api_version)),
                None => nearest(kind, kinds.map(|entry| entry.kind)).map(|kind| format!("did you mean `{kind}`?")),
            };
            ("kind", format!("is not a kind of `{api_version}`"), hint)
        }
    };
    let was_served = any_release.is_some_and(|entry| entry.releases.last < release);
    object.at(field).report(if was_served { Cause::Removed } else { Cause::NotServed }, problem, hint);
    Availability::Refused
}

/// Whether no definition can add kinds to an API. The group of a definition needs a dot.
fn belongs_to_kubernetes(api_version: &str) -> bool {
    let could_be_built_in = api_version.contains("k8s.io/");
    !group_of(api_version).contains('.')
        || (could_be_built_in && catalogue::entries(Provider::Kubernetes).any(|entry| entry.api_version == api_version))
}
