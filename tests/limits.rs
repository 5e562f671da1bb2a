//! Wherever one input multiplies another, the run ends at a limit that it names.

use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox};

const URL: &str = "https://git.example.com/limits";
const CHART: (&str, &str) = ("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");

fn repeated(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

fn render(sandbox: &Sandbox, kind: &str, spec: Value, flags: &str) -> Run {
    let root = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    sandbox.write("root.json", root.to_string());
    sandbox.run(&format!("render . --application root.json --fact repoURL={URL} --offline {flags}"))
}

fn application(mut source: Value) -> Value {
    source["repoURL"] = URL.into();
    json!({"project": "default", "source": source, "destination": {"name": "in-cluster"}})
}

#[test]
fn aliases_are_counted_by_their_bytes() {
    let aliases = |length: usize, count: usize| format!("a: &a {}\nb: [{}]", "x".repeat(length), "*a,".repeat(count));
    let template = |values: &str| Sandbox::with(&[CHART, ("web/values.yaml", values)]).run("template r web");
    template(&aliases(100_000, 2000)).refused(&["aliases expand", "values.yaml:2"]);
    template(&aliases(5000, 100)).output();

    // A small document may not stand for a large one, however far that is below the limits.
    let nested = format!("a: &a [{}]\nb: &b [{}]\nc: [{}]", "x,".repeat(60), "*a,".repeat(60), "*b,".repeat(60));
    template(&nested).refused(&["times the size of their document"]);
}

#[test]
fn patterns_cannot_follow_links_without_end() {
    let sandbox = Sandbox::with(&[CHART, ("base/kustomization.yaml", "resources: []"), ("loop/a.txt", "")]);
    (0..10).for_each(|name| crate::sandbox::symlink(".", sandbox.path().join(format!("loop/{name}"))).unwrap());
    let stars = format!("loop/{}a.yaml", "*/".repeat(10));

    sandbox.write("helmfile.yaml", format!("releases: [{{name: a, chart: ./web, values: ['{stars}']}}]"));
    sandbox.run("helmfile template --limit files=5K").refused(&["`files=5000`", &stars]);
    for source in [
        json!({"path": "web", "helm": {"valueFiles": [format!("../{stars}")]}}),
        json!({"path": "web", "helm": {"valueFiles": ["../loop/**/a.yaml"]}}),
        json!({"path": "web", "helm": {"valueFiles": [format!("*{}", "{a,b}".repeat(40))]}}),
        json!({"path": "base", "kustomize": {"components": [format!("../{stars}")]}}),
    ] {
        render(&sandbox, "Application", application(source), "--limit files=5K").refused(&["`files=5000`"]);
    }
}

#[test]
fn the_applications_of_a_cluster_share_their_steps() {
    let sandbox = Sandbox::with(&[CHART, ("web/templates/a.yaml", "{{ range until 20000 }}{{ end }}")]);
    sandbox.write("pattern.yaml", "repoURLs: [https://git.example.com/platform]");
    for (count, fits) in [(2, true), (200, false)] {
        let application = |n: usize| {
            let source = json!({"repoURL": "https://git.example.com/platform", "path": "web"});
            let spec = json!({"project": "default", "source": source, "destination": {"name": "in-cluster"}});
            let metadata = json!({"name": format!("a{n}")});
            format!(
                "---\n{}\n",
                json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec})
            )
        };
        sandbox.write("apps.yaml", repeated(count, application));
        let run = sandbox.run("render --limit steps=100K");
        if fits {
            run.output();
        } else {
            run.refused(&["the templates before this one", "`steps=100000`"]);
        }
    }
}

#[test]
fn releases_share_their_steps() {
    let sandbox = Sandbox::with(&[
        CHART,
        ("web/values.yaml", "{}"),
        ("web/templates/a.yaml", "{{ range until 20000 }}{{ end }}"),
    ]);
    for (count, fits) in [(2, true), (200, false)] {
        sandbox.write(
            "helmfile.yaml",
            format!("releases:\n{}", repeated(count, |n| format!("- {{name: r{n}, chart: ./web}}\n"))),
        );
        let charts = repeated(count, |n| format!("- {{name: web, releaseName: r{n}}}\n"));
        sandbox.write("kustomization.yaml", format!("helmGlobals: {{chartHome: .}}\nhelmCharts:\n{charts}"));
        for command in ["helmfile template", "kustomize . --enable-helm"] {
            let run = sandbox.run(&format!("{command} --limit steps=100K"));
            if fits {
                run.output();
            } else {
                run.refused(&["the templates before this one", "`steps=100000`"]);
                assert_eq!(run.stderr.matches("error").count(), 1, "{}", run.stderr);
            }
        }
    }
}

#[test]
fn transformers_cannot_multiply_objects() {
    let pod = |n| {
        format!("---\n{{apiVersion: v1, kind: Pod, metadata: {{name: p{n}}}, spec: {{containers: [{{image: a}}]}}}}\n")
    };
    let long = "x".repeat(20_000);
    for (field, words) in [
        (format!("namespace: {long}"), "`bytes=1Mi`"),
        (format!("images: [{{name: a, newName: {long}}}]"), "`bytes=1Mi`"),
        (format!("labels: [{}]", "{pairs: {a: b}},".repeat(100)), "the transformers run"),
        (
            format!("patches: [{}]", "{target: {kind: Other}, patch: '{kind: A, metadata: {name: a}}'},".repeat(1200)),
            "the transformers run",
        ),
    ] {
        let sandbox = Sandbox::with(&[("pods.yaml", &repeated(100, pod))]);
        sandbox.write("kustomization.yaml", format!("resources: [pods.yaml]\n{field}"));
        sandbox.run("kustomize . --limit bytes=1Mi --limit steps=100K").refused(&[words]);
    }
}

