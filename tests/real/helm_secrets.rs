//! Whole encrypted files, for `--set-file` and ksops, against what `sops decrypt` prints.

use serde_json::json;

use super::tool_in;
use crate::helmfile::with_echo_chart;
use crate::sandbox::{Run, Sandbox};

const YAML: &str = r#"#cloud-config
shared: &shared {word: made-up}
database:
  user: first
  <<: [*shared, {user: other, word: last}]
  # inner
  lines: "a\n b\n\nc\n"
  leading: " a\nb"
  y: "yes"  # beside
  numbers: [1.50, 7, -0.25, '007', true, 2024-01-02, null, '', 'a: b', "é \t"]
  empty: {}
  open_unencrypted: plain
  list:
  # first
  - a
  - k: "v\nw"
    j: [1, [2, 3], [], {deep: {er: [x]}}]
  - "x\ny"
  # last
---
b: 1
"#;

fn keyed(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = with_echo_chart(files);
    tool_in(&sandbox, "age-keygen -o key.txt");
    let recipient = tool_in(&sandbox, "age-keygen -y key.txt");
    for (name, _) in files {
        sops(&sandbox, &format!("encrypt --in-place --age {} {name}", recipient.trim()));
    }
    sandbox
}

fn sops(sandbox: &Sandbox, arguments: &str) -> String {
    tool_in(sandbox, &format!("env SOPS_DISABLE_VERSION_CHECK=1 SOPS_AGE_KEY_FILE=key.txt sops {arguments}"))
}

fn with_key(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&format!("SOPS_AGE_KEY_FILE=key.txt {line}"))
}

#[test]
#[ignore = "needs sops and age-keygen"]
fn set_file_gives_the_bytes_that_sops_prints() {
    let files = [
        ("a.yaml", YAML),
        ("a.json", r#"{"b": {"x": [1, 2.5, {"z": null}, true], "e": [], "m": {}}, "a": "<é>\n"}"#),
        ("a.env", "# note\nB=b c\nA=\"q\\nx\"\n\nC=\nB=again\n"),
        ("a.pem", "-----BEGIN\r\nany text"),
    ];
    let sandbox = keyed(&[&files[..], &[("a.ini", "[s]\nk=v\n"), ("end.yaml", "a: 1\n# at the end\n")]].concat());
    for (name, _) in files {
        for written in [name.to_owned(), format!("secrets://{name}")] {
            let ours = with_key(&sandbox, &format!("template echo --set-file text={written}")).objects();
            assert_eq!(ours[0]["values"]["text"], sops(&sandbox, &format!("decrypt {name}")), "{name}");
        }
        sandbox.run(&format!("template echo --set-file text={name}")).refused(&["no age key", name]);
    }
    sandbox.write("damaged.yaml", format!("<<<<<<< HEAD\n{}", sandbox.read("a.yaml")));
    with_key(&sandbox, "template echo --set-file text=damaged.yaml").refused(&["damaged.yaml"]);
    for (old, new) in [("\n", "\r"), ("=ENC", "=\"ENC")] {
        sandbox.write("damaged.env", sandbox.read("a.env").replace(old, new));
        with_key(&sandbox, "template echo --set-file text=damaged.env").refused(&["damaged.env"]);
    }
    with_key(&sandbox, "template echo --set-file text=a.ini").refused(&["INI", "--input-type binary"]);
    with_key(&sandbox, "template echo --set-file text=end.yaml").refused(&["a comment", "--input-type binary"]);
}

#[test]
#[ignore = "needs sops, age-keygen and helm"]
fn merge_keys_give_helm_the_values_of_the_decrypted_file() {
    let sandbox = keyed(&[("a.yaml", YAML)]);
    sandbox.write("decrypted.yaml", sops(&sandbox, "decrypt a.yaml"));
    let real = tool_in(&sandbox, "helm template a echo -f decrypted.yaml");
    assert_eq!(with_key(&sandbox, "template a echo -f secrets://a.yaml -f 'secrets://?absent.yaml'").output(), real);
}

#[test]
#[ignore = "needs sops, age-keygen and kustomize"]
fn ksops_gives_what_kustomize_makes_of_a_plugin_that_prints_the_decrypted_files() {
    let secret = |name: &str, annotation: &str| {
        format!(
            "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n  annotations: {{kustomize.config.k8s.io/{annotation}}}\ndata: {{word: aGk=}}\n"
        )
    };
    let objects = [
        secret("hashed", "needs-hash: 'true'"),
        secret("merged", "behavior: merge"),
        secret("replaced", "behavior: replace"),
    ];
    let sandbox = keyed(&[("objects.yaml", &objects.join("---\n"))]);
    let generated = "secretGenerator: [{name: merged, literals: [old=1]}, {name: replaced, literals: [old=1]}]";
    sandbox.write(
        "app/kustomization.yaml",
        format!("namePrefix: p-\nresources: [pod.yaml]\n{generated}\ngenerators: [ksops.yaml]\n"),
    );
    sandbox.write(
        "app/pod.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {volumes: [{secret: {secretName: hashed}}]}}",
    );
    sandbox.write(
        "app/ksops.yaml",
        "{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: a}, files: [../objects.yaml]}",
    );

    let plugin = ".config/kustomize/plugin/viaduct.ai/v1/ksops/ksops";
    sandbox.write(
        plugin,
        "#!/bin/sh\nSOPS_DISABLE_VERSION_CHECK=1 SOPS_AGE_KEY_FILE=../key.txt exec sops decrypt ../objects.yaml\n",
    );
    tool_in(&sandbox, &format!("chmod +x {plugin}"));
    assert_eq!(
        with_key(&sandbox, "kustomize app").output(),
        tool_in(&sandbox, "kustomize build --enable-alpha-plugins app")
    );
    sandbox.run("kustomize app").refused(&["no age key", "objects.yaml"]);
}

#[test]
#[ignore = "needs sops and age-keygen"]
fn ksops_makes_a_secret_of_whole_files() {
    let variables = "# note\nexport A=one # two\nB=\"x\\ny $A \\$A\"\nC='$A'\n";
    let sandbox = keyed(&[("a.env", variables), ("tls.key", "key\n"), ("a.yaml", "b: [1]\n")]);
    let from =
        "{metadata: {name: s}, type: Opaque, files: [a.yaml, named=tls.key], binaryFiles: [./tls.key], envs: [a.env]}";
    sandbox.write(
        "ksops.yaml",
        format!("{{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {{name: a}}, secretFrom: [{from}]}}"),
    );
    sandbox.write("kustomization.yaml", "generators: [ksops.yaml]\n");

    let texts = json!({"a.yaml": sops(&sandbox, "decrypt a.yaml"), "named": "key\n", "A": "one", "B": "x\ny one $A", "C": "$A"});
    let expected = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "type": "Opaque",
        "stringData": texts, "data": {"tls.key": "a2V5Cg=="},
    });
    assert_eq!(with_key(&sandbox, "kustomize .").objects(), [expected]);
}
