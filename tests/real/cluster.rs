//! `--live`, against a real API server. It is slow to start, so one test walks through everything.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use data_encoding::BASE64;
use serde_json::{Value, json};

use super::{Server, tool_in};
use crate::remote::lock::write_group;
use crate::sandbox::{Run, Sandbox, run_in};

struct Cluster {
    sandbox: Sandbox,
    /// The admin's kubeconfig, which is also the sandbox's `.kube/config`.
    config: Value,
    /// The server's own files.
    folder: PathBuf,
}

#[test]
#[ignore = "needs kube-apiserver, etcd, kubectl, helm and openssl"]
fn a_live_cluster_gives_objects_and_facts() {
    let server = Server::start("kube");
    let config = std::fs::read_to_string(server.variable("KUBECONFIG")).unwrap();
    let chart = "apiVersion: v2\nname: a\nversion: 1.0.0\n";
    let sandbox = Sandbox::with(&[(".kube/config", &config), ("chart/Chart.yaml", chart)]);
    let folder = Path::new(server.variable("KUBECONFIG")).with_file_name("");
    let cluster = Cluster { sandbox, folder, config: serde_json::from_str(&config).unwrap() };
    cluster.kubectl("create configmap one --from-literal=key=value");
    cluster.lookup_finds_what_helm_finds();
    cluster.a_release_goes_to_the_namespace_of_the_context();
    cluster.each_kind_of_login_works();
    cluster.a_pattern_renders_from_live_facts_as_from_recorded_ones();
    cluster.a_sidecar_asks_only_with_the_flag();
    cluster.drift_is_noticed();
    cluster.plain_kubernetes_has_facts_too();
}

impl Cluster {
    fn kubectl(&self, line: &str) -> String {
        tool_in(&self.sandbox, &format!("kubectl {line}"))
    }

    /// Renders an object that holds the value of a template's expression.
    fn evaluate(&self, expression: &str, variables: &str, flags: &str) -> Run {
        let template =
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\nfound: {{{{ {expression} | toJson }}}}\n");
        self.sandbox.write("chart/templates/a.yaml", template);
        self.sandbox.run(&format!("{variables} template a chart {flags}"))
    }