#[test]
fn generators_cannot_multiply_their_template() {
    let list = |key: &str| json!({"list": {"elements": Vec::from_iter((0..30).map(|n| json!({key: n.to_string()})))}});
    let expand = |generators: Value, note: String, flags: &str| {
        let metadata = json!({"name": "a{{a}}-{{b}}", "annotations": {"note": note}});
        let template = json!({"metadata": metadata, "spec": application(json!({"path": "."}))});
        render(&Sandbox::new(), "ApplicationSet", json!({"generators": generators, "template": template}), flags)
    };
    let matrix = json!([{"matrix": {"generators": [list("a"), list("b")]}}]);
    expand(matrix.clone(), "x".repeat(10_000), "--limit bytes=1Mi")
        .refused(&["the generated Applications grow", "`bytes=1Mi`"]);
    expand(matrix, String::new(), "--limit applications=100").refused(&["`applications=100`"]);

    let singles = (0..30).map(|n| json!({"list": {"elements": [{"a": n.to_string(), "b": "b"}]}}));
    expand(singles.collect(), String::new(), "--limit applications=20").refused(&["the generated Applications grow"]);
}

#[test]
fn many_links_cannot_multiply_a_manifest() {
    let sandbox =
        Sandbox::with(&[("big.txt", &format!("{{kind: A, text: {}}}", "x".repeat(100_000))), ("app/a.txt", "")]);
    (0..20).for_each(|n| crate::sandbox::symlink("../big.txt", sandbox.path().join(format!("app/{n}.yaml"))).unwrap());
    render(&sandbox, "Application", application(json!({"path": "app"})), "--limit bytes=1Mi")
        .refused(&["the objects of a folder"]);
}

#[test]
fn references_cannot_multiply_a_schema() {
    let check = |count: usize, link: &dyn Fn(Value) -> Value| {
        let reference = |n: usize| json!({"$ref": format!("#/$defs/d{n}")});
        let mut definitions: serde_json::Map<_, _> =
            (0..count).map(|n| (format!("d{n}"), link(reference(n + 1)))).collect();
        definitions.insert(format!("d{count}"), json!({"required": ["size"]}));
        let schema = json!({"$ref": "#/$defs/d0", "$defs": definitions}).to_string();
        Sandbox::with(&[CHART, ("web/values.schema.json", &schema)]).run("template r web --limit steps=100K")
    };
    check(6000, &|next| next).refused(&["`calls=5000`", "values.schema.json"]);
    check(600, &|next| next).refused(&["`depth=500`"]);
    check(50, &|next| json!({"allOf": [next, next]})).refused(&["`steps=100000`"]);
    check(5, &|next| json!({"allOf": [next, next]})).refused(&["size"]);
}

#[test]
fn a_lock_file_cannot_be_nested_without_end() {
    let sandbox = Sandbox::with(&[("pattern.lock", &"[".repeat(1_500_000)), ("app/a.txt", "")]);
    render(&sandbox, "Application", application(json!({"path": "app"})), "")
        .refused(&["invalid lock file", "`depth=500`"]);
}

fn jsonnet(expression: &str, flags: &str) -> Run {
    let program = format!("{{apiVersion: 'v1', kind: 'A', metadata: {{name: 'a'}}, got: {expression}}}");
    let sandbox = Sandbox::with(&[("app/main.jsonnet", &program), ("app/brackets.txt", &"[".repeat(3000))]);
    render(&sandbox, "Application", application(json!({"path": "app"})), flags)
}

#[test]
fn jsonnet_that_nests_too_deeply_never_reaches_the_parser() {
    for link in ["!", "1+", "[/*]*/", "local a = 1, b = ", "if true then ", "function() "] {
        jsonnet(&format!("{}1", link.repeat(30_000)), "").refused(&["nested too deeply", "main.jsonnet:1"]);
    }
    // What the guard lets pass must fit on the stack, whether it is valid or not.
    for (link, count) in
        [("function() ", 3_900), ("1+", 7_900), ("error ", 7_900), ("local a = ", 3_900), ("{a:", 1_500)]
    {
        let run = jsonnet(&format!("{}1", link.repeat(count)), "");
        assert!(matches!(run.code, Some(0 | 1)) && !run.stderr.contains("too deeply"), "{link}: {}", run.stderr);
    }

    let flat = format!("std.length([{}] + std.stringChars(importstr 'brackets.txt'))", "'[' + '(',".repeat(30_000));
    assert_eq!(jsonnet(&flat, "").objects()[0]["got"], 33_000);
}

#[test]
fn jsonnet_cannot_ask_for_more_memory_than_the_limit() {
    for expression in [
        "std.repeat('0123456789abcdef', 2000000000)",
        "std.makeArray(2000000000, function(i) i)",
        "local twice(text, n) = if n == 0 then text else twice(text + text, n - 1); twice('x', 40)",
    ] {
        jsonnet(expression, "--limit memory=256Mi").refused(&["memory=256Mi"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn many_threads_render_jinja_in_a_limited_address_space() {
    let sandbox = Sandbox::new();
    sandbox.run("init").output();
    let facts = sandbox.read("values/clusters/oslo.yaml");
    (0..24).for_each(|number| sandbox.write(&format!("values/clusters/store-{number}.yaml"), &facts));

    let mut shell = std::process::Command::new("/bin/sh");
    shell.current_dir(sandbox.path()).env_clear();
    let script = r#"ulimit -v 3000000 && exec "$0" render --all --offline --fact repoURL=https://a.example/b -j 16"#;
    assert!(
        crate::sandbox::run(&mut shell, ["-c", script, env!("CARGO_BIN_EXE_pattern")]).output().contains("store-23")
    );
}
