//! Paths as Windows and macOS read them. Every system must give the result that Argo CD gets on Linux.

use std::fs;
use std::path::MAIN_SEPARATOR_STR;

use crate::diff::assert_holds;
use crate::sandbox::{Sandbox, command, commit_all, run, run_in};

const CHART: &str = "{apiVersion: v2, name: app, version: 1.0.0}";
const TEMPLATE: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {word: {{ .Values.word | quote }} } }";
const PRIVATE: &str = "word: hunter2";

#[test]
fn no_spelling_of_a_path_leads_out_of_a_repository_or_into_git() {
    let sandbox = Sandbox::with(&[
        ("private.yaml", PRIVATE),
        ("repo/app/Chart.yaml", CHART),
        ("repo/app/templates/app.yaml", TEMPLATE),
        ("repo/pattern.yaml", "repoURLs: [https://git.example.com/a]"),
        ("repo/public.yaml", "word: hello"),
    ]);
    let repository = sandbox.path().join("repo");
    commit_all(&repository);
    sandbox.write("repo/.git/private.yaml", PRIVATE);

    let render_with = |file: &str| {
        let source =
            serde_json::json!({"repoURL": "https://git.example.com/a", "path": "app", "helm": {"valueFiles": [file]}});
        let start = "apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: app}";
        let destination = "{server: 'https://kubernetes.default.svc', namespace: a}";
        sandbox.write("repo/root.yaml", format!("{{{start}, spec: {{destination: {destination}, source: {source}}}}}"));
        run_in(&repository, "render --offline --application root.yaml")
    };
    assert_holds(&render_with("../public.yaml").output(), &["hello"]);

    let absolute = sandbox.path().join("private.yaml").display().to_string();
    let without_drive = absolute.split_once(':').map_or(&*absolute, |(_, rest)| rest);
    for file in [
        r"..\..\private.yaml",
        r"templates\..\..\..\private.yaml",
        r"..\.git\private.yaml",
        "../.GIT/private.yaml",
        "../.git./private.yaml",
        "../.git /private.yaml",
        "../GIT~1/private.yaml",
        "../.git::$INDEX_ALLOCATION/private.yaml",
        "../.. /private.yaml",
        &absolute,
        &format!("./{absolute}"),
        &format!("./{}", absolute.replace('\\', "/")),
        &format!(r"\\?\{absolute}"),
        without_drive,
        // These stay inside, but Argo CD would not find them.
        r"..\public.yaml",
        "../public.yaml.",
        "NUL",
    ] {
        let refused = render_with(file);
        assert_eq!((refused.code, &refused.stdout[..]), (Some(1), &b""[..]), "{file}: {refused:?}");
        assert!(!refused.stderr.contains("hunter2"), "{file}: {}", refused.stderr);
    }
}

#[test]
fn the_command_line_takes_paths_as_the_system_writes_them() {
    let sandbox = Sandbox::with(&[
        ("charts/app/Chart.yaml", CHART),
        ("charts/app/templates/app.yaml", TEMPLATE),
        ("overlays/a/kustomization.yaml", "resources: [app.yaml]"),
        ("overlays/a/app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}"),
        ("objects/a/app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}"),
    ]);
    for (name, folder) in [("template", "charts/app"), ("kustomize", "overlays/a"), ("validate", "objects/a")] {
        let expected = sandbox.run(&format!("{name} {folder}")).output();
        let relative = format!("./{folder}").replace('/', MAIN_SEPARATOR_STR);
        for typed in [sandbox.path().join(&relative).to_str().unwrap(), &relative] {
            assert_eq!(run(&mut command(sandbox.path()), [name, typed]).output(), expected, "{typed}");
        }
    }

    // Messages have slashes everywhere, so that reports are the same on every system.
    fs::write(sandbox.path().join("charts/app/templates/app.yaml"), "{{ fail 1 }}").unwrap();
    sandbox.run("template charts/app").refused(&["--> charts/app/templates/app.yaml:1"]);
}
