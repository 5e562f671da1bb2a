//! `pattern lint`: for each rule, what it must find and what it must leave alone.

use serde_json::Value;

use crate::sandbox::{Sandbox, project, run_in};

pub const GLOBAL: &str = "global:\n  pattern: shop\nmain:\n  clusterGroupName: hub\n";
pub const HUB: &str = "\
clusterGroup:
  name: hub
  namespaces: [shop]
  argoProjects: [shop]
  applications:
    web:
      namespace: shop
      argoProject: shop
      path: charts/web
";
const CHART: &str = "apiVersion: v2\nname: web\nversion: 1.0.0\n";
pub const TEMPLATE: &str = "charts/web/templates/main.yaml";
pub const CLUSTER: &str = "clusterGroup: hub\nclusterPlatform: AWS\nclusterVersion: \"4.20\"\n";

/// A ConfigMap whose line 6 is the first of `data`.
pub fn config_map(data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\ndata:\n{data}\n")
}

/// A pattern of one cluster and one application, with no mistake but those in `files`.
pub fn pattern(files: &[(&str, &str)]) -> Sandbox {
    let plain = config_map("  a: b");
    let base = [
        ("values-global.yaml", GLOBAL),
        ("values-hub.yaml", HUB),
        ("clusters/one.yaml", CLUSTER),
        ("charts/web/Chart.yaml", CHART),
        (TEMPLATE, &plain),
    ];
    Sandbox::with(&[&base[..], files].concat())
}

/// With `more` from line 10 of the hub's file on, where it continues the entry `web`.
pub fn with_hub(more: &str, files: &[(&str, &str)]) -> Sandbox {
    pattern(&[&[("values-hub.yaml", format!("{HUB}{more}").as_str())], files].concat())
}

fn report(sandbox: &Sandbox, flags: &str) -> Value {
    let run = sandbox.run(&format!("lint -o json {flags}"));
    serde_json::from_slice(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr))
}

/// Each finding on a line: severity, rule, place, message, notes and fixes.
fn findings(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let line = |finding: &Value| {
        let text = |key: &str| finding[key].as_str().unwrap_or("nowhere").to_owned();
        let [severity, rule, file, message] = ["severity", "rule", "file", "message"].map(text);
        assert!(rule == "render-failure" || finding["fixes"][0].is_string(), "{finding} has no fix");
        format!("{severity} {rule} {file}:{} {message} {} {}", finding["line"], finding["notes"], finding["fixes"])
    };
    report(sandbox, flags)["findings"].as_array().unwrap().iter().map(line).collect()
}

/// Exactly these findings, in order. Each must hold all the parts of its line, which ` … ` separates.
#[track_caller]
pub fn finds_with(sandbox: &Sandbox, flags: &str, expected: &[&str]) {
    let found = findings(sandbox, flags);
    let fits = |(found, expected): (&String, &&str)| expected.split(" … ").all(|part| found.contains(part));
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(fits), "{found:#?}");
}

#[track_caller]
pub fn finds(sandbox: &Sandbox, expected: &[&str]) {
    finds_with(sandbox, "", expected);
}

#[test]
fn a_sound_pattern_and_the_project_s_own_have_no_findings() {
    assert_eq!(pattern(&[]).run("lint --strict").output(), "no findings in 1 cluster\n");
    assert_eq!(run_in(&project(""), "lint --strict").output(), "no findings in 2 clusters\n");
}

#[test]
fn an_unread_key_is_found_with_the_nearest_real_one() {
    let values = "web:\n  replcas: 2\n  tag: a\n  ports:\n    - name: a\n      prot: 1\nold:\n  a: 1\n  b: 2\n";
    let go = "  a: x{{ .Values.web.replicas }}{{ (.Values.web.image).tag }}{{ range .Values.web.ports }}{{ .name }}{{ .port }}{{ end }}";
    let jinja = "  a: x{{ values.web.get('replicas') }}{{ values.web.image.tag }}{% for one in values.web.ports %}{{ one.name }}{{ one.get('port') }}{% endfor %}";
    for (file, data) in [(TEMPLATE, go), ("charts/web/templates/other.yaml.j2", jinja)] {
        let files = [(file, &*config_map(data)), ("charts/web/values.yaml", "web: {image: {tag: b}}")];
        finds(
            &with_hub(values, &files),
            &[
                "warning unused-key values-hub.yaml:11 no template reads `web.replcas` … did you mean `web.replicas`?",
                "values-hub.yaml:12 no template reads `web.tag` … did you mean `web.image.tag`?",
                "values-hub.yaml:15 no template reads `web.ports[].prot` … `web.ports[].port`",
                "values-hub.yaml:16 no template reads `old` … remove it",
            ],
        );
    }
}

