//! The tables and findings that several pages have.

use std::collections::BTreeSet;

use valet_manifests::count;
use valet_planner::report::{OccupantRow, PodRow, PodState, SplitRow, WorkloadRow};

use crate::links;
use crate::parts::{Badge, Cell, Finding, Link, Sentence, Table, Time, Tone};
use crate::sight::Sight;
use crate::snapshot::NodeMove;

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

pub fn splits<'a>(sight: &Sight, rows: impl Iterator<Item = &'a SplitRow>) -> Table {
    let cells = rows.filter(|row| sight.viewer.sees_pods_in(&row.namespace)).map(|row| {
        let shares = row.subsets.0.iter().map(|share| {
            let (is_shunned, text) =
                (row.shunned.contains(&share.name), format!("{} {}/{}", share.name, share.current, share.desired));
            match is_shunned {
                true => Badge::new(Tone::Bad, &format!("{text}, shunned")),
                false => Badge::new(if share.current == share.desired { Tone::Good } else { Tone::Caution }, &text),
            }
        });
        let name = row.owner.split_once('/').map_or(&*row.owner, |(_, name)| name);
        let search = links::with_query("/workloads", &[("namespace", &row.namespace), ("q", &crate::parts::cut(name))]);
        [Link::new(search, &row.owner).into(), links::namespace(&row.namespace).into(), Cell::Badges(shares.collect())]
    });
    Table::new(["Workload", "Namespace", "Pods now/wanted"], cells)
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

/// Why some of a workload's pods are Pending, and why some are misplaced.
pub fn troubles(sight: &Sight, row: &WorkloadRow, is_named: bool) -> Vec<Finding> {
    let namespace = &row.workload.namespace;
    let finding = |state, mut lines: Vec<Sentence>| {
        let first = row.pods.iter().find(|pod| pod.state == state)?;
        if let Some((drift, prospect)) = first.drifted.as_deref() {
            lines.extend(
                sight.drift(drift, namespace).into_iter().chain([sight.sentence(&prospect.to_string(), namespace)]),
            );
        }
        if lines.is_empty() {
            lines.push(Link::plain("the scheduler has not placed it yet").into());
        }
        let pods = links::pod(namespace, &first.pod.name).named(&count(row.count(state), "pod"));
        let named =
            [Link::plain(" of "), links::workload(&row.workload), Link::plain(" in "), links::namespace(namespace)];
        let subject = match &*row.workload.kind {
            "Pod" => named[1..].to_vec(),
            _ => [pods].into_iter().chain(named.into_iter().filter(|_| is_named)).collect(),
        };
        Some(Finding { badge: Badge::of_pod(state), subject: Some(Sentence(subject)), lines })
    };
    let causes = row.causes.iter().take(3).map(|cause| sight.cause(cause, namespace)).collect();
    [finding(PodState::Pending, causes), finding(PodState::Misplaced, Vec::new())].into_iter().flatten().collect()
}
