//! Users' text, made safe for one line of an annotation, a warning or an error.

/// `text` with control characters escaped, in at most `limit` bytes.
pub(crate) fn line(text: &str, limit: usize) -> String {
    if is_line(text, limit) {
        return text.to_owned();
    }
    let mut out = String::with_capacity(text.len().min(limit));
    for c in text.chars() {
        match c {
            ' '..='~' => out.push(c),
            _ => out.extend(c.escape_debug()),
        }
        if out.len() > limit {
            out.truncate(out.floor_char_boundary(limit.saturating_sub(3)));
            out.push_str("...");
            break;
        }
    }
    out
}

/// Whether [`line`] would leave `text` as it is, which nearly all text passes.
pub(crate) fn is_line(text: &str, limit: usize) -> bool {
    text.len() <= limit && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// A value as an error message quotes it.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", line(text, 80))
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn closest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = line(word, 80).to_lowercase();
    // Lengths that differ by more than this rule out the likeness that is asked for below.
    let could_be_alike =
        |candidate: &&str| 5 * word.len().abs_diff(candidate.len()) <= 2 * word.len().max(candidate.len());
    candidates
        .filter(|candidate| !word.is_ascii() || could_be_alike(candidate))
        .map(|candidate| (strsim::normalized_damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// "1 pod", "2 pods".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_no_control_character_and_is_cut_between_characters() {
        assert_eq!(line("a\nb\x1b[0m", 80), "a\\nb\\u{1b}[0m");
        assert_eq!(line("ééééé", 8), "éé...");
        assert_eq!(line("12345678", 8), "12345678");
    }
}