#[test]
fn a_setting_for_the_other_kind_of_repository_is_found() {
    let sandbox = pattern(&[("pattern.yaml", "clusters:\n  edge: {server: 'https://edge.example.com'}\n")]);
    finds(&sandbox, &["unknown-setting pattern.yaml:1 the setting `clusters` does nothing in a pattern"]);
}

#[test]
fn a_misspelt_key_of_an_entry_is_found() {
    finds(
        &with_hub("      extraValuesFiles: []\n      overrides: []\n", &[]),
        &["values-hub.yaml:10 … did you mean `clusterGroup.applications.web.extraValueFiles`?"],
    );
}

#[test]
fn keys_count_as_read_however_a_template_gets_at_them() {
    let cases = [
        ("a: {b: {c: 1}}", "{{ toJson .Values.a | sha1sum }}"),
        ("a: {b: 1, c: 2}", "{{ range $key, $value := .Values.a }}{{ $key }}{{ end }}"),
        ("a: {b-c: {d: 1}}", "{{ index .Values \"a\" (print \"b\" \"-c\") \"d\" }}"),
        ("a: {b: 1}", "{{ dig \"a\" \"b\" 0 .Values.AsMap }}"),
        ("a: {b: 1}", "{{ define \"x\" }}{{ .inner.b }}{{ end }}{{ include \"x\" (dict \"inner\" .Values.a) }}"),
        ("a: '{{ .Values.b }}'\nb: 1", "{{ tpl .Values.a . }}"),
        ("a: {b: 1}", "{{ (deepCopy .).Values.a.b }}"),
        ("a: 1\nb: {c: 2}", "{{ toJson .Values | sha1sum }}"),
        ("shared: &shared {b: 1}\na: *shared", "{{ .Values.a.b }}"),
        // In a branch that no cluster takes.
        (
            "a: {enabled: false, b: 1, c: {d: 2}}",
            "{{ if .Values.a.enabled }}{{ .Values.a.b }}{{ toYaml .Values.a.c }}{{ end }}",
        ),
        (
            "a: {enabled: false, b: 1}",
            "{{ if .Values.a.enabled }}{{ include \"x\" (omit .Values.a \"enabled\") }}{{ end }}",
        ),
        (
            "a: {enabled: false, b: 1}",
            "{{ define \"x\" }}{{ .root.b }}{{ end }}{{ if .Values.a.enabled }}{{ include \"x\" (dict \"root\" .Values.a) }}{{ end }}",
        ),
        ("a: {enabled: false, b: 1}", "{{ if .Values.a.enabled }}{{ include \"x\" (list \"a.b\" $) }}{{ end }}"),
        ("a: {enabled: false, b: 1}", "{{ with .Values.a }}{{ if .enabled }}{{ .b }}{{ end }}{{ end }}"),
    ];
    for (values, template) in cases {
        let sandbox = with_hub(&format!("{values}\n"), &[(TEMPLATE, &config_map(&format!("  a: x{template}")))]);
        assert_eq!(findings(&sandbox, ""), [""; 0], "{template}");
    }
}

