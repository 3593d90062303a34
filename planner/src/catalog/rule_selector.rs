//! Which pods a rule selects, and why not the others.

use std::fmt;

use valet_api::keys;
use valet_api::v1alpha1::{LabelSelector, Labels, RuleSpec};

use super::attributes::AdmissionAttributes;
use super::image_pattern;
use crate::Problem;
use crate::k8s::{ClaimRef, MAX_DEVICE_CLAIMS, Requirement, Selector, names};
use crate::validation::MAX_FINDINGS;

/// Why a rule or an exclusive pool leaves a pod alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Miss {
    /// The pod's labels fail this clause.
    PodLabel(String),
    /// The labels of its namespace fail this clause.
    NamespaceLabel(String),
    /// Its owner is of this kind, which `targetOwnerKinds` does not list.
    OwnerKind(String),
    /// Its owner is of this kind, which `excludeOwnerKinds` lists.
    ExcludedOwnerKind(String),
    /// No container asks for any of these.
    Resources(Vec<String>),
    /// No claim asks for any of these classes, nor a container for any of these resources.
    Devices {
        classes: Vec<String>,
        resources: Vec<String>,
    },
    /// It may ask for a device, by this claim or template.
    UnknownClaim(String),
    /// It runs as this account, which `targetServiceAccounts` does not list.
    ServiceAccount(String),
    /// No container's image is like any of these.
    Images(Vec<String>),
    MirrorPod,
    /// It is a DaemonSet's, and the rule does not ask for those.
    DaemonSetPod,
    /// It is a DaemonSet's, in one of the group's `daemonSetNamespaces`.
    DaemonSetNamespace,
    NodeNameSet,
    OptedOut,
    /// Cluster rules let it into every closed pool of the group.
    Granted,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PodLabel(clause) => write!(f, "the pod's labels do not match {clause}"),
            Self::NamespaceLabel(clause) => write!(f, "the namespace's labels do not match {clause}"),
            Self::OwnerKind(kind) => write!(f, "targetOwnerKinds does not list {kind}"),
            Self::ExcludedOwnerKind(kind) => write!(f, "excludeOwnerKinds lists {kind}"),
            Self::Resources(wanted) => write!(f, "no container asks for {}", wanted.join(" or ")),
            Self::Devices { classes, resources } => {
                write!(f, "no claim asks for a device of the class {}", classes.join(" or "))?;
                if resources.is_empty() { Ok(()) } else { write!(f, ", and {}", Self::Resources(resources.clone())) }
            }
            Self::UnknownClaim(claim) => write!(f, "the pod's {claim} was not found, so its devices are not known"),
            Self::ServiceAccount(name) => write!(f, "targetServiceAccounts does not list {name}"),
            Self::Images(wanted) => write!(f, "no container has an image like {}", wanted.join(" or ")),
            Self::MirrorPod => f.write_str("mirror pods are left alone"),
            Self::DaemonSetPod => f.write_str("a DaemonSet's pod needs DaemonSet in targetOwnerKinds"),
            Self::DaemonSetNamespace => f.write_str("daemonSetNamespaces lets this namespace's DaemonSets in"),
            Self::NodeNameSet => f.write_str("the pod was created with a nodeName"),
            Self::OptedOut => write!(f, "the pod opts out with {}=true", keys::PROTECTED_POD_LABEL),
            Self::Granted => f.write_str("a cluster rule lets the pod in"),
        }
    }
}

