//! `pattern helmfile` against the recorded objects of the real helmfile, and what it refuses or does without a program.

use std::env;
use std::process::Command;

use crate::bundle::{Bundle, Call, assert_each};
use crate::sandbox::{Run, Sandbox, as_sorted_json, command, objects, packed, run_page, run_words};

/// A chart in `echo/` whose one object holds the values and the chart's version.
pub fn with_echo_chart(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with(files);
    sandbox.write("echo/Chart.yaml", "{apiVersion: v2, name: echo, version: 1.0.0}");
    sandbox.write("echo/templates/echo.yaml", ECHO);
    sandbox
}

const ECHO: &str = "kind: Echo\nversion: {{ .Chart.Version }}\nvalues: {{ toJson .Values }}\n";

#[test]
fn objects_match_helmfile() {
    let words = |call: &Call| if call.arguments.is_empty() { vec!["template".into()] } else { call.arguments.clone() };
    let real = |sandbox: &Sandbox, call: &Call| {
        let (mut command, home) = (Command::new("helmfile"), Sandbox::new());
        command.current_dir(sandbox.path()).env_clear().env("PATH", env::var_os("PATH").unwrap());
        command.env("HOME", home.path()).env("HELMFILE_UPGRADE_NOTICE_DISABLED", "1").arg("--skip-deps");
        as_sorted_json(run_words(&mut command, &words(call)))
    };
    let ours = |sandbox: &Sandbox, call: &Call| {
        let mut command = command(sandbox.path());
        as_sorted_json(run_words(command.env("PATTERN_OFFLINE", "1").args(["helmfile", "--skip-deps"]), &words(call)))
    };
    assert_each(&Bundle::all("tests/helmfile", |_| true), |bundle| {
        if env::var_os("RECORD_HELMFILE").is_some() {
            bundle.record(real)?;
        }
        bundle.check(ours)
    });
}

#[test]
#[cfg_attr(windows, ignore = "needs /bin/sh")]
fn the_example_runs() {
    let services = |run: &Run| {
        let all = objects(&run.output()).into_iter().filter(|object| object["kind"] == "Service");
        all.map(|service| service["metadata"]["name"].clone()).collect::<Vec<_>>()
    };
    let found: Vec<_> = run_page("examples/helmfile/README.md").iter().map(services).collect();
    assert_eq!(found, [&["api", "reports", "web"][..], &["api", "web"]]);
}

#[test]
#[cfg(unix)]
fn a_control_character_in_the_name_of_a_manifest_stays_out_of_the_output() {
    let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}}\n";
    let state = "releases: [{name: a, chart: ./manifests}]\n";
    for name in ["manifests/a\u{c}b.yaml", "manifests/a\nkind: Secret\n#.yaml"] {
        let run = Sandbox::with(&[("helmfile.yaml", state), (name, manifest)]).run("helmfile template");
        assert_eq!(run.objects()[0]["kind"], "ConfigMap", "{name:?}");
    }
}

fn run_state(state: &str) -> Run {
    with_echo_chart(&[("helmfile.yaml.gotmpl", state)]).run("PATTERN_OFFLINE=1 helmfile template")
}

