//! The three kinds that the webhook watches.

#[derive(Clone, Copy)]
pub(crate) enum WatchedKind {
    ClusterRule,
    Rule,
    Group,
}

impl WatchedKind {
    /// The name that kubectl accepts for the kind, which metrics and logs use too.
    pub(crate) fn short_name(self) -> &'static str {
        match self {
            Self::ClusterRule => "cpar",
            Self::Rule => "par",
            Self::Group => "nag",
        }
    }
}
