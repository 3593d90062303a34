//! `/`: the pools in trouble, what else needs attention, and then the other pools.

use askama::Template;
use askama::filters::HtmlSafe;
use valet_manifests::count;
use valet_planner::report::PodState;

use super::pools::{self, PoolCards};
use super::{Empty, Findings, Page, Remark, Rendered, rules, tables, troubles};
use crate::links;
use crate::parts::{Finding, Link, Sentence, Tone};
use crate::sight::Sight;

const MOST_OF_A_KIND: usize = 10;
/// So many pools in trouble come before the findings.
const MOST_ON_TOP: usize = 8;

#[derive(Template)]
#[template(path = "parts/totals.html")]
struct Totals(Vec<(usize, Link, Option<Tone>)>);

impl HtmlSafe for Totals {}

pub fn page(sight: &Sight) -> Rendered {
    let (viewer, mut page) = (sight.viewer, Page::new(sight, "Overview"));
    if !viewer.cluster && !viewer.everywhere.pods && !viewer.namespaces.values().any(|it| it.pods) {
        let advice = match viewer.is_partly_known {
            true => "This cluster has too many namespaces to try each. Name yours under Workloads.",
            false => {
                "You may not list pods in any namespace. Ask for the role view in yours, or for the ClusterRole valet-reader."
            }
        };
        return page.section("").add(Empty(advice, "")).finish();
    }
    page.section("").add(totals(sight));
    let mut cards = pools::cards(sight, &sight.snapshot.groups, &sight.occupants());
    let has_none = cards.is_empty();
    cards.sort_by_key(|card| card.troubles.first().map_or(Tone::Good, |badge| badge.tone));
    let troubled = cards.iter().take(MOST_ON_TOP).take_while(|card| !card.troubles.is_empty()).count();
    let others = cards.split_off(troubled);
    if troubled > 0 {
        page.section("Pools in trouble").add(PoolCards::new(cards));
    }
    page.section("Needs attention");
    match attention(sight) {
        (none, _) if none.is_empty() && (troubled > 0 || sight.outages.leaderless_since.is_some()) => {
            page.add(Empty("Nothing else. No pod is Pending or misplaced.", ""))
        }
        (none, _) if none.is_empty() => {
            page.add(Empty("Nothing. No pod is Pending or misplaced, and every pool and rule is in order.", ""))
        }
        (some, 0) => page.add(Findings(some)),
        (some, more) => {
            let link = Link::new("/workloads".into(), &format!("{} more", count(more, "workload")));
            page.add(Findings(some)).add(Remark(link.into()))
        }
    };

    if has_none || !others.is_empty() {
        page.section(if troubled > 0 { "Other pools" } else { "Pools" }).add(PoolCards::new(others));
    }
    if has_none && !viewer.cluster {
        page.add(Empty("None of your pods is on a pool, or waits for one.", ""));
    } else if sight.snapshot.groups.is_empty() {
        page.add(Empty(
            "There is no group yet. This sets two nodes aside for jobs:",
            "valetctl group create work jobs:2:LabelAndTaint rest:DEFAULT",
        ));
    }
    let poolless = sight.snapshot.groups.iter().filter(|group| group.pools.is_empty() && viewer.cluster);
    let Sentence(names) = Sentence::list(poolless.map(|group| links::group(&group.name)));
    if !names.is_empty() {
        page.add(Remark(Sentence([vec![Link::plain("Groups that list no pool: ")], names].concat())));
    }
    page.finish()
}

fn totals(sight: &Sight) -> Totals {
    let (mut all, mut pending, mut misplaced) = (0, 0, 0);
    for pod in sight.pods() {
        all += 1;
        pending += usize::from(pod.state == PodState::Pending);
        misplaced += usize::from(pod.state == PodState::Misplaced);
    }
    let nodes = if sight.viewer.cluster { Link::new("/nodes".into(), "Nodes") } else { Link::plain("Nodes") };
    let in_state = |state, name| Link::new(links::with_query("/workloads", &[("state", state)]), name);
    Totals(vec![
        (sight.snapshot.nodes.len(), nodes, None),
        (all, in_state("", "Pods"), None),
        (pending, in_state("pending", "Pending"), (pending > 0).then_some(Tone::Bad)),
        (misplaced, in_state("misplaced", "Misplaced"), (misplaced > 0).then_some(Tone::Caution)),
        (sight.rules().count(), Link::new("/rules".into(), "Rules"), None),
    ])
}

/// The gravest first, with the number of workloads that there is no room for.
fn attention(sight: &Sight) -> (Vec<Finding>, usize) {
    let mut groups = Vec::from_iter(sight.snapshot.groups.iter().flat_map(|group| pools::findings(sight, group)));
    groups.sort_by_key(|finding| finding.badge.tone);
    let rules = sight
        .rules()
        .filter(|rule| !rule.problems.is_empty())
        .filter_map(|rule| Some(sight.finding(&rules::finding(sight, rule)?, "").about(links::source(&rule.name))));
    let policies = sight.snapshot.policies.iter().filter(|_| sight.viewer.sees_policies());
    let policies = policies.filter_map(|it| Some(sight.finding(&it.finding()?, "").about(links::policy(&it.name))));
    let troubled =
        tables::by_urgency(sight.workloads().filter(|row| row.pods.iter().any(|pod| pod.state <= PodState::Misplaced)));
    let workloads =
        troubled.iter().take(MOST_OF_A_KIND).flat_map(|row| troubles::of(sight, row, true).into_iter().take(3));
    let others =
        groups.into_iter().take(MOST_OF_A_KIND).chain(rules.take(MOST_OF_A_KIND)).chain(policies.take(MOST_OF_A_KIND));
    let mut all = Vec::from_iter(others.chain(workloads));
    all.sort_by_key(|finding| finding.badge.tone);
    (all, troubled.len().saturating_sub(MOST_OF_A_KIND))
}
