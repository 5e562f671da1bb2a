//! `pattern cmp`, run as Argo CD's plugin server runs it. `real/argocd.rs` has the real server.

mod facts;
mod install;
mod parameters;
// A sidecar runs on Linux, and these tests change users and modes.
#[cfg(unix)]
mod sandbox;
mod served;
mod traps;

use std::process::Command;

use serde_json::{Value, json};

use crate::remote::with_charts;
use crate::sandbox::{Run, Sandbox, command, run, run_page};
use crate::web::Web;

const UNPACKED: &str = "_cmp_server/0f3a";
const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}";
const GLOBAL: &str = "global: {pattern: shop}\nmain: {clusterGroupName: hub}\nfrom: global\n";
const HUB: &str = "clusterGroup:\n  name: hub\n  applications:\n    web: {path: web, namespace: ns}\n";

/// A repository as the plugin server unpacks it, with no `.git`, and one Application's variables.
struct Sidecar {
    sandbox: Sandbox,
    path: &'static str,
    variables: Vec<(String, String)>,
}

impl Sidecar {
    /// A chart in `web`, whose one object holds the value of a template's expression.
    fn with_chart(expression: &str) -> Sidecar {
        let sidecar = Sidecar { sandbox: Sandbox::new(), path: "web", variables: Vec::new() };
        sidecar.file("web/Chart.yaml", CHART).showing(expression)
    }

    /// The same as the application `web` of the group `hub`.
    fn with_pattern(expression: &str) -> Sidecar {
        Sidecar::with_chart(expression).file("values-global.yaml", GLOBAL).file("values-hub.yaml", HUB)
    }

    fn showing(self, expression: &str) -> Sidecar {
        let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}";
        self.file("web/templates/a.yaml", &format!("{head}\nshown: {{{{ {expression} | toJson }}}}\n"))
    }

    fn file(self, path: &str, text: &str) -> Sidecar {
        self.sandbox.write(&format!("{UNPACKED}/{path}"), text);
        self
    }

    fn at(self, path: &'static str) -> Sidecar {
        Sidecar { path, ..self }
    }

    fn variable(mut self, name: &str, value: &str) -> Sidecar {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// From a map of names to strings, lists and maps.
    fn parameters(self, parameters: Value) -> Sidecar {
        let entry = |(name, value): (&String, &Value)| match value {
            Value::Array(_) => json!({"name": name, "array": value}),
            Value::Object(_) => json!({"name": name, "map": value}),
            _ => json!({"name": name, "string": value}),
        };
        let listed: Value = parameters.as_object().unwrap().iter().map(entry).collect();
        self.variable("ARGOCD_APP_PARAMETERS", &listed.to_string())
    }

    fn command(&self) -> Command {
        let mut command = command(&self.sandbox.path().join(UNPACKED).join(self.path));
        command.envs([
            ("ARGOCD_APP_NAME", "web"),
            ("ARGOCD_APP_NAMESPACE", "ns"),
            ("ARGOCD_APP_PROJECT_NAME", "default"),
            ("ARGOCD_APP_SOURCE_PATH", self.path),
            ("ARGOCD_APP_SOURCE_REPO_URL", "https://git.example.com/shop"),
            ("ARGOCD_APP_SOURCE_TARGET_REVISION", "HEAD"),
            ("KUBE_VERSION", "1.33.4"),
        ]);
        command.env("TMPDIR", self.sandbox.path()).envs(self.variables.clone());
        command
    }

    fn cmp(&self, line: &str) -> Run {
        run(self.command().arg("cmp"), shlex::split(line).unwrap())
    }

    fn generate(&self) -> Run {
        self.cmp("generate")
    }

    /// `pattern render` on a laptop.
    fn render(&self, flags: &str) -> Run {
        self.sandbox.run(&format!("render {UNPACKED} {flags}"))
    }
}

#[track_caller]
fn shown(run: &Run) -> Value {
    run.objects()[0]["shown"].clone()
}

#[test]
fn the_root_is_found_without_git() {
    let sidecar = Sidecar::with_pattern(".Values.from");
    assert_eq!(shown(&sidecar.generate()), "global");
    std::fs::create_dir(sidecar.sandbox.path().join(UNPACKED).join(".git")).unwrap();
    assert_eq!(shown(&sidecar.generate()), "global");
    let sidecar = sidecar.variable("ARGOCD_APP_SOURCE_PATH", "./other/../web/").file("other/a", "");
    assert_eq!(shown(&sidecar.generate()), "global");
}