#[test]
fn subcharts_read_their_own_keys_and_globals_even_when_disabled() {
    let chart =
        format!("{CHART}dependencies:\n- {{name: db, version: 1.0.0, alias: store, condition: store.enabled}}\n");
    let template = config_map("  a: x{{ .Values.size }}{{ .Values.global.zone }}").replace("web", "db");
    let files = [
        ("charts/web/Chart.yaml", chart.as_str()),
        ("charts/web/charts/db/Chart.yaml", &CHART.replace("web", "db")),
        ("charts/web/charts/db/templates/a.yaml", &template),
    ];
    for enabled in [true, false] {
        let values = format!("global: {{zone: a}}\nstore:\n  enabled: {enabled}\n  size: 1\n  sise: 2\n");
        finds(&with_hub(&values, &files), &["values-hub.yaml:14 no template reads `store.sise` … `store.size`"]);
    }
}

#[test]
fn a_key_that_only_another_group_s_application_reads_counts_in_a_shared_file() {
    let edge = HUB.replace("name: hub", "name: edge").replace("charts/web", "charts/till");
    let files = [
        ("values-edge.yaml", edge.as_str()),
        ("clusters/two.yaml", "clusterGroup: edge\n"),
        ("charts/till/Chart.yaml", CHART),
        ("charts/till/templates/a.yaml", &config_map("  a: x{{ .Values.till }}")),
        ("values-global.yaml", &format!("{GLOBAL}till: 1\n")),
    ];
    finds(&with_hub("till: 2\n", &files), &["values-hub.yaml:10 no template reads `till` … move it"]);
    // One cluster cannot tell what the others read.
    finds_with(&with_hub("", &files), "--cluster one", &[]);
}

#[test]
fn a_helmfile_reads_keys_and_a_folder_of_manifests_loads_files() {
    let files = [
        (
            "values-hub.yaml",
            &*format!("{}      extraValueFiles: [/extra/values-a.yaml]\n", HUB.replace("charts/web", "state")),
        ),
        ("extra/values-a.yaml", "release: web\nrelaese: web\n"),
        ("state/helmfile.yaml.gotmpl", "releases:\n- name: {{ .StateValues.release }}\n  chart: ../charts/web\n"),
    ];
    finds(&pattern(&files), &["extra/values-a.yaml:2 no template reads `relaese` … did you mean `release`?"]);
}

#[test]
fn a_file_that_no_cluster_loads_is_named_with_its_cause() {
    let cases = [
        ("values-aws.yaml", "", "the case of its letters must match … rename it to `values-AWS.yaml`"),
        ("values-AWS.yml", "", "the ending must be `.yaml` … rename it to `values-AWS.yaml`"),
        ("values-one.yml.j2", "", "rename it to `values-one.yaml.j2`"),
        ("values_AWS.yaml", "", "rename it to `values-AWS.yaml`"),
        ("values-Azure.yaml", "", "`clusterPlatform: Azure`"),
        ("values-4.18-hub.yaml", "", "`clusterVersion: 4.18`"),
        ("values-oen.yaml", "", "did you mean `values-one.yaml`?"),
        ("values-edge.yaml", "clusterGroup: {name: edge}", "no cluster of the fleet is in the group `edge`"),
        ("values-store.yaml", "clusterGroup: {name: edge}", "it sets `clusterGroup.name` to `edge`"),
        ("values-whatever.yaml", "", "sharedValueFiles"),
    ];
    for (name, text, cause) in cases {
        finds(&pattern(&[(name, text)]), &[&format!("warning unused-file {name}:1 no cluster loads … {cause}")]);
    }
}

#[test]
fn loaded_files_and_those_that_are_no_layers_are_left_alone() {
    let names = [
        "values-AWS.yaml",
        "values-one.yaml.j2",
        "values-secret.yaml",
        "values-a.yaml.template",
        "charts/web/values-ci.yaml",
        "more/values-b.yaml",
    ];
    finds(&with_hub("      extraValueFiles: [/more/values-b.yaml]\n", &names.map(|name| (name, ""))), &[]);
}

#[test]
fn with_a_made_up_platform_a_file_for_another_is_checked_on_a_cluster_of_its_own() {
    let sandbox = pattern(&[
        ("clusters/one.yaml", "clusterGroup: hub"),
        ("values-GCP.yaml", "stray: 1"),
        ("values-aws.yaml", ""),
    ]);
    finds(
        &sandbox,
        &["unused-key values-GCP.yaml:1", "unused-file values-aws.yaml:1 … rename it to `values-AWS.yaml`"],
    );
    assert_eq!(report(&sandbox, "")["clusters"], serde_json::json!(["one", "one on GCP"]));
}

