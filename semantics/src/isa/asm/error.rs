//! Errors in assembly text.

use std::ops::Range;

/// Byte offsets into the text.
pub type Span = Range<usize>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// The bytes of the text that are at fault.
    pub span: Range<usize>,
    pub message: String,
    /// The nearest valid spelling of a mnemonic, register, modifier or label.
    pub suggestion: Option<String>,
}

pub type Result<T> = std::result::Result<T, SyntaxError>;

pub fn error(span: &Span, message: impl Into<String>) -> SyntaxError {
    SyntaxError { span: span.clone(), message: message.into(), suggestion: None }
}

pub fn ensure(holds: bool, span: &Span, message: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(error(span, message)) }
}

/// An error for a name that is none of `known`, with the nearest of those if it is near enough.
pub fn unknown<'a>(
    what: &str,
    name: &str,
    span: &Span,
    known: impl IntoIterator<Item = &'a str>,
) -> SyntaxError {
    let (typed, reach) = (name.to_ascii_lowercase(), 1 + name.len().min(30) / 3);
    let nearest = known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= reach)
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_ascii_lowercase()), candidate))
        .min_by_key(|&(distance, candidate)| (distance, candidate.len() != name.len(), candidate))
        .filter(|&(distance, _)| distance <= reach && distance < name.len());
    SyntaxError {
        suggestion: nearest.map(|(_, candidate)| candidate.to_owned()),
        ..error(span, format!("unknown {what} `{name}`"))
    }
}
