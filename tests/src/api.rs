//! The API server, as one user sees it.
//!
//! An object is addressed by its kind and by `name` or `namespace/name`. The plain methods panic on
//! a refusal; those that begin with `try_` return it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::StreamExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use valet_client::{Client, Event, Query, Resource};

use crate::objects::VALET;
use crate::{Background, Endpoint, Failure, block_on, merge, yaml_documents};

/// An object as the API server returned it, and the warnings that came with it.
#[derive(Debug, Clone)]
pub struct Admitted {
    pub object: Value,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct Api {
    endpoint: Endpoint,
    kubeconfig: PathBuf,
}

impl Api {
    pub fn from_kubeconfig(path: &Path) -> Self {
        Self { endpoint: Endpoint::from_config(config_of(path)), kubeconfig: path.to_owned() }
    }

    /// Writes a kubeconfig for this server and bearer token to `path`, and connects with it.
    pub fn with_token(path: &Path, url: &str, ca_file: &Path, token: &str) -> Self {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": ca_file}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        std::fs::write(path, config.to_string()).expect("a writable kubeconfig");
        Self::from_kubeconfig(path)
    }

    /// This user's kubeconfig, which is in JSON.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// For asynchronous code: see [`block_on`].
    pub fn client(&self) -> kube::Client {
        self.endpoint.client()
    }

    /// The client of valet's programs, as this user.
    pub fn valet_client(&self) -> Client {
        let config = config_of(&self.kubeconfig);
        block_on(async { Client::new(config, std::time::Duration::from_secs(60)) }).expect("a client")
    }

    /// Sees every state of every object. `on_event` must not call the blocking methods.
    pub fn watch(&self, resource: Resource, mut on_event: impl FnMut(Event<Value>) + Send + 'static) -> Background {
        let client = self.valet_client();
        Background::spawn(async move {
            let mut events = client.watch(Query::all(resource));
            while let Some(event) = events.next().await {
                on_event(event);
            }
        })
    }

    /// For requests whose body is not JSON, such as `/metrics`.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Impersonates a user, who has no rights until a test binds a role.
    pub fn as_user(&self, name: &str, groups: &[&str]) -> Self {
        self.with_user(json!({"as": name, "as-groups": groups}))
    }

    /// Uses a real token of an existing service account.
    pub fn as_service_account(&self, namespace: &str, name: &str) -> Self {
        self.with_user(json!({"token": self.token_of(namespace, name)}))
    }

    pub fn token_of(&self, namespace: &str, name: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let request = json!({"spec": {"expirationSeconds": 30 * 24 * 3600}});
        let issued = must(self.request("POST", &path, &request)).object;
        crate::text(&issued["status"]["token"]).to_owned()
    }

    fn with_user(&self, user: Value) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let text = std::fs::read(&self.kubeconfig).expect("a readable kubeconfig");
        let mut config: Value = serde_json::from_slice(&text).expect("a kubeconfig in JSON");
        merge(&mut config["users"][0]["user"], user);
        let name = format!("kubeconfig-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let path = self.kubeconfig.with_file_name(name);
        std::fs::write(&path, config.to_string()).expect("a writable kubeconfig");
        Self::from_kubeconfig(&path)
    }

    /// Any request, with a null `body` for none. A PATCH is a JSON merge patch.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> Result<Admitted, Failure> {
        let content_type = match method {
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        self.send(method, path, content_type, body)
    }

    fn send(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Result<Admitted, Failure> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let reply = self.endpoint.send(method, path, content_type, body)?;
        let object: Value = serde_json::from_str(&reply.body).unwrap_or_default();
        if (200..300).contains(&reply.code) {
            return Ok(Admitted { object, warnings: reply.warnings });
        }
        let message = object["message"].as_str().unwrap_or(&reply.body).to_owned();
        Err(Failure { code: reply.code, message })
    }

    #[track_caller]
    pub fn create(&self, object: impl Into<Value>) -> Value {
        must(self.try_create(object)).object
    }

    pub fn try_create(&self, object: impl Into<Value>) -> Result<Admitted, Failure> {
        let object = object.into();
        self.request("POST", &collection_of(&object), &object)
    }

    /// Creates many objects, several at a time.
    pub fn create_all<T: Into<Value>>(&self, objects: impl IntoIterator<Item = T>) {
        let objects: Vec<Value> = objects.into_iter().map(Into::into).collect();
        std::thread::scope(|scope| {
            for share in objects.chunks(objects.len().div_ceil(8).max(1)) {
                scope.spawn(move || {
                    for object in share {
                        self.create(object.clone());
                    }
                });
            }
        });
    }

    /// What creating the object would store, after admission.
    pub fn dry_run(&self, object: impl Into<Value>) -> Result<Admitted, Failure> {
        let object = object.into();
        self.request("POST", &format!("{}?dryRun=All", collection_of(&object)), &object)
    }

    /// Creates or updates, by server-side apply.
    #[track_caller]
    pub fn apply(&self, object: impl Into<Value>) -> Value {
        must(self.try_apply(object)).object
    }

    pub fn try_apply(&self, object: impl Into<Value>) -> Result<Admitted, Failure> {
        let object = object.into();
        let name = object["metadata"]["name"].as_str().expect("a name");
        let path = format!("{}/{name}?fieldManager=test&force=true", collection_of(&object));
        self.send("PATCH", &path, "application/apply-patch+yaml", &object)
    }

    /// Applies each document in turn.
    #[track_caller]
    pub fn apply_yaml(&self, text: &str) {
        for object in yaml_documents(text) {
            self.apply(object);
        }
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        must(self.try_get(kind, name))
    }

