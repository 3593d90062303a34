//! A rule's split, compiled.

use std::fmt;

use jiff::SignedDuration;
use valet_api::{Labels, v1alpha1};

use crate::k8s::Toleration;

const RETRY_SECONDS: u32 = 600;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Split {
    pub subsets: Vec<Subset>,
    pub fallback: Option<SignedDuration>,
    pub retry: SignedDuration,
}

/// Its pool, if it has one, is among those of the rule.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Subset {
    pub name: String,
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    pub weight: u32,
    pub min: usize,
    pub max: usize,
}

impl Split {
    pub(super) fn new(split: &v1alpha1::Split) -> serde_json::Result<Self> {
        let subset = |it: &v1alpha1::Subset| {
            Ok(Subset {
                name: it.name.clone(),
                node_selector: it.node_selector.clone(),
                tolerations: serde_json::from_value(serde_json::to_value(&it.tolerations)?)?,
                weight: it.weight.unwrap_or(0),
                min: it.min.unwrap_or(0) as usize,
                max: it.max.map_or(usize::MAX, |max| max as usize),
            })
        };
        let duration = |seconds: u32| SignedDuration::from_secs(seconds.into());
        Ok(Self {
            subsets: split.subsets.iter().map(subset).collect::<serde_json::Result<_>>()?,
            fallback: split.fallback_seconds.map(duration),
            retry: duration(split.retry_seconds.unwrap_or(RETRY_SECONDS)),
        })
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.subsets.iter().position(|subset| subset.name == name)
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, Subset { name, weight, min, max, .. }) in self.subsets.iter().enumerate() {
            write!(f, "{}{name} (weight {weight}", if at == 0 { "" } else { ", " })?;
            if *min > 0 {
                write!(f, ", min {min}")?;
            }
            if *max < usize::MAX {
                write!(f, ", max {max}")?;
            }
            f.write_str(")")?;
        }
        Ok(())
    }
}
