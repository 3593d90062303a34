//! `/policies/NAME`: an eviction policy's status.

use valet_api::v1alpha1::PodMove;

use super::{Empty, Page, Rendered, notice};
use crate::parts::{Badge, Cell, Facts, Link, Sentence, Table, Time};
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
    page.badge = Some(Badge::of_reason(&ready.reason));
    facts.add("Action", &*format!("{:?}", policy.spec.action));
    for (name, count) in [("Misplaced", status.misplaced), ("Moving", status.moving), ("Moved", status.moved)] {
        facts.add(name, count as usize);
    }
    facts.add("Status", &*ready.message);
    page.section("").add(facts);
    page.table("Moves under way", moves(&status.active_moves));
    page.table("Moves that have failed", moves(&status.failed_moves));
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

fn moves(records: &[PodMove]) -> Table {
    let rows = records.iter().map(|it| {
        let name = it.workload.split_once('/').map_or(&*it.workload, |(_, name)| name);
        let search = links::with_query("/workloads", &[("namespace", &it.namespace), ("q", name)]);
        let (workload, since) = (Link::new(search, &it.workload), Cell::Time(it.time.parse().ok().map(Time)));
        [workload.into(), links::namespace(&it.namespace).into(), (*it.pod).into(), since]
    });
    Table::new(["Workload", "Namespace", "Old pod", "Since"], rows)
}
