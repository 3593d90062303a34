//! What the leader keeps for splits, and which namespaces are due for a plan.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use tokio::time::Instant;
use valet_planner::split::{Depth, SplitMemory, SplitReport};

use crate::requeue::Requeue;

/// Long enough for a workload to have been scaled, so that its pods are seldom met half-way.
const CHURN_DELAY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Splits {
    pub memory: RefCell<SplitMemory>,
    pub report: RefCell<SplitReport>,
    /// Whether pods are being watched for splits.
    pub is_active: Cell<bool>,
    /// For the loop that plans and writes.
    pub replan: Requeue,
    /// For the loop that starts and ends the watches.
    pub recheck: Requeue,
    gates: RefCell<Schedule>,
    everything: RefCell<Schedule>,
    all_namespaces_at: Cell<Option<Instant>>,
    /// How long a plan of all namespaces takes. Delays grow with it, so that churn cannot keep the leader planning.
    pub plan_time: Cell<Duration>,
}

#[derive(Default)]
struct Schedule {
    times: HashMap<String, Instant>,
    queue: BTreeSet<(Instant, String)>,
    /// Until when each namespace whose last plan was slow has to wait.
    rests: HashMap<String, Instant>,
}

impl Splits {
    pub fn pod_changed(&self, namespace: &str, is_gated: bool) {
        if is_gated {
            self.within(namespace, Depth::Gates, Duration::ZERO);
        }
        self.within(namespace, Depth::Everything, CHURN_DELAY);
    }

    pub fn all_changed(&self) {
        self.all_within(CHURN_DELAY.max(10 * self.plan_time.get()));
    }

    pub fn all_within(&self, delay: Duration) {
        if self.is_active.get() {
            self.all_namespaces_at.set(self.all_namespaces_at.get().into_iter().chain([Instant::now() + delay]).min());
            self.replan.within(delay);
        }
    }

    /// Whether it is time to plan every namespace.
    pub fn take_all(&self) -> bool {
        let is_due = self.all_namespaces_at.get().is_some_and(|time| time <= Instant::now());
        is_due && self.all_namespaces_at.take().is_some()
    }

    pub fn within(&self, namespace: &str, depth: Depth, delay: Duration) {
        let Some(time) = Instant::now().checked_add(delay).filter(|_| self.is_active.get()) else { return };
        let Schedule { times, queue, rests } = &mut *self.schedule(depth).borrow_mut();
        let time = rests.get(namespace).map_or(time, |rest| time.max(*rest));
        if times.get(namespace).is_none_or(|earlier| time < *earlier) {
            if let Some(later) = times.insert(namespace.to_owned(), time) {
                queue.remove(&(later, namespace.to_owned()));
            }
            queue.insert((time, namespace.to_owned()));
            self.replan.within(time.saturating_duration_since(Instant::now()));
        }
    }

    /// The namespace that has been due the longest.
    pub fn take(&self, depth: Depth) -> Option<String> {
        let Schedule { times, queue, rests } = &mut *self.schedule(depth).borrow_mut();
        queue.first().filter(|(time, _)| *time <= Instant::now())?;
        let (_, namespace) = queue.pop_first()?;
        times.remove(&namespace);
        rests.remove(&namespace);
        Some(namespace)
    }

    /// Keeps one namespace's plans to a fifth of the time. Timers count in milliseconds, so a quick plan has no rest.
    pub fn rest(&self, namespace: &str, depth: Depth, took: Duration) {
        if took > Duration::from_millis(1) {
            let (now, rests) = (Instant::now(), &mut self.schedule(depth).borrow_mut().rests);
            rests.retain(|_, until| *until > now);
            rests.insert(namespace.to_owned(), now + 4 * took);
        }
    }

    /// Has the loop woken for whatever is due next.
    pub fn wake_for_next(&self) {
        let first = |schedule: &RefCell<Schedule>| schedule.borrow().queue.first().map(|(time, _)| *time);
        let next =
            [first(&self.gates), first(&self.everything), self.all_namespaces_at.get()].into_iter().flatten().min();
        next.into_iter().for_each(|time| self.replan.within(time.saturating_duration_since(Instant::now())));
    }

    fn schedule(&self, depth: Depth) -> &RefCell<Schedule> {
        if depth == Depth::Gates { &self.gates } else { &self.everything }
    }
}
