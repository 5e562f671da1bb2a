//! `pattern test`.

use std::fs;

use crate::diff::{GLOBAL, SPELT_OUT, add_store, assert_holds, hostile_shop, shop};
use crate::sandbox::{Sandbox, project, run_in};
use crate::sops::{IN_BASE64, PASSWORD, example};

const FILE: &str = "tests/golden/oslo/storefront.yaml";
/// Values that a careless round trip through YAML would change.
const AWKWARD: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: awkward}
data:
  strings: ["no", "1.10", "0o17", "1_000", "1:30", "2025-01-01", "~", "", "=", "<<", " a ", "\u007f\u0085\u2028\ufeff"]
  numbers: [1e21, 1.5e-7, 1.0, 18446744073709551615, -0]
  blocks: ["a \nb\n", "a\r\nb", "\n\na\n\n", " a\nb", "a\n---\nb\n"]
  "yes": {"1": 1, "null": 2, "<<": 3}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {a: "no", b: "a \nb\n", c: "a\n\n", "yes": 1.0}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: tabs}, data: {a: "\ta\n\tb\n"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: tabs-and-delete}, data: {a: "\ta\n\tb\n", b: "\u007f é"}}
"#;

fn chart(template: &str) -> Sandbox {
    Sandbox::with(&[("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n"), ("templates/a.yaml", template)])
}

#[test]
fn the_projects_own_pattern_matches_its_golden_files() -> Result<(), pattern::Error> {
    pattern::check_golden_files(project(""))
}

#[test]
fn a_failure_shows_the_change_and_update_accepts_it() {
    let sandbox = shop();
    assert_eq!(sandbox.run("test").output(), "ok: 6 golden files of 2 clusters\n");
    sandbox.edit("values/clusters/oslo.yaml", "NOK", "SEK");
    let expected = "\
site-config on oslo
  ~ ConfigMap site-config
      data:
    -   CURRENCY: NOK
    +   CURRENCY: SEK

differs  tests/golden/oslo/site-config.yaml

FAILED: 1 of 6 golden files of 2 clusters
If this is what you meant, run `pattern test --update` and commit the files.
";
    assert_eq!(sandbox.run("test").differences(), expected);
    sandbox.run("test --rev HEAD").output();
    let updated = "updated  tests/golden/oslo/site-config.yaml\nup to date: 6 golden files of 2 clusters\n";
    assert_eq!(sandbox.run("test --update").output(), updated);
    sandbox.run("test").output();
}

#[test]
fn missing_and_stale_files_fail_and_the_files_of_others_stay() {
    let sandbox = shop();
    add_store(&sandbox, "bergen øst");
    sandbox.edit("values/clusters/bergen øst.yaml", "apps.bergen øst", "apps.bergen");
    sandbox.remove("values/clusters/oslo.yaml");
    sandbox.write("tests/golden/hub/old.yaml", sandbox.read(FILE));
    sandbox.write("tests/golden/hub/notes.yaml", "mine: true\n");
    let listed = [
        "missing  tests/golden/bergen%20øst/storefront.yaml\n",
        "stale    tests/golden/hub/old.yaml\n",
        "stale    tests/golden/oslo/storefront.yaml\n",
        "FAILED: 7 of 10 ",
    ];
    assert_holds(&sandbox.run("test").differences(), &listed);
    assert_holds(&sandbox.run("test --update").output(), &["removed  tests/golden/hub/old.yaml\n"]);
    sandbox.run("test").output();
    assert!(!sandbox.path().join("tests/golden/oslo").exists());
    assert_eq!(sandbox.read("tests/golden/hub/notes.yaml"), "mine: true\n");
    sandbox.remove("values/clusters/bergen øst.yaml");
    assert_holds(&sandbox.run("test").differences(), &["stale    tests/golden/bergen%20øst/storefront.yaml\n"]);
    sandbox.write("tests/golden/hub/storefront.yaml", "mine: true\n");
    sandbox.run("test --update").refused(&["was not written by pattern"]);
}

#[test]
fn a_renamed_folder_of_golden_files_can_be_updated() {
    let sandbox = shop();
    for (from, to) in
        [("values/clusters/oslo.yaml", "values/clusters/lund.yaml"), ("tests/golden/oslo", "tests/golden/lund")]
    {
        fs::rename(sandbox.path().join(from), sandbox.path().join(to)).unwrap();
    }
    sandbox.run("test --update").output();
    sandbox.run("test").output();
}

