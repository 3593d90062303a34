//! A lively cluster with `valet-web` on it, and ways to read its pages.

use std::sync::LazyLock;

use serde_json::json;
use valet_tests::{Cluster, Options, Program, Reply, demo_nodes};

/// Tests add what they need under names of their own, and change nothing that is there.
pub static SITE: LazyLock<Site> = LazyLock::new(Site::start);

pub struct Site {
    pub web: Program,
    pub cluster: Cluster,
    /// The token of someone with the role valet-reader.
    pub reader: String,
}

impl Site {
    pub fn start() -> Self {
        let cluster = Options::new().kubelets().values(json!({"web": {"enabled": true}})).start();
        cluster.create_all(demo_nodes());
        cluster.kubectl(&["apply", "-f", "examples/quickstart.yaml"]).success();
        cluster.kubectl(&["wait", "--for=condition=Ready", "nag/workloads", "--timeout=2m"]).success();
        cluster.liven_up();
        cluster.kubectl(&["create", "serviceaccount", "reader"]).success();
        cluster
            .kubectl(&[
                "create",
                "clusterrolebinding",
                "reader",
                "--clusterrole=valet-reader",
                "--serviceaccount=default:reader",
            ])
            .success();
        Self { web: cluster.start_web(), reader: cluster.token_of("default", "reader"), cluster }
    }

    /// The token of a new account that has the role `view` in this namespace only.
    pub fn viewer_of(&self, namespace: &str, name: &str) -> String {
        let account = format!("--serviceaccount={namespace}:{name}");
        self.cluster.kubectl(&["create", "serviceaccount", name, "-n", namespace]).success();
        self.cluster
            .kubectl(&["create", "rolebinding", name, "-n", namespace, "--clusterrole=view", &account])
            .success();
        let viewer = self.cluster.as_service_account(namespace, name);
        self.cluster.eventually("the role is in force", || viewer.kubectl(&["get", "pods", "-n", namespace]).code == 0);
        self.cluster.token_of(namespace, name)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.web.port())
    }

    pub fn get(&self, token: &str, path: &str) -> Reply {
        self.web.http().send_with("GET", path, &[("authorization", &format!("Bearer {token}"))], "").unwrap()
    }

    pub fn preview(&self, token: &str, yaml: &str) -> Reply {
        let headers =
            [("authorization", &*format!("Bearer {token}")), ("content-type", "application/x-www-form-urlencoded")];
        let encoded: String = yaml.bytes().map(|byte| format!("%{byte:02x}")).collect();
        self.web.http().send_with("POST", "/plan", &headers, format!("yaml={encoded}")).unwrap()
    }

    /// Every page that links lead to from these, with its path.
    pub fn crawl(&self, token: &str, start: &[&str]) -> Vec<(String, Reply)> {
        let (mut paths, mut pages) = (Vec::from_iter(start.iter().map(|path| path.to_string())), Vec::new());
        while let Some(path) = paths.get(pages.len()).cloned() {
            let page = self.get(token, &path);
            for link in page.body.split("href=\"").skip(1).filter_map(|rest| rest.split('"').next()) {
                let link = link.replace("&#38;", "&");
                paths.extend(Some(link).filter(|link| link.starts_with('/') && !paths.contains(link)));
            }
            pages.push((path, page));
        }
        pages
    }
}

/// What a page says, with one space for any run of tags and spaces.
pub fn words(html: &str) -> String {
    let texts = html.split('<').filter_map(|part| Some(part.split_once('>')?.1));
    Vec::from_iter(texts.flat_map(str::split_whitespace)).join(" ").replace("&#39;", "'")
}
