//! Our decryption against `sops decrypt`, on generated files of every leaf type and selection rule.

use std::process::Command;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::{output_of, tool_in};
use crate::helmfile::with_echo_chart;
use crate::helmfile_plugin::assert_no_file_holds;
use crate::sandbox::{Run, Sandbox, objects};

const RULES: &[&[&str]] = &[
    &[],
    &["--unencrypted-suffix", "_open"],
    &["--encrypted-suffix", "_shut"],
    &["--unencrypted-regex", "^(a|.*_open)$"],
    &["--encrypted-regex", "^(b|text)"],
    &["--unencrypted-comment-regex", "marked"],
    &["--encrypted-comment-regex", "marked"],
];
const LEAVES: &[&str] = &[
    "word",
    "''",
    "yes",
    "'007'",
    "\"two\\nlines\\n\"",
    "\"é \\U0001F511\"",
    "'a: b'",
    "0",
    "-7",
    "0x1F",
    "9007199254740993",
    "1.50",
    "-0.25",
    "1e21",
    "2.0",
    "true",
    "False",
    "null",
    "2024-01-02",
    "2024-01-02T03:04:05.5+02:00",
    "[]",
    "{}",
];

fn every_leaf() -> String {
    let items: String = LEAVES.iter().map(|leaf| format!("  - {leaf}\n")).collect();
    ["a", "b", "c_unencrypted", "d_open", "e_shut"]
        .map(|key| format!("# marked\n{key}:\n  # inside\n{items}{key}2: x\n"))
        .concat()
}

fn random_values() -> impl Strategy<Value = String> {
    let key = || prop::sample::select(&["a", "b", "text", "x_unencrypted", "x_open", "x_shut", "'k:y'", "'é'"][..]);
    let map = move |value: BoxedStrategy<String>| {
        prop::collection::btree_map(key(), value, 1..5).prop_map(|entries| {
            format!(
                "{{{}}}",
                entries.iter().map(|(key, value)| format!("{key}: {value}")).collect::<Vec<_>>().join(", ")
            )
        })
    };
    let value = prop::sample::select(LEAVES).prop_map(String::from).prop_recursive(3, 30, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..4).prop_map(|items| format!("[{}]", items.join(", "))),
            map(inner)
        ]
    });
    map(value.boxed()).prop_map(|values| format!("random: {values}\n"))
}

struct Keyed {
    sandbox: Sandbox,
    recipient: String,
}

impl Keyed {
    fn new() -> Keyed {
        let sandbox = with_echo_chart(&[]);
        let keygen =
            |arguments: [&str; 2]| output_of(Command::new("age-keygen").current_dir(sandbox.path()), arguments);
        keygen(["-o", "key.txt"]);
        Keyed { recipient: keygen(["-y", "key.txt"]).trim().into(), sandbox }
    }

    fn sops(&self, arguments: &[&str]) -> String {
        let mut sops = Command::new("sops");
        sops.current_dir(self.sandbox.path())
            .env("SOPS_DISABLE_VERSION_CHECK", "1")
            .env("SOPS_AGE_KEY_FILE", "key.txt");
        output_of(&mut sops, arguments)
    }

    fn encrypt(&self, file: &str, text: &str, flags: &[&str]) {
        self.sandbox.write(file, text);
        self.sops(&[flags, &["--encrypt", "--in-place", "--age", &self.recipient, file]].concat());
    }

    fn template(&self, file: &str) -> Run {
        self.sandbox.run(&format!("SOPS_AGE_KEY_FILE=key.txt template echo -f {file}"))
    }

    #[track_caller]
    fn assert_same_as_sops(&self, file: &str) {
        self.sandbox.write("decrypted.yaml", self.sops(&["decrypt", file]));
        assert_eq!(
            self.template(file).output(),
            self.template("decrypted.yaml").output(),
            "{}",
            self.sandbox.read(file)
        );
    }
}

