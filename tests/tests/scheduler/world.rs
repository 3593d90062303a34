//! Draws a cluster: nodes, storage, devices, and the pods that are there already.

use serde_json::{Value, json};
use valet_tests::{Cluster, namespace, node, text, with};

use crate::pods::{self, Role};
use valet_tests::Dice;

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
const OLD_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub const ZONES: [&str; 3] = ["a", "b", "c"];
pub const NAMESPACES: [&str; 3] = ["red", "green", "blue"];
pub const NODES: usize = 14;
/// In each namespace.
pub const CLAIMS: usize = 14;
pub const DEVICE_CLAIMS: usize = 6;
/// Those whose claims wait for their pod.
pub const WAITING_CLASSES: [&str; 4] = ["anywhere", "zonal", "static", "limited"];
const DRIVERS: [&str; 2] = ["disk.example.com", "limited.example.com"];
const GPU_DRIVER: &str = "gpu.example.com";

pub struct World<'a> {
    cluster: &'a Cluster,
    dice: Dice,
    /// The cluster has devices, resizes and pod-level requests, and counts sidecars' ports and VolumeAttachments.
    pub is_recent: bool,
}

fn object(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), fields)
}

fn storage(kind: &str, name: &str, fields: Value) -> Value {
    object("storage.k8s.io/v1", kind, name, fields)
}

fn of_devices(kind: &str, name: &str, fields: Value) -> Value {
    object("resource.k8s.io/v1", kind, name, fields)
}

fn path_of(object: &Value) -> String {
    format!("{}/{}", text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]))
}

pub fn node_name(dice: &mut Dice) -> String {
    format!("n{}", dice.number(1..=NODES))
}

impl<'a> World<'a> {
    pub fn create(cluster: &'a Cluster, seed: u64) -> Self {
        let mut world = Self { cluster, dice: Dice::new(seed), is_recent: cluster.try_list("DeviceClass").is_ok() };
        cluster
            .create_all(NAMESPACES.iter().zip(["x", "x", "y"]).map(|(name, team)| namespace(name, &[("team", team)])));
        // Preemption is no filter, so no pod may preempt.
        for (name, value) in [("low", -10), ("normal", 0), ("high", 10), ("highest", 20)] {
            cluster.create(object(
                "scheduling.k8s.io/v1",
                "PriorityClass",
                name,
                json!({"value": value, "preemptionPolicy": "Never"}),
            ));
        }
        let overhead = json!({"handler": "vm", "overhead": {"podFixed": {"cpu": "700m", "memory": "1Gi"}}});
        cluster.create(object("node.k8s.io/v1", "RuntimeClass", "vm", overhead));
        (1..=NODES).for_each(|number| world.create_node(&format!("n{number}")));
        world.create_classes();
        NAMESPACES.iter().for_each(|namespace| (0..CLAIMS).for_each(|number| world.create_claim(namespace, number)));
        (0..10).for_each(|number| world.create_free_volume(number));
        if world.is_recent {
            world.create_devices();
        }
        (0..36).for_each(|number| world.create_bound_pod(number));
        (0..3).for_each(|number| world.create_nominated_pod(number));
        world
    }

    /// Returns them as they are stored.
    pub fn create_incoming(&mut self, count: usize) -> Vec<Value> {
        let drawn = (0..count)
            .map(|number| pods::draw(&mut self.dice, &format!("new-{number}"), Role::Incoming, self.is_recent));
        self.cluster.create_all(drawn);
        let mut stored = self.cluster.list("Pod");
        stored.retain(|pod| text(&pod["metadata"]["name"]).starts_with("new-"));
        stored
    }