#[test]
fn a_narrowed_tarball_is_refused() {
    let sidecar = Sidecar::with_chart("1").variable("ARGOCD_APP_SOURCE_PATH", "charts/web");
    sidecar.generate().refused(&["manifest-generate-paths"]);
}

#[test]
fn a_chart_from_a_helm_repository_is_its_own_root() {
    let sidecar = Sidecar::with_chart("1").at(".").variable("ARGOCD_APP_SOURCE_PATH", "");
    let sidecar = sidecar.file("Chart.yaml", CHART).file("templates/a.yaml", "kind: A\nshown: {{ .Chart.Name }}");
    assert_eq!(shown(&sidecar.generate()), "web");
}

#[test]
fn the_release_is_named_as_argo_cd_would_and_as_helm_allows() {
    let release =
        |name: &str| shown(&Sidecar::with_chart(".Release.Name").variable("ARGOCD_APP_NAME", name).generate());
    assert_eq!(release("team-a_web"), "web");
    assert_eq!(release(&"a".repeat(53)), "a".repeat(53));
    assert_eq!(release(&format!("team-a_{}", "a".repeat(54))), "a".repeat(52));
    assert_eq!(release(&format!("{}-tail", "a".repeat(51))), "a".repeat(51));
    let in_pattern = Sidecar::with_pattern("list .Release.Name .Release.Namespace");
    assert_eq!(shown(&in_pattern.variable("ARGOCD_APP_NAME", "shop-hub_web").generate()), json!(["web", "ns"]));
}

#[test]
fn no_objects_is_a_failure_unless_allowed() {
    let sidecar = Sidecar::with_chart("1").file("web/templates/a.yaml", "# nothing\n---\nkind: List\nitems: []\n");
    sidecar.generate().refused(&["prune", "allowEmpty"]);
    assert_eq!(sidecar.cmp("generate --allow-empty").output(), "");
    assert_eq!(sidecar.parameters(json!({"allowEmpty": "true"})).generate().output(), "");
}

#[test]
fn a_late_failure_prints_nothing() {
    let sidecar = Sidecar::with_pattern("1").file("web/templates/z.yaml", "metadata: {name: z}");
    sidecar.generate().refused(&["`kind`", "z.yaml"]);
}

#[test]
fn a_folder_and_a_kustomization_render_too() {
    let sidecar = Sidecar::with_chart("1").at("plain").file("plain/a.yaml", "{kind: A, metadata: {name: a}}");
    let sidecar = sidecar.file("plain/b.jsonnet", "{kind: 'B', metadata: {name: 'b'}}");
    assert_eq!(sidecar.generate().names(), ["A/a", "B/b"]);
    let sidecar = sidecar.file("plain/kustomization.yaml", "{resources: [a.yaml], namePrefix: x-}");
    assert_eq!(sidecar.generate().names(), ["A/x-a"]);
    let sidecar = sidecar.at("web").file("web/kustomization.yaml", "{resources: [helm.yaml], namePrefix: x-}");
    assert_eq!(sidecar.generate().names(), ["ConfigMap/x-a"]);
}

#[test]
fn the_root_application_gets_what_render_shows_and_no_more() {
    let sidecar = Sidecar::with_pattern("1").at(".").variable("ARGOCD_APP_NAME", "shop-hub");
    let sidecar = sidecar.variable("ARGOCD_APP_NAMESPACE", "argocd");
    assert_eq!(sidecar.generate().names(), ["Application/web"]);
    assert_eq!(sidecar.generate().objects(), sidecar.render("--app shop-hub").objects());
}

#[test]
fn an_application_that_opts_out_keeps_its_objects() {
    let hub = HUB.replace("ns}", "ns, extraValueFiles: [/extra.yaml], overrides: [{name: a.b, value: 1}]}");
    let sidecar = Sidecar::with_pattern("list .Release (omit .Values \"clusterGroup\")");
    let sidecar = sidecar.file("values-hub.yaml", &hub).file("extra.yaml", "from: extra");
    let through_plugin = sidecar.render("--app web").objects();
    assert_eq!(through_plugin[0]["shown"][1]["a"]["b"], 1);
    let sidecar = sidecar.file("values-hub.yaml", &hub.replace("path:", "plugin: false, path:"));
    let source = &sidecar.render("--app shop-hub").objects()[0]["spec"]["source"];
    assert!(source["plugin"].is_null() && source["helm"].is_object(), "{source}");
    assert_eq!(sidecar.render("--app web").objects(), through_plugin);
}

