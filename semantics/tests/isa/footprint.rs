//! Holds the reads and writes that each row declares to what its semantics really touch.

use std::collections::{BTreeMap, BTreeSet};

use rjcheck_semantics::exec::Support;
use rjcheck_semantics::isa::*;

use crate::samples::{self, variations};
use crate::wave::{BANKS, Entry, Record, noise, run};

const EXEC: Register = Register::Sgpr(Sgpr::EXEC_LO);

/// The seeds without the stray bits that LLVM does not print.
fn seeds() -> impl Iterator<Item = Instruction> {
    samples::seeds().map(|seed| crate::instruction(&seed.to_string()))
}

fn declared(instruction: Instruction, kind: AccessKind) -> BTreeSet<Register> {
    let accesses = instruction.accesses(BANKS).filter(|access| access.kind == kind);
    accesses.flat_map(|access| access.registers()).collect()
}

/// Whether the old content of `register` shows in anything but the bits that it keeps.
fn is_read(instruction: Instruction, entry: Entry, record: &Record, register: Register) -> bool {
    [u32::MAX, noise((entry.seed, 2)) | 1].into_iter().any(|flip| {
        let flipped = Entry { flipped: Some((register, flip)), ..entry };
        run(instruction, flipped).is_none_or(|other| {
            let after = |record: &Record, entry: Entry, register| {
                record.after.get(&register).copied().unwrap_or_else(|| entry.lanes(register))
            };
            let differs = |&touched: &Register| {
                let words = [after(record, entry, touched), after(&other, flipped, touched)];
                let old = [entry.lanes(touched), flipped.lanes(touched)];
                (0..32).any(|lane| {
                    let kept = !(words[0][lane] ^ old[0][lane]) & !(words[1][lane] ^ old[1][lane]);
                    (words[0][lane] ^ words[1][lane]) & !kept != 0
                })
            };
            (&record.effects, record.next) != (&other.effects, other.next)
                || record.after.keys().chain(other.after.keys()).any(differs)
        })
    })
}

/// What `instruction` does in this state that its row does not declare.
fn undeclared(instruction: Instruction, entry: Entry, record: &Record) -> Vec<String> {
    let [reads, writes, partial] = [AccessKind::Read, AccessKind::Write, AccessKind::PartialWrite]
        .map(|kind| declared(instruction, kind));
    // A resource that is no buffer leaves the result as it was. Compilers count on a whole write.
    let segment = instruction.memory().map(|memory| memory.segment);
    let has_resource = matches!(segment, Some(Segment::Buffer | Segment::ScalarBuffer));
    let mut faults = Vec::new();
    for (&register, &lanes) in &record.after {
        let is_written = writes.contains(&register) || partial.contains(&register);
        if lanes != entry.lanes(register) && !is_written {
            faults.push(format!("writes {register}"));
        }
        // A wave always holds these two. Any other is fetched when it is needed.
        let is_held = matches!(register, Register::Scc | Register::Mode);
        let lives_on = partial.contains(&register) || has_resource && is_written;
        if !(reads.contains(&register) || lives_on)
            && (is_held || record.fetched.contains(&register))
            && is_read(instruction, entry, record, register)
        {
            faults.push(format!("reads {register}"));
        }
    }
    // Liveness ends at a whole write, so none of the old bits may stay in an active lane.
    for &register in writes.difference(&reads).filter(|register| !partial.contains(register)) {
        let flipped = Entry { flipped: Some((register, u32::MAX)), ..entry };
        let other = run(instruction, flipped);
        let exec = if matches!(register, Register::Vgpr(_)) { entry.word(EXEC, 0) } else { 1 };
        let after = |record: &Record, lane: usize| Some(record.after.get(&register)?[lane]);
        let keeps = |lane: usize| {
            let mine = after(record, lane);
            mine.is_none() || other.as_ref().is_some_and(|other| mine != after(other, lane))
        };
        if (0..32).any(|lane| exec >> lane & 1 != 0 && keeps(lane)) {
            faults.push(format!("keeps some of {register}"));
        }
    }
    faults
}

#[test]
fn nothing_is_touched_that_the_row_does_not_declare() {
    let (mut faults, mut ran) = (BTreeMap::new(), BTreeSet::new());
    let seeds = seeds().flat_map(|seed| [seed; 4]);
    for (instruction, seed) in seeds.chain(variations(4)).zip(0..) {
        let entry = Entry { seed, flipped: None };
        let Some(record) = run(instruction, entry) else { continue };
        ran.extend(instruction.parts().map(|part| part.opcode()));
        let found = undeclared(instruction, entry, &record);
        if !found.is_empty() && !instruction.indexes_registers() {
            faults.entry(instruction.opcode()).or_insert(format!("{instruction}: {found:?}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    let missed: Vec<_> = Opcode::all()
        .filter(|opcode| Support::of(*opcode).is_provable() && !ran.contains(opcode))
        .collect();
    assert_eq!(missed, []);
}

/// A needless entry keeps a register alive, so that right code is refuted.
#[test]
fn each_register_that_a_row_declares_is_touched() {
    let mut idle = BTreeMap::new();
    // Hints and indexed operands name registers whose content the semantics do not need.
    for instruction in seeds().filter(|it| !it.is_only_timing() && !it.indexes_registers()) {
        // OPSEL may pick one dword of a pair twice.
        if instruction.operand(Slot::Src0).is_some_and(|source| source.ty == Type::PkF32) {
            continue;
        }
        let entries = (0..6).map(|seed| Entry { seed, flipped: None });
        let records: Vec<_> =
            entries.filter_map(|entry| Some((entry, run(instruction, entry)?))).collect();
        for access in instruction.accesses(BANKS).filter(|_| !records.is_empty()) {
            let is_touched = |register| {
                records.iter().any(|(entry, record)| match (register, access.kind) {
                    // Any float operand brings MODE in, whether or not its value matters.
                    (Register::Mode, _) => true,
                    (Register::Scc, AccessKind::Read) => {
                        is_read(instruction, *entry, record, register)
                    }
                    (Register::Scc, _) => [0, 1].into_iter().any(|flip| {
                        let entry = Entry { flipped: Some((register, flip)), ..*entry };
                        run(instruction, entry)
                            .is_some_and(|it| it.after[&register] != entry.lanes(register))
                    }),
                    (_, AccessKind::Read) => record.fetched.contains(&register),
                    _ => record.after.contains_key(&register),
                })
            };
            if let Some(register) = access.registers().find(|&register| !is_touched(register)) {
                idle.insert(instruction.opcode(), format!("{instruction}: {register}"));
            }
        }
    }
    assert!(idle.is_empty(), "{idle:#?}");
}
