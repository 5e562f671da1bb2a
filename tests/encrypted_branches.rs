//! `diff` decrypts nothing, so it says where a template branches on an encrypted value.

use crate::sandbox::{Run, Sandbox, commit_all};

const VALUES: &str = "values/values-oslo.yaml";
const TEMPLATE: &str = "charts/storefront/templates/more.yaml";

/// A file in the form of sops's, with one value. `data` is its ciphertext; with no key, nothing checks that.
fn encrypted(kind: &str, data: &str) -> String {
    let nonce = "3zoB7vyojBkRQDSZtY9dI+cFu2VBxZm1aGO3kKsOpoc=";
    let value = format!("ENC[AES256_GCM,data:{data},iv:{nonce},tag:1z0iGqTa8CZ0Q52xtseE+g==,type:{kind}]");
    format!("store:\n  secret: {value}\nsops:\n  lastmodified: '2026-01-01T00:00:00Z'\n  mac: none\n")
}

/// A committed pattern in which a volume claim is there if `test` holds.
fn claim_under(test: &str, kind: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("init").output();
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}";
    sandbox.write(
        TEMPLATE,
        format!("{{{{ $secret := .Values.store.secret }}}}\n{{{{ if {test} }}}}\n{claim}\n{{{{ end }}}}\n"),
    );
    sandbox.write(VALUES, encrypted(kind, "AAAA"));
    commit_all(sandbox.path());
    sandbox
}

fn diff(sandbox: &Sandbox, flags: &str) -> Run {
    sandbox.run(&format!("diff --cluster oslo {flags}"))
}

#[test]
fn a_change_of_a_value_that_a_template_branches_on_has_an_unknown_effect() {
    let tests = [("$secret", "bool"), ("gt (int $secret) 70000", "int"), ("eq (upper $secret) \"KEEP\"", "str")];
    for (test, kind) in tests {
        let sandbox = claim_under(test, kind);
        diff(&sandbox, "").output();

        for data in ["BBBB", "CCCC", "DDDD"] {
            sandbox.write(VALUES, encrypted(kind, data));
            let report = diff(&sandbox, "").differences();
            assert!(report.contains("more.yaml:2 branches on the encrypted value `store.secret`"), "{report}");
            assert!(!report.contains("PersistentVolumeClaim"), "{report}");
        }
        for format in ["markdown", "json", "html"] {
            assert!(diff(&sandbox, &format!("-o {format}")).differences().contains("the effect is unknown"));
        }
    }
}

#[test]
fn so_has_a_change_in_a_branch_that_the_stand_in_does_not_take() {
    let sandbox = claim_under("eq $secret \"keep\"", "str");
    sandbox.edit(TEMPLATE, "name: data", "name: other");
    assert!(diff(&sandbox, "").differences().contains("the effect is unknown"));
}

#[test]
fn a_text_is_known_to_be_there() {
    for test in ["$secret", "ne $secret \"\"", "not (empty $secret)"] {
        let sandbox = claim_under(test, "str");
        sandbox.write(VALUES, encrypted("str", "BBBB"));
        let report = String::from_utf8(diff(&sandbox, "").stdout).unwrap();
        assert!(!report.is_empty() && !report.contains("branches on"), "{test}: {report}");
    }
}

#[test]
fn a_change_elsewhere_is_not_in_doubt() {
    let sandbox = claim_under("$secret", "bool");
    sandbox.edit("charts/site-config/Chart.yaml", "name:", "# A comment.\nname:");
    assert!(!diff(&sandbox, "").output().contains("unknown"));
}
