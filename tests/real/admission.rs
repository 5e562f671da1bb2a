//! The verdicts of `tests/admission/`, from a real API server.

use serde_json::{Value, json};

use super::{Server, output_of};
use crate::sandbox::Sandbox;
use crate::validate::{admission_file, cases};

struct Cluster {
    server: Server,
    sandbox: Sandbox,
}

#[test]
#[ignore = "needs kube-apiserver, etcd, kubectl and openssl"]
fn a_real_server_gives_the_verdicts_that_the_cases_state() {
    let cluster = Cluster { server: Server::start("kube"), sandbox: Sandbox::new() };
    cluster.kubectl(&admission_file("cluster.yaml"), "apply --server-side").unwrap();
    cluster.wait_for_the_policies();

    let mut wrong = Vec::new();
    for case in cases() {
        let verdict = match &case.current {
            None => cluster.kubectl(&case.text, "create --dry-run=server"),
            Some(current) => {
                cluster.kubectl(current, "apply --server-side").unwrap();
                cluster.kubectl(&case.text, "apply --server-side --force-conflicts --dry-run=server")
            }
        };
        if verdict.is_err() != case.refused_at.is_some() {
            wrong.push(format!("{}\n{verdict:?}", case.text));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));

    cluster.it_serves_the_kinds_that_the_catalogue_has();
    cluster.live_brings_its_version_and_its_definitions();
    cluster.each_listed_expression_is_true();
}

impl Cluster {
    /// Runs a command on objects. The error is the server's reason.
    fn kubectl(&self, objects: &str, command: &str) -> Result<(), String> {
        self.sandbox.write("objects.yaml", format!("---\n{objects}"));
        let mut kubectl = self.server.tool("kubectl");
        kubectl.current_dir(self.sandbox.path()).env("HOME", self.sandbox.path());
        let output = kubectl.args(command.split(' ')).args(["-f", "objects.yaml"]).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }

    /// The server loads policies in the background. Each try is a request, which takes its time.
    fn wait_for_refusal(&self, object: &str, reason: &str) {
        let is_refused = |_| self.kubectl(object, "create --dry-run=server").is_err_and(|said| said.contains(reason));
        assert!((0..600).any(is_refused), "the server never said {reason:?}");
    }

    fn wait_for_the_policies(&self) {
        let service = "{apiVersion: v1, kind: Service, metadata: {name: a, namespace: guarded, labels: {team: a}}, spec: {ports: [{port: 1}]}}";
        self.wait_for_refusal(service, "the team must be one of shop,till");
        self.wait_for_refusal(
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: guarded}, data: {password: a}}",
            "passwords",
        );
    }

    fn it_serves_the_kinds_that_the_catalogue_has(&self) {
        let table =
            output_of(self.server.tool("kubectl").env("HOME", self.sandbox.path()), ["api-resources", "--no-headers"]);
        let catalogue = std::fs::read_to_string(crate::sandbox::project("src/kube/data/kubernetes-kinds.txt")).unwrap();
        let mut ours = Vec::new();
        for row in catalogue.lines().skip(1).map(|line| line.split(' ').collect::<Vec<_>>()) {
            let (first, last) = row[2].split_once('-').unwrap();
            let is_served =
                row[3] == "default" && (first.parse().unwrap_or(0)..=last.parse().unwrap_or(99)).contains(&34);
            // The table shows only a kind's preferred version.
            if is_served && row[0] != "autoscaling/v1" {
                ours.extend(row[4..].iter().map(|kind| format!("{} {} {kind}", row[0], row[1] == "namespaced")));
            }
        }
        let last_three = |line: &str| line.split_whitespace().collect::<Vec<_>>().last_chunk::<3>().unwrap().join(" ");
        let mut theirs: Vec<String> = table
            .lines()
            .map(last_three)
            .filter(|row| !row.contains("example.com") && !row.contains("openshift"))
            .collect();
        ours.sort();
        theirs.sort();
        assert_eq!(ours, theirs);
    }

    fn live_brings_its_version_and_its_definitions(&self) {
        self.sandbox.write(
            "cache.yaml",
            "{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, mode: mirrored}}",
        );
        let line = format!("validate cache.yaml --live --kubeconfig {}", self.server.variable("KUBECONFIG"));
        let text = self.sandbox.run(&line).differences();
        assert!(text.contains("a mirror needs two") && text.contains("Kubernetes 1.34"), "{text}");
    }

    /// A policy has a validation for each line. The last one fails, and the server names the first that does.
    fn each_listed_expression_is_true(&self) {
        let lines = admission_file("true-expressions.txt");
        let mut validations: Vec<Value> = lines.lines().map(|line| json!({"expression": line})).collect();
        validations.push(json!({"expression": "false", "message": "all lines hold"}));
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["serviceaccounts"]});
        let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "lines"}, "spec": spec});
        let policy = object(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations}),
        );
        let binding =
            object("ValidatingAdmissionPolicyBinding", json!({"policyName": "lines", "validationActions": ["Deny"]}));
        self.kubectl(&format!("{policy}\n---\n{binding}"), "create").unwrap();

        let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}";
        self.wait_for_refusal(account, "'lines'");
        let reason = self.kubectl(account, "create --dry-run=server").unwrap_err();
        assert!(reason.contains("all lines hold"), "{reason}");
    }
}
