//! From a file's bytes to text with plain line ends.

use std::borrow::Cow;

use super::diagnostic::Fault;

pub struct Text {
    pub content: String,
    /// Some bytes were not UTF-8 and stand as U+FFFD. In a comment that is harmless, and kubectl lets it pass.
    pub damaged: bool,
}

pub fn decode(bytes: &[u8]) -> Result<Text, Fault> {
    // A manifest begins with ASCII, so the zero bytes show the encoding even without a byte order mark.
    let (text, damaged) = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] | [_, 0, 0, 0, ..] | [0, 0, 0, _, ..] => {
            return Err(Fault::new(1, "the file is neither UTF-8 nor UTF-16; save it as UTF-8"));
        }
        [0xFF, 0xFE, ..] | [_, 0, ..] => (utf16(bytes, u16::from_le_bytes)?, false),
        [0xFE, 0xFF, ..] | [0, _, ..] => (utf16(bytes, u16::from_be_bytes)?, false),
        _ => match String::from_utf8_lossy(bytes) {
            Cow::Borrowed(text) => (text.to_owned(), false),
            Cow::Owned(text) => (text, true),
        },
    };
    // Files joined with `cat` have a byte order mark wherever one of them began.
    let content =
        text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{FEFF}", "\n");
    // The YAML parser would take a zero byte for the end of the input and drop the rest.
    if let Some(at) = content.find('\0') {
        return Err(Fault::new(last_line(&content[..at]), "a zero byte: this is not a YAML or JSON file"));
    }
    Ok(Text { content, damaged })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Fault> {
    let broken = |text: &str| Fault::new(last_line(text), "broken UTF-16; save the file as UTF-8");
    let (pairs, rest) = bytes.as_chunks::<2>();
    let mut text = String::new();
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| broken(&text))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(broken(&text)) }
}

fn last_line(text: &str) -> usize {
    text.matches('\n').count() + 1
}
