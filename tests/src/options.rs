//! What a test wants of its cluster.

use serde_json::{Value, json};

use crate::merge;

/// By default: etcd, the API server, the chart's objects, one webhook and one controller.
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) scheduler: Option<Value>,
    pub(crate) controller_manager: bool,
    pub(crate) kubelets: bool,
    pub(crate) api_server_args: Vec<String>,
    pub(crate) values: Value,
    pub(crate) validate: bool,
    pub(crate) mutate: bool,
    pub(crate) service: bool,
    pub(crate) cert_files: bool,
    pub(crate) webhooks: usize,
    pub(crate) controllers: usize,
    pub(crate) webhook_args: Vec<String>,
    pub(crate) controller_args: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            scheduler: None,
            controller_manager: false,
            kubelets: false,
            api_server_args: Vec::new(),
            values: json!({}),
            validate: true,
            mutate: true,
            service: false,
            cert_files: false,
            webhooks: 1,
            controllers: 1,
            webhook_args: Vec::new(),
            controller_args: Vec::new(),
        }
    }
}

impl Options {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn scheduler(self) -> Self {
        self.scheduler_config(json!({}))
    }

    /// Runs the scheduler with these fields of a KubeSchedulerConfiguration, such as `profiles`.
    pub fn scheduler_config(mut self, config: Value) -> Self {
        self.scheduler = Some(config);
        self
    }

    /// Needed for workloads to make pods, for namespaces to be deleted, and for the `edit` role.
    pub fn controller_manager(mut self) -> Self {
        self.controller_manager = true;
        self
    }

    /// The scheduler, the controller manager, and [`Kubelets`](crate::Kubelets), so that workloads get Ready.
    pub fn kubelets(mut self) -> Self {
        self.kubelets = true;
        self.scheduler().controller_manager()
    }

    pub fn api_server_args(mut self, args: &[&str]) -> Self {
        self.api_server_args.extend(owned(args));
        self
    }

    /// Values for the chart, from which the roles and the webhook configurations come.
    pub fn values(mut self, values: Value) -> Self {
        merge(&mut self.values, values);
        self
    }

    /// Leaves `/validate` unregistered, so that invalid objects can be stored.
    pub fn without_validate(mut self) -> Self {
        self.validate = false;
        self
    }

    /// Neither runs the webhook nor registers it.
    pub fn without_webhook(mut self) -> Self {
        self.mutate = false;
        self.without_validate().webhooks(0)
    }

    pub fn without_controller(self) -> Self {
        self.controllers(0)
    }

    /// How many replicas start with the cluster. With none, the webhook is registered but down.
    pub fn webhooks(mut self, replicas: usize) -> Self {
        self.webhooks = replicas;
        self
    }

    pub fn controllers(mut self, replicas: usize) -> Self {
        self.controllers = replicas;
        self
    }

    /// Has the API server reach every ready replica of the webhook, through a stand-in for its
    /// Service. Otherwise it calls the first replica directly. More than one replica implies this.
    pub fn behind_service(mut self) -> Self {
        self.service = true;
        self
    }

    /// Has the webhook read the cluster's `cert_files` rather than issue its own certificates.
    pub fn cert_files(mut self) -> Self {
        self.cert_files = true;
        self
    }

    /// Extra arguments for every replica of the webhook.
    pub fn webhook_args(mut self, args: &[&str]) -> Self {
        self.webhook_args.extend(owned(args));
        self
    }

    /// Extra arguments for every replica of the controller.
    pub fn controller_args(mut self, args: &[&str]) -> Self {
        self.controller_args.extend(owned(args));
        self
    }
}

pub(crate) fn owned(args: &[&str]) -> Vec<String> {
    args.iter().map(|arg| (*arg).to_owned()).collect()
}
