//! Our decryption against `sops decrypt`, for each kind of key; and the logins of helmfile's references to Vault.

use super::aws::{Aws, KEYS, ROLE};
use super::{Server, output_of, tool_in};
use crate::helmfile::with_echo_chart;
use crate::sandbox::{Run, Sandbox, objects};
use crate::sops::PASSWORD;

const PLAIN: &str = "database: {password: correct-horse-battery, port: 5432}\n";
const TEMPLATE: &str = "template echo -f secrets.yaml";

fn sops(sandbox: &Sandbox, variables: &str, arguments: &str) -> String {
    tool_in(sandbox, &format!("env SOPS_DISABLE_VERSION_CHECK=1 {variables} sops {arguments}"))
}

#[track_caller]
fn assert_equals_sops(sandbox: &Sandbox, ours: &Run, decrypted: &str) {
    sandbox.write("decrypted.yaml", decrypted);
    assert_eq!(ours.output(), sandbox.run("template echo -f decrypted.yaml").output());
    assert!(ours.output().contains(PASSWORD));
}

#[test]
#[ignore = "needs sops and OpenSSH"]
fn ssh_keys_decrypt_as_in_sops() {
    for kind in ["ed25519", "rsa"] {
        let sandbox = with_echo_chart(&[("plain.yaml", PLAIN), (".ssh/config", "")]);
        for name in [format!(".ssh/id_{kind}"), "other".into()] {
            tool_in(&sandbox, &format!("ssh-keygen -q -t {kind} -N '' -C '' -f {name}"));
        }
        let recipient = sandbox.read(&format!(".ssh/id_{kind}.pub"));
        sandbox.write("secrets.yaml", sops(&sandbox, "", &format!("encrypt --age '{}' plain.yaml", recipient.trim())));

        let with_file = |file: &str| sandbox.run(&format!("SOPS_AGE_SSH_PRIVATE_KEY_FILE={file} {TEMPLATE}"));
        let decrypted = sops(&sandbox, "", "decrypt secrets.yaml");
        assert_equals_sops(&sandbox, &sandbox.run(&format!("HOME=. {TEMPLATE}")), &decrypted);
        assert_equals_sops(&sandbox, &with_file(&format!(".ssh/id_{kind}")), &decrypted);

        with_file("other").refused(&["the SSH key `other` does not decrypt"]);
        sandbox.run(TEMPLATE).refused(&["no age key", "SOPS_AGE_SSH_PRIVATE_KEY_FILE"]);
        tool_in(&sandbox, "ssh-keygen -q -p -N passphrase -f other");
        with_file("other").refused(&["has a passphrase"]);
    }
}

#[test]
#[ignore = "needs sops and age-keygen"]
fn key_groups_decrypt_as_in_sops_once_enough_of_them_open() {
    let sandbox = with_echo_chart(&[("plain.yaml", PLAIN)]);
    let group = |name: &str| {
        tool_in(&sandbox, &format!("age-keygen -o {name}"));
        format!("{{age: [{}]}}", tool_in(&sandbox, &format!("age-keygen -y {name}")).trim())
    };
    let groups = ["a", "b", "c"].map(group).join(", ");

    for (threshold, enough) in [("shamir_threshold: 2", &["ab", "ac", "bc", "abc"][..]), ("", &["abc"])] {
        sandbox.write(".sops.yaml", format!("creation_rules: [{{key_groups: [{groups}], {threshold}}}]"));
        sandbox.write("secrets.yaml", sops(&sandbox, "", "encrypt plain.yaml"));
        for held in ["a", "ab", "ac", "bc", "abc"] {
            sandbox.write("keys", held.chars().map(|name| sandbox.read(&name.to_string())).collect::<String>());
            let ours = sandbox.run(&format!("SOPS_AGE_KEY_FILE=keys {TEMPLATE}"));
            if enough.contains(&held) {
                assert_equals_sops(&sandbox, &ours, &sops(&sandbox, "SOPS_AGE_KEY_FILE=keys", "decrypt secrets.yaml"));
            } else {
                ours.refused(&["3 key groups must be opened", &format!("only {} can be", held.len())]);
            }
        }
    }
}

#[test]
#[ignore = "needs sops and moto"]
fn aws_kms_decrypts_as_in_sops() {
    let aws = Aws::start();
    let key = aws.call("kms", "TrentService.CreateKey", &serde_json::json!({}));
    let arn = key["KeyMetadata"]["Arn"].as_str().unwrap();
    aws.sandbox.write("plain.yaml", PLAIN);
    aws.sandbox.write(".aws/credentials", "[work]\naws_access_key_id = a\naws_secret_access_key = made-up\n");

    for (flags, variables) in [
        (arn.to_owned(), KEYS),
        (format!("{arn} --aws-profile work"), ""),
        (format!("{arn}+{ROLE} --encryption-context team:shop"), KEYS),
    ] {
        aws.sandbox.write("secrets.yaml", aws.tool(&format!("sops encrypt --kms {flags} plain.yaml")));
        assert_equals_sops(
            &aws.sandbox,
            &aws.run(&format!("{variables} {TEMPLATE}")),
            &aws.tool("sops decrypt secrets.yaml"),
        );
    }

    aws.run(TEMPLATE).refused(&["no key or login", arn, "AWS_PROFILE"]);
    aws.sandbox.edit("secrets.yaml", "team: shop", "team: other");
    aws.run(&format!("{KEYS} {TEMPLATE}")).refused(&["AWS KMS refuses `Decrypt`", "InvalidCiphertextException"]);
}

