//! What `pattern template` does beyond the probes: files in and out, repeatable output, and limits.

use std::fs::File;

use crate::sandbox::{Sandbox, command, run};

pub fn chart(template: &str) -> Sandbox {
    Sandbox::with(&[("c/Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n"), ("c/templates/t.yaml", template)])
}

#[test]
fn values_come_from_standard_input() {
    let sandbox = chart("a: {{ .Values.a }}");
    sandbox.write("given.yaml", "a: piped");
    let input = File::open(sandbox.path().join("given.yaml")).unwrap();
    assert!(run(command(sandbox.path()).stdin(input), ["template", "c", "-f", "-"]).output().contains("a: piped"));
}

#[test]
fn a_template_names_the_release() {
    let output = chart("a: {{ .Release.Name }}").run("template c --name-template '{{ \"AB\" | lower }}-1'").output();
    assert!(output.contains("a: ab-1"), "{output}");
}

/// A width of one changes nothing, but takes the way for numbers with flags.
#[test]
fn a_plain_integer_prints_as_one_with_flags_does() {
    let template = r#"{{ range list 0 7 -7 9223372036854775807 -9223372036854775808 }}
# {{ printf "%d %v %1d %1v" . . . . }}{{ end }}"#;
    let expected =
        [0, 7, -7, i64::MAX, i64::MIN].map(|number| format!("# {number} {number} {number} {number}\n")).concat();
    let output = chart(template).run("template c").output();
    assert!(output.ends_with(&expected), "{output}");
}

#[test]
fn a_second_run_replaces_the_files_of_the_first() {
    let sandbox = chart("kind: Job\nmetadata: {annotations: {helm.sh/hook: test}}");
    for _ in 0..2 {
        assert_eq!(
            sandbox.run("template r c --output-dir out --release-name").output(),
            "wrote out/r/c/templates/t.yaml\n\n"
        );
        assert_eq!(sandbox.read("out/r/c/templates/t.yaml").matches("kind: Job").count(), 1);
    }
}

#[test]
fn flags_that_need_a_cluster_or_a_program_are_refused() {
    let sandbox = chart("a: 1");
    sandbox.run("template c --post-renderer ./patch.sh").refused(&["--post-renderer", "--kustomize"]);
    sandbox.run("template c --validate").refused(&["--validate", "--lookup"]);
    sandbox.run("template c --dry-run=server").refused(&["--dry-run=server"]);
}

#[test]
fn a_seed_fixes_random_values_whatever_else_changes() {
    let sandbox = chart("a: {{ randAlphaNum 20 }} {{ uuidv4 }} {{ genPrivateKey \"ecdsa\" | sha1sum }}");
    let render =
        |more: &str| sandbox.run(&format!("template c -s templates/t.yaml {more}")).output().trim_end().to_owned();
    let first = render("--seed s");
    sandbox.write("c/templates/z.yaml", "b: {{ randAlphaNum 5 }}");
    assert_eq!(first, render("--seed s -j 1"));
    assert_ne!(first, render("--seed t"));
    assert_ne!(first, render("--seed s -n other"));
    assert_ne!(render(""), render(""));
}

