//! `/plan`: what applying some YAML would do.

use std::collections::{BTreeSet, HashMap};

use askama::Template;
use askama::filters::HtmlSafe;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use valet_manifests::{Input, Severity, count, overlay};
use valet_planner::catalog::Source;
use valet_planner::cluster::ClusterState;
use valet_planner::moves::EvictionView;
use valet_planner::report::{self, DriftedWorkload, NodeRow, Preview};

use super::{Empty, Page, Remark, Rendered, tables};
use crate::map::Map;
use crate::parts::{Badge, Cell, Finding, Link, Sentence, Table, Tone};
use crate::snapshot::NodeFacts;
use crate::{links, sight::Sight};

const MOST_MAPS: usize = 3;
const MOST_FINDINGS: usize = 50;

#[derive(Default, Deserialize, Template)]
#[serde(default)]
#[template(path = "parts/paste.html")]
pub struct Pasted {
    yaml: String,
    /// For rules that name none.
    namespace: String,
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<div class="pair"><div><h3>Before</h3>{{ self.0 }}</div><div><h3>After</h3>{{ self.1 }}</div></div>"#
)]
struct Pair<'a>(Map<'a>, Map<'a>);

impl HtmlSafe for Pasted {}
impl HtmlSafe for Pair<'_> {}

#[derive(Default)]
pub struct Outcome {
    findings: Vec<Finding>,
    /// `None` if there is an error.
    change: Option<Change>,
}

struct Change {
    preview: Preview,
    given: Vec<Source>,
    after: Vec<NodeFacts>,
}

fn finding(tone: Tone, label: &str, text: &str) -> Finding {
    Finding { badge: Badge::new(tone, label), subject: None, lines: vec![Link::plain(text).into()] }
}

/// As `valetctl plan -f` works it out.
pub fn outcome(before: &ClusterState, pasted: &Pasted) -> Outcome {
    let failed = |text: &str| Outcome { findings: vec![finding(Tone::Bad, "Error", text)], change: None };
    let input = match Input::from_text("the text", &pasted.yaml) {
        Ok(input) => input,
        Err(error) => return failed(&error.to_string()),
    };
    let (mut after, namespace) = (before.clone(), Some(pasted.namespace.trim()).filter(|name| !name.is_empty()));
    let (given, found) = overlay::everything(&mut after, &input, namespace.unwrap_or("default"));
    let mut kept = found.kept();
    kept.sort_by_key(|it| it.severity);
    let findings = kept.into_iter().take(MOST_FINDINGS).map(|it| {
        let (tone, label) =
            if it.severity == Severity::Error { (Tone::Bad, "Error") } else { (Tone::Caution, "Warning") };
        finding(
            tone,
            label,
            &format!("line {}: {}{}{}", it.line, it.field, if it.field.is_empty() { "" } else { ": " }, it.message),
        )
    });
    if found.errors() > 0 {
        return Outcome { findings: findings.collect(), change: None };
    } else if let Some(problem) = overlay::obstacle_to_preview(before, &after, &input, &given) {
        return failed(&problem);
    }
    let preview = report::preview(EvictionView::new(before, Timestamp::now()), &after.catalog, &after.namespaces);
    let mut misplaced = HashMap::<_, usize>::new();
    preview
        .drift
        .misplaced
        .iter()
        .flat_map(|it| &it.pods)
        .for_each(|pod| *misplaced.entry(pod.node.as_deref()).or_default() += 1);
    let facts = preview.nodes.iter().map(|node| {
        let misplaced = misplaced.get(&Some(&*node.name)).copied().unwrap_or(0);
        NodeFacts { row: NodeRow::new(node, &after.catalog, &before.pods).into(), pods: 0, misplaced }
    });
    Outcome { findings: findings.collect(), change: Some(Change { after: facts.collect(), preview, given }) }
}

pub fn empty(sight: &Sight) -> Rendered {
    if sight.viewer.sees_everything() {
        return page(sight, &Pasted::default(), Outcome::default());
    }
    let mut page = Page::new(sight, "Plan");
    page.section("").add(Empty("A preview needs the right to list groups, rules, pods, namespaces and nodes. Ask for the ClusterRole valet-reader.", ""));
    Ok((StatusCode::FORBIDDEN, page.render()?))
}

pub fn page(sight: &Sight, pasted: &Pasted, Outcome { findings, mut change }: Outcome) -> Rendered {
    let snapshot = sight.snapshot;
    for node in change.iter_mut().flat_map(|change| &mut change.after) {
        node.pods = snapshot.node_at(&node.row.name).map_or(0, |at| snapshot.nodes[at].pods);
    }
    let made = change.iter().flat_map(|change| &change.preview.moves).filter(|made| !made.held);
    let moved = BTreeSet::from_iter(made.map(|made| made.node.clone()));
    let mut page = Page { is_live: false, ..Page::new(sight, "Plan") };
    page.section("").add(pasted);
    page.findings("", findings);
    if let Some(change) = &change {
        show(sight, &mut page, change, &moved);
    }
    page.finish()
}

