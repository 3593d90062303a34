//! The planner's records that an `AssumeCache` can hold.

use std::sync::Arc;

use jiff::Timestamp;
use valet_planner::catalog::{Group, Rule};
use valet_planner::cluster::Node;
use valet_planner::moves::Policy;

use crate::assume_cache::Record;

impl Record for Arc<Node> {
    fn resource_version(&self) -> &str {
        &self.resource_version
    }
    fn is_equivalent(&self, other: &Self) -> bool {
        self.plans_like(other)
    }
    fn carry_over(&mut self, previous: Option<&Self>) {
        Arc::make_mut(self).follow(previous.map(Arc::as_ref), Timestamp::now());
    }
}

impl Record for Arc<Group> {
    fn resource_version(&self) -> &str {
        &self.meta.resource_version
    }
    fn is_equivalent(&self, other: &Self) -> bool {
        self.plans_like(other)
    }
}

impl Record for Arc<Rule> {
    fn resource_version(&self) -> &str {
        &self.meta.resource_version
    }
    fn is_equivalent(&self, other: &Self) -> bool {
        self.reports_like(other)
    }
}

impl Record for Arc<Policy> {
    fn resource_version(&self) -> &str {
        &self.meta.resource_version
    }
    fn is_equivalent(&self, other: &Self) -> bool {
        self == other
    }
}
