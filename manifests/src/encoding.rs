//! From a file's bytes to text with plain line ends.

use encoding_rs::UTF_8;

use crate::diagnostic::TextError;

pub struct Text {
    pub content: String,
    /// The first line with U+FFFD and what to say of it, if that character stands for bytes that could not be decoded.
    undecodable: Option<(usize, &'static str)>,
}

/// Decodes as kubectl does: UTF-8, unless a byte order mark says UTF-16.
pub fn decode(bytes: &[u8]) -> Result<Text, TextError> {
    let (text, encoding, had_errors) = UTF_8.decode(bytes);
    // Files joined with `cat` have a byte order mark wherever one of them began.
    let content =
        text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{FEFF}", "\n");
    // The YAML parser would take a zero byte for the end of the input and drop the rest.
    if let Some(line) = content.lines().position(|line| line.contains('\0')) {
        let message = "a zero byte, as in UTF-16 without a byte order mark, UTF-32 or a binary file; \
                       save the file as UTF-8";
        return Err(TextError::new(line + 1, message));
    }
    let message = if encoding == UTF_8 { "this line is not UTF-8" } else { "broken UTF-16" };
    let damaged = had_errors.then(|| content.lines().position(is_damaged)).flatten();
    Ok(Text { content, undecodable: damaged.map(|line| (line + 1, message)) })
}

fn is_damaged(text: &str) -> bool {
    text.contains(char::REPLACEMENT_CHARACTER)
}

impl Text {
    /// The first line with bytes that could not be decoded, if `value` holds such bytes.
    /// In a comment they are harmless, and kubectl reads the file.
    pub fn undecodable_in(&self, value: &serde_json::Value) -> Option<TextError> {
        let (line, message) = self.undecodable.filter(|_| is_damaged(&value.to_string()))?;
        Some(TextError::new(line, format!("{message}; save the file as UTF-8")))
    }
}
