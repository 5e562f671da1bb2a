//! `.Capabilities`: the Kubernetes version and APIs that a chart renders for, and Helm's own version.

use std::rc::Rc;
use std::sync::Arc;

use super::api_versions::ApiVersions;
use crate::model::{HelmVersion, Result, Text, error};
use crate::templating::cells::{Field, List, ListKind, Object, Record, Val};
use crate::templating::functions::{Function, functions};

/// What one release of Helm says about itself.
struct Build {
    /// The Go package of its `Capabilities` types, which `typeOf` and `%#v` show.
    type_names: [&'static str; 3],
    version: &'static str,
    commit: &'static str,
    go_version: &'static str,
    kube_minor: u64,
}

fn build(helm: HelmVersion) -> &'static Build {
    match helm {
        HelmVersion::V3 => &Build {
            type_names: ["*chartutil.Capabilities", "chartutil.KubeVersion", "chartutil.VersionSet"],
            version: "v3.19.0",
            commit: "3d8990f0836691f0229297773f3524598f46bda6",
            go_version: "go1.25.1",
            kube_minor: 34,
        },
        HelmVersion::V4 => &Build {
            type_names: ["*common.Capabilities", "common.KubeVersion", "common.VersionSet"],
            version: "v4.2.0",
            commit: "06468084e85c244c712834933d25ea232a4c2093",
            go_version: "go1.26.3",
            kube_minor: 36,
        },
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Capabilities {
    /// Helm's default if `None`.
    pub kube_version: Option<KubeVersion>,
    /// Beyond those that Helm knows.
    pub api_versions: Arc<[String]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KubeVersion {
    /// With any suffix: `v1.29.4-gke.7`.
    full: String,
    /// At least two.
    numbers: Vec<u64>,
}

impl KubeVersion {
    /// Two or more numbers with dots, then anything.
    pub fn parse(text: &str) -> Result<KubeVersion> {
        let bare = text.trim_start().strip_prefix('v').unwrap_or(text.trim_start());
        let dotted =
            &bare[..bare.find(|character: char| !character.is_ascii_digit() && character != '.').unwrap_or(bare.len())];
        let numbers: Vec<u64> = dotted.split('.').map_while(|number| number.parse().ok()).collect();
        if numbers.len() < 2 || (dotted.starts_with('0') && !dotted.starts_with("0.")) {
            return Err(error!("`{text}` is not a Kubernetes version").hint("write it as `1.31` or `v1.31.4`"));
        }
        Ok(KubeVersion { full: format!("v{}", text.strip_prefix('v').unwrap_or(text)), numbers })
    }

    /// `v1.29.4`
    pub fn without_suffix(&self) -> String {
        format!("v{}", self.numbers.iter().map(u64::to_string).collect::<Vec<_>>().join("."))
    }
}

impl Capabilities {
    pub fn effective_kube_version(&self, helm: HelmVersion) -> KubeVersion {
        let minor = build(helm).kube_minor;
        self.kube_version
            .clone()
            .unwrap_or_else(|| KubeVersion { full: format!("v1.{minor}.0"), numbers: vec![1, minor, 0] })
    }

    pub(super) fn to_object(&self, helm: HelmVersion, apis: Rc<ApiVersions>) -> Val {
        let build = build(helm);
        let mut helm_version = vec![
            Field::tagged("Version", "version", build.version),
            Field::tagged("GitCommit", "git_commit", build.commit),
            Field::tagged("GitTreeState", "git_tree_state", "clean"),
            Field::tagged("GoVersion", "go_version", build.go_version),
        ];
        if helm.tells_its_client_version() {
            helm_version.push(Field::tagged(
                "KubeClientVersion",
                "kube_client_version",
                format!("v1.{}", build.kube_minor),
            ));
        }
        let fields = vec![
            Field::new(
                "KubeVersion",
                Val::object(KubeVersionObject { version: self.effective_kube_version(helm), helm }),
            ),
            Field::new("APIVersions", List::deferred(ListKind::Versions(build.type_names[2]), apis)),
            Field::new("HelmVersion", Val::object(Record { type_name: "version.BuildInfo", fields: helm_version })),
        ];
        Val::object(Record { type_name: build.type_names[0], fields })
    }
}

struct KubeVersionObject {
    version: KubeVersion,
    helm: HelmVersion,
}

impl KubeVersionObject {
    fn shown(&self) -> String {
        if self.helm.keeps_kube_version_suffix() { self.version.full.clone() } else { self.version.without_suffix() }
    }
}

impl Object for KubeVersionObject {
    fn type_name(&self) -> &'static str {
        build(self.helm).type_names[1]
    }

    fn fields(&self) -> Result<Vec<Field>> {
        let mut fields = vec![Field::new("Version", self.shown())];
        fields.extend(
            self.helm
                .keeps_kube_version_suffix()
                .then(|| Field::new("normalizedVersion", self.version.without_suffix())),
        );
        fields.extend(
            ["Major", "Minor"]
                .iter()
                .zip(&self.version.numbers)
                .map(|(name, number)| Field::new(name, number.to_string())),
        );
        Ok(fields)
    }

    fn methods(&self) -> &'static [Function] {
        const METHODS: &[Function] = functions! {
            "GitVersion" => |this: Rc<KubeVersionObject>| this.shown(),
            "String" => |this: Rc<KubeVersionObject>| this.version.without_suffix(),
        };
        METHODS
    }

    fn text_in_action(&self) -> Option<Text> {
        Some(self.version.without_suffix().into())
    }
}
