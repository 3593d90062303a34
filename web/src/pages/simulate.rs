//! `/simulate`: what would happen if nodes were lost or drained, or a workload were scaled.

use std::cmp::Reverse;
use std::collections::HashMap;

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::Timestamp;
use serde::Deserialize;
use valet_manifests::{Input, what_if};
use valet_planner::cluster::{ClusterState, Workload};
use valet_planner::moves::EvictionView;
use valet_planner::report::NodeRow;
use valet_planner::scenario::{Outcome, Question, Scenario, Simulator, tally};

use super::{Page, Remark, Rendered, comparison, plan};
use crate::map::Notes;
use crate::parts::{Badge, Cell, Finding, Link, Sentence, Table, Tone};
use crate::snapshot::NodeFacts;
use crate::{links, sight::Sight};

/// The scenarios, times the nodes and pods of the cluster. That is some ten seconds.
const MOST_WORK: usize = 2_000_000;
const MOST_FINDINGS: usize = 20;

/// As valetctl's flags of those names.
#[derive(Default, Deserialize, Template)]
#[serde(default, rename_all = "kebab-case")]
#[template(path = "parts/question.html")]
pub struct Asked {
    lose: String,
    lose_each: String,
    drain: String,
    scale: String,
    namespace: String,
    yaml: String,
}

impl HtmlSafe for Asked {}

fn error(text: &str) -> Vec<Finding> {
    vec![Finding::plain(Tone::Bad, "Error", text)]
}