#[test]
fn a_part_of_the_fleet_is_tested_and_updated_alone() {
    let sandbox = shop();
    let before = sandbox.read(FILE);
    for flags in ["--app site-config", "--skip-app storefront", "--cluster hub", "-g hub", "--shard 1/2"] {
        sandbox.run(&format!("test {flags}")).output();
        sandbox.run(&format!("test --update {flags} --set storefront.replicas=3")).output();
        assert_eq!(sandbox.read(FILE), before, "{flags}");
    }
    sandbox.write("tests/golden/gone/storefront.yaml", before);
    assert_eq!([1, 2, 3, 4].map(|index| sandbox.run(&format!("test --shard {index}/4")).code.unwrap()), [1, 0, 0, 0]);
    sandbox.run("test --app nothing").refused(&["no cluster has an application `nothing`"]);
    sandbox.run("test --cluster olso").refused(&["did you mean `oslo`"]);
    assert_eq!(["--live", "--update --rev HEAD"].map(|flags| sandbox.run(&format!("test {flags}")).code), [Some(2); 2]);
}

#[test]
fn files_pass_however_they_were_saved() {
    let sandbox = chart(AWKWARD);
    sandbox.run("test --update").output();
    let (path, text) = ("tests/golden/default/web.yaml", sandbox.read("tests/golden/default/web.yaml"));
    let rendered = sandbox.run("template .").output();
    let forms: [Vec<u8>; 6] = [
        text.replace('\n', "\r").into(),
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n").into(),
        format!("{}\n{rendered}", text.lines().next().unwrap()).into(),
    ];
    for form in forms {
        sandbox.write(path, form);
        sandbox.run("test").output();
        sandbox.run("test --set a=b --update").output();
        assert_eq!(sandbox.read(path), text);
    }
}

#[test]
fn a_broken_file_or_a_later_format_is_named() {
    let sandbox = shop();
    sandbox.edit(FILE, "kind: Service\n", "<<<<<<< HEAD\nkind: Service\n");
    sandbox.run("test").refused(&["tests/golden/oslo/storefront.yaml:", "pattern test --update"]);
    sandbox.run("test --update").output();
    sandbox.edit(FILE, "format 1.", "format 12.");
    for line in ["test", "test --update"] {
        sandbox.run(line).refused(&["a format that this version of pattern does not know"]);
    }
}

#[test]
fn a_failed_update_changes_no_file() {
    let sandbox = shop();
    let before = sandbox.read("tests/golden/hub/storefront.yaml");
    sandbox.edit(GLOBAL, "2.4.1", "2.5.0");
    sandbox.write("values/values-oslo.yaml", "a: [");
    sandbox.run("test --update").refused(&["values-oslo.yaml", "cluster `oslo`"]);
    assert_eq!(sandbox.read("tests/golden/hub/storefront.yaml"), before);
}

#[test]
fn the_result_is_the_same_on_any_machine_branch_and_fork() {
    let sandbox = shop();
    let data =
        "{{ randAlphaNum 20 }} {{ now }} {{ .Capabilities.HelmVersion.Version }} {{ toJson .Values.global | sha1sum }}";
    let template = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  a: a {data}\n");
    sandbox.write("charts/storefront/templates/extra.yaml", template);
    sandbox.run("test --update").output();
    let git = git2::Repository::open(sandbox.path()).unwrap();
    git.remote("origin", "https://git.example.org/fork/shop").unwrap();
    git.set_head("refs/heads/topic").unwrap();
    let variables =
        "TZ=Asia/Tokyo PATTERN_SEED=real PATTERN_NOW=2031-01-01 PATTERN_HELM_VERSION=3 PATTERN_FACT_NAMESPACE=mine";
    let run = run_in(&sandbox.path().join("values"), &format!("{variables} test"));
    run.output();
    assert_holds(&run.stderr, &["`PATTERN_HELM_VERSION` does not count here"]);
    for flag in ["--seed real", "--now 2031-01-01", "--helm-version 3", "--fact namespace=mine"] {
        sandbox.run(&format!("test {flag}")).differences();
    }
}

