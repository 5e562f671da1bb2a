//! `pattern validate`. A real server confirms the verdicts of `tests/admission/` in `tests/real/admission.rs`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, command, project, run};

/// One object of `tests/admission/`.
pub struct Case {
    pub text: String,
    /// The object that it updates.
    pub current: Option<String>,
    /// The field that we report, if the server refuses the object.
    pub refused_at: Option<String>,
}

pub fn admission_file(name: &str) -> String {
    std::fs::read_to_string(project("tests/admission").join(name)).unwrap()
}

/// The cases of `new.yaml` and `updates.yaml`, then a policy for each expression that is too new for the server.
pub fn cases() -> Vec<Case> {
    let side = |text: &str, is_new: bool| {
        let mut parts = text.split(['<', '>']);
        let mut whole = parts.next().unwrap().to_owned();
        while let (Some(choice), Some(rest)) = (parts.next(), parts.next()) {
            let (old, new) = choice.split_once('|').unwrap();
            whole.extend([if is_new { new } else { old }, rest]);
        }
        whole
    };
    let mut cases = Vec::new();
    for (file, is_update) in [("new.yaml", false), ("updates.yaml", true)] {
        for text in admission_file(file).split("\n---\n") {
            let refused_at =
                text.lines().find_map(|line| line.strip_prefix("# refused:")).map(|field| field.trim().to_owned());
            cases.push(Case { text: side(text, true), current: is_update.then(|| side(text, false)), refused_at });
        }
    }
    cases.push(Case { text: policy_with("[1, 2].isSorted()"), current: None, refused_at: None });
    for line in admission_file("true-from-1.35.txt").lines() {
        let refused_at = Some("spec.validations[0].expression".to_owned());
        cases.push(Case { text: policy_with(line), current: None, refused_at });
    }
    cases
}

/// A policy on service accounts with one validation.
fn policy_with(expression: &str) -> String {
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["serviceaccounts"]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
    let api_version = "admissionregistration.k8s.io/v1";
    let policy = json!({"apiVersion": api_version, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "a"}, "spec": spec});
    serde_yaml::to_string(&policy).unwrap()
}

fn report(sandbox: &Sandbox, arguments: &str) -> Value {
    let run = sandbox.run(&format!("validate {arguments} -o json"));
    let report: Value = serde_json::from_slice(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr));
    assert_eq!(run.code, Some(i32::from(report["summary"]["refused"] != 0)));
    report
}

/// The fields that refuse one object.
fn refused_fields(object: &str, flags: &str) -> Vec<String> {
    errors_in(&report(&Sandbox::with(&[("a.yaml", object)]), &format!("a.yaml {flags}")))
}

fn errors_in(report: &Value) -> Vec<String> {
    let errors = report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "error");
    errors.map(|finding| finding["field"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_case_gets_the_servers_verdict_at_its_field() {
    let sandbox = Sandbox::with(&[("current/cluster.yaml", &admission_file("cluster.yaml"))]);
    for case in cases() {
        sandbox.write("object.yaml", &case.text);
        sandbox.write("current/object.yaml", case.current.unwrap_or_default());
        let found = report(&sandbox, "object.yaml --current current --kube-version 1.34");
        let mut fields = errors_in(&found);
        fields.dedup();
        assert_eq!(
            (fields, &found["unchecked"]),
            (Vec::from_iter(case.refused_at), &json!([])),
            "{}\n{found:#}",
            case.text
        );
    }
}

#[test]
fn a_finding_has_its_line_and_a_fix_and_the_summary_counts_what_was_not_checked() {
    let objects = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  ports:\n  - port: 80\n    targetPrt: 80\n\
        ---\n{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}}\n\
        ---\n{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]}\n";
    let sandbox = Sandbox::with(&[("deploy/all.yaml", objects), ("deploy/README.md", "no manifest")]);
    let text = sandbox.run("validate deploy --kube-version v1.30.2-gke.1").differences();
    for part in [
        "error[unknown-field]: `spec.ports[0].targetPrt` of Service `web` is not a known field",
        "deploy/all.yaml:7:5",
        "did you mean `targetPort`?",
        "unchecked: Thing `a`: no definition of the kind is known",
        "3 objects for Kubernetes 1.30: 1 refused, 1 unchecked, 1 accepted\n",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    assert_eq!(report(&sandbox, "deploy")["findings"][0]["line"], 7);
}

#[test]
fn the_version_decides_fields_kinds_and_rules() {
    let sidecar = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}], \
        initContainers: [{name: b, image: b, restartPolicy: Always}]}}";
    assert_eq!(refused_fields(sidecar, "--kube-version 1.27"), ["spec.initContainers[0].restartPolicy"]);
    assert_eq!(refused_fields(sidecar, "--kube-version 1.29"), [""; 0]);

    let flow = "{apiVersion: flowcontrol.apiserver.k8s.io/v1beta3, kind: FlowSchema, metadata: {name: a}}";
    assert_eq!(
        ["1.25", "1.31", "1.32"].map(|version| refused_fields(flow, &format!("--kube-version {version}")).len()),
        [1, 0, 1]
    );

    let sandbox = Sandbox::with(&[("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, future: 1}")]);
    assert_eq!(report(&sandbox, "a.yaml --kube-version 1.99")["summary"]["unchecked"], 1);
    sandbox.run("validate a.yaml --kube-version 1.24").refused(&["1.24", "from 1.25"]);
    sandbox.run("validate a.yaml --kube-version latest").refused(&["not a Kubernetes version"]);
}

