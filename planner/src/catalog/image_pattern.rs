//! The patterns of `targetImages`, in which `*` stands for any text.

use crate::k8s::image;

/// How many of an image's parts the index tells apart.
const INDEXED_PARTS: usize = 4;

/// Each pattern as it is written, and also with its registry's usual name if that differs.
pub(super) fn with_usual_registries(patterns: &[String]) -> Vec<String> {
    let usual = |pattern: &String| {
        let (registry, path) = image::split_registry(pattern);
        Some(format!("{}/{path}", registry?)).filter(|usual| usual != pattern)
    };
    patterns.iter().cloned().chain(patterns.iter().filter_map(usual)).collect()
}

pub(super) fn matches(pattern: &str, image: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == image };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = image.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

/// The starts of an image that end with one of its parts: registry, folder, name or tag.
pub(super) fn starts(image: &str) -> impl Iterator<Item = &str> {
    image.match_indices(['/', ':', '@']).map(|(end, _)| &image[..end]).chain([image]).take(INDEXED_PARTS)
}

/// The longest text that is among the [`starts`] of every image that matches.
pub(super) fn fixed_start(pattern: &str) -> Option<&str> {
    starts(pattern).take_while(|start| !start.contains('*')).last()
}
