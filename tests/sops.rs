//! Encrypted values, with the file that the real sops wrote for `examples/secrets`. `real/sops.rs` covers the format.

use std::fs;

use serde_json::{Value, json};

use crate::helmfile::with_echo_chart;
use crate::sandbox::{Run, Sandbox, objects, project, run_page};

pub const PASSWORD: &str = "correct-horse-battery";
pub const IN_BASE64: &str = "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5";
/// Valid, and no recipient of the file.
const OTHER_KEY: &str = "AGE-SECRET-KEY-1JYNXJC887AE5Z398PGQEY6MDTNE47LLUP6APHH4SKXS5ZAY5JHGQUU2FR3";

pub fn example(name: &str) -> String {
    fs::read_to_string(project("examples/secrets").join(name)).unwrap()
}

fn sandbox() -> Sandbox {
    with_echo_chart(&[("secrets.yaml", &example("secrets.yaml")), ("key.txt", &example("example-key.txt"))])
}

fn template(sandbox: &Sandbox) -> Run {
    sandbox.run("SOPS_AGE_KEY_FILE=key.txt template echo -f secrets.yaml")
}

fn values(run: &Run) -> Value {
    objects(&run.output())[0]["values"].take()
}

#[test]
#[cfg_attr(windows, ignore = "needs /bin/sh")]
fn the_example_decrypts() {
    let secret = objects(&run_page("examples/secrets/README.md")[0].output()).remove(0);
    assert_eq!((&secret["data"]["password"], &secret["stringData"]["port"]), (&json!(IN_BASE64), &json!("6432")));
}

#[test]
#[cfg_attr(windows, ignore = "Windows does not find its folders by HOME")]
fn keys_are_pooled_from_where_sops_looks() {
    let (sandbox, key) = (sandbox(), example("example-key.txt"));
    sandbox.write("home/.config/sops/age/keys.txt", &key);
    let own_key = format!("SOPS_AGE_KEY='{OTHER_KEY}\n{key}'");
    for variables in [&own_key, "HOME=home", &format!("XDG_CONFIG_HOME=home/.config SOPS_AGE_KEY={OTHER_KEY}")] {
        let run = sandbox.run(&format!("{variables} template echo -f secrets.yaml"));
        assert_eq!(values(&run), json!({"database": {"port": 6432, "password": PASSWORD}}));
    }
}

#[test]
fn a_missing_key_and_other_key_services_fail_by_name() {
    let sandbox = sandbox();
    let with = |variables: &str| sandbox.run(&format!("{variables} template echo -f secrets.yaml"));
    with("").refused(&["no age key", "secrets.yaml", "age1", "SOPS_AGE_KEY_FILE"]);
    with(&format!("SOPS_AGE_KEY={OTHER_KEY}")).refused(&["no age key that was given"]);
    with("SOPS_AGE_KEY_FILE=absent").refused(&["`absent`", "SOPS_AGE_KEY_FILE"]);
    with("SOPS_AGE_KEY_CMD=true").refused(&["SOPS_AGE_KEY_CMD"]);
    for (service, name) in [("pgp", "PGP"), ("gcp_kms", "GCP KMS"), ("azure_kv", "Azure")] {
        sandbox.write("secrets.yaml", example("secrets.yaml").replace(" age:", &format!(" {service}:")));
        template(&sandbox).refused(&[name]);
    }
}

#[test]
fn a_changed_file_is_refused() {
    let (sandbox, text) = (sandbox(), example("secrets.yaml"));
    let port = text.lines().find(|line| line.contains("port:")).unwrap();
    for (changed, words) in [
        (text.replace(&format!("{port}\n"), ""), "MAC"),
        (text.replace("database:\n", "added_unencrypted: 1\ndatabase:\n"), "MAC"),
        (text.replace("port:", "pork:"), "`database.pork` cannot be decrypted"),
        (text.replace("lastmodified: \"2", "lastmodified: \"1"), "MAC"),
        (text.replace(" mac:", " mak:"), "MAC"),
        (text.replace(port, "    port: pasted-in-by-hand"), "`database.port` is not an encrypted value"),
    ] {
        assert_ne!(changed, text);
        sandbox.write("secrets.yaml", changed);
        let run = template(&sandbox);
        run.refused(&[words, "secrets.yaml"]);
        assert!(!run.stderr.contains("pasted-in-by-hand"), "{}", run.stderr);
    }
}

#[test]
fn no_message_shows_a_decrypted_value() {
    let sandbox = sandbox();
    for failing in [
        "{{ fail (printf \"got %s\" $secret) }}",
        "{{ fail (b64enc $secret) }}",
        "{{ fail (printf \"user:%s\" $secret | b64enc) }}",
        "{{ fail (trunc 15 $secret) }}",
        "{{ fail (toYaml .Values) }}",
        "{{ include $secret . }}",
        "{{ tpl (printf \"{{ %q | nosuch }}\" $secret) . }}",
        "{{ tpl (printf \"{{ %q 1 }}\" $secret) . }}",
        "{{ $secret }}: a: b",
    ] {
        sandbox.write("echo/templates/echo.yaml", format!("{{{{ $secret := .Values.database.password }}}}\n{failing}"));
        let run = template(&sandbox);
        run.refused(&["echo.yaml"]);
        for shown in [&PASSWORD[..12], &IN_BASE64[..16], "cnJlY3QtaG9yc2Ut", "b3JyZWN0LWhvcnNl", "6432"] {
            assert!(!run.stderr.contains(shown), "{failing} shows {shown}:\n{}", run.stderr);
        }
    }
}

#[test]
fn a_helmfile_decrypts_wherever_it_reads_values() {
    let sandbox = sandbox();
    let run = |state: &str| {
        sandbox.write("helmfile.yaml.gotmpl", state);
        sandbox.run("SOPS_AGE_KEY_FILE=key.txt helmfile template")
    };
    let release = |fields: &str| format!("releases: [{{name: a, chart: ./echo, {fields}}}]");
    let passing_on = release("values: [{{ toJson .Values }}]");
    let environment = |fields: &str| format!("environments: {{default: {{{fields}}}}}\n---\n{passing_on}");
    let weaker = "values: [{database: {port: 1}}]";
    for state in [
        release(&format!("secrets: [secrets.yaml], {weaker}")),
        release("values: [secrets.yaml]"),
        release("values: [{database: {port: 6432, password: 'ref+sops://secrets.yaml#/database/password'}}]"),
        environment(&format!("secrets: ['secret*.yaml'], {weaker}")),
        environment("values: [secrets.yaml]"),
    ] {
        assert_eq!(values(&run(&state)), json!({"database": {"port": 6432, "password": PASSWORD}}), "{state}");
    }
    run(&release("secrets: [echo/Chart.yaml]")).refused(&["not encrypted", "Chart.yaml"]);
}

#[test]
fn settings_of_a_chart_under_sops_are_no_encryption() {
    let sandbox = with_echo_chart(&[("v.yaml", "sops: {enabled: true, age: [a]}")]);
    assert_eq!(values(&sandbox.run("template echo -f v.yaml"))["sops"]["enabled"], true);
}
