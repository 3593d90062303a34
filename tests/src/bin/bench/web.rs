//! The page on a large cluster: memory, and each path's time and size while pods change.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use valet_tests::{Cluster, Etcd, Options, Program, cluster_rule, group};

use crate::cases::objects;
use crate::population::{self, Size, node_name, pod_path};
use crate::process::{cpu, memory};
use crate::report::{Targets, millis, percentile, table};
use crate::wait::until;

const PENDING: usize = 200;
const SAMPLES: usize = 20;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    size: Size,
    /// Save each page in this folder
    #[arg(long)]
    save: Option<PathBuf>,
}

fn pools(batch: u32) -> Value {
    let assignments = json!([{"name": "batch", "percentDesired": batch}, {"name": "db", "percentDesired": 5}]);
    group("work", json!({"assignments": assignments, "defaultAssignment": {"name": "rest"}}))
}

pub fn run(flags: &Flags, targets: &mut Targets) -> anyhow::Result<()> {
    let (nodes, pods) = flags.size.counts();
    let options = Options::new().without_webhook().without_controller().values(json!({"web": {"enabled": true}}));
    let cluster = options.api_server_args(&population::STORAGE).start();
    let etcd = Etcd::of(&cluster)?;
    populate(&cluster, &etcd, nodes, pods)?;

    eprintln!("Starting valet-web");
    let (began, web) = (Instant::now(), cluster.spawn_web());
    until("the first snapshot", || web.admin().get("/readyz").is_ok_and(|reply| reply.code == 200));
    let phase = |name: &str, began: Instant| {
        let (took, cpu, peak) = (began.elapsed().as_secs_f64(), cpu(&web).as_secs_f64(), web.peak_memory_mib());
        eprintln!("  {name}: {took:.1} s, peak {peak:.1} MiB");
        format!("{name} | {took:.1} | {cpu:.1} | {:.1} | {peak:.1}", memory(&web))
    };
    let mut phases = vec![phase("start, and list everything", began)];

    let bearer = format!("Bearer {}", cluster.token_of(valet_tests::NAMESPACE, "valet-web"));
    let (began, is_done) = (Instant::now(), AtomicBool::new(false));
    let pages = std::thread::scope(|scope| {
        scope.spawn(|| {
            for i in (0..pods).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                cluster.patch_status("Pod", &pod_path(pods - 1 - i), json!({"phase": "Succeeded"}));
                sleep(Duration::from_millis(200));
            }
        });
        let pages = time_pages(&web, &bearer, flags);
        is_done.store(true, Ordering::Relaxed);
        pages
    })?;
    phases.push(phase("serve the pages while five pods end each second", began));

    let (began, text) = (Instant::now(), pools(25).to_string());
    let form = format!("yaml={}", String::from_iter(text.bytes().map(|byte| format!("%{byte:02x}"))));
    let headers = [("authorization", &*bearer), ("content-type", "application/x-www-form-urlencoded")];
    let preview = web.http().send_with("POST", "/plan", &headers, form).expect("a preview");
    anyhow::ensure!(preview.body.contains("Nodes that would change pool"), "no preview: {}", preview.body);
    let preview_took = millis(began.elapsed());
    phases.push(phase("preview a change of a pool", began));

    let (began, lose) = (Instant::now(), format!("/simulate?lose={}%3Dzone-1", objects::ZONE));
    let simulated = web.http().send_with("GET", &lose, &headers[..1], "").expect("a simulation");
    anyhow::ensure!(simulated.body.contains("would have to be replaced"), "no simulation: {}", simulated.body);
    targets.at_most("simulating the loss of a zone", began.elapsed().as_secs_f64(), 3.0, " s");
    phases.push(phase("simulate the loss of a zone", began));

    let lists = || web.metric("valet_watch_lists_total", &[("resource", "pods")]);
    let (before, began) = (lists(), Instant::now());
    population::expire_watches(&cluster, &etcd)?;
    until("rules are served", || cluster.try_apply(cluster_rule("after-the-relist", objects::rule(0))).is_ok());
    until("the relist", || lists() > before);
    let rule = || web.http().send_with("GET", "/rules/cpar/after-the-relist", &headers[..1], "");
    until("a new snapshot", || rule().is_ok_and(|reply| reply.code == 200));
    phases.push(phase("relist everything", began));

    let title = format!("valet-web: {nodes} nodes, {pods} pods");
    table(&title, "Phase | Seconds | Its CPU so far, s | Resident after, MiB | Peak so far, MiB", phases);
    let rows =
        pages.iter().map(|it| format!("`{}` | {:.0} | {:.0} | {:.0}", it.path, it.p50, it.slowest, it.kilobytes));
    table("Its pages", "Path | p50, ms | Slowest, ms | kB", rows);
    let most = |figure: fn(&Page) -> f64| pages.iter().map(figure).fold(0.0, f64::max);
    targets.at_most("valet-web's peak memory", web.peak_memory_mib(), 200.0, " MiB");
    targets.at_most("the slowest answer for a page", most(|page| page.slowest), 200.0, " ms");
    targets.at_most("the largest page", most(|page| page.kilobytes), 500.0, " kB");
    targets.at_most("a preview's time", preview_took, 200.0, " ms");
    targets.at_most("a preview's size", preview.body.len() as f64 / 1e3, 500.0, " kB");
    Ok(())
}

