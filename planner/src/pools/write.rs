//! One write for each node, whatever the number of groups that change it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use valet_api::Labels;

use crate::catalog::Keys;
use crate::cluster::{Node, WholeTaint};
use crate::k8s::Taint;

/// The change to a node's labels and taints.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeWrite {
    pub node: String,
    /// The moves that it carries out, as positions in the plan's `moves`.
    pub moves: Vec<usize>,
    resource_version: String,
    labels: Vec<(String, Option<String>)>,
    /// All the node's taints.
    taints: Option<Vec<Taint>>,
    /// Those with further fields, which the write must keep.
    whole_taints: Vec<WholeTaint>,
}

impl NodeWrite {
    /// A JSON merge patch. It names the version that was planned from, because the taints are replaced whole: if
    /// anything has written the node since, the API server answers 409.
    pub fn patch(&self) -> Value {
        let mut patch = json!({"metadata": {"resourceVersion": self.resource_version}});
        if !self.labels.is_empty() {
            patch["metadata"]["labels"] = json!(self.labels.iter().cloned().collect::<BTreeMap<_, _>>());
        }
        if let Some(taints) = &self.taints {
            let whole = |taint: &Taint| {
                self.whole_taints.iter().find(|it| it.taint == *taint).map_or_else(|| json!(taint), |it| json!(it))
            };
            patch["spec"] = json!({"taints": Value::from_iter(taints.iter().map(whole))});
        }
        patch
    }

    /// Makes the node what it would be after the write.
    pub fn apply(&self, node: &mut Node) {
        relabel(&mut node.labels, &self.labels);
        if let Some(taints) = &self.taints {
            node.whole_taints.clone_from(&self.whole_taints);
            node.set_taints(taints.clone());
        }
    }

    pub(super) fn changes_labels(&self) -> bool {
        !self.labels.is_empty()
    }
}

fn relabel(labels: &mut Labels, changes: &[(String, Option<String>)]) {
    for (key, value) in changes {
        match value {
            Some(value) => labels.insert(key.clone(), value.clone()),
            None => labels.remove(key),
        };
    }
}

/// The write that takes valet's labels and taints off a node, whether or not their groups exist.
pub fn cleanup(node: &Node) -> Option<NodeWrite> {
    let mut draft = NodeDraft::new(node);
    let keys = node.labels.keys().chain(node.taints.iter().map(|taint| &taint.key));
    for keys in keys.filter_map(|key| Keys::group_of(key)).map(Keys::new) {
        keys.labels().into_iter().for_each(|key| draft.label(key, None));
        draft.taint(|taint| keys.is_pool_taint(taint) || keys.is_packing_taint(taint), None);
    }
    draft.finish()
}

/// A node, and what the groups want changed so far.
pub(super) struct NodeDraft<'a> {
    pub node: &'a Node,
    pub moves: Vec<usize>,
    labels: Vec<(String, Option<String>)>,
    taints: Option<Vec<Taint>>,
    /// The taints that this write gives a `timeAdded`.
    dated: Vec<WholeTaint>,
}

impl<'a> NodeDraft<'a> {
    pub fn new(node: &'a Node) -> Self {
        Self { node, moves: Vec::new(), labels: Vec::new(), taints: None, dated: Vec::new() }
    }

    pub fn label(&mut self, key: &str, value: Option<&str>) {
        self.labels.retain(|(changed, _)| changed != key);
        if self.node.label(key) != value {
            self.labels.push((key.to_owned(), value.map(str::to_owned)));
        }
    }

    /// Of the taints that are `ours`, leaves only the one with this key, value and effect. One that is right already
    /// is kept as it is, with the time from which NoExecute tolerations count.
    pub fn taint(&mut self, ours: impl Fn(&Taint) -> bool, wanted: Option<(&str, &str, &str)>) {
        let right = |taint: &Taint| wanted.is_some_and(|(key, value, effect)| taint.is(key, value, effect));
        // Taints are unique by key and effect, so another's taint with the same two has to go as well.
        let clashes = |taint: &Taint| wanted.is_some_and(|(key, _, effect)| taint.key == key && taint.effect == effect);
        let wrong = |taint: &Taint| (ours(taint) || clashes(taint)) && !right(taint);
        let missing = wanted.filter(|_| !self.taints().iter().any(right));
        if missing.is_none() && !self.taints().iter().any(wrong) {
            return;
        }
        let taints = self.taints.get_or_insert_with(|| self.node.taints.clone());
        taints.retain(|taint| !wrong(taint));
        taints.extend(missing.map(|(key, value, effect)| Taint::new(key, value, effect)));
    }

    /// Leaves one taint with this key, which has the `wanted` value, effect and `timeAdded`; or none.
    pub fn dated_taint(&mut self, key: &str, wanted: Option<(&str, &str, Timestamp)>) {
        self.taint(|taint| taint.key == key, wanted.map(|(value, effect, _)| (key, value, effect)));
        if let Some((value, effect, since)) = wanted
            && (Some(since) != self.node.tainted_since(key, effect) || self.taints.is_some())
        {
            self.taints.get_or_insert_with(|| self.node.taints.clone());
            self.dated.push(WholeTaint::added_at(Taint::new(key, value, effect), since));
        }
    }

    pub fn after_write(&self) -> Cow<'a, Node> {
        let mut node = Cow::Borrowed(self.node);
        if !self.labels.is_empty() {
            relabel(&mut node.to_mut().labels, &self.labels);
        }
        if let Some(taints) = &self.taints {
            node.to_mut().set_taints(taints.clone());
        }
        node
    }

    pub fn taints(&self) -> &[Taint] {
        self.taints.as_ref().unwrap_or(&self.node.taints)
    }

    pub fn finish(self) -> Option<NodeWrite> {
        let kept = self.node.whole_taints.iter().filter(|old| self.dated.iter().all(|new| new.taint != old.taint));
        (!self.labels.is_empty() || self.taints.is_some()).then(|| NodeWrite {
            node: self.node.name.clone(),
            moves: self.moves,
            resource_version: self.node.resource_version.clone(),
            labels: self.labels,
            taints: self.taints,
            whole_taints: kept.chain(&self.dated).cloned().collect(),
        })
    }
}
