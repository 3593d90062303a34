//! Pod creation through the API server, with each contender in turn.

use std::time::{Duration, Instant};

use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::Value;

use crate::peers::{Contender, Kind};
use crate::process::{cpu, memory};
use crate::report::{Targets, millis, percentile, table};

/// Pods in one turn. Turns are short, so that drift and the API server's garbage collection fall on all alike.
const TURN: usize = 5;

#[derive(Clone, Default)]
struct Samples {
    millis: Vec<f64>,
    api_server: Duration,
    webhook: Duration,
}

/// Times in milliseconds, for one pod.
struct Figures {
    p50: f64,
    p99: f64,
    cpu: f64,
    own_cpu: f64,
    own_memory: Option<f64>,
}

pub fn run(contenders: &[Contender], rules: usize, effort: usize, targets: &mut Targets) -> anyhow::Result<()> {
    check_equivalence(contenders)?;
    race(contenders, effort)?;
    let figures = race(contenders, 28 * effort)?;
    check_equivalence(contenders)?;

    let of = |kind| &figures[position(contenders, kind)];
    let added = |kind| of(kind).p50 - of(Kind::Nothing).p50;
    let rows = contenders.iter().zip(&figures).map(|(contender, Figures { p50, p99, cpu, own_cpu, own_memory })| {
        let own = own_memory.map_or(" | ".to_owned(), |memory| format!("{own_cpu:.3} | {memory:.1}"));
        let api_server = memory(contender.cluster.api_server());
        let (name, added) = (contender.kind.title(), added(contender.kind));
        format!("{name} | {p50:.2} | {p99:.2} | {added:.2} | {cpu:.2} | {own} | {api_server:.0}")
    });
    let header =
        "Contender | p50, ms | p99, ms | Added, ms | CPU, ms | Webhook's CPU, ms | Webhook, MiB | API server, MiB";
    let size = if rules == 1 { "1 rule".to_owned() } else { format!("{rules} rules") };
    table(&format!("Creating a pod, {size}"), header, rows);

    let mut ratio = |what: &str, figure, limit| targets.at_most(&format!("{size}: {what}"), figure, limit, "×");
    let (valet, floor, unmatched, no_patch) =
        (of(Kind::Valet), of(Kind::Floor), of(Kind::Unmatched), of(Kind::NoPatch));
    ratio("p50 against the floor", valet.p50 / floor.p50, 1.1);
    ratio("p99 against the floor", valet.p99 / floor.p99, 1.25);
    ratio("p50 with no match, against no patch", unmatched.p50 / no_patch.p50, 1.1);
    ratio("p99 with no match, against no patch", unmatched.p99 / no_patch.p99, 1.1);
    ratio("p50 of a skipped pod, against no mutation", of(Kind::Skipped).p50 / of(Kind::Nothing).p50, 1.02);
    if rules >= 100 {
        let limit = if rules >= 1000 { 0.25 } else { 1.0 };
        ratio("added delay against a policy for each rule", added(Kind::Valet) / added(Kind::Policies), limit);
    }
    let opa = added(Kind::OpaKeyed).min(added(Kind::OpaScanning));
    ratio("added delay against OPA at its best", added(Kind::Valet) / opa, 1.0);
    if let Some(memory) = valet.own_memory.filter(|_| rules == 1000) {
        targets.at_most(&format!("{size}: the webhook's memory"), memory, 20.0, " MiB");
    }
    Ok(())
}

fn position(contenders: &[Contender], kind: Kind) -> usize {
    contenders.iter().position(|contender| contender.kind == kind).expect("a contender of each kind")
}

fn race(contenders: &[Contender], rounds: usize) -> anyhow::Result<Vec<Figures>> {
    let mut samples = vec![Samples::default(); contenders.len()];
    let mut order = Vec::from_iter(0..contenders.len());
    let mut random = StdRng::seed_from_u64(0);
    for _ in 0..rounds {
        order.shuffle(&mut random);
        for &at in &order {
            take_turn(&contenders[at], &mut samples[at])?;
        }
    }
    let each = |time| millis(time) / (rounds * TURN) as f64;
    let figures = contenders.iter().zip(samples).map(|(contender, samples)| Figures {
        p50: percentile(samples.millis.clone(), 50),
        p99: percentile(samples.millis, 99),
        cpu: each(samples.api_server + samples.webhook),
        own_cpu: each(samples.webhook),
        own_memory: contender.webhook.as_ref().map(memory),
    });
    Ok(figures.collect())
}

fn take_turn(contender: &Contender, samples: &mut Samples) -> anyhow::Result<()> {
    let clocks = || (cpu(contender.cluster.api_server()), contender.webhook.as_ref().map(cpu).unwrap_or_default());
    let before = clocks();
    for _ in 0..TURN {
        let start = Instant::now();
        contender.create()?;
        samples.millis.push(millis(start.elapsed()));
    }
    let after = clocks();
    // A thread that ends takes its count with it.
    samples.api_server += after.0.saturating_sub(before.0);
    samples.webhook += after.1.saturating_sub(before.1);
    Ok(())
}

/// All that mutate must give valet's spec, and the floor its annotations too. The peers are spared those.
fn check_equivalence(contenders: &[Contender]) -> anyhow::Result<()> {
    let pods = contenders.iter().map(Contender::admitted).collect::<anyhow::Result<Vec<Value>>>()?;
    let of = |kind| &pods[position(contenders, kind)];
    let (untouched, mutated) = (of(Kind::Nothing), of(Kind::Valet));
    anyhow::ensure!(untouched["spec"] != mutated["spec"], "valet did not change the pod");
    for (contender, pod) in contenders.iter().zip(&pods) {
        let expected = if contender.kind.mutates() { &mutated["spec"] } else { &untouched["spec"] };
        anyhow::ensure!(pod["spec"] == *expected, "{} gave {}, not {expected}", contender.kind.title(), pod["spec"]);
    }
    let annotations = |kind| &of(kind)["metadata"]["annotations"];
    anyhow::ensure!(annotations(Kind::Floor) == annotations(Kind::Valet), "the floor's patch is not valet's");
    Ok(())
}
