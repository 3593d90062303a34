//! Who runs on each pool, and who waits for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use crate::catalog::Catalog;
use crate::cluster::{Node, Phase, Pod};
use crate::k8s::Quantity;

/// One namespace's pods in one pool.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OccupantRow {
    pub group: String,
    pub pool: String,
    pub namespace: String,
    /// Those that are bound to a member.
    pub pods: usize,
    /// How many of them are DaemonSet or mirror pods, which would be there in any pool.
    pub daemon_pods: usize,
    /// The unschedulable ones that require the pool, alone or among others.
    pub waiting: usize,
    /// What the bound ones request.
    pub cpu_millis: u64,
    pub memory_mebibytes: u64,
}

#[derive(Default)]
struct Sum {
    pods: usize,
    daemon_pods: usize,
    waiting: usize,
    cpu: Quantity,
    memory: Quantity,
}

/// Whether the pod is unschedulable and requires the pool, alone or among others. `key` is that of the pool's group.
pub fn waits_for(pod: &Pod, key: &str, pool: &str) -> bool {
    pod.is_unschedulable() && pod.class.spec.has_chosen(key) && pod.class.spec.allows_label(key, pool)
}

/// By group, pool and namespace.
pub fn occupants<'a>(
    catalog: &Catalog,
    nodes: &[Arc<Node>],
    pods: impl IntoIterator<Item = &'a Pod>,
) -> Vec<OccupantRow> {
    let groups = Vec::from_iter(catalog.groups().map(|group| (group, catalog.key_of_group(&group.name))));
    let pools_of =
        |node| groups.iter().enumerate().filter_map(move |(at, (_, key))| Some((at, Node::label(node, key)?)));
    let pools: HashMap<_, Vec<_>> = nodes.iter().map(|node| (&*node.name, pools_of(node).collect())).collect();
    let mut sums = HashMap::<_, Sum>::default();
    for pod in pods {
        let (class, namespace) = (&pod.class, &*pod.class.namespace);
        let on = pod.node.as_deref().filter(|_| pod.phase == Phase::Bound).and_then(|name| pools.get(name));
        for &(group, pool) in on.into_iter().flatten() {
            let sum = sums.entry((group, pool, namespace)).or_default();
            sum.pods += 1;
            sum.daemon_pods += usize::from(class.belongs_to_its_node());
            (sum.cpu, sum.memory) = (sum.cpu + pod.requests.get("cpu"), sum.memory + pod.requests.get("memory"));
        }
        if pod.is_unschedulable() {
            for (at, (group, key)) in groups.iter().enumerate() {
                let wanted = group.pools.iter().filter(|pool| waits_for(pod, key, pool));
                wanted.for_each(|pool| sums.entry((at, pool, namespace)).or_default().waiting += 1);
            }
        }
    }
    let row = |((group, pool, namespace), sum): ((usize, &str, &str), Sum)| OccupantRow {
        group: groups[group].0.name.to_string(),
        pool: pool.to_owned(),
        namespace: namespace.to_owned(),
        pods: sum.pods,
        daemon_pods: sum.daemon_pods,
        waiting: sum.waiting,
        cpu_millis: sum.cpu.in_units_of(1_000_000),
        memory_mebibytes: sum.memory.in_units_of(1_000_000_000 << 20),
    };
    BTreeMap::from_iter(sums).into_iter().map(row).collect()
}
