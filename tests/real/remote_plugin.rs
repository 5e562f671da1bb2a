//! Remote charts, pinned images and objects from a service, through a real Argo CD.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{Server, tool_in};
use crate::remote::lock::{chart, write_group};
use crate::remote::{publish, run, with_charts};
use crate::sandbox::{self, Run, Sandbox, objects, project};
use crate::web::{Ending, Reply, Web};

/// What Argo CD makes of an Application in the sandbox's repository, with a sidecar that has these flags.
fn generate(repository: &Path, application: &Value, flags: &[&str], allowed_hosts: &str) -> Run {
    let (source, sidecar) = (&application["spec"]["source"], Sandbox::new());
    let command = json!({"command": [env!("CARGO_BIN_EXE_pattern"), "cmp", "generate"], "args": flags});
    let plugin = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ConfigManagementPlugin",
        "metadata": {"name": source["plugin"]["name"]}, "spec": {"generate": command}});
    sidecar.write("plugin.yaml", plugin.to_string());
    let mut script = Command::new(project(".ci/argocd-generate"));
    script.env("PATTERN_ALLOW_HOSTS", allowed_hosts).env("PATTERN_CACHE_DIR", sidecar.path());
    script.arg("--plugin-config").arg(sidecar.path().join("plugin.yaml")).arg("--repo").arg(repository);
    let source = json!({"path": source["path"], "plugin": source["plugin"]}).to_string();
    let [name, namespace] = ["/metadata/name", "/spec/destination/namespace"]
        .map(|path| application.pointer(path).unwrap().as_str().unwrap());
    sandbox::run(&mut script, ["--source", &source, "--app", name, "--namespace", namespace])
}

fn generated_objects(run: &Run) -> Vec<Value> {
    run.output().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn example(file: &str) -> Value {
    objects(&std::fs::read_to_string(project(&format!("examples/{file}"))).unwrap()).remove(0)
}

#[test]
#[ignore = "needs Argo CD"]
fn a_remote_chart_reaches_the_cluster_at_its_locked_version() {
    let sandbox = with_charts(&["1.0.0"]);
    let web = Web::serving(sandbox.path().join("repository"));
    write_group(&sandbox, "hub", &[("one", chart(&web, "1.*"))]);
    run(&sandbox, "lock").output();
    publish(&sandbox, &["1.0.0", "1.1.0"]);
    let all = run(&sandbox, "render --cluster hub").objects();
    let [.., application, object] = &all[..] else { panic!("{all:?}") };
    assert_eq!(object["metadata"]["name"], "app-1.0.0");
    assert_eq!(generated_objects(&generate(sandbox.path(), application, &[], &web.host)), std::slice::from_ref(object));
    generate(sandbox.path(), application, &[], "").refused(&["PATTERN_ALLOW_HOSTS"]);
}

#[test]
#[ignore = "needs Argo CD, docker-registry and crane"]
fn the_example_gets_cranes_digests_with_no_registry() {
    let (server, sandbox) = (Server::start("registry"), Sandbox::with(&[("file", "text")]));
    let host = server.variable("REGISTRY").to_owned();
    tool_in(&sandbox, &format!("cp -r {} web", project("examples/pin-images").display()));
    let digests = [("web:1.4.2", "file"), ("proxy:stable", "web")].map(|(image, content)| {
        tool_in(&sandbox, &format!("tar -cf layer.tar {content}"));
        tool_in(&sandbox, &format!("crane append --oci-empty-base -f layer.tar -t {host}/shop/{image}"));
        tool_in(&sandbox, &format!("crane digest {host}/shop/{image}"))
    });
    let flags = "--application web/application.yaml --fact repoURL=https://git.example.com/shop/web";
    let mirror = format!("--mirror registry.example.com=oci://{host}");
    run(&sandbox, &format!("PATTERN_ALLOW_HOSTS={host} lock web {flags} {mirror} --update")).output();
    drop(server);
    let deployed = generate(&sandbox.path().join("web"), &example("pin-images/application.yaml"), &[], "");
    let containers = &generated_objects(&deployed)[0]["spec"]["template"]["spec"]["containers"];
    for (position, (name, digest)) in ["web", "proxy"].iter().zip(digests).enumerate() {
        assert_eq!(containers[position]["image"], format!("registry.example.com/shop/{name}@{}", digest.trim()));
    }
}

#[test]
#[ignore = "needs Argo CD"]
fn a_service_gives_the_objects_of_the_template_or_fails_the_render() {
    let folder = project("examples/dynamic-objects");
    let templated = generate(&folder, &example("dynamic-objects/from-template.yaml"), &[], "");
    assert_eq!(generated_objects(&templated).len(), 2);
    let body = templated.output();
    let web = Web::start(move |request| match &*request.path {
        "/whole/billing" => Reply::ok(body.clone()),
        _ => Reply::ok(body.clone()).ending(Ending::CutOff),
    });
    let application = example("dynamic-objects/from-service.yaml");
    let served =
        |path: &str| generate(&folder, &application, &["--url", &format!("{}/{path}/${{SERVICE}}", web.url)], "");
    assert_eq!(generated_objects(&served("whole")), generated_objects(&templated));
    served("half").refused(&["was cut off"]);
}
