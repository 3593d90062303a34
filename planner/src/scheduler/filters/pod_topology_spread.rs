//! PodTopologySpread: the constraints that are DoNotSchedule.

use super::Filter;
use crate::cluster::Pod;
use crate::scheduler::{FilterFailure, Simulation, Spread};

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    let spreads = Spread::hard(simulation, pod);
    if spreads.is_empty() {
        return None;
    }
    Some(Box::new(move |info, findings| {
        for spread in spreads.iter().filter(|spread| !spread.allows(&info.node)) {
            findings.fail(|| FilterFailure::Spread(spread.key().to_owned()));
        }
    }))
}
