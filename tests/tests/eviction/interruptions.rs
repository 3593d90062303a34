//! Whatever interrupts a move, and at whichever step, no pod is lost or left outside its ReplicaSet.

use std::time::Instant;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;
use valet_tests::{Cluster, Observer, Options, is_ready};

use crate::site::Site;
use crate::{POLICY, is_replaced, text};

/// Where a move is kept until it has been interrupted.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// Its record is stored, and the rest happens when it happens.
    Recorded,
    ReplacementPending,
    ReplacementStarting,
    /// Another webhook puts off the old pod's eviction.
    ReplacementReady,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Interruption {
    Rollout,
    ScaleUp,
    ScaleDown,
    DeletedPolicy,
    Kill,
    /// The controller goes, and the chart's hook runs.
    Uninstall,
}

const STEPS: [Step; 4] = [Step::Recorded, Step::ReplacementPending, Step::ReplacementStarting, Step::ReplacementReady];

struct Story<'a> {
    site: Site<'a>,
    step: Step,
    replicas: usize,
    observer: Observer,
    refuser: Option<valet_tests::OtherWebhook<'a>>,
}

impl<'a> Story<'a> {
    fn prepare(cluster: &'a Cluster, step: Step, interruption: Interruption, rng: &mut StdRng) -> Self {
        let site = Site::on(cluster, format!("{step:?}-{interruption:?}").to_lowercase().leak());
        let replicas = rng.random_range(1..=3) + usize::from(interruption == Interruption::ScaleDown);
        let observer = site.run([site.fragile_pod("web").workload("Deployment", replicas as u32)], replicas);
        match step {
            Step::ReplacementPending => {
                drop(site.patch("Node", &site.id("new"), json!({"spec": {"unschedulable": true}})))
            }
            Step::ReplacementStarting => site.kubelets().break_image(&site.path("web")),
            _ => {}
        }
        let refuser = (step == Step::ReplacementReady).then(|| cluster.eviction_refuser(site.name));
        site.send_to("ssd");
        Self { site, step, replicas, observer, refuser }
    }

    fn wait_for_step(&self) {
        let site = &self.site;
        site.eventually(&format!("{} is at its step", site.name), || {
            let pods = site.list_in("Pod", site.name);
            match self.step {
                Step::Recorded => site.get(POLICY, site.name)["status"]["recentMoves"].is_array(),
                Step::ReplacementReady => self.refuser.as_ref().unwrap().asks() > 0,
                _ => pods.len() > self.replicas && pods.iter().any(is_replaced),
            }
        });
    }

    fn scale(&mut self, replicas: usize) {
        self.site.patch("Deployment", &self.site.path("web"), json!({"spec": {"replicas": replicas}}));
        self.replicas = replicas;
    }

    /// Lets all go on, with no policy left, and checks how it ends.
    fn finish(mut self, fewest: usize) {
        let site = &self.site;
        let _ = site.try_delete(POLICY, site.name);
        self.refuser.take();
        site.patch("Node", &site.id("new"), json!({"spec": {"unschedulable": false}}));
        site.kubelets().mend_image(&site.path("web"));
        site.eventually(&format!("{} has just its pods, each in its ReplicaSet", site.name), || {
            let pods = site.list_in("Pod", site.name);
            let owners =
                Vec::from_iter(pods.iter().map(|pod| text(&pod["metadata"]["ownerReferences"][0]["kind"]).to_owned()));
            let is_whole = pods.iter().all(|pod| is_ready(pod) && !is_replaced(pod));
            (is_whole && owners == vec!["ReplicaSet"; self.replicas]).then_some(()).ok_or(owners)
        });
        assert!(self.observer.fewest_ready(&site.path("web")) >= fewest, "{} lost a pod", site.name);
    }
}

fn prepare_all<'a>(cluster: &'a Cluster, interruption: Interruption, rng: &mut StdRng) -> Vec<Story<'a>> {
    let stories = Vec::from_iter(STEPS.map(|step| Story::prepare(cluster, step, interruption, rng)));
    // The move that nothing holds begins last, so that it is still under way.
    for story in stories.iter().rev() {
        if story.step == Step::Recorded {
            stories[1..].iter().for_each(Story::wait_for_step);
        }
        story.site.evict(json!({"requireRoom": false}));
    }
    stories[0].wait_for_step();
    stories
}

#[test]
fn a_leader_ends_a_move_that_a_rollout_a_scaling_or_a_deleted_policy_interrupts() {
    let (cluster, mut rng) = (Options::new().kubelets().start(), StdRng::seed_from_u64(1));
    for interruption in
        [Interruption::Rollout, Interruption::ScaleUp, Interruption::ScaleDown, Interruption::DeletedPolicy]
    {
        let mut stories = prepare_all(&cluster, interruption, &mut rng);
        let (mut fewest, began) = (Vec::new(), Instant::now());
        let old = Vec::from_iter(stories.iter().map(|story| story.site.replaced_pods()));
        for story in &mut stories {
            let (site, before) = (&story.site, story.replicas);
            match interruption {
                Interruption::Rollout => {
                    drop(site.kubectl(&["-n", site.name, "rollout", "restart", "deployment/web"]).success())
                }
                Interruption::ScaleUp => story.scale(before + 1),
                Interruption::ScaleDown => story.scale(before - 1),
                _ => site.delete(POLICY, site.name),
            }
            fewest.push(before.min(story.replicas));
        }
        for (story, old) in stories.iter().zip(old) {
            let mark = |pod: &serde_json::Value| pod["metadata"]["annotations"]["kube-valet.io/replaced"].clone();
            cluster.eventually("the move has ended", || {
                story.site.replaced_pods().iter().all(|pod| !old.iter().any(|it| mark(it) == mark(pod)))
            });
        }
        println!("{interruption:?}: four moves ended within {:.1?}", began.elapsed());
        stories.into_iter().zip(fewest).for_each(|(story, fewest)| story.finish(fewest));
    }
}

#[test]
fn the_next_leader_or_the_charts_hook_ends_the_moves_of_a_controller_that_was_killed() {
    let cluster = Options::new().kubelets().controller_args(&["--leader-elect=false"]).start();
    let mut rng = StdRng::seed_from_u64(2);
    for interruption in [Interruption::Kill, Interruption::Uninstall] {
        let stories = prepare_all(&cluster, interruption, &mut rng);
        cluster.controller().kill();
        if interruption == Interruption::Kill {
            cluster.controller().start_again();
        } else {
            let hook = valet_tests::render_chart(&json!({}))
                .into_iter()
                .filter(|it| it["metadata"]["name"] == "valet-uninstall");
            let (job, rights): (Vec<_>, Vec<_>) = hook.partition(|object| object["kind"] == "Job");
            cluster.create_all(rights);
            let command = &job[0]["spec"]["template"]["spec"]["containers"][0]["command"];
            // Helm has removed the webhook by then.
            cluster.delete("MutatingWebhookConfiguration", "valet");
            let account = cluster.as_service_account(valet_tests::NAMESPACE, "valet-uninstall");
            let said = cluster.eventually("the hook has its rights", || {
                Some(account.valetctl(&[text(&command[1])])).filter(|it| it.code == 0)
            });
            assert!(said.stdout.contains("Undid the move of"), "{said:?}");
        }
        for story in stories {
            let replicas = story.replicas;
            story.finish(replicas);
        }
    }
}
