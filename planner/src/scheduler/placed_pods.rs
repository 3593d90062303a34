//! Pods that have a node, filed by what other pods look them up by.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::node_info::NodeId;
use crate::cluster::Pod;
use crate::k8s::Key;

#[derive(Clone)]
pub(super) struct Placed {
    pub pod: Arc<Pod>,
    pub node: NodeId,
}

#[derive(Clone, Default)]
pub(super) struct PlacedPods {
    pub by_namespace: BTreeMap<String, Vec<Placed>>,
    pub by_claim: HashMap<Key, Vec<Placed>>,
    /// Those whose anti-affinity may reach beyond their own namespace.
    pub repelling_widely: Vec<Placed>,
    /// By namespace, the others that have any.
    pub repelling: HashMap<String, Vec<Placed>>,
}

impl PlacedPods {
    pub fn add(&mut self, placed: Placed) {
        let (pod, namespace) = (&placed.pod, &placed.pod.class.namespace);
        for claim in pod.lasting_claims() {
            self.by_claim.entry(claim.clone()).or_default().push(placed.clone());
        }
        if pod.class.repels_pods {
            let mut terms = pod.class.spec.affinity.pod_anti.required.iter().map(|constraint| constraint.term());
            if terms
                .any(|term| term.namespace_selector.is_some() || term.namespaces.iter().any(|name| name != namespace))
            {
                self.repelling_widely.push(placed.clone());
            } else {
                self.repelling.entry(namespace.clone()).or_default().push(placed.clone());
            }
        }
        match self.by_namespace.get_mut(namespace) {
            Some(pods) => pods.push(placed),
            None => drop(self.by_namespace.insert(namespace.clone(), vec![placed])),
        }
    }

    pub fn remove(&mut self, pod: &Pod) {
        let namespace = &pod.class.namespace;
        let remove_from = |pods: &mut Vec<Placed>| pods.retain(|placed| !placed.pod.is(pod));
        self.by_namespace.get_mut(namespace).into_iter().chain(self.repelling.get_mut(namespace)).for_each(remove_from);
        remove_from(&mut self.repelling_widely);
        for claim in pod.lasting_claims() {
            self.by_claim.get_mut(claim).into_iter().for_each(remove_from);
        }
    }
}