/// A [`Miss`] that is put into words only when someone asks, since a review meets many.
#[derive(Clone, Copy)]
pub(crate) enum BorrowedMiss<'a> {
    PodLabel(&'a Requirement),
    NamespaceLabel(&'a Requirement),
    OwnerKind(&'a str),
    ExcludedOwnerKind(&'a str),
    Devices(&'a RuleSelector),
    UnknownClaim(&'a ClaimRef),
    ServiceAccount(&'a str),
    Images(&'a [String]),
    Special(&'static Miss),
}

impl From<BorrowedMiss<'_>> for Miss {
    fn from(missed: BorrowedMiss<'_>) -> Self {
        match missed {
            BorrowedMiss::PodLabel(clause) => Self::PodLabel(clause.to_string()),
            BorrowedMiss::NamespaceLabel(clause) => Self::NamespaceLabel(clause.to_string()),
            BorrowedMiss::OwnerKind(kind) => Self::OwnerKind(crate::text::line(kind, 80)),
            BorrowedMiss::ExcludedOwnerKind(kind) => Self::ExcludedOwnerKind(kind.to_owned()),
            BorrowedMiss::Devices(it) if it.device_classes.is_empty() => Self::Resources(it.resources.clone()),
            BorrowedMiss::Devices(it) => {
                Self::Devices { classes: it.device_classes.clone(), resources: it.resources.clone() }
            }
            BorrowedMiss::UnknownClaim(claim) => Self::UnknownClaim(claim.to_string()),
            BorrowedMiss::ServiceAccount(name) => Self::ServiceAccount(crate::text::line(name, 253)),
            BorrowedMiss::Images(wanted) => Self::Images(wanted.to_vec()),
            BorrowedMiss::Special(miss) => miss.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RuleSelector {
    pub pod: Selector,
    pub namespace: Selector,
    pub owner_kinds: Vec<String>,
    pub excluded_owner_kinds: Vec<String>,
    pub service_accounts: Vec<String>,
    pub images: Vec<String>,
    /// The pod must ask for one of these, or for one of the `device_classes`.
    pub resources: Vec<String>,
    pub device_classes: Vec<String>,
}

impl RuleSelector {
    /// What `errors` point at is left out, so that an invalid enforced rule picks too many pods rather than too few.
    pub fn new(spec: &RuleSpec, errors: &[Problem]) -> Self {
        // Past the limit, further errors are not listed.
        let is_valid =
            |field: &str| errors.len() < MAX_FINDINGS && !errors.iter().any(|error| error.field.starts_with(field));
        let list = |field: &str, list: &[String]| if is_valid(field) { list.to_vec() } else { Vec::new() };
        let are_both_valid = is_valid("spec.targetResources") && is_valid("spec.targetDeviceClasses");
        let either = |list: &[String]| if are_both_valid { list.to_vec() } else { Vec::new() };
        let valid_labels = |labels: &Labels| -> Labels {
            let valid = labels.iter().filter(|(key, value)| names::is_label_key(key) && names::is_label_value(value));
            valid.map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        let selector = |field: &str, labels: &Labels, selector: &Option<LabelSelector>| {
            let mut selector = selector.clone().unwrap_or_default();
            let mut index = 0..;
            selector.match_labels = valid_labels(&selector.match_labels);
            selector
                .match_expressions
                .retain(|_| index.next().is_some_and(|i| is_valid(&format!("{field}.matchExpressions[{i}]"))));
            Selector::compile(&valid_labels(labels), Some(&selector))
        };
        Self {
            pod: selector("spec.targetSelector", &spec.target_labels, &spec.target_selector),
            namespace: selector("spec.namespaceSelector", &Labels::new(), &spec.namespace_selector),
            owner_kinds: list("spec.targetOwnerKinds", &spec.target_owner_kinds),
            excluded_owner_kinds: list("spec.excludeOwnerKinds", &spec.exclude_owner_kinds),
            service_accounts: list("spec.targetServiceAccounts", &spec.target_service_accounts),
            images: image_pattern::with_usual_registries(&list("spec.targetImages", &spec.target_images)),
            resources: either(&spec.target_resources),
            device_classes: either(&spec.target_device_classes),
        }
    }

    pub fn check<'a>(&'a self, pod: &'a AdmissionAttributes, enforced: bool) -> Result<(), BorrowedMiss<'a>> {
        if let Some(miss) = self.miss_by_metadata(pod, enforced) {
            Err(miss)
        } else if !self.images.is_empty() && !self.wants_an_image(pod.image_spellings()) {
            Err(BorrowedMiss::Images(&self.images))
        } else if let Some(miss) = self.miss_by_devices(pod) {
            Err(miss)
        } else if pod.is_mirror {
            Err(BorrowedMiss::Special(&Miss::MirrorPod))
        } else if enforced {
            Ok(())
        } else if (pod.is_daemon || pod.is_foreign_daemon) && self.owner_kinds.is_empty() {
            Err(BorrowedMiss::Special(&Miss::DaemonSetPod))
        } else if pod.has_node_name {
            Err(BorrowedMiss::Special(&Miss::NodeNameSet))
        } else if pod.has_opted_out() {
            Err(BorrowedMiss::Special(&Miss::OptedOut))
        } else {
            Ok(())
        }
    }

    pub fn reads_containers(&self) -> bool {
        !(self.resources.is_empty() && self.images.is_empty())
    }

    /// About how many comparisons [`Self::check`] makes with the pod's containers and claims.
    pub fn comparisons_with(&self, pod: &AdmissionAttributes, enforced: bool) -> usize {
        let of_claims = 4 * self.device_classes.len() * pod.device_claims.len();
        if !self.reads_containers() || self.miss_by_metadata(pod, enforced).is_some() {
            return of_claims;
        }
        let resources = &pod.containers().resources;
        let images = if self.images.is_empty() { &[] } else { pod.image_spellings() };
        let (patterns, texts) = (self.images.iter().map(String::len), images.iter().map(String::len));
        let of_images = self.images.len() * texts.sum::<usize>() / 2 + images.len() * patterns.sum::<usize>();
        of_claims + self.resources.len() * resources.len() + of_images
    }

    pub fn may_select_by_claims(&self, pod: &AdmissionAttributes, enforced: bool) -> bool {
        !self.device_classes.is_empty() && self.miss_by_metadata(pod, enforced).is_none()
    }

    fn miss_by_metadata<'a>(&'a self, pod: &'a AdmissionAttributes, enforced: bool) -> Option<BorrowedMiss<'a>> {
        let owner = if pod.is_foreign_daemon && !enforced { "DaemonSet" } else { pod.owner_kind };
        let lists = |list: &[String], name: &str| list.iter().any(|listed| listed == name);
        if let Some(clause) = self.namespace.first_miss(pod.namespace_labels) {
            Some(BorrowedMiss::NamespaceLabel(clause))
        } else if let Some(clause) = self.pod.first_miss(pod.labels) {
            Some(BorrowedMiss::PodLabel(clause))
        } else if !self.owner_kinds.is_empty() && !lists(&self.owner_kinds, owner) {
            Some(BorrowedMiss::OwnerKind(owner))
        } else if !self.service_accounts.is_empty() && !lists(&self.service_accounts, pod.service_account) {
            Some(BorrowedMiss::ServiceAccount(pod.service_account))
        } else {
            lists(&self.excluded_owner_kinds, owner).then_some(BorrowedMiss::ExcludedOwnerKind(owner))
        }
    }

    fn miss_by_devices<'a>(&'a self, pod: &'a AdmissionAttributes) -> Option<BorrowedMiss<'a>> {
        if self.resources.is_empty() && self.device_classes.is_empty()
            || !self.resources.is_empty() && self.wants_a_resource(&pod.containers().resources)
            || !self.device_classes.is_empty() && pod.device_claims.len() >= MAX_DEVICE_CLAIMS
        {
            return None;
        }
        let mut miss = BorrowedMiss::Devices(self);
        for claim in pod.device_claims.iter().filter(|_| !self.device_classes.is_empty()) {
            match pod.device_classes_of(claim) {
                Some(classes) if classes.has_any(&self.device_classes) => return None,
                Some(_) => {}
                None => miss = BorrowedMiss::UnknownClaim(claim),
            }
        }
        Some(miss)
    }

    fn wants_an_image(&self, images: &[String]) -> bool {
        self.images.iter().any(|pattern| images.iter().any(|image| image_pattern::matches(pattern, image)))
    }

    fn wants_a_resource(&self, asked: &[String]) -> bool {
        self.resources.iter().any(|wanted| match wanted.strip_suffix('*') {
            Some(start) => asked.iter().any(|name| name.starts_with(start)),
            None => asked.contains(wanted),
        })
    }
}
