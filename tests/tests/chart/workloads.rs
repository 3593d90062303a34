use serde_json::{Value, json};
use valet_tests::{merge, namespace, render_chart};

use crate::{VALET_DOWN, everything, find};

#[test]
fn the_api_server_accepts_every_object_and_the_pods_are_restricted() {
    let cluster = &*VALET_DOWN;
    let labels = [("pod-security.kubernetes.io/enforce", "restricted"), ("kube-valet.io/ignore", "")];
    cluster.create(namespace("restricted", &labels));
    let create_pod = |objects: &[Value], name: &str| {
        let mut pod = find(objects, "Deployment", name)["spec"]["template"].clone();
        merge(
            &mut pod,
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "restricted"}}),
        );
        cluster.eventually("the namespace is known to be out of scope", || match cluster.dry_run(pod.clone()) {
            Err(failure) if failure.code == 500 => Err(failure),
            answer => Ok(answer),
        })
    };

    for mode in ["selfManaged", "existingSecret"] {
        let mut values = everything();
        merge(&mut values, json!({"crds": {"install": false}, "webhook": {"tls": {"mode": mode}}}));
        let mut objects = render_chart(&values);
        for name in ["valet-controller", "valet-webhook"] {
            assert_eq!(create_pod(&objects, name).unwrap().warnings, [""; 0]);
        }
        objects.retain(|object| object["apiVersion"] != "monitoring.coreos.com/v1");
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        let apply =
            ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "--warnings-as-errors", "-f", "-"];
        // The live webhook configurations have a URL, which a Service cannot be merged with.
        let list = list.replace(r#""name":"valet"}"#, r#""name":"valet-copy"}"#);
        cluster.kubectl_with_input(&apply, &list).success();
    }

    let on_host = render_chart(&json!({"webhook": {"hostNetwork": true}}));
    assert!(create_pod(&on_host, "valet-webhook").unwrap_err().message.contains("violates PodSecurity"));
}

#[test]
fn each_servers_values_reach_its_own_pods_as_they_were_written() {
    let text = "yes: {{ .Values }} #\"\n1";
    let own = json!({
        "replicaCount": 3,
        "image": {"repository": "example.com/own", "tag": "1.10"},
        "resources": {"limits": {"memory": "1Gi"}},
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"podAntiAffinity": {}},
        "topologySpreadConstraints": [{"topologyKey": "rack"}],
        "priorityClassName": "high",
        "serviceAccount": {"create": false, "name": "mine"},
        "labels": {"team": "007"},
        "annotations": {"note": text},
        "podLabels": {"on": "true", "app.kubernetes.io/component": "breaks the selector"},
        "podAnnotations": {"note": text},
        "extraArgs": [text],
        "extraEnv": [{"name": "NOTE", "value": text}],
    });
    let digest = format!("sha256:{}", "0".repeat(64));
    for (server, other) in [("controller", "webhook"), ("webhook", "controller")] {
        let objects =
            render_chart(&json!({server: own, "image": {"digest": digest}, "imagePullSecrets": [{"name": "pull"}]}));
        let name = format!("valet-{server}");
        let deployment = find(&objects, "Deployment", &name);
        let template = &deployment["spec"]["template"];
        let (spec, container) = (&template["spec"], &template["spec"]["containers"][0]);
        for field in ["tolerations", "affinity", "topologySpreadConstraints", "priorityClassName"] {
            assert_eq!(spec[field], own[field], "{field}");
        }
        for (actual, expected) in [
            (&deployment["spec"]["replicas"], json!(3)),
            (&deployment["metadata"]["labels"]["team"], json!("007")),
            (&deployment["metadata"]["annotations"]["note"], json!(text)),
            (&template["metadata"]["labels"]["on"], json!("true")),
            (&template["metadata"]["labels"]["app.kubernetes.io/component"], json!(server)),
            (&template["metadata"]["annotations"]["note"], json!(text)),
            (&spec["nodeSelector"]["pool"], json!("system")),
            (&spec["serviceAccountName"], json!("mine")),
            (&spec["imagePullSecrets"], json!([{"name": "pull"}])),
            (&container["image"], json!("example.com/own:1.10")),
            (&container["resources"]["limits"]["memory"], json!("1Gi")),
            (&container["env"], own["extraEnv"].clone()),
            (container["args"].as_array().unwrap().last().unwrap(), json!(text)),
            (&find(&objects, "ClusterRoleBinding", &name)["subjects"][0]["name"], json!("mine")),
        ] {
            assert_eq!(*actual, expected);
        }
        let other = &find(&objects, "Deployment", &format!("valet-{other}"))["spec"];
        assert_eq!(other["replicas"], 2);
        assert_eq!(other["template"]["spec"]["containers"][0]["image"], format!("localhost/valet@{digest}"));
    }
}

#[test]
fn a_single_replica_has_no_budget_to_hold_up_a_drain() {
    let objects = render_chart(&json!({"controller": {"replicaCount": 1}}));
    let budgets = objects.iter().filter(|object| object["kind"] == "PodDisruptionBudget");
    assert_eq!(budgets.map(|budget| &budget["metadata"]["name"]).collect::<Vec<_>>(), ["valet-webhook"]);
}