/// Users have committed files like this one. If it fails, the format needs a new number.
#[test]
fn format_1_keeps_its_seed_clock_and_masks() {
    let sandbox = chart(
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a-{{ randAlpha 8 | lower }}-{{ now | unixEpoch }}\nstringData: {a: hunter2}\n",
    );
    let file = "\
# A golden file of `pattern test`, format 1. Change it with `pattern test --update`.
---
# Source: web/templates/a.yaml
apiVersion: v1
kind: Secret
metadata:
  name: a-jhchmisy-1735689600
stringData:
  a: masked-f52fbd32b2b3
";
    sandbox.write("tests/golden/default/web.yaml", file);
    assert_eq!(sandbox.run("test").output(), "ok: 1 golden file of 1 case\n");
}

#[test]
fn each_values_file_of_a_chart_is_a_case_and_needs_no_key() {
    let sandbox = chart(&example("chart/templates/secret.yaml"));
    sandbox.write("ci/plain-values.yml", "database: {password: hunter2}");
    sandbox.write("ci/sealed-values.yaml", example("secrets.yaml"));
    sandbox.write("ci/notes.yaml", "not: [a case");
    sandbox.write("key.txt", example("example-key.txt"));
    assert_holds(
        &sandbox.run("test").differences(),
        &["missing  tests/golden/plain/web.yaml", "2 golden files of 2 cases"],
    );
    sandbox.run("SOPS_AGE_KEY_FILE=key.txt test --update").output();
    sandbox.run("test").output();
    let files = sandbox.read("tests/golden/plain/web.yaml") + &sandbox.read("tests/golden/sealed/web.yaml");
    assert!(["aHVudGVyMg", PASSWORD, IN_BASE64].iter().all(|secret| !files.contains(secret)), "{files}");
    sandbox.write("ci/plain-values.yml", "database: {password: hunter3}");
    assert_holds(&sandbox.run("test").differences(), &["web on plain\n", "+   password: masked-"]);
    let run = sandbox.run("SOPS_AGE_KEY_FILE=key.txt test --update --show-secrets");
    assert_holds(&(run.stderr + &sandbox.read("tests/golden/sealed/web.yaml")), &["in the clear", IN_BASE64]);
}

#[test]
fn junit_has_a_test_for_each_file_and_for_each_cluster_that_fails_to_render() {
    let sandbox = shop();
    sandbox.edit("values/values-hub.yaml", "replicas: 3", "replicas: 4");
    sandbox.remove("tests/golden/hub/site-config.yaml");
    sandbox.write("values/values-oslo.yaml", "a: [");
    let run = sandbox.run("test --junit out/results.xml");
    assert_holds(
        &(run.differences() + &run.stderr),
        &["differs  tests/golden/hub/storefront.yaml", "values-oslo.yaml"],
    );
    let parts = [
        r#"<testsuites name="pattern test" tests="4" failures="2" errors="1">"#,
        r#"<testcase classname="hub" name="shop-hub" file="tests/golden/hub/shop-hub.yaml"/>"#,
        r#"<failure type="missing" message="tests/golden/hub/site-config.yaml is missing">"#,
        "    +   replicas: 4\n</failure>",
        "<testcase classname=\"oslo\" name=\"render\">\n      <error message=\"invalid YAML",
    ];
    assert_holds(&sandbox.read("out/results.xml"), &parts);
    sandbox.write(GLOBAL, "a: [");
    sandbox.run("test --junit out/results.xml").refused(&["values-global.yaml"]);
    assert_holds(&sandbox.read("out/results.xml"), &[r#"tests="1" failures="0" errors="1""#]);
}

#[test]
#[cfg_attr(windows, ignore = "needs a file name that Windows forbids")]
fn hostile_text_stays_text_in_junit() {
    let sandbox = hostile_shop();
    sandbox.run("test --junit results.xml").differences();
    let xml = sandbox.read("results.xml");
    assert_holds(&xml, &["]]&#62;&#60;injected/&#62;", SPELT_OUT[0], SPELT_OUT[1]]);
    assert!(!xml.contains("]]>") && !xml.contains(|character: char| character.is_control() && character != '\n'));
}
