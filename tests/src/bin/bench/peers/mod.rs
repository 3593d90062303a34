//! valet and its peers, set up to make the same change to the same pod.
//!
//! They share an API server, and so its heap and its luck, and each has a namespace. Only the policy for each rule has
//! an API server of its own, because every request there pays for matching all of them.

mod opa;
mod policy;

use std::net::TcpStream;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use valet_tests::{Cluster, Options, Program, binary, cluster_rule, namespace};

use crate::cases::objects;

const TERMS: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Nothing,
    Skipped,
    SkippedByPolicy,
    NoPatch,
    Unmatched,
    Appending,
    Floor,
    Valet,
    Other,
    Policies,
    PolicyWithMap,
    OpaScanning,
    OpaKeyed,
}

use Kind::*;

const KINDS: [Kind; 13] = [
    Nothing,
    Skipped,
    SkippedByPolicy,
    NoPatch,
    Unmatched,
    Appending,
    Floor,
    Valet,
    Other,
    Policies,
    PolicyWithMap,
    OpaScanning,
    OpaKeyed,
];

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Nothing => "no mutation",
            Skipped => "valet, skipped by objectSelector",
            SkippedByPolicy => "one policy, skipped by objectSelector",
            NoPatch => "webhook with no patch",
            Unmatched => "valet, no rule matches",
            Appending => "fixed patch: two appends",
            Floor => "floor: valet's patch, fixed",
            Valet => "valet",
            Other => "the other build",
            Policies => "a policy for each rule",
            PolicyWithMap => "one policy with a map",
            OpaScanning => "OPA, scanning",
            OpaKeyed => "OPA, keyed",
        }
    }

    pub fn mutates(self) -> bool {
        !matches!(self, Nothing | Skipped | SkippedByPolicy | NoPatch | Unmatched)
    }

    fn namespace(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub struct Contender<'a> {
    pub kind: Kind,
    pub cluster: &'a Cluster,
    pub webhook: Option<Program>,
    path: String,
    pod: String,
}

impl<'a> Contender<'a> {
    fn new(kind: Kind, cluster: &'a Cluster, webhook: Option<Program>, rules: usize) -> Self {
        // The last rule matches, so that a pod also shows whether all have been loaded.
        let (team, _) = objects::team(rules - usize::from(kind != Unmatched));
        let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", kind.namespace());
        Self { kind, cluster, webhook, path, pod: objects::pod(&team, 1).to_string() }
    }

    pub fn create(&self) -> anyhow::Result<String> {
        let reply = self.cluster.endpoint().post(&self.path, self.pod.clone())?;
        anyhow::ensure!(reply.code == 201, "{}: {}", self.kind.title(), reply.body);
        Ok(reply.body)
    }

    pub fn admitted(&self) -> anyhow::Result<Value> {
        Ok(serde_json::from_str(&self.create()?)?)
    }
}

pub struct Field {
    pub cluster: Cluster,
    /// Another build of the webhook.
    pub other: Option<Program>,
    crowded: Cluster,
    /// The chart's entry for pods, which every webhook gets.
    registration: Value,
    rules: usize,
}

