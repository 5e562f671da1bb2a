//! Headless Chromium, driven through the DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Chromium talks on descriptors 3 and 4, and starts as root only without its sandbox.
const START: &str = r#"[ "$(id -u)" = 0 ] && as_root=--no-sandbox
exec chromium --headless $as_root --disable-gpu --disable-quic --no-first-run --disable-background-networking \
  --disable-component-update --disable-sync --window-size=1200,900 --user-data-dir="$0" --remote-debugging-pipe \
  3<&0 4>&1 </dev/null >/dev/null 2>&1"#;

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    events: Vec<Value>,
    _profile: Sandbox,
}

impl Browser {
    pub fn open(file: &Path) -> Browser {
        let profile = Sandbox::new();
        let mut shell = Command::new("sh");
        shell.args(["-c", START]).arg(profile.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = shell.spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser =
            Browser { process, replies, session: Value::Null, calls: 0, events: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take();
        for domain in ["Page", "Log", "Runtime"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.events.clear();
        browser.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        while !browser.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            let event = browser.receive();
            browser.events.push(event);
        }
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        assert_eq!(message.pop(), Some(0), "chromium did not start, or has ended; see `.ci/install-tools`");
        serde_json::from_slice(&message).unwrap()
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": parameters});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{request}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// The value of a JavaScript expression, once it has settled.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut reply = self
            .call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true, "awaitPromise": true}));
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// The text of each element that matches and can be seen.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        serde_json::from_value(
            self.evaluate(&format!("{all}.filter(e => e.checkVisibility()).map(e => e.textContent)")),
        )
        .unwrap()
    }

    /// With the mouse, so that it fails if something covers the element.
    pub fn click(&mut self, selector: &str) {
        let element = format!("document.querySelector({selector:?})");
        let area = self.evaluate(&format!(
            "{element}.scrollIntoView({{block: 'center'}}), {element}.getClientRects()[0].toJSON()"
        ));
        let [x, y] = [["left", "right"], ["top", "bottom"]]
            .map(|edges| edges.iter().map(|edge| area[edge].as_f64().unwrap() / 2.0).sum::<f64>());
        for step in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": step, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }

    /// Clicks a link within the page, and waits until the page has heard of it.
    pub fn follow(&mut self, selector: &str) {
        self.evaluate("void (window.followed = new Promise((done, fail) => { onhashchange = () => done(); setTimeout(fail, 30000) }))");
        self.click(selector);
        self.evaluate("followed");
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Exceptions, and whatever the page's policy refused to run or load.
    pub fn complaints(&self) -> Vec<&Value> {
        self.events
            .iter()
            .filter(|event| event["method"] == "Runtime.exceptionThrown" || event["method"] == "Log.entryAdded")
            .collect()
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe does.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        _ = std::io::copy(&mut self.replies, &mut std::io::sink());
        _ = self.process.wait();
    }
}
