//! How commands write files: only where they were told to, and everything or nothing.

use std::fs;

use crate::helmfile::with_echo_chart;
use crate::remote::{self, files_in};
use crate::sandbox::{Sandbox, commit_all, symlink};
use crate::web::Web;

#[cfg(unix)]
const OVERLAY: (&str, &str) = ("overlay/kustomization.yaml", "configMapGenerator: [{name: a, literals: [a=b]}]");

fn starter() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("init").output();
    sandbox
}

fn link(sandbox: &Sandbox, path: &str, target: &str) {
    let path = sandbox.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let mut names = files_in(&sandbox.path().join(folder));
    names.sort();
    names
}

#[test]
fn a_run_that_fails_leaves_the_folder_as_it_was() {
    let sandbox = starter();
    sandbox.run("render --cluster hub --output-dir out").output();
    sandbox.write("out/oslo", "notes");
    let before = sandbox.read("out/hub/storefront.yaml");

    sandbox.run("render --all --output-dir out --set storefront.version=9.0.0").refused(&["`out/oslo` is a file"]);
    assert_eq!(sandbox.read("out/hub/storefront.yaml"), before);
    assert_eq!(names(&sandbox, "out"), ["hub", "oslo"]);

    sandbox.write("charts/storefront/templates/bad.yaml", "{{ fail \"no\" }}");
    sandbox.run("render --all --output-dir new/out").refused(&["bad.yaml"]);
    assert!(!sandbox.path().join("new").exists());
}

#[test]
fn the_files_of_an_application_that_was_left_out_stay() {
    let sandbox = starter();
    sandbox.run("render --all --output-dir out").output();
    let before = names(&sandbox, "out/oslo");

    sandbox.write("out/oslo/gone.yaml", "# oslo/gone.yaml is written by pattern.\r\n");
    sandbox.run("render --all --output-dir out --skip-app storefront").output();
    assert_eq!(names(&sandbox, "out/oslo"), before);

    sandbox.write("charts/storefront/templates/bad.yaml", "{{ fail \"no\" }}");
    assert_eq!(sandbox.run("render --all --output-dir out --keep-going").code, Some(1));
    assert_eq!(names(&sandbox, "out/oslo"), before);
}

fn application(name: &str) -> String {
    format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: {name}, namespace: argocd}}, spec: {{
  project: default, destination: {{server: 'https://kubernetes.default.svc', namespace: shop}},
  source: {{repoURL: 'https://git.example.com/r', path: {name}}}}}}}"
    )
}

/// The roots `a.yaml` and `b.yaml`. The application `a` leads to `child`.
fn two_roots() -> Sandbox {
    let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: one}}";
    let sandbox = Sandbox::with(&[("b/one.yaml", object), ("child/one.yaml", object)]);
    for (path, name) in [("a.yaml", "a"), ("b.yaml", "b"), ("a/child.yaml", "child")] {
        sandbox.write(path, application(name));
    }
    sandbox
}

/// The files in the folder of the only cluster, after a render with these flags.
fn files_after(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    sandbox.run(&format!("render --fact repoURL=https://git.example.com/r --output-dir out {flags}")).output();
    let [cluster] = &names(sandbox, "out")[..] else { panic!("there is one cluster") };
    names(sandbox, &format!("out/{cluster}"))
}

#[test]
fn a_run_removes_only_what_its_own_roots_wrote() {
    let sandbox = two_roots();
    files_after(&sandbox, "--application a.yaml");
    assert_eq!(files_after(&sandbox, "--application b.yaml"), ["a.yaml", "b.yaml", "child.yaml"]);

    sandbox.write("a/child.yaml", "");
    assert_eq!(files_after(&sandbox, "--application ./b/../a.yaml"), ["a.yaml", "b.yaml"]);
}

#[test]
fn the_files_of_what_a_skipped_application_leads_to_stay() {
    let sandbox = two_roots();
    files_after(&sandbox, "--application a.yaml");
    assert_eq!(files_after(&sandbox, "--application a.yaml --skip-app a"), ["a.yaml", "child.yaml"]);
}

#[test]
fn a_run_over_the_fleet_leaves_the_files_of_a_made_up_cluster() {
    let sandbox = starter();
    sandbox.write("values/values-lab.yaml", "clusterGroup: {name: lab, namespaces: [lab]}");
    sandbox.run("render --cluster-group lab --output-dir out").output();
    let made_up = names(&sandbox, "out");
    sandbox.run("render --all --output-dir out").output();
    assert_eq!(names(&sandbox, "out"), ["hub", &made_up[0], "oslo"]);
}

#[test]
fn a_chart_is_written_whole_or_not_at_all() {
    let sandbox = with_echo_chart(&[("echo/templates/z.yaml", "kind: Z"), ("out/echo/templates/z.yaml/mine", "")]);
    sandbox.run("template echo --output-dir out").refused(&["z.yaml"]);
    assert_eq!(names(&sandbox, "out/echo/templates"), ["z.yaml"]);
}

#[test]
fn the_drafts_of_a_killed_run_are_removed_and_the_users_folders_are_not() {
    let sandbox = starter();
    for file in ["out/.pattern-drafts-a1b2c3/.gitignore", "out/.pattern-drafts-a1b2c3/0", "out/.pattern-backup/a"] {
        sandbox.write(file, "*");
    }
    sandbox.run("render --all --output-dir out").output();
    assert_eq!(names(&sandbox, "out"), [".pattern-backup", "hub", "oslo"]);
}

