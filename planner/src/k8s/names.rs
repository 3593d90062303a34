//! Kubernetes' syntax for names, label keys and label values.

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

/// The label that has taken the place of a deprecated one.
pub(crate) fn successor(key: &str) -> Option<&'static str> {
    Some(match key {
        "failure-domain.beta.kubernetes.io/zone" => "topology.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region" => "topology.kubernetes.io/region",
        "beta.kubernetes.io/instance-type" => "node.kubernetes.io/instance-type",
        "beta.kubernetes.io/os" => "kubernetes.io/os",
        "beta.kubernetes.io/arch" => "kubernetes.io/arch",
        "kubernetes.io/role" | "kubeadm.alpha.kubernetes.io/role" => "node-role.kubernetes.io/ROLE",
        "node-role.kubernetes.io/master" => "node-role.kubernetes.io/control-plane",
        _ => return None,
    })
}
