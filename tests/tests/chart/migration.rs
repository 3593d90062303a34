//! The steps of docs/from-kube-valet.md, run against a stand-in for kube-valet's Helm release.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use valet_tests::{
    Cluster, Options, binary, cluster_rule, group, helm_template, merge, node, repository, rule, run, tool, yaml,
};

const POOL: &str = "nag.assignments.kube-valet.io/work";
const KINDS: [&str; 3] = ["NodeAssignmentGroup", "ClusterPodAssignmentRule", "PodAssignmentRule"];

/// A cluster as kube-valet left it, and the folder in which its administrator types commands.
struct Migration {
    cluster: Cluster,
    folder: PathBuf,
}

impl Migration {
    /// `helm` is the tool that the administrator's `helm` command runs. Helm 3 installs the old release.
    fn start(helm: &str) -> Self {
        let cluster = Options::new().without_webhook().without_controller().start();
        // Every test cluster starts with valet's CRDs and roles.
        let chart = helm_template("helm", &json!({})).success();
        cluster.kubectl_with_input(&["delete", "--ignore-not-found", "-f", "-"], &chart).success();

        let folder = cluster.dir().join("administrator");
        fs::create_dir_all(folder.join("bin")).unwrap();
        let programs = [("helm", tool(helm)), ("helm3", tool("helm3")), ("kubectl", tool("kubectl"))];
        for (name, path) in programs.into_iter().chain([("valetctl", binary("valetctl"))]) {
            symlink(path, folder.join("bin").join(name)).unwrap();
        }
        let migration = Self { cluster, folder };
        migration.shell(
            r#"cp -r "$REPOSITORY/charts" .
               helm3 install kube-valet "$REPOSITORY/tests/tests/chart/kube-valet"
               kubectl wait --for=condition=Established crd --all"#,
        );

        let cluster = &migration.cluster;
        cluster.create_all([
            node("a").label(POOL, "rest"),
            node("b").label(POOL, "unsized"),
            node("c").label(POOL, "jobs").taint(POOL, "jobs", "NoSchedule"),
        ]);
        let assignments = json!([{"name": "jobs", "mode": "LabelAndTaint", "numDesired": 1}, {"name": "unsized"}]);
        let mut work = group("work", json!({"assignments": assignments, "defaultAssignment": {"name": "rest"}}));
        work["metadata"]["finalizers"] = json!(["nag.finalizer.kube-valet.io"]);
        let spec = json!({"targetLabels": {"app": "job"}, "scheduling": {"nodeSelector": {POOL: "jobs"}}});
        for object in [work, cluster_rule("jobs", spec.clone()), rule("default", "jobs", spec)] {
            cluster.eventually("kube-valet's kinds are served", || cluster.try_create(object.clone()));
        }
        migration
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        let mut bash = Command::new("bash");
        bash.args(["-ex", "-o", "pipefail", "-c", &format!("PATH=$PWD/bin:$PATH\n{script}")]).current_dir(&self.folder);
        bash.env("HOME", &self.folder).env("KUBECONFIG", self.cluster.kubeconfig()).env("REPOSITORY", repository());
        run(&mut bash, "").success()
    }

    /// The edit that the guide asks for: a size for the pool that has none.
    fn correct_saved_objects(&self) {
        let file = self.folder.join("saved.yaml");
        let mut saved = yaml(&fs::read_to_string(&file).unwrap());
        merge(&mut saved["items"][0]["spec"]["assignments"][1], json!({"numDesired": 1}));
        fs::write(file, saved.to_string()).unwrap();
    }

    fn objects(&self) -> Vec<Value> {
        KINDS.iter().flat_map(|kind| self.cluster.list(kind)).collect()
    }

    /// What the move must not change. An object that was deleted and created again has another UID.
    fn state(&self) -> Vec<Value> {
        let nodes = self.cluster.list("Node");
        let nodes = nodes.iter().map(|node| json!([node["metadata"]["labels"], node["spec"]["taints"]]));
        let objects = self.objects().into_iter().map(|object| {
            let (metadata, spec) = (&object["metadata"], &object["spec"]);
            let selectors = [&spec["targetLabels"], &spec["scheduling"]["nodeSelector"]];
            json!([metadata["uid"], metadata["deletionTimestamp"], selectors])
        });
        nodes.chain(objects).collect()
    }
}

/// The guide's blocks of commands, in order.
fn steps() -> Vec<String> {
    let guide = fs::read_to_string(repository().join("docs/from-kube-valet.md")).unwrap();
    let blocks = guide.split("```").skip(1).step_by(2);
    // With no kubelet, Helm would wait in vain for valet's pods.
    blocks.map(|block| block.split_once('\n').unwrap().1.replace("--rollback-on-failure", "")).collect()
}

fn follow_the_guide_and_upgrade(helm: &str) {
    let migration = Migration::start(helm);
    let cluster = &migration.cluster;
    let before = migration.state();

    for step in steps() {
        migration.shell(&step);
        if step.contains("valetctl lint") {
            migration.correct_saved_objects();
        }
        if step.contains("helm install") {
            cluster.spawn_controller(&[]);
            cluster.eventually("every group and rule is Ready", || {
                let objects = migration.objects();
                let ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
                let conditions = objects.iter().filter_map(|object| object["status"]["conditions"].as_array());
                let count = conditions.flatten().filter(|condition| ready(condition)).count();
                if count == KINDS.len() { Ok(()) } else { Err(objects) }
            });
        }
    }
    assert_eq!(migration.state(), before);
    assert_eq!(migration.shell("helm list --all-namespaces --short"), "valet\n");
    let configurations = cluster.list("MutatingWebhookConfiguration");
    let [configuration] = &configurations[..] else { panic!("kube-valet's webhook is left: {configurations:?}") };
    let selector = configuration["webhooks"][0]["namespaceSelector"]["matchExpressions"].as_array().unwrap();
    assert!(selector.contains(&json!({"key": "kube-valet.io/enabled", "operator": "Exists"})), "{selector:?}");

    // kube-valet's release wrote the short names, and `kubectl replace` the columns.
    migration.shell(
        "sed -i 's/- nags$/- pools/; s/name: Ready$/name: Healthy/' charts/valet/files/crds.yaml
         helm upgrade valet charts/valet --namespace valet-system --reset-then-reuse-values",
    );
    let crd = cluster.get("CustomResourceDefinition", "nodeassignmentgroups.assignments.kube-valet.io");
    assert_eq!(crd["spec"]["names"]["shortNames"], json!(["nag", "pools"]));
    assert!(crd["spec"]["versions"][0]["additionalPrinterColumns"].to_string().contains("Healthy"));
    assert_eq!(migration.state(), before);

    migration.shell("helm uninstall valet --namespace valet-system --no-hooks");
    assert_eq!(migration.state(), before);
}

#[test]
fn the_guide_keeps_groups_rules_and_pools_and_helm_3_can_then_change_the_crds() {
    follow_the_guide_and_upgrade("helm3");
}

#[test]
fn the_guide_keeps_groups_rules_and_pools_and_helm_4_can_then_change_the_crds() {
    follow_the_guide_and_upgrade("helm");
}

#[test]
fn uninstalling_the_old_release_deletes_the_rules_as_the_guide_warns() {
    let migration = Migration::start("helm");
    migration.shell("kubectl annotate crd --all helm.sh/resource-policy=keep; helm uninstall kube-valet");
    let cluster = &migration.cluster;
    cluster.eventually("the rule is gone", || {
        cluster.try_get("ClusterPodAssignmentRule", "jobs").is_err_and(|failure| failure.code == 404)
    });
}
