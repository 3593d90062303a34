//! Seeded pods, rules and node labels, as JSON, for this workspace's tests. Not part of valet's interface.
//!
//! Keys and values come from a small set, so that pods, rules and nodes often meet.

use rand::rngs::StdRng;
use rand::{Rng, RngCore, SeedableRng};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use valet_api::Labels;

use crate::catalog::Catalog;
use crate::k8s::{Classes, PREFERRED, REQUIRED};
use crate::validation::RuleKind;

/// The group that generated rules name, and that [`Generator::group`] describes.
pub const GROUP: &str = "pools";
/// The label that a namespace needs for the `FromNamespace` fields of generated rules.
pub const NAMESPACE_LABEL: &str = "tenant";
/// The node names in generated `matchFields`.
pub const NODES: [&str; 3] = ["node-0", "node-1", "node-2"];

/// The classes that generated rules and pods name: see [`classes`].
const PRIORITY_CLASSES: [&str; 2] = ["generated-low", "generated-high"];
const RUNTIME_CLASSES: [&str; 2] = ["generated-plain", "generated-sandbox"];

const KEYS: [&str; 4] = ["zone", "example.com/disk", "cores", "nag.assignments.kube-valet.io/pools"];
const ACCOUNTS: [&str; 2] = ["default", "batch"];
const IMAGES: [&str; 3] = ["example.com/app", "example.com/ml/train:1", "busybox:1"];
const ANNOTATIONS: [&str; 2] = ["example.com/note", "Plain"];
const VALUES: [&str; 4] = ["a", "b", "2", "8"];

/// The source of choices, and how many more lists may be long.
pub struct Generator(Box<dyn RngCore>, usize);

/// An object of those fields that are there.
fn object<const N: usize>(fields: [(&str, Option<Value>); N]) -> Value {
    fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect::<Map<_, _>>().into()
}

/// The PriorityClasses and RuntimeClasses that generated rules need.
pub fn classes() -> [Value; 4] {
    let class = |api: &str, kind: &str, name: &str, mut fields: Value| {
        (fields["apiVersion"], fields["kind"], fields["metadata"]) = (api.into(), kind.into(), json!({"name": name}));
        fields
    };
    let priority = |i: usize, fields| class("scheduling.k8s.io/v1", "PriorityClass", PRIORITY_CLASSES[i], fields);
    let runtime = |i: usize, fields| class("node.k8s.io/v1", "RuntimeClass", RUNTIME_CLASSES[i], fields);
    let scheduling = json!({"nodeSelector": {"owner": "a"}, "tolerations": [{"key": "sandbox", "operator": "Exists"}]});
    [
        priority(0, json!({"value": -5, "preemptionPolicy": "Never"})),
        priority(1, json!({"value": 5})),
        runtime(0, json!({"handler": "plain"})),
        runtime(1, json!({"handler": "sandbox", "scheduling": scheduling, "overhead": {"podFixed": {"cpu": "10m"}}})),
    ]
}

