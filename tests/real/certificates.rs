//! Keys and certificates from templates, judged by OpenSSL.

use std::process::Command;

use crate::sandbox::{Sandbox, run};
use crate::template::chart;

/// Writes the result of each expression to the file that is named with it.
fn generate(setup: &str, files: &[(&str, &str)], flags: &str) -> Sandbox {
    let lines = files.iter().map(|(name, expression)| format!("\n{name}: {{{{ {expression} | b64enc }}}}"));
    let sandbox = chart(&format!("{setup}{}", lines.collect::<String>()));
    let output = sandbox.run(&format!("template c {flags}")).output();
    for (name, encoded) in output.lines().skip(2).filter_map(|line| line.split_once(": ")) {
        sandbox.write(name, data_encoding::BASE64.decode(encoded.as_bytes()).unwrap());
    }
    sandbox
}

fn openssl(sandbox: &Sandbox, line: &str) -> String {
    run(Command::new("openssl").current_dir(sandbox.path()), line.split(' ')).output()
}

#[test]
#[ignore = "needs openssl"]
fn a_chain_verifies_for_its_names() {
    let rsa = r#"{{ $ca := genCA "ca" 30 }}{{ $c := genSignedCert "web" (list "10.0.0.1") (list "web.test") 7 $ca }}"#;
    let mixed = r#"{{ $ca := genCAWithKey "ca" 30 (genPrivateKey "ecdsa") }}
        {{- $c := genSignedCertWithKey "web" (list "10.0.0.1") (list "web.test") 7 $ca (genPrivateKey "ed25519") }}"#;
    for (setup, flags) in [(rsa, ""), (rsa, "--seed s"), (mixed, "")] {
        let sandbox = generate(setup, &[("ca", "$ca.Cert"), ("cert", "$c.Cert"), ("key", "$c.Key")], flags);
        let verdict = openssl(
            &sandbox,
            "verify -CAfile ca -purpose sslserver -verify_hostname web.test -verify_ip 10.0.0.1 cert",
        );
        assert_eq!(verdict, "cert: OK\n");
        assert_eq!(openssl(&sandbox, "x509 -in cert -noout -pubkey"), openssl(&sandbox, "pkey -in key -pubout"));
    }
}

#[test]
#[ignore = "needs openssl"]
fn every_kind_of_key_is_valid() {
    for kind in ["rsa", "dsa", "ecdsa", "ed25519"] {
        let sandbox = generate("", &[("key", &format!("genPrivateKey \"{kind}\""))], "--seed s");
        assert_eq!(openssl(&sandbox, "pkey -in key -noout -check"), "Key is valid\n", "{kind}");
    }
}
