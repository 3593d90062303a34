//! Advice for syntax errors whose cause the parser's message does not name.

/// Text that shows the likely cause of an error near it, and the advice to give.
const HINTS: [(&str, &str); 4] = [
    ("{{", "; if this is a template, render it first"),
    ("\u{A0}", "; a no-break space here or just above should be a plain one"),
    ("```", "; remove the Markdown fence"),
    ("\u{FFFD}", "; some bytes here or just above could not be decoded, so save the file as UTF-8"),
];

/// What to add to the message of an error at `line` of `text`. It is empty if there is no advice.
pub fn for_line(text: &str, line: usize) -> &'static str {
    // A parser often reports an error one line after its cause.
    let near: Vec<_> = text.lines().take(line).skip(line.saturating_sub(2)).collect();
    if near.iter().any(|line| line.trim_start().starts_with("//")) {
        return "; remove the // comment, which neither JSON nor YAML allows";
    }
    HINTS.iter().find(|(sign, _)| near.iter().any(|line| line.contains(sign))).map_or("", |(_, hint)| hint)
}
