//! The patches in values files.

use serde_json::{Value, json};

use crate::render::{items, small_pattern};
use crate::sandbox::Sandbox;

/// Layers above the hub's file, in order.
const LAYERS: [&str; 2] = ["values-None.yaml", "values-None-hub.yaml"];

/// A pattern whose application `web` has these patches, a text for each layer.
fn with_own(patches: &[&str]) -> Sandbox {
    let sandbox = small_pattern();
    for (layer, patches) in LAYERS.iter().zip(patches) {
        let indented = patches.replace('\n', "\n        ");
        sandbox.write(layer, format!("clusterGroup:\n  applications:\n    web:\n      patches:\n        {indented}\n"));
    }
    sandbox
}

#[track_caller]
fn data(sandbox: &Sandbox, application: &str) -> Value {
    items(sandbox, &format!("--app {application}"))[0]["data"].clone()
}

#[test]
fn a_patch_is_a_map_a_list_of_operations_a_text_or_a_file() {
    let forms = [
        "one: {target: {kind: ConfigMap}, patch: {data: {size: large}}}",
        "one: {target: {kind: ConfigMap}, patch: [{op: add, path: /data/size, value: large}]}",
        "one: {patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {size: large}}'}",
        "one: {path: patches/size.yaml}",
        "- {path: patches/size.yaml}",
    ];
    for form in forms {
        let sandbox = with_own(&[form]);
        sandbox.write(
            "patches/size.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {size: large}\n",
        );
        assert_eq!(data(&sandbox, "web"), json!({"colour": "grey", "size": "large"}), "{form}");
        assert_eq!(data(&sandbox, "api"), json!({"colour": "grey"}), "{form}");
    }
}

#[test]
fn a_later_layer_changes_or_removes_a_patch_and_the_order_stays() {
    let first = "zebra: {target: {name: web}, patch: {data: {a: zebra, b: zebra}}}\n\
                 middle: {target: {name: web}, patch: {data: {c: middle}}}\n\
                 apple: {target: {name: web}, patch: {data: {a: apple}}}";
    let sandbox = with_own(&[first, "middle: null\nzebra: {patch: {data: {b: changed}}}"]);
    assert_eq!(data(&sandbox, "web"), json!({"colour": "grey", "a": "apple", "b": "changed"}));
}

#[test]
fn shared_patches_come_first_and_reach_the_applications_that_they_name() {
    let sandbox = with_own(&["own: {target: {name: web}, patch: {data: {by: own}}}"]);
    let shared = "pattern:\n  patches:\n    all: {target: {kind: ConfigMap}, patch: {data: {by: all}}}\n    \
                  some: {apps: ['a*'], target: {kind: ConfigMap}, patch: {data: {some: 'yes'}}}\n    \
                  none: {target: {kind: Absent}, patch: {data: {never: 'yes'}}}\n";
    sandbox.write(LAYERS[1], shared);
    assert_eq!(data(&sandbox, "web"), json!({"colour": "grey", "by": "own"}));
    assert_eq!(data(&sandbox, "api"), json!({"colour": "grey", "by": "all", "some": "yes"}));
}

#[test]
fn values_in_a_patch_keep_their_type() {
    let sandbox = with_own(&["one: {target: {name: web}, patch: {extra: {a: 1000000, b: 'no', c: '1.10', d: 1.5}}}"]);
    assert_eq!(items(&sandbox, "--app web")[0]["extra"], json!({"a": 1_000_000, "b": "no", "c": "1.10", "d": 1.5}));
}

#[test]
fn a_large_number_in_an_operation_stays_an_integer() {
    let sandbox = with_own(&["one: {target: {name: web}, patch: [{op: add, path: /extra, value: 30000000}]}"]);
    assert!(sandbox.run("render --app web").output().contains("extra: 30000000\n"));
}

#[test]
fn a_patch_can_delete_an_object() {
    let sandbox = with_own(&["drop: {target: {kind: Secret}, patch: {$patch: delete}}"]);
    sandbox.write("charts/web/templates/secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n");
    assert_eq!(items(&sandbox, "--app api").len(), 2);
    assert_eq!(items(&sandbox, "--app web").len(), 1);
}

#[test]
fn an_own_patch_must_match_unless_it_is_optional() {
    let patch = "typo: {target: {kind: ConfigMap, name: wbe}, patch: {data: {a: b}}}";
    with_own(&[patch]).run("render").refused(&["`typo`", "values-None.yaml:5", "ConfigMap", "web", "optional: true"]);
    assert_eq!(data(&with_own(&[patch, "typo: {optional: true}"]), "web"), json!({"colour": "grey"}));
}

#[test]
fn a_patch_that_cannot_apply_names_itself_its_line_its_object_and_its_path() {
    let sandbox = with_own(&["gone: {target: {kind: ConfigMap}, patch: [{op: remove, path: /data/absent}]}"]);
    sandbox.run("render").refused(&["`gone`", "values-None.yaml:5", "ConfigMap", "/data/absent"]);
    with_own(&["out: {path: ../elsewhere.yaml}"]).run("render").refused(&["`out`", "outside the repository"]);
    with_own(&["typo: {pacth: {a: b}}"]).run("render").refused(&["pacth"]);
}