#[test]
fn the_kinds_of_argo_cd_and_openshift_need_no_definition() {
    let object = |api: &str, kind: &str, spec: &str| {
        format!("{{apiVersion: {api}, kind: {kind}, metadata: {{name: a}}, spec: {spec}}}")
    };
    let argo = "argoproj.io/v1alpha1";
    for (text, field) in [
        (
            object(argo, "Application", "{project: a, destination: {}, source: {repoURL: a, helm: {valuesFiles: []}}}"),
            "spec.source.helm.valuesFiles",
        ),
        (
            object(
                argo,
                "ApplicationSet",
                "{generators: [{git: {repoURL: a}}], template: {metadata: {}, spec: {project: a, destination: {}}}}",
            ),
            "spec.generators[0].git.revision",
        ),
        (object(argo, "AppProject", "{sourceRepos: '*'}"), "spec.sourceRepos"),
        (
            object("route.openshift.io/v1", "Route", "{path: /a, to: {name: a}, tls: {termination: passthrough}}"),
            "spec.path",
        ),
        (
            object(
                "operators.coreos.com/v1alpha1",
                "Subscription",
                "{name: a, source: a, sourceNamespace: a, channel: 4.2}",
            ),
            "spec.channel",
        ),
        (object("operators.coreos.com/v1", "OperatorGroup", "{targetNamespace: [a]}"), "spec.targetNamespace"),
    ] {
        assert_eq!(refused_fields(&text, ""), [field]);
    }
}

#[test]
fn an_object_in_a_policy_is_judged_as_far_as_the_policy_states_it() {
    let fields = |compliance: &str, spec: &str| {
        let policy = format!(
            "{{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, metadata: {{name: a}}, spec: {{policy-templates: [\
             {{objectDefinition: {{apiVersion: policy.open-cluster-management.io/v1, kind: ConfigurationPolicy, spec: {{object-templates: [\
             {{complianceType: {compliance}, objectDefinition: {{apiVersion: v1, kind: Service, metadata: {{name: a}}, spec: {spec}}}}}]}}}}}}]}}}}"
        );
        let inside = "spec.policy-templates[0].objectDefinition.spec.object-templates[0].objectDefinition.";
        refused_fields(&policy, "")
            .iter()
            .map(|field| field.strip_prefix(inside).unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(fields("musthave", "{type: Nodeport}"), ["spec.type"]);
    assert_eq!(fields("musthave", "{type: NodePort}"), [""; 0]);
    assert_eq!(fields("mustonlyhave", "{type: NodePort}"), ["spec.ports"]);
    assert_eq!(fields("mustnothave", "{type: Nodeport}"), [""; 0]);
    assert_eq!(fields("mustonlyhave", "{ports: [{port: '{{ fromClusterClaim \"port\" | toInt }}'}]}"), [""; 0]);
}

#[test]
fn what_cannot_be_evaluated_is_unchecked_and_never_refused() {
    let cluster = admission_file("cluster.yaml")
        .replace("namespaceObject.metadata.labels.guard == 'strict'", "request.userInfo.username == 'admin'")
        .replace("self.ratio / 2.0 > 0.0", "lists.range(9999).all(a, lists.range(9999).all(b, b >= 0))");
    let objects = "{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, ratio: 1}}\n---\n\
        {apiVersion: v1, kind: Service, metadata: {name: a, namespace: guarded, labels: {team: shop}}, spec: {ports: [{port: 80}]}}\n---\n\
        {apiVersion: v1, kind: Service, metadata: {name: a, namespace: elsewhere}, spec: {ports: [{port: 80}]}}";
    let text = Sandbox::with(&[("cluster.yaml", &cluster), ("a.yaml", objects)])
        .run("validate a.yaml --current cluster.yaml")
        .output();
    for part in [
        "passes the cost limit",
        "only the server knows `userInfo`",
        "Namespace is not among the objects",
        ": 3 unchecked\n",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
}

#[test]
fn an_update_keeps_a_fault_that_the_object_already_has() {
    let cache = |size: u8| {
        format!("{{apiVersion: example.com/v1, kind: Cache, metadata: {{name: a}}, spec: {{size: {size}, mode: old}}}}")
    };
    let sandbox = Sandbox::with(&[
        ("crds.yaml", &admission_file("cluster.yaml")),
        ("old.yaml", &cache(1)),
        ("new.yaml", &cache(2)),
    ]);
    let fields = |version: &str| {
        errors_in(&report(&sandbox, &format!("new.yaml --crds crds.yaml --current old.yaml --kube-version {version}")))
    };
    assert_eq!([fields("1.29"), fields("1.30")], [vec!["spec.mode"], vec![]]);
}

#[test]
fn a_bound_claim_may_grow_and_not_shrink() {
    let claim = |size: &str, rest: &str| {
        format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}{rest}}}"
        )
    };
    let live = claim(
        "2Gi",
        ", volumeName: pv-1, storageClassName: gp3}, metadata: {name: a, uid: '1'}, status: {phase: Bound}",
    );
    let sandbox = Sandbox::with(&[("live.yaml", &live)]);
    for (size, expected) in [("3Gi", vec![]), ("1Gi", vec!["spec.resources.requests.storage"])] {
        sandbox.write("new.yaml", claim(size, "}, metadata: {name: a}"));
        assert_eq!(errors_in(&report(&sandbox, "new.yaml --current live.yaml")), expected);
    }
}

