//! `/pods/NAMESPACE/NAME`: why the pod is there, Pending, or not yet moved.

use valet_manifests::count;
use valet_planner::catalog::Source;
use valet_planner::cluster::{Phase, Pod};
use valet_planner::drift::Drift;
use valet_planner::report::{self, Explanation, PodRow, PodState, RuleHistory, RuleState};

use super::{Empty, Page, Rendered, notice, tables};
use crate::parts::{Badge, Cell, Facts, Finding, Link, Sentence, Table, Time, Tone};
use crate::{links, sight::Sight};

const MOST_LINES: usize = 12;

pub fn page(sight: &Sight, found: Option<Pod>) -> Rendered {
    let Some(pod) = found else { return notice::not_found(sight, "pod") };
    let (mut page, namespace) = (Page::new(sight, &pod.name), pod.class.namespace.clone());
    page.above = vec![Link::new("/workloads".into(), "Workloads"), links::namespace(&namespace)];
    if pod.class.is_stripped {
        return page
            .section("")
            .add(Empty("The pod's scheduling fields are too large to show here.", "valetctl explain POD"))
            .finish();
    }
    let (state, snapshot) = (&sight.snapshot.state, sight.snapshot);
    let (explanation, workload) = (report::explain(state, &pod), state.workload_of(&pod));
    let row = snapshot.workload(&workload).and_then(|it| it.pods.iter().find(|row| row.pod.uid == pod.uid));
    let is_misplaced = !explanation.misplaced.is_empty() || row.is_some_and(|row| row.state == PodState::Misplaced);
    let badge = match pod.phase {
        Phase::Unscheduled => Badge::of_pod(PodState::Pending),
        Phase::Bound => Badge::of_pod(if is_misplaced { PodState::Misplaced } else { PodState::Placed }),
        Phase::Terminating | Phase::Finished => Badge::new(Tone::Plain, "Ended"),
    };
    page.findings("", findings(sight, &pod, &explanation, row));
    page.badge = Some(badge);

    let mut facts = Facts::default();
    if pod.class.owner.is_some() {
        facts.add("Workload", links::workload(&workload));
    }
    facts.add("Node", sight.node_of(&pod));
    let pools = sight.occupants_among(row.into_iter()).into_iter().filter(|it| it.pods > 0);
    facts.add("Pools", Cell::Words(Sentence::list(pools.map(|it| links::whole_pool(&it.group, &it.pool)))));
    pod.subset().into_iter().for_each(|subset| facts.add("Subset", subset));
    facts.add("Requests", &*explanation.requests.to_string());
    facts.add("Created", Cell::Time(pod.created().map(Time)));
    // What an exclusive pool adds names the pools of others.
    if sight.viewer.cluster {
        facts.add("Asks for", lines(sight, &explanation.asks, &namespace));
    }
    if !explanation.overridden.is_empty() {
        facts.add("Its own, overridden", lines(sight, &explanation.overridden, &namespace));
    }
    page.section("").add(facts);

    let owner = workload.to_string();
    let splits = snapshot.inventory.splits.iter().filter(|it| it.namespace == namespace && it.owner == owner);
    tables::add_splits(sight, &mut page, "Its split", splits);
    match rules(sight, &explanation.rules, &namespace) {
        none if none.is_empty() => {
            page.section("Rules").add(Empty("No rule and no exclusive pool applies to this pod.", ""))
        }
        table => page.section("Rules").add(table),
    };
    page.table("Nodes", nodes(sight, &explanation, &namespace));
    page.finish()
}

fn lines(sight: &Sight, lines: &[String], namespace: &str) -> Cell {
    Cell::Lines(lines.iter().take(MOST_LINES).map(|line| sight.sentence(line, namespace)).collect())
}

