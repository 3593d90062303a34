//! Pods that want a restart, by owner: what `drift` and `plan` print.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::options::Global;
use crate::output::{Tone, count, paint, printable, some_of};
use crate::owners::{Holder, Owners};

#[derive(Default)]
pub struct Strays(BTreeMap<Holder, Vec<Stray>>);

#[derive(Serialize)]
pub struct Flock {
    namespace: String,
    owner: String,
    pods: Vec<Stray>,
    restart: String,
}

#[derive(Serialize)]
struct Stray {
    name: String,
    /// `None` for a Pending pod.
    node: Option<String>,
    reasons: Vec<String>,
}

impl Strays {
    /// Does nothing if there is no reason.
    pub fn add(&mut self, owners: &Owners, pod: &Value, node: Option<&str>, reasons: Vec<String>) {
        if !reasons.is_empty() {
            let name = pod["metadata"]["name"].as_str().unwrap_or_default().into();
            self.0.entry(owners.holder(pod)).or_default().push(Stray { name, node: node.map(Into::into), reasons });
        }
    }

    pub fn into_flocks(self, global: &Global) -> Vec<Flock> {
        let flocks = self.0.into_iter().map(|(holder, pods)| {
            let names: Vec<_> = pods.iter().map(|pod| pod.name.as_str()).collect();
            let restart = restart(global, &holder, &names, pods.iter().any(|pod| pod.node.is_none()));
            Flock { namespace: holder.namespace, owner: holder.title, pods, restart }
        });
        flocks.collect()
    }
}

/// The command that replaces these pods, in the cluster that valetctl was pointed at.
pub fn restart(global: &Global, holder: &Holder, pods: &[&str], pending: bool) -> String {
    let kubeconfig = global.kubeconfig.as_ref().map(|path| path.to_string_lossy());
    let mut words = vec!["kubectl"];
    words.extend(kubeconfig.iter().flat_map(|path| ["--kubeconfig", path]));
    words.extend(global.context.iter().flat_map(|context| ["--context", context]));
    words.extend(["-n", &holder.namespace]);
    // A StatefulSet's rollout waits for a Pending pod for ever.
    if holder.rolls && !(pending && holder.title.starts_with("statefulset/")) {
        words.extend(["rollout", "restart", &holder.title]);
    } else {
        words.extend(["delete", "pod"].iter().chain(pods));
    }
    let command = words.into_iter().map(quoted).collect::<Vec<_>>().join(" ");
    if holder.title.starts_with("pod/") {
        format!("{command}  # nothing recreates it: apply it again")
    } else {
        command
    }
}

/// An owner's name is whatever the author of the reference wrote, and the command is meant to be pasted.
fn quoted(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c)) {
        return word.into();
    }
    format!("'{}'", printable(word).replace('\'', r"'\''"))
}

pub fn pods_in(flocks: &[Flock]) -> usize {
    flocks.iter().map(|flock| flock.pods.len()).sum()
}

pub fn render(flocks: &[Flock]) -> String {
    let mut text = String::new();
    for flock in flocks {
        let title = printable(&format!("{} in {}", flock.owner, flock.namespace));
        text += &format!("{}: {}\n", paint(Tone::Heading, title), count(flock.pods.len(), "pod"));
        let mut by_reasons = BTreeMap::<_, Vec<_>>::new();
        for pod in &flock.pods {
            let place = pod.node.as_ref().map_or("Pending".into(), |node| format!("on {node}"));
            by_reasons.entry(&pod.reasons).or_default().push(format!("{} ({place})", pod.name));
        }
        for (reasons, pods) in by_reasons {
            text += &format!("  {}\n", some_of(&pods));
            text.extend(reasons.iter().map(|reason| format!("    {}\n", paint(Tone::Caution, printable(reason)))));
        }
        text += &format!("  restart: {}\n\n", flock.restart);
    }
    text
}