fn vault(server: &Server, sandbox: &Sandbox, line: &str) -> String {
    output_of(server.tool("vault").current_dir(sandbox.path()), line.split(' ')).trim().to_owned()
}

#[test]
#[ignore = "needs sops and vault"]
fn vaults_transit_engine_decrypts_as_in_sops_at_the_operators_address() {
    let (server, sandbox) = (Server::start("vault"), with_echo_chart(&[("plain.yaml", PLAIN)]));
    for line in [
        "secrets enable -path=team/sops transit",
        "write -f team/sops/keys/shop",
        "write -f team/sops/keys/other",
        "secrets enable -path=old -version=1 kv",
    ] {
        vault(&server, &sandbox, line);
    }
    let address = server.variable("VAULT_ADDR");
    let login = format!("VAULT_ADDR={address} VAULT_TOKEN={}", server.variable("VAULT_TOKEN"));
    let encrypted =
        sops(&sandbox, &login, &format!("encrypt --hc-vault-transit {address}/v1/team/sops/keys/shop plain.yaml"));
    sandbox.write("secrets.yaml", &encrypted);
    let decrypted = sops(&sandbox, &login, "decrypt secrets.yaml");

    let elsewhere = crate::web::Web::start(|_| crate::web::Reply::status(500));
    let with_edit = |variables: &str, old: &str, new: &str| {
        sandbox.write("secrets.yaml", &encrypted);
        sandbox.edit("secrets.yaml", old, new);
        sandbox.run(&format!("{variables} {TEMPLATE}"))
    };
    assert_equals_sops(&sandbox, &with_edit(&login, address, &elsewhere.url), &decrypted);
    with_edit("VAULT_TOKEN=made-up", address, &elsewhere.url).refused(&["no key or login", "VAULT_ADDR"]);
    assert!(elsewhere.requests().is_empty());

    with_edit(&login, "key_name: shop", "key_name: other").refused(&["does not decrypt"]);
    with_edit(&login, "team/sops", "old").refused(&["`old` is no transit engine"]);
    with_edit(&login, "team/sops", "team/sops/keys").refused(&["is no transit engine"]);
    let denied = with_edit(&format!("{login} VAULT_TOKEN=not-the-token"), address, address);
    denied.refused(&["Vault denies"]);
    assert!(!denied.stderr.contains("not-the-token"));

    // A token needs no more than sops needs.
    sandbox.write("policy.hcl", r#"path "team/sops/decrypt/shop" { capabilities = ["update"] }"#);
    vault(&server, &sandbox, "policy write shop policy.hcl");
    let narrow = vault(&server, &sandbox, "token create -policy=shop -field=token");
    assert_equals_sops(&sandbox, &sandbox.run(&format!("{login} VAULT_TOKEN={narrow} {TEMPLATE}")), &decrypted);
}

#[test]
#[ignore = "needs vault, helmfile and helm"]
fn the_logins_of_vals_work_as_in_helmfile() {
    let (server, sandbox) = (
        Server::start("vault"),
        with_echo_chart(&[("word", "made-up"), ("policy.hcl", r#"path "secret/*" { capabilities = ["read"] }"#)]),
    );
    let cli = |line: &str| vault(&server, &sandbox, line);
    for line in [
        "kv put secret/shop password=correct-horse-battery",
        "policy write shop policy.hcl",
        "auth enable -path=robots approle",
        "write auth/robots/role/r token_policies=shop",
        "auth enable userpass",
        "write auth/userpass/users/me password=made-up token_policies=shop",
    ] {
        cli(line);
    }
    let role = cli("read -field=role_id auth/robots/role/r/role-id");
    let secret = cli("write -f -field=secret_id auth/robots/role/r/secret-id");
    sandbox.write("token", server.variable("VAULT_TOKEN"));
    let values = "{a: 'ref+vault://secret/shop#/password', b: 'ref+vault://secret/shop/password'}";
    sandbox.write("helmfile.yaml", format!("releases: [{{name: a, chart: ./echo, values: [{values}]}}]"));

    let address = format!("VAULT_ADDR={}", server.variable("VAULT_ADDR"));
    for login in [
        format!(
            "VAULT_AUTH_METHOD=approle VAULT_LOGIN_MOUNT_POINT=robots VAULT_ROLE_ID={role} VAULT_SECRET_ID={secret}"
        ),
        "VAULT_AUTH_METHOD=userpass VAULT_USERNAME=me VAULT_PASSWORD_FILE=word".into(),
        "VAULT_AUTH_METHOD=userpass VAULT_USERNAME=me VAULT_PASSWORD_ENV=WORD WORD=made-up".into(),
        "VAULT_TOKEN_FILE=token".into(),
    ] {
        let real = tool_in(
            &sandbox,
            &format!("env HELMFILE_UPGRADE_NOTICE_DISABLED=1 {address} {login} helmfile template --skip-deps"),
        );
        assert_eq!(sandbox.run(&format!("{address} {login} helmfile template")).objects(), objects(&real), "{login}");
        assert!(real.contains(PASSWORD));
    }

    let as_plugin = "AVP_AUTH_TYPE=userpass AVP_USERNAME=me AVP_PASSWORD";
    assert!(sandbox.run(&format!("{address} {as_plugin}=made-up helmfile template")).output().contains(PASSWORD));
    sandbox.run(&format!("{address} {as_plugin}=wrong helmfile template")).refused(&["refuses the `userpass` login"]);
    sandbox.run(&format!("{address} VAULT_AUTH_METHOD=ldap helmfile template")).refused(&["VAULT_AUTH_METHOD=ldap"]);
}
