//! Derives or defaults each fact that was not given.

use super::{Facts, Origin};
use crate::fleet::{is_true, scalar_text};
use crate::formats::repository_url::{ssh_as_https, without_credentials};
use crate::model::{GitState, Map, Result, Value, error, paths};

/// OpenShift 4.N runs Kubernetes 1.(N + 13).
const MINOR_OFFSET: i64 = 13;
/// OpenShift 5.N runs Kubernetes 1.(N + 36), so from there on the version of Kubernetes fits two of OpenShift.
const MINOR_OFFSET_OF_5: i64 = 36;

pub struct Basis<'a> {
    /// What `values-global.yaml` holds.
    pub global: &'a Map,
    pub git: &'a dyn Fn() -> Result<GitState>,
    /// Such a cluster never borrows the hub's domain.
    pub is_managed: bool,
    /// The facts that get another stand-in than usual, to see whether the output depends on it.
    pub varied: &'a [&'static str],
    /// Empty if the cluster's file has none.
    pub recorded_kube_version: &'a str,
}

impl Facts {
    pub fn complete(mut self, basis: &Basis<'_>) -> Result<Facts> {
        self.complete_domains(basis);
        self.make_up("clusterPlatform", ["None", "Unstated"], basis);
        self.complete_versions(basis)?;
        self.complete_installation(basis.global);
        self.complete_repository(basis)?;
        self.fill("extra", Map::new(), Origin::Default);
        self.fill("apiVersions", Vec::new(), Origin::Default);
        Ok(self)
    }

    fn fill(&mut self, name: &'static str, value: impl Into<Value>, origin: Origin) {
        if self.get(name).is_none() {
            self.replace(name, value, origin);
        }
    }

    fn make_up(&mut self, name: &'static str, [usual, other]: [&str; 2], basis: &Basis<'_>) {
        self.fill(name, if basis.varied.contains(&name) { other } else { usual }, Origin::MadeUp(name));
    }

    /// Does nothing if `source` is missing too.
    fn derive(&mut self, name: &'static str, source: &'static str, derive: impl FnOnce(&str) -> String) {
        if let Some(fact) = self.get(source) {
            let origin = if let Origin::MadeUp(_) = fact.origin { fact.origin } else { Origin::Derived(source) };
            self.fill(name, derive(self.text(source)), origin);
        }
    }

    fn complete_domains(&mut self, basis: &Basis<'_>) {
        const HUB: [&str; 2] = ["apps.cluster.example.com", "apps.another.example.org"];
        self.derive("localClusterDomain", "clusterDomain", |domain| format!("apps.{domain}"));
        if basis.is_managed {
            self.make_up("hubClusterDomain", HUB, basis);
            self.make_up("localClusterDomain", ["apps.managed.example.com", "apps.elsewhere.example.org"], basis);
        }
        self.derive("localClusterDomain", "hubClusterDomain", str::to_owned);
        self.make_up("localClusterDomain", HUB, basis);
        self.derive("hubClusterDomain", "localClusterDomain", str::to_owned);
        self.derive_from_local_domain();
    }

    fn derive_from_local_domain(&mut self) {
        self.derive("clusterDomain", "localClusterDomain", |domain| {
            domain.split_once('.').unwrap_or_default().1.into()
        });
        self.derive("localClusterName", "localClusterDomain", |domain| {
            domain.split('.').nth(1).unwrap_or_default().into()
        });
    }

    /// The facts of the hub that manages this cluster. All but its domains are taken to be the same.
    pub fn of_hub(&self) -> Facts {
        let mut hub = self.clone();
        for name in ["localClusterDomain", "clusterDomain", "localClusterName", "clusterGroup", "destination", "labels"]
        {
            hub.remove(name);
        }
        hub.replace("extra", Map::new(), Origin::Default);
        hub.derive("localClusterDomain", "hubClusterDomain", str::to_owned);
        hub.derive_from_local_domain();
        hub
    }

    /// Cuts a version to the numbers that count, and gives the first two.
    fn cut_version(&mut self, name: &'static str, most: usize, example: &str) -> Result<Option<(i64, i64)>> {
        let Some(origin) = self.get(name).map(|fact| fact.origin) else { return Ok(None) };
        let text = self.text(name).trim_start_matches('v');
        let dotted = text.split(|character: char| !character.is_ascii_digit() && character != '.').next();
        let numbers: Vec<&str> =
            dotted.unwrap_or_default().split('.').take_while(|part| !part.is_empty()).take(most).collect();
        let parsed: Vec<i64> = numbers.iter().map_while(|number| number.parse::<i32>().ok().map(i64::from)).collect();
        let [major, minor, ..] = parsed[..] else {
            let error = error!("the fact `{name}` must start with MAJOR.MINOR, but is `{}`", self.text(name));
            return Err(error.at_span(origin.span()).hint(format!("write it as `{example}`")));
        };
        self.replace(name, numbers.join("."), origin);
        Ok(Some((major, minor)))
    }