    fn lookup_finds_what_helm_finds(&self) {
        for expression in [
            r#"lookup "v1" "ConfigMap" "default" "one""#,
            r#"(lookup "v1" "ConfigMap" "default" "").items"#,
            r#"omit (lookup "v1" "Secret" "" "") "metadata""#,
            r#"lookup "v1" "ConfigMap" "default" "absent""#,
            r#"lookup "v1" "ConfigMap" "" "one""#,
            r#"lookup "v1" "Nonsense" "" "one""#,
            r#"lookup "config.openshift.io/v1" "Ingress" "ignored" "cluster""#,
            r#".Capabilities.APIVersions.Has "policy/v1beta1""#,
            r#"typeOf (lookup "config.openshift.io/v1" "Ingress" "" "cluster").metadata.generation"#,
        ] {
            let ours = self.evaluate(expression, "HOME=.", "--live").output();
            assert_eq!(ours, tool_in(&self.sandbox, "helm template a chart --dry-run=server"), "{expression}");
        }
        self.evaluate(r#"lookup "absent.example/v1" "A" "" """#, "HOME=.", "--live")
            .refused(&["no API `absent.example/v1`"]);
        let known =
            r#"list .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has "config.openshift.io/v1/Ingress")"#;
        assert!(self.evaluate(known, "HOME=.", "--live").output().contains(r#"["34",true]"#));
        let object = r#"lookup "v1" "ConfigMap" "default" "one""#;
        assert!(self.evaluate(object, "HOME=.", "--kubeconfig .kube/config").output().contains("found: {}"));
    }

    fn a_release_goes_to_the_namespace_of_the_context(&self) {
        self.kubectl("config set-context --current --namespace=shop");
        let ours = self.evaluate(".Release.Namespace", "HOME=.", "--live").output();
        assert!(ours.contains("found: \"shop\""));
        assert_eq!(ours, tool_in(&self.sandbox, "helm template a chart --dry-run=server"));
        assert!(self.evaluate(".Release.Namespace", "HOME=.", "--live -n till").output().contains("\"till\""));
        self.sandbox.write(".kube/config", self.config.to_string());
    }

    fn each_kind_of_login_works(&self) {
        let (sandbox, cluster) = (&self.sandbox, &self.config["clusters"][0]["cluster"]);
        let token = self.config["users"][0]["user"]["token"].as_str().unwrap();
        sandbox.write("login/token", format!("{token}\n"));
        sandbox.write(
            "login/ca.crt",
            BASE64.decode(cluster["certificate-authority-data"].as_str().unwrap().as_bytes()).unwrap(),
        );
        sandbox.write("login/helper", "#!/bin/sh\necho \"{\\\"status\\\": {\\\"token\\\": \\\"$FIRST$1\\\"}}\"\n");
        std::fs::set_permissions(sandbox.path().join("login/helper"), PermissionsExt::from_mode(0o755)).unwrap();
        let read = |variables: &str, flags: &str| {
            self.evaluate(
                r#"(lookup "v1" "ConfigMap" "default" "one").data.key"#,
                variables,
                &format!("--live {flags}"),
            )
        };
        // The first file has the context and the user, and the second the cluster.
        let as_user = |user: Value| {
            let contexts = json!([{"name": "own", "context": {"cluster": "test", "user": "own"}}]);
            let config =
                json!({"current-context": "own", "contexts": contexts, "users": [{"name": "own", "user": user}]});
            sandbox.write("login/config", config.to_string());
            read("KUBECONFIG=login/config:absent:.kube/config", "")
        };
        let port = cluster["server"].as_str().unwrap().rsplit(':').next().unwrap();
        let in_pod = format!(
            "KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT={port} PATTERN_SERVICE_ACCOUNT_DIR=login"
        );
        for run in [
            read("", "--kubeconfig .kube/config"),
            read(&in_pod, ""),
            as_user(json!({"tokenFile": "token"})),
            as_user(
                json!({"client-certificate": self.folder.join("client.crt"), "client-key": self.folder.join("client.key")}),
            ),
            as_user(
                json!({"exec": {"command": "./helper", "args": [token[4..]], "env": [{"name": "FIRST", "value": token[..4]}]}}),
            ),
        ] {
            assert!(run.output().contains("found: \"value\""));
        }
        let expired = as_user(json!({"token": "expired-t0ken"}));
        expired.refused(&["401", "log in again"]);
        assert!(!expired.stderr.contains("t0ken"));
        as_user(json!({"token": token, "as": "someone"})).refused(&["403"]);
        as_user(json!({"exec": {"command": "absent", "installHint": "install it"}}))
            .refused(&["`absent`", "install it"]);
        read("HOME=.", "--context nobody").refused(&["may not get", "config.openshift.io", "ClusterRole", "403"]);
        read("HOME=.", "--context admn").refused(&["did you mean `admin`"]);
        read("", "").refused(&["no kubeconfig"]);
    }

    fn run(&self, line: &str) -> Run {
        self.sandbox.run(&format!("HOME=. {line}"))
    }

    fn a_pattern_renders_from_live_facts_as_from_recorded_ones(&self) {
        let sandbox = &self.sandbox;
        write_group(sandbox, "hub", &[("a", "path: chart".into())]);
        sandbox.write("values-AWS-4.19.yaml", "layer: found\n");
        let data = r#"domain: {{ .Values.global.localClusterDomain }}, layer: {{ .Values.layer }},
  key: '{{ dig "data" "key" "none" (lookup "v1" "ConfigMap" "default" "one") }}'"#;
        let template = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata: {{{data}}}\n");
        sandbox.write("chart/templates/a.yaml", template);
        let live = self.run("render --live");
        assert_eq!((last_data(&live), &*live.stderr), (found("value"), ""));

        // As a shell does, before the command starts.
        sandbox.write("clusters/hub.yaml", "");
        sandbox.write("clusters/hub.yaml", self.run("facts --live").output());
        let recorded = sandbox.run("render --cluster hub");
        assert_eq!((last_data(&recorded), &*recorded.stderr), (found("none"), ""));
        self.run("render --live --context nobody").refused(&["may not get `ingresses.config.openshift.io`"]);
    }

    fn a_sidecar_asks_only_with_the_flag(&self) {
        let generate = |variables: &str, flags: &str| {
            let line =
                format!("HOME=.. ARGOCD_APP_NAME=a ARGOCD_APP_SOURCE_PATH=chart {variables} cmp generate {flags}");
            run_in(&self.sandbox.path().join("chart"), &line)
        };
        assert_eq!(last_data(&generate("", "--live")), found("value"));
        assert_eq!(last_data(&generate("KUBE_VERSION=1.34.9", "--cluster hub")), found("none"));
        generate("KUBE_VERSION=1.35.0", "--cluster hub").refused(&["4.19 does not fit"]);
        generate(r#"'ARGOCD_APP_PARAMETERS=[{"name": "live", "string": "true"}]'"#, "")
            .refused(&["no parameter `live`"]);

        self.sandbox.write("clusters/far.yaml", self.sandbox.read("clusters/hub.yaml") + "destination: far\n");
        let far = r#"'ARGOCD_APP_PARAMETERS=[{"name": "cluster", "string": "far"}]'"#;
        generate(far, "--live").refused(&["`lookup`", "`far`"]);
        assert_eq!(last_data(&generate(far, "")), found("none"));
    }

    fn drift_is_noticed(&self) {
        let check = || self.run("facts --live --check --cluster hub");
        assert_eq!(check().output(), "");
        self.kubectl(r#"patch infrastructures/cluster --type merge -p '{"spec": {"platformSpec": {"type": "GCP"}}}'"#);
        check().refused(&["`clusterPlatform` has drifted", "`GCP`, not `AWS`", "clusters/hub.yaml:"]);
        assert_eq!(self.run("facts --check --cluster hub").code, Some(2));
    }

    fn plain_kubernetes_has_facts_too(&self) {
        self.kubectl("delete customresourcedefinitions --all");
        let node = "{apiVersion: v1, kind: Node, metadata: {name: a}, spec: {providerID: 'azure:///a'}}";
        self.sandbox.write("node.yaml", format!("---\n{node}\n"));
        self.kubectl("create -f node.yaml");
        let facts = self.run("facts --live").output();
        for line in ["\nclusterPlatform: Azure  # the cluster", "\nkubeVersion: 1.34.3", "\n# localClusterDomain: "] {
            assert!(facts.contains(line), "{line}: {facts}");
        }
    }
}

fn last_data(run: &Run) -> Value {
    run.objects().pop().unwrap()["data"].take()
}

fn found(key: &str) -> Value {
    json!({"domain": "apps.hub.example.com", "layer": "found", "key": key})
}
