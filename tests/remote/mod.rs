//! Remote sources, against servers that misbehave on request. `real` has the same against real ones.

mod cache;
mod charts;
mod company;
mod examples;
mod images;
pub mod lock;
mod network;
mod parallel;
mod service;

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::sandbox::{Run, Sandbox, packed};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(bytes))
}

/// A packaged chart `app`, whose one object tells its version.
pub fn archive(version: &str) -> Vec<u8> {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app-{{ .Chart.Version }}\n";
    let metadata = format!("apiVersion: v2\nname: app\nversion: {version}\n");
    packed(tar::Header::new_ustar, &[("app/Chart.yaml", &*metadata), ("app/templates/a.yaml", template)])
}

/// An index whose archives lie at `base`.
pub fn index(versions: &[&str], base: &str) -> String {
    let entry = |version: &&str| {
        format!(
            "  - version: {version}\n    digest: {}\n    urls:\n    - {base}app-{version}.tgz\n",
            sha256(archive(version))
        )
    };
    format!("apiVersion: v1\nentries:\n  app:\n{}", versions.iter().map(entry).collect::<String>())
}

/// Makes `repository/` a chart repository with these versions.
pub fn publish(sandbox: &Sandbox, versions: &[&str]) {
    sandbox.write("repository/index.yaml", index(versions, ""));
    versions.iter().for_each(|version| sandbox.write(&format!("repository/app-{version}.tgz"), archive(version)));
}

pub fn with_charts(versions: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    publish(&sandbox, versions);
    sandbox
}

/// Runs a command line with the cache in the sandbox.
pub fn run(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&format!("PATTERN_CACHE_DIR=cache {line}"))
}

#[track_caller]
pub fn assert_version(run: &Run, version: &str) {
    assert!(run.output().contains(&format!("name: app-{version}\n")), "{}", run.output());
}

pub fn files_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}