/// Tells the catalog that [`classes`] are all there are.
pub fn add_classes(catalog: &mut Catalog) {
    fn named<T: DeserializeOwned>(all: &[Value]) -> Classes<T> {
        let entry = |it: &Value| Some((it["metadata"]["name"].as_str()?.to_owned(), T::deserialize(it).ok()?));
        Classes::complete(all.iter().filter_map(entry))
    }
    (catalog.priority_classes, catalog.runtime_classes) = (named(&classes()[..2]), named(&classes()[2..]));
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self::from_rng(StdRng::seed_from_u64(seed))
    }

    pub fn from_rng(source: impl RngCore + 'static) -> Self {
        Self(Box::new(source), 0)
    }

    /// Lets this many of the coming lists be as long as a rule's may be, or just longer.
    pub fn allow_long_lists(&mut self, count: usize) {
        self.1 = count;
    }

    pub fn node_labels(&mut self) -> Labels {
        KEYS.iter().filter_map(|key| self.maybe(0.8, |g| (key.to_string(), g.pick(&VALUES).to_owned()))).collect()
    }

    /// A pod that the API server accepts, with no namespace.
    pub fn pod(&mut self, name: &str) -> Value {
        let mut spec = self.scheduling_fields(0.4, true);
        spec["containers"] = json!([{"name": "main", "image": self.pick(&IMAGES)}]);
        spec["serviceAccountName"] = self.pick(&ACCOUNTS).into();
        let owner = |g: &mut Self| {
            let kind = g.pick(&["ReplicaSet", "Workflow"]);
            json!([{"apiVersion": "example.com/v1", "kind": kind, "name": "owner", "uid": "1", "controller": true}])
        };
        let metadata = object([
            ("name", Some(name.into())),
            ("labels", Some(json!({"app": self.pick(&["web", "db"]), "rev": "1"}))),
            ("annotations", self.maybe(0.2, |g| json!({g.pick(&ANNOTATIONS): "own"}))),
            ("ownerReferences", self.maybe(0.5, owner)),
        ]);
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }

    /// The `spec` of a valid rule, which selects most generated pods.
    pub fn rule(&mut self, kind: RuleKind) -> Value {
        let scheduling = loop {
            let mut fields = self.scheduling_fields(0.3, false);
            let more = object([
                (
                    "nodeAntiAffinity",
                    self.maybe(0.25, |g| g.list(2, |g| json!({"key": g.pick(&KEYS), "values": g.values()}))),
                ),
                ("pools", self.maybe(0.3, |g| g.list(2, Self::pool))),
                ("split", self.maybe(0.15, Self::split)),
                (
                    "spreadOver",
                    self.maybe(
                        if fields["topologySpreadConstraints"].is_null() { 0.15 } else { 0.0 },
                        Self::spread_over,
                    ),
                ),
                ("annotations", self.maybe(0.1, |g| json!({g.pick(&ANNOTATIONS): g.pick(&VALUES)}))),
                ("runtimeClassName", self.maybe(0.08, |g| g.pick(&RUNTIME_CLASSES).into())),
                ("nodeSelectorFromNamespace", self.maybe(0.05, |_| json!({"owner": NAMESPACE_LABEL}))),
            ]);
            more.as_object().into_iter().flatten().for_each(|(name, value)| fields[name] = value.clone());
            if fields != json!({}) {
                fields["mergeStrategy"] = self.pick(&["Merge", "OverwriteAll", "IfUnset"]).into();
                break fields;
            }
        };
        object([
            ("targetLabels", self.maybe(0.2, |g| json!({"app": g.pick(&["web", "db"])}))),
            ("targetServiceAccounts", self.maybe(0.05, |g| json!([g.pick(&ACCOUNTS)]))),
            ("targetImages", self.maybe(0.05, |g| g.list(2, Self::image_pattern))),
            ("enforced", self.maybe(0.2, |_| json!(kind == RuleKind::Cluster))),
            ("priority", self.maybe(0.5, |g| g.0.random_range(-2..3).into())),
            ("action", self.maybe(0.05, |_| "Audit".into())),
            ("onConflict", self.maybe(0.05, |_| "Deny".into())),
            ("scheduling", Some(scheduling)),
        ])
    }

    /// Labels for a pod or a namespace, from among those that [`Self::selectors`] asks for.
    pub fn labels(&mut self) -> Labels {
        self.node_labels()
    }

    /// Some of a rule's selectors, of every form.
    pub fn selectors(&mut self, kind: RuleKind) -> Value {
        let selector = |g: &mut Self| {
            let expression = |g: &mut Self| {
                let operator = g.pick(&["In", "In", "NotIn", "Exists", "DoesNotExist"]);
                let values = operator.ends_with("In").then(|| g.values());
                object([("key", Some(g.pick(&KEYS).into())), ("operator", Some(operator.into())), ("values", values)])
            };
            object([
                ("matchLabels", g.maybe(0.2, |g| json!({g.pick(&KEYS): g.pick(&VALUES)}))),
                ("matchExpressions", g.maybe(0.8, |g| g.list(2, expression))),
            ])
        };
        object([
            ("targetLabels", self.maybe(0.2, |g| json!({g.pick(&KEYS): g.pick(&VALUES)}))),
            ("targetSelector", self.maybe(0.5, selector)),
            ("namespaceSelector", self.maybe(if kind == RuleKind::Cluster { 0.5 } else { 0.0 }, selector)),
            ("targetOwnerKinds", self.maybe(0.3, |g| g.list(2, |g| g.pick(&["None", "Job", "ReplicaSet"]).into()))),
            ("targetServiceAccounts", self.maybe(0.2, |g| g.list(2, |g| g.pick(&ACCOUNTS).into()))),
            ("targetImages", self.maybe(0.2, |g| g.list(2, Self::image_pattern))),
        ])
    }

    fn image_pattern(&mut self) -> Value {
        self.pick(&["example.com/*", "example.com/ml/*", "example.com/app", "*:1", "busybox:*", "exam*/*a*"]).into()
    }

    fn spread_over(&mut self) -> Value {
        json!([object([
            ("topologyKey", Some(self.pick(&["zone", "kubernetes.io/hostname"]).into())),
            ("maxSkew", self.maybe(0.3, |_| 2.into())),
            ("whenUnsatisfiable", self.maybe(0.5, |g| g.pick(&["DoNotSchedule", "ScheduleAnyway"]).into())),
        ])])
    }

    /// A rule with one of its values changed, dropped or repeated: often invalid, often only just.
    pub fn doubtful_rule(&mut self, kind: RuleKind) -> Value {
        let mut rule = self.rule(kind);
        let mut place = &mut rule["scheduling"];
        for depth in 0.. {
            let count = place.as_object().map(Map::len).or(place.as_array().map(Vec::len)).unwrap_or(0);
            if count == 0 || (depth > 0 && self.0.random_bool(0.15)) {
                break;
            }
            let i = self.0.random_range(0..count);
            place = match place.as_object().and_then(|fields| fields.keys().nth(i).cloned()) {
                Some(name) => &mut place[name],
                None => &mut place[i],
            };
        }
        let long = "x".repeat(self.pick(&[63, 64]));
        let words =
            ["", "-1", "+1", "07", "1.5", "a b", "A", "a/b", "a/b/c", "x_y.z", "é", "app", "rev", "zone", &long];
        let choices = ["Exists", "Equal", "In", "Gt", "DoesNotExist", "NoExecute", "NoSchedule", "ScheduleAnyway"];
        *place = match (place.take(), self.0.random_range(0..6)) {
            (_, 0) => Value::Null,
            (Value::String(_), 1 | 2) => self.pick(&choices).into(),
            (Value::String(_), _) => self.pick(&words).into(),
            (Value::Number(_), _) => self.pick(&[-1, 0, 1, 100, 101, i64::from(i32::MAX), 1 << 31]).into(),
            (Value::Array(entries), 1..=3) => entries.iter().chain(&entries).cloned().collect(),
            (Value::Array(_), _) => json!([]),
            _ => json!({}),
        };
        rule
    }

    /// The `spec` of [`GROUP`].
    pub fn group(&mut self) -> Value {
        let access = ["Open", "Open", "Audit", "Exclusive"];
        json!({"assignments": VALUES.map(|name| json!({"name": name, "access": self.pick(&access)}))})
    }

    /// A required node affinity's `nodeSelectorTerms`.
    pub fn terms(&mut self, may_be_empty: bool) -> Value {
        self.list(3, |g| if may_be_empty && g.0.random_bool(0.1) { json!({}) } else { g.term() })
    }

    fn scheduling_fields(&mut self, chance: f64, of_pod: bool) -> Value {
        let node_affinity = object([
            (REQUIRED, self.maybe(chance * 1.5, |g| json!({"nodeSelectorTerms": g.terms(of_pod)}))),
            (
                PREFERRED,
                self.maybe(chance / 2.0, |g| {
                    g.list(2, |g| json!({"weight": g.pick(&[1, 100]), "preference": g.term()}))
                }),
            ),
        ]);
        let unless_empty = |value: Value| Some(value).filter(|value| *value != json!({}));
        let affinity = object([
            ("nodeAffinity", unless_empty(node_affinity)),
            ("podAffinity", self.maybe(chance / 3.0, Self::pod_affinity)),
            ("podAntiAffinity", self.maybe(chance / 3.0, Self::pod_affinity)),
        ]);
        object([
            ("nodeSelector", self.maybe(chance, |g| json!({g.pick(&KEYS): g.pick(&VALUES)}))),
            ("affinity", unless_empty(affinity)),
            ("tolerations", self.maybe(chance, |g| g.list(3, Self::toleration))),
            ("topologySpreadConstraints", self.maybe(chance / 2.0, Self::spread)),
            ("priorityClassName", self.maybe(chance / 3.0, |g| g.pick(&PRIORITY_CLASSES).into())),
            ("schedulerName", self.maybe(chance / 3.0, |g| g.pick(&["default-scheduler", "other", "third"]).into())),
        ])
    }

    fn split(&mut self) -> Value {
        let subset = |number: usize| {
            let pool = self.maybe(0.3, |g| json!({"group": GROUP, "assignments": [g.pick(&VALUES)]}));
            object([
                ("name", Some(format!("subset-{number}").into())),
                ("nodeSelector", pool.is_none().then(|| json!({self.pick(&KEYS): self.pick(&VALUES)}))),
                ("pool", pool),
                ("tolerations", self.maybe(0.3, |g| g.list(2, Self::toleration))),
                ("weight", self.maybe(0.8, |g| g.pick(&[0, 1, 70]).into())),
            ])
        };
        json!({"subsets": Vec::from_iter((0..3).map(subset))})
    }

    fn term(&mut self) -> Value {
        let by_name = |g: &mut Self| json!([{"key": "metadata.name", "operator": g.pick(&["In", "NotIn"]), "values": [g.pick(&NODES)]}]);
        let fields = self.maybe(0.15, by_name);
        let expressions = self.maybe(if fields.is_some() { 0.5 } else { 1.0 }, |g| g.list(2, Self::requirement));
        object([("matchExpressions", expressions), ("matchFields", fields)])
    }

    fn requirement(&mut self) -> Value {
        let operator = self.pick(&["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
        let values = match operator {
            "In" | "NotIn" => Some(self.values()),
            "Gt" | "Lt" => Some(json!([self.pick(&["0", "2", "3", "8", "9"])])),
            _ => None,
        };
        object([("key", Some(self.pick(&KEYS).into())), ("operator", Some(operator.into())), ("values", values)])
    }

    fn values(&mut self) -> Value {
        if !self.is_long() {
            return (0..self.0.random_range(1..=3)).map(|_| self.pick(&VALUES)).collect();
        }
        let (first, count) = (self.pick(&[0, 5, 500, 2000]), self.pick(&[9, 65, 300, 1023, 1024]));
        (first..first + count).map(|number| number.to_string()).chain([self.pick(&VALUES).into()]).collect()
    }

    fn pod_affinity(&mut self) -> Value {
        let selector = self.label_selector();
        let term = object([
            ("labelSelector", Some(selector)),
            ("topologyKey", Some(self.pick(&["zone", "kubernetes.io/hostname"]).into())),
            ("namespaces", self.maybe(0.2, |_| json!(["default"]))),
            ("namespaceSelector", self.maybe(0.2, Self::label_selector)),
            ("matchLabelKeys", self.maybe(0.15, |_| json!(["rev"]))),
            ("mismatchLabelKeys", self.maybe(0.1, |_| json!(["team"]))),
        ]);
        match self.0.random_bool(0.5) {
            true => json!({REQUIRED: [term]}),
            false => json!({PREFERRED: [{"weight": self.pick(&[1, 50]), "podAffinityTerm": term}]}),
        }
    }

    fn label_selector(&mut self) -> Value {
        match self.0.random_range(0..3) {
            0 => json!({}),
            1 => json!({"matchLabels": {"app": self.pick(&["web", "db"])}}),
            _ => {
                json!({"matchExpressions": [{"key": "app", "operator": self.pick(&["In", "NotIn"]), "values": ["web"]}]})
            }
        }
    }

    fn toleration(&mut self) -> Value {
        let key = self.pick(&["", "gpu", "node.kubernetes.io/not-ready", KEYS[3]]);
        let operator = if key.is_empty() { "Exists" } else { self.pick(&["", "Equal", "Exists"]) };
        let effect = self.pick(&["", "NoSchedule", "PreferNoSchedule", "NoExecute", "NoExecute"]);
        let text = |text: &str| (!text.is_empty()).then(|| text.into());
        object([
            ("key", text(key)),
            ("operator", text(operator)),
            ("value", text(if operator == "Exists" { "" } else { self.pick(&["", "a", "b"]) })),
            ("effect", text(effect)),
            (
                "tolerationSeconds",
                self.maybe(if effect == "NoExecute" { 0.6 } else { 0.0 }, |g| g.pick(&[0, 60]).into()),
            ),
        ])
    }

    fn spread(&mut self) -> Value {
        let keys = self.pick(&[&["zone"][..], &["kubernetes.io/hostname"], &["kubernetes.io/hostname", "zone"]]);
        let constraint = |key: &&str| {
            let mode = self.pick(&["DoNotSchedule", "ScheduleAnyway"]);
            object([
                ("maxSkew", Some(self.pick(&[1, 2]).into())),
                ("topologyKey", Some((*key).into())),
                ("whenUnsatisfiable", Some(mode.into())),
                ("labelSelector", Some(self.label_selector())),
                ("minDomains", self.maybe(if mode == "DoNotSchedule" { 0.3 } else { 0.0 }, |_| 2.into())),
                ("nodeTaintsPolicy", self.maybe(0.2, |_| "Honor".into())),
                ("matchLabelKeys", self.maybe(0.15, |_| json!(["rev"]))),
            ])
        };
        keys.iter().map(constraint).collect()
    }

    fn pool(&mut self) -> Value {
        let placement = self.pick(&["Require", "Require", "Prefer", "Allow", "Avoid", "Forbid"]);
        let mut pool = json!({"group": GROUP, "placement": placement});
        match self.0.random_range(0..6) {
            0 => {}
            1 => pool["assignmentFromNamespaceLabel"] = NAMESPACE_LABEL.into(),
            _ => pool["assignments"] = self.values(),
        }
        pool
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())]
    }

    fn maybe<T>(&mut self, chance: f64, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.0.random_bool(chance).then(|| make(self))
    }

    fn list(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> Value) -> Value {
        let length = if self.is_long() { self.pick(&[9, 17, 64, 65, 300]) } else { self.0.random_range(1..=most) };
        (0..length).map(|_| make(self)).collect()
    }

    fn is_long(&mut self) -> bool {
        let is_long = self.1 > 0 && self.0.random_bool(0.2);
        self.1 -= usize::from(is_long);
        is_long
    }
}
