//! What a toleration must be, beyond its schema.

use valet_api::v1alpha1::Toleration;

use super::findings::Findings;

pub(super) fn check(at: &str, toleration: &Toleration, found: &mut Findings) {
    let exists = toleration.operator == "Exists";
    if !toleration.key.is_empty() {
        found.node_key(&format!("{at}.key"), &toleration.key);
    } else if !exists && found.is_whole(at) {
        found.refuse(format!("{at}.operator"), "a toleration with no key needs Exists; give a key, or use Exists");
    }
    if exists && !toleration.value.is_empty() {
        found.refuse(format!("{at}.value"), "Exists takes no value; remove it, or use Equal");
    } else {
        found.value(&format!("{at}.value"), &toleration.value);
    }
    if toleration.toleration_seconds.is_some() && toleration.effect != "NoExecute" {
        found.refuse(
            format!("{at}.effect"),
            "tolerationSeconds needs NoExecute; set that effect, or remove the seconds",
        );
    }
}