    /// As the controller manager would.
    pub fn create_claims_from_templates(&self, pods: &[Value]) {
        for pod in pods {
            let (name, uid) = (text(&pod["metadata"]["name"]), &pod["metadata"]["uid"]);
            let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid, "controller": true});
            let metadata = json!({"namespace": pod["metadata"]["namespace"], "ownerReferences": [owner]});
            let listed = |field: &str| pod["spec"][field].as_array().cloned().unwrap_or_default();
            for volume in listed("volumes").iter().filter(|volume| volume["ephemeral"].is_object()) {
                let fields = json!({"metadata": metadata, "spec": volume["ephemeral"]["volumeClaimTemplate"]["spec"]});
                self.cluster.create(object(
                    "v1",
                    "PersistentVolumeClaim",
                    &format!("{name}-{}", text(&volume["name"])),
                    fields,
                ));
            }
            let mut statuses = Vec::new();
            for claim in listed("resourceClaims").iter().filter(|claim| claim["resourceClaimTemplateName"].is_string())
            {
                let path = format!("{}/{}", text(&metadata["namespace"]), text(&claim["resourceClaimTemplateName"]));
                let (spec, made) = (
                    self.cluster.get("ResourceClaimTemplate", &path)["spec"]["spec"].take(),
                    format!("{name}-{}", text(&claim["name"])),
                );
                self.cluster.create(of_devices("ResourceClaim", &made, json!({"metadata": metadata, "spec": spec})));
                statuses.push(json!({"name": claim["name"], "resourceClaimName": made}));
            }
            if !statuses.is_empty() {
                self.cluster.patch_status("Pod", &path_of(pod), json!({"resourceClaimStatuses": statuses}));
            }
        }
    }

    fn create_node(&mut self, name: &str) {
        let dice = &mut self.dice;
        let mut node = node(name)
            .allocatable("cpu", &dice.number(3..=10).to_string())
            .allocatable("memory", &format!("{}Gi", dice.number(6..=20)))
            .allocatable("pods", &dice.number(3..=12).to_string())
            .allocatable("ephemeral-storage", &format!("{}Gi", dice.number(2..=20)));
        let (zone, gpus) = (dice.pick(&ZONES), dice.number(0..=4).to_string());
        for (percent, key, value) in [
            (85, ZONE, zone.to_owned()),
            (20, OLD_ZONE, zone.to_owned()),
            (80, "disk", dice.pick(&["ssd", "hdd"]).to_owned()),
            (80, "rack", dice.pick(&["1", "2", "3", "4", "top"]).to_owned()),
        ] {
            node = if dice.chance(percent) { node.label(key, &value) } else { node };
        }
        for key in ["dedicated", "flaky"] {
            if dice.chance(15) {
                node = node.taint(
                    key,
                    dice.pick(&["", "yes"]),
                    dice.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"]),
                );
            }
        }
        node = if dice.chance(50) { node.allocatable("example.com/gpu", &gpus) } else { node };
        self.cluster.create(if dice.chance(7) { node.cordoned() } else { node });
        if dice.chance(80) {
            let driver = |driver| json!({"name": driver, "nodeID": name, "allocatable": dice.maybe(80, |dice| json!({"count": dice.number(0..=2)}))});
            self.cluster.create(storage("CSINode", name, json!({"spec": {"drivers": DRIVERS.map(driver)}})));
        }
    }

    fn create_classes(&mut self) {
        let (cluster, dice) = (self.cluster, &mut self.dice);
        let waiting =
            |provisioner: &str| json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"});
        let zones =
            json!({"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": dice.some(&ZONES)}]}]});
        cluster.create_all([
            storage("StorageClass", "at-once", json!({"provisioner": DRIVERS[0]})),
            storage("StorageClass", "anywhere", waiting(DRIVERS[0])),
            storage("StorageClass", "zonal", with(waiting(DRIVERS[0]), zones)),
            storage("StorageClass", "static", waiting("kubernetes.io/no-provisioner")),
            storage("StorageClass", "limited", waiting(DRIVERS[1])),
            storage("CSIDriver", DRIVERS[1], json!({"spec": {"storageCapacity": true}})),
        ]);
        for zone in ZONES {
            let capacity = json!({
                "storageClassName": "limited", "nodeTopology": {"matchLabels": {ZONE: zone}},
                "capacity": format!("{}Gi", dice.number(1..=5)), "maximumVolumeSize": dice.maybe(30, |_| "2Gi"),
            });
            cluster.create(storage("CSIStorageCapacity", zone, capacity));
        }
    }

    fn volume(&mut self, name: &str, spec: Value) -> Value {
        let dice = &mut self.dice;
        let term = |dice: &mut Dice| {
            let (key, values) =
                if dice.chance(70) { (ZONE, json!(dice.some(&ZONES))) } else { (HOST, json!([node_name(dice)])) };
            json!({"matchExpressions": [{"key": key, "operator": "In", "values": values}]})
        };
        // Once a term names a host, older schedulers try no node that none names.
        let terms = |dice: &mut Dice| {
            let mut terms = dice.list(1..=2, term);
            let first_key = terms[0]["matchExpressions"][0]["key"].clone();
            terms
                .as_array_mut()
                .unwrap()
                .retain(|term| self.is_recent || term["matchExpressions"][0]["key"] == first_key);
            terms
        };
        let mut labels = json!({"tier": dice.pick(&["fast", "slow"])});
        if dice.chance(25) {
            labels[dice.pick(&[ZONE, OLD_ZONE])] = dice.some(&ZONES).join("__").into();
        }
        let drawn = json!({
            "capacity": {"storage": format!("{}Gi", dice.number(1..=5))}, "csi": {"driver": dice.pick(&DRIVERS), "volumeHandle": name},
            "nodeAffinity": dice.maybe(55, |dice| json!({"required": {"nodeSelectorTerms": terms(dice)}})),
        });
        object("v1", "PersistentVolume", name, json!({"metadata": {"labels": labels}, "spec": with(drawn, spec)}))
    }

    fn create_free_volume(&mut self, number: usize) {
        let (name, modes) = (format!("free-{number}"), self.dice.some(&["ReadWriteOnce", "ReadWriteMany"]));
        let class = self.dice.pick(&["static", "static", "static", "zonal"]);
        let mut volume = self.volume(&name, json!({"storageClassName": class, "accessModes": modes}));
        // Of two volumes of one size, the scheduler takes either.
        let size = &mut volume["spec"]["capacity"]["storage"];
        *size = text(size).replace("Gi", &format!(".{number}Gi")).into();
        self.cluster.create(volume);
        self.cluster.patch_status(
            "PersistentVolume",
            &name,
            json!({"phase": self.dice.pick(&["Available", "Available", "Available", "Released"])}),
        );
    }

    fn create_claim(&mut self, namespace: &str, number: usize) {
        let (name, volume) = (format!("claim-{number}"), format!("{namespace}-{number}"));
        let mut claim = json!({"metadata": {"namespace": namespace}, "spec": pods::claim_spec(&mut self.dice)});
        match self.dice.number(1..=100) {
            ..=60 => {
                let mode = self.dice.pick(&["ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"]);
                self.cluster.create(self.volume(
                    &volume,
                    json!({"accessModes": [mode], "claimRef": {"namespace": namespace, "name": name}}),
                ));
                claim["metadata"]["annotations"] = json!({"pv.kubernetes.io/bind-completed": "yes"});
                claim["spec"] = with(claim["spec"].take(), json!({"volumeName": volume, "accessModes": [mode]}));
                if self.is_recent && self.dice.chance(15) {
                    let spec = json!({"attacher": DRIVERS[0], "nodeName": node_name(&mut self.dice), "source": {"persistentVolumeName": volume}});
                    let driver = self.cluster.get("PersistentVolume", &volume)["spec"]["csi"]["driver"].take();
                    self.cluster.create(storage(
                        "VolumeAttachment",
                        &volume,
                        json!({"spec": with(spec, json!({"attacher": driver}))}),
                    ));
                }
            }
            61..=64 => claim["spec"]["storageClassName"] = "at-once".into(),
            65..=68 => {
                claim["metadata"]["annotations"] =
                    json!({"volume.kubernetes.io/selected-node": node_name(&mut self.dice)})
            }
            69..=70 => return,
            _ => {}
        }
        self.cluster.create(object("v1", "PersistentVolumeClaim", &name, claim));
        if self.dice.chance(3) {
            self.cluster.delete("PersistentVolumeClaim", &format!("{namespace}/{name}"));
        }
    }

    fn create_devices(&mut self) {
        let (cluster, dice) = (self.cluster, &mut self.dice);
        let of_driver = format!("device.driver == '{GPU_DRIVER}'");
        let large = format!("{of_driver} && device.attributes['{GPU_DRIVER}'].size == 'large'");
        for (name, expression) in [("gpu", of_driver), ("large-gpu", large)] {
            cluster.create(of_devices(
                "DeviceClass",
                name,
                json!({"spec": {"selectors": [{"cel": {"expression": expression}}]}}),
            ));
        }
        let request = |dice: &mut Dice| json!({"deviceClassName": dice.pick(&["gpu", "gpu", "large-gpu"]), "count": dice.number(1..=3)});
        let asking = |request: Value| json!({"devices": {"requests": [{"name": "gpu", "exactly": request}]}});
        for namespace in NAMESPACES {
            for number in 0..DEVICE_CLAIMS {
                let mut request = request(dice);
                if number == pods::SUBTLE_CLAIM {
                    request["selectors"] =
                        json!([{"cel": {"expression": format!("device.attributes['{GPU_DRIVER}'].size != 'large'")}}]);
                }
                let (name, spec) = (format!("gpus-{number}"), asking(request));
                cluster.create(of_devices(
                    "ResourceClaim",
                    &name,
                    json!({"metadata": {"namespace": namespace}, "spec": spec}),
                ));
                cluster.create(of_devices(
                    "ResourceClaimTemplate",
                    &name,
                    json!({"metadata": {"namespace": namespace}, "spec": {"spec": spec}}),
                ));
            }
        }
        for node in (1..=NODES).map(|number| format!("n{number}")) {
            let device = |number| json!({"name": format!("gpu-{number}"), "attributes": {"size": {"string": dice.pick(&["small", "large"])}}});
            let mut devices = Vec::from_iter((0..4).map(device));
            devices.truncate(dice.number(0..=4));
            let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
            let slice = json!({"driver": GPU_DRIVER, "nodeName": node, "pool": pool, "devices": devices});
            cluster.create(of_devices("ResourceSlice", &node, json!({"spec": slice})));
            if !devices.is_empty() && dice.chance(40) {
                let held = format!("held-{node}");
                cluster.create(of_devices(
                    "ResourceClaim",
                    &held,
                    json!({"metadata": {"namespace": "red"}, "spec": asking(json!({"deviceClassName": "gpu"}))}),
                ));
                let result = json!({"request": "gpu", "driver": GPU_DRIVER, "pool": node, "device": "gpu-0"});
                let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
                let allocation =
                    json!({"devices": {"results": [result]}, "nodeSelector": {"nodeSelectorTerms": [term]}});
                cluster.patch_status("ResourceClaim", &format!("red/{held}"), json!({"allocation": allocation}));
            }
        }
    }

    fn create_bound_pod(&mut self, number: usize) {
        let mut pod = pods::draw(&mut self.dice, &format!("bound-{number}"), Role::Bound, self.is_recent);
        pod["spec"]["nodeName"] = node_name(&mut self.dice).into();
        let (path, dice) = (path_of(&self.cluster.create(pod)), &mut self.dice);
        match dice.number(1..=100) {
            ..=6 => {
                drop(self.cluster.patch_status("Pod", &path, json!({"phase": dice.pick(&["Succeeded", "Failed"])})))
            }
            7..=16 => {
                let (namespace, name) = path.split_once('/').unwrap();
                self.cluster
                    .request("DELETE", &format!("/api/v1/namespaces/{namespace}/pods/{name}"), &Value::Null)
                    .unwrap();
            }
            17..=36 if self.is_recent => {
                let requests = json!({"cpu": format!("{}m", 250 * dice.number(1..=10))});
                let container = json!({"name": "c0", "image": "app", "resources": {"requests": requests}, "allocatedResources": requests});
                let pending = json!({"type": "PodResizePending", "status": "True", "reason": dice.pick(&["Infeasible", "Deferred"])});
                self.cluster.patch_status(
                    "Pod",
                    &path,
                    json!({"containerStatuses": [container], "conditions": dice.maybe(50, |_| vec![pending])}),
                );
            }
            _ => {}
        }
    }

    fn create_nominated_pod(&mut self, number: usize) {
        let pod = self.cluster.create(pods::draw(
            &mut self.dice,
            &format!("nominated-{number}"),
            Role::Nominated,
            self.is_recent,
        ));
        self.cluster.patch_status("Pod", &path_of(&pod), json!({"nominatedNodeName": node_name(&mut self.dice)}));
    }
}
