//! What repositories write for other people's plugins: helm-secrets, ksops, and plugins that the settings describe.

use bstr::ByteSlice;

use super::{HERE, Repo, URL, app, application, chart, map};
use crate::sops::{PASSWORD, example};

const WITH_KEY: &str = "SOPS_AGE_KEY_FILE=key.txt";
const SEALED: &str =
    "ENC[AES256_GCM,data:AAAA,iv:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=,tag:AAAAAAAAAAAAAAAAAAAAAA==";

/// An Application for the chart `web`, which prints `colour`, with more of its source.
fn with_chart(colour: &str, source: &str) -> Repo {
    Repo::new(&[
        ("root.yaml", &application("web", &format!("repoURL: '{URL}', path: web, {source}"), HERE)),
        ("web/Chart.yaml", &chart("web")),
        ("web/templates/map.yaml", &map("'{{ .Release.Name }}'", &format!("{{{{ {colour} | quote }}}}"))),
        ("web/blue.yaml", "colour: blue\n"),
        ("secrets/web.yaml", &example("secrets.yaml")),
        ("key.txt", &example("example-key.txt")),
    ])
}

/// Gives the example's password another ciphertext.
fn change_password(repo: &Repo) {
    repo.edit("secrets/web.yaml", "password: ENC[AES256_GCM,data:", "password: ENC[AES256_GCM,data:AAAA");
}

#[test]
fn the_library_gives_no_manifests_with_stand_ins() {
    let repo = with_chart(".Values.database.password", "helm: {valueFiles: ['secrets://../secrets/web.yaml']}");
    let failure = pattern::Pattern::open(repo.path()).unwrap().render_cluster("in-cluster").err().unwrap();
    assert!(failure.to_string().contains("holds stand-ins"), "{failure}");
}

#[test]
fn every_address_of_helm_secrets_is_decrypted_or_gets_stand_ins() {
    for start in [
        "secrets://",
        "secrets://?sops!",
        "secrets+age-import:///keys/key.txt?",
        "secrets+gpg-import-kubernetes://ns/name#key?",
    ] {
        let files = format!("['secrets://?absent.yaml', 'secrets://blue.yaml', '{start}../secrets/web.yaml']");
        let repo =
            with_chart("print .Values.colour .Values.database.password", &format!("helm: {{valueFiles: {files}}}"));
        assert!(repo.run(&format!("{WITH_KEY} render")).output().contains(&format!("blue{PASSWORD}")));

        let without_key = repo.run("render");
        assert!(without_key.stdout.contains_str("blueencrypted-"));
        assert!(without_key.code == Some(1) && without_key.stderr.contains("must not be deployed"));
        repo.run("render --output-dir out").refused(&["holds stand-ins"]);
        change_password(&repo);
        assert!(repo.run("diff").differences().contains("+   colour: blueencrypted-"));
        repo.run(&format!("{WITH_KEY} render")).refused(&["cannot be decrypted"]);
    }
    for (address, words) in [
        ("secrets://absent.yaml", "does not exist"),
        ("secrets://vals!a", "`vals`"),
        ("secrets+literal://a", "secrets+literal"),
        ("secrets:///a", "own disk"),
    ] {
        with_chart("1", &format!("helm: {{valueFiles: ['{address}']}}")).run("render --app web").refused(&[words]);
    }
}

#[test]
fn a_plain_path_is_decrypted_only_if_the_settings_say_that_argo_cd_does() {
    for (colour, block) in [
        (".Values.database.password", "valueFiles: [../secrets/web.yaml]"),
        (".Values.text", "fileParameters: [{name: text, path: ../secrets/web.yaml}]"),
    ] {
        let repo = with_chart(colour, &format!("helm: {{{block}}}"));
        repo.run(&format!("{WITH_KEY} render")).refused(&["would deploy it as it is", "helmSecrets: true"]);
        repo.write("pattern.yaml", "helmSecrets: true\n");
        assert!(repo.run(&format!("{WITH_KEY} render")).output().contains(PASSWORD));
    }
}

#[test]
fn a_change_to_an_encrypted_file_that_a_chart_takes_apart_has_an_unknown_effect() {
    let block = "helm: {fileParameters: [{name: text, path: 'secrets://../secrets/web.yaml'}]}";
    let repo = with_chart("hasKey (fromYaml .Values.text) \"database\"", block);
    change_password(&repo);
    assert!(repo.run("diff").differences().contains("encrypted value `text`"));
}