#[test]
#[cfg(unix)]
fn a_named_file_may_be_a_link_a_pipe_or_standard_output() {
    use std::io::Read;
    use std::os::unix::fs::FileTypeExt;
    use std::process::Command;

    let sandbox = Sandbox::with(&[OVERLAY, ("real.yaml", "old")]);
    let expected = sandbox.run("kustomize overlay").output();

    for (name, target) in [("link.yaml", "real.yaml"), ("dangling.yaml", "absent.yaml")] {
        link(&sandbox, name, target);
        sandbox.run(&format!("kustomize overlay -o {name}")).output();
        assert!(sandbox.path().join(name).is_symlink());
        assert_eq!(sandbox.read(target), expected);
    }
    assert_eq!(sandbox.run("kustomize overlay -o /dev/stdout").output(), expected);

    let pipe = sandbox.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut reader = fs::File::options().read(true).write(true).open(&pipe).unwrap();
    sandbox.run("kustomize overlay -o pipe").output();
    assert!(fs::metadata(&pipe).unwrap().file_type().is_fifo());
    let mut received = vec![0; expected.len()];
    reader.read_exact(&mut received).unwrap();
    assert_eq!(received, expected.as_bytes());
}

#[test]
fn no_link_inside_an_output_folder_leads_a_write_out_of_it() {
    for (line, path) in
        [("render --all --output-dir out", "hub"), ("template charts/storefront --output-dir out", "storefront")]
    {
        let sandbox = starter();
        sandbox.write("elsewhere/mine", "");
        link(&sandbox, &format!("out/{path}"), "../elsewhere");
        sandbox.run(line).refused(&["leads outside"]);
        assert_eq!(names(&sandbox, "elsewhere"), ["mine"]);
    }
}

#[test]
fn a_committed_link_cannot_choose_where_a_named_file_lands() {
    let sandbox = Sandbox::with(&[("notes", "mine")]);
    sandbox.run("init repo").output();
    link(&sandbox, "repo/results.xml", "../notes");
    link(&sandbox, "repo/config.xml", ".git/config");
    link(&sandbox, "repo/out", "..");
    commit_all(&sandbox.path().join("repo"));

    for line in [
        "test repo --junit repo/results.xml",
        "test repo --junit repo/config.xml",
        "render repo --output-dir repo/out/a",
    ] {
        sandbox.run(line).refused(&["leads outside"]);
    }
    assert_eq!(sandbox.read("notes"), "mine");

    link(&sandbox, "repo/my-own.xml", "../notes");
    sandbox.run("test repo --junit repo/my-own.xml").output();
    assert!(sandbox.read("notes").contains("testsuites"));
}

#[test]
#[cfg(unix)]
fn files_of_a_run_that_decrypted_are_for_their_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    use crate::sops::{PASSWORD, example};

    let sandbox =
        with_echo_chart(&[("secrets.yaml", &example("secrets.yaml")), ("key.txt", &example("example-key.txt"))]);
    let file = "out/echo/templates/echo.yaml";
    let mode = || fs::metadata(sandbox.path().join(file)).unwrap().permissions().mode() & 0o777;
    sandbox.run("template echo --output-dir out").output();

    // The second round finds the file as it should be, but for its mode.
    for _ in 0..2 {
        fs::set_permissions(sandbox.path().join(file), fs::Permissions::from_mode(0o644)).unwrap();
        sandbox.run("SOPS_AGE_KEY_FILE=key.txt template echo -f secrets.yaml --output-dir out").output();
        assert!(sandbox.read(file).contains(PASSWORD));
        assert_eq!(mode(), 0o600);
    }

    fs::set_permissions(sandbox.path().join(file), fs::Permissions::from_mode(0o664)).unwrap();
    sandbox.run("template echo --output-dir out").output();
    assert_eq!(mode(), 0o664);
}

/// A repository `name/` whose kustomization takes one file from the server.
pub fn with_remote_file(sandbox: &Sandbox, name: &str, url: &str) {
    sandbox.write("www/objects.yaml", format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"));
    sandbox.write(&format!("{name}/kustomization.yaml"), format!("resources: ['{url}']"));
    commit_all(&sandbox.path().join(name));
}

#[test]
fn vendor_follows_no_link_out_of_its_folder() {
    let sandbox = Sandbox::with(&[("outside/objects.yaml", "mine")]);
    let web = Web::serving(sandbox.path().join("www"));
    with_remote_file(&sandbox, "one", &format!("{}/objects.yaml", web.url));
    link(&sandbox, &format!("mirror/{}", web.host.replace(':', "_")), "../outside");

    remote::run(&sandbox, "vendor mirror one").refused(&["leads outside"]);
    assert_eq!(sandbox.read("outside/objects.yaml"), "mine");
}

#[test]
fn vendor_keeps_what_another_lock_names() {
    let sandbox = Sandbox::new();
    let web = Web::serving(sandbox.path().join("www"));
    for name in ["one", "two"] {
        with_remote_file(&sandbox, name, &format!("{}/objects.yaml", web.url));
        remote::run(&sandbox, &format!("lock {name}")).output();
        remote::run(&sandbox, &format!("vendor mirror {name}")).output();
    }
    for name in ["one", "two"] {
        let run = crate::sandbox::run_in(&sandbox.path().join(name), "kustomize . --offline --mirror '*=../mirror'");
        assert_eq!(run.names(), [format!("ConfigMap/{name}")]);
    }
}
