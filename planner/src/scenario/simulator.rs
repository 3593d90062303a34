//! From a question to its scenarios, and from each to its outcome.

use std::collections::{BTreeMap, BTreeSet};

use super::outcome::Outcome;
use super::question::{NodeQuery, Question};
use super::run::Run;
use super::workloads::Wanted;
use super::{remarks, summary};
use crate::cluster::{ClusterState, HOSTNAME};
use crate::k8s::names;
use crate::moves::{EvictionView, Policy};
use crate::text;

pub struct Simulator<'a> {
    today: EvictionView<'a>,
    changed: &'a ClusterState,
    policies: &'a [&'a Policy],
    wanted: Vec<Wanted>,
    pub scenarios: Vec<Scenario<'a>>,
}

#[derive(Clone)]
pub struct Scenario<'a> {
    pub name: String,
    /// The selector that it has from `lose_each`.
    pub own_loss: Option<String>,
    pub lost: BTreeSet<&'a str>,
    pub drained: BTreeSet<&'a str>,
}

impl<'a> Simulator<'a> {
    /// `changed` is today's cluster with the rules, groups and nodes that are to be assumed. Fails if the question names
    /// something that it does not have, so that a typo is never answered with "all is well".
    pub fn new(
        today: EvictionView<'a>,
        changed: &'a ClusterState,
        policies: &'a [&'a Policy],
        question: &Question,
    ) -> Result<Self, String> {
        let steps = question.lose.iter().map(|nodes| format!("lose {nodes}"));
        let steps = steps.chain(question.drain.iter().map(|nodes| format!("drain {nodes}")));
        let steps = Vec::from_iter(steps.chain(question.scale.iter().map(|scale| format!("scale {scale}"))));
        let (lost, drained) = (selected(&question.lose, changed)?, selected(&question.drain, changed)?);
        let scenario = |own_loss: Option<String>, more: BTreeSet<&'a str>| {
            let steps = Vec::from_iter(own_loss.iter().map(|nodes| format!("lose {nodes}")).chain(steps.clone()));
            let (name, lost) = (if steps.is_empty() { "apply".into() } else { steps.join(", ") }, &lost | &more);
            Scenario { name, own_loss, drained: &drained - &lost, lost }
        };
        let mut scenarios = Vec::new();
        for key in &question.lose_each {
            let domains = domains(key, changed)?.into_iter();
            scenarios.extend(domains.map(|(value, nodes)| scenario(Some(format!("{key}={value}")), nodes)));
        }
        if scenarios.is_empty() {
            scenarios.push(scenario(None, BTreeSet::new()));
        }
        Ok(Self { today, changed, policies, wanted: Wanted::all(question, changed)?, scenarios })
    }

    /// With the cluster as it would end up.
    pub fn run(&self, scenario: &Scenario) -> (Outcome, ClusterState) {
        let mut run = Run::new(self.changed, self.today.now);
        self.wanted.iter().for_each(|wanted| wanted.make_way(&mut run));
        run.take_away(scenario);
        run.settle_pools(&self.today.cluster.nodes);
        self.wanted.iter().for_each(|wanted| wanted.add_pods(&mut run));
        run.come_to_rest();
        let limits = Vec::from_iter(self.wanted.iter().map(|wanted| wanted.fill_up(&mut run)));

        let view = EvictionView { cluster: self.changed, ..self.today };
        let findings = remarks::all(view, self.policies, scenario, &run);
        let asked = self.wanted.iter().map(|wanted| &wanted.workload).zip(limits);
        (summary::outcome(scenario, &run, asked.collect(), findings), run.cluster)
    }
}

fn selected<'a>(queries: &[NodeQuery], cluster: &'a ClusterState) -> Result<BTreeSet<&'a str>, String> {
    let mut all = BTreeSet::new();
    for query in queries {
        let found = Vec::from_iter(cluster.nodes.iter().filter(|node| query.selects(node)).map(|node| &*node.name));
        match query {
            _ if !found.is_empty() => all.extend(found),
            NodeQuery::Labels(_, name) if cluster.node(name).is_some() => {
                return Err(format!("no node has the label {name}; for that node, write node/{name}"));
            }
            _ => return Err(format!("no node matches {}", text::quoted(&query.to_string()))),
        }
    }
    Ok(all)
}

/// The nodes that have each value of the label.
fn domains<'a>(key: &str, cluster: &'a ClusterState) -> Result<BTreeMap<&'a str, BTreeSet<&'a str>>, String> {
    let mut domains = BTreeMap::<_, BTreeSet<_>>::new();
    for (value, node) in cluster.nodes.iter().filter_map(|node| Some((node.label(key)?, node))) {
        domains.entry(value).or_default().insert(&*node.name);
    }
    match domains.is_empty() {
        true if names::is_label_key(key) => Err(format!("no node has the label {key}")),
        true => Err(format!("{} is not the key of a label, such as {HOSTNAME}", text::quoted(key))),
        false => Ok(domains),
    }
}
