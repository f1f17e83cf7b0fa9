//! Containers and code objects: each is refused, or can be scanned and checked against itself.
#![no_main]

use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::container;
use rjcheck_corpus::validation::{Selection, validate};
use rjcheck_equivalence::program::{Validator, scan};
use rjcheck_equivalence::{Budget, Options};

/// Larger code spends the time in the checker, and not in what reads the file.
const MOST_CODE_BYTES: usize = 1024;
/// Debug and unwind tables are read only beside an object with other symbols.
const OTHER: &[u8] = include_bytes!("../../tests/objects/twins/hip_scratch/b0.hsaco");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for entry in container::entries(bytes).unwrap_or_default() {
        let Ok(bytes) = entry.bytes() else { continue };
        let Ok(CodeObject { image, .. }) = CodeObject::parse(&bytes) else { continue };
        let _ = CodeObject::envelope(&bytes);
        let code = image.sections.iter().filter(|section| section.executable);
        if code.map(|section| section.bytes.len()).sum::<usize>() <= MOST_CODE_BYTES {
            let mut options = Options::default();
            options.budget = Budget { resources: 1000, ..options.budget };
            scan(&image, &options.model, None).unwrap();
            let validator = Validator::new(options);
            validator.validate(&image, &image, None).unwrap();
            for a0 in [&bytes[..], OTHER] {
                let _ = validate(&validator, &bytes, a0, &Selection::default());
            }
        }
    }
});
