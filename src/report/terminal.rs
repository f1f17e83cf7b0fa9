//! Text from outside, such as a kernel's name, made safe to show.

use std::fmt::Write;

/// Whether a character would steer a terminal, reorder text or break XML. Line ends and tabs do not.
fn steers(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn escaped(text: &str, spell: impl Fn(&mut String, char) -> std::fmt::Result) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut shown, c| {
        let _ = if steers(c) { spell(&mut shown, c) } else { shown.write_char(c) };
        shown
    })
}

/// Spells out the characters that steer.
pub fn visible(text: &str) -> String {
    escaped(&text.replace("\r\n", "\n"), |shown, c| write!(shown, "{}", c.escape_unicode()))
}

/// The same JSON, with those characters as escapes.
pub fn visible_json(json: &str) -> String {
    escaped(json, |shown, c| write!(shown, "\\u{:04x}", u32::from(c)))
}

pub fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}
