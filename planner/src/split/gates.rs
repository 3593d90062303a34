//! Gives gated pods their subset, and running ones their slot.

use jiff::{SignedDuration, Timestamp};

use super::class::Classes;
use super::fallback::after;
use super::memory::{NamespaceMemory, Place, Written};
use super::numbering::{LAST, Numbering};
use super::owner_pods::{Member, OwnerPods};
use super::placer::Placer;
use super::rollout::OtherRevisions;
use super::spot::Spot;
use super::view::SplitView;
use super::write::PodWrite;
use crate::cluster::Pod;

/// A gated pod waits this long for what may still be on its way to the controller: a change of its rules, its StatefulSet, or
/// the deletion of an older revision's pod.
const LAG: SignedDuration = SignedDuration::from_secs(2);
/// A write that neither shows nor fails in this time is made again.
const UNANSWERED: SignedDuration = SignedDuration::from_secs(15);

pub(super) struct Gates<'v, 'p> {
    pub view: SplitView<'v>,
    pub classes: Classes<'p>,
    pub placer: &'p mut Placer<'v>,
    pub memory: &'p mut NamespaceMemory,
    pub max_writes: usize,
    pub writes: Vec<PodWrite>,
    /// There is more to write than was allowed.
    pub has_more: bool,
    pub again_at: Option<Timestamp>,
}

/// What becomes of a gated pod.
enum Decision {
    Spot(Spot),
    /// Every subset is at its `max`.
    Anywhere,
    Waits,
}

impl Gates<'_, '_> {
    /// For a pod that no split selects any more.
    pub fn lift(&mut self, pod: &Pod) {
        if self.classes.of(pod).split.is_none() && self.is_due(pod) {
            PodWrite::lifting(pod).into_iter().for_each(|write| self.write(pod, write, None));
        }
    }

    /// Whether the gated pod is to be written now.
    fn is_due(&mut self, pod: &Pod) -> bool {
        // A nomination changes the pod's version before its gate is lifted.
        let nominates = |it: &Written| it.place.iter().flat_map(|place| &place.spot).any(|spot| spot.node.is_some());
        let is_current = |it: &Written| nominates(it) || it.version.as_deref() == pod.gated_version();
        if self.memory.writes.get(&pod.uid).is_some_and(|it| is_current(it) && self.view.now < it.again_at) {
            return false;
        }
        let lacks_its_owner =
            pod.ordinal().is_some_and(|it| it > 0) && self.view.cluster.owners.of(&pod.class).is_none();
        let is_all_known = self.classes.of(pod).is_as_admitted && !lacks_its_owner;
        (is_all_known || self.has_waited(pod)) && self.has_room()
    }

    fn has_waited(&mut self, pod: &Pod) -> bool {
        let until = after(self.memory.gated_since[&pod.uid], LAG);
        self.again_at = self.again_at.into_iter().chain(Some(until).filter(|time| *time > self.view.now)).min();
        until <= self.view.now
    }

    fn has_room(&mut self) -> bool {
        self.has_more = self.writes.len() >= self.max_writes || (self.placer.has_spent() && !self.writes.is_empty());
        !self.has_more
    }

    fn write(&mut self, pod: &Pod, write: PodWrite, place: Option<Place>) {
        let (version, again_at) = (pod.gated_version().map(Box::from), after(self.view.now, UNANSWERED));
        let was_refused = self.was_refused(pod);
        self.memory.writes.insert(pod.uid, Written { place, version, again_at, was_refused });
        self.writes.push(write);
    }

    fn was_refused(&self, pod: &Pod) -> bool {
        self.memory.writes.get(&pod.uid).is_some_and(|written| written.was_refused)
    }

