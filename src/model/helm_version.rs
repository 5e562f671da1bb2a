//! Every difference between the two Helm releases that we reproduce, each as a named question.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum HelmVersion {
    /// 3.19.0, which Argo CD ships up to 3.4.
    V3,
    /// 4.2.0.
    #[default]
    V4,
}

use HelmVersion::{V3, V4};

impl HelmVersion {
    /// Whether every document of a values file counts, and not only the first.
    pub fn merges_values_documents(self) -> bool {
        self == V4
    }

    /// Whether `--set-json` takes a whole object as well as `key=json`.
    pub fn set_json_takes_an_object(self) -> bool {
        self == V4
    }

    /// Whether nulls in a chart's own defaults are removed before templates see them.
    pub fn drops_null_defaults(self) -> bool {
        self == V4
    }

    /// Whether a user's null deletes a nested key even where the default is null too.
    pub fn null_deletes_a_null_default(self) -> bool {
        self == V3
    }

    /// Whether two aliases of one chart each get their own copy of its subcharts and dependency list.
    pub fn aliases_are_independent(self) -> bool {
        self == V4
    }

    /// Whether `.Chart` is a Go struct, where an unknown field is an error, and not a map.
    pub fn chart_is_a_struct(self) -> bool {
        self == V3
    }

    /// What `typeOf .Values` says.
    pub fn values_type_name(self) -> &'static str {
        if self == V3 { "chartutil.Values" } else { "common.Values" }
    }

    /// Whether `.Capabilities.KubeVersion.Version` keeps a suffix such as `-gke.7`.
    pub fn keeps_kube_version_suffix(self) -> bool {
        self == V4
    }

    /// Whether `.Capabilities.HelmVersion` has a `KubeClientVersion`.
    pub fn tells_its_client_version(self) -> bool {
        self == V4
    }

    /// Whether `mustToYaml` and `mustToToml` exist.
    pub fn has_strict_encoders(self) -> bool {
        self == V4
    }

    /// Whether `toToml` writes `2.5e+07`, and not `25000000.0`.
    pub fn writes_exponents_in_toml(self) -> bool {
        self == V4
    }

    /// Whether `urlParse` refuses a host with stray colons or brackets.
    pub fn checks_hosts_in_urls(self) -> bool {
        self == V4
    }

    /// Whether a schema's `$ref` to a `urn:` accepts anything, where otherwise it is an error.
    pub fn accepts_urn_references(self) -> bool {
        self == V4
    }

    /// Whether the last document of a rendered file keeps the white space at its end.
    pub fn keeps_trailing_space(self) -> bool {
        self == V4
    }

    /// Whether webhook configurations have a place of their own in the install order.
    pub fn orders_webhooks(self) -> bool {
        self == V4
    }
}

impl FromStr for HelmVersion {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix('v').unwrap_or(text) {
            "3" => Ok(V3),
            "4" => Ok(V4),
            _ => Err("the Helm version is 3 (as 3.19.0) or 4 (as 4.2.0)"),
        }
    }
}
