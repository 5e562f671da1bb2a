//! The rules of `pattern lint` about a cluster's objects: admission, references, projects and the team's own.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, commit_all};
use crate::validate::admission_file;

pub const URL: &str = "https://git.example.com/team/platform.git";

/// An Application for a folder of this repository. `more` continues its `spec`.
pub fn application(name: &str, more: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, namespace: argocd}}\nspec:\n  \
         project: default\n  source: {{repoURL: {URL}, path: {name}}}\n  destination: {{name: in-cluster, namespace: shop}}\n  {more}\n"
    )
}

/// A committed repository whose root leads to the application `web`, which has `objects` in `web/all.yaml`.
pub fn repository(objects: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[
        (
            "root.yaml",
            &application("apps", "syncPolicy: {automated: {prune: true}, syncOptions: [CreateNamespace=true]}"),
        ),
        ("apps/web.yaml", &application("web", "syncPolicy: {automated: {prune: true}}")),
        ("web/all.yaml", objects),
        ("pattern.yaml", "roots: [root.yaml]\n"),
    ]);
    commit_all(sandbox.path());
    git2::Repository::open(sandbox.path()).unwrap().remote("origin", URL).unwrap();
    sandbox
}

/// One object on one line. `rest` continues its map.
pub fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}, {rest}}}\n")
}

/// A Deployment `web` whose one container, and whose pod, have these further fields.
pub fn deployment(container: &str, pod: &str) -> String {
    let template = format!(
        "{{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: 'web:1', {container}}}], {pod}}}}}"
    );
    object(
        "apps/v1",
        "Deployment",
        "web",
        &format!("spec: {{selector: {{matchLabels: {{app: web}}}}, template: {template}}}"),
    )
}

fn report(sandbox: &Sandbox) -> Value {
    let run = sandbox.run("lint -o json");
    serde_json::from_slice(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr))
}

/// Exactly these findings, in order. Each must hold all the parts of its line, which ` … ` separates.
#[track_caller]
fn finds(sandbox: &Sandbox, expected: &[&str]) {
    let line = |finding: &Value| {
        let [severity, rule, file, message] =
            ["severity", "rule", "file", "message"].map(|key| finding[key].as_str().unwrap_or_default());
        format!("{severity} {rule} {file}:{} {message} {} {}", finding["line"], finding["notes"], finding["fixes"])
    };
    let found: Vec<String> = report(sandbox)["findings"].as_array().unwrap().iter().map(line).collect();
    let fits = |(found, expected): (&String, &&str)| expected.split(" … ").all(|part| found.contains(part));
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(fits), "{found:#?}");
}

#[track_caller]
fn objects_have(objects: &[&str], expected: &[&str]) {
    finds(&repository(&objects.concat()), expected);
}

#[test]
fn what_the_server_refuses_is_an_error_at_its_line_and_what_it_drops_a_warning() {
    let service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: Hello_World\nspec:\n  ports:\n  - port: 80\n    targetPrt: 80\n";
    let sandbox = repository(service);
    finds(
        &sandbox,
        &[
            "error invalid-resource web/all.yaml:4 `metadata.name`",
            "warning invalid-resource web/all.yaml:8 … did you mean `targetPort`?",
        ],
    );

    sandbox.write("apps/web.yaml", application("web", "syncPolicy: {syncOptions: [ServerSideApply=true]}"));
    finds(&sandbox, &["error invalid-resource web/all.yaml:4", "error invalid-resource web/all.yaml:8"]);
}

#[test]
fn a_field_of_a_newer_version_is_a_finding_only_where_the_version_is_stated() {
    let sandbox = repository(&deployment("", "hostnameOverride: web"));
    finds(&sandbox, &[]);
    assert!(sandbox.run("lint").output().contains("depends on the fact `kubeVersion`"));
    assert!(sandbox.run("lint --fact kubeVersion=1.30.0").output().contains("arrived in Kubernetes 1.34"));
}