#[test]
fn a_seeded_certificate_is_stable_and_yet_renewed() {
    let sandbox = chart(r#"a: {{ (genCAWithKey "ca" 400 (genPrivateKey "ed25519")).Cert | sha1sum }}"#);
    let on = |day: &str| sandbox.run(&format!("template c --seed s --now {day}")).output();
    // A step of 100 days starts on 2025-01-12.
    assert_eq!(on("2025-01-12"), on("2025-04-21"));
    assert_ne!(on("2025-04-21"), on("2025-04-22"));
}

#[test]
fn the_clock_can_be_stopped() {
    let output =
        chart(r#"a: {{ now | date "2006-01-02 15:04" }}"#).run("template c --now 2030-05-06T07:08:09Z").output();
    assert!(output.contains("a: 2030-05-06 07:08"), "{output}");
}

#[test]
fn lookup_finds_recorded_objects() {
    let sandbox = chart(
        r#"a: {{ (lookup "v1" "Secret" "n" "db").data.key }} {{ len (lookup "v1" "Secret" "" "").items }} {{ lookup "v1" "Secret" "n" "no" }}"#,
    );
    sandbox.write(
        "live/db.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: 'n'}, data: {key: eA==}}",
    );
    let output = sandbox.run("template c --lookup live").output();
    assert!(output.contains("a: eA== 1 map[]"), "{output}");
}

#[test]
fn an_error_shows_the_line_and_the_chain_of_includes() {
    let sandbox = chart("a: 1\nb: {{ include \"outer\" . }}");
    let helpers = "{{ define \"outer\" }}{{ include \"inner\" . }}{{ end }}\n{{ define \"inner\" }}{{ .Values.db.host }}{{ end }}";
    sandbox.write("c/templates/_h.tpl", helpers);
    sandbox.run("template c").refused(&["`.Values.db` is not set", "_h.tpl:2", "_h.tpl:1", "t.yaml:2", "hint"]);
}

#[test]
fn invalid_yaml_points_at_the_template_and_shows_no_value() {
    let run = chart("{{ range until 9 }}\nk{{ . }}: 1{{ end }}\nlast: {{ .Values.secret }}")
        .run("template c --set 'secret=hunter2: x'");
    run.refused(&["invalid YAML", "t.yaml:3"]);
    assert!(!run.stderr.contains("hunter2"), "{}", run.stderr);
}

#[test]
fn each_runaway_template_meets_a_limit() {
    let cycle = r#"{{ $m := dict }}{{ $_ := set $m "m" $m }}"#;
    for (limit, template) in [
        ("steps", "{{ $l := until 1000 }}{{ range $l }}{{ range $l }}{{ range $l }}{{ end }}{{ end }}{{ end }}"),
        ("bytes", "{{ until 2000000000 }}"),
        ("bytes", r#"{{ repeat 2000000000 "four" }}"#),
        ("bytes", r#"{{ printf "%999999d%999999d" 1 2 }}"#),
        ("bytes", r#"{{ $s := "x" }}{{ range until 60 }}{{ $s = print $s $s }}{{ end }}"#),
        ("calls", r#"{{ define "f" }}{{ template "f" }}{{ end }}{{ template "f" }}"#),
        ("calls", r#"{{ tpl "{{ tpl .t . }}" (dict "t" "{{ tpl .t . }}") }}"#),
        ("depth", &format!("{{{{ {}1{} }}}}", "(".repeat(100_000), ")".repeat(100_000))),
        ("depth", &format!("{cycle}{{{{ $m }}}}")),
        ("depth", &format!("{cycle}{{{{ toYaml $m }}}}")),
        ("depth", &format!("{cycle}{{{{ deepCopy $m }}}}")),
        ("depth", r#"{{ repeat 9999 "[" | fromYaml }}"#),
    ] {
        chart(template).run("template c --limit steps=1M,bytes=1Mi").refused(&[&format!("limit `{limit}=")]);
    }
}

#[test]
fn aliases_that_multiply_meet_a_limit() {
    let sandbox = chart("a: 1");
    let levels = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    sandbox.write("c/values.yaml", format!("a0: &a0 [x]\n{}", levels.collect::<String>()));
    sandbox.run("template c").refused(&["limit `aliases=", "values.yaml"]);
}

#[test]
fn a_limit_can_be_changed_by_flag_or_variable() {
    let sandbox = chart("a: {{ until 100000 | len }}");
    sandbox.run("PATTERN_LIMITS=bytes=100K template c").refused(&["limit `bytes=100000`", "--limit bytes=N"]);
    assert!(sandbox.run("PATTERN_LIMITS=bytes=100K template c --limit bytes=1G").output().contains("a: 100000"));
}

/// Enough files that threads share the loading. Each template counts on from the one before it.
fn large_chart() -> Sandbox {
    let sandbox = chart("");
    let counting =
        "{{ $_ := set .Values \"n\" (add1 .Values.n) }}kind: A\nname: {{ .Template.Name }}\ncount: {{ .Values.n }}\n";
    for folder in ["c", "c/charts/one", "c/charts/two"] {
        let name = folder.rsplit('/').next().unwrap();
        sandbox.write(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
        (0..60).for_each(|number| sandbox.write(&format!("{folder}/templates/{number}.yaml"), counting));
    }
    sandbox
}

#[test]
fn a_large_chart_gives_the_same_output_and_the_same_error_on_any_number_of_threads() {
    let sandbox = large_chart();
    let alone = sandbox.run("template c -j 1").output();
    assert_eq!(alone.matches("count: 60\n").count(), 3);
    for jobs in [2, 3, 8] {
        assert_eq!(sandbox.run(&format!("template c -j {jobs}")).output(), alone);
    }
    // Helm parses the deepest file first.
    sandbox.write("c/templates/0.yaml", "{{ absent }}");
    sandbox.write("c/charts/two/templates/7.yaml", "{{ missing }}");
    for jobs in [1, 2, 8] {
        sandbox.run(&format!("template c -j {jobs}")).refused(&["no function `missing`", "two/templates/7.yaml:1"]);
    }
}
