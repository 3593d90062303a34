//! The planner's records that an `AssumeCache` can hold.

use jiff::Timestamp;
use valet_planner::nodes::{Group, Node};
use valet_planner::rule_status::StoredRule;

use crate::assume_cache::Record;

impl Record for Node {
    fn resource_version(&self) -> &str {
        &self.resource_version
    }
    fn is_equivalent(&self, other: &Self) -> bool {
        self.plans_like(other)
    }
    fn carry_over(&mut self, previous: Option<&Self>) {
        self.follow(previous, Timestamp::now());
    }
}

impl Record for Group {
    fn resource_version(&self) -> &str {
        &self.resource_version
    }
    fn is_equivalent(&self, other: &Self) -> bool {
        self.plans_like(other)
    }
}

impl Record for StoredRule {
    fn resource_version(&self) -> &str {
        &self.resource_version
    }
    fn is_equivalent(&self, other: &Self) -> bool {
        self.reports_like(other)
    }
}