#[test]
fn no_report_shows_the_data_of_a_secret() {
    let sandbox = Sandbox::new();
    for rest in [
        "data: {a: hunter2!}",
        "stringData: {a/b: hunter2}",
        "stringdata: {a: hunter2}",
        "stringData:\n  a: hunter2: b",
        "data: hunter2",
    ] {
        sandbox.write("a.yaml", format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\n{rest}\n"));
        for format in ["text", "json"] {
            let text = sandbox.run(&format!("validate a.yaml -o {format}")).differences();
            assert!(text.contains("a.yaml") && !text.contains("hunter2"), "{text}");
        }
    }
}

#[test]
fn bad_input_is_a_finding_or_an_error_and_never_a_pass() {
    let good = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}"#;
    let sandbox = Sandbox::with(&[("empty.yaml", "# nothing\n"), ("good.json", good)]);
    sandbox.run("validate empty.yaml").refused(&["no object"]);
    sandbox.run("validate absent.yaml").refused(&["absent.yaml"]);
    sandbox.run("validate good.json --crds good.json").refused(&["holds no CustomResourceDefinition"]);
    for text in [
        "a: [",
        "just text",
        "[1]",
        "kind: ConfigMap",
        "{apiVersion: v1, kind: 5}",
        "{apiVersion: v1, kind: Pod, metadata: []}",
    ] {
        sandbox.write("bad.yaml", format!("{good}\n---\n{text}\n"));
        assert_eq!(
            report(&sandbox, "bad.yaml")["summary"],
            json!({"accepted": 1, "refused": 1, "unchecked": 0}),
            "{text}"
        );
    }
}

#[test]
fn standard_input_and_any_way_of_saving_give_the_same_verdict() {
    let object = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: B}\n";
    let utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(object.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let from_jq = ["a", "B"]
        .map(|name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}).to_string())
        .join("\n");
    let sandbox = Sandbox::new();
    for saved in
        [object.into(), format!("\u{feff}{}", object.replace('\n', "\r\n")).into_bytes(), utf16, from_jq.into()]
    {
        sandbox.write("a.yaml", saved);
        let input = std::fs::File::open(sandbox.path().join("a.yaml")).unwrap();
        let text = run(command(sandbox.path()).stdin(input), ["validate", "-"]).differences();
        assert!(text.ends_with("1 refused, 1 accepted\n"), "{text}");
    }
}

#[test]
fn a_policy_that_is_too_new_for_the_server_is_refused_and_denies_nothing() {
    let binding = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: a}, \
        spec: {policyName: a, validationActions: [Deny]}}";
    let sandbox = Sandbox::with(&[
        ("policy.yaml", &format!("{}---\n{binding}", policy_with("[2, 1].sort() == [2, 1]"))),
        ("account.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}"),
    ]);
    let judged = |flags: &str| report(&sandbox, &format!("policy.yaml account.yaml {flags}"));

    let refused = judged("--kube-version 1.34");
    assert_eq!(errors_in(&refused), ["spec.validations[0].expression"]);
    assert_eq!(refused["unchecked"][0]["objects"], json!(["ServiceAccount `a`"]));
    let message = refused["findings"][0]["message"].as_str().unwrap();
    assert!(
        message.ends_with("uses `sort`, which Kubernetes takes in a new expression only from 1.35 on"),
        "{message}"
    );
    assert_eq!(judged("--kube-version 1.35")["findings"][0]["cause"], "admission-policy");

    // After a rollback by one release, the server goes on taking what it has stored.
    assert_eq!(judged("--kube-version 1.34 --current policy.yaml")["summary"]["refused"], 0);
    assert_eq!(judged("--kube-version 1.33 --current policy.yaml")["summary"]["refused"], 1);
}
