//! The workloads that a question adds or scales, and their pods.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::outcome::Loss;
use super::question::{MOST_REPLICAS, NewWorkload, Question, ReplicaCount, Scale};
use super::run::Run;
use super::scheduling::{Coming, Origin};
use super::summary::Verdicts;
use crate::admission::{self, Refusal, first_ordinal, pods_at_once};
use crate::cluster::{ClusterState, Kind, Pod, Workload};
use crate::drift::Replacement;
use crate::report::Cause;
use crate::scheduler::Simulation;
use crate::text;

/// How many further replicas are tried at first. Each later try has twice as many.
const FIRST_PROBE: u32 = 16;

pub(super) struct Wanted {
    pub workload: Workload,
    /// Its pods in the cluster, from the one that its controller would keep longest.
    existing: Vec<Arc<Pod>>,
    /// A manifest replaces them all.
    keeps_existing: bool,
    /// A new replica, or why none could be created.
    replica: Result<Pod, (Box<Pod>, Refusal)>,
    /// `None` for a DaemonSet.
    replicas: Option<ReplicaCount>,
    first_ordinal: u32,
}

impl Wanted {
    pub fn all(question: &Question, cluster: &ClusterState) -> Result<Vec<Self>, String> {
        let mut all = Vec::new();
        for new in &question.workloads {
            all.retain(|earlier: &Self| earlier.workload != new.workload());
            all.push(Self::of_manifest(new, cluster)?);
        }
        for Scale { workload, replicas } in &question.scale {
            if ["DaemonSet", "Pod"].iter().any(|kind| kind.eq_ignore_ascii_case(&workload.kind)) {
                return Err(format!("{workload} has no replicas to scale"));
            }
            match all.iter_mut().find(|it| is_named(workload, &it.workload)) {
                Some(known) => known.replicas = Some(*replicas),
                None => all.push(Self::of_cluster(workload, *replicas, cluster)?),
            }
        }
        match all.iter().map(|it| u64::from(it.least())).sum::<u64>() > MOST_REPLICAS.into() {
            true => Err(format!("the workloads have more than {MOST_REPLICAS} replicas together")),
            false => Ok(all),
        }
    }

    fn of_manifest(new: &NewWorkload, cluster: &ClusterState) -> Result<Self, String> {
        let (workload, spec) = (new.workload(), &new.object["spec"]);
        let decode = |pod| {
            let pod = Pod::of_manifest(pod, &workload.namespace, &new.object);
            let pod = pod.map_err(|error| format!("{workload}: {}", text::line(&error.to_string(), 200)))?;
            Ok::<_, String>(owned_by(&workload, cluster.with_classes(pod)))
        };
        let replica = match admission::dry_run(&cluster.catalog, &cluster.namespaces, &new.pod) {
            Ok(admitted) => Ok(decode(&admitted.pod)?),
            Err(refusal) => Err((decode(new.pod.pod())?.into(), refusal)),
        };
        Ok(Self {
            existing: pods_of(&workload, cluster),
            keeps_existing: false,
            replica,
            replicas: pods_at_once(&workload.kind, spec).map(ReplicaCount::Exactly),
            first_ordinal: first_ordinal(spec),
            workload,
        })
    }

    /// A new replica is like the replacement of the newest pod, which shows what other webhooks add.
    fn of_cluster(asked: &Workload, replicas: ReplicaCount, cluster: &ClusterState) -> Result<Self, String> {
        let (existing, owner) =
            (pods_of(asked, cluster), cluster.owners.iter().find(|owner| is_named(asked, &owner.workload())));
        let newest = existing.iter().max_by_key(|pod| pod.created());
        let kind_of = |pod| cluster.owners_of(pod).find(|it| it.kind.eq_ignore_ascii_case(&asked.kind));
        let kind = owner.map(|owner| owner.kind.name()).or_else(|| Some(&kind_of(newest?)?.kind));
        let workload = Workload { kind: kind.unwrap_or_default().to_owned(), ..asked.clone() };
        let model = match (newest, owner) {
            (Some(pod), _) => Some(pod.with_claims_of_template(&cluster.owners)),
            (None, Some(owner)) => cluster.next_pod_of(owner).map(|pod| owned_by(&workload, pod)),
            (None, None) => return Err(format!("there is no {asked} in the namespace {}", asked.namespace)),
        };
        let model = model.ok_or_else(|| format!("{asked} has no pod, and no template that valet can read"))?;
        let replacement = Replacement::of(cluster, model.class.clone(), model.created());
        let replica = replacement.created(&model, jiff::Timestamp::MAX);
        Ok(Self {
            replica: replica.map_err(|refusal| (model.clone().into(), refusal.clone())),
            workload,
            existing,
            keeps_existing: true,
            replicas: Some(replicas),
            first_ordinal: owner.map_or(0, |owner| owner.first_ordinal),
        })
    }

    /// How many replicas it is to have before any further one is tried.
    fn least(&self) -> u32 {
        match self.replicas {
            Some(ReplicaCount::Exactly(replicas)) => replicas,
            _ => self.kept().len() as u32,
        }
    }

    /// The pods that stay. One that is Pending is made anew, so that it counts.
    fn kept(&self) -> &[Arc<Pod>] {
        let bound = self.existing.partition_point(|pod| pod.node.is_some() && self.keeps_existing);
        match self.replicas {
            Some(ReplicaCount::Exactly(replicas)) => &self.existing[..bound.min(replicas as usize)],
            _ => &self.existing[..bound],
        }
    }

