//! `/rules`

use valet_planner::catalog::Source;
use valet_planner::report::{self, RuleRow};

use super::{Empty, Page, Rendered};
use crate::parts::{Badge, Cell, Link, Sentence, Table, Time, Tone};
use crate::{links, sight::Sight};

const LINES_IN_LIST: usize = 3;

pub fn page(sight: &Sight) -> Rendered {
    let (mut page, mut rules) = (Page::new(sight, "Rules"), Vec::from_iter(sight.rules()));
    rules.sort_by_key(|rule| rule.problems.is_empty());
    let pager = sight.pager(rules.len());
    let rows = pager.of(&rules).iter().map(|rule| {
        let namespace = rule.namespace.as_deref().map(|name| vec![Link::plain(" in "), links::namespace(name)]);
        let name = Sentence([vec![links::source(&rule.name)], namespace.unwrap_or_default()].concat());
        let [selects, gives] = in_words(sight, rule, LINES_IN_LIST);
        [
            Cell::Words(name),
            state(sight, rule).into(),
            selects,
            gives,
            sight.running_under(rule).into(),
            last_match(sight, rule),
        ]
    });
    page.section("");
    match (rules.is_empty(), sight.viewer.cluster) {
        (true, true) => page.add(Empty(
            "There is no rule yet. This sends some pods to a pool:",
            "valetctl rule create jobs require -t app=report -A work/jobs",
        )),
        (true, false) => {
            page.add(Empty("No rule selects a pod of yours. A PodAssignmentRule in your namespace would.", ""))
        }
        _ => page.add(Table::new(["Rule", "State", "Selects", "Gives", "Pods", "Last match"], rows)).add(pager),
    };
    let policies = sight.snapshot.policies.iter().filter(|_| sight.viewer.sees_policies()).map(|policy| {
        let (status, state) = (&policy.status, super::policy::state(sight, policy));
        let [misplaced, moving, moved] =
            [status.misplaced, status.moving, status.moved].map(|count| Cell::Number(count.into()));
        [links::policy(&policy.name).into(), Cell::Badges(Vec::from_iter(state)), misplaced, moving, moved]
    });
    page.table("Eviction policies", Table::new(["Policy", "State", "Misplaced", "Moving", "Moved"], policies));
    page.finish()
}

/// `None` for someone who may not see all of it, since it may be another namespace's label that names no pool.
pub(super) fn finding(sight: &Sight, rule: &RuleRow) -> Option<valet_planner::Finding> {
    rule.finding(sight.snapshot.taken_at).filter(|_| sight.sees_all_of(rule))
}

pub(super) fn state(sight: &Sight, rule: &RuleRow) -> Badge {
    let is_invalid = rule.state == "Invalid";
    if is_invalid { Badge::new(Tone::Bad, rule.state) } else { Badge::of_state(finding(sight, rule).as_ref(), "Valid") }
}

pub(super) fn last_match(sight: &Sight, rule: &RuleRow) -> Cell {
    match rule.last_matched {
        _ if !sight.sees_all_of(rule) => "".into(),
        Some(time) => Cell::Time(Some(Time(time))),
        None => "none seen".into(),
    }
}

/// What it selects and what it gives, in at most this many lines each.
pub(super) fn in_words(sight: &Sight, row: &RuleRow, most: usize) -> [Cell; 2] {
    let rule = if let Source::Rule(id) = &row.name { sight.snapshot.state.catalog.rule(id) } else { None };
    let (mut selects, gives) =
        rule.map(|rule| (report::selects(rule, sight.sees_all_of(row)), report::gives(rule))).unwrap_or_default();
    if selects.len() < row.selects.len() {
        selects.push("some namespaces".into());
    } else if selects.is_empty() {
        selects.push("every pod".into());
    }
    [selects, gives].map(|lines| {
        let more = Some(lines.len().saturating_sub(most))
            .filter(|more| *more > 0)
            .map(|more| Link::plain(&format!("and {more} more")).into());
        Cell::Lines(lines.iter().take(most).map(|line| sight.sentence(line, "")).chain(more).collect())
    })
}
