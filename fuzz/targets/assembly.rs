//! Assembly text gives words, or an error that points into it.
#![no_main]

use rjcheck_semantics::isa::{Opcode, assemble, assemble_physical};

/// Whether a line starts with a name that is no mnemonic, label or directive.
fn is_misspelt(line: &str) -> bool {
    let word = line.split_whitespace().next().unwrap_or_default();
    let stem = word.trim_end_matches("_dpp").trim_end_matches("_e32").trim_end_matches("_e64");
    let is_name = word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    is_name && !word.ends_with(':') && Opcode::named(stem).is_none()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut text = String::from_utf8_lossy(bytes).into_owned();
    // The search for the nearest mnemonic would take all the time, so few inputs get to it.
    if bytes.len() % 64 != 1 {
        text = text.split_inclusive('\n').filter(|line| !is_misspelt(line)).collect();
    }
    for assembler in [assemble, assemble_physical] {
        match assembler(&text) {
            Ok(listing) => assert_eq!(listing.words.len(), listing.lines.len()),
            Err(error) => return assert!(text.get(error.span.clone()).is_some(), "{error:?}"),
        }
    }
});
