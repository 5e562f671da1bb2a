//! What must hold for any input to a whole tool, through the entry point that the commands use.

use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;

use super::{HELM, limits};
use crate::argocd::application_set::{self, Inputs, Registered};
use crate::argocd::{Application, Variables, directory};
use crate::formats::yaml::{Dialect, Reader};
use crate::helm::Helm;
use crate::helmfile;
use crate::kustomize::{self, Kustomize};
use crate::manifests::documents::Document;
use crate::manifests::is_dns_subdomain;
use crate::model::{Checkout, Limits, Map, MemoryTree, TreePath, Value, Warnings, paths};

/// What every input finds beside its own files.
const SHARED_FILES: [(&str, &str); 6] = [
    ("echo/Chart.yaml", "{apiVersion: v2, name: echo, version: 1.0.0}"),
    ("echo/values.yaml", "{}"),
    (
        "echo/templates/a.yaml",
        "{apiVersion: v1, kind: Echo, metadata: {name: {{ .Release.Name }} }, spec: {{ toJson .Values }} }",
    ),
    ("apps/web/config.json", r#"{"name": "web", "size": 2, "tags": [{"a": "b"}]}"#),
    ("apps/api/config.json", r#"[{"name": "api"}, {"name": "api-2"}]"#),
    ("lib.libsonnet", "{twice(x): x + x}"),
];

/// The files of an input, in the form of the recorded test cases: a line `-- PATH --` starts each. What comes before the
/// first such line is the file `first`.
fn tree_of(input: &[u8], first: &str) -> (TreePath, Vec<String>) {
    let mut files = vec![(first.to_owned(), Vec::new())];
    for line in input.lines_with_terminator() {
        let marker = line.strip_prefix(b"-- ").and_then(|rest| rest.strip_suffix(b" --\n")?.to_str().ok());
        let is_clean = |path: &&str| path.split('/').all(|part| !matches!(part, "" | "." | ".."));
        match marker.filter(is_clean) {
            Some(path) => files.push((path.to_owned(), Vec::new())),
            None => files.last_mut().expect("the list starts with a file").1.extend(line),
        }
    }
    let names = files.iter().map(|(path, _)| path.clone()).collect();
    let shared = SHARED_FILES.map(|(path, text)| (path.to_owned(), Bytes::from_static(text.as_bytes())));
    let own = files.into_iter().map(|(path, text)| (path, Bytes::from(text)));
    (MemoryTree::root("input", shared.into_iter().chain(own)), names)
}

/// A `Helm` with nothing in its caches, which would otherwise keep the files of every input.
fn fresh_helm() -> Helm {
    Helm::new(Arc::clone(&HELM.world), HELM.version)
}

/// go-yaml writes the key `<<` bare and lets a block start with a tab, though it cannot read either back.
fn assert_reads_back(written: &[u8]) {
    let again = Reader::new(Dialect::Verbatim, &Limits::DEFAULT).all(written);
    assert!(again.is_ok() || written.contains_str("<<") || written.contains(&b'\t'), "{}", written.as_bstr());
}

/// Any kustomization is built or refused, gives the same twice, and is written as YAML that reads back.
pub fn kustomize(input: &[u8]) {
    let (root, names) = tree_of(input, "kustomization.yaml");
    let helm = fresh_helm();
    let options = kustomize::Options { helm: Some(kustomize::HelmOptions::default()), ..kustomize::Options::default() };
    for name in names.iter().filter(|name| paths::base(name) == "kustomization.yaml").take(4) {
        let build =
            || Kustomize::new(&helm, &options).build(&root, &paths::dir(name), &mut Warnings::new())?.into_yaml();
        if let Ok(written) = build() {
            assert_reads_back(&written);
            assert!(build().is_ok_and(|again| again == written));
        }
    }
}

/// Any helmfile is rendered or refused, and each document that it gives is an object that can be read.
pub fn helmfile(input: &[u8]) {
    let (root, names) = tree_of(input, "helmfile.yaml.gotmpl");
    let helm = fresh_helm();
    for file in names.into_iter().filter(|name| name.contains(".yaml")).take(4) {
        let options = helmfile::Options { file, ..helmfile::Options::default() };
        for document in helmfile::render(&helm, &root, &options, &mut Warnings::new()).unwrap_or_default() {
            assert!(document.object(&Limits::DEFAULT).is_ok(), "{}", document.text);
        }
    }
}

/// Any `spec` of an ApplicationSet is expanded or refused, and what it gives are Applications with valid names.
pub fn application_set(input: &[u8]) {
    let Ok(spec) = Reader::new(Dialect::Kubernetes, limits()).first(input) else { return };
    let (root, _) = tree_of(b"", "empty");
    let git = |_: &str, _: &str| Ok(Checkout { root: root.clone(), commit: String::new() });
    let cluster = |name: &str| Registered {
        name: name.into(),
        server: format!("https://{name}.example.com"),
        labels: Map::new().with("env", name),
        annotations: Map::new(),
    };
    let clusters = || Ok(vec![cluster("prod"), cluster("dev")]);

    let set = Value::from(Map::new().with("spec", spec));
    let inputs = Inputs { world: &HELM.world, git: &git, clusters: &clusters, on_file: &|_| () };
    for application in application_set::expand(&set, "argocd", &inputs).unwrap_or_default() {
        assert!(application.dig("metadata.name").as_str().is_some_and(is_dns_subdomain));
        if let Ok(document) = Document::write(&application) {
            assert_reads_back(&document.text);
        }
        drop(Application::read(application));
    }
}

/// Any Jsonnet program gives objects with a `kind`, or is refused for a reason of its own and not for a bug.
pub fn jsonnet(input: &[u8]) {
    let (root, _) = tree_of(input, "main.jsonnet");
    let options = Value::from(Map::new().with("include", "main.jsonnet"));
    let mut objects = Vec::new();
    let rendered =
        directory::render(&root, &options, &Variables::default(), &mut objects, &*HELM.world, &mut Warnings::new());
    if rendered.is_ok() {
        assert!(objects.iter().all(|object| !object.field("kind").is_empty()));
    }
}