    pub fn place_gated<'a>(&mut self, owner: &mut OwnerPods<'a>, revisions: &OtherRevisions<'a>) {
        let class = owner.class.clone();
        let (mut numbering, _) = Numbering::new(&class.slots, owner);
        let mut shunned = owner.shunned(Some(&self.memory.shuns), self.view);
        let mut is_waiting = false;
        for at in 0..owner.members.len() {
            let (member, pod) = (owner.members[at], owner.members[at].pod);
            // The node that a move has planned decides where in its spread the pod goes.
            if pod.gated_version().is_none() || (owner.has_spread() && pod.awaits_nomination()) {
                continue;
            }
            let Some(write) = self.is_due(pod).then(|| PodWrite::lifting(pod)).flatten() else { continue };
            // What the pod was admitted with may be older than the rule, or come from a backup.
            let stored = class.split.open_to(&pod.class.spec, &mut self.classes.budget).ok();
            let Some(stored) = stored.filter(|_| !self.was_refused(pod)) else {
                self.write(pod, write, None);
                continue;
            };
            let open = Vec::from_iter(stored.iter().zip(&class.open).map(|(stored, open)| *stored && *open));
            // A write that is made again gives the same place, since the first may yet be carried out.
            let given =
                owner.spots.get(&pod.uid).filter(|spot| member.subset == Some(spot.subset) && open[spot.subset]);
            let (spot, slot) = match given.cloned() {
                Some(spot) => (spot, member.slot),
                None if is_waiting && self.placer.has_spent() => continue,
                None => match self.decide((owner, revisions), &member, &open, &shunned) {
                    Decision::Spot(spot) => {
                        let subset = spot.subset;
                        owner.counts[subset] += 1;
                        shunned[subset] |=
                            self.memory.shuns.try_again(&owner.workload, &class.split, subset, self.view.now);
                        (spot, owner.slot_by_ordinal(pod).unwrap_or_else(|| numbering.take(subset)))
                    }
                    Decision::Anywhere => {
                        self.write(pod, write.with_slot(pod, LAST), None);
                        continue;
                    }
                    Decision::Waits => {
                        is_waiting = true;
                        continue;
                    }
                },
            };
            (owner.members[at].subset, owner.members[at].slot) = (Some(spot.subset), slot);
            owner.spots.insert(pod.uid, spot.clone());
            let write = write.with_spot(pod, &class, &spot).with_slot(pod, slot);
            self.write(
                pod,
                write,
                Some(Place { subset: class.split.name(spot.subset).to_owned(), slot, spot: Some(spot) }),
            );
        }
    }

    fn decide<'a>(
        &mut self,
        (owner, revisions): (&OwnerPods<'a>, &OtherRevisions<'a>),
        member: &Member,
        open: &[bool],
        shunned: &[bool],
    ) -> Decision {
        let (pod, counts) = (member.pod, &owner.counts);
        let Some(subsets) = owner.choices(pod, counts, &owner.reachable(pod, open, self.view), shunned) else {
            return Decision::Anywhere;
        };
        let placement = self.placer.place((owner, revisions), pod, (subsets, counts));
        for holder in placement.holders.iter().filter(|holder| holder.slot != LAST) {
            self.number(holder.pod, holder.pod.subset().unwrap_or_default(), LAST);
        }
        match placement.spot {
            Some(_) if placement.is_diverted && !self.has_waited(pod) => Decision::Waits,
            Some(_) if !self.has_room() => Decision::Waits,
            Some(spot) => Decision::Spot(spot),
            None => {
                // It would be Pending without the split too, so its gate is not stuck.
                self.memory.gated_since.insert(pod.uid, self.view.now);
                self.again_at = self.again_at.into_iter().chain([after(self.view.now, UNANSWERED)]).min();
                Decision::Waits
            }
        }
    }

    pub fn renumber(&mut self, owner: &OwnerPods) {
        let (_, changes) = Numbering::new(&owner.class.slots, owner);
        for (pod, subset, slot) in changes {
            self.number(pod, owner.class.split.name(subset), slot);
        }
    }

    /// Only a ReplicaSet and a ReplicationController heed the cost.
    fn number(&mut self, pod: &Pod, subset: &str, slot: u32) {
        let is_heeded =
            pod.class.is_owned_by("apps/v1", "ReplicaSet") || pod.class.is_owned_by("v1", "ReplicationController");
        if is_heeded && !pod.has_own_cost && !self.memory.writes.contains_key(&pod.uid) && self.has_room() {
            self.write(
                pod,
                PodWrite::numbering(pod, slot),
                Some(Place { subset: subset.to_owned(), slot, spot: None }),
            );
        }
    }
}
