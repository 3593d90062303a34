//! The evictions that the webhook holds, as a ConfigMap in valet's namespace records them.
//!
//! The webhook notes each pod that somebody asks to evict, and when each node's first was. The controller answers for each
//! pod. Every entry has a key of its own, so the two write by merge patches and never conflict.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use valet_api::Labels;
use valet_api::v1alpha1::MoveReason;

use super::memory::after;
use super::policy::Policy;
use crate::cluster::{ClusterState, Node, Owner, Pod};
use crate::k8s::Uid;
use crate::k8s::controllers::TEMPLATE_HASH_LABEL;

const DEFAULT_HOLD_SECONDS: u32 = 100;
/// A spot machine may have only two minutes, or less, and its pods need some of that to stop.
const SPOT_HOLD_SECONDS: u32 = 30;
/// An ask is written again only once it is this old.
const REFRESH: SignedDuration = SignedDuration::from_secs(4);
/// With no further ask, the asker counts as gone a minute after its last.
const GIVEN_UP: SignedDuration = SignedDuration::from_secs(64);
/// A controller that has not answered by then will not in time, as while it lists a large cluster.
const UNANSWERED: SignedDuration = SignedDuration::from_secs(20);
/// The webhook reads a pod and a node afresh, and so may know of a cordon before the controller does.
const CACHE_LAG: SignedDuration = SignedDuration::from_secs(3);

/// It deserializes from the ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "RawLog")]
pub struct DrainLog {
    asks: BTreeMap<Uid, Ask>,
    answers: BTreeMap<Uid, Answer>,
    /// By a hash of the node's name, which may be too long for a key.
    nodes: BTreeMap<Uid, HeldNode>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Ask {
    namespace: String,
    pod: String,
    first: Timestamp,
    last: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Answer {
    Hold,
    /// Its replacement is available.
    Replaced,
    /// With why it is not replaced first.
    Declined(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct HeldNode {
    name: String,
    since: Timestamp,
}

#[derive(Deserialize)]
struct RawLog {
    data: Option<BTreeMap<String, String>>,
}

impl From<RawLog> for DrainLog {
    fn from(RawLog { data }: RawLog) -> Self {
        fn entries<T: for<'de> Deserialize<'de>>(data: &BTreeMap<String, String>, prefix: &str) -> BTreeMap<Uid, T> {
            let entry = |(key, value): (&String, &String)| {
                Some((Uid::parse(key.strip_prefix(prefix)?), serde_json::from_str(value).ok()?))
            };
            data.iter().filter_map(entry).collect()
        }
        let data = data.unwrap_or_default();
        Self { asks: entries(&data, "ask."), answers: entries(&data, "answer."), nodes: entries(&data, "node.") }
    }
}

fn entry(value: &impl Serialize) -> Value {
    json!(value).to_string().into()
}

fn patch_of(data: Map<String, Value>) -> Option<Value> {
    (!data.is_empty()).then(|| json!({"data": data}))
}

/// The controller's side.
impl DrainLog {
    /// The pods that somebody still asks to evict from a node that is still being drained, with when the asker will count as
    /// gone.
    pub(super) fn asked<'a>(&self, cluster: &'a ClusterState, now: Timestamp) -> Vec<(&'a Pod, Timestamp)> {
        let asked = self.asks.values().filter_map(|ask| {
            let pod = cluster.pods.get(&ask.namespace, &ask.pod).filter(|pod| self.is_asked(pod, cluster, now))?;
            Some((&**pod, after(ask.last, GIVEN_UP)))
        });
        asked.collect()
    }

    pub(super) fn is_asked(&self, pod: &Pod, cluster: &ClusterState, now: Timestamp) -> bool {
        let node = pod.node.as_deref().and_then(|name| cluster.node(name));
        pod.is_active()
            && node.is_some_and(Node::may_be_draining)
            && self.asks.get(&pod.uid).is_some_and(|ask| now < after(ask.last, GIVEN_UP))
    }

    /// The patch that stores the `answers`, where `None` is not known yet, and that drops what is over. Also when there will be
    /// more to drop.
    pub(super) fn answering(
        &self,
        answers: &BTreeMap<Uid, Option<Answer>>,
        cluster: &ClusterState,
        now: Timestamp,
    ) -> (Option<Value>, Option<Timestamp>) {
        let (mut data, mut again_at) = (Map::new(), None::<Timestamp>);
        for (pod, answer) in answers.iter().filter_map(|(pod, answer)| Some((pod, answer.as_ref()?))) {
            if self.answers.get(pod) != Some(answer) {
                data.insert(format!("answer.{pod}"), entry(answer));
            }
        }
        let answers_over = self.answers.keys().filter(|pod| !answers.contains_key(pod));
        data.extend(answers_over.map(|pod| (format!("answer.{pod}"), Value::Null)));
        let asks = self.asks.iter().filter(|(pod, _)| !answers.contains_key(pod));
        let nodes = self.nodes.iter().filter(|(_, held)| !cluster.node(&held.name).is_some_and(Node::may_be_draining));
        let asks = asks.map(|(pod, ask)| (format!("ask.{pod}"), ask.last));
        for (key, written) in asks.chain(nodes.map(|(node, held)| (format!("node.{node}"), held.since))) {
            match after(written, CACHE_LAG) {
                due if due > now => again_at = again_at.into_iter().chain([due]).min(),
                _ => drop(data.insert(key, Value::Null)),
            }
        }
        (patch_of(data), again_at)
    }
}

/// The webhook's side: an eviction that a policy would have wait for the pod's replacement.
pub struct Hold<'a> {
    pod: &'a Pod,
    node: &'a str,
    /// For how long the node's evictions may be held.
    limit: SignedDuration,
}

#[derive(Debug, PartialEq)]
pub enum HoldVerdict {
    Pass,
    /// Each with the message for the asker.
    Hold(String),
    /// The controller may answer in a moment.
    Unanswered(String),
}

impl<'a> Hold<'a> {
    /// The policy that would replace the pod first, as far as the pod itself tells.
    pub fn policy<'p>(
        pod: &Pod,
        namespace: &Labels,
        policies: impl IntoIterator<Item = &'p Policy>,
    ) -> Option<&'p Policy> {
        deciding(pod, namespace, policies).filter(|policy| policy.evicts() && may_be_replaced_first(pod))
    }