#[test]
fn a_group_s_only_file_saved_as_yml_is_named() {
    let sandbox = Sandbox::with(&[("values-global.yaml", GLOBAL), ("values-hub.yml", HUB)]);
    finds(
        &sandbox,
        &["error render-failure … has no clusters", "unused-file values-hub.yml:1 … the ending must be `.yaml`"],
    );
}

#[test]
fn a_repeated_key_is_found_in_values_defaults_and_objects() {
    let files = [("charts/web/values.yaml", "a: 1\nb: 2\na: 3\n"), (TEMPLATE, &*config_map("  a: b\n  a: c"))];
    finds(
        &with_hub("      path: charts/web\n", &files),
        &[
            "repeated-key charts/web/templates/main.yaml:7 the ConfigMap `web` repeats the key `data.a`",
            "repeated-key charts/web/values.yaml:3 the key `a` is repeated … line 1",
            "warning repeated-key values-hub.yaml:10 the key `path` is repeated … line 9",
        ],
    );
    finds(&pattern(&[("charts/web/values.yaml", "a: &a {b: 1}\nc: {<<: *a, b: 2}\n---\na: 3\n")]), &[]);
}

#[test]
fn a_bare_scalar_that_changes_is_found() {
    let template = config_map("  a: x{{ toJson .Values.a | sha1sum }}");
    let values = "a:\n  version: 1.10\n  countries:\n    - se # no\n    - no\n  zip: 0123\n  on: x\n";
    finds(
        &with_hub(values, &[(TEMPLATE, &template)]),
        &[
            "warning unquoted-value values-hub.yaml:11 the value `1.10` is read as the number `1.1` … `\\\"1.10\\\"`",
            "values-hub.yaml:14 the value `no` is read as the boolean `false`",
            "values-hub.yaml:15 the value `0123` is read as the number `83`",
            "values-hub.yaml:16 the key `on` is read as the boolean `true`",
        ],
    );
    let sound = "a: {b: '1.10', c: 1.5, d: 1.10.0, e: False, f: 10000000, defaultMode: 0644, 'no': !!str no, tls: yes, ratio: 1.0}\n";
    finds(&with_hub(sound, &[(TEMPLATE, &template), ("charts/web/values.yaml", "a: {tls: false, ratio: 0.5}")]), &[]);
}

#[test]
fn an_undeclared_project_or_namespace_is_found() {
    finds(
        &pattern(&[("values-hub.yaml", &HUB.replace(": shop", ": shpo"))]),
        &[
            "warning undeclared-namespace values-hub.yaml:7 the namespace `shpo` is not declared … `web` needs it … did you mean `shop`?",
            "warning undeclared-project values-hub.yaml:8 the project `shpo` … `clusterGroup.argoProjects`",
        ],
    );
}

#[test]
fn a_namespace_may_be_built_in_made_by_an_application_or_not_needed() {
    let hub = |namespace: &str| {
        HUB.replace("namespace: shop", &format!("namespace: {namespace}")).replace("Project: shop", "Project: default")
    };
    finds(&pattern(&[("values-hub.yaml", &hub("kube-system"))]), &[]);
    finds(
        &pattern(&[("values-hub.yaml", &(hub("own") + "      syncPolicy: {syncOptions: [CreateNamespace=true]}\n"))]),
        &[],
    );
    let namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: own}\n";
    finds(&pattern(&[("values-hub.yaml", &hub("own")), ("charts/web/templates/namespace.yaml", namespace)]), &[]);
    finds(&pattern(&[("values-hub.yaml", &hub("unused")), (TEMPLATE, namespace)]), &[]);
}

