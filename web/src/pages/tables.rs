//! The tables that several pages have.

use std::collections::BTreeSet;

use valet_api::v1alpha1::PodMove;
use valet_planner::report::{OccupantRow, PodRow, PodState, SplitRow, WorkloadRow};

use super::Page;
use crate::links;
use crate::parts::{Badge, Cell, Link, Pager, Sentence, Table, Time, Tone, cut};
use crate::sight::Sight;
use crate::snapshot::{NodeMove, why_moved};

/// Those that need attention first.
pub fn by_urgency<'a>(workloads: impl Iterator<Item = &'a WorkloadRow>) -> Vec<&'a WorkloadRow> {
    let mut all = Vec::from_iter(workloads);
    all.sort_by_cached_key(|row| row.pods.iter().map(|pod| pod.state).min());
    all
}

pub fn workloads(sight: &Sight, rows: &[&WorkloadRow]) -> Table {
    let cells = rows.iter().map(|row| {
        let sources = BTreeSet::from_iter(row.pods.iter().flat_map(|pod| pod.sources.iter()));
        let rules = Sentence::list(sources.into_iter().map(|source| sight.source(source)));
        let (name, namespace) = (links::workload(&row.workload), links::namespace(&row.workload.namespace));
        [name.into(), namespace.into(), row.pods.len().into(), Cell::Badges(states(row)), Cell::Words(rules)]
    });
    Table::new(["Workload", "Namespace", "Pods", "State", "Rules"], cells)
}

pub fn states(row: &WorkloadRow) -> Vec<Badge> {
    let counted = [PodState::Pending, PodState::Misplaced, PodState::NotJudged].into_iter().filter_map(|state| {
        let (badge, pods) = (Badge::of_pod(state), row.count(state));
        (pods > 0).then(|| Badge::new(badge.tone, &format!("{pods} {}", badge.text.to_lowercase())))
    });
    Some(Vec::from_iter(counted)).filter(|all| !all.is_empty()).unwrap_or_else(|| vec![Badge::of_pod(PodState::Placed)])
}

pub fn pods(sight: &Sight, rows: &[&PodRow]) -> Table {
    let cells = rows.iter().map(|row| {
        let pod = &row.pod;
        let (name, namespace) = (links::pod(&pod.class.namespace, &pod.name), links::namespace(&pod.class.namespace));
        let (state, subset) = (Badge::of_pod(row.state), pod.subset().unwrap_or_default());
        [
            name.into(),
            namespace.into(),
            state.into(),
            sight.node_of(pod).into(),
            subset.into(),
            Cell::Time(pod.created().map(Time)),
        ]
    });
    Table::new(["Pod", "Namespace", "State", "Node", "Subset", "Created"], cells)
}

pub fn occupants<'a>(rows: impl IntoIterator<Item = &'a OccupantRow>) -> Table {
    let mut rows = Vec::from_iter(rows);
    // The table has room for only so many.
    rows.sort_by_key(|row| std::cmp::Reverse((row.waiting, row.pods)));
    let cells = rows.into_iter().map(|row| {
        let (pool, namespace) = (links::whole_pool(&row.group, &row.pool), links::namespace(&row.namespace));
        [
            pool.into(),
            namespace.into(),
            row.pods.into(),
            row.waiting.into(),
            Cell::Amount(row.cpu_millis as f64 / 1000.0),
            Cell::Amount(row.memory_mebibytes as f64 / 1024.0),
        ]
    });
    Table::new(["Pool", "Namespace", "Pods", "Waiting", "CPUs", "Memory, GiB"], cells)
}

/// A section, unless there are none. Those that are off their split come first.
pub fn add_splits<'a>(sight: &Sight, page: &mut Page, heading: &str, rows: impl Iterator<Item = &'a SplitRow>) {
    let mut rows = Vec::from_iter(rows.filter(|row| sight.viewer.sees_pods_in(&row.namespace)));
    rows.sort_by_key(|row| Tone::of(row.severity()));
    let pager = Pager::of_splits(sight.path, sight.filters, rows.len());
    let cells = pager.of(&rows).iter().map(|row| {
        let shares = row.subsets.0.iter().map(|share| match row.shunned.contains(&share.name) {
            true => Badge::new(Tone::Bad, &format!("{share}, shunned")),
            false if share.pending > 0 => Badge::new(Tone::Bad, &share.to_string()),
            false => {
                Badge::new(if share.current == share.desired { Tone::Good } else { Tone::Caution }, &share.to_string())
            }
        });
        let (workload, namespace) = (search_for(&row.namespace, &row.owner), links::namespace(&row.namespace));
        [workload.into(), namespace.into(), Cell::Badges(shares.collect())]
    });
    if !rows.is_empty() {
        page.section(heading).add(Table::new(["Workload", "Namespace", "Pods now/wanted"], cells)).add(pager);
    }
}

pub fn node_moves<'a>(sight: &Sight, moves: impl Iterator<Item = &'a NodeMove>) -> Table {
    let cells = moves.take(10).map(|made| {
        let words = made.message.split_inclusive(' ').map(|word| match sight.snapshot.node_at(word.trim_end()) {
            Some(_) => vec![links::node(word.trim_end()), Link::plain(" ")],
            None if word.starts_with("<none>") => vec![Link::plain(&word.replace("<none>", "no pool"))],
            None => vec![Link::plain(word)],
        });
        [Cell::Time(Some(Time(made.time))), Cell::Words(Sentence(words.flatten().collect()))]
    });
    Table::new(["When", "What"], cells)
}

/// The pods' moves that are under way, or that have failed.
pub fn pod_moves<'a>(records: impl IntoIterator<Item = &'a PodMove>) -> Table {
    let rows = records.into_iter().map(|it| {
        let node = |name: &Option<String>| name.as_deref().map_or("".into(), |name| links::node(name).into());
        let why = it.failure.map_or(why_moved(it).to_owned(), |failure| format!("{}: {failure:?}", why_moved(it)));
        [
            search_for(&it.namespace, &it.workload).into(),
            links::namespace(&it.namespace).into(),
            (*it.pod).into(),
            node(&it.from),
            node(&it.to),
            (*why).into(),
            Cell::Time(it.time.parse().ok().map(Time)),
        ]
    });
    Table::new(["Workload", "Namespace", "Old pod", "From", "To", "Why", "Since"], rows)
}

/// For a workload that is known only as `kind/name`.
fn search_for(namespace: &str, workload: &str) -> Link {
    let name = workload.split_once('/').map_or(workload, |(_, name)| name);
    Link::new(links::with_query("/workloads", &[("namespace", namespace), ("q", &cut(name))]), workload)
}