    fn complete_versions(&mut self, basis: &Basis<'_>) -> Result<()> {
        let kube = self.cut_version("kubeVersion", 3, "1.33.4")?;
        match kube {
            Some((1, minor @ MINOR_OFFSET_OF_5..)) => {
                let candidates = [format!("4.{}", minor - MINOR_OFFSET), format!("5.{}", minor - MINOR_OFFSET_OF_5)];
                self.make_up("clusterVersion", candidates.each_ref().map(String::as_str), basis);
            }
            Some((1, minor @ MINOR_OFFSET..)) => {
                self.derive("clusterVersion", "kubeVersion", |_| format!("4.{}", minor - MINOR_OFFSET));
            }
            _ => {}
        }
        self.make_up("clusterVersion", ["4.20", "4.19"], basis);
        let fitting = match self.cut_version("clusterVersion", 2, "4.20")? {
            Some((4, minor)) => Some(minor + MINOR_OFFSET),
            Some((5, minor)) => Some(minor + MINOR_OFFSET_OF_5),
            _ => None,
        };
        self.derive("kubeVersion", "clusterVersion", |_| {
            fitting.map(|minor| format!("1.{minor}.0")).unwrap_or_default()
        });
        let origin = |name: &str| self.get(name).map_or(Origin::Default, |fact| fact.origin);
        // The two do not fit in the middle of an upgrade. A file that has recorded just that pair is not stale.
        let is_as_recorded = |minor: i64| basis.recorded_kube_version.split('.').nth(1) == Some(&minor.to_string());
        match (origin("kubeVersion"), origin("clusterVersion"), kube, fitting) {
            (Origin::ArgoCd, Origin::File(span), Some((_, actual)), Some(expected))
                if actual != expected && !is_as_recorded(actual) =>
            {
                let recorded = self.text("clusterVersion");
                let kube = self.text("kubeVersion");
                let fitting = match recorded.starts_with("5.") && actual >= MINOR_OFFSET_OF_5 {
                    true => format!("5.{}", actual - MINOR_OFFSET_OF_5),
                    false => format!("4.{}", actual - MINOR_OFFSET),
                };
                Err(error!("the recorded `clusterVersion` {recorded} does not fit the cluster's Kubernetes {kube}")
                    .at_span(span)
                    .hint(format!("change it to {fitting}, or remove it so that it follows the cluster")))
            }
            _ => Ok(()),
        }
    }

    fn default_from_values(&mut self, name: &'static str, global: &Map, path: &str) {
        if is_true(global.dig(path)) {
            self.fill(name, scalar_text(global.dig(path)), Origin::Values(global.origin_at(path)));
        }
    }

    fn complete_installation(&mut self, global: &Map) {
        self.default_from_values("pattern", global, "global.pattern");
        self.default_from_values("namespace", global, "main.patternsOperator.subscriptionNamespace");
        self.fill("namespace", "patterns-operator", Origin::Default);
        self.derive("gitOpsSubNamespace", "namespace", |namespace| {
            if namespace == "openshift-operators" { namespace } else { "openshift-gitops-operator" }.into()
        });
        self.fill("vpArgoNamespace", "vp-gitops", Origin::Default);
        self.default_from_values("hubClusterGroup", global, "main.variant");
        self.default_from_values("hubClusterGroup", global, "main.clusterGroupName");
    }

    fn complete_repository(&mut self, basis: &Basis<'_>) -> Result<()> {
        let global = basis.global;
        if is_true(global.dig("main.tokenSecret")) && is_true(global.dig("main.tokenSecretNamespace")) {
            self.fill("privateRepo", "true", Origin::Values(global.origin_at("main.tokenSecret")));
        }
        self.fill("privateRepo", "false", Origin::Default);
        self.default_from_values("originURL", global, "main.git.repoUpstreamURL");
        let hub = self.text("hubClusterDomain").to_owned();
        self.derive("repoURL", "originURL", |upstream| {
            let name = paths::base(upstream);
            format!("https://gitea-route-vp-gitea.{hub}/gitea_admin/{}", name.strip_suffix(".git").unwrap_or(name))
        });
        self.fill("originURL", "", Origin::Default);
        if self.get("repoURL").is_none() || self.get("targetRevision").is_none() {
            let GitState { remote_url, branch, .. } = (basis.git)()?;
            if let Some(url) = remote_url {
                let over_https =
                    ssh_as_https(&url).filter(|_| url.starts_with("git@") && self.text("privateRepo") != "true");
                let url = over_https.unwrap_or_else(|| without_credentials(&url));
                self.fill("repoURL", url, Origin::Git);
            }
            branch.into_iter().for_each(|branch| self.fill("targetRevision", branch, Origin::Git));
        }
        self.fill("repoURL", format!("https://git.example.com/{}", self.text("pattern")), Origin::Default);
        self.fill("targetRevision", "HEAD", Origin::Default);
        Ok(())
    }
}
