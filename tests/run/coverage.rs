//! The coverage table, and that the opcodes in it do run.

use crate::common::object_path;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_corpus::launch::{Cause, Emulator};
use rjcheck_corpus::rows::{Harness, Resources};
use rjcheck_semantics::exec::Support;
use rjcheck_semantics::isa::{Instruction, Listing, Opcode};
use rjcheck_semantics::model::Stepping;
use std::collections::BTreeMap;
use std::fmt::Write;

/// The first family with a prefix of a mnemonic has it.
const FAMILIES: [(&str, &[&str]); 9] = [
    ("Matrix", &["v_wmma", "v_swmmac"]),
    ("Vector compares", &["v_cmp"]),
    ("Vector conversions", &["v_cvt"]),
    ("Packed and dual", &["v_pk_", "v_dual_"]),
    ("Other vector ALU", &["v_"]),
    ("Scalar memory", &["s_load", "s_buffer", "s_prefetch", "s_atc", "s_dcache"]),
    ("Scalar ALU and control", &["s_"]),
    ("LDS", &["ds_"]),
    ("Vector memory and tensors", &[""]),
];

fn family(opcode: Opcode) -> &'static str {
    FAMILIES
        .iter()
        .find(|(_, prefixes)| prefixes.iter().any(|prefix| opcode.mnemonic().starts_with(prefix)))
        .unwrap()
        .0
}

fn table() -> String {
    let mut text = String::from(
        "# Coverage\n\n\
         What rjcheck can do with each gfx1250 opcode. This page is generated: `RJCHECK_UPDATE=1 cargo test --test run coverage`.\n\n\
         Every opcode is decoded, so `scan` and the stream rules see it, and `object` accepts it where both sides have the same words.\n\
         An opcode with semantics can still lack them for one modifier or operand; a run or a proof then stops and names it.\n\
         [Running code](running.md#what-is-not-modelled) lists those limits, and why some opcodes have no semantics.\n\n\
         | Provable | Meaning |\n|---|---|\n\
         | exact | Runs and proofs share one bit-exact definition |\n\
         | partly exact | Exact for the values whose result the guide gives, and opaque for the rest |\n\
         | opaque | An unknown function of its operands. A run uses a stand-in: the reference sum for a WMMA, an approximation for the rest |\n\
         | as an event | Both sides must make it in the same order, with the same operands |\n\n\
         | Family | Decoded | Runs | Provable |\n|---|--:|--:|--:|\n",
    );
    let members = |name: &'static str| {
        Opcode::all().filter(move |&opcode| name == "All" || family(opcode) == name)
    };
    for name in FAMILIES.iter().map(|family| family.0).chain(["All"]) {
        let count = |counts: fn(Support) -> bool| {
            members(name).filter(|&opcode| counts(Support::of(opcode))).count()
        };
        writeln!(
            text,
            "| {name} | {} | {} | {} |",
            count(|_| true),
            count(Support::runs),
            count(Support::is_provable)
        )
        .unwrap();
    }
    for (name, _) in FAMILIES {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        members(name).for_each(|opcode| {
            groups.entry(Support::of(opcode)).or_default().push(format!("`{}`", opcode.mnemonic()))
        });
        write!(text, "\n## {name}\n\n| Runs | Provable | Opcodes |\n|---|---|---|\n").unwrap();
        for (support, mut mnemonics) in groups {
            let provable = match support {
                Support::Exact => "exact",
                Support::Partial => "partly exact",
                Support::Opaque => "opaque",
                Support::Event | Support::EventOnly => "as an event",
                Support::DecodedOnly => "no",
            };
            mnemonics.sort();
            writeln!(
                text,
                "| {} | {provable} | {} |",
                if support.runs() { "yes" } else { "no" },
                mnemonics.join(" ")
            )
            .unwrap();
        }
    }
    text
}

#[test]
fn the_published_table_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/coverage.md");
    if std::env::var_os("RJCHECK_UPDATE").is_some() {
        std::fs::write(path, table()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == table(),
        "docs/coverage.md is stale; rerun with RJCHECK_UPDATE=1"
    );
}

#[test]
fn every_mnemonic_of_the_compiled_objects_runs() {
    let list = std::fs::read_to_string(object_path("mnemonics.tsv")).unwrap();
    let names: Vec<_> = list.lines().skip(1).filter_map(|line| line.split('\t').next()).collect();
    let missing: Vec<_> =
        names.iter().filter(|name| !Support::of(Opcode::named(name).unwrap()).runs()).collect();
    assert!(names.len() > 150 && missing.is_empty(), "{missing:?}");
}

/// Random words reach operands that no compiler emits. None may panic, and the table must hold for them.
#[test]
fn random_instructions_run_or_stop() {
    let (mut random, mut found) = (Pcg64::seed_from_u64(7), BTreeMap::<_, Vec<_>>::new());
    for _ in 0..3_000_000 {
        let mut sparse = || {
            (0..random.random_range(1..5)).fold(u32::MAX, |bits, _| bits & random.random::<u32>())
        };
        let mut words = [sparse(), sparse(), sparse(), sparse()];
        // Most opcodes are in the formats that start with two ones.
        words[0] |= random.random::<u32>() & 0xffff_0000
            | [0, 3 << 30, 0x2f << 26, 0x33 << 26][random.random_range(0..4)];
        words[1] |= [0, 0x0402_0100][random.random_range(0..2)];
        if let Ok(instruction) = Instruction::decode(&words) {
            let instances = found.entry(instruction.opcode()).or_default();
            instances.extend(
                (instances.len() < 4 && !instruction.has_undefined_bits()).then_some(instruction),
            );
        }
    }
    let mut emulator = Emulator::new(Stepping::B0);
    emulator.step_limit = 1000;
    let rows: Vec<[u32; 4]> = (0..32).map(|_| random.random()).collect();
    found.retain(|_, instances| !instances.is_empty());
    assert!(5 * found.len() > 4 * Opcode::all().count(), "only {} opcodes were found", found.len());
    for instruction in found.values().flatten().filter(|instruction| instruction.halves().is_none())
    {
        let body = Listing {
            words: instruction.words().into(),
            lines: vec![1; instruction.words().len()],
        };
        let outcome = Harness::new(body, Resources { vgprs: 1024, ..Resources::default() }).run(
            &emulator,
            &rows,
            &[],
        );
        let cause = outcome
            .err()
            .filter(|fault| fault.instruction == Some(*instruction))
            .map(|fault| fault.cause);
        let lacks_semantics = cause == Some(Cause::Unmodelled("has no semantics yet".into()));
        assert_eq!(
            lacks_semantics,
            Support::of(instruction.opcode()) == Support::DecodedOnly,
            "{instruction}"
        );
    }
}
