//! Text files, and errors that point into them.

use crate::{Error, Result};
use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term;
use rjcheck_semantics::isa::{Instruction, SyntaxError, function_text};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The largest text file that is read.
const MAX_BYTES: u64 = 16 << 20;
/// A longer line is not quoted in an error, and a longer message is cut.
const MAX_SHOWN: usize = 1000;

#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub text: String,
}

fn within_limit(name: &str, bytes: usize) -> Result<()> {
    let problem = || format!("{name} is larger than the limit of {} MiB", MAX_BYTES >> 20);
    if bytes as u64 > MAX_BYTES { Err(Error::new(problem())) } else { Ok(()) }
}

fn are_instructions(mut words: &[u32]) -> bool {
    while let Ok(instruction) = Instruction::decode(words) {
        words = &words[instruction.words().len()..];
    }
    words.is_empty()
}

impl Source {
    /// Reads `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Source> {
        let (name, bytes) = Source::bytes(path)?;
        Source::of_text(name, &bytes)
    }

    /// As `read`, for code. A raw binary becomes a line for each word.
    pub fn read_code(path: &Path) -> Result<Source> {
        let (name, bytes) = Source::bytes(path)?;
        Source::of_code(name, &bytes, path.extension().is_some_and(|extension| extension == "bin"))
    }

    /// Unless it is known that the bytes are raw, they are if they cannot be text and decode.
    pub fn of_code(name: String, bytes: &[u8], is_raw: bool) -> Result<Source> {
        if bytes.starts_with(b"\x7fELF") {
            let cure = "`rjcheck object` compares code objects, and `run --kernel` runs one";
            return Err(Error::new(format!("{name} is not UTF-8 text but an ELF file: {cure}")));
        }
        within_limit(&name, bytes.len())?;
        let (words, rest) = bytes.as_chunks();
        let words: Vec<_> = words.iter().copied().map(u32::from_le_bytes).collect();
        if is_raw && !rest.is_empty() {
            return Err(Error::new(format!("{name}: its length is not a multiple of 4 bytes")));
        } else if is_raw || rest.is_empty() && bytes.contains(&0) && are_instructions(&words) {
            return Source::of_words(name, &words);
        }
        Source::of_text(name, bytes)
    }

    pub fn of_words(name: String, words: &[u32]) -> Result<Source> {
        within_limit(&name, size_of_val(words))?;
        Ok(Source { name, text: words.iter().map(|word| format!("{word:08x}\n")).collect() })
    }

    /// Gives `assemble` the code: all of it, or one function of a compiler's file.
    pub fn assembled<T>(
        &self,
        function: Option<&str>,
        assemble: impl FnOnce(&str) -> Result<T, SyntaxError>,
    ) -> Result<T> {
        let code = function_text(&self.text, function).and_then(|text| assemble(&text));
        code.map_err(|error| self.error(&error))
    }

    fn bytes(path: &Path) -> Result<(String, Vec<u8>)> {
        let from_stdin = path == Path::new("-");
        let name = if from_stdin { "standard input".into() } else { path.display().to_string() };
        let mut bytes = Vec::new();
        let mut read = |reader: &mut dyn Read| reader.take(MAX_BYTES + 1).read_to_end(&mut bytes);
        let length = if from_stdin {
            read(&mut io::stdin())
        } else {
            File::open(path).and_then(|mut file| read(&mut file))
        };
        length.map_err(Error::at(&name))?;
        Ok((name, bytes))
    }

    pub fn of_text(name: String, bytes: &[u8]) -> Result<Source> {
        within_limit(&name, bytes.len())?;
        if bytes.contains(&0) {
            return Err(Error::new(format!("{name} is not UTF-8 text: it holds NUL bytes")));
        }
        Ok(Source { name, text: String::from_utf8_lossy(bytes).into_owned() })
    }

    /// `error`, with its line and column and the text there.
    pub fn error(&self, error: &SyntaxError) -> Error {
        let before = self.text.get(..error.span.start).unwrap_or_default();
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let line = self.text[start..].lines().next().unwrap_or_default();
        if line.len() > MAX_SHOWN {
            let (number, column) =
                (before.matches('\n').count() + 1, before[start..].chars().count() + 1);
            let message = &error.message;
            return Error::new(format!("{}:{number}:{column}: {message:.MAX_SHOWN$}", self.name));
        }
        let notes = error.suggestion.iter().map(|nearest| format!("did you mean `{nearest}`?"));
        let diagnostic = Diagnostic::error()
            .with_message(&error.message)
            .with_label(Label::primary((), error.span.clone()))
            .with_notes_iter(notes);
        let rendered = term::emit_into_string(
            &term::Config::default(),
            &SimpleFile::new(&self.name, &self.text),
            &diagnostic,
        );
        rendered.map_or_else(
            |_| Error::new(format!("{}: {}", self.name, error.message)),
            |text| Error::new(text.strip_prefix("error: ").unwrap_or(&text)),
        )
    }
}
