//! A release of the program under test, made by `packaging/pack` and served on loopback, and each way to install it.

mod action;
mod gitlab;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use sha2::{Digest, Sha256};

use super::{output_of, tool_in};
use crate::diff::{GLOBAL, assert_holds, shop};
use crate::sandbox::{Run, Sandbox, commit_all, project, run};
use crate::web::{Reply, Request, Web};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The folder of the release's files. Packing takes seconds, so the tests share it.
static RELEASE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("release");
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    let name = folder.to_str().unwrap();
    let pack = || Command::new(project("packaging/pack"));
    output_of(&mut pack(), ["binary", env!("CARGO_BIN_EXE_pattern"), &target(), name]);
    output_of(&mut pack(), ["finish", name]);
    folder
});

fn target() -> String {
    output_of(&mut Command::new("rustc"), ["--print", "host-tuple"]).trim().to_owned()
}

/// Answers as GitHub does for the files of a release.
fn download(request: &Request) -> Reply {
    let name = request.path.strip_prefix(&format!("/releases/download/v{VERSION}/"));
    name.and_then(|name| fs::read(RELEASE.join(name)).ok()).map_or_else(|| Reply::status(404), Reply::ok)
}

/// A program that sees only the tools on the `PATH`, and has `home` for its home and its temporary files.
fn isolated(program: &str, folder: &Path, home: &Sandbox) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", home.path()).env("TMPDIR", home.path()).env("PATTERN_OFFLINE", "1");
    command
}

fn git(sandbox: &Sandbox, arguments: &str) -> String {
    tool_in(sandbox, &format!("git -c user.name=test -c user.email=test@example.com {arguments}")).trim().to_owned()
}

/// The starter, with the commit `start` and a commit after it that changes the storefront's version.
fn shop_with_change(version: &str) -> Sandbox {
    let sandbox = shop();
    git(&sandbox, "tag start");
    git(&sandbox, "checkout -q --detach");
    sandbox.edit(GLOBAL, "2.4.1", version);
    sandbox.run("test --update");
    commit_all(sandbox.path());
    sandbox
}

fn install(home: &Sandbox, web: &Web, variables: &[(&str, &str)]) -> Run {
    let mut shell = isolated("sh", home.path(), home);
    run(shell.env("PATTERN_ADDRESS", &web.url).envs(variables.iter().copied()), [RELEASE.join("install.sh")])
}

/// Runs `init`, `render` and `diff` with the program in `programs`.
fn assert_works(programs: &Path, home: &Sandbox) {
    let mut shell = isolated("bash", home.path(), home);
    shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    let said = run(&mut shell, [project("packaging/try-installed.sh")]).output();
    assert_eq!(said, format!("{}/pattern: init, render and diff work\n", programs.display()));
}

#[test]
#[ignore = "needs python3, curl and git"]
fn the_installer_puts_a_working_program_into_the_home() {
    let home = Sandbox::new();
    install(&home, &Web::start(download), &[]).output();
    assert_works(&home.path().join(".local/bin"), &home);

    assert_holds(&fs::read_to_string(RELEASE.join("install.sh")).unwrap(), &[env!("CARGO_PKG_REPOSITORY")]);
    let checked = output_of(Command::new("sha256sum").current_dir(&*RELEASE), ["--check", "SHA256SUMS"]);
    assert_eq!(checked.lines().count(), 4, "{checked}");
}

#[test]
#[ignore = "needs python3 and curl"]
fn the_installer_installs_nothing_that_it_cannot_vouch_for() {
    let home = Sandbox::new();
    let serving = |ending: &'static str, body: &'static str| {
        Web::start(move |request| if request.path.ends_with(ending) { Reply::ok(body) } else { download(request) })
    };
    install(&home, &serving(".tar.gz", "altered"), &[]).refused(&["has the digest", "nothing was installed"]);
    install(&home, &serving("SHA256SUMS", ""), &[]).refused(&["should have one that SHA256SUMS lists"]);

    let web = Web::start(download);
    install(&home, &web, &[("PATTERN_SHA256", "00ff")]).refused(&["should have 00ff"]);
    install(&home, &web, &[("PATTERN_VERSION", "v9.9.9")]).refused(&["cannot download `pattern-v9.9.9-"]);
    assert!(!home.path().join(".local").exists());

    // A digest that the user states needs no list.
    let archive = fs::read(RELEASE.join(format!("pattern-v{VERSION}-{}.tar.gz", target()))).unwrap();
    let digest = data_encoding::HEXUPPER.encode(&Sha256::digest(archive));
    install(&home, &serving("SHA256SUMS", ""), &[("PATTERN_SHA256", &digest)]).output();
}

#[test]
#[ignore = "needs python3, uv and git"]
fn the_wheel_installs_into_a_virtual_environment() {
    let home = Sandbox::new();
    let python = output_of(&mut Command::new("python3"), ["-c", "import sys; print(sys.executable, end='')"]);
    tool_in(&home, &format!("uv venv --offline --python '{python}' venv"));
    let flags = format!("--offline --no-index --find-links '{}'", RELEASE.display());
    tool_in(&home, &format!("uv pip install --python venv {flags} pattern-gitops=={VERSION}"));
    assert_works(&home.path().join("venv/bin"), &home);
}

#[test]
#[ignore = "needs pre-commit, python3, curl and git"]
fn the_hooks_of_pre_commit_download_once_and_stop_a_mistake() {
    // What pre-commit clones: this project, as far as the hooks need it.
    let hooks = Sandbox::new();
    for path in ["packaging", "Cargo.toml", ".pre-commit-hooks.yaml"] {
        tool_in(&hooks, &format!("cp -R '{}' .", project(path).display()));
    }
    commit_all(hooks.path());

    let sandbox = shop();
    let hook_ids = "[{id: pattern-lint}, {id: pattern-test}]";
    let revision = git(&hooks, "rev-parse HEAD");
    let configuration = format!("repos: [{{repo: {}, rev: '{revision}', hooks: {hook_ids}}}]", hooks.path().display());
    sandbox.write(".pre-commit-config.yaml", configuration);

    let home = Sandbox::new();
    let web = Web::start(download);
    let pre_commit = || {
        git(&sandbox, "add .");
        run(isolated("pre-commit", sandbox.path(), &home).env("PATTERN_ADDRESS", &web.url), ["run"])
    };
    assert_eq!(pre_commit().output().matches("Passed").count(), 2);

    sandbox.write("values/values-oslo.yaml", "storefront: {replicas: three}");
    assert_holds(&pre_commit().differences(), &["`spec.replicas`", "differs  tests/golden/oslo/storefront.yaml"]);
    assert_eq!(web.paths().len(), 2);
}
