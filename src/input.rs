//! Code, a rule or a code object, in any of the forms that a caller may hold it.

use crate::source::Source;
use crate::{Error, Result};
use rjcheck_corpus::container::Contents;
use std::ops::Deref;
use std::path::{Path, PathBuf};

/// What a question is about. It is made by `into()`:
///
/// | From | As code | As a rule | As a code object |
/// |---|---|---|---|
/// | `&str`, `String` | assembly | a rule's text; or, on one line, a bundled name or a path | a path |
/// | `&[u32]`, `Vec<u32>`, `[u32; N]` | instruction words | | |
/// | `&[u8]`, `Vec<u8>` | little-endian words, unless it is plain text | a rule's text | its bytes |
/// | `&Path`, `PathBuf` | a file of any of those | a rule file | a file, or for a scan a folder |
#[derive(Clone, Debug)]
pub struct Input {
    name: Option<String>,
    pub(crate) content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Text(String),
    Words(Vec<u32>),
    Bytes(Vec<u8>),
    Path(PathBuf),
}

macro_rules! inputs {
    ($($variant:ident: $($from:ty),+;)*) => {$($(
        impl From<$from> for Input {
            fn from(content: $from) -> Input {
                Input { name: None, content: Content::$variant(content.into()) }
            }
        }
    )+)*};
}

inputs! {
    Text: &str, &String, String;
    Words: &[u32], Vec<u32>;
    Bytes: &[u8], Vec<u8>;
    Path: &Path, &PathBuf, PathBuf;
}

impl<const N: usize> From<[u32; N]> for Input {
    fn from(words: [u32; N]) -> Input {
        Vec::from(words).into()
    }
}

impl From<Source> for Input {
    fn from(source: Source) -> Input {
        Input::from(source.text).named(source.name)
    }
}

/// The bytes of a file that holds code objects.
pub(crate) enum Binary<'a> {
    File(Contents),
    Memory(&'a [u8]),
}

impl Deref for Binary<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Binary::File(contents) => contents,
            Binary::Memory(bytes) => bytes,
        }
    }
}

impl Input {
    /// Gives it the name that reports and errors call it by. A file goes by its path.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Input {
        Input { name: Some(name.into()), ..self }
    }

    pub(crate) fn name_or(&self, role: &str) -> String {
        match &self.content {
            Content::Path(path) => path.display().to_string(),
            _ => self.name.as_deref().unwrap_or(role).to_owned(),
        }
    }

    /// Words become text too, a line each, so that a report's line numbers count them.
    pub(crate) fn code(&self, role: &str) -> Result<Source> {
        let name = self.name_or(role);
        match &self.content {
            Content::Path(path) => Source::read_code(path),
            Content::Text(text) => Source::of_text(name, text.as_bytes()),
            Content::Words(words) => Source::of_words(name, words),
            Content::Bytes(bytes) => {
                let is_plain = |c: char| !c.is_control() || c.is_ascii_whitespace();
                let is_text = str::from_utf8(bytes).is_ok_and(|text| text.chars().all(is_plain));
                Source::of_code(name, bytes, !is_text)
            }
        }
    }

    /// The file that holds the code objects, unless they are in memory.
    pub(crate) fn binary_path(&self) -> Option<&Path> {
        match &self.content {
            Content::Path(path) => Some(path),
            Content::Text(path) => Some(Path::new(path)),
            Content::Words(_) | Content::Bytes(_) => None,
        }
    }

    pub(crate) fn binary_name(&self, role: &str) -> String {
        self.binary_path().map_or_else(|| self.name_or(role), |path| path.display().to_string())
    }

    pub(crate) fn binary(&self, role: &str) -> Result<Binary<'_>> {
        let name = self.binary_name(role);
        match (self.binary_path(), &self.content) {
            (Some(path), _) => Contents::open(path).map(Binary::File).map_err(Error::at(name)),
            (None, Content::Bytes(bytes)) => Ok(Binary::Memory(bytes)),
            _ => Err(Error::at(name)("a code object is given as bytes or a path, not as words")),
        }
    }
}
