//! One source at a time, against what a real repo-server made of it. `argocd_sources/cases.yaml` has the cases.

use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox, project};

const URL: &str = "https://git.example.com/sources";

/// Renders an Application with these sources, from the repository in the sandbox's `repo`.
fn render(sandbox: &Sandbox, mut sources: Vec<Value>, flags: &str) -> Run {
    sources.iter_mut().for_each(|source| source["repoURL"] = URL.into());
    let mut spec = json!({"project": "default", "destination": {"name": "in-cluster", "namespace": "shop"}});
    match &sources[..] {
        [only] => spec["source"] = only.clone(),
        _ => spec["sources"] = sources.into(),
    }
    let mut application = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"});
    application["metadata"] = json!({"name": "app"});
    application["spec"] = spec;
    sandbox.write("app.json", application.to_string());
    sandbox.run(&format!("render repo --application app.json --fact repoURL={URL} --offline {flags}"))
}

fn repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(path, text)| sandbox.write(&format!("repo/{path}"), text));
    sandbox
}

const CHART: (&str, &str) = ("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
const OBJECT: &str = "{apiVersion: v1, kind: A, metadata: {name: a}}";

#[test]
fn sources_give_the_objects_that_the_real_repo_server_made() {
    let recorded = std::fs::read_to_string(project("tests/argocd_sources/recorded.jsonl")).unwrap();
    assert!(recorded.lines().count() > 40);
    let mut failures = Vec::new();
    for case in recorded.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let name = case["name"].as_str().unwrap();
        let sandbox = Sandbox::new();
        for (path, text) in case["files"].as_object().unwrap() {
            let bytes: Vec<u8> = text.as_str().unwrap().chars().map(|byte| byte as u8).collect();
            sandbox.write(&format!("repo/{name}/{path}"), bytes);
        }
        let referred = case["references"].as_array().unwrap().iter().map(|name| json!({"ref": name}));
        let run = render(&sandbox, referred.chain([case["source"].clone()]).collect(), "");

        let agrees = match case["refusal"].as_str() {
            Some(words) => run.code == Some(1) && run.stdout.is_empty() && run.stderr.contains(words),
            None => run.code == Some(0) && Value::from(run.objects()) == case["objects"],
        };
        if !agrees {
            failures.push(format!("{name}: {}{}", String::from_utf8_lossy(&run.stdout), run.stderr));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn what_argo_cd_passes_over_in_silence_earns_a_warning() {
    let sandbox = repository(&[("a.yaml", OBJECT)]);
    let warnings = |source: Value| render(&sandbox, vec![source], "").stderr;
    assert!(
        warnings(json!({"path": ".", "directory": {"include": "[a-z0-9]*"}})).contains("`include` matches no file")
    );

    sandbox.write("repo/a.yaml", [b"# caf\xe9\n", OBJECT.as_bytes()].concat());
    assert_eq!(warnings(json!({"path": "."})), "");
    sandbox.write("repo/a.yaml", b"{apiVersion: v1, kind: A, metadata: {name: a}, drink: caf\xe9}");
    assert!(warnings(json!({"path": "."})).contains("is not UTF-8"));
}

#[test]
fn an_application_saved_as_windows_1252_is_read_as_kubectl_reads_it() {
    let sandbox = repository(&[("a.yaml", OBJECT)]);
    render(&sandbox, vec![json!({"path": "."})], "").output();
    sandbox.write("app.yaml", [b"# caf\xe9\n", sandbox.read("app.json").as_bytes()].concat());
    let run = sandbox.run(&format!("render repo --application app.yaml --fact repoURL={URL} --offline --app app"));
    assert_eq!(run.names(), ["A/a"]);
}

#[test]
fn a_folder_can_take_files_of_any_extension() {
    let sandbox = repository(&[("a.yaml.sealed", OBJECT), ("README.md", "Read: me")]);
    let names = |directory: Value| render(&sandbox, vec![json!({"path": ".", "directory": directory})], "").names();
    assert_eq!(names(json!({"include": "*.sealed", "disableExtensionFilter": true})), ["A/a"]);
    assert!(names(json!({"include": "*.sealed"})).is_empty());
}

#[test]
fn fields_that_we_cannot_follow_are_refused_by_name() {
    let sandbox = repository(&[("kustomization.yaml", "resources: [a.yaml]"), ("a.yaml", OBJECT)]);
    let with_version = |version| render(&sandbox, vec![json!({"path": ".", "kustomize": {"version": version}})], "");
    with_version("v4.5.7").refused(&["`kustomize.version`", "v4.5.7"]);
    assert_eq!(with_version("v5.8.1").names(), ["A/a"]);

    let with_prefix =
        |revision| render(&sandbox, vec![json!({"path": ".", "tagPrefix": "a/", "targetRevision": revision})], "");
    with_prefix("1.*").refused(&["`tagPrefix`"]);
    assert_eq!(with_prefix("HEAD").names(), ["A/a"]);
}

#[test]
fn the_names_of_sources_follow_the_controllers_rules() {
    let sandbox = repository(&[CHART]);
    let chart = json!({"path": ".", "helm": {"valueFiles": ["$more/a.yaml"]}});
    for (others, words) in [
        (vec![json!({"ref": "more"}), json!({"ref": "more"})], "two sources have the `ref` `more`"),
        (vec![json!({"ref": "more"}), json!({"ref": "a.b"})], "`a.b` may hold only"),
        (vec![json!({"ref": "more", "chart": "web"})], "`$more` is a chart"),
    ] {
        render(&sandbox, [vec![chart.clone()], others].concat(), "").refused(&[words]);
    }
}

#[test]
fn a_kustomizations_charts_get_the_applications_cluster() {
    let template = "{apiVersion: v1, kind: A, metadata: {name: 'a{{ .Capabilities.KubeVersion.Minor }}-\
        {{ .Capabilities.APIVersions.Has \"example.com/v1\" }}'}}";
    let sandbox = repository(&[
        ("kustomization.yaml", "helmCharts: [{name: web, releaseName: web}]"),
        ("charts/web/Chart.yaml", CHART.1),
        ("charts/web/values.yaml", "{}"),
        ("charts/web/templates/a.yaml", template),
    ]);
    let source = json!({"path": ".", "kustomize": {"kubeVersion": "1.27.0-eks", "apiVersions": ["example.com/v1"]}});
    let run = render(&sandbox, vec![source], "--fact kubeVersion=1.33.0 --kustomize-build-options=--enable-helm");
    assert_eq!(run.names(), ["A/a27-true"]);
}

#[test]
fn a_plugins_variables_can_name_the_clusters_version() {
    let template = "{apiVersion: v1, kind: A, metadata: {name: {{ .Values.seen }} }}";
    let sandbox = repository(&[CHART, ("templates/a.yaml", template)]);
    let plugin = json!({"name": "pattern", "env": [{"name": "HELM_VALUES", "value": "seen: is-$KUBE_VERSION"}]});
    let run = render(&sandbox, vec![json!({"path": ".", "plugin": plugin})], "--fact kubeVersion=1.33.0");
    assert_eq!(run.names(), ["A/is-1.33.0"]);
}

/// Expands an ApplicationSet with Go templates, whose Applications show their parameter `values`.
fn expand(generator: Value) -> Run {
    let metadata = json!({"name": "{{ .name }}", "annotations": {"values": "{{ toJson .values }}"}});
    let application =
        json!({"project": "default", "source": {"repoURL": URL, "path": "."}, "destination": {"name": "a"}});
    let spec =
        json!({"goTemplate": true, "generators": [generator], "template": {"metadata": metadata, "spec": application}});
    let set = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "s"}, "spec": spec});
    let sandbox = repository(&[("set.json", &set.to_string())]);
    sandbox
        .run(&format!("render repo --application repo/set.json --fact repoURL={URL} --offline --app ApplicationSet-s"))
}

