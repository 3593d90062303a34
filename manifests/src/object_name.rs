//! An object on the command line, as `KIND/NAME`.

/// Each kind, with its short name.
const KINDS: [(&str, &str); 11] = [
    ("Pod", "po"),
    ("Deployment", "deploy"),
    ("ReplicaSet", "rs"),
    ("ReplicationController", "rc"),
    ("StatefulSet", "sts"),
    ("DaemonSet", "ds"),
    ("Job", "job"),
    ("CronJob", "cj"),
    ("NodeAssignmentGroup", "nag"),
    ("PodAssignmentRule", "par"),
    ("ClusterPodAssignmentRule", "cpar"),
];

#[derive(Clone, Debug)]
pub struct ObjectName {
    /// As in a manifest if it is a known one, and otherwise as it was typed.
    pub kind: String,
    pub name: String,
}

impl ObjectName {
    /// Takes the kind in any of kubectl's spellings: `deploy`, `deployments`, `deployment.apps`.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let parts = text.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty());
        let (kind, name) = parts.ok_or("write it as KIND/NAME")?;
        let kind = kind.split_once('.').map_or(kind, |(kind, _)| kind);
        let known = KINDS.iter().find(|(long, short)| is_spelling_of(kind, long) || is_spelling_of(kind, short));
        Ok(Self { kind: known.map_or(kind, |(long, _)| long).to_owned(), name: name.to_owned() })
    }

    pub fn is(&self, kind: &str, name: &str) -> bool {
        self.name == name && is_spelling_of(&self.kind, kind)
    }
}

impl std::fmt::Display for ObjectName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}

fn is_spelling_of(typed: &str, kind: &str) -> bool {
    [Some(typed), typed.strip_suffix('s')].into_iter().flatten().any(|word| word.eq_ignore_ascii_case(kind))
}
