//! `/rules/cpar/NAME` and `/rules/par/NAMESPACE/NAME`

use valet_planner::catalog::{RuleId, Source};

use super::{Empty, Page, Rendered, notice, rules, tables};
use crate::parts::{Facts, Link};
use crate::{links, sight::Sight};

pub fn page(sight: &Sight, id: &RuleId) -> Rendered {
    let source = Source::Rule(id.clone());
    let Some(rule) = sight.snapshot.inventory.rules.iter().find(|rule| rule.name == source && sight.sees(&source))
    else {
        return notice::not_found(sight, "rule");
    };
    let (mut page, mut facts) = (Page::new(sight, &id.to_string()), Facts::default());
    page.above =
        [Link::new("/rules".into(), "Rules")].into_iter().chain(id.namespace().map(links::namespace)).collect();
    page.badge = Some(rules::state(sight, rule));
    let mut finding = rules::finding(sight, rule).map(|finding| sight.finding(&finding, ""));
    if let Some(finding) = finding.as_mut().filter(|_| !rule.problems.is_empty()) {
        finding.lines = rule.problems.iter().take(20).map(|it| Link::plain(&it.to_string()).into()).collect();
    }
    page.findings("", Vec::from_iter(finding));

    let [selects, gives] = rules::in_words(sight, rule, 100);
    facts.add("Selects", selects);
    facts.add("Gives", gives);
    facts.add("Mode", &*rule.mode());
    facts.add("Priority", &*rule.priority.to_string());
    facts.add("Running pods", sight.running_under(rule));
    facts.add("Last match", rules::last_match(sight, rule));
    page.section("").add(facts);

    page.table(
        "Where its pods are",
        tables::occupants(&sight.occupants_among(sight.pods().filter(|pod| pod.sources.contains(&source)))),
    );
    let splits = sight.snapshot.inventory.splits.iter().filter(|row| row.rule == *id);
    tables::add_splits(sight, &mut page, "Its split", splits);
    let workloads =
        tables::by_urgency(sight.workloads().filter(|row| row.pods.iter().any(|pod| pod.sources.contains(&source))));
    let pager = sight.pager(workloads.len());
    match workloads.is_empty() {
        true => page
            .section("Workloads")
            .add(Empty("It selects no pod now. To see why it misses one, open that pod under Workloads.", "")),
        false => page.section("Workloads").add(tables::workloads(sight, pager.of(&workloads))).add(pager),
    };
    page.finish()
}
