//! Whatever decodes can be printed and asked for its effects, and has one canonical form.
#![no_main]

use rjcheck_semantics::isa::{Banks, Instruction, assemble};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    for start in 0..words.len() {
        let Ok(instruction) = Instruction::decode(&words[start..]) else { continue };
        assert!(words[start..].starts_with(instruction.words()));
        let canonical = instruction.canonical();
        assert_eq!(Instruction::decode(canonical.words()), Ok(canonical));
        assert_eq!(canonical.canonical(), canonical);
        assert_eq!(canonical.has_undefined_bits(), instruction.has_undefined_bits());
        let accesses = instruction.accesses(Banks(bytes[0]));
        std::hint::black_box(accesses.flat_map(|access| access.registers()).count());
        let _ = assemble(&instruction.to_string());
    }
});
