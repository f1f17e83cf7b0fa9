//! What `run` and `probe` read beside code, and the values of `--set`, `--dead` and `--replay`.
#![no_main]

use rjcheck_corpus::launch::array::Layout;
use rjcheck_corpus::rows::{parse_inputs, parse_outputs};
use rjcheck_corpus::probe::{ModelFile, PinnedRows, Probe, Stored};
use rjcheck_equivalence::{Dead, Precondition, State};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Layout::read(bytes).map(|(layout, elements)| layout.write(elements));
    let text = String::from_utf8_lossy(bytes);
    for error in [parse_inputs(&text).err(), parse_outputs(&text).err()].into_iter().flatten() {
        assert!(text.get(error.span.clone()).is_some(), "{error:?}");
    }
    let _ = ModelFile::from_json(&text).map(|file| file.apply(&mut Default::default()));
    let _ = PinnedRows::from_json(&text).map(|rows| rows.width());
    let _ = Probe::from_json(&text);
    let _ = (text.parse::<Dead>(), text.parse::<Precondition>(), text.parse::<State>());
});
