//! Kubernetes' syntax for names, label keys and label values, and the node labels that it has renamed.

use valet_api::Labels;

fn word(text: &str, limit: usize, edge: impl Fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= limit
        && bytes.first().is_some_and(&edge)
        && bytes.last().is_some_and(&edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

fn lowercase_word(text: &str, limit: usize) -> bool {
    word(text, limit, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

pub(crate) fn is_namespace(text: &str) -> bool {
    lowercase_word(text, 63)
}

pub(crate) fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| lowercase_word(part, 253))
}

/// A label value that is not empty, or the part of a key after the slash.
pub(crate) fn is_name(text: &str) -> bool {
    word(text, 63, u8::is_ascii_alphanumeric, b"-_.")
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_name(text)
}

pub(crate) fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_name(name),
        None => is_name(text),
    }
}

/// Each deprecated label, with the one that has the same value on a node.
const RENAMED: [(&str, &str); 5] = [
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
];

/// Today's name for a node label.
pub(crate) fn current(key: &str) -> &str {
    RENAMED.iter().find(|(old, _)| *old == key).map_or(key, |(_, new)| new)
}

/// The other name of a node label that has two.
pub(crate) fn twin(key: &str) -> Option<&'static str> {
    RENAMED.iter().find_map(|&(old, new)| (key == old).then_some(new).or((key == new).then_some(old)))
}

/// The values that a nodeSelector asks of a label, under either name.
pub(crate) fn values_in<'a>(selector: &'a Labels, key: &str) -> impl Iterator<Item = &'a String> + Clone + use<'a> {
    selector.get(key).into_iter().chain(twin(key).and_then(|twin| selector.get(twin)))
}

/// The labels of which a nodeSelector asks one value under one name, and another under the other.
pub(crate) fn at_odds(selector: &Labels) -> impl Iterator<Item = &'static str> {
    let differ =
        |(old, new): &(&str, &str)| selector.get(*old).is_some_and(|a| selector.get(*new).is_some_and(|b| a != b));
    RENAMED.into_iter().filter(differ).map(|(_, new)| new)
}

/// The label that has taken the place of a deprecated one.
pub(crate) fn successor(key: &str) -> Option<&str> {
    Some(match key {
        "kubernetes.io/role" | "kubeadm.alpha.kubernetes.io/role" => "node-role.kubernetes.io/ROLE",
        "node-role.kubernetes.io/master" => "node-role.kubernetes.io/control-plane",
        _ => Some(current(key)).filter(|current| *current != key)?,
    })
}
