//! Splits text into lines, and separates code from comments.

use super::error::{Result, Span, error};

pub struct Source<'a> {
    pub text: &'a str,
    /// The text in lower case with every comment blanked, so that offsets stay the same.
    pub code: String,
}

pub struct Line {
    /// Counted from 1.
    pub number: u32,
    pub span: Span,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Result<Source<'a>> {
        let mut code = String::with_capacity(text.len());
        let blank = |code: &mut String, comment: &str| {
            code.extend(comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        };
        if text.starts_with('\u{feff}') {
            blank(&mut code, "\u{feff}");
        }
        while code.len() < text.len() {
            let rest = &text[code.len()..];
            let plain = rest.bytes().position(|byte| b";/#\"\r".contains(&byte));
            let (plain, rest) = rest.split_at(plain.unwrap_or(rest.len()));
            code.push_str(plain);
            let starts_line =
                || matches!(code.trim_end_matches([' ', '\t']).as_bytes(), [] | [.., b'\n']);
            if let Some(body) = rest.strip_prefix("/*") {
                let opening = code.len()..code.len() + 2;
                let end =
                    body.find("*/").ok_or_else(|| error(&opening, "this comment never ends"))?;
                blank(&mut code, &rest[..end + 4]);
            } else if rest.starts_with(';')
                || rest.starts_with("//")
                || rest.starts_with('#') && starts_line()
            {
                blank(&mut code, &rest[..rest.find(['\r', '\n']).unwrap_or(rest.len())]);
            } else if let Some(string) = rest.strip_prefix('"') {
                let end =
                    string.find(['"', '\r', '\n']).filter(|&end| string[end..].starts_with('"'));
                code.push_str(&rest[..end.map_or(1, |end| end + 2)]);
            } else if let Some(after) = rest.strip_prefix('\r') {
                // A carriage return on its own ends a line, as it does for LLVM.
                code.push(if after.starts_with('\n') { ' ' } else { '\n' });
            } else {
                code.extend(rest.chars().next());
            }
        }
        code.make_ascii_lowercase();
        Ok(Source { text, code })
    }

    pub fn lines(&self) -> impl Iterator<Item = Line> {
        self.code.split('\n').zip(1..).scan(0, |start, (line, number)| {
            let span = *start..*start + line.len();
            *start = span.end + 1;
            Some(Line { number, span })
        })
    }

    /// The words in a line's `// ADDRESS: WORDS` or `; encoding: [BYTES]` comment, with its place.
    /// An encoding that waits for a fixup gives none.
    pub fn carried_words(&self, line: &Line) -> Option<(Vec<u32>, Span)> {
        let code = self.code[line.span.clone()].trim_ascii_end();
        let span = line.span.start + code.len()..line.span.end;
        let (before, after) = self.text.get(span.clone())?.rsplit_once(": ")?;
        let words: Vec<u32> = if before.ends_with("encoding") {
            let list = after.strip_prefix('[')?.split_once(']')?.0;
            let byte = |item: &str| u8::from_str_radix(item.trim().strip_prefix("0x")?, 16).ok();
            let bytes = list.split(',').map(byte).collect::<Option<Vec<u8>>>()?;
            bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
        } else {
            let address = before.rsplit_once("// ")?.1;
            u64::from_str_radix(address, 16).ok().filter(|_| address.len() >= 8)?;
            after.split_ascii_whitespace().map_while(hex_word).collect()
        };
        (!words.is_empty()).then_some((words, span))
    }
}

/// A word written as exactly eight hexadecimal digits.
pub fn hex_word(digits: &str) -> Option<u32> {
    let is_word = digits.len() == 8 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    u32::from_str_radix(digits, 16).ok().filter(|_| is_word)
}
