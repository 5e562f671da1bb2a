//! What would work on a laptop and not on the cluster is an error that names the way out.

use serde_json::json;

use super::{CHART, HUB, Sidecar, shown};

/// A cluster group chart in the place of Validated Patterns', with the same rule: `plugin` replaces `helm`.
const APPLICATIONS: &str = r#"{{- range $name, $app := .Values.clusterGroup.applications }}
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: {{ $name }} }
spec:
  project: default
  destination: {name: in-cluster, namespace: ns}
  source:
    repoURL: {{ $.Values.global.repoURL }}
    path: {{ $app.path }}
    {{- if $app.plugin }}
    plugin: {{ toJson $app.plugin }}
    {{- else }}
    helm: {valueFiles: {{ concat (list "/values-global.yaml" "/values-hub.yaml") ($app.extraValueFiles | default list) | toJson }} }
    {{- end }}
{{- end }}"#;
const PLUGIN: &str = "plugin: {name: pattern}";
const PATCH: &str = "patches: {p: {target: {kind: ConfigMap}, patch: {shown: patched}}}";
const ENCRYPTED: &str = "a: ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]\nsops: {mac: a, version: 3.9.0}\n";

fn own(fields: &str) -> Sidecar {
    Sidecar::with_pattern(".Values.from").file("values-hub.yaml", &HUB.replace("ns}", &format!("ns, {fields}}}")))
}

fn upstream(fields: &str) -> Sidecar {
    own(fields).file("common/clustergroup/Chart.yaml", CHART).file("common/clustergroup/templates/a.yaml", APPLICATIONS)
}

#[test]
fn patches_need_the_plugin() {
    upstream(PATCH).render("").refused(&["would ignore its `patches`", "values-hub.yaml:4", PLUGIN]);
    own(&format!("plugin: false, {PATCH}")).render("").refused(&["would ignore its `patches`", "`plugin` key"]);
    let sidecar = upstream(&format!("{PLUGIN}, {PATCH}"));
    assert_eq!([shown(&sidecar.render("--app web")), shown(&sidecar.generate())], ["patched", "patched"]);
}

#[test]
fn encrypted_values_need_the_plugin() {
    let listed = "extraValueFiles: [/secret.yaml]";
    for sidecar in [upstream(listed), own(&format!("plugin: false, {listed}"))] {
        sidecar.file("secret.yaml", ENCRYPTED).render("").refused(&["secret.yaml", "is encrypted", PLUGIN]);
    }
}

#[test]
fn upstream_the_plugin_cannot_stand_beside_a_remote_source() {
    for remote in ["chart: a", "chartVersion: 1.0.0", "repoURL: 'https://git.example.com/other'"] {
        upstream(&format!("{PLUGIN}, {remote}")).render("--offline").refused(&[
            "bare chart",
            "`path: .`",
            "`chartRepo`",
        ]);
    }
}

#[test]
fn upstream_an_inline_patch_cannot_hold_a_template() {
    let sidecar = upstream(&format!("{PLUGIN}, {}", PATCH.replace("patched", "'{{ a }}'")));
    sidecar.render("").refused(&["`tpl`", "`path:`"]);
    let sidecar = upstream(&format!("{PLUGIN}, patches: [{{path: p.yaml}}]"));
    let sidecar = sidecar.file("p.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, shown: '{{ a }}'}");
    assert_eq!(shown(&sidecar.render("--app web")), "{{ a }}");
}

#[test]
fn upstream_the_root_has_neither_jinja_nor_decryption() {
    let sidecar = upstream(PLUGIN).file("values-hub.yaml.j2", "clusterGroup: {namespaces: [a]}");
    sidecar.render("").refused(&["values-hub.yaml.j2", "sets `clusterGroup`", "extraValueFiles"]);
    let sidecar = upstream(PLUGIN).file("values-AWS.yaml", ENCRYPTED);
    sidecar.render("--fact clusterPlatform=AWS").refused(&["values-AWS.yaml", "is encrypted", "extraValueFiles"]);
}

#[test]
fn a_shared_setting_warns_of_the_applications_that_it_does_not_reach() {
    let run = upstream("").file("values-hub.yaml.j2", "from: jinja").render("--app web");
    assert_eq!(shown(&run), "global");
    assert!(
        run.stderr.contains("does not reach the applications that Argo CD renders itself: `web`"),
        "{}",
        run.stderr
    );
    assert_eq!(shown(&upstream(PLUGIN).file("values-hub.yaml.j2", "from: jinja").generate()), "jinja");
}

#[test]
fn another_plugin_counts_as_ours_only_on_request() {
    let sidecar = upstream("plugin: {name: helm-with-kustomize}");
    sidecar.render("").refused(&["`helm-with-kustomize`", "--plugin-name", "--skip-app web"]);
    assert_eq!(shown(&sidecar.render("--app web --plugin-name helm-with-kustomize")), json!("global"));
}