#[test]
fn ksops_gets_stand_ins_that_change_with_the_file() {
    let metadata = "sops: {encrypted_regex: '^(data|immutable)$', lastmodified: '', mac: '', pgp: [{fp: A}]}";
    let secret = format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\ndata:\n  word: {SEALED},type:str]\nimmutable: {SEALED},type:bool]\n{metadata}\n"
    );
    let repo = Repo::new(&[
        ("root.yaml", &app("web", "web")),
        ("web/kustomization.yaml", "resources: [map.yaml]\ngenerators: [ksops.yaml]\n"),
        ("web/map.yaml", &map("web", "red")),
        ("web/ksops.yaml", "{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: a}, files: [../secrets/s.yaml]}"),
        ("secrets/s.yaml", &secret),
    ]);
    let rendered = repo.run("render --app web");
    assert!(rendered.stdout.contains_str("kind: ConfigMap") && rendered.stdout.contains_str("kind: Secret"));
    assert_eq!(rendered.code, Some(1));
    assert!(rendered.stderr.contains("must not be deployed") && rendered.stderr.contains("PGP"), "{}", rendered.stderr);
    repo.run("kustomize web").refused(&["PGP"]);
    repo.run("lint").output();

    for field in ["word", "immutable"] {
        repo.write(
            "secrets/s.yaml",
            secret
                .replace(&format!("{field}: ENC[AES256_GCM,data:AAAA"), &format!("{field}: ENC[AES256_GCM,data:BBBB")),
        );
        assert!(repo.run("diff").differences().contains(&format!("{field}: ")));
    }
}

#[test]
fn a_plugin_that_the_settings_describe_is_rendered_as_its_tool() {
    let plugin = "plugin: {name: wrapped, env: [{name: FILE, value: blue.yaml}], parameters: [{name: release-name, string: shop}]}";
    let repo = with_chart(".Values.colour", plugin);
    repo.run("render --app web").refused(&["runs only in its own sidecar", "the setting `plugins`"]);

    let block =
        "{releaseName: $PARAM_RELEASE_NAME-$ARGOCD_APP_NAME, valueFiles: ['${ARGOCD_ENV_FILE}', $ARGOCD_ENV_UNSET]}";
    repo.write("pattern.yaml", format!("plugins:\n  wrapped:\n    helm: {block}\n"));
    let rendered = repo.run("render --app web");
    assert_eq!(
        (rendered.names(), &rendered.objects()[0]["data"]["colour"]),
        (vec!["ConfigMap/shop-web".to_owned()], &"blue".into())
    );
    assert!(!rendered.stderr.contains("does not use"), "{}", rendered.stderr);

    repo.commit();
    repo.write("web/blue.yaml", "colour: green\n");
    assert!(repo.run("diff").differences().contains("+   colour: green"));

    // The entry itself is an input too.
    repo.commit();
    repo.write("pattern.yaml", "plugins: {wrapped: {helm: {}}}\n");
    assert!(repo.run("diff").differences().contains("shop-web"));
    assert!(
        repo.run("render").stderr.contains("is given `ARGOCD_ENV_FILE`, which its entry in `plugins` does not use")
    );

    for (entry, words) in
        [("{}", "exactly one of"), ("{helm: {valueFile: [a]}}", "valueFiles"), ("{helm: {}, other: 1}", "`other`")]
    {
        repo.write("pattern.yaml", format!("plugins: {{wrapped: {entry}}}\n"));
        repo.run("render").refused(&[words, "pattern.yaml:1"]);
    }
}

#[test]
fn a_plugin_with_no_name_can_be_kustomize_with_options_of_its_own() {
    let repo = Repo::new(&[
        ("root.yaml", &application("web", &format!("repoURL: '{URL}', path: web, plugin: {{}}"), HERE)),
        ("web/kustomization.yaml", "resources: [../shared/map.yaml]\n"),
        ("shared/map.yaml", &map("web", "red")),
        ("pattern.yaml", "kustomizeBuildOptions: ''\nplugins: {'': {kustomize: {namePrefix: p-}}}\n"),
    ]);
    repo.run("render --app web").refused(&["lies outside"]);
    repo.edit("pattern.yaml", "p-}", "p-}, kustomizeBuildOptions: --load-restrictor LoadRestrictionsNone");
    assert_eq!(repo.run("render --app web").names(), ["ConfigMap/p-web"]);
}
