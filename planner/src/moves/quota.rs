//! Whether the quota that refuses a replacement now would let it in once the old pod has gone.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::cluster::Pod;
use crate::k8s::Quantity;

/// The quota is the last that admission checks, so all else has accepted a pod that gets this answer.
pub fn is_over_quota(answer: &str) -> bool {
    answer.contains("is forbidden: exceeded quota: ")
}

/// `answer` ends like `requested: pods=1, used: pods=2, limited: pods=2`, and names only the first quota that is exceeded.
/// `quotas` are all those of the namespace.
pub(super) fn fits_in_place(answer: &str, old: &Value, quotas: &[Value]) -> bool {
    let [requested, used, limited] = ["requested", "used", "limited"].map(|list| amounts(answer, list));
    let fits = |(resource, requested): (&&str, &Quantity)| {
        let (Some(&used), Some(&limit)) = (used.get(resource), limited.get(resource)) else { return false };
        used - usage(old, resource) + *requested <= limit
    };
    !requested.is_empty() && requested.iter().all(fits) && !quotas.iter().any(|quota| is_overdrawn(quota, old))
}

fn amounts<'a>(answer: &'a str, list: &str) -> BTreeMap<&'a str, Quantity> {
    let entries = answer.split_once(&format!(", {list}: ")).and_then(|(_, rest)| rest.split(' ').next());
    let entries = entries.unwrap_or_default().split(',').filter_map(|entry| entry.split_once('='));
    entries.filter_map(|(resource, amount)| Some((resource, Quantity::parse(amount).ok()?))).collect()
}

/// Whether it has been lowered below what is in use, of something that such a pod takes.
fn is_overdrawn(quota: &Value, pod: &Value) -> bool {
    let [hard, used] = ["hard", "used"].map(|field| BTreeMap::<String, Quantity>::deserialize(&quota["status"][field]));
    let (Ok(hard), Ok(used)) = (hard, used) else { return false };
    used.iter().any(|(resource, used)| {
        hard.get(resource).is_some_and(|hard| used > hard) && usage(pod, resource).is_positive()
    })
}

/// How much of a quota's resource the pod takes.
fn usage(pod: &Value, resource: &str) -> Quantity {
    let mut pod = pod.clone();
    let name = match resource.split_once('.') {
        _ if resource == "count/pods" => "pods",
        Some(("requests", name)) => name,
        Some(("limits", name)) => {
            count_limits(&mut pod);
            name
        }
        _ => resource,
    };
    Pod::deserialize(&pod).map_or(Quantity::ZERO, |pod| pod.requests.get(name))
}

/// Takes the requests away, so that the limits stand in for them.
fn count_limits(pod: &mut Value) {
    pod["status"].take();
    for list in ["containers", "initContainers"] {
        for container in pod["spec"][list].as_array_mut().into_iter().flatten() {
            container["resources"]["requests"].take();
        }
    }
    pod["spec"]["resources"]["requests"].take();
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_replacement_fits_if_it_takes_no_more_than_the_old_pod_frees() {
        let resources = json!({"requests": {"cpu": "1"}, "limits": {"cpu": "2"}});
        let old = json!({"spec": {"containers": [{"resources": resources}]}});
        let answer = |resource: &str, [requested, used, limited]: [&str; 3]| {
            let lists =
                format!("requested: {resource}={requested}, used: {resource}={used}, limited: {resource}={limited}");
            format!("pods \"a\" is forbidden: exceeded quota: q, {lists} (403)")
        };
        for (resource, amounts, fits) in [
            ("pods", ["1", "2", "2"], true),
            ("pods", ["1", "2", "1"], false),
            ("requests.cpu", ["1", "2", "2500m"], true),
            ("cpu", ["2", "2", "2500m"], false),
            ("limits.cpu", ["2", "4", "4"], true),
            ("limits.cpu", ["3", "4", "4"], false),
        ] {
            assert_eq!(fits_in_place(&answer(resource, amounts), &old, &[]), fits, "{resource} {amounts:?}");
        }
        let lowered = |resource: &str| json!({"status": {"hard": {resource: "1"}, "used": {resource: "2"}}});
        let full = answer("pods", ["1", "2", "2"]);
        assert!(!fits_in_place(&full, &old, &[lowered("cpu")]) && fits_in_place(&full, &old, &[lowered("secrets")]));
    }
}