#[test]
fn an_object_of_two_applications_is_found_unless_their_namespaces_differ() {
    let second = |namespace: &str| format!("    other: {{namespace: {namespace}, path: manifests}}\n");
    let manifest =
        format!("kind: ServiceAccount\napiVersion: v1\nmetadata: {{name: web}}\n---\n{}", config_map("  c: d"));
    let files = [("manifests/all.yaml", manifest.as_str())];
    finds(
        &with_hub(&second("shop"), &files),
        &["warning shared-object manifests/all.yaml:8 the ConfigMap `web` in `shop` … `web` and `other` … main.yaml:4"],
    );
    finds(&with_hub(&second("default"), &files), &[]);
    let role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: view}\n";
    finds(
        &with_hub(&second("default"), &[("manifests/all.yaml", role), (TEMPLATE, role)]),
        &["the ClusterRole `view` belongs"],
    );
}

#[test]
fn a_patch_is_found_only_if_it_matches_on_no_cluster() {
    let patches = "pattern:\n  patches:\n    \
        typo: {target: {kind: Configmapp}, patch: {metadata: {labels: {a: b}}}}\n    \
        nobody: {apps: [none], target: {kind: ConfigMap}, patch: {metadata: {labels: {a: b}}}}\n    \
        second: {target: {name: two}, patch: {metadata: {labels: {a: b}}}}\n";
    let template = config_map("  a: b").replace("web", "{{ .Values.global.localClusterName }}");
    let files =
        [("values-global.yaml", &*format!("{GLOBAL}{patches}")), ("clusters/two.yaml", CLUSTER), (TEMPLATE, &template)];
    finds(
        &with_hub("      patches: [{optional: true, target: {kind: Job}, patch: {spec: {}}}]\n", &files),
        &[
            "warning unmatched-patch values-global.yaml:7 the patch `typo` … `target`",
            "values-global.yaml:8 the patch `nobody` … `apps`",
            "values-hub.yaml:10 the patch `#1`",
        ],
    );
}

/// A Validated Pattern, whose cluster group chart makes one Application and, unless told not to, an Argo CD.
fn upstream(hub: &str) -> Sandbox {
    let chart = "\
{{- range .Values.clusterGroup.applications }}
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: {{ .name }}}
spec:
  project: default
  destination: {name: in-cluster, namespace: default}
  source: {repoURL: {{ $.Values.global.repoURL }}, path: charts/web, plugin: {{ toJson .plugin }}}
{{- end }}
{{- if not .Values.global.singleArgoCD }}
---
apiVersion: argoproj.io/v1beta1
kind: ArgoCD
metadata: {name: gitops}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: all-values}
data: {values: {{ toYaml .Values | quote }}}
";
    let entry =
        "clusterGroup:\n  name: hub\n  applications:\n    web:\n      name: web\n      plugin: {name: pattern}\n";
    pattern(&[
        ("values-hub.yaml", &format!("{entry}{hub}")),
        ("common/clustergroup/Chart.yaml", &CHART.replace("web", "clustergroup")),
        ("common/clustergroup/templates/all.yaml", chart),
    ])
}

#[test]
fn a_plugin_needs_a_sidecar_in_a_validated_pattern() {
    let sidecar = "  argoCD: {configManagementPlugins: [{name: pattern, image: example}]}\n";
    finds(&upstream(""), &["warning missing-sidecar values-hub.yaml:6 … `pattern cmp install --for clustergroup`"]);
    finds(&upstream(sidecar), &[]);
    finds(
        &upstream(&format!("{sidecar}global: {{singleArgoCD: true}}\n")),
        &["missing-sidecar … --for patterns-operator"],
    );
    finds_with(
        &with_hub("      plugin: {name: other}\n", &[]),
        "--skip-app web",
        &["missing-sidecar values-hub.yaml:10 … `other`"],
    );
}

#[test]
fn in_a_validated_pattern_the_copy_of_all_values_reads_only_what_playbooks_name() {
    let sandbox = upstream("backup: {bucket: a, stale: b}\n");
    sandbox.write("ansible/job.yml", "- debug: {msg: \"{{ all_values['backup']['bucket'] }}\"}\n");
    finds_with(&sandbox, "--skip-rule missing-sidecar", &["no template reads `backup.stale`"]);
}

