//! Known bits, held to the concrete domain.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_semantics::bits::{self, Known};
use rjcheck_semantics::isa::{Banks, Register};
use rjcheck_semantics::model::{Model, Stepping};
use rjcheck_semantics::word::{Op, Value};

use crate::instruction;
use crate::samples::{seeds, variations};
use crate::wave::{BANKS, Entry, noise, run};

/// A word, and something that is true of it.
fn sample(rng: &mut Pcg64) -> (u32, Known) {
    let mut bits = || match rng.random_range(0..5) {
        0 => u32::MAX,
        1 => rng.random::<u32>() >> rng.random_range(0..32),
        2 => !(rng.random::<u32>() >> rng.random_range(0..32)),
        3 => 1 << rng.random_range(0..32),
        _ => rng.random(),
    };
    let (word, other) = (bits(), bits());
    let choices = [
        Known::masked(word, other),
        Known::at_most(word.saturating_add(other & 7)),
        Known::exactly(word).either(Known::exactly(other)),
    ];
    (word, choices[rng.random_range(0..3)])
}

#[test]
fn each_primitive_admits_its_concrete_result() {
    let mut rng = Pcg64::seed_from_u64(1);
    for _ in 0..20_000 {
        let (mut a, b) = (sample(&mut rng), sample(&mut rng));
        // Chains reach bounds that `sample` does not.
        for _ in 0..8 {
            let op = Op::ALL[rng.random_range(0..Op::ALL.len())];
            let [x, y] = if rng.random() { [a, b] } else { [b, a] };
            a = (op.eval(x.0, y.0), Known::apply(op, x.1, y.1));
            assert!(a.1.admits(a.0), "{op:?} {x:x?} {y:x?} gave {a:x?}");
        }
    }
}

#[test]
fn each_instruction_admits_its_concrete_result() {
    for (instruction, seed) in seeds().chain(variations(3)).zip(0..) {
        let entry = Entry { seed, flipped: None };
        let read = |register| {
            let mask = [u32::MAX, u32::MAX, noise((seed, register)), 0]
                [noise((register, seed, 1)) as usize % 4];
            let lanes = entry.lanes(register).map(|word| Known::masked(word, mask));
            let known = lanes.into_iter().reduce(Known::either).unwrap();
            if register == Register::Mode { known.with_banks(BANKS) } else { known }
        };
        let Some(record) = run(instruction, entry) else { continue };
        let Some(outcome) = bits::execute(&instruction, &Model::default(), Stepping::B0, read)
        else {
            assert!(instruction.indexes_registers(), "{instruction}");
            continue;
        };
        for (&register, lanes) in &record.after {
            let holds = match outcome.written.iter().find(|written| written.0 == register) {
                Some((_, known)) => lanes.iter().all(|&word| known.admits(word)),
                None => *lanes == entry.lanes(register),
            };
            assert!(holds, "{instruction}: {register} is {lanes:x?}, against {outcome:x?}");
        }
    }
}

#[test]
fn constants_alignments_and_mode_come_through() {
    let after = |text: &str, result: &str| {
        let read = |register: Register| match register.to_string().as_str() {
            "s1" => Known::exactly(6),
            "v1" => Known::masked(0, 7),
            "exec_lo" => Known::exactly(u32::MAX),
            "mode" => Known::ANY.with_banks(Banks(0)),
            _ => Known::ANY,
        };
        let outcome = bits::execute(&instruction(text), &Model::default(), Stepping::A0, read)?;
        Some(outcome.written.iter().find(|written| written.0.to_string() == result)?.1)
    };
    for (text, result, mask, expected) in [
        ("s_mul_i32 s0, s1, 7", "s0", u32::MAX, Some(42)),
        ("s_cmp_lt_i32 -1, s1", "scc", u32::MAX, Some(1)),
        ("s_pack_hh_b32_b16 s0, 0, s2", "s0", 0xffff, Some(0)),
        ("v_lshl_add_u32 v0, v2, 4, v1", "v0", 7, Some(0)),
        ("v_lshl_add_u32 v0, v2, 4, v1", "v0", 15, None),
        ("s_round_mode 5", "mode", 15, Some(5)),
        ("s_movreld_b32 s0, 1", "s0", 1, None),
        ("s_load_b32 s0, s[2:3], 0", "s0", 1, None),
    ] {
        assert_eq!(after(text, result).and_then(|known| known.bits(mask)), expected, "{text}");
    }
}
