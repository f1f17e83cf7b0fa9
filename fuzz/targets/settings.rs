//! What the libraries take as JSON, and what a compiler's whole file gives for `--function`.
#![no_main]

use rjcheck::Settings;
use rjcheck_semantics::isa::function_text;
use rjcheck_semantics::model::Model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(settings) = Settings::from_json(&text) {
        settings.model.iter().for_each(|setting| _ = Model::default().set(setting));
    }
    for name in [None, Some("f")] {
        match function_text(&text, name) {
            Ok(function) => assert_eq!(function.len(), text.len()),
            Err(error) => assert!(text.get(error.span.clone()).is_some(), "{error:?}"),
        }
    }
});
