//! Headless Chromium, driven over the DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --remote-debugging-pipe \
    --window-size=1280,900";

pub struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    /// What the browser has announced, such as errors and requests.
    pub events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn open(page: &Path) -> Option<Self> {
        let (chromium, profile) =
            (super::tool("TALLY_CHROMIUM", "chromium")?, TempDir::new().unwrap());
        let mut command = Command::new("sh");
        command
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .arg(chromium);
        command.args(FLAGS.split(' ')).arg(format!("--user-data-dir={}", profile.path().display()));
        // Chromium's sandbox does not work for root.
        command.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser =
            Self { child, replies, session: None, events: Vec::new(), _profile: profile };

        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        tally_tests::wait_until("the page loads", || {
            browser.evaluate("location.protocol + document.readyState") == "file:complete"
        });
        Some(browser)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let request =
            json!({"id": 1, "method": method, "params": params, "sessionId": self.session});
        let request = format!("{}\0", super::with(request, json!({})));
        self.child.stdin.as_mut().unwrap().write_all(request.as_bytes()).unwrap();
        loop {
            let mut message = Vec::new();
            self.replies.read_until(0, &mut message).unwrap();
            assert_eq!(message.pop(), Some(0), "the browser ended");
            let mut message: Value = serde_json::from_slice(&message).unwrap();
            if message["id"] == 1 {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// The value of some JavaScript, awaited.
    pub fn evaluate(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{script}: {reply}");
        reply["result"]["value"].take()
    }

    /// The visible text of an element, once the page has been drawn again.
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.evaluate(&format!(
            "new Promise(requestAnimationFrame).then(() => document.querySelector('{selector}'))
                .then((node) => node.hidden ? '' : node.innerText)"
        ));
        text.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// A mouse event at a fraction of an element's width, some pixels below its top.
    pub fn mouse(&mut self, kind: &str, selector: &str, (across, down): (f64, u32), more: Value) {
        let place = self.evaluate(&format!(
            "((box) => ({{x: box.x + box.width * {across}, y: box.y + {down}}}))
                (document.querySelector('{selector}').getBoundingClientRect())"
        ));
        let event = super::with(place, super::with(more, json!({"type": kind})));
        self.call("Input.dispatchMouseEvent", event);
    }

    /// The tooltip at a place.
    pub fn hover(&mut self, selector: &str, place: (f64, u32)) -> String {
        self.mouse("mouseMoved", selector, place, json!({}));
        self.text("#tip")
    }

    pub fn drag(&mut self, selector: &str, from: (f64, u32), to: (f64, u32)) {
        for (kind, place) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
            self.mouse(kind, selector, place, json!({"button": "left", "clickCount": 1}));
        }
    }

    pub fn click(&mut self, selector: &str, place: (f64, u32)) {
        self.drag(selector, place, place);
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe closes.
    fn drop(&mut self) {
        self.child.wait().unwrap();
    }
}