    /// `None` unless the node is being drained, and has the time.
    pub fn new(pod: &'a Pod, node: &'a Node, policy: &Policy) -> Option<Self> {
        let seconds = policy.spec.drain_hold_seconds.unwrap_or(DEFAULT_HOLD_SECONDS);
        let seconds = if node.is_spot() { seconds.min(SPOT_HOLD_SECONDS) } else { seconds };
        let has_time = node.may_be_draining() && node.is_ready() && !node.has_termination_notice();
        has_time.then(|| Self { pod, node: &node.name, limit: SignedDuration::from_secs(seconds.into()) })
    }

    /// Whether the pod's Deployment rules it out. Whatever else may, the controller finds.
    pub fn is_ruled_out_by(deployment: &Owner) -> bool {
        deployment.state.max_surge == 0
    }

    /// The patch that notes the ask. `None` if the log has it already, or if it comes too late.
    pub fn asking(&self, log: &DrainLog, now: Timestamp) -> Option<Value> {
        let (mut data, node) = (Map::new(), Uid::new(self.node));
        let known = log.asks.get(&self.pod.uid).filter(|ask| now < after(ask.last, GIVEN_UP));
        if !log.nodes.contains_key(&node) {
            data.insert(format!("node.{node}"), entry(&HeldNode { name: self.node.to_owned(), since: now }));
        } else if known.is_none() && self.end(log, now).is_none() {
            return None;
        }
        if known.is_none_or(|ask| now >= after(ask.last, REFRESH)) {
            let (namespace, pod) = (self.pod.class.namespace.clone(), self.pod.name.to_string());
            let ask = Ask { namespace, pod, first: known.map_or(now, |ask| ask.first), last: now };
            data.insert(format!("ask.{}", self.pod.uid), entry(&ask));
        }
        patch_of(data)
    }

    /// When the node's hold ends. `None` if it has, or if another clock is so far ahead that it cannot be told.
    fn end(&self, log: &DrainLog, now: Timestamp) -> Option<Timestamp> {
        let since = log.nodes.get(&Uid::new(self.node))?.since;
        Some(after(since, self.limit)).filter(|end| now < *end && since < after(now, UNANSWERED))
    }

    pub fn verdict(&self, log: &DrainLog, now: Timestamp) -> HoldVerdict {
        let (Some(end), Some(ask)) = (self.end(log, now), log.asks.get(&self.pod.uid)) else {
            return HoldVerdict::Pass;
        };
        let seconds = end.duration_since(now).as_secs() + 1;
        let message = format!(
            "valet starts this pod's replacement first; the eviction passes once that is available, or in {seconds} s"
        );
        match log.answers.get(&self.pod.uid) {
            Some(Answer::Declined(_)) => HoldVerdict::Pass,
            Some(Answer::Replaced) if self.pod.replaced.is_some() => HoldVerdict::Pass,
            Some(_) => HoldVerdict::Hold(message),
            None if now >= after(ask.first, UNANSWERED) => HoldVerdict::Pass,
            None => HoldVerdict::Unanswered(message),
        }
    }
}

/// The first policy that selects the pod and lists Drains.
pub(super) fn deciding<'p>(
    pod: &Pod,
    namespace: &Labels,
    policies: impl IntoIterator<Item = &'p Policy>,
) -> Option<&'p Policy> {
    let mut for_drains = policies.into_iter().filter(|policy| policy.moves_for(MoveReason::Drains));
    for_drains.find(|policy| policy.selects_namespace(namespace) && policy.selects_pod(pod))
}

pub(super) fn may_be_replaced_first(pod: &Pod) -> bool {
    let is_deployments = pod.class.is_owned_by("apps/v1", "ReplicaSet") && pod.label(TEMPLATE_HASH_LABEL).is_some();
    pod.is_active()
        && pod.is_ready
        && (is_deployments || pod.replaced.is_some())
        && !pod.class.is_critical()
        && !pod.class.skipped_the_scheduler()
}