/// Argo CD does this from 3.4.4 on, so the recordings of 3.4.3 cannot show it.
#[test]
fn the_values_of_a_second_generator_see_the_first() {
    let values = json!({"first": "{{ .stage }}", "own": "{{ .name }}"});
    let generators = json!([{"list": {"elements": [{"stage": "prod"}]}}, {"clusters": {"values": values}}]);
    let made = expand(json!({"matrix": {"generators": generators}})).objects();
    assert_eq!(made[0]["metadata"]["annotations"]["values"], r#"{"first":"prod","own":"in-cluster"}"#);
}

/// The controller panics on the first, and gives a random result for the second, so neither can be recorded.
#[test]
fn merges_that_argo_cd_cannot_do_reliably_are_refused() {
    let list = |elements: Value| json!({"list": {"elements": elements}});
    let merge =
        |first: Value, second: Value| expand(json!({"merge": {"mergeKeys": ["name"], "generators": [first, second]}}));
    merge(
        json!({"clusters": {"values": {"tag": "old"}}}),
        list(json!([{"name": "in-cluster", "values": {"tag": "new"}}])),
    )
    .refused(&["`values`", "panics"]);

    let shared = json!({"matrix": {"generators": [list(json!([{"values": {"size": 1}}])), list(json!([{"name": "a"}, {"name": "b"}]))]}});
    merge(shared, list(json!([{"name": "a", "values": {"size": 2}}, {"name": "b", "values": {"size": 3}}])))
        .refused(&["`values.size`", "whichever it merges last"]);
}
