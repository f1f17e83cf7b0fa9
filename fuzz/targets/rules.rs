//! A rule file gives shapes and pairs, or an error that points into it.
#![no_main]

use rjcheck_equivalence::Rule;
use rjcheck_semantics::isa::SyntaxError;

fn expand(text: &str) -> Result<(), SyntaxError> {
    let rule = Rule::parse("fuzz", text)?;
    let mut shapes = rule.plain_shapes()?;
    // Finding every shape is slow, so only some inputs go that far.
    if shapes.len() == 1 && text.len() % 8 == 0 {
        shapes = rule.shapes()?;
    }
    for shape in shapes.iter().rev().take(2) {
        let _ = rule.shape(&shape.to_string());
        if !shape.is_excluded()? {
            shape.pair()?;
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Err(error) = expand(&text) {
        assert!(text.get(error.span.clone()).is_some(), "{error:?}");
    }
});