    pub fn make_way(&self, run: &mut Run) {
        let new = self.replica.as_ref().unwrap_or_else(|(pod, _)| pod);
        let owners = self.existing.iter().map(Arc::as_ref).chain([new]).filter_map(|pod| pod.class.owner.as_ref());
        run.names.extend(owners.map(|owner| (owner.uid.clone(), self.workload.clone())));
        self.existing[self.kept().len()..].iter().for_each(|pod| run.remove(pod));
    }

    pub fn add_pods(&self, run: &mut Run) {
        let missing = self.least() as usize - self.kept().len();
        match (&self.replica, self.replicas) {
            (Err((pod, refusal)), replicas) => {
                let refused = if replicas.is_some() { missing } else { 1 };
                run.lost.extend(std::iter::repeat_n((Pod::clone(pod), Loss::Refused(refusal.clone())), refused));
            }
            (Ok(pod), None) => {
                let simulation = Simulation::with_packed_nodes_open(&run.cluster);
                let nodes = simulation.nodes().filter(|(_, node)| node.is_available() && simulation.runs_on(pod, node));
                run.coming.extend(nodes.map(|(_, node)| Coming::daemon(pod, node)));
            }
            (Ok(pod), Some(_)) => {
                run.coming.extend(self.new_pods(pod).take(missing).map(|pod| Coming::new(pod, Origin::New)));
            }
        }
    }

    /// For `max`: adds replicas until one finds no node, and returns why it does not.
    pub fn fill_up(&self, run: &mut Run) -> Option<Result<Vec<Cause>, Refusal>> {
        let replica = match self.replica.as_ref() {
            _ if self.replicas != Some(ReplicaCount::Max) => return None,
            Ok(replica) => replica,
            Err((_, refusal)) => return Some(Err(refusal.clone())),
        };
        let (mut added, mut count) = (0, FIRST_PROBE as usize);
        loop {
            let probes = Vec::from_iter(self.new_pods(replica).take(MOST_REPLICAS as usize).skip(added).take(count));
            run.coming.extend(probes.iter().map(|pod| Coming::new(pod.clone(), Origin::Probe)));
            run.come_to_rest();
            let stored = |pod: &Pod| run.cluster.pods.get(&pod.class.namespace, &pod.name).cloned();
            let stored = Vec::from_iter(probes.iter().filter_map(stored));
            let Some(first) = stored.iter().position(|pod| pod.node.is_none()) else {
                if probes.len() < count {
                    return Some(Ok(Vec::new()));
                }
                (added, count) = (added + count, count * 2);
                continue;
            };
            // A later one may have taken the room to which it would have fallen back. It is then tried alone.
            let is_overtaken = stored[first..].iter().any(|pod| pod.node.is_some());
            let causes = (!is_overtaken).then(|| Verdicts::new(run).causes(&stored[first]));
            run.waiting.retain(|(coming, _)| !matches!(coming.origin, Origin::Probe));
            stored[first..].iter().for_each(|pod| run.remove(pod));
            if let Some(causes) = causes {
                return Some(Ok(causes));
            }
            (added, count) = (added + first, 1);
        }
    }

    /// Without end. A StatefulSet's have the names that their claims go by, and the others names that no pod can have.
    fn new_pods<'a>(&'a self, replica: &'a Pod) -> impl Iterator<Item = Pod> + 'a {
        let (Workload { kind, name, .. }, is_stateful) =
            (&self.workload, self.workload.kind == Kind::StatefulSet.name());
        let stem = if is_stateful { name.clone() } else { format!("{kind} {name}") };
        let taken = BTreeSet::from_iter(self.kept().iter().filter_map(|pod| pod.ordinal()));
        let ordinals = (self.first_ordinal..u32::MAX).filter(move |ordinal| !taken.contains(ordinal));
        let class = replica.numbered(&stem, 0).class;
        ordinals.map(move |ordinal| match &**kind {
            "Pod" => replica.named(name),
            _ => replica.numbered(&stem, ordinal).with_class(class.clone()),
        })
    }
}

fn is_named(asked: &Workload, workload: &Workload) -> bool {
    (&asked.namespace, &asked.name) == (&workload.namespace, &workload.name)
        && asked.kind.eq_ignore_ascii_case(&workload.kind)
}

/// For a pod that is made up, and whose owner has no UID.
fn owned_by(workload: &Workload, mut pod: Pod) -> Pod {
    if let Some(owner) = &mut Arc::make_mut(&mut pod.class).owner {
        owner.uid = format!("{workload} in {}", workload.namespace);
    }
    pod
}

/// In the order in which their controller would keep them.
fn pods_of(workload: &Workload, cluster: &ClusterState) -> Vec<Arc<Pod>> {
    let is_it = |kind: &str, name: &str| kind.eq_ignore_ascii_case(&workload.kind) && name == workload.name;
    let is_own =
        |pod: &&Arc<Pod>| is_it("Pod", &pod.name) || cluster.owners_of(pod).any(|it| is_it(&it.kind, &it.name));
    let pods = cluster.pods.in_namespace(&workload.namespace).filter(|pod| pod.is_active() && pod.replaced.is_none());
    let mut pods = Vec::from_iter(pods.filter(is_own).cloned());
    pods.sort_by_key(|pod| (pod.node.is_none(), pod.ordinal(), Reverse(pod.is_ready), pod.slot, pod.created()));
    pods
}
