//! A real Prometheus, configured from the chart's objects as the Prometheus operator would configure it.

use std::fs;

use serde_json::{Value, json};
use valet_tests::{Cluster, Endpoint, Program, tool, yaml};

use crate::find;

pub struct Prometheus {
    endpoint: Endpoint,
    _program: Program,
}

impl Prometheus {
    /// Scrapes the cluster's two servers by the ServiceMonitor, and its API server. Loads the PrometheusRule.
    pub fn start(cluster: &Cluster, chart: &[Value]) -> Self {
        let sandbox = cluster.sandbox();
        let rules = sandbox.write("rules.json", find(chart, "PrometheusRule", "valet")["spec"].to_string());
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [rules],
            "scrape_configs": [service_monitor_job(cluster, chart), api_server_job(cluster)],
        });
        let address = format!("127.0.0.1:{}", sandbox.port());
        let args = vec![
            format!("--config.file={}", sandbox.write("prometheus.json", config.to_string()).display()),
            format!("--storage.tsdb.path={}", sandbox.dir().join("prometheus").display()),
            format!("--web.listen-address={address}"),
        ];
        let program = Program::start(sandbox, "prometheus", tool("prometheus"), args, None, None);
        let endpoint = Endpoint::new(&format!("http://{address}"));
        program.wait_until("is ready", || endpoint.get("/-/ready").is_ok_and(|reply| reply.code == 200));
        Self { endpoint, _program: program }
    }

    /// The labels of each series that the query gives now.
    pub fn series(&self, query: &str) -> Vec<Value> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let data = self.get(&format!("query?query={encoded}"));
        data["result"].as_array().unwrap().iter().map(|sample| sample["metric"].clone()).collect()
    }

    /// The loaded alerts, each with its `query`, `annotations` and `health`.
    pub fn alerts(&self) -> Vec<Value> {
        let data = self.get("rules");
        data["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap().clone()).collect()
    }

    fn get(&self, path: &str) -> Value {
        let reply = self.endpoint.get(&format!("/api/v1/{path}")).unwrap();
        assert_eq!(reply.code, 200, "{}", reply.body);
        serde_json::from_str::<Value>(&reply.body).unwrap()["data"].take()
    }
}

/// Follows `generateServiceMonitorConfig` in the operator's pkg/prometheus/promcfg.go: it labels each target, and then
/// applies the monitor's own `relabelings`. The targets are static, since Endpoints cannot hold a loopback address.
fn service_monitor_job(cluster: &Cluster, chart: &[Value]) -> Value {
    let monitor = find(chart, "ServiceMonitor", "valet");
    assert_only_fields(&monitor["spec"], &["selector", "endpoints"]);
    let [endpoint] = &monitor["spec"]["endpoints"].as_array().unwrap()[..] else { panic!("expected one endpoint") };
    assert_only_fields(endpoint, &["port", "interval", "relabelings"]);

    let mut targets = Vec::new();
    for service in chart.iter().filter(|object| object["kind"] == "Service") {
        let (metadata, spec) = (&service["metadata"], &service["spec"]);
        let port = spec["ports"].as_array().unwrap().iter().find(|port| port["name"] == endpoint["port"]);
        let Some(port) = port.filter(|_| selects(&monitor["spec"]["selector"]["matchLabels"], metadata)) else {
            continue;
        };
        assert_eq!(port["targetPort"], "admin");
        for (name, server) in [("valet-webhook", cluster.webhook()), ("valet-controller", cluster.controller())] {
            let template = &find(chart, "Deployment", name)["spec"]["template"];
            if selects(&spec["selector"], &template["metadata"]) {
                let labels = json!({
                    "namespace": metadata["namespace"], "service": metadata["name"], "job": metadata["name"],
                    "pod": format!("{name}-0"), "container": template["spec"]["containers"][0]["name"],
                    "endpoint": endpoint["port"],
                });
                targets.push(json!({"targets": [format!("127.0.0.1:{}", server.admin_port())], "labels": labels}));
            }
        }
    }
    let relabelings = endpoint["relabelings"].as_array().cloned().unwrap_or_default();
    for relabeling in &relabelings {
        // These two have the same names in Prometheus' own configuration.
        assert_only_fields(relabeling, &["action", "regex"]);
    }
    json!({"job_name": "valet", "static_configs": targets, "relabel_configs": relabelings})
}

fn api_server_job(cluster: &Cluster) -> Value {
    let kubeconfig = yaml(&fs::read_to_string(cluster.kubeconfig()).unwrap());
    let server = kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap();
    json!({
        "job_name": "apiserver", "scheme": "https", "scrape_interval": "3s",
        "bearer_token": kubeconfig["users"][0]["user"]["token"],
        "tls_config": {"ca_file": cluster.sandbox().write("prometheus-ca.crt", cluster.authority().pem())},
        "static_configs": [{"targets": [server.trim_start_matches("https://")]}],
    })
}

fn selects(selector: &Value, metadata: &Value) -> bool {
    selector.as_object().unwrap().iter().all(|(key, value)| metadata["labels"][key] == *value)
}

#[track_caller]
fn assert_only_fields(object: &Value, known: &[&str]) {
    for field in object.as_object().unwrap().keys() {
        assert!(known.contains(&field.as_str()), "add to this file what the operator generates for {field}");
    }
}
