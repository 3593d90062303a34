//! What any target must be like, stated as checks on a [`Model`].

use crate::model::{Layout, Machine, Model, Wish};

type Verdict = Result<(), &'static str>;

fn ensure(holds: bool, point: &'static str) -> Verdict {
    holds.then_some(()).ok_or(point)
}

/// One assignment and some of its members.
pub struct Pool<'a> {
    wish: &'a Wish,
    wanted: usize,
    members: Vec<&'a Machine>,
}

impl<'a> Pool<'a> {
    /// With the members that count, or with all.
    pub fn of(model: &'a Model, layout: &Layout, wish: &'a Wish, all: bool) -> Self {
        let share = model.machines.iter().filter(|it| it.selected).count() * wish.percent / 100;
        let wanted = wish.num.max(share).max(usize::from(wish.percent > 0)).min(wish.max);
        let is_member = |(it, label): (&'a Machine, &Option<&str>)| {
            (*label == Some(wish.name) && it.selected && (all || model.counts(it))).then_some(it)
        };
        Self { wish, wanted, members: model.machines.iter().zip(layout).filter_map(is_member).collect() }
    }

    /// The members that it lacks, the available ones that it lacks, and two measures of bad spread.
    pub fn flaws(&self) -> [usize; 4] {
        let count = |which: &dyn Fn(&Machine) -> bool| self.members.iter().filter(|it| which(it)).count();
        let in_zone = |zone| if self.wish.spread { count(&|it| it.zone == zone) } else { 0 };
        let crowding = (0..3).map(|zone| in_zone(Some(zone)).pow(2)).sum();
        let lacking = |which| self.wanted.saturating_sub(count(which));
        [lacking(&|_| true), lacking(&Machine::is_available), in_zone(None), crowding]
    }

    /// Of each resource, after a trade.
    fn missing(&self, without: Option<&Machine>, with: Option<&Machine>) -> [u32; 2] {
        [0, 1].map(|resource| {
            let has: u32 = self.members.iter().chain(&with).map(|it| it.capacity[resource]).sum();
            self.wish.capacity[resource].saturating_sub(has - without.map_or(0, |it| it.capacity[resource]))
        })
    }

    fn could_use(&self, machine: &Machine) -> bool {
        self.members.len() < self.wish.max
            && (self.members.len() < self.wanted || self.missing(None, Some(machine)) != self.missing(None, None))
    }

    fn loses_nothing(&self, old: &Machine, new: Option<&Machine>) -> bool {
        self.missing(Some(old), new).iter().zip(self.missing(None, None)).all(|(after, before)| *after <= before)
    }

    fn has_surplus(&self, member: &Machine) -> bool {
        self.members.len() > self.wanted && self.loses_nothing(member, None)
    }

    fn spreads_better(&self, old: &Machine, new: &Machine) -> bool {
        let peers = |of: &Machine| self.members.iter().filter(|it| it.zone == of.zone).count();
        new.zone.is_some() && (old.zone.is_none() || peers(old) >= peers(new) + 2) && self.loses_nothing(old, Some(new))
    }
}

/// Size and priority, availability, and spread.
pub fn hold(model: &Model, before: &Layout, after: &Layout) -> Verdict {
    let machines = || model.machines.iter().enumerate();
    for (at, machine) in machines() {
        match model.rank(after[at]) {
            None => ensure(after[at] == model.leftover(machine), "the default gets the rest")?,
            Some(_) => ensure(machine.selected, "only the group's nodes are members")?,
        }
    }
    for (rank, wish) in model.wishes.iter().enumerate() {
        let (counted, all) = (Pool::of(model, after, wish, false), Pool::of(model, after, wish, true));
        // In a wide outage, a member that is not Ready keeps its label even if it has stopped counting.
        let is_kept = |it: &Machine| model.is_in_outage(it) && !model.counts(it);
        let has_kept = all.members.iter().any(|it| is_kept(it));
        ensure(all.members.iter().filter(|it| !is_kept(it)).count() <= wish.max, "never above the maximum")?;
        for (at, machine) in machines().filter(|(_, it)| it.selected) {
            let (was, is) = (before[at] == Some(wish.name), after[at] == Some(wish.name));
            let allowed = machine.is_available() && (wish.take != "Empty" || machine.pods == 0);
            if is {
                let among = if model.counts(machine) { &counted } else { &all };
                ensure((has_kept && !model.counts(machine)) || !among.has_surplus(machine), "no surplus")?;
                ensure(was || allowed, "takes only available nodes that takeNodes allows")?;
                continue;
            }
            let owner = model.rank(after[at]);
            let within_reach = allowed && owner.is_none_or(|owner| owner > rank && wish.take == "Any" && !has_kept);
            ensure(!(within_reach && counted.could_use(machine)), "not short while a node is within reach")?;
            let abandoned = was && !machine.is_available() && all.could_use(machine);
            ensure(!abandoned, "an unavailable member stays unless it is replaced")?;
            if wish.spread && allowed && owner.is_none() {
                ensure(!counted.members.iter().any(|old| counted.spreads_better(old, machine)), "spread")?;
            }
        }
    }
    Ok(())
}

/// Least harm, for the pools in which neither spread nor capacity has the first word.
pub fn least_harm(model: &Model, before: &Layout, after: &Layout) -> Verdict {
    let harm = |it: &Machine| (it.pods * 16 / it.capacity[0], it.pods);
    let machines = || model.machines.iter().zip(before.iter().zip(after)).filter(|(it, _)| it.selected);
    for wish in model.wishes.iter().filter(|wish| !wish.spread && wish.capacity == [0, 0]) {
        let name = Some(wish.name);
        for (one, (&was, &is)) in machines() {
            for (other, (&other_was, &other_is)) in machines().filter(|(_, (was, is))| was == is) {
                if was == model.leftover(one) && is == name && other_is == model.leftover(other) && other.is_available()
                {
                    let order = |it: &Machine| {
                        let misplaced = wish.effect.map(|_| it.pods);
                        (misplaced, (wish.effect.is_some() || wish.take == "Empty").then(|| harm(it)), it.name.clone())
                    };
                    let allowed = wish.take != "Empty" || other.pods == 0;
                    ensure(!allowed || order(one) < order(other), "takes the emptiest, or the first by name")?;
                }
                if was == name && model.rank(is).is_none() && other_was == name {
                    let order = |it: &Machine| (model.counts(it), it.is_available(), harm(it), it.name.clone());
                    ensure(order(one) < order(other), "gives up the unavailable, then the emptiest")?;
                }
            }
        }
    }
    Ok(())
}

/// All of the above, and stickiness: what keeps the points already is left as it is.
#[track_caller]
pub fn check(model: &Model, before: &Layout, after: &Layout) {
    let verdict = hold(model, before, after).and_then(|()| match before == after {
        true => Ok(()),
        false => ensure(hold(model, before, before).is_err(), "stickiness").and(least_harm(model, before, after)),
    });
    if let Err(point) = verdict {
        panic!("broken: {point}\n{}", describe(model, before, after));
    }
}

pub fn describe(model: &Model, before: &Layout, after: &Layout) -> String {
    let wishes = model.wishes.iter().map(|wish| format!("{wish:?}\n"));
    let machines = model.machines.iter().zip(before.iter().zip(after));
    let machines = machines.map(|(machine, (was, is))| format!("{was:?} to {is:?}: {machine:?}\n"));
    format!("at {}, pace {}\n{}", model.now, model.pace, String::from_iter(wishes.chain(machines)))
}
