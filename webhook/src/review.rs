//! Reads an AdmissionReview in one pass, borrowing from the body.

use std::borrow::Cow;

use serde::Deserialize;

pub(crate) const API_VERSION: &str = "admission.k8s.io/v1";
pub(crate) const KIND: &str = "AdmissionReview";
/// This is several times the depth of any pod, managed fields included.
const MOST_DEPTH: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the body is not UTF-8")]
    Encoding,
    #[error("the body nests deeper than the limit of {MOST_DEPTH} levels")]
    TooDeep,
    /// The message may quote the body, so it goes to the caller but not to the log.
    #[error("the body is not an AdmissionReview: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the body is not an AdmissionReview of {API_VERSION} with a request.uid")]
    OtherKind,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a, O> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    request: Request<'a, O>,
}

/// The part of a review's request that valet reads. Everything else is skipped, not kept.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a, O> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: GroupKind<'a>,
    #[serde(borrow)]
    pub operation: Cow<'a, str>,
    #[serde(borrow, default)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow, default)]
    pub user_info: User<'a>,
    pub dry_run: Option<bool>,
    pub object: Option<O>,
    pub old_object: Option<O>,
}

#[derive(Debug, Deserialize)]
pub struct GroupKind<'a> {
    #[serde(borrow, default)]
    pub group: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
}

#[derive(Debug, Default, Deserialize)]
pub struct User<'a> {
    #[serde(borrow, default)]
    pub username: Cow<'a, str>,
}

/// The request of the review in `body`, with its object decoded as `O`.
pub fn parse<'a, O: Deserialize<'a>>(body: &'a [u8]) -> Result<Request<'a, O>, Error> {
    let text = str::from_utf8(body).map_err(|_| Error::Encoding)?;
    if is_too_deep(body) {
        return Err(Error::TooDeep);
    }
    let review: Review<O> = serde_json::from_str(text)?;
    if review.api_version != API_VERSION || review.kind != KIND || review.request.uid.is_empty() {
        return Err(Error::OtherKind);
    }
    Ok(review.request)
}

/// serde limits the depth of what it decodes, but not of what it skips or keeps raw.
fn is_too_deep(json: &[u8]) -> bool {
    // Counting is vectorised, and clears most reviews without the walk below. Managed fields are mostly `{}`, and all
    // of those together add one level at most.
    let opens = |(byte, next): (&u8, &u8)| u8::from((*byte == b'[') | ((*byte == b'{') & (*next != b'}')));
    let chunks = json.chunks(128).zip(json.get(1..).unwrap_or_default().chunks(128));
    let openers = chunks.map(|(bytes, next)| usize::from(bytes.iter().zip(next).map(opens).sum::<u8>()));
    if openers.sum::<usize>() < MOST_DEPTH {
        return false;
    }
    let mut depth = 0_usize;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            b'[' | b'{' if depth == MOST_DEPTH => return true,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested(depth: usize, inner: &str) -> Vec<u8> {
        format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth)).into()
    }

    #[test]
    fn the_depth_limit_is_exact() {
        assert!(!is_too_deep(&nested(MOST_DEPTH - 1, "{},{},[]")));
        assert!(is_too_deep(&nested(MOST_DEPTH, "{}")));
    }

    #[test]
    fn brackets_in_strings_neither_add_to_the_depth_nor_hide_it() {
        assert!(!is_too_deep(&nested(1, &format!(r#""\"{}""#, "[".repeat(500)))));
        let hiding = format!(r#""]]]]\\",{}"#, "[".repeat(MOST_DEPTH));
        assert!(is_too_deep(&nested(1, &hiding)));
    }
}