impl Asked {
    /// With the cluster as the pasted text would make it, and the warnings on that text.
    fn read(&self, today: &ClusterState) -> Result<(Question, ClusterState, Vec<Finding>), Vec<Finding>> {
        fn each<T>(text: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, Vec<Finding>> {
            let parts = text.split(';').map(str::trim).filter(|part| !part.is_empty());
            parts.map(|part| parse(part).map_err(|cause| error(&format!("{part}: {cause}")))).collect()
        }
        let namespace = Some(self.namespace.trim()).filter(|name| !name.is_empty()).unwrap_or("default");
        let mut question = Question {
            lose: each(&self.lose, str::parse)?,
            lose_each: each(&self.lose_each, |key| Ok(key.to_owned()))?,
            drain: each(&self.drain, str::parse)?,
            scale: each(&self.scale, |text| what_if::scale(text, namespace))?,
            workloads: Vec::new(),
        };
        let mut changed = today.clone();
        if self.yaml.trim().is_empty() {
            return Ok((question, changed, Vec::new()));
        }
        let input = Input::from_text("the text", &self.yaml).map_err(|cause| error(&cause.to_string()))?;
        let found =
            what_if::add_files(&mut changed, &mut question, &input, namespace).map_err(|cause| error(&cause))?;
        if found.errors() > 0 {
            Err(plan::diagnostics(&found))
        } else {
            Ok((question, changed, plan::diagnostics(&found)))
        }
    }

    fn is_empty(&self) -> bool {
        [&self.lose, &self.lose_each, &self.drain, &self.scale, &self.yaml].iter().all(|text| text.trim().is_empty())
    }

    /// Plain text if pasted text is part of it.
    fn link_to(&self, scenario: &Scenario) -> Link {
        let lose = scenario.own_loss.iter().chain([&self.lose]).filter(|nodes| !nodes.is_empty());
        let lose = Vec::from_iter(lose.map(String::as_str)).join(";");
        let fields = [("lose", &*lose), ("drain", &self.drain), ("scale", &self.scale), ("namespace", &self.namespace)];
        Link {
            href: self.yaml.trim().is_empty().then(|| links::with_query("/simulate", &fields)),
            ..Link::plain(&scenario.name)
        }
    }
}

pub fn page(sight: &Sight, asked: &Asked) -> Rendered {
    let snapshot = sight.snapshot;
    let (question, changed, warnings) = match asked.read(&snapshot.state) {
        Ok(read) if !asked.is_empty() => read,
        other => return unanswered(sight, asked, other.err().unwrap_or_default()),
    };
    let policies = Vec::from_iter(snapshot.policies.iter().map(AsRef::as_ref));
    let today = EvictionView::new(&snapshot.state, Timestamp::now());
    match Simulator::new(today, &changed, &policies, &question) {
        Err(cause) => unanswered(sight, asked, error(&cause)),
        Ok(simulator) if simulator.scenarios.len() == 1 => of_one(sight, asked, &simulator, warnings),
        Ok(simulator)
            if simulator.scenarios.len() * (changed.nodes.len() + changed.pods.iter().count()) > MOST_WORK =>
        {
            let scenarios = simulator.scenarios.len();
            unanswered(sight, asked, error(&format!("{scenarios} scenarios are too many here; use valetctl simulate")))
        }
        Ok(simulator) => of_several(sight, asked, &simulator, warnings),
    }
}

fn begin<'a>(sight: &Sight, findings: Vec<Finding>) -> Page<'a> {
    let mut page = Page { is_live: false, ..Page::new(sight, "Simulate") };
    page.findings("", findings);
    page
}

fn unanswered(sight: &Sight, asked: &Asked, findings: Vec<Finding>) -> Rendered {
    begin(sight, findings).section("").add(asked).finish()
}

fn of_one(sight: &Sight, asked: &Asked, simulator: &Simulator, warnings: Vec<Finding>) -> Rendered {
    let scenario = &simulator.scenarios[0];
    let (outcome, after) = simulator.run(scenario);
    let (nodes, notes) = (facts(&after), notes(scenario, &outcome));
    let mut page = begin(sight, findings(sight, &outcome, asked.link_to(scenario)).chain(warnings).collect());
    page.add(plan::as_of(Timestamp::now()));
    page.table("Workloads", workloads(sight, &outcome));
    page.section("").add(asked);
    let groups = after.catalog.groups().map(|group| (&*group.name, group.pools.iter().map(String::as_str).collect()));
    let mut groups = Vec::from_iter(groups);
    let has_moves = |name: &str| outcome.moves.iter().any(|made| made.group == name);
    let members = |name: &str| nodes.iter().filter(|node| node.row.pools.contains_key(name)).count();
    groups.sort_by_cached_key(|(name, _)| Reverse((has_moves(name), members(name))));
    groups.truncate(groups.iter().filter(|(name, _)| has_moves(name)).count().max(1));
    comparison::add(sight, &mut page, groups, &nodes, &notes);
    page.add(Remark(Link::plain("Misplaced pods are marked only on the map of today.").into()));
    page.finish()
}

fn of_several(sight: &Sight, asked: &Asked, simulator: &Simulator, warnings: Vec<Finding>) -> Rendered {
    let mut outcomes = Vec::from_iter(simulator.scenarios.iter().map(|scenario| (scenario, simulator.run(scenario).0)));
    outcomes.sort_by_key(|(_, outcome)| Tone::of(outcome.severity()));
    let (tone, tally) = (Tone::of(outcomes[0].1.severity()), tally(outcomes.iter().map(|(_, outcome)| outcome)));
    let mut page = begin(sight, [Finding::plain(tone, "Result", &tally)].into_iter().chain(warnings).collect());
    let rows = outcomes.iter().map(|(scenario, outcome)| {
        let short = outcome.workloads.iter().filter(|it| it.placed < it.replicas);
        let short = Sentence::list(short.map(|it| workload(sight, &it.workload)));
        [asked.link_to(scenario).into(), verdict_of(outcome).into(), (*outcome.summary()).into(), Cell::Words(short)]
    });
    page.add(plan::as_of(Timestamp::now())).add(Table::new(["Scenario", "Verdict", "Pods", "Short"], rows));
    page.section("").add(asked).finish()
}

/// One that is only asked about has no page.
fn workload(sight: &Sight, workload: &Workload) -> Link {
    sight.snapshot.workload(workload).map_or(Link::plain(&workload.to_string()), |_| links::workload(workload))
}

fn verdict_of(outcome: &Outcome) -> Badge {
    Badge::new(Tone::of(outcome.severity()), outcome.verdict())
}

fn findings(sight: &Sight, outcome: &Outcome, name: Link) -> impl Iterator<Item = Finding> {
    let verdict = Finding::new(verdict_of(outcome), vec![Link::plain(&outcome.summary()).into()]).about(name);
    let shortages = outcome.shortages.iter().take(MOST_FINDINGS).map(|it| sight.sentence(&it.to_string(), ""));
    let shortages = shortages.map(|words| Finding::new(Badge::new(Tone::Bad, "Lacking"), vec![words]));
    let others = outcome.findings.iter().take(MOST_FINDINGS).map(|it| {
        let namespace = &it.workload.namespace;
        let subject = vec![links::workload(&it.workload), Link::plain(" in "), links::namespace(namespace)];
        sight.finding(&it.finding, namespace).about(Sentence(subject))
    });
    [verdict].into_iter().chain(shortages).chain(others)
}

fn workloads(sight: &Sight, outcome: &Outcome) -> Table {
    let rows = outcome.workloads.iter().map(|it| {
        let (namespace, is_whole) = (&it.workload.namespace, it.placed == it.replicas);
        let placed =
            Badge::new(Tone::of(Some(it.severity).filter(|_| !is_whole)), &format!("{} of {}", it.placed, it.replicas));
        let [cause, next] =
            [&it.cause, &it.next].map(|text| sight.sentence(text.as_deref().unwrap_or_default(), namespace));
        [
            workload(sight, &it.workload).into(),
            links::namespace(namespace).into(),
            placed.into(),
            Cell::Words(cause),
            Cell::Words(next),
        ]
    });
    Table::new(["Workload", "Namespace", "Placed", "Why", "Next"], rows)
}

fn facts(after: &ClusterState) -> Vec<NodeFacts> {
    let mut pods = HashMap::<_, usize>::new();
    after.pods.iter().for_each(|pod| *pods.entry(pod.node.as_deref()).or_default() += 1);
    let facts = after.nodes.iter().map(|node| NodeFacts {
        row: NodeRow::new(node, &after.catalog, &after.pods).into(),
        pods: pods.get(&Some(&*node.name)).copied().unwrap_or(0),
        misplaced: 0,
    });
    facts.collect()
}

fn notes(scenario: &Scenario, outcome: &Outcome) -> Notes {
    let mut notes = Notes::new("goes, or changes pool");
    scenario.lost.iter().for_each(|node| notes.add(node, "lost"));
    scenario.drained.iter().for_each(|node| notes.add(node, "drained"));
    outcome.moves.iter().filter(|made| !made.held).for_each(|made| notes.add(&made.node, "changes pool"));
    notes
}
