//! `pattern lsp`, spoken to as an editor would. `real/editor.rs` does the same with Neovim.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::diff::{GLOBAL, assert_holds, shop};
use crate::sandbox::{Sandbox, command};

const HUB: &str = "values/values-hub.yaml";
const DEPLOYMENT: &str = "charts/storefront/templates/deployment.yaml";

struct Editor {
    sandbox: Sandbox,
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Editor {
    fn start(sandbox: Sandbox, flags: &[&str]) -> Editor {
        let mut program = command(sandbox.path());
        let mut server = program.arg("lsp").args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut editor = Editor { sandbox, server, replies };
        let answer = editor.request("initialize", json!({"capabilities": {}, "rootUri": editor.uri("")}));
        assert_eq!(answer["result"]["capabilities"]["hoverProvider"], true);
        editor.send(json!({"method": "initialized", "params": {}}));
        editor
    }

    fn uri(&self, path: &str) -> String {
        let folder = crate::sandbox::slashed(&dunce::canonicalize(self.sandbox.path()).unwrap());
        format!("file:///{}/{path}", folder.trim_start_matches('/').replace(':', "%3A"))
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let text = message.to_string();
        write!(self.server.stdin.as_mut().unwrap(), "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
    }

    fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let head: Vec<String> =
                self.replies.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = head.first().expect("the server has ended").strip_prefix("Content-Length: ").unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            self.replies.read_exact(&mut body).unwrap();
            let message = serde_json::from_slice(&body).unwrap();
            if is_wanted(&message) {
                return message;
            }
        }
    }

    fn request(&mut self, method: &str, parameters: Value) -> Value {
        self.send(json!({"id": 1, "method": method, "params": parameters}));
        self.wait_for(|message| message["id"] == 1)
    }

    /// Gives a file another text without saving it, and returns its findings as `LINE RULE MESSAGE`.
    fn type_in(&mut self, path: &str, text: &str) -> Vec<String> {
        let uri = self.uri(path);
        let change = json!({"textDocument": {"uri": uri}, "contentChanges": [{"text": text}]});
        self.send(json!({"method": "textDocument/didChange", "params": change}));
        let published = self.wait_for(|message| message["params"]["uri"] == uri);
        let finding = |one: &Value| {
            let line = one["range"]["start"]["line"].as_u64().unwrap() + 1;
            format!("{line} {} {}", one["code"].as_str().unwrap(), one["message"].as_str().unwrap())
        };
        published["params"]["diagnostics"].as_array().unwrap().iter().map(finding).collect()
    }

    /// Asks at the `‸` in a text that stands for `old` in a file.
    fn ask(&mut self, question: &str, path: &str, old: &str, marked: &str) -> Value {
        let text = self.sandbox.read(path).replace(old, marked);
        let before = text.split_once('‸').unwrap().0;
        let position =
            json!({"line": before.matches('\n').count(), "character": before.rsplit('\n').next().unwrap().len()});
        self.type_in(path, &text.replace('‸', ""));
        let parameters = json!({"textDocument": {"uri": self.uri(path)}, "position": position});
        self.request(&format!("textDocument/{question}"), parameters)["result"].take()
    }

    fn lines(&self, locations: &Value) -> Vec<String> {
        let line = |one: &Value| {
            let path = one["uri"].as_str().unwrap().replace(&self.uri(""), "");
            format!("{path}:{}", one["range"]["start"]["line"].as_u64().unwrap() + 1)
        };
        locations.as_array().unwrap().iter().map(line).collect()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}

#[test]
fn findings_come_and_go_with_the_unsaved_text() {
    let mut editor = Editor::start(shop(), &[]);
    let saved = editor.sandbox.read(HUB);
    let findings = editor.type_in(HUB, &saved.replace("replicas:", "replcas:"));
    assert!(matches!(&findings[..], [only] if only.starts_with("18 ") && only.contains("replicas")), "{findings:?}");
    assert_eq!(editor.type_in(HUB, &saved), [""; 0]);
    assert_eq!(editor.sandbox.read(HUB), saved);
}

#[test]
fn it_survives_broken_yaml_and_runaway_templates() {
    let mut editor = Editor::start(shop(), &["--limit", "steps=100K"]);
    let saved = editor.sandbox.read(HUB);
    assert_eq!(editor.type_in(HUB, &saved.replace("replicas: 3", "replicas: [3")).len(), 1);
    assert!(editor.ask("hover", HUB, "replicas: 3", "rep‸licas: [3").is_null());
    assert_eq!(editor.type_in(HUB, &saved), [""; 0]);

    let endless = "{{ range until 9999 }}{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}{{ end }}";
    for runaway in [endless, "{{ define \"a\" }}{{ include \"a\" . }}{{ end }}{{ include \"a\" . }}", "{{ if"] {
        assert!(!editor.type_in(DEPLOYMENT, runaway).is_empty(), "{runaway}");
    }
    assert_eq!(editor.type_in(DEPLOYMENT, &editor.sandbox.read(DEPLOYMENT)), [""; 0]);
    assert_eq!(editor.request("textDocument/rename", json!({}))["error"]["code"], -32601);
}

#[test]
fn a_hover_tells_who_wins_where_and_what_the_key_reaches() {
    let mut editor = Editor::start(shop(), &[]);
    let hover = editor.ask("hover", GLOBAL, "version: \"2.4.1\"", "rep‸licas: 7");
    assert_holds(
        hover["contents"]["value"].as_str().unwrap(),
        &[
            "`3` from `values/values-hub.yaml:18` on `hub`",
            "`7` from `values/values-global.yaml:15` on `oslo`",
            "Deployment/storefront spec.replicas",
        ],
    );
    let hover = editor.ask("hover", "values/clusters/hub.yaml", "clusterPlatform", "cluster‸Platform");
    assert_holds(hover["contents"]["value"].as_str().unwrap(), &["\"AWS\""]);
}

#[test]
fn definitions_and_references_lead_between_values_and_templates() {
    let mut editor = Editor::start(shop(), &[]);
    let definitions = editor.ask("definition", DEPLOYMENT, "storefront.replicas", "storefront.rep‸licas");
    assert_eq!(editor.lines(&definitions), ["values/values-hub.yaml:18", "charts/storefront/values.yaml:6"]);
    let references = editor.ask("references", HUB, "replicas: 3", "rep‸licas: 3");
    assert_eq!(editor.lines(&references), [format!("{DEPLOYMENT}:8")]);
}

#[test]
fn keys_are_completed_from_the_charts_in_a_line_that_is_half_written() {
    let mut editor = Editor::start(shop(), &[]);
    let labels = |items: Value| {
        let mut labels: Vec<String> =
            items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap().into()).collect();
        labels.sort();
        labels
    };
    let keys = ["host", "ingressClass", "replicas", "version"];
    assert_eq!(labels(editor.ask("completion", HUB, "replicas: 3", "replicas: 3\n  ing‸")), keys);
    editor.type_in(HUB, &editor.sandbox.read(HUB));
    assert_eq!(labels(editor.ask("completion", DEPLOYMENT, "storefront.replicas", "storefront.‸")), keys);
}

#[test]
fn it_ends_well_when_it_is_told_to() {
    let mut editor = Editor::start(shop(), &["--stdio"]);
    assert!(editor.request("shutdown", Value::Null)["error"].is_null());
    editor.send(json!({"method": "exit"}));
    assert!(editor.server.wait().unwrap().success());
}
