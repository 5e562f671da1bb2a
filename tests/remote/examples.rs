//! The commands in the READMEs of `examples/pin-images` and `examples/dynamic-objects`.

use serde_json::json;

use crate::sandbox::{run_page, run_page_with};

#[test]
#[cfg_attr(windows, ignore = "needs /bin/sh")]
fn the_laptop_and_the_sidecar_pin_images_from_the_lock() {
    let [rendered, checked, generated] = &run_page("examples/pin-images/README.md")[..] else {
        panic!("the README has changed")
    };
    let spec = &rendered.objects()[0]["spec"];
    assert_eq!(spec["replicas"], 3);
    let pinned = format!("registry.example.com/shop/web@sha256:{}", "1".repeat(64));
    assert_eq!(spec["template"]["spec"]["containers"][0]["image"], pinned);
    assert_eq!((rendered.objects(), checked.output()), (generated.objects(), String::new()));
}

#[test]
#[cfg_attr(windows, ignore = "needs /bin/sh")]
fn the_service_and_the_template_give_the_same_objects() {
    let runs = run_page_with("examples/dynamic-objects/README.md", &std::env::var("PATH").unwrap());
    let [served, templated] = &runs[..] else { panic!("the README has changed") };
    assert_eq!(served.objects(), templated.objects());
    assert_eq!(served.objects()[1]["data"], json!({"plan": "silver", "seats": "40"}));
}