#[test]
#[ignore = "needs sops and age-keygen"]
fn decryption_equals_sops_for_every_leaf_and_rule() {
    let (keyed, mut runner) = (Keyed::new(), TestRunner::deterministic());
    for rule in RULES {
        for mac in [&[][..], &["--mac-only-encrypted"]] {
            for round in 0..4 {
                let random = random_values().new_tree(&mut runner).unwrap().current();
                let text = if round == 0 { format!("{}---\n{random}", every_leaf()) } else { random };
                keyed.encrypt("secrets.yaml", &text, &[rule, mac].concat());
                keyed.assert_same_as_sops("secrets.yaml");
            }
        }
    }
    keyed.encrypt("secrets.json", r#"{"a": [1, 2.5, true, null, "", "x"], "b_unencrypted": {"c": 3, "d": 0.5}}"#, &[]);
    keyed.assert_same_as_sops("secrets.json");
}

#[test]
#[ignore = "needs sops and age-keygen"]
fn any_flipped_byte_of_a_key_or_value_is_refused() {
    let keyed = Keyed::new();
    keyed.encrypt("secrets.yaml", "user: admin\nport: 8080\n", &[]);
    let text = keyed.sandbox.read("secrets.yaml");
    for at in 0..text.find("\nsops:").unwrap() {
        let mut changed = text.clone().into_bytes();
        changed[at] ^= 1;
        keyed.sandbox.write("changed.yaml", changed);
        keyed.template("changed.yaml").refused(&["changed.yaml"]);
    }
}

#[test]
#[ignore = "needs sops and age-keygen"]
fn a_value_cannot_be_added_where_the_mac_covers_only_encrypted_ones() {
    let keyed = Keyed::new();
    keyed.encrypt("secrets.yaml", "user: admin\n", &["--mac-only-encrypted"]);
    keyed.sandbox.write("secrets.yaml", format!("added: true\n{}", keyed.sandbox.read("secrets.yaml")));
    keyed.template("secrets.yaml").refused(&["`added` is not an encrypted value"]);
}

#[test]
#[ignore = "needs sops and age-keygen"]
fn a_helmfile_renders_a_decrypted_template_and_takes_secrets_inline() {
    let keyed = Keyed::new();
    let as_yaml = ["--input-type", "yaml", "--output-type", "yaml"];
    keyed.encrypt("secrets.yaml.gotmpl", "login: '{{ .Release.Name }}:hunter2'\n", &as_yaml);
    keyed.encrypt("inline.json", r#"{"token": "abc"}"#, &[]);
    let inline: String = keyed.sandbox.read("inline.json").lines().map(str::trim).collect();
    keyed.sandbox.write(
        "helmfile.yaml",
        format!("releases: [{{name: a, chart: ./echo, secrets: [secrets.yaml.gotmpl, {inline}]}}]"),
    );
    let output = keyed.sandbox.run("SOPS_AGE_KEY_FILE=key.txt helmfile template").output();
    assert_eq!(objects(&output)[0]["values"], serde_json::json!({"login": "a:hunter2", "token": "abc"}));
}

#[test]
#[ignore = "needs sops and age-keygen"]
fn a_pattern_can_be_encrypted_as_a_whole() {
    let keyed = Keyed::new();
    let group = "clusterGroup: {name: hub, applications: {web: {name: web, namespace: shop, path: echo}}}";
    keyed.encrypt(
        "values-global.yaml",
        "{global: {pattern: shop, token: hunter2}, main: {clusterGroupName: hub}}",
        &[],
    );
    keyed.encrypt("values-hub.yaml", group, &[]);
    let run =
        keyed.sandbox.run("SOPS_AGE_KEY_FILE=key.txt render --all --app web --fact repoURL=https://git.example/shop");
    assert_eq!(objects(&run.output())[0]["values"]["global"]["token"], "hunter2");
}

#[test]
#[ignore = "needs sops and age-keygen"]
fn a_file_of_no_known_format_is_decrypted_as_a_whole() {
    let keyed = Keyed::new();
    keyed.encrypt("values.enc", "a: [1, two]\n", &[]);
    keyed.assert_same_as_sops("values.enc");
    keyed.encrypt("data.json", r#"{"data": "a: b"}"#, &[]);
    keyed.assert_same_as_sops("data.json");

    keyed.encrypt("secrets.gotmpl", "{{ if true }}\npin: abcde\n{{ end }}", &[]);
    let release = "{name: a, chart: ./echo, secrets: [secrets.gotmpl], values: [{text: 'ref+sops://values.enc'}]}";
    keyed.sandbox.write("helmfile.yaml", format!("releases: [{release}]"));
    let run = |command: &str| keyed.sandbox.run(&format!("SOPS_AGE_KEY_FILE=key.txt {command}"));
    let values = serde_json::json!({"pin": "abcde", "text": "a: [1, two]\n"});
    assert_eq!(objects(&run("helmfile template").output())[0]["values"], values);
    run("lock").refused(&["encrypted as a whole", "--input-type yaml"]);
    keyed.sandbox.write("echo/templates/echo.yaml", "{{ fail (print \"got \" .Values.pin) }}");
    let failed = run("helmfile template");
    failed.refused(&["echo.yaml:1", "its message is withheld"]);
    assert!(!failed.stderr.contains("abcde"), "{}", failed.stderr);
}

#[test]
#[ignore = "needs sops, age-keygen and git"]
fn what_people_read_or_keep_shows_that_a_secret_changed_and_not_its_value() {
    let keyed = Keyed::new();
    let (sandbox, entry) = (&keyed.sandbox, "namespace: shop, extraValueFiles: [/secrets.yaml]");
    let applications = format!("web: {{path: echo, {entry}}}, all: {{path: all, {entry}}}");
    sandbox.write("values-global.yaml", "{global: {pattern: shop}, main: {clusterGroupName: hub}}");
    sandbox.write("values-hub.yaml", format!("clusterGroup: {{name: hub, applications: {{ {applications} }} }}"));
    sandbox.write("all/helmfile.yaml", "releases: [{name: b, chart: ../echo, secrets: [../secrets.yaml]}]");
    let object =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {a: {{ .Values.token }}}}";
    sandbox.write("echo/templates/echo.yaml", object);
    keyed.encrypt("secrets.yaml", "token: hunter-first", &[]);
    let run = |line: &str| sandbox.run(&format!("SOPS_AGE_KEY_FILE=key.txt {line}"));
    run("test --update").output();
    tool_in(sandbox, "git init -q");
    tool_in(sandbox, "git add .");
    tool_in(sandbox, "git -c user.name=test -c user.email=test@example.com commit -qm first");
    assert_eq!(sandbox.run("test").code, Some(0), "no key is needed");

    keyed.sops(&["set", "secrets.yaml", r#"["token"]"#, r#""hunter-second""#]);
    let told = |run: Run| String::from_utf8_lossy(&run.stdout).into_owned() + &run.stderr;
    for line in ["diff", "diff -o json", "diff -o markdown", "diff -o html", "test --junit report.xml"] {
        let report = told(run(line));
        assert!(report.contains("encrypted-") && !report.contains("hunter"), "{line}: {report}");
    }
    run("test --update").output();
    assert_no_file_holds(sandbox.path(), "hunter");
    assert!(told(run("diff --show-secrets")).contains("hunter-second"));
}
