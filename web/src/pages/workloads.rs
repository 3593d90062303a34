//! `/workloads`: the search.

use askama::Template;
use askama::filters::HtmlSafe;
use valet_planner::report::{PodRow, PodState, WorkloadRow};

use super::{Empty, Page, Rendered, tables};
use crate::parts::Filters;
use crate::sight::Sight;

#[derive(Template)]
#[template(path = "parts/search.html")]
struct Search<'a> {
    given: &'a Filters,
}

impl HtmlSafe for Search<'_> {}

pub fn page(sight: &Sight) -> Rendered {
    let (Filters { q, state, namespace, .. }, mut page) = (sight.filters, Page::new(sight, "Workloads"));
    let (text, namespace) = (q.trim().to_lowercase(), namespace.trim());
    let state = [("pending", PodState::Pending), ("misplaced", PodState::Misplaced)]
        .into_iter()
        .find(|(name, _)| name == state);
    let is_in_state = |pod: &&PodRow| state.is_none_or(|(_, state)| pod.state == state);
    let is_named =
        |row: &WorkloadRow| row.workload.namespace.contains(&text) || row.workload.to_string().contains(&text);

    let (mut found, mut pods) = (Vec::new(), Vec::new());
    for row in sight.workloads().filter(|row| namespace.is_empty() || row.workload.namespace == namespace) {
        let mut wanted = row.pods.iter().filter(is_in_state);
        match text.is_empty() || is_named(row) {
            true => found.extend(wanted.next().map(|_| row)),
            false => pods.extend(wanted.filter(|row| row.pod.name.contains(&text))),
        }
    }
    page.section("").add(Search { given: sight.filters });
    let found = tables::by_urgency(found.into_iter());
    if !found.is_empty() {
        let pager = sight.pager(found.len());
        page.add(tables::workloads(sight, pager.of(&found))).add(pager);
    } else if pods.is_empty() {
        page.add(Empty(
            match text.is_empty() && namespace.is_empty() && state.is_none() {
                true if sight.viewer.is_partly_known => {
                    "Name your namespace above. This cluster has too many to try each."
                }
                true => "There is no pod that you may see. Workloads appear here once they have pods.",
                false => "Nothing matches. Try a shorter name, or any state.",
            },
            "",
        ));
    }
    if !pods.is_empty() {
        let pager = sight.pager(pods.len());
        page.section("Pods").add(tables::pods(sight, pager.of(&pods))).add(pager);
    }
    page.finish()
}