#[test]
fn the_setting_crds_brings_definitions_and_without_them_the_object_is_counted() {
    let sandbox = repository(&object("example.com/v1", "Cache", "a", "spec: {size: 1, mode: mirrored}"));
    let text = sandbox.run("lint").output();
    assert!(
        text.contains("no definition of the kind is known: 1 object (Cache)")
            && text.contains("; 1 object not wholly checked"),
        "{text}"
    );
    assert_eq!(report(&sandbox)["unchecked"][0]["objects"], json!(["Cache a"]));
    assert!(sandbox.run("lint -o github").output().starts_with("::notice title=unchecked::"));

    sandbox.write("pattern.yaml", "roots: [root.yaml]\ncrds: [crds]\n");
    sandbox.run("lint").refused(&["no file or folder `crds`", "pattern.yaml:2"]);
    sandbox.write("crds/all.yaml", admission_file("cluster.yaml"));
    finds(&sandbox, &["error invalid-resource web/all.yaml … a mirror needs two"]);
}

#[test]
fn only_a_real_placeholder_is_excused() {
    let secret = |data: &str| object("v1", "Secret", "a", &format!("data: {{a: '{data}'}}"));
    objects_have(&[&secret("<path:secret/data/shop#password>")], &[]);
    objects_have(&[&secret("encrypted-volume!")], &["error invalid-resource web/all.yaml:2 … must be base64"]);
    assert!(!repository(&secret("hunter2!")).run("lint").differences().contains("hunter2"));
}

#[test]
fn the_admission_policies_of_the_render_hold() {
    let service = "---\n{apiVersion: v1, kind: Service, metadata: {name: a, namespace: guarded, labels: {team: x}}, spec: {ports: [{port: 1}]}}\n";
    let settings = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: guarded}}\n";
    let sandbox = repository(&admission_file("cluster.yaml"));
    sandbox.write("web/a.yaml", service);
    sandbox.write("web/b.yaml", settings);
    let mut found: Vec<String> = report(&sandbox)["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| format!("{} {} {}", one["severity"], one["rule"], one["message"]))
        .collect();
    found.sort();
    assert_eq!(
        found,
        [
            r#""error" "admission-policy" "the Service `a` is denied by the admission policy `services`: the team must be one of shop,till""#,
            r#""warning" "admission-policy" "the ConfigMap `a` gets a warning from the admission policy `owners`: name an owner""#,
        ]
    );
}

#[test]
fn a_service_must_select_a_pod_and_a_route_must_reach_a_port() {
    let web = deployment("", "");
    let service = |selector: &str| {
        object(
            "v1",
            "Service",
            "web",
            &format!("spec: {{selector: {{{selector}}}, ports: [{{name: http, port: 80, targetPort: 8080}}]}}"),
        )
    };
    objects_have(
        &[&web, &service("app: web, tier: front")],
        &["warning missing-reference … selects no pod … lack `tier: front`"],
    );
    objects_have(&[&web, &service("app: web, statefulset.kubernetes.io/pod-name: web-0")], &[]);
    objects_have(&[&web, &service("app: db"), &object("example.com/v1", "Database", "orders", "")], &[]);

    let route = |name: &str, port: &str| {
        object(
            "route.openshift.io/v1",
            "Route",
            "web",
            &format!("spec: {{to: {{name: {name}}}, port: {{targetPort: {port}}}}}"),
        )
    };
    let good = service("app: web");
    objects_have(&[&web, &good, &route("web", "8080")], &[]);
    objects_have(&[&web, &good, &route("web", "80")], &["names the port `80` … use `http` or `8080`"]);
    objects_have(&[&web, &good, &route("shop", "http")], &["needs the Service `shop`, and there is none in `shop`"]);

    let ingress = object(
        "networking.k8s.io/v1",
        "Ingress",
        "web",
        "spec: {defaultBackend: {service: {name: web, port: {number: 8080}}}}",
    );
    objects_have(&[&web, &good, &ingress], &["names the port `8080` … use `http` or `80`"]);
}

