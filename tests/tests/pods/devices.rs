//! Pods that ask for devices through claims.

use valet_tests::{cluster_rule, pod, with};

use super::*;

const CLASS: &str = "gpu.nvidia.com";

fn dra(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn asking_for(class: &str) -> Value {
    json!({"devices": {"requests": [{"name": "device", "exactly": {"deviceClassName": class}}]}})
}

fn claiming(name: &str, field: &str) -> Value {
    pod(name).spec(json!({"resourceClaims": [{"name": "device", field: name}]})).json()
}

#[test]
fn from_1_34_the_gpu_recipe_sends_a_pod_with_a_claim_to_a_gpu_node_and_drift_agrees() {
    let cluster = cluster();
    cluster.create(node("gpu").label("karpenter.sh/nodepool", "gpu").taint("nvidia.com/gpu", "true", "NoSchedule"));
    cluster.create(node("cpu").label("karpenter.sh/nodepool", "general"));
    cluster.apply(dra("DeviceClass", CLASS, json!({})));
    let pool = json!({"name": "gpu", "generation": 1, "resourceSliceCount": 1});
    let slice = json!({"driver": CLASS, "nodeName": "gpu", "pool": pool, "devices": [{"name": "gpu-0"}]});
    cluster.apply(dra("ResourceSlice", "gpu", slice));
    cluster.apply_example("gpu.yaml");

    cluster.create(dra("ResourceClaim", "infer", asking_for(CLASS)));
    cluster.create(claiming("infer", "resourceClaimName"));
    assert_eq!(cluster.wait_bound("default/infer"), "gpu");
    assert!(cluster.ctl("explain infer").success().contains("cpar/gpu         Applied"));
    cluster.ctl("drift").success();
}

#[test]
fn from_1_34_a_claim_or_a_template_that_is_created_in_the_instant_before_its_pod_is_seen() {
    let cluster = cluster();
    cluster.enact([cluster_rule(
        "gpu",
        json!({"targetDeviceClasses": [CLASS], "scheduling": {"nodeSelector": {"gpu": "yes"}}}),
    )]);
    for round in 0..40 {
        let (name, class) = (format!("instant-{round}"), if round % 4 < 3 { CLASS } else { "nic.example.com" });
        let (claim, field) = match round % 3 {
            0 => (dra("ResourceClaim", &name, asking_for(class)), "resourceClaimName"),
            1 => (dra("ResourceClaimTemplate", &name, json!({"spec": asking_for(class)})), "resourceClaimTemplateName"),
            _ => {
                let choices =
                    json!([{"name": "a", "deviceClassName": "other"}, {"name": "b", "deviceClassName": class}]);
                let spec = json!({"devices": {"requests": [{"name": "device", "firstAvailable": choices}]}});
                (dra("ResourceClaim", &name, spec), "resourceClaimName")
            }
        };
        cluster.create(with(claim, json!({"metadata": {"namespace": "default"}})));
        let admitted = cluster.dry_run(claiming(&name, field)).unwrap();
        assert_eq!(annotation(&admitted.object, "rules"), if class == CLASS { "cpar/gpu" } else { "" }, "{name}");
        assert_eq!(admitted.warnings, [""; 0]);
    }

    let early = cluster.dry_run(claiming("later", "resourceClaimName")).unwrap();
    assert!(early.warnings[0].contains("ResourceClaim \"later\" was not found"), "{:?}", early.warnings);

    cluster.patch("ClusterPodAssignmentRule", "gpu", json!({"spec": {"enforced": true}}));
    cluster.sync_webhook();
    let refusal = cluster.dry_run(claiming("later", "resourceClaimName")).unwrap_err().message;
    assert!(refusal.contains("cpar/gpu is enforced") && refusal.contains("\"later\" was not found"), "{refusal}");
    let claims = (0..40).map(|number| json!({"name": format!("d{number}"), "resourceClaimName": "instant-3"}));
    let beyond_the_limit = cluster.dry_run(pod("many").spec(json!({"resourceClaims": Vec::from_iter(claims)})));
    assert_eq!(annotation(&beyond_the_limit.unwrap().object, "rules"), "cpar/gpu");
}

#[test]
fn without_dra_both_servers_and_valetctl_work_as_before() {
    let is_served = cluster().request("GET", "/apis/resource.k8s.io/v1", &Value::Null).is_ok();
    let off = ["--runtime-config=resource.k8s.io/v1=false", "--feature-gates=DynamicResourceAllocation=false"];
    let cluster = Options::new().api_server_args(if is_served { &off } else { &[] }).start();
    assert_eq!(cluster.request("GET", "/apis/resource.k8s.io/v1", &Value::Null).unwrap_err().code, 404);
    cluster.create(node("gpu").label("karpenter.sh/nodepool", "gpu"));
    cluster.apply_example("gpu.yaml");
    assert_eq!(annotation(&cluster.create(pod("web")), "rules"), "nag/node-pools");
    assert_eq!(annotation(&cluster.create(pod("other").request("nvidia.com/gpu", "1")), "rules"), "cpar/gpu");
    cluster
        .eventually("the rule is valid", || ready_reason(&cluster.get("ClusterPodAssignmentRule", "gpu")) == "Valid");
    assert_eq!(cluster.valetctl(&["assignment", "report"]).stderr, "");
}
