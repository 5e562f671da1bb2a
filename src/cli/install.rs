//! `pattern cmp install`: the configuration that adds the plugin to Argo CD.

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum};

use super::cluster_args::SidecarClusterArgs;
use super::usage_error;
use super::world_args::helm_version;
use crate::model::{HelmVersion, Result, Warnings, warning};
use crate::patterns::install::{self, PluginSettings, Sidecar};
use crate::system::Host;
use crate::system::http::AllowedHosts;

/// What `podman build -t pattern:VERSION` names the image of the Containerfile.
const LOCAL_IMAGE: &str = concat!("localhost/pattern:", env!("CARGO_PKG_VERSION"));

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern cmp install --for plugin\n  \
    pattern cmp install --for argo-helm --helm-version 4 --image registry.example.com/pattern:1")]
pub struct InstallArgs {
    /// How Argo CD is installed
    #[arg(long = "for", value_name = "INSTALLER", default_value = "plugin")]
    installer: Installer,
    /// The sidecar's image: that of a release, or one built from the Containerfile
    #[arg(long, value_name = "IMAGE", value_parser = NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// 3 for Argo CD up to 3.4, else 4; a sidecar needs it [env: PATTERN_HELM_VERSION]
    #[arg(long, value_name = "3|4")]
    helm_version: Option<HelmVersion>,
    /// A host that the plugin may download from [default: none]
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Add a discovery rule, which also takes Applications that name no plugin, and slows down all of them
    #[arg(long)]
    discover: bool,
    /// The name of the ArgoCD resource, for argocd-operator
    #[arg(long, value_name = "NAME", default_value = "argocd")]
    instance: String,
    #[command(flatten)]
    cluster: SidecarClusterArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Installer {
    /// Only plugin.yaml
    Plugin,
    /// Values for the argo-cd chart
    ArgoHelm,
    /// An ArgoCD resource, as OpenShift GitOps and argocd-operator read it
    ArgocdOperator,
    /// Values for Validated Patterns' clustergroup chart, without singleArgoCD
    Clustergroup,
    /// The overlay for the Argo CD of a Validated Pattern's hub
    PatternsOperator,
    /// A patch for the policy that installs Argo CD on a group's managed clusters
    Acm,
}

impl InstallArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let sidecar = self.sidecar()?;
        if self.installer != Installer::Plugin && self.image.is_none() {
            let warning = warning!("no image is named, so the sidecar's is `{LOCAL_IMAGE}`");
            warnings.push(warning.hint("pass `--image IMAGE`: that of a release, or one built from the Containerfile"));
        }
        match (self.installer, &sidecar.plugin.cluster_group) {
            (Installer::Plugin, _) => sidecar.plugin.configuration(),
            (Installer::ArgoHelm, _) => install::argo_helm(&sidecar),
            (Installer::ArgocdOperator, _) => install::argocd_operator(&sidecar, &self.instance),
            (Installer::Clustergroup, _) => install::clustergroup(&sidecar),
            (Installer::PatternsOperator, Some(_)) => install::patterns_operator(&sidecar),
            (Installer::Acm, Some(group)) => install::acm(&sidecar, group),
            (_, None) => usage_error("this installer needs `--cluster-group`, the group of the sidecar's cluster"),
        }
    }

    fn sidecar(&self) -> Result<Sidecar> {
        let host = Host::new();
        let helm = helm_version(self.helm_version)?;
        if self.installer == Installer::Plugin && (self.image.is_some() || !self.allow_host.is_empty()) {
            usage_error("`--image` and `--allow-host` are for a sidecar: name its installer with `--for`");
        }
        if self.installer != Installer::Plugin && helm.is_none() {
            usage_error(
                "a sidecar needs `--helm-version`: 3 for Argo CD up to 3.4, else 4. \
                 With the wrong one, an application's objects can change when it moves to the plugin",
            );
        }
        if self.cluster.cluster.is_some() {
            usage_error("a sidecar takes a cluster's file as `--facts FILE`");
        }
        AllowedHosts::parse(&self.allow_host.join(","))?;
        let selection = self.cluster.select(self.cluster.facts.stated(&host)?);
        let mut plugin =
            PluginSettings { helm, cluster_group: selection.group, facts: Vec::new(), discovers: self.discover };
        plugin.add_facts(&selection.stated.or(&selection.recorded))?;
        let image = self.image.as_deref().unwrap_or(LOCAL_IMAGE).to_owned();
        Ok(Sidecar { plugin, image, allowed_hosts: self.allow_host.clone() })
    }
}
