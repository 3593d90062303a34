//! An outage of most of a group's nodes. It more often means that the control plane has lost touch with them than that
//! they are gone, and the first to come back would otherwise take the places of the others.

use jiff::{SignedDuration, Timestamp};

use crate::cluster::Node;

/// How much longer than the grace the members count while no node comes back. Then free nodes stand in for them.
const PATIENCE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Copy)]
pub(super) struct WideOutage {
    /// While nodes are coming back: when the first of them will have been back for the grace.
    recovering_until: Option<Timestamp>,
    /// While none is: since when most have not been Ready.
    began: Option<Timestamp>,
}

impl WideOutage {
    /// Whether most of the nodes are not Ready, or came back from the same outage within the last `grace`.
    pub fn among<'a>(
        nodes: impl Iterator<Item = &'a Node> + Clone,
        grace: SignedDuration,
        now: Timestamp,
    ) -> Option<Self> {
        let down = || nodes.clone().filter_map(|node| node.not_ready_since(now));
        let (first_failure, last_failure) = (down().min()?, down().max()?);
        let is_back = |node: &&Node| {
            node.became_ready().is_some_and(|(created, ready)| created <= last_failure && ready > first_failure)
        };
        let back: Vec<_> =
            nodes.clone().filter(is_back).filter_map(|node| is_just_back_until(node, grace, now)).collect();
        let (mut down, half) = (Vec::from_iter(down()), nodes.clone().count() / 2);
        (down.len() + back.len() > half).then(|| Self {
            began: back.is_empty().then(|| *down.select_nth_unstable(half).1),
            recovering_until: back.into_iter().min(),
        })
    }

    /// Whether a node that has not been Ready since that time is part of it. In a group that is littered with dead
    /// nodes, a new failure is not.
    pub fn includes(self, since: Timestamp) -> bool {
        self.began.is_none_or(|began| since.duration_since(began) <= PATIENCE)
    }

    /// The grace for a member that has not been Ready since that time.
    pub fn grace(self, usual: SignedDuration, since: Timestamp) -> SignedDuration {
        let while_recovering = self.recovering_until.map(|until| until.duration_since(since));
        usual.saturating_add(PATIENCE).max(while_recovering.unwrap_or_default())
    }

    /// When it may end without any change to a node.
    pub fn ends_at(self) -> Option<Timestamp> {
        self.recovering_until
    }
}

/// For a node that became Ready within the last `grace`: until when that holds.
pub(super) fn is_just_back_until(node: &Node, grace: SignedDuration, now: Timestamp) -> Option<Timestamp> {
    let (_, ready) = node.became_ready()?;
    ready.min(now).checked_add(grace).ok().filter(|until| *until > now)
}