/// Three pools, many rules, some Pending pods, and a tenth of the workloads on their way out of a zone.
fn populate(cluster: &Cluster, etcd: &Etcd, nodes: usize, pods: usize) -> anyhow::Result<()> {
    population::add_nodes(cluster, etcd, nodes)?;
    let controller = cluster.spawn_controller(&[]);
    cluster.create(pools(20));
    let reason = || cluster.get("NodeAssignmentGroup", "work")["status"]["conditions"][0]["reason"].clone();
    until("every node is labelled", || reason() == "Satisfied");
    controller.stop();

    population::add_rules(cluster, pods);
    let tiers = json!({"matchExpressions": [{"key": "tier", "operator": "In", "values": ["1", "7"]}]});
    cluster.create(cluster_rule("evacuate", json!({"targetSelector": tiers, "scheduling": objects::evacuation()})));
    population::add_pending(cluster, PENDING);
    eprintln!("Loading {pods} pods");
    population::add_pods(cluster, etcd, pods, nodes)
}

struct Page {
    path: String,
    p50: f64,
    slowest: f64,
    kilobytes: f64,
}

fn time_pages(web: &Program, bearer: &str, flags: &Flags) -> anyhow::Result<Vec<Page>> {
    let fixed = "/ /groups/work /groups/work?pool=batch&zone=zone-0 /nodes /rules /rules/cpar/evacuate /workloads \
                 /workloads?q=0000150 /pods/default/waiting-0 /plan";
    let named = [format!("/nodes/{}", node_name(0)), format!("/pods/{}", pod_path(150))];
    let (paths, client) = (Vec::from_iter(fixed.split(' ').map(str::to_owned).chain(named)), web.http());
    let mut samples = vec![(Vec::new(), String::new()); paths.len()];
    for _ in 0..SAMPLES {
        for (path, (times, body)) in paths.iter().zip(&mut samples) {
            let began = Instant::now();
            let reply = client.send_with("GET", path, &[("authorization", bearer)], "").expect("a page");
            times.push(millis(began.elapsed()));
            anyhow::ensure!(reply.code == 200, "{path} answers {}", reply.code);
            *body = reply.body;
            sleep(Duration::from_millis(50));
        }
    }
    let pages = paths.into_iter().zip(samples).enumerate().map(|(at, (path, (times, body)))| {
        if let Some(folder) = &flags.save {
            std::fs::write(folder.join(format!("{at}.html")), &body)?;
        }
        let (p50, slowest) = (percentile(times.clone(), 50), percentile(times, 100));
        Ok(Page { path, p50, slowest, kilobytes: body.len() as f64 / 1e3 })
    });
    pages.collect()
}
