//! A rule's split, compiled.

use std::fmt;

use jiff::SignedDuration;
use valet_api::{Labels, v1alpha1};

use crate::k8s::Toleration;
use crate::text::quoted;

const RETRY_SECONDS: u32 = 600;
const MAX_WEIGHTS_BYTES: usize = 2048;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Split {
    pub subsets: Vec<Subset>,
    pub fallback: Option<SignedDuration>,
    pub retry: SignedDuration,
    pub is_tunable: bool,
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

/// Why a pod's weights do not count. The texts are quoted.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum WeightsError {
    #[error("the split does not have tunable: true")]
    NotTunable,
    #[error("it is longer than {MAX_WEIGHTS_BYTES} bytes")]
    TooLong,
    #[error("{0} is not a subset's name, = and a whole number")]
    Malformed(String),
    #[error("the split has no subset {0}")]
    NoSuchSubset(String),
    #[error("it names {0} twice")]
    Twice(String),
    #[error("every weight would be 0")]
    AllZero,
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
            is_tunable: split.tunable == Some(true),
        })
    }

    /// With the weights that a pod's annotation gives. A subset that it does not name keeps its own.
    pub fn tuned(&self, weights: &str) -> Result<Self, WeightsError> {
        if !self.is_tunable {
            return Err(WeightsError::NotTunable);
        }
        if weights.len() > MAX_WEIGHTS_BYTES {
            return Err(WeightsError::TooLong);
        }
        let (mut tuned, mut named) = (self.clone(), Vec::new());
        for entry in weights.split(',').map(str::trim) {
            let malformed = || WeightsError::Malformed(quoted(entry).to_string());
            let (name, weight) = entry.split_once('=').ok_or_else(malformed)?;
            let name = name.trim();
            let subset = self.position(name).ok_or_else(|| WeightsError::NoSuchSubset(quoted(name).to_string()))?;
            if named.contains(&subset) {
                return Err(WeightsError::Twice(quoted(name).to_string()));
            }
            named.push(subset);
            tuned.subsets[subset].weight = weight.trim().parse().map_err(|_| malformed())?;
        }
        if tuned.subsets.iter().all(|subset| subset.weight == 0) { Err(WeightsError::AllZero) } else { Ok(tuned) }
    }

    /// In words, what it guarantees and a split that overrides it does not.
    pub fn dropped_by(&self, winner: &Self) -> Vec<String> {
        let mut dropped = Vec::new();
        if let Some(wait) = self.fallback.filter(|_| winner.fallback.is_none()) {
            dropped.push(format!("fallbackSeconds: {}", wait.as_secs()));
        }
        for own in &self.subsets {
            let has_its_nodes = |other: &&Subset| match own.node_selector.is_empty() {
                true => other.name == own.name,
                false => other.node_selector == own.node_selector,
            };
            let (min, max) = winner.subsets.iter().find(has_its_nodes).map_or((0, 0), |other| (other.min, other.max));
            dropped.extend((min < own.min).then(|| format!("min: {} of {}", own.min, own.name)));
            dropped.extend((max > own.max).then(|| format!("max: {} of {}", own.max, own.name)));
        }
        dropped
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
