//! Which connection to close.

use std::{collections::BTreeMap, net::IpAddr, time::Duration};

/// A connection that buffers less is not worth closing for its bytes.
const FEW_BYTES: usize = 8 << 10;
const STALL: Duration = Duration::from_secs(1);

/// A connection at one moment.
pub(super) struct Usage {
    pub(super) id: u64,
    pub(super) peer: IpAddr,
    pub(super) bytes: usize,
    pub(super) reviewed: bool,
    /// A request waits for the server, and not for the client.
    pub(super) busy: bool,
    pub(super) age: Duration,
    /// The time since a request last began or was answered.
    pub(super) quiet: Duration,
}

impl Usage {
    fn stalled(&self) -> bool {
        self.bytes > 0 && !self.busy && self.quiet > STALL
    }
}

/// The connection to close so that another can be served.
pub(super) fn for_connection(all: &[Usage]) -> Option<&Usage> {
    let own = of_heaviest_peer(all, |_| 1);
    // A client that filled the port with connections that had one review each must not leave new ones no time.
    let spare_reviewed = own.iter().filter(|usage| !usage.reviewed).count() * 4 >= own.len();
    own.into_iter().max_by_key(|usage| (!usage.busy, !(spare_reviewed && usage.reviewed), usage.stalled(), usage.quiet))
}

/// The connection to close if more than `budget` is buffered.
pub(super) fn for_bytes(all: &[Usage], budget: usize) -> Option<&Usage> {
    let total: usize = all.iter().map(|usage| usage.bytes).sum();
    if total <= budget {
        return None;
    }
    // The API server's burst of large answers is read at once, so it may exceed the budget for a moment.
    let closable = |usage: &&Usage| !usage.reviewed || usage.stalled() || total > 2 * budget;
    let weight = |usage: &Usage| if usage.bytes < FEW_BYTES { 0 } else { usage.bytes };
    (of_heaviest_peer(all, weight).into_iter().filter(|usage| weight(usage) > 0).filter(closable))
        .max_by_key(|usage| (usage.stalled(), !usage.reviewed, usage.quiet))
}

fn of_heaviest_peer(all: &[Usage], weight: impl Fn(&Usage) -> usize) -> Vec<&Usage> {
    let mut peers = BTreeMap::<IpAddr, usize>::new();
    for usage in all {
        *peers.entry(usage.peer).or_default() += weight(usage);
    }
    let heaviest = peers.into_iter().max_by_key(|(_, weight)| *weight).map(|(peer, _)| peer);
    all.iter().filter(|usage| Some(usage.peer) == heaviest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Has been quiet for `id` seconds.
    fn idle(id: u64) -> Usage {
        let time = Duration::from_secs(id);
        Usage { id, peer: [10, 0, 0, 1].into(), bytes: 0, reviewed: false, busy: false, age: time, quiet: time }
    }

    #[test]
    fn the_peer_with_the_most_connections_loses_its_least_valuable_one() {
        let closed = |all: &[Usage]| for_connection(all).unwrap().id;
        assert_eq!(closed(&[idle(2), idle(3), Usage { peer: [10, 0, 0, 2].into(), ..idle(9) }]), 3);
        assert_eq!(closed(&[idle(2), Usage { reviewed: true, ..idle(9) }]), 2);
        assert_eq!(closed(&[idle(2), Usage { busy: true, ..idle(9) }]), 2);
        assert_eq!(closed(&[Usage { bytes: 1, ..idle(2) }, idle(9)]), 2);
        let mostly_reviewed: Vec<_> = (0..9).map(|id| Usage { reviewed: id > 0, ..idle(id) }).collect();
        assert_eq!(closed(&mostly_reviewed), 8);
    }

    #[test]
    fn a_connection_that_gets_its_reviews_answered_may_exceed_the_budget_but_not_twice() {
        let closed = |usage: Usage| for_bytes(&[usage, Usage { bytes: 1, ..idle(9) }], 1 << 20).map(|usage| usage.id);
        assert_eq!(closed(Usage { bytes: 1 << 19, ..idle(0) }), None);
        assert_eq!(closed(Usage { bytes: 1 << 20, ..idle(0) }), Some(0));
        assert_eq!(closed(Usage { bytes: 1 << 20, reviewed: true, ..idle(0) }), None);
        assert_eq!(closed(Usage { bytes: 1 << 20, reviewed: true, ..idle(2) }), Some(2));
        assert_eq!(closed(Usage { bytes: 2 << 20, reviewed: true, ..idle(0) }), Some(0));
    }
}
