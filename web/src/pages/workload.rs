//! `/workloads/NAMESPACE/KIND/NAME`

use valet_planner::cluster::Workload;

use super::{Page, Rendered, notice, tables, troubles};
use crate::parts::Link;
use crate::{links, sight::Sight};

pub fn page(sight: &Sight, workload: &Workload) -> Rendered {
    let Some(row) = sight.snapshot.workload(workload).filter(|_| sight.viewer.sees_pods_in(&workload.namespace)) else {
        return notice::not_found(sight, "workload");
    };
    let name = workload.to_string();
    let mut page = Page::new(sight, &name);
    page.above = vec![Link::new("/workloads".into(), "Workloads"), links::namespace(&workload.namespace)];
    page.badge = tables::states(row).into_iter().next();
    page.findings("", troubles::of(sight, row, false));
    let splits =
        sight.snapshot.inventory.splits.iter().filter(|it| it.namespace == workload.namespace && it.owner == name);
    tables::add_splits(sight, &mut page, "Its split", splits);
    page.table("Where its pods are", tables::occupants(&sight.occupants_among(row.pods.iter())));
    let mut pods = Vec::from_iter(&row.pods);
    pods.sort_by_key(|pod| pod.state);
    let pager = sight.pager(pods.len());
    page.section("Pods").add(tables::pods(sight, pager.of(&pods))).add(pager).finish()
}