#[test]
fn what_a_pod_needs_must_be_there_or_be_made() {
    let reads = |kind: &str, name: &str| deployment(&format!("envFrom: [{{{kind}Ref: {{name: {name}}}}}]"), "");
    let settings = object("v1", "ConfigMap", "settings", "data: {colour: red}");
    objects_have(
        &[&reads("configMap", "setings"), &settings],
        &["needs the ConfigMap `setings` … did you mean `settings`?"],
    );
    objects_have(&[&reads("configMap", "absent, optional: true")], &[]);
    objects_have(
        &[&deployment("env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: color}}}]", ""), &settings],
        &["the key `color` … `colour`?"],
    );
    objects_have(&[&deployment("", "serviceAccountName: runner")], &["needs the ServiceAccount `runner`"]);
    objects_have(
        &[&deployment("", "volumes: [{name: a, persistentVolumeClaim: {claimName: uploads}}]")],
        &["needs the PersistentVolumeClaim `uploads`"],
    );
    objects_have(
        &[&object("rbac.authorization.k8s.io/v1", "RoleBinding", "a", "roleRef: {kind: Role, name: reader}")],
        &["needs the Role `reader`"],
    );

    let external = object("external-secrets.io/v1", "ExternalSecret", "a", "spec: {target: {name: database}}");
    objects_have(&[&reads("secret", "database"), &external], &[]);
    objects_have(&[&reads("secret", "databse"), &external], &["needs the Secret `databse` … did you mean `database`?"]);
}

#[test]
fn in_doubt_no_reference_is_reported() {
    let web = deployment("envFrom: [{configMapRef: {name: generated}}]", "");
    objects_have(&[&web], &["needs the ConfigMap `generated`"]);

    let job = "spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a, args: [kubectl create configmap generated]}]}}}";
    objects_have(&[&web, &object("batch/v1", "Job", "setup", job)], &[]);
    objects_have(&[&web, &object("example.com/v1", "Operand", "a", "")], &[]);
    let admin = "roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: ServiceAccount, name: default}]";
    objects_have(&[&web, &object("rbac.authorization.k8s.io/v1", "RoleBinding", "a", admin)], &[]);
    objects_have(&[&deployment("envFrom: [{secretRef: {name: by-hand}}]", "")], &[]);

    let sandbox = repository(&web);
    sandbox.write("apps/other.yaml", application("other", ""));
    sandbox.write("pattern.yaml", "roots: [root.yaml]\nskipApps: [other]\n");
    finds(&sandbox, &[]);
}

#[test]
fn a_subscription_needs_its_namespace_and_one_operator_group() {
    let subscription = |namespace: &str| {
        object(
            "operators.coreos.com/v1alpha1",
            "Subscription",
            &format!("sso, namespace: {namespace}"),
            "spec: {name: a, source: a, sourceNamespace: a}",
        )
    };
    let namespace = object("v1", "Namespace", "login", "");
    let group =
        |name: &str| object("operators.coreos.com/v1", "OperatorGroup", &format!("{name}, namespace: login"), "");
    objects_have(&[&subscription("login"), &namespace, &group("a")], &[]);
    objects_have(&[&subscription("openshift-operators")], &[]);
    objects_have(&[&subscription("login"), &namespace], &["which has no OperatorGroup"]);
    objects_have(&[&subscription("login"), &namespace, &group("a"), &group("b")], &["which has 2 OperatorGroups"]);
    objects_have(
        &[&subscription("logni"), &namespace, &group("a")],
        &["which nothing declares … did you mean `login`?"],
    );
}

