//! The least that a start can take: a client that downloads the controller's lists side by side, and reads nothing.

use valet_planner::cluster::Kind;
use valet_tests::Cluster;

/// As the controller asks.
const PAGE_SIZE: usize = 250;
const RUNNING: &str = "status.phase!%3DSucceeded,status.phase!%3DFailed";

pub fn all(cluster: &Cluster) {
    let of_kind = |kind: Kind| {
        let root = if kind.api_version() == "v1" { "api" } else { "apis" };
        let fields = if kind == Kind::Pod { RUNNING } else { "" };
        format!("/{root}/{}/{}?fieldSelector={fields}", kind.api_version(), kind.plural())
    };
    let of_pods = ["fieldSelector=spec.nodeName%3D,status.phase%3DPending", "labelSelector=kube-valet.io/replaced"];
    let lists = Kind::all().map(of_kind).chain(of_pods.map(|selector| format!("/api/v1/pods?{selector}")));
    let rules = "/apis/assignments.kube-valet.io/v1alpha1/clusterpodassignmentrules?".to_owned();
    std::thread::scope(|scope| {
        for list in lists.chain([rules]) {
            scope.spawn(move || download(cluster, &list));
        }
    });
}

fn download(cluster: &Cluster, list: &str) {
    let mut token = String::new();
    loop {
        let page = cluster.endpoint().get(&format!("{list}&limit={PAGE_SIZE}&continue={token}")).expect("a page");
        assert_eq!(page.code, 200, "{list}: {}", page.body);
        match page.body.split_once(r#""continue":""#).and_then(|(_, rest)| rest.split_once('"')) {
            Some((next, _)) if !next.is_empty() => token = next.to_owned(),
            _ => return,
        }
    }
}
