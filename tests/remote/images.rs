//! `--pin-images`: kbld's search rules, overrides and annotation.

use serde_json::{Value, json};

use super::{run, sha256};
use crate::sandbox::{Run, Sandbox};
use crate::web::{Reply, Web};

const CONFIG: &str = "apiVersion: kbld.k14s.io/v1alpha1\nkind: Config\n";

fn manifest(tag: &str) -> String {
    json!({"tag": tag}).to_string()
}

pub fn digest(tag: &str) -> String {
    format!("sha256:{}", sha256(manifest(tag)))
}

/// Has every tag but `absent`, and lists them on two pages. Only a `GET` tells a digest.
pub fn registry() -> Web {
    Web::start(|request| match request.path.rsplit_once('/').unwrap().1 {
        "absent" => Reply::status(404),
        "list" => Reply::ok(r#"{"tags": ["1.2.0", "latest"]}"#).header("link", "<list?last=latest>; rel=\"next\""),
        "list?last=latest" => Reply::ok(r#"{"tags": ["1.10.0", "2.0.0", "1.11.0-rc1"]}"#),
        tag => Reply::ok(manifest(tag)),
    })
}

/// `HOST` stands for the registry, in the input and in the output. No other host can be contacted.
fn pin(web: &Web, spec: &str, config: &str) -> Run {
    let object = format!("apiVersion: v1\nkind: Thing\nmetadata:\n  name: a\nspec: {spec}\n---\n{config}");
    let chart = "apiVersion: v2\nname: a\nversion: 1.0.0\n";
    let sandbox = Sandbox::with(&[("Chart.yaml", chart), ("templates/a.yaml", &object.replace("HOST", &web.host))]);
    let run = run(&sandbox, &format!("PATTERN_ALLOW_HOSTS={} template . --pin-images", web.host));
    Run { stdout: String::from_utf8(run.stdout).unwrap().replace(&web.host, "HOST").into(), ..run }
}

/// The one object's `spec` and annotation.
fn pinned(spec: &str, config: &str) -> (Value, Value) {
    let object: Value = serde_yaml::from_str(&pin(&registry(), spec, config).output()).unwrap();
    let annotation = object["metadata"]["annotations"]["kbld.k14s.io/images"].as_str();
    (object["spec"].clone(), serde_yaml::from_str(annotation.unwrap_or("absent")).unwrap())
}

#[test]
fn the_output_has_kblds_form() {
    let output =
        pin(&registry(), "{z: [{image: 'HOST/b:1.27'}, {image: 'HOST/b:1.27'}], image: {image: HOST/a}}", "").output();
    let (a, b) = (digest("latest"), digest("1.27"));
    let expected = format!(
        "---
apiVersion: v1
kind: Thing
metadata:
  annotations:
    kbld.k14s.io/images: |
      - origins:
        - resolved:
            tag: latest
            url: HOST/a
        url: HOST/a@{a}
      - origins:
        - resolved:
            tag: \"1.27\"
            url: HOST/b:1.27
        url: HOST/b@{b}
  name: a
spec:
  image:
    image: HOST/a@{a}
  z:
  - image: HOST/b@{b}
  - image: HOST/b@{b}
"
    );
    assert_eq!(output, expected);
}

#[test]
fn a_digest_is_only_completed() {
    let name = format!("index.docker.io/library/nginx@{}", digest("1"));
    assert_eq!(pinned(&format!("{{image: 'nginx:1@{}'}}", digest("1")), ""), (json!({"image": name}), Value::Null));
    assert_eq!(pinned("{image: 5, text: 'image: a'}", "").1, "absent");
}

#[test]
fn search_rules_come_before_the_default() {
    let rules = "keys: [sidecar]
searchRules:
- {keyMatcher: {path: [spec, list, {allIndexes: true}]}}
- {valueMatcher: {imageRepo: HOST/any}}
- {keyMatcher: {path: [spec, image]}, updateStrategy: {none: {}}}
- {keyMatcher: {name: json}, updateStrategy: {json: {searchRules: [{keyMatcher: {name: x}}]}}}
- {keyMatcher: {name: yaml}, updateStrategy: {yaml: {searchRules: [{keyMatcher: {name: x}}]}}}
";
    let spec = r#"{sidecar: HOST/a, list: [HOST/a], deep: {list: [kept]}, b: 'HOST/any:latest', image: a cat,
  json: '{"x": "HOST/a", "image": "kept"}', yaml: "x: HOST/a\n"}"#;
    let [a, any] = ["a", "any"].map(|name| format!("HOST/{name}@{}", digest("latest")));
    let expected = json!({"sidecar": a, "list": [a], "deep": {"list": ["kept"]}, "b": any, "image": "a cat",
        "json": format!(r#"{{"image":"kept","x":"{a}"}}"#), "yaml": format!("---\nx: {a}\n")});
    assert_eq!(pinned(spec, &format!("{CONFIG}{rules}")).0, expected);
}

#[test]
fn the_first_override_that_matches_decides() {
    let overrides = "overrides:
- {image: 'a:1', newImage: 'as/it:is', preresolved: true}
- {imageRepo: a, newImage: 'HOST/new:2'}
- {image: b, newImage: HOST/b, tagSelection: {semver: {constraints: '>=1.0.0 <2.0.0'}}}
";
    let (spec, annotation) = pinned("[{image: 'a:1'}, {image: 'a:9'}, {image: b}]", &format!("{CONFIG}{overrides}"));
    let (new, b) = (format!("HOST/new@{}", digest("2")), format!("HOST/b@{}", digest("1.10.0")));
    assert_eq!(spec, json!([{"image": "as/it:is"}, {"image": new}, {"image": b}]));
    assert_eq!(annotation[0], json!({"origins": [{"resolved": {"tag": "1.10.0", "url": "HOST/b:1.10.0"}}], "url": b}));
    assert_eq!(annotation[2], json!({"origins": [{"preresolved": {"url": "as/it:is"}}], "url": "as/it:is"}));
}

#[test]
fn an_images_lock_is_obeyed() {
    let lock = "apiVersion: imgpkg.carvel.dev/v1alpha1\nkind: ImagesLock\nimages:
- {image: locked, annotations: {kbld.carvel.dev/id: a, kbld.carvel.dev/origins: '- resolved: {url: a}'}}\n";
    let origins = json!([{"resolved": {"url": "a"}}, {"preresolved": {"url": "locked"}}]);
    assert_eq!(
        pinned("{image: a}", lock),
        (json!({"image": "locked"}), json!([{"origins": origins, "url": "locked"}]))
    );
}

#[test]
fn what_cannot_be_pinned_fails_the_render() {
    let web = registry();
    pin(&web, "[{image: 'HOST/a:absent'}, {image: a cat}]", "").refused(&["a:absent` of Thing `a`", "404", "`a cat`"]);
    pin(&web, "{image: a}", &format!("{CONFIG}sources: [{{image: a, path: .}}]")).refused(&["not built here"]);
    pin(&web, "{}", &format!("{CONFIG}overrides: [{{image: a}}]")).refused(&["needs `newImage`"]);
    pin(&web, "{}", &format!("{CONFIG}searchRules: [{{}}]")).refused(&["needs `keyMatcher` or `valueMatcher`"]);
}
