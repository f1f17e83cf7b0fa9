//! A region as input for `rjcheck pair`.

use std::fmt::Write;

use rjcheck_semantics::bits::Known;
use rjcheck_semantics::hwreg;
use rjcheck_semantics::isa::{Flow, Instruction, Register};

use crate::program::check::obligation::Obligation;
use crate::program::report::PairInput;

pub fn pair_input(obligation: &Obligation) -> PairInput {
    let fields = hwreg::FLOAT_FIELDS.iter().filter_map(|(name, field)| {
        Some(format!("{name}={}", obligation.mode.bits(field.mask())? >> field.offset))
    });
    let settings = fields
        .chain(obligation.known.iter().flat_map(|&(register, known)| settings(register, known)));
    let mut flags: Vec<_> = settings.map(|setting| format!("--set={setting}")).collect();
    let dead = obligation.dead.iter().map(Register::to_string);
    let dead: Vec<_> = dead.chain(obligation.spills.then(|| "scratch".to_owned())).collect();
    flags.extend((!dead.is_empty()).then(|| format!("--dead={}", dead.join(","))));
    PairInput { b0: listing(&obligation.b0), a0: listing(&obligation.a0), flags }
}

/// A precondition for each run of known bits, and one for the bound.
fn settings(register: Register, known: Known) -> Vec<String> {
    if let Some(value) = known.value() {
        return vec![format!("{register}={value:#x}")];
    }
    let (mut mask, mut settings) = (u64::from(known.zeros | known.ones), Vec::new());
    while mask != 0 {
        let low = mask.trailing_zeros();
        let high = low + (mask >> low).trailing_ones() - 1;
        let run = mask & ((2 << high) - 1);
        settings
            .push(format!("{register}[{high}:{low}]={:#x}", (u64::from(known.ones) & run) >> low));
        mask &= !run;
    }
    settings.extend((known.max < !known.zeros).then(|| format!("{register}<={:#x}", known.max)));
    settings
}

/// Assembly that gives back the same words, even where text would hide some bits.
fn listing(code: &[Instruction]) -> String {
    code.iter().fold(String::new(), |mut text, instruction| {
        let words: Vec<_> =
            instruction.words().iter().map(|word| format!("{word:#010x}")).collect();
        let is_plain = instruction.flow() == Flow::Next
            && instruction.canonical() == *instruction
            && !instruction.has_undefined_bits();
        let _ = match is_plain {
            true => writeln!(text, "{instruction}"),
            false => writeln!(text, ".long {} ; {instruction}", words.join(", ")),
        };
        text
    })
}
