//! The ways to write one container image.

const DOCKER_HUB: &str = "docker.io";
/// A name has at most 255 characters and a tag 128, so no runtime pulls a longer reference than this.
const MAX_LENGTH: usize = 1024;

/// The registry in its usual spelling, if the reference names one, and the rest of the reference.
pub(crate) fn split_registry(reference: &str) -> (Option<String>, &str) {
    let is_host = |part: &str| part == "localhost" || part.contains(|c: char| ".:".contains(c) || c.is_uppercase());
    let Some((host, path)) = reference.split_once('/').filter(|(first, _)| is_host(first)) else {
        return (None, reference);
    };
    let registry = match host.strip_suffix(":443").unwrap_or(host).to_lowercase() {
        alias if alias == "index.docker.io" || alias == "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        host => host,
    };
    (Some(registry), path)
}

/// The image as it is written, and with each part that may be left out or spelt out.
pub(crate) fn spellings(image: &str) -> Vec<String> {
    let mut all = vec![image.to_owned()];
    if image.is_empty() || image.len() > MAX_LENGTH {
        return all;
    }
    let (registry, rest) = split_registry(image);
    let (tagged, digest) = rest.split_once('@').map_or((rest, None), |(tagged, digest)| (tagged, Some(digest)));
    let (path, tag) = tagged.split_once(':').map_or((tagged, None), |(path, tag)| (path, Some(tag)));
    let versions = versions(tag, digest);
    for name in names(registry.as_deref().unwrap_or(DOCKER_HUB), path) {
        all.extend(versions.iter().map(|version| format!("{name}{version}")).filter(|spelling| spelling != image));
    }
    all
}

fn names(registry: &str, path: &str) -> Vec<String> {
    if registry != DOCKER_HUB {
        return vec![format!("{registry}/{path}")];
    }
    let official = Some(path.strip_prefix("library/").unwrap_or(path)).filter(|name| !name.contains('/'));
    let paths = match official {
        Some(name) => vec![name.to_owned(), format!("library/{name}")],
        None => vec![path.to_owned()],
    };
    paths.into_iter().flat_map(|path| [format!("{DOCKER_HUB}/{path}"), path]).collect()
}

fn versions(tag: Option<&str>, digest: Option<&str>) -> Vec<String> {
    match (tag, digest) {
        (None | Some("latest"), None) => vec![String::new(), ":latest".to_owned()],
        (Some(tag), None) => vec![format!(":{tag}")],
        // The runtime pulls by the digest and ignores a tag beside it, so an empty tag lets `app:*` match.
        (None, Some(digest)) => vec![format!("@{digest}"), format!(":@{digest}")],
        (Some(tag), Some(digest)) => vec![format!(":{tag}"), format!("@{digest}"), format!(":{tag}@{digest}")],
    }
}
