//! The commands in the READMEs of `examples/pin-images` and `examples/dynamic-objects`.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::objects;
use crate::sandbox::{Sandbox, project, run};

/// What each `sh` block prints, run from the project's root. Only loopback may be contacted.
fn outputs(example: &str) -> Vec<String> {
    let readme = std::fs::read_to_string(project(&format!("examples/{example}/README.md"))).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_pattern")).parent().unwrap().display();
    let (path, cache) = (format!("{programs}:{}", std::env::var("PATH").unwrap()), Sandbox::new());
    let output = |block: &str| {
        let mut shell = Command::new("sh");
        shell.current_dir(project("")).env("PATH", &path).env("PATTERN_CACHE_DIR", cache.path());
        run(shell.env("PATTERN_ALLOW_HOSTS", "127.0.0.1"), ["-ec", block.split("```").next().unwrap()]).output()
    };
    readme.split("```sh\n").skip(1).map(output).collect()
}

#[test]
fn the_laptop_and_the_sidecar_pin_images_from_the_lock() {
    let [rendered, checked, generated] = &outputs("pin-images")[..] else { panic!("the README has changed") };
    let spec = &objects(rendered)[0]["spec"];
    assert_eq!(spec["replicas"], 3);
    let pinned = format!("registry.example.com/shop/web@sha256:{}", "1".repeat(64));
    assert_eq!(spec["template"]["spec"]["containers"][0]["image"], pinned);
    assert_eq!((objects(rendered), checked.as_str()), (objects(generated), ""));
}

#[test]
fn the_service_and_the_template_give_the_same_objects() {
    let [served, templated] = &outputs("dynamic-objects")[..] else { panic!("the README has changed") };
    assert_eq!(objects(served), objects(templated));
    assert_eq!(objects(served)[1]["data"], json!({"plan": "silver", "seats": "40"}));
}
