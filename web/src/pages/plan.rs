//! `/plan`: what applying some YAML would do.

use std::collections::HashMap;

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::Timestamp;
use serde::Deserialize;
use valet_manifests::{Diagnostic, Input, Severity, count, overlay};
use valet_planner::catalog::Source;
use valet_planner::cluster::ClusterState;
use valet_planner::moves::EvictionView;
use valet_planner::report::{self, DriftedWorkload, GroupPreview, NodeRow, Preview};

use super::{Page, Remark, Rendered, comparison, notice, tables};
use crate::map::Notes;
use crate::parts::{Cell, Finding, Link, ROWS, Sentence, Table, Time, Tone};
use crate::snapshot::NodeFacts;
use crate::{links, sight::Sight};

const MOST_FINDINGS: usize = 50;
const MOST_STRANDED: usize = 5;

#[derive(Default, Deserialize, Template)]
#[serde(default)]
#[template(path = "parts/paste.html")]
pub struct Pasted {
    yaml: String,
    /// For rules that name none.
    namespace: String,
}

impl HtmlSafe for Pasted {}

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

/// What is wrong with pasted text, errors first.
pub(super) fn diagnostics(found: &valet_manifests::Findings) -> Vec<Finding> {
    let mut kept = found.kept();
    kept.sort_by_key(|it| it.severity);
    let finding = |it: &Diagnostic| {
        let (tone, label) =
            if it.severity == Severity::Error { (Tone::Bad, "Error") } else { (Tone::Caution, "Warning") };
        let separator = if it.field.is_empty() { "" } else { ": " };
        Finding::plain(tone, label, &format!("line {}: {}{separator}{}", it.line, it.field, it.message))
    };
    kept.into_iter().take(MOST_FINDINGS).map(finding).collect()
}

/// A result may be kept in the browser for long.
pub(super) fn as_of(time: Timestamp) -> impl HtmlSafe {
    #[derive(Template)]
    #[template(ext = "html", source = r#"<p class="remark">Worked out {{ self.0 }}.</p>"#)]
    struct AsOf(Time);
    impl HtmlSafe for AsOf {}
    AsOf(Time(time))
}

/// As `valetctl plan -f` works it out.
pub fn outcome(before: &ClusterState, pasted: &Pasted) -> Outcome {
    let failed = |text: &str| Outcome { findings: vec![Finding::plain(Tone::Bad, "Error", text)], change: None };
    let input = match Input::from_text("the text", &pasted.yaml) {
        Ok(input) => input,
        Err(error) => return failed(&error.to_string()),
    };
    let (mut after, namespace) = (before.clone(), Some(pasted.namespace.trim()).filter(|name| !name.is_empty()));
    let (given, found) = overlay::everything(&mut after, &input, namespace.unwrap_or("default"));
    let findings = diagnostics(&found);
    if found.errors() > 0 {
        return Outcome { findings, change: None };
    } else if let Some(problem) = overlay::obstacle_to_preview(before, &after, &input, &given) {
        return failed(&problem);
    }
    let preview =
        report::preview(EvictionView::new(before, Timestamp::now()), &after.catalog, &after.namespaces, &given);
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
    Outcome { findings, change: Some(Change { after: facts.collect(), preview, given }) }
}

pub fn empty(sight: &Sight) -> Rendered {
    if sight.viewer.sees_everything() {
        return page(sight, &Pasted::default(), Outcome::default());
    }
    notice::needs_everything(sight, "Plan")
}

pub fn page(sight: &Sight, pasted: &Pasted, Outcome { findings, mut change }: Outcome) -> Rendered {
    let snapshot = sight.snapshot;
    for node in change.iter_mut().flat_map(|change| &mut change.after) {
        node.pods = snapshot.node_at(&node.row.name).map_or(0, |at| snapshot.nodes[at].pods);
    }
    let mut notes = Notes::new("changes pool");
    let made = change.iter().flat_map(|change| &change.preview.moves).filter(|made| !made.held);
    made.for_each(|made| notes.add(&made.node, "changes pool"));
    let mut page = Page { is_live: false, ..Page::new(sight, "Plan") };
    page.findings("", change.iter().flat_map(|change| verdicts(sight, change)).chain(findings).collect());
    if change.is_some() {
        page.add(as_of(Timestamp::now()));
    }
    page.section("").add(pasted);
    if let Some(change) = &change {
        show(sight, &mut page, change, &notes);
    }
    page.finish()
}

/// The last line of `valetctl plan` first.
fn verdicts(sight: &Sight, Change { preview, given, .. }: &Change) -> Vec<Finding> {
    let mut all = vec![Finding::plain(Tone::of(preview.severity()), "Result", &preview.summary())];
    for stranded in preview.drift.pending.iter().chain(&preview.drift.idle).take(MOST_STRANDED) {
        let Some(obstacle) = &stranded.obstacle else { continue };
        let (workload, finding) = (&stranded.workload, obstacle.finding());
        all.push(
            sight
                .finding(&finding, &workload.namespace)
                .about(Link::plain(&format!("{workload} in {}", workload.namespace))),
        );
    }
    if !preview.left_without_label.is_empty() {
        let pods = count(preview.left_without_label.len(), "pod");
        let text = format!("{pods} would be left without their pool's label, which releaseNodes: Idle would prevent");
        all.push(Finding::plain(Tone::Caution, "Label", &text));
    }
    for group in
        preview.groups.iter().filter(|it| given.contains(&Source::Group(it.name.as_str().into()))).take(MOST_FINDINGS)
    {
        all.extend(group.finding().map(|it| sight.finding(&it, "").about(Link::plain(&format!("nag/{}", group.name)))));
    }
    all
}

fn show<'a>(sight: &Sight<'a>, page: &mut Page<'a>, Change { preview, given, after }: &'a Change, notes: &'a Notes) {
    let drift = &preview.drift;
    let is_changed = |group: &&GroupPreview| {
        given.contains(&Source::Group(group.name.as_str().into()))
            || preview.moves.iter().any(|it| it.group == group.name)
    };
    let mut groups = Vec::from_iter(preview.groups.iter().filter(is_changed));
    if groups.is_empty() {
        groups.extend(preview.groups.first());
    }
    let groups = groups.into_iter().map(|group| (&*group.name, group.pools.iter().map(|it| &*it.name).collect()));
    comparison::add(sight, page, groups.collect(), after, notes);
    page.add(Remark(Link::plain("After the change, only the pods that it leaves misplaced are marked.").into()));

    page.table("Pods that would have to move", workloads(sight, &drift.misplaced));
    page.table("Pods that would have no node", workloads(sight, &drift.pending));
    page.table("Idle workloads whose next pod would have no node", workloads(sight, &drift.idle));
    let mut splits = Vec::from_iter(&drift.splits);
    splits.sort_by_key(|row| Tone::of(row.severity()));
    tables::add_splits(sight, page, "Splits", splits.into_iter().take(ROWS));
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
