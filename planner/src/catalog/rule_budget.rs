//! How many rules one namespace may have, and how large. Both servers keep every rule in memory.

use crate::{Problem, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuleBudget {
    pub rules: usize,
    /// Of their specs, as JSON.
    pub bytes: usize,
}

impl RuleBudget {
    pub const DEFAULT: Self = Self { rules: 500, bytes: 1 << 20 };

    /// Whether a rule may be created with a spec of `new` bytes, or changed to that from `old`. `others` are the sizes
    /// of the namespace's other rules. Only growth is refused, so a namespace that is over its budget can still shrink.
    pub fn check(
        self,
        namespace: &str,
        others: impl Iterator<Item = usize>,
        old: Option<usize>,
        new: usize,
    ) -> Result<(), Problem> {
        let (rules, bytes) = others.fold((1, new), |(rules, bytes), size| (rules + 1, bytes + size));
        let refuse = |field: &str, amount: String, remedy: &str, value: &str| {
            let namespace = text::line(namespace, 80);
            let message = format!(
                "the namespace {namespace} would have {amount}; {remedy}, or ask for valet's chart value webhook.{value} to be raised"
            );
            Err(Problem { field: field.into(), message })
        };
        if old.is_none() && rules > self.rules {
            refuse(
                "metadata.name",
                format!("{rules} rules, and its budget is {}", self.rules),
                "delete or merge some",
                "maxRulesPerNamespace",
            )
        } else if old.is_none_or(|old| new > old) && bytes > self.bytes {
            refuse(
                "spec",
                format!("{bytes} bytes of rules, and its budget is {}", self.bytes),
                "shorten some",
                "maxRuleBytesPerNamespace",
            )
        } else {
            Ok(())
        }
    }
}
