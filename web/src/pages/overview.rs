//! `/`: what needs attention, and then each pool.

use askama::Template;
use askama::filters::HtmlSafe;
use valet_manifests::count;
use valet_planner::catalog::Source;
use valet_planner::report::PodState;

use super::pools::PoolCards;
use super::{Empty, Findings, Page, Remark, Rendered, tables};
use crate::links;
use crate::parts::{Badge, Finding, Link, Sentence, Tone};
use crate::sight::Sight;

const MOST_OF_A_KIND: usize = 10;
const MOST_POOLS: usize = 200;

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
    page.section("Needs attention");
    match attention(sight) {
        (none, _) if none.is_empty() => {
            page.add(Empty("Nothing. No pod is Pending or misplaced, and every pool and rule is in order.", ""))
        }
        (some, 0) => page.add(Findings(some)),
        (some, more) => {
            let link = Link::new("/workloads".into(), &format!("{} more", count(more, "workload")));
            page.add(Findings(some)).add(Remark(link.into()))
        }
    };

    page.section("Pools");
    let (occupants, mut room) = (sight.occupants(), MOST_POOLS);
    for group in sight.snapshot.groups.iter().take(MOST_POOLS) {
        let cards = PoolCards::new(sight, group, &occupants, room);
        room -= cards.cards.len();
        if viewer.cluster || !cards.cards.is_empty() {
            page.add(cards.titled(sight, group));
        }
    }
    if !viewer.cluster && room == MOST_POOLS {
        page.add(Empty("None of your pods is on a pool, or waits for one.", ""));
    } else if sight.snapshot.groups.is_empty() {
        page.add(Empty(
            "There is no group yet. This sets two nodes aside for jobs:",
            "valetctl group create work jobs:2:LabelAndTaint rest:DEFAULT",
        ));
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
    let finding = |reason: &str, subject: Link, lines| Finding {
        badge: Badge::of_reason(reason),
        subject: Some(Sentence::from(subject)),
        lines,
    };
    let groups =
        sight.snapshot.groups.iter().filter(|group| sight.viewer.cluster && group.reason != "Satisfied").map(|group| {
            finding(
                &group.reason,
                links::source(&Source::Group(group.name.as_str().into())),
                vec![sight.sentence(&group.message, "")],
            )
        });
    let rules = sight.rules().filter(|rule| !rule.problems.is_empty() && sight.sees_all_of(rule)).map(|rule| {
        let problems = rule.problems.iter().take(2).map(|it| Link::plain(&it.to_string()).into());
        finding(rule.state, links::source(&rule.name), problems.collect())
    });
    let policies = sight.snapshot.policies.iter().filter(|_| sight.viewer.sees_policies()).filter_map(|policy| {
        let ready = policy.status.conditions.first().filter(|ready| ready.status != "True")?;
        Some(finding(&ready.reason, links::policy(&policy.name), vec![Link::plain(&ready.message).into()]))
    });
    let troubled =
        tables::by_urgency(sight.workloads().filter(|row| row.pods.iter().any(|pod| pod.state <= PodState::Misplaced)));
    let workloads = troubled.iter().take(MOST_OF_A_KIND).flat_map(|row| tables::troubles(sight, row, true));
    let others = groups.take(MOST_OF_A_KIND).chain(rules.take(MOST_OF_A_KIND)).chain(policies.take(MOST_OF_A_KIND));
    let mut all = Vec::from_iter(others.chain(workloads));
    all.sort_by_key(|finding| finding.badge.tone);
    (all, troubled.len().saturating_sub(MOST_OF_A_KIND))
}
