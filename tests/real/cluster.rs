//! `--live`, against a real API server. It is slow to start, so one test walks through everything.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use data_encoding::BASE64;
use serde_json::{Value, json};

use super::{Server, tool_in};
use crate::sandbox::{Run, Sandbox};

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
    cluster.each_kind_of_login_works();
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
}