fn show<'a>(
    sight: &Sight<'a>,
    page: &mut Page<'a>,
    Change { preview, given, after }: &'a Change,
    moved: &'a BTreeSet<String>,
) {
    let drift = &preview.drift;
    let moves = preview.moves.iter().filter(|made| !made.held).count();
    let misplaced: usize = drift.misplaced.iter().map(|it| it.pods.len()).sum();
    let is_harmless = misplaced == 0 && !drift.has_dead_end() && preview.left_without_label.is_empty();
    let summary = format!("{}, {} left misplaced", count(moves, "move"), count(misplaced, "running pod"));
    let summary = match drift.idle.len() {
        0 => summary,
        idle => format!("{summary}, {} with nowhere to go", count(idle, "idle workload")),
    };
    let mut all = vec![finding(if is_harmless { Tone::Good } else { Tone::Caution }, "Result", &summary)];
    if !preview.left_without_label.is_empty() {
        let pods = count(preview.left_without_label.len(), "pod");
        all.push(finding(
            Tone::Caution,
            "Label",
            &format!("{pods} would be left without their pool's label, which releaseNodes: Idle would prevent"),
        ));
    }
    let is_given = |name: &str| given.contains(&Source::Group(name.into()));
    let troubled = preview.groups.iter().filter(|group| is_given(&group.name) && group.reason != "Satisfied");
    all.extend(
        troubled
            .take(MOST_FINDINGS)
            .map(|it| finding(Tone::Caution, &it.reason, &format!("nag/{}: {}", it.name, it.message))),
    );
    page.findings("What would happen", all);

    let is_changed = |name: &str| is_given(name) || preview.moves.iter().any(|made| made.group == name);
    let mut groups = Vec::from_iter(preview.groups.iter().filter(|group| is_changed(&group.name)).map(Some));
    if groups.is_empty() {
        groups.push(preview.groups.first());
    }
    let (before, after) = (Vec::from_iter(&sight.snapshot.nodes), Vec::from_iter(after));
    let maps = 2 * groups.len().min(MOST_MAPS);
    for group in groups.into_iter().take(MOST_MAPS) {
        let (name, pools) =
            (group.map(|it| &*it.name), Vec::from_iter(group.iter().flat_map(|it| &it.pools).map(|it| &*it.name)));
        page.section(&name.map_or("The nodes".into(), |name| format!("The pools of {name}")));
        page.add(Pair(Map::new(name, &pools, &before, moved, maps), Map::new(name, &pools, &after, moved, maps)));
    }
    page.add(Remark(Link::plain("After the change, only the pods that it leaves misplaced are marked.").into()));

    page.table("Pods that would have to move", workloads(sight, &drift.misplaced));
    page.table("Pods that would have no node", workloads(sight, &drift.pending));
    page.table("Idle workloads whose next pod would have no node", workloads(sight, &drift.idle));
    page.table("Splits", tables::splits(sight, drift.splits.iter()));
    let rows = preview
        .overridden
        .iter()
        .map(|it| [(*it.owner).into(), links::namespace(&it.namespace).into(), (*it.value).into()]);
    page.table("Values that a rule would override", Table::new(["Workload", "Namespace", "Its own"], rows));
    let rows = preview.moves.iter().map(|made| {
        let [from, to] = [&made.from, &made.to]
            .map(|pool| pool.as_deref().map_or("".into(), |pool| links::pool(&made.group, pool).into()));
        let reason = format!("{}{}", made.reason, if made.held { " (it would wait)" } else { "" });
        [links::node(&made.node).into(), links::group(&made.group).into(), from, to, (*reason).into()]
    });
    page.table("Nodes that would change pool", Table::new(["Node", "Group", "From", "To", "Why"], rows));
}

fn workloads(sight: &Sight, all: &[DriftedWorkload]) -> Table {
    let rows = all.iter().map(|it| {
        let namespace = &it.workload.namespace;
        let mut why =
            it.pods.iter().find_map(|pod| Some(sight.drift(pod.drift.as_ref()?, namespace))).unwrap_or_default();
        why.extend(it.obstacle.iter().map(|obstacle| sight.sentence(&obstacle.to_string(), namespace)));
        let pods = Sentence::list(it.pods.iter().map(|pod| links::pod(namespace, &pod.name)));
        [links::workload(&it.workload).into(), links::namespace(namespace).into(), Cell::Words(pods), Cell::Lines(why)]
    });
    Table::new(["Workload", "Namespace", "Pods", "Why"], rows)
}
