//! The helmfile example and secrets through a real Argo CD repo-server and plugin server.

use std::process::Command;

use serde_json::Value;

use super::argocd::script;
use super::{Server, output_of, tool_in};
use crate::sandbox::{Run, Sandbox, objects, project, run};
use crate::sops::{IN_BASE64, PASSWORD};

/// A git repository in `repo/` that holds one example.
struct Repository(Sandbox);

impl Repository {
    fn of(example: &str) -> Repository {
        let sandbox = Sandbox::new();
        sandbox.write("plugin.yaml", sandbox.run("cmp install --for plugin").output());
        output_of(Command::new("cp").arg("-R").arg(project("examples").join(example)), [sandbox.path().join("repo")]);
        tool_in(&sandbox, "git init -q repo");
        tool_in(&sandbox, "git -C repo add .");
        tool_in(&sandbox, "git -C repo -c user.name=test -c user.email=test@example.com commit -qm example");
        Repository(sandbox)
    }

    /// `sidecar` holds the variables of the plugin's process.
    fn generate(&self, sidecar: &[(&str, &str)], flags: &str) -> Run {
        let line = format!("--plugin-config plugin.yaml --plugin-name pattern --repo repo --app shop {flags}");
        run(script("argocd-generate", &self.0).envs(sidecar.iter().copied()), shlex::split(&line).unwrap())
    }
}

/// Without the marks by which Argo CD tracks them.
fn generated(run: &Run) -> Vec<Value> {
    let read = |line: &str| {
        let mut object: Value = serde_json::from_str(line).unwrap();
        let metadata = object["metadata"].as_object_mut().unwrap();
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove("argocd.argoproj.io/tracking-id");
        }
        metadata.retain(|_, value| !value.as_object().is_some_and(|map| map.is_empty()));
        object
    };
    run.output().lines().map(read).collect()
}

fn sorted(mut objects: Vec<Value>) -> Vec<Value> {
    objects.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]["name"]));
    objects
}

#[test]
#[ignore = "needs argocd, helmfile, helm and kustomize"]
fn argo_cd_gets_the_objects_of_helmfile_for_an_environment_and_for_one_release() {
    let repository = Repository::of("helmfile");
    let commit = tool_in(&repository.0, "git -C repo rev-parse HEAD").trim().to_owned();
    for (entry, selector, count) in [("", "", 6), ("--env HELMFILE_RELEASE_NAME=api", "-l name=api", 2)] {
        let ours = generated(&repository.generate(&[], &format!("--env HELMFILE_ENVIRONMENT=production {entry}")));
        let variables = format!("HELMFILE_UPGRADE_NOTICE_DISABLED=1 ARGOCD_APP_REVISION={commit}");
        let flags = format!("-f repo/helmfile.yaml.gotmpl -e production {selector} --skip-deps");
        let real =
            tool_in(&repository.0, &format!("env {variables} helmfile {flags} template --include-crds --skip-tests"));
        assert!(real.contains(&format!(":{}", &commit[..7])), "{real}");
        assert_eq!(ours.len(), count);
        assert_eq!(sorted(ours), sorted(objects(&real)));
    }
}

#[test]
#[ignore = "needs argocd and vault"]
fn only_the_sidecar_says_where_secrets_come_from() {
    let (repository, vault) = (Repository::of("secrets"), Server::start("vault"));
    output_of(&mut vault.tool("vault"), ["kv", "put", "secret/shop/database", &format!("password={PASSWORD}")]);
    let key = project("examples/secrets/example-key.txt");
    let (address, token) = (vault.variable("VAULT_ADDR"), vault.variable("VAULT_TOKEN"));
    let sidecar = [
        ("SOPS_AGE_KEY_FILE", key.to_str().unwrap()),
        ("AVP_TYPE", "vault"),
        ("VAULT_ADDR", address),
        ("VAULT_TOKEN", token),
    ];
    let with = |file: &str, flags: &str| {
        format!(r#"--path chart --parameters '[{{"name": "valueFiles", "array": ["/{file}"]}}]' {flags}"#)
    };
    for file in ["secrets.yaml", "from-vault.yaml"] {
        let run = repository.generate(&sidecar, &with(file, "--env VAULT_TOKEN=wrong --env AVP_TYPE="));
        assert_eq!(generated(&run)[0]["data"]["password"], IN_BASE64);
    }
    let narrowed = [&sidecar[..], &[("AVP_PATH_VALIDATION", "^secret/data/team/")]].concat();
    repository
        .generate(&narrowed, &with("from-vault.yaml", "--env AVP_PATH_VALIDATION=."))
        .refused(&["is not allowed"]);
}