#[test]
fn what_would_run_a_program_is_refused_by_name() {
    let hook = "hooks: [{events: [prepare], command: 'true'}]";
    let plugin = "transformers: [{apiVersion: example.com/v1, kind: Homemade, metadata: {name: a}}]";
    for (state, release, name) in [
        ("", r#"values: [{a: {{ exec "true" (list) }}}]"#, "`exec`"),
        ("", r#"values: [{a: {{ envExec (dict) "true" (list) }}}]"#, "`envExec`"),
        ("", r#"values: [{a: {{ getHostByName "localhost" }}}]"#, "`getHostByName`"),
        ("", "values: [{a: 'ref+gcpsecrets://a/b'}]", "`ref+gcpsecrets`"),
        ("", "values: [{a: 'ref+vault://a/b?address=http://127.0.0.1:1#/c'}]", "`address`"),
        ("", hook, "prepare"),
        (hook, "", "prepare"),
        ("", "postRenderer: mine", "`postRenderer`"),
        ("helmDefaults: {postRenderer: mine}", "", "`postRenderer`"),
        ("helmDefaults: {args: [--post-renderer, mine]}", "", "`--post-renderer`"),
        ("helmBinary: helm2", "", "`helmBinary`"),
        ("kustomizeBinary: mine", "", "`kustomizeBinary`"),
        ("values: [echo/values.hcl]", "", "HCL"),
        ("", plugin, "Homemade"),
    ] {
        let state = format!("{state}\nreleases: [{{name: a, chart: ./echo, {release}}}]\n");
        let sandbox = with_echo_chart(&[("helmfile.yaml.gotmpl", &state), ("echo/values.hcl", "")]);
        sandbox.write("echo/templates/echo.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
        sandbox.run("PATTERN_OFFLINE=1 helmfile template").refused(&[name]);
    }
    let sandbox = Sandbox::new();
    sandbox.run("helmfile template --validate").refused(&["`--validate`"]);
    assert_eq!(sandbox.run("helmfile apply").code, Some(2));
}

#[test]
fn a_plain_file_with_template_actions_gets_both_ways_out() {
    let state = "releases:\n- name: a\n  chart: ./echo\n  namespace: {{ requiredEnv \"NAMESPACE\" }}\n";
    let sandbox = with_echo_chart(&[("helmfile.yaml", state)]);
    sandbox.run("helmfile template").refused(&["helmfile.yaml:4", "helmfile.yaml.gotmpl", "HELMFILE_RENDER_YAML=true"]);
    assert_eq!(objects(&sandbox.run("HELMFILE_RENDER_YAML=true NAMESPACE=a helmfile template").output()).len(), 1);
}

#[test]
fn faults_name_the_line_of_the_template() {
    let start =
        "values: [{a: 1}]\n---\n{{ range until 3 }}\n# filler\n{{ end }}\nreleases:\n- name: a\n  chart: ./echo\n";
    run_state(&format!("{start}  valeus: []\n")).refused(&["helmfile.yaml.gotmpl:9", "did you mean `values`"]);
    run_state(&format!("{start}  version: {{{{ .Values.b }}}}\n")).refused(&["helmfile.yaml.gotmpl:9", "no key `b`"]);
    run_state(&format!("{start} version: 1\n")).refused(&["helmfile.yaml.gotmpl:9", "invalid YAML"]);

    let state = "releases: [{name: a, chart: ./echo, values: [v.gotmpl]}]";
    let sandbox = with_echo_chart(&[("helmfile.yaml", state), ("v.gotmpl", "{{ repeat 5 \"\\n\" }}\na: b: c\n")]);
    sandbox.run("helmfile template").refused(&["v.gotmpl:2", "the release `a`"]);
}

#[test]
fn states_that_multiply_end_at_a_limit() {
    let (a, b) = ("helmfiles: [b.yaml, b.yaml]", "helmfiles: [helmfile.yaml, helmfile.yaml]");
    Sandbox::with(&[("helmfile.yaml", a), ("b.yaml", b)])
        .run("helmfile template --limit applications=200")
        .refused(&["nested"]);

    let level =
        |n: usize| format!("  t{n}: {{values: [{{}}], inherit: [{{template: t{0}}}, {{template: t{0}}}]}}\n", n - 1);
    let templates: String = (1..60).map(level).collect();
    let state = format!(
        "templates:\n  t0: {{}}\n{templates}releases: [{{name: a, chart: ./echo, inherit: [{{template: t59}}]}}]"
    );
    with_echo_chart(&[("helmfile.yaml", &state)]).run("helmfile template --limit aliases=1000").refused(&["aliases="]);
}

pub fn archive(version: &str) -> Vec<u8> {
    let metadata = format!("{{apiVersion: v2, name: echo, version: {version}}}");
    packed(tar::Header::new_gnu, &[("echo/Chart.yaml", metadata.as_str()), ("echo/templates/echo.yaml", ECHO)])
}

#[test]
fn a_repository_chart_has_the_version_of_the_lock_file() {
    let state = "repositories: [{name: shelf, url: 'http://127.0.0.1:1/charts'}]\n\
                 releases: [{name: a, chart: shelf/echo, version: ~1.1}]\n";
    let (sandbox, mut index) = (Sandbox::with(&[("helmfile.yaml", state)]), String::from("entries:\n  echo:\n"));
    for version in ["1.1.0", "1.1.5", "2.0.0"] {
        sandbox.write(&format!("shelf/echo-{version}.tgz"), archive(version));
        index += &format!("  - {{name: echo, version: {version}, urls: [echo-{version}.tgz]}}\n");
    }
    sandbox.write("shelf/index.yaml", index);
    let run = || sandbox.run("helmfile template --offline --mirror http://127.0.0.1:1/charts=shelf");
    assert_eq!(objects(&run().output())[0]["version"], "1.1.5");
    sandbox.write("helmfile.lock", "dependencies: [{name: echo, version: 2.0.0}, {name: echo, version: 1.1.0}]");
    assert_eq!(objects(&run().output())[0]["version"], "1.1.0");
    sandbox.write("helmfile.lock", "dependencies: [{name: echo, version: 2.0.0}]");
    run().refused(&["helmfile.lock", "~1.1", "helmfile deps"]);
    sandbox.write("helmfile.yaml", "releases: [{name: a, chart: shelf/echo}]");
    run().refused(&["`shelf`", "`repositories`"]);
}

#[test]
fn dependencies_are_built_unless_they_are_skipped() {
    let sandbox = with_echo_chart(&[
        ("helmfile.yaml", "releases: [{name: a, chart: ./top}]"),
        (
            "top/Chart.yaml",
            "{apiVersion: v2, name: top, version: 1.0.0, dependencies: [{name: echo, version: 1.0.0, repository: 'file://../echo'}]}",
        ),
    ]);
    assert_eq!(objects(&sandbox.run("helmfile template").output())[0]["kind"], "Echo");
    sandbox.run("helmfile template --skip-deps").refused(&["`echo` is missing", "`--skip-deps`"]);
}

#[test]
fn images_can_be_pinned() {
    let config = "{apiVersion: kbld.k14s.io/v1alpha1, kind: Config, overrides: [{image: web, newImage: 'web@sha256:1', preresolved: true}]}";
    let state = "releases: [{name: a, chart: ./echo, values: [{image: web}]}]";
    let sandbox = with_echo_chart(&[("helmfile.yaml", state), ("kbld.yaml", config)]);
    let run = sandbox.run("helmfile template --offline --pin-images --kbld-config kbld.yaml");
    assert_eq!(objects(&run.output())[0]["values"]["image"], "web@sha256:1");
}

#[test]
fn states_values_and_charts_come_from_git_and_from_addresses() {
    let state = "helmfiles: ['git::http://127.0.0.1:1/team/repo.git@apps/helmfile.yaml']\n";
    let nested = "releases: [{name: a, chart: ../echo, values: ['http://127.0.0.1:1/files/v.yaml']}]";
    let sandbox =
        with_echo_chart(&[("helmfile.yaml", state), ("apps/helmfile.yaml", nested), ("files/v.yaml", "a: b")]);
    let mirrors = "--mirror http://127.0.0.1:1/team/repo.git=. --mirror http://127.0.0.1:1/files=files";
    assert_eq!(
        objects(&sandbox.run(&format!("helmfile template --offline {mirrors}")).output())[0]["values"]["a"],
        "b"
    );
}

#[test]
fn a_seed_gives_each_release_its_own_lasting_values() {
    let release = |name: &str| format!("- {{name: {name}, chart: ./echo, values: [v.gotmpl]}}\n");
    let state = format!("releases:\n{}{}", release("a"), release("b"));
    let sandbox = with_echo_chart(&[("helmfile.yaml", &state), ("v.gotmpl", "password: {{ randAlpha 20 }}")]);
    let first = sandbox.run("helmfile template --seed s -j 1").output();
    assert_eq!(first, sandbox.run("helmfile template --seed s -j 4").output());
    assert_ne!(objects(&first)[0], objects(&first)[1]);
}
