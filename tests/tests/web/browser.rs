//! Headless Chromium, driven over WebDriver. With `VALET_SCREENSHOTS=FOLDER`, the tests save what they see.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use valet_tests::{Cluster, Endpoint, Program, text};

pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Browser<'a> {
    cluster: &'a Cluster,
    driver: Endpoint,
    session: String,
    _program: Program,
}

impl<'a> Browser<'a> {
    pub fn start(cluster: &'a Cluster) -> Self {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::split_paths(&folders).map(|it| it.join("chromedriver")).find(|it| it.is_file());
        let path = path.expect("these tests need Chromium and its chromedriver on the PATH");
        let port = cluster.sandbox().port();
        let program = Program::start(
            cluster.sandbox(),
            &format!("chromedriver-{port}"),
            path,
            vec![format!("--port={port}")],
            None,
            Some(port),
        );
        let driver = program.http();
        program.wait_until("listens", || driver.get("/status"));
        let profile = format!("--user-data-dir={}", cluster.dir().join(format!("chromium-{port}")).display());
        let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --no-proxy-server --hide-scrollbars";
        let as_root = nix::unistd::geteuid().is_root().then_some("--no-sandbox");
        let args = Vec::from_iter(quiet.split_whitespace().chain(as_root).chain([&*profile]));
        let wanted = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let answer = driver.post("/session", json!({"capabilities": {"alwaysMatch": wanted}}).to_string()).unwrap();
        assert_eq!(answer.code, 200, "{}", answer.body);
        let session = text(&serde_json::from_str::<Value>(&answer.body).unwrap()["value"]["sessionId"]).to_owned();
        let browser = Self { cluster, driver, session, _program: program };
        browser.resize(1280, 900);
        browser
    }

    fn try_call(&self, path: &str, body: Value) -> Result<Value, String> {
        let answer = self.driver.post(&format!("/session/{}/{path}", self.session), body.to_string()).unwrap();
        if answer.code == 200 {
            Ok(serde_json::from_str::<Value>(&answer.body).unwrap()["value"].take())
        } else {
            Err(answer.body)
        }
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, body).unwrap()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    pub fn open(&self, url: &str) {
        self.call("url", json!({"url": url}));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Waits until the element shows this text.
    #[track_caller]
    pub fn sees_in(&self, selector: &str, wanted: &str) {
        let script = json!({"script": "return document.querySelector(arguments[0])?.innerText", "args": [selector]});
        self.cluster.eventually(&format!("the page shows {wanted:?}"), || {
            let shown =
                Vec::from_iter(text(&self.try_call("execute/sync", script.clone())?).split_whitespace()).join(" ");
            if shown.contains(wanted) { Ok(()) } else { Err(shown) }
        });
    }

    #[track_caller]
    pub fn sees(&self, wanted: &str) {
        self.sees_in("body", wanted);
    }

    fn act(&self, using: &str, value: &str, action: &str, body: Value) {
        self.cluster.eventually(&format!("{value} takes a {action}"), || {
            let found = self.try_call("element", json!({"using": using, "value": value}))?;
            self.try_call(&format!("element/{}/{action}", text(&found[ELEMENT])), body.clone())
        });
    }

    pub fn follow(&self, link: &str) {
        self.act("link text", link, "click", json!({}));
    }

    pub fn click(&self, selector: &str) {
        self.act("css selector", selector, "click", json!({}));
    }

    /// In place of what the field holds.
    pub fn fill(&self, selector: &str, text: &str) {
        self.act("css selector", selector, "clear", json!({}));
        self.act("css selector", selector, "value", json!({"text": text}));
    }

    /// Wherever the focus is.
    pub fn press(&self, keys: &str) {
        let presses = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.call("actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(presses)}]}));
    }

    /// Its value, though scripts may not read it.
    pub fn cookie(&self, name: &str) -> String {
        let all = self.devtools("Network.getCookies", json!({}))["cookies"].take();
        text(&all.as_array().unwrap().iter().find(|cookie| cookie["name"] == name).unwrap()["value"]).to_owned()
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    pub fn prefer(&self, scheme: &str) {
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    /// Errors of scripts and breaches of the content security policy, since the last call.
    pub fn errors(&self) -> Vec<String> {
        let log = self.call("se/log", json!({"type": "browser"}));
        log.as_array()
            .unwrap()
            .iter()
            .filter(|it| it["source"] != "network")
            .map(|it| text(&it["message"]).to_owned())
            .collect()
    }

    pub fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("VALET_SCREENSHOTS") else { return };
        let size = self.evaluate("[innerWidth, document.body.offsetHeight]");
        let clip = json!({"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1});
        let picture = self.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true, "clip": clip}));
        let path = std::path::Path::new(&folder).join(format!("{name}.png"));
        std::fs::write(path, BASE64_STANDARD.decode(text(&picture["data"])).unwrap()).unwrap();
    }
}

impl Drop for Browser<'_> {
    fn drop(&mut self) {
        let _ = self.driver.send("DELETE", &format!("/session/{}", self.session), "application/json", "");
    }
}