#[test]
fn a_range_floats_only_where_argo_cd_resolves_it() {
    let remote = |version: &str, plugin: bool| {
        let entry = format!(
            "    db:\n      chart: db\n      repoURL: https://charts.example.com\n      chartVersion: '{version}'\n      plugin: {plugin}\n"
        );
        let sandbox = with_hub(
            &entry,
            &[(
                "mirror/index.yaml",
                "apiVersion: v1\nentries:\n  db:\n  - {name: db, version: 1.0.0, urls: [db.tgz]}\n",
            )],
        );
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (path, text) in
            [("db/Chart.yaml", CHART.replace("web", "db")), ("db/templates/a.yaml", config_map("  a: b"))]
        {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            archive.append_data(&mut header, path, text.as_bytes()).unwrap();
        }
        sandbox.write("mirror/db.tgz", archive.into_inner().unwrap().finish().unwrap());
        sandbox
    };
    let mirror = "--offline --mirror https://charts.example.com=mirror";
    finds_with(
        &remote("1.*", false),
        mirror,
        &["warning floating-version values-hub.yaml:13 the version `1.*` … write `1.0.0`"],
    );
    finds_with(&remote("1.0.0", false), mirror, &[]);
    finds_with(&remote("1.*", true), mirror, &[]);

    let sandbox = remote("1.0.0", true);
    sandbox.write("values-hub.yaml", format!("{HUB}      plugin: false\n"));
    sandbox.write(
        "charts/web/Chart.yaml",
        format!("{CHART}dependencies:\n- {{name: db, version: ^1.0.0, repository: 'https://charts.example.com'}}\n"),
    );
    finds_with(&sandbox, mirror, &["floating-version charts/web/Chart.yaml:5 … `Chart.lock`"]);
}

#[test]
fn output_that_changes_at_each_render_is_found() {
    let random = config_map("  a: b\n  token: {{ randAlpha 16 }}");
    let sandbox = pattern(&[(TEMPLATE, &random)]);
    finds(
        &sandbox,
        &[
            "warning unstable-output charts/web/templates/main.yaml:7 `data.token` of the ConfigMap `web` … `randAlpha` … PATTERN_SEED",
        ],
    );
    finds_with(&sandbox, "--seed s", &[]);
    // Argo CD's own renderer has no seed, and no seed stops the clock.
    finds_with(
        &with_hub("      plugin: false\n", &[(TEMPLATE, &random)]),
        "--seed s",
        &["main.yaml:7 … ignoreDifferences"],
    );
    let dated = config_map("  day: x{{ now | date \"2006-01-02\" }}");
    finds_with(&pattern(&[(TEMPLATE, &dated)]), "--seed s --now 2025-01-01", &["main.yaml:6 `data.day` … calls `now`"]);
    let jinja = config_map("  token: {{ uuidv4() }}").replace("web", "other");
    finds(&pattern(&[("charts/web/templates/a.yaml.j2", &jinja)]), &["templates/a.yaml.j2:6 `data.token` … `uuidv4`"]);
}

#[test]
fn a_password_and_the_checksum_of_it_are_one_finding() {
    let checksum = config_map("  sum: x{{ include \"web/templates/secret.yaml\" . | sha1sum }}");
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {a: {{ randAlpha 9 }}}\n";
    let sandbox = pattern(&[(TEMPLATE, &checksum), ("charts/web/templates/secret.yaml", secret)]);
    finds(
        &sandbox,
        &["secret.yaml:4 `stringData.a` of the Secret `login` … the same call changes the ConfigMap `web`"],
    );
}

#[test]
fn a_random_value_that_is_unused_ignored_or_in_a_hook_is_left_alone() {
    let unused = config_map("  token: {{ .Values.token | default (randAlpha 16) }}");
    finds(&with_hub("token: given\n", &[(TEMPLATE, &unused)]), &[]);
    let ignoring =
        |pointer: &str| format!("      ignoreDifferences: [{{kind: ConfigMap, jsonPointers: [{pointer}]}}]\n");
    finds(&with_hub(&ignoring("/data"), &[(TEMPLATE, &unused)]), &[]);
    finds(&with_hub(&ignoring("/data/tok"), &[(TEMPLATE, &unused)]), &["unstable-output"]);
    finds(
        &pattern(&[(
            TEMPLATE,
            &unused.replace("data:\n  token", "  annotations: {helm.sh/hook: test}\ndata:\n  token"),
        )]),
        &[],
    );
}