impl Field {
    pub fn start(other: Option<&Path>) -> Self {
        let options = Options::new().without_controller().api_server_args(&policy::API_SERVER_ARGS);
        let cluster = options.clone().without_validate().cert_files().webhooks(0).start();
        let crowded = options.without_webhook().start();
        cluster.create_all(KINDS.map(|kind| namespace(&kind.namespace(), &[])));
        crowded.create(namespace(&Policies.namespace(), &[]));

        // Through a Service the API server speaks HTTP/1.1, as in a real cluster. To a loopback URL it would not.
        cluster.create(json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": "bench"},
            "spec": {"type": "ExternalName", "externalName": "localhost"},
        }));
        let identity = cluster.authority().issue(&["bench.default.svc", "127.0.0.1"]);
        let (cert, key) = cluster.cert_files();
        std::fs::write(cert, identity.cert).and_then(|()| std::fs::write(key, identity.key)).expect("writable files");
        cluster.spawn_webhook(&[]).wait_ready();
        let other = other.map(|program| cluster.spawn_webhook_from(program.into(), &[]));
        other.iter().for_each(Program::wait_ready);
        let registration = cluster.get("MutatingWebhookConfiguration", "valet")["webhooks"][0].take();
        cluster.delete("MutatingWebhookConfiguration", "valet");
        Self { cluster, other, crowded, registration, rules: 0 }
    }

    /// Gives valet more rules, and waits until it has them.
    pub fn grow_to(&mut self, rules: usize) {
        self.cluster.create_all((self.rules..rules).map(|i| cluster_rule(&objects::team(i).0, objects::rule(i))));
        self.rules = rules;
        let loaded = || self.cluster.webhook().metric("valet_webhook_objects", &[("state", "valid")]);
        self.cluster.eventually("valet has every rule", || loaded() == Some(rules as f64));
    }

    /// Gives the peers as many rules as valet has, and waits until they follow them.
    pub fn contenders(&self) -> Vec<Contender<'_>> {
        policy::one_for_each(&self.crowded, &Policies.namespace(), self.rules);
        policy::with_map(&self.cluster, &PolicyWithMap.namespace(), self.rules);
        policy::skipping(&self.cluster, &SkippedByPolicy.namespace(), other_teams(self.rules));
        let kinds = KINDS.into_iter().filter(|kind| self.other.is_some() || *kind != Other);
        let contenders = Vec::from_iter(kinds.map(|kind| {
            let webhook = match kind {
                Nothing | SkippedByPolicy | Policies | PolicyWithMap => None,
                Valet | Skipped | Unmatched => Some(self.cluster.webhook()),
                Other => self.other.clone(),
                NoPatch => Some(self.fixed_answer(None)),
                Appending => Some(self.appending()),
                Floor => Some(self.floor()),
                OpaScanning => Some(opa::start(&self.cluster, opa::Form::Scanning, self.rules)),
                OpaKeyed => Some(opa::start(&self.cluster, opa::Form::Keyed, self.rules)),
            };
            Contender::new(kind, if kind == Policies { &self.crowded } else { &self.cluster }, webhook, self.rules)
        }));
        self.cluster.apply(json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "bench"}, "webhooks": Vec::from_iter(contenders.iter().filter_map(|it| self.entry(it))),
        }));
        let (_, forbidden) = objects::team(self.rules - 1);
        for contender in &contenders {
            contender.cluster.eventually(&format!("{} is in force", contender.kind.title()), || {
                let pod = contender.create()?;
                anyhow::ensure!(pod.contains(&forbidden) == contender.kind.mutates(), "it gave {pod}");
                Ok(())
            });
        }
        contenders
    }

    fn entry(&self, contender: &Contender) -> Option<Value> {
        let (port, name) = (contender.webhook.as_ref()?.port(), contender.kind.namespace());
        let path = if matches!(contender.kind, OpaScanning | OpaKeyed) { "/" } else { "/mutate" };
        let mut entry = self.registration.clone();
        entry["name"] = format!("{name}.bench.test").into();
        entry["namespaceSelector"]["matchLabels"] = json!({"kubernetes.io/metadata.name": name});
        if contender.kind == Skipped {
            entry["objectSelector"] = other_teams(self.rules);
        }
        entry["clientConfig"] = json!({
            "service": {"namespace": "default", "name": "bench", "port": port, "path": path},
            "caBundle": entry["clientConfig"]["caBundle"],
        });
        Some(entry)
    }

    /// What the API server sends for the pod that the last rule matches.
    pub fn review(&self) -> Value {
        let pod = Contender::new(Nothing, &self.cluster, None, self.rules).admitted().expect("an admitted pod");
        let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
        let resource = json!({"group": "", "version": "v1", "resource": "pods"});
        json!({
            "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
            "request": {
                "uid": "5f0c4a1e-8d0b-4c57-a3a1-2f6f7d9b1c33", "operation": "CREATE", "namespace": Valet.namespace(),
                "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
                "userInfo": {"username": "admin", "groups": ["system:masters", "system:authenticated"]},
                "object": pod, "oldObject": null, "dryRun": true,
            },
        })
    }

    /// Answers with the patch that valet gives now.
    pub fn floor(&self) -> Program {
        let reply = self.cluster.webhook().https().post("/mutate", self.review().to_string()).expect("an answer");
        let answer: Value = serde_json::from_str(&reply.body).expect("a review");
        self.fixed_answer(Some(answer["response"]["patch"].as_str().expect("a patch")))
    }

    /// The peers' patch, which shows what the shape of valet's and its annotations cost the API server.
    fn appending(&self) -> Program {
        let (_, forbidden) = objects::team(self.rules - 1);
        let value = json!({"key": objects::INSTANCE_TYPE, "operator": "NotIn", "values": [forbidden]});
        let append = |term| json!({"op": "add", "path": format!("{TERMS}/{term}/matchExpressions/-"), "value": value});
        self.fixed_answer(Some(&BASE64_STANDARD.encode(json!([append(0), append(1)]).to_string())))
    }

    fn fixed_answer(&self, patch: Option<&str>) -> Program {
        let (port, (cert, key)) = (self.cluster.sandbox().port(), self.cluster.cert_files());
        let mut args = vec![port.to_string(), cert.display().to_string(), key.display().to_string()];
        args.extend(patch.map(str::to_owned));
        listening(Program::start(self.cluster.sandbox(), "floor", binary("bench-floor"), args, None, Some(port)))
    }
}

/// Lists as many teams as there are rules, and not the pod's.
fn other_teams(rules: usize) -> Value {
    let teams = Vec::from_iter((rules..2 * rules).map(|i| objects::team(i).0));
    json!({"matchExpressions": [{"key": "team", "operator": "In", "values": teams}]})
}

fn listening(program: Program) -> Program {
    program.wait_until("listens", || TcpStream::connect(("127.0.0.1", program.port())));
    program
}
