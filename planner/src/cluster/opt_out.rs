//! The marks by which a pod asks not to be evicted, in valet's words and in those of other tools.

use jiff::{SignedDuration, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum OptOut {
    #[default]
    No,
    /// Until it has run for so long.
    For(SignedDuration),
    Always,
}

impl OptOut {
    /// From the value of `karpenter.sh/do-not-disrupt`. One that cannot be read is taken for a wish to stay.
    pub fn of_karpenter(value: Option<&str>) -> Self {
        match value {
            None | Some("false") => Self::No,
            Some(value) => value.parse().ok().filter(SignedDuration::is_positive).map_or(Self::Always, Self::For),
        }
    }

    /// `started` is `None` for a pod that has yet to.
    pub fn holds(self, started: Option<Timestamp>, now: Timestamp) -> bool {
        match self {
            Self::No => false,
            Self::For(duration) => started.is_none_or(|started| now.duration_since(started) < duration),
            Self::Always => true,
        }
    }
}
