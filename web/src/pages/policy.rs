//! `/policies/NAME`: an eviction policy's status.

use valet_planner::moves::Policy;

use super::{Empty, Page, Rendered, notice, tables};
use crate::parts::{Badge, Cell, Facts, Link, Sentence, Table, Tone};
use crate::{links, sight::Sight};

pub fn page(sight: &Sight, name: &str) -> Rendered {
    let Some(policy) =
        sight.snapshot.policies.iter().find(|policy| sight.viewer.sees_policies() && policy.name == name)
    else {
        return notice::not_found(sight, "policy");
    };
    let (status, mut page, mut facts) = (&policy.status, Page::new(sight, &format!("pep/{name}")), Facts::default());
    page.above = vec![Link::plain("Eviction policy")];
    let Some(ready) = status.conditions.first() else {
        return page
            .section("")
            .add(Empty("The policy has no status yet. Check that the controller runs.", ""))
            .finish();
    };
    page.badge = state(sight, policy);
    page.findings("", Vec::from_iter(policy.finding().map(|finding| sight.finding(&finding, ""))));
    facts.add("Action", &*format!("{:?}", policy.spec.action));
    for (name, count) in [("Misplaced", status.misplaced), ("Moving", status.moving), ("Moved", status.moved)] {
        facts.add(name, count as usize);
    }
    if ready.status == "True" && sight.outages.leaderless_since.is_none() {
        facts.add("Status", &*ready.message);
    }
    page.section("").add(facts);
    page.table("Moves under way", tables::pod_moves(&status.active_moves));
    page.table("Moves that have failed", tables::pod_moves(&status.failed_moves));
    let blocked = status.blocked.iter().map(|it| {
        let examples = it
            .examples
            .iter()
            .filter_map(|pod| pod.split_once('/'))
            .map(|(namespace, name)| links::pod(namespace, name));
        [
            (*it.reason).into(),
            (it.count as usize).into(),
            Cell::Words(sight.sentence(&it.message, "")),
            Cell::Words(Sentence::list(examples)),
        ]
    });
    page.table("Pods that cannot be moved now", Table::new(["Reason", "Pods", "Why", "Such as"], blocked));
    page.finish()
}

/// `None` until it has a status. Only a controller that runs keeps that true.
pub(super) fn state(sight: &Sight, policy: &Policy) -> Option<Badge> {
    let reason = &policy.status.conditions.first()?.reason;
    Some(match sight.outages.leaderless_since {
        Some(_) => Badge::new(Tone::Caution, "Unknown"),
        None => Badge::of_state(policy.finding().as_ref(), reason),
    })
}