    pub fn try_get(&self, kind: &str, name: &str) -> Result<Value, Failure> {
        Ok(self.request("GET", &path_of(kind, name), &Value::Null)?.object)
    }

    /// Across all namespaces.
    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        must(self.try_list(kind))
    }

    pub fn try_list(&self, kind: &str) -> Result<Vec<Value>, Failure> {
        self.items(&collection(kind, None, None))
    }

    #[track_caller]
    pub fn list_in(&self, kind: &str, namespace: &str) -> Vec<Value> {
        must(self.items(&collection(kind, None, Some(namespace))))
    }

    /// Across all namespaces, by a label selector such as `app=web,tier`.
    #[track_caller]
    pub fn list_labelled(&self, kind: &str, selector: &str) -> Vec<Value> {
        let selector = selector.replace(' ', "+");
        must(self.items(&format!("{}?labelSelector={selector}", collection(kind, None, None))))
    }

    fn items(&self, path: &str) -> Result<Vec<Value>, Failure> {
        match self.request("GET", path, &Value::Null)?.object["items"].take() {
            Value::Array(items) => Ok(items),
            _ => Ok(Vec::new()),
        }
    }

    /// A JSON merge patch: null removes a field, and a list replaces the list.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        must(self.try_patch(kind, name, patch)).object
    }

    pub fn try_patch(&self, kind: &str, name: &str, patch: Value) -> Result<Admitted, Failure> {
        self.request("PATCH", &path_of(kind, name), &patch)
    }

    /// As a scheduler would.
    pub fn bind(&self, pod: &Value, node: &str) {
        let [namespace, name] = ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap());
        let binding =
            json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": node}});
        self.request("POST", &format!("/api/v1/namespaces/{namespace}/pods/{name}/binding"), &binding).unwrap();
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        let path = format!("{}/status", path_of(kind, name));
        must(self.request("PATCH", &path, &json!({"status": status}))).object
    }

    /// Deletes with no grace, since no kubelet is there to confirm that a pod has stopped.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        must(self.try_delete(kind, name));
    }

    pub fn try_delete(&self, kind: &str, name: &str) -> Result<Admitted, Failure> {
        let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        self.request("DELETE", &path_of(kind, name), &options)
    }
}

fn config_of(path: &Path) -> kube::Config {
    let file = Kubeconfig::read_from(path).expect("a readable kubeconfig");
    let config =
        block_on(async move { kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await });
    let mut config = config.expect("a valid kubeconfig");
    config.proxy_url = None;
    config
}

#[track_caller]
fn must<T>(result: Result<T, Failure>) -> T {
    match result {
        Ok(value) => value,
        Err(failure) => panic!("the API server answered {failure}"),
    }
}

/// Each API version, its cluster-scoped kinds and its namespaced kinds.
const KINDS: &[(&str, &str, &str)] = &[
    (
        "v1",
        "Node Namespace PersistentVolume",
        "Pod PersistentVolumeClaim Secret ConfigMap Service ServiceAccount Event ResourceQuota LimitRange \
         ReplicationController",
    ),
    (VALET, "NodeAssignmentGroup ClusterPodAssignmentRule PodEvictionPolicy", "PodAssignmentRule"),
    ("apps/v1", "", "Deployment ReplicaSet DaemonSet StatefulSet"),
    ("batch/v1", "", "Job CronJob"),
    ("policy/v1", "", "PodDisruptionBudget"),
    ("coordination.k8s.io/v1", "", "Lease"),
    ("resource.k8s.io/v1", "DeviceClass ResourceSlice", "ResourceClaim ResourceClaimTemplate"),
    ("storage.k8s.io/v1", "StorageClass CSINode CSIDriver VolumeAttachment", "CSIStorageCapacity"),
    ("node.k8s.io/v1", "RuntimeClass", ""),
    ("scheduling.k8s.io/v1", "PriorityClass", ""),
    ("networking.k8s.io/v1", "", "NetworkPolicy Ingress"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", ""),
    ("rbac.authorization.k8s.io/v1", "ClusterRole ClusterRoleBinding", "Role RoleBinding"),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration", ""),
];

fn listed(kinds: &str, kind: &str) -> bool {
    kinds.split(' ').any(|known| known == kind)
}

fn collection(kind: &str, version: Option<&str>, namespace: Option<&str>) -> String {
    let known = KINDS.iter().find(|(_, global, local)| listed(global, kind) || listed(local, kind));
    let version = version.or(known.map(|(version, ..)| *version)).unwrap_or_else(|| panic!("{kind} is not in KINDS"));
    let root = if version == "v1" { "api" } else { "apis" };
    let scope = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    let gvk = kube::core::GroupVersionKind::gvk("", "", kind);
    format!("/{root}/{version}{scope}/{}", kube::core::ApiResource::from_gvk(&gvk).plural)
}

fn default_namespace(kind: &str) -> Option<&'static str> {
    KINDS.iter().any(|(.., local)| listed(local, kind)).then_some("default")
}

fn collection_of(object: &Value) -> String {
    let kind = object["kind"].as_str().expect("a kind");
    let namespace = object["metadata"]["namespace"].as_str().or(default_namespace(kind));
    collection(kind, object["apiVersion"].as_str(), namespace)
}

fn path_of(kind: &str, name: &str) -> String {
    let (namespace, name) = match name.split_once('/') {
        Some((namespace, name)) => (Some(namespace), name),
        None => (default_namespace(kind), name),
    };
    format!("{}/{name}", collection(kind, None, namespace))
}