fn findings(sight: &Sight, pod: &Pod, it: &Explanation, row: Option<&PodRow>) -> Vec<Finding> {
    let namespace = &pod.class.namespace;
    let mut all = Vec::from_iter(it.causes.iter().take(MOST_LINES).map(|cause| sight.cause(cause, namespace)));
    let drifted = row.and_then(|row| row.drifted.as_deref());
    let fresh = (!it.misplaced.is_empty()).then(|| Drift::Misplaced(it.misplaced.clone()));
    let label = if pod.phase == Phase::Unscheduled { "Outdated" } else { "Why" };
    let drift = fresh.as_ref().or(drifted.map(|(drift, _)| drift));
    all.extend(drift.map(|drift| Finding::new(Badge::new(Tone::Caution, label), sight.drift(drift, namespace))));
    all.extend(drifted.map(|(_, prospect)| sight.finding(&prospect.finding(), namespace)));
    let mut say = |tone, label, lines: Vec<Sentence>| {
        all.extend((!lines.is_empty()).then(|| Finding::new(Badge::new(tone, label), lines)));
    };
    let words = |text: Option<String>| Vec::from_iter(text.map(|text| sight.sentence(&text, namespace)));
    let is_untried = pod.phase == Phase::Unscheduled && it.causes.is_empty() && it.scheduler.is_none();
    say(Tone::Busy, "Waiting", words(is_untried.then(|| "the scheduler has not tried it yet".into())));
    let refusal = it.refused.as_ref().filter(|_| !matches!(drift, Some(Drift::ReplacementRefused(_))));
    say(Tone::Bad, "Refused", words(refusal.map(|refusal| format!("a pod like it would be refused now: {refusal}"))));
    // Older schedulers name every node's taints in their message.
    let message =
        it.scheduler.as_ref().filter(|_| sight.viewer.cluster || it.causes.is_empty()).map(ToString::to_string);
    say(Tone::Plain, "Scheduler", Vec::from_iter(message.map(|text| Link::plain(&text).into())));
    say(
        Tone::Caution,
        "Scope",
        words(
            it.out_of_scope.as_ref().map(|why| format!("the webhook is not called for the {}: {why}", why.subject())),
        ),
    );
    all
}

fn rules(sight: &Sight, all: &[RuleHistory], namespace: &str) -> Table {
    let touches = |rule: &RuleHistory| !matches!(rule.state, RuleState::Missed | RuleState::Invalid);
    let is_listed =
        |source: &Source| sight.viewer.cluster || matches!(source, Source::Rule(id) if id.namespace().is_some());
    let mut shown =
        Vec::from_iter(all.iter().filter(|rule| touches(rule) || is_listed(&rule.source) && sight.sees(&rule.source)));
    shown.sort_by_key(|rule| !touches(rule));
    let rows = shown.into_iter().map(|rule| {
        let details = match &rule.source {
            Source::Group(_) if !sight.viewer.cluster => vec!["keeps it out of exclusive pools".into()],
            source if rule.state == RuleState::Outdated && !is_listed(source) => Vec::new(),
            _ => rule.details(),
        };
        let details = Vec::from_iter(rule.note().map(String::from).into_iter().chain(details).take(6));
        let tone = match rule.state {
            RuleState::Applied => Tone::Good,
            RuleState::Missed | RuleState::Audited => Tone::Plain,
            RuleState::Refuses | RuleState::Invalid => Tone::Bad,
            _ => Tone::Caution,
        };
        [
            sight.source(&rule.source).into(),
            Badge::new(tone, &format!("{:?}", rule.state)).into(),
            lines(sight, &details, namespace),
        ]
    });
    Table::new(["Rule", "State", "Detail"], rows)
}

fn nodes(sight: &Sight, it: &Explanation, namespace: &str) -> Table {
    let which = |names: &[String]| match sight.viewer.cluster {
        true => Cell::Words(Sentence::list(names.iter().map(|name| links::node(name)))),
        false => (&*count(names.len(), "node")).into(),
    };
    let not_judged = Vec::from_iter(it.not_judged.iter().map(ToString::to_string)).join("; ");
    let open =
        [(&it.schedulable, it.against_schedulable().to_owned()), (&it.unknown, format!("unknown: {not_judged}"))];
    let open = open.into_iter().filter(|(nodes, _)| !nodes.is_empty());
    let open = open.map(|(nodes, by)| [nodes.len().into(), (*by).into(), "".into(), which(nodes)]);
    let excluded = it.excluded.iter().map(|exclusion| {
        let by = sight.failure(&exclusion.by, &exclusion.from);
        let from = Cell::Words(sight.sentence(&exclusion.from.to_string(), namespace));
        [exclusion.nodes.len().into(), (*by).into(), from, which(&exclusion.nodes)]
    });
    Table::new(["Nodes", "Excluded by", "From", "Which"], open.chain(excluded))
}
