//! The oracle's text formats: rows in, and rows out.

use super::OUTPUTS;
use rjcheck_semantics::isa::SyntaxError;
use std::ops::RangeInclusive;

/// v4 to v7.
pub type Input = [u32; 4];
/// v10 to v25.
pub type Output = [u32; OUTPUTS];

/// `part` is a slice of `text`.
fn error(text: &str, part: &str, message: String) -> SyntaxError {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    SyntaxError { span: start..start + part.len(), message, suggestion: None }
}

/// The rows of `text`, which all have one width. Blank lines are skipped.
fn parse(
    text: &str,
    mut widths: RangeInclusive<usize>,
    expected: &str,
    number: fn(&str) -> Option<u32>,
) -> Result<Vec<Vec<u32>>, SyntaxError> {
    let mut rows = Vec::new();
    for line in text
        .trim_start_matches('\u{feff}')
        .split(['\n', '\r'])
        .filter(|line| !line.trim().is_empty())
    {
        let word = |word| {
            number(word).ok_or_else(|| error(text, word, format!("`{word}` is not {expected}")))
        };
        let row = line.split_whitespace().map(word).collect::<Result<Vec<_>, _>>()?;
        if !widths.contains(&row.len()) {
            let (least, most) = widths.into_inner();
            let wanted = if least == most { most.to_string() } else { format!("at most {most}") };
            return Err(error(
                text,
                line,
                format!("a row has {wanted} values, but this one has {}", row.len()),
            ));
        }
        widths = row.len()..=row.len();
        rows.push(row);
    }
    if rows.is_empty() {
        Err(error(text, &text[..0], "there are no rows".into()))
    } else {
        Ok(rows)
    }
}

pub fn parse_inputs(text: &str) -> Result<Vec<Input>, SyntaxError> {
    let number = |word: &str| {
        let word = word.to_ascii_lowercase();
        let bases = [("0x", 16), ("0b", 2), ("0o", 8)];
        match bases.iter().find_map(|&(prefix, base)| Some((word.strip_prefix(prefix)?, base))) {
            Some((digits, base)) => u32::from_str_radix(digits, base).ok(),
            // A leading zero is likelier a result, in hexadecimal, than a decimal.
            None => word.parse().ok().filter(|&value| value == 0 || !word.starts_with('0')),
        }
    };
    let rows = parse(
        text,
        4..=4,
        "a 32-bit number, in decimal without leading zeros or after 0x, 0o or 0b; --hex-rows reads the output of `run`",
        number,
    )?;
    Ok(rows.iter().map(|row| std::array::from_fn(|index| row[index])).collect())
}

/// Results as the oracle prints them. A row may hold only the first few.
pub fn parse_outputs(text: &str) -> Result<Vec<Vec<u32>>, SyntaxError> {
    let number = |word: &str| {
        let word = word.to_ascii_lowercase();
        u32::from_str_radix(word.strip_prefix("0x").or((word.len() == 8).then_some(&word))?, 16)
            .ok()
    };
    parse(
        text,
        1..=OUTPUTS,
        "a result: 8 hexadecimal digits, or any number of them after 0x",
        number,
    )
}

/// The first `count` results of each row.
pub fn format_outputs(rows: &[impl AsRef<[u32]>], count: usize) -> String {
    let line = |row: &[u32]| {
        row.iter().take(count).map(|word| format!("{word:08x}")).collect::<Vec<_>>().join(" ")
            + "\n"
    };
    rows.iter().map(|row| line(row.as_ref())).collect()
}