#[test]
fn lookup_is_found_alone_and_as_the_guard_of_a_random_value() {
    let lookup = "(lookup \"v1\" \"Secret\" \"shop\" \"a\").data";
    finds(
        &pattern(&[(TEMPLATE, &config_map(&format!("  a: x{{{{ {lookup} }}}}")))]),
        &["unstable-output … main.yaml:6 `lookup` finds nothing"],
    );
    let guarded = config_map(&format!("  a: {{{{ {lookup} | default (randAlpha 16) }}}}"));
    finds(&pattern(&[(TEMPLATE, &guarded)]), &["changes at each render … `lookup` cannot keep the old value"]);
}

#[test]
fn a_removed_api_is_an_error_on_the_clusters_that_are_new_enough() {
    let job = "# A job.\napiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: a}\n";
    let sandbox = pattern(&[(TEMPLATE, job), ("clusters/old.yaml", "clusterGroup: hub\nkubeVersion: 1.24.9\n")]);
    finds(&sandbox, &["error removed-api charts/web/templates/main.yaml:2 … Kubernetes 1.25 removed … `batch/v1`"]);
    assert_eq!(report(&sandbox, "")["findings"][0]["clusters"], serde_json::json!(["one"]));
    assert_eq!(sandbox.run("lint").code, Some(1));
    finds_with(&sandbox, "--cluster old", &[]);
    finds(&pattern(&[(TEMPLATE, job), ("clusters/one.yaml", "clusterGroup: hub")]), &["warning removed-api"]);
}