#[test]
fn a_remote_chart_comes_through_the_cache_that_init_fills() {
    let charts = with_charts(&["1.0.0", "1.1.0"]);
    let web = Web::serving(charts.path().join("repository"));
    let hub = HUB.replace("path: web", &format!("chart: app, chartVersion: 1.0.0, repoURL: '{}'", web.url));
    let mut sidecar = Sidecar::with_pattern("1").file("values-hub.yaml", &hub).at(".");
    let source = &sidecar.render("--app shop-hub").objects()[0]["spec"]["source"];
    assert_eq!(source["path"], ".");
    sidecar = sidecar.variable("ARGOCD_APP_PARAMETERS", &source["plugin"]["parameters"].to_string());
    sidecar = sidecar.variable("PATTERN_ALLOW_HOSTS", &web.host);
    assert_eq!(sidecar.cmp("init").output(), "");
    web.stop();
    assert_eq!(sidecar.cmp("generate --offline").names(), ["ConfigMap/app-1.0.0"]);
}

#[test]
fn the_seed_keeps_random_values_stable_and_apart() {
    let pattern = || {
        Sidecar::with_pattern("list (randAlphaNum 20) .Values.layered .Values.overridden")
            .file("values-hub.yaml.j2", "layered: {{ randAlphaNum(20) }}")
            .file(
                "values-hub.yaml",
                &HUB.replace("ns}", "ns, overrides: [{name: overridden, value: '{{ randAlpha 20 }}'}]}"),
            )
    };
    let values = |changed: (&str, &str)| {
        let sidecar = pattern().parameters(json!({"app": "web"})).variable("PATTERN_SEED", "one");
        shown(&sidecar.variable(changed.0, changed.1).generate())
    };
    let first = values(("ARGOCD_APP_REVISION", "1"));
    assert_eq!(values(("ARGOCD_APP_REVISION", "2")), first);
    assert_eq!(values(("ARGOCD_ENV_PATTERN_SEED", "two")), first);
    for changed in [
        ("PATTERN_SEED", "two"),
        ("PATTERN_SEED", ""),
        ("PATTERN_FACT_LOCAL_CLUSTER_NAME", "other"),
        ("ARGOCD_APP_PROJECT_NAME", "other"),
        ("ARGOCD_APP_NAMESPACE", "other"),
        ("ARGOCD_APP_NAME", "other"),
    ] {
        let other = values(changed);
        assert!((0..3).all(|index| other[index] != first[index]), "{changed:?}: {other} beside {first}");
    }
    assert_eq!(shown(&pattern().render("--app web --seed one")), first);
}

#[test]
fn discovery_claims_only_what_needs_the_plugin() {
    let claims = |sidecar: &Sidecar| !sidecar.cmp("discover").output().is_empty();
    assert!(!claims(&Sidecar::with_chart("1")));
    assert!(claims(&Sidecar::with_chart("1").file("web/templates/b.yaml.j2", "")));
    assert!(claims(&Sidecar::with_chart("1").file("web/kustomization.yaml", "resources: [helm.yaml]")));
    assert!(claims(&Sidecar::with_chart("1").file("helmfile.yaml", "").at(".")));
    assert!(claims(&Sidecar::with_pattern("1").at(".")));
    assert!(!claims(&Sidecar::with_pattern("1").file("plain/kustomization.yaml", "").at("plain")));
    // The rule must match even for an Application that names the plugin.
    assert!(claims(&Sidecar::with_chart("1").variable("ARGOCD_APP_PARAMETERS", "null")));
    assert!(!claims(&Sidecar::with_chart("1").parameters(json!({"ofAnotherPlugin": "a"}))));
}

#[test]
#[cfg_attr(windows, ignore = "needs /bin/sh")]
fn the_example_runs() {
    let [install, render, generate] = &run_page("examples/argocd-plugin/README.md")[..] else { panic!("it has three") };
    assert_eq!(install.objects()[0]["repoServer"]["extraContainers"][0]["name"], "pattern");
    let object = &render.objects()[0];
    assert_eq!(
        object["data"],
        json!({"greeting": "Hello from greeter", "url": "https://greeter.apps.prod.example.com"})
    );
    assert_eq!(object["immutable"], true);
    assert_eq!(generate.objects(), render.objects());
}
