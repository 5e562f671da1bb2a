//! `.Capabilities.APIVersions`, which notes what the templates ask it.
//!
//! A cluster serves about a thousand APIs, and a chart asks for two or three. So the list is made only for a template that
//! goes through it. The questions tell which other cluster, or other Helm, would give the release another output.

use std::cell::RefCell;
use std::sync::Arc;

use crate::model::{HelmVersion, Text};
use crate::templating::cells::{DeferredStrings, Val};

/// The groups that Helm's Kubernetes client knows, in its order. Each release lacks a few.
const KNOWN_TO_HELM: &str = "
    v1 admissionregistration.k8s.io/v1 admissionregistration.k8s.io/v1alpha1 admissionregistration.k8s.io/v1beta1
    internal.apiserver.k8s.io/v1alpha1 apps/v1 apps/v1beta1 apps/v1beta2 authentication.k8s.io/v1
    authentication.k8s.io/v1alpha1 authentication.k8s.io/v1beta1 authorization.k8s.io/v1
    authorization.k8s.io/v1beta1 autoscaling/v1 autoscaling/v2 autoscaling/v2beta1 autoscaling/v2beta2 batch/v1
    batch/v1beta1 certificates.k8s.io/v1 certificates.k8s.io/v1beta1 certificates.k8s.io/v1alpha1
    coordination.k8s.io/v1alpha2 coordination.k8s.io/v1beta1 coordination.k8s.io/v1 discovery.k8s.io/v1
    discovery.k8s.io/v1beta1 events.k8s.io/v1 events.k8s.io/v1beta1 extensions/v1beta1
    flowcontrol.apiserver.k8s.io/v1 flowcontrol.apiserver.k8s.io/v1beta1 flowcontrol.apiserver.k8s.io/v1beta2
    flowcontrol.apiserver.k8s.io/v1beta3 networking.k8s.io/v1 networking.k8s.io/v1beta1 node.k8s.io/v1
    node.k8s.io/v1alpha1 node.k8s.io/v1beta1 policy/v1 policy/v1beta1 rbac.authorization.k8s.io/v1
    rbac.authorization.k8s.io/v1beta1 rbac.authorization.k8s.io/v1alpha1 resource.k8s.io/v1 resource.k8s.io/v1beta2
    resource.k8s.io/v1beta1 resource.k8s.io/v1alpha3 scheduling.k8s.io/v1alpha2 scheduling.k8s.io/v1alpha1
    scheduling.k8s.io/v1beta1 scheduling.k8s.io/v1 storage.k8s.io/v1beta1 storage.k8s.io/v1 storage.k8s.io/v1alpha1
    storagemigration.k8s.io/v1beta1 storagemigration.k8s.io/v1alpha1 apiextensions.k8s.io/v1beta1
    apiextensions.k8s.io/v1";

/// Those of [`KNOWN_TO_HELM`] that one release lacks.
fn lacking_in(helm: HelmVersion) -> &'static [&'static str] {
    match helm {
        HelmVersion::V3 => &["scheduling.k8s.io/v1alpha2", "storagemigration.k8s.io/v1beta1"],
        HelmVersion::V4 => &[
            "autoscaling/v2beta1",
            "autoscaling/v2beta2",
            "scheduling.k8s.io/v1alpha1",
            "storagemigration.k8s.io/v1alpha1",
        ],
    }
}

/// What a release's templates have wanted to know about the cluster's APIs.
#[derive(Clone, Default)]
pub struct ApiQuestions {
    /// Each API that `Has` was asked for, once, with the answer.
    answers: Vec<(Text, bool)>,
    /// A template has used the list in any other way, so every entry counts.
    pub has_listed_all: bool,
}

impl ApiQuestions {
    /// The APIs that were asked for, and that the cluster was said to lack.
    pub fn denied(&self) -> impl Iterator<Item = &Text> {
        self.answers.iter().filter(|(_, is_served)| !is_served).map(|(api, _)| api)
    }

    /// Whether Helm 3 and Helm 4 may answer any of them differently.
    pub fn tell_helms_apart(&self) -> bool {
        let in_one_only = || [HelmVersion::V3, HelmVersion::V4].into_iter().flat_map(lacking_in);
        self.has_listed_all || self.answers.iter().any(|(api, _)| in_one_only().any(|other| api == other))
    }
}

/// The APIs of one release.
pub(super) struct ApiVersions {
    /// `None` if Helm's own list does not count.
    helm: Option<HelmVersion>,
    of_cluster: Arc<[String]>,
    questions: RefCell<ApiQuestions>,
}

impl ApiVersions {
    pub fn new(helm: Option<HelmVersion>, of_cluster: Arc<[String]>) -> ApiVersions {
        ApiVersions { helm, of_cluster, questions: RefCell::default() }
    }

    /// What has been asked so far.
    pub fn questions(&self) -> ApiQuestions {
        self.questions.borrow().clone()
    }

    fn known_to_helm(&self) -> impl Iterator<Item = &str> {
        let of_release =
            |helm| KNOWN_TO_HELM.split_ascii_whitespace().filter(move |api| !lacking_in(helm).contains(api));
        self.helm.into_iter().flat_map(of_release)
    }
}

impl DeferredStrings for ApiVersions {
    fn contains(&self, wanted: &Text) -> bool {
        /// A template that makes up questions in a loop is taken to go through the list.
        const MOST_ANSWERS: usize = 256;

        let mut questions = self.questions.borrow_mut();
        if let Some((_, is_served)) = questions.answers.iter().find(|(api, _)| api == wanted) {
            return *is_served;
        }

        let is_served =
            self.of_cluster.iter().map(String::as_str).chain(self.known_to_helm()).any(|api| *wanted == api);
        match questions.answers.len() < MOST_ANSWERS {
            true => questions.answers.push((wanted.clone(), is_served)),
            false => questions.has_listed_all = true,
        }
        is_served
    }

    fn items(&self) -> Vec<Val> {
        self.questions.borrow_mut().has_listed_all = true;
        self.known_to_helm().chain(self.of_cluster.iter().map(String::as_str)).map(Val::from).collect()
    }
}
