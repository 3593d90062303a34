//! What to do about a workload, as a line for a shell: a command, or a comment where no command is safe.

use valet_api::v1alpha1::Inclusion;
use valet_planner::cluster::Workload;
use valet_planner::moves::{Blocker, NoSurge, Restart};

use crate::options::Global;
use crate::output::printable;

/// A command acts on the cluster that valetctl was pointed at.
pub fn line(global: &Global, restart: &Restart, workload: &Workload, pods: &[&str]) -> String {
    let title = workload.to_string();
    let command = |program: &str, arguments: &[&str]| {
        let kubeconfig = global.kubeconfig.as_ref().map(|path| path.to_string_lossy());
        let mut words = vec![program];
        words.extend(kubeconfig.iter().flat_map(|path| ["--kubeconfig", path]));
        words.extend(global.context.iter().flat_map(|context| ["--context", context]));
        words.extend(["-n", &workload.namespace].iter().chain(arguments));
        words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
    };
    let evict = |flags: &[&str]| command("valetctl", &[&["evict", &title], flags].concat());
    let delete = || command("kubectl", &[&["delete", "pod"], pods].concat());
    let remedy = |blocker: &Blocker| match blocker {
        Blocker::NotIncluded(Inclusion::Jobs) => format!("let it finish, or run: {}", evict(&["--include", "Jobs"])),
        Blocker::NotIncluded(it) => format!("to move it all the same: {}", evict(&["--include", &format!("{it:?}")])),
        Blocker::NoBudget => format!("add one, then run: {}", evict(&[])),
        Blocker::SeveralBudgets => format!("narrow their spec.selector, then run: {}", evict(&[])),
        Blocker::SingleReplica(why) => {
            let field = match why {
                NoSurge::Strategy => "set spec.strategy to RollingUpdate with a maxSurge above 0",
                NoSurge::Quota => "raise the quota",
                _ => "raise its replicas",
            };
            format!("{field}, or accept an outage with: {}", evict(&["--single-replica", "Evict"]))
        }
        Blocker::BudgetForGood(_) => format!("loosen it or add a replica, then run: {}", evict(&[])),
        it if it.is_lack_of_room() => {
            format!("add nodes, or if the pool autoscales, run: {}", evict(&["--require-room=false"]))
        }
        Blocker::Unknown(_) => format!("to try it on one pod: {}", evict(&["--require-room=false"])),
        other => other.next_step(),
    };
    match restart {
        Restart::Rollout => command("kubectl", &["rollout", "restart", &title]),
        Restart::Evict => evict(&[]),
        Restart::DeletePods => delete(),
        Restart::DeleteAndApply => format!("{}  # nothing recreates it: apply it again", delete()),
        Restart::AdmitDaemonSet(group) => printable(&format!(
            "# none, since its new pods would stay Pending: add {} to spec.daemonSetNamespaces of nag/{group}, or keep it off those nodes in spec.template",
            workload.namespace
        )),
        Restart::Blocked(it) if it.is_valets_dead_end() => "# none would help: mend the rule or the pool first".into(),
        Restart::Blocked(Blocker::NoNode { .. } | Blocker::Volume { .. }) => {
            "# none would help: mend spec.template first".into()
        }
        Restart::Blocked(it) if it.is_lack_of_room() => printable(&format!("# not yet: {}", remedy(it))),
        Restart::Blocked(it) => printable(&format!("# {it}: {}", remedy(it))),
    }
}

/// An owner's name is whatever the author of the reference wrote, and the command is meant to be pasted.
fn quoted(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@=".contains(c)) {
        return word.into();
    }
    format!("'{}'", printable(word).replace('\'', r"'\''"))
}