const DEFINITION: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tills.example.com}
spec:
  group: example.com
  names: {kind: Till, plural: tills}
  scope: Namespaced
  versions:
    - {name: v1alpha1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [lanes, mode]
              properties:
                lanes: {type: integer, minimum: 0, exclusiveMinimum: true}
                mode: {type: string, enum: [staffed, self], default: staffed}
                port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
                note: {type: string, nullable: true, pattern: '^(?i)(open|shut)$'}
                address: {type: string, oneOf: [{format: ipv4}, {format: ipv6}]}
                labels: {type: object, additionalProperties: {type: string}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
";

#[test]
fn a_custom_resource_is_held_to_a_definition_from_another_application() {
    let with_till = |version: &str, spec: &str| {
        let till = format!("apiVersion: example.com/{version}\nkind: Till\nmetadata: {{name: a}}\nspec:\n{spec}\n");
        with_hub("    definitions: {path: crds}\n", &[("crds/till.yaml", DEFINITION), (TEMPLATE, &till)])
    };
    finds(&with_till("v1", "  lanes: 2\n  port: http\n  note: null\n  labels: null\n  extra: {any: [1]}"), &[]);
    finds(
        &with_till("v1", "  lanes: 0\n  mdoe: self\n  labels:\n    a: 1"),
        &[
            "error invalid-resource charts/web/templates/main.yaml:5 `spec.lanes` of the Till `a`",
            "warning invalid-resource charts/web/templates/main.yaml:6 … `spec.mdoe` … drops the field … did you mean `mode`?",
            "error invalid-resource charts/web/templates/main.yaml:8 … `spec.labels.a`",
        ],
    );
    finds(&with_till("v1", "  lanes: 1\n  note: OPEN\n  address: 10.0.0.1"), &[]);
    finds(&with_till("v1", "  lanes: 1\n  note: ajar"), &["main.yaml:6 … `spec.note` … must match"]);
    finds(&with_till("v1", "  mode: self"), &["main.yaml:4 … lanes … required"]);
    finds(
        &with_till("v1alpha1", "  lanes: 1"),
        &["main.yaml:1 … v1alpha1`, which its definition does not serve … version `v1`"],
    );
}

#[test]
fn a_served_cluster_shares_its_findings_with_the_hub() {
    let served = format!("{CLUSTER}destination: {{name: far}}\n").replace("Group: hub", "Group: edge");
    let edge = HUB.replace("name: hub", "name: edge");
    let files = [
        ("clusters/far.yaml", served.as_str()),
        ("values-edge.yaml", &edge),
        (TEMPLATE, &config_map("  a: {{ uuidv4 }}")),
    ];
    let found = report(&pattern(&files), "");
    assert_eq!((found["findings"].as_array().unwrap().len(), &found["isComplete"]), (1, &Value::Bool(true)), "{found}");
    assert_eq!(found["findings"][0]["clusters"], serde_json::json!(["far", "one"]));
}

#[test]
fn a_skipped_application_may_be_the_one_that_reads_a_key() {
    let sandbox = with_hub("size: 1\n", &[(TEMPLATE, &config_map("  a: x{{ .Values.size }}"))]);
    assert!(sandbox.run("lint --strict --skip-app web").output().contains("not every application"));
}

#[test]
fn a_failure_is_a_finding_and_hides_no_other() {
    let sandbox = with_hub("old: 1.10\n", &[(TEMPLATE, "a: {{ fail \"broken\" }}")]);
    finds(
        &sandbox,
        &["error render-failure charts/web/templates/main.yaml:1 broken … application `web`", "unquoted-value"],
    );
    assert_eq!((sandbox.run("lint").code, &report(&sandbox, "")["isComplete"]), (Some(1), &Value::Bool(false)));
}

#[test]
fn a_finding_of_many_clusters_shows_once_and_fails_only_if_strict() {
    let sandbox =
        pattern(&[("values-hub.yaml", &HUB.replace("Project: shop", "Project: till")), ("clusters/two.yaml", CLUSTER)]);
    let expected = "\
warning[undeclared-project]: the project `till` is not declared
 --> values-hub.yaml:8:7
  |
8 |       argoProject: till
  |       ^^^^^^^^^^^^^^^^^
  |
  = note: `web` needs it
  = note: Argo CD does not sync an application whose project is missing
  = note: on all 2 clusters
  = hint: add it to `clusterGroup.argoProjects`

1 warning in 2 clusters: 1 undeclared-project
";
    assert_eq!(sandbox.run("lint").output(), expected);
    let strict = sandbox.run("lint --strict");
    assert_eq!((strict.code, &strict.stdout[..]), (Some(1), expected.as_bytes()));
    assert_eq!(report(&sandbox, "")["formatVersion"], 1);
}

#[test]
fn a_rule_is_skipped_by_a_flag_a_setting_or_a_comment() {
    let sandbox = with_hub("old: 1.10\n", &[]);
    finds_with(&sandbox, "--skip-rule unused-key", &["unquoted-value"]);
    assert_eq!(sandbox.run("lint --skip-rule unused").code, Some(2));
    sandbox.write("values-global.yaml", format!("{GLOBAL}pattern:\n  skipRules: [unquoted-value]\n"));
    finds(&sandbox, &["unused-key"]);
    sandbox.write("values-global.yaml", format!("{GLOBAL}pattern:\n  skipRules: [unused-keys]\n"));
    sandbox.run("lint").refused(&["values-global.yaml:6", "did you mean `unused-key`?"]);

    let commented =
        "a: 1 # pattern: skip-rule unused-key\nb: 2\n# pattern: skip-rule repeated-key, unused-key\nc: 1.10\n";
    finds(&with_hub(commented, &[]), &["no template reads `b`", "unquoted-value"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs a file name that Windows forbids")]
fn annotations_escape_what_would_end_them() {
    let files = [("a,b:%.yaml", "\"50%\\n::error::x\\r\": 1\n")];
    let output = with_hub("      extraValueFiles: ['/a,b:%.yaml']\n", &files).run("lint -o github").output();
    let expected = "::warning file=a%2Cb%3A%25.yaml,line=1,title=unused-key::no template reads `50%25%0A::error::x%0D`%0Ahint: remove it\n\
        1 warning in 1 cluster: 1 unused-key\n";
    assert_eq!(output, expected);
}