#[test]
fn a_project_limits_sources_destinations_and_kinds() {
    let sandbox = repository(
        &[object("v1", "Namespace", "extra", ""), object("v1", "ConfigMap", "a, namespace: other", "")].concat(),
    );
    sandbox.edit("apps/web.yaml", "project: default", "project: shop");
    let project = |spec: &str| {
        sandbox.write(
            "apps/project.yaml",
            object("argoproj.io/v1alpha1", "AppProject", "shop, namespace: argocd", &format!("spec: {{{spec}}}")),
        )
    };

    let everything = "clusterResourceWhitelist: [{group: '*', kind: '*'}]";
    project(&format!(
        "sourceRepos: ['https://git.example.com/team/*'], destinations: [{{server: 'https://kubernetes.default.svc', namespace: '*'}}], {everything}"
    ));
    finds(&sandbox, &[]);
    project(&format!("sourceRepos: ['*', '!{URL}'], destinations: [{{name: '*', namespace: '*'}}], {everything}"));
    finds(&sandbox, &["error forbidden-by-project apps/web.yaml … does not allow the source … `sourceRepos`"]);
    project("sourceRepos: ['*'], destinations: [{name: in-cluster, namespace: 'sh*'}]");
    finds(
        &sandbox,
        &[
            "the cluster-wide kind `Namespace` … `clusterResourceWhitelist`",
            "the namespace `other`, of the ConfigMap `a`",
        ],
    );

    // A label may bring in the lists of a global project.
    sandbox.edit("apps/project.yaml", "namespace: argocd", "namespace: argocd, labels: {template: global}");
    finds(&sandbox, &[]);
}

#[test]
fn the_teams_rules_see_defaults_and_facts_on_the_clusters_that_they_name() {
    let sandbox = Sandbox::new();
    sandbox.run("init").output();
    let global = sandbox.read("values/values-global.yaml");
    let with_rule = |rule: &str| sandbox.write("pattern.yaml", format!("rules:\n  spares: {{{rule}}}\n"));
    assert!(!global.contains("rules:"));

    with_rule(
        "where: clusterGroup=hub, target: {kind: Deployment}, check: object.spec.replicas >= 5, message: five are needed",
    );
    finds(
        &sandbox,
        &[
            "error team-rule charts/storefront/templates/deployment.yaml:8 … breaks the rule `spares`: five are needed … pattern.yaml:2",
        ],
    );
    assert_eq!(report(&sandbox)["findings"][0]["clusters"], json!(["hub"]));

    with_rule(
        "target: {kind: Deployment}, check: \"object.spec.progressDeadlineSeconds == 600 && facts.clusterGroup != ''\"",
    );
    finds(&sandbox, &[]);
    with_rule("target: {kind: Service}, check: object.metadata.labels.team != '', severity: warning");
    finds(&sandbox, &["warning team-rule … there is no key `labels`"]);

    for (rule, finding) in [
        ("check: 'object.spec +'", "error team-rule pattern.yaml:2 … not valid CEL"),
        ("chek: 'true'", "error team-rule pattern.yaml:2"),
        ("check: 'true', severity: fatal", "error team-rule pattern.yaml:2 … `fatal`"),
        ("check: objekt.kind == 'a'", "error team-rule pattern.yaml:2 … `objekt` is not known"),
        (
            "target: {kind: Service}, check: 'lists.range(9999).all(a, lists.range(9999).all(b, true))'",
            "error team-rule … cost limit",
        ),
        ("target: {kind: Deploymnet}, check: 'false'", "warning team-rule pattern.yaml:2 … applies to no object"),
    ] {
        with_rule(rule);
        finds(&sandbox, &[finding]);
    }
}

#[test]
fn render_warns_of_a_field_that_argo_cd_never_sees() {
    let sandbox = repository(&deployment("", ""));
    sandbox.edit("apps/web.yaml", "path: web", "path: web, directory: {recursive: true}");
    let run = sandbox.run("render");
    assert!(
        run.stderr.contains("`spec.source.directory.recursive`") && run.stderr.contains("did you mean `recurse`?"),
        "{}",
        run.stderr
    );
    finds(&sandbox, &["warning invalid-resource apps/web.yaml"]);
}
