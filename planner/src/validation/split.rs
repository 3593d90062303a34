//! What a split must be, beyond its schema.

use valet_api::v1alpha1::{Split, Subset};

use super::findings::{Findings, entries};
use super::toleration;
use crate::text::quoted;

const AT: &str = "spec.scheduling.split";

pub(super) fn check(split: &Split, found: &mut Findings) {
    for (i, (at, given)) in entries(&format!("{AT}.subsets"), &split.subsets).enumerate() {
        subset(&at, given, &split.subsets[..i], found);
    }
    if split.retry_seconds.is_some() && split.fallback_seconds.is_none() {
        found.warn(format!("{AT}.retrySeconds"), "has no effect without fallbackSeconds");
    }
}

fn subset(at: &str, subset: &Subset, earlier: &[Subset], found: &mut Findings) {
    found.assignment_name(&format!("{at}.name"), &subset.name);
    if earlier.iter().any(|other| other.name == subset.name) {
        found.refuse(
            format!("{at}.name"),
            format!("an earlier subset is named {} too; rename one", quoted(&subset.name)),
        );
    }
    found.labels(&format!("{at}.nodeSelector"), &subset.node_selector, Findings::node_key);
    if let Some(pool) = &subset.pool {
        found.group_name(&format!("{at}.pool.group"), &pool.group);
        entries(&format!("{at}.pool.assignments"), &pool.assignments)
            .for_each(|(at, it)| found.assignment_name(&at, it));
    }
    if subset.node_selector.is_empty() == subset.pool.is_none() && found.is_whole(at) {
        found.refuse(at, "set either nodeSelector or pool");
    } else if let Some(twin) =
        earlier.iter().find(|it| (&it.node_selector, &it.pool) == (&subset.node_selector, &subset.pool))
    {
        found.warn(at, format!("has the same nodes as the subset {}", quoted(&twin.name)));
    }
    entries(&format!("{at}.tolerations"), &subset.tolerations).for_each(|(at, it)| toleration::check(&at, it, found));
    if subset.min.zip(subset.max).is_some_and(|(min, max)| min > max) && found.is_whole(at) {
        found.refuse(format!("{at}.min"), "is above max; lower it, or raise that");
    }
}
