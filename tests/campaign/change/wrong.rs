//! Changes that may break a program. Only the runs say whether one did.

use super::right::{grow_by, rename_to, spill};
use super::{Change, Place, change, find, in_body, insert};
use crate::Random;
use crate::make::instructions::{ACCESS_POOL, ARITHMETIC_POOL, crowd, flip};
use crate::program::{
    BRANCHES, Line, PRIVATE_BYTES, Program, SymbolKind, Uses, descriptor, jump, lines, note,
};
use rand::Rng;
use rand::seq::{IndexedMutRandom, IndexedRandom, IteratorRandom};
use rjcheck_semantics::isa::{Counter, Instruction, Register};

/// Those that need no more than a list of instructions, and so suit a rule too.
pub const OF_INSTRUCTIONS: &[Change] = CHANGES.split_at(3).0;

pub const CHANGES: &[Change] = &[
    change("instruction changed", 24, alter),
    change("line dropped, repeated or moved", 10, displace),
    change("wait weakened, dropped or sunk", 12, weaken),
    change("instruction added", 5, add),
    change("branch changed", 3, redirect),
    change("register taken", 7, take_register),
    change("register borrowed", 4, borrow),
    change("source of an access taken", 4, take_source),
    change("accesses reordered", 10, reorder),
    change("spill misplaced or undeclared", 3, misspill),
    change("address stale", 5, misaddress),
    change("table changed", 3, retabulate),
    change("relocation changed", 2, relocate),
    change("symbol changed", 2, resymbol),
    change("descriptor changed", 4, redescribe),
    change("note or header changed", 2, renote),
];

/// Padding is most of some rules, and changing it tests no value.
fn computing(rest: &[Line]) -> Option<Instruction> {
    rest[0].op().filter(|op| !op.is_wait() && op.accesses(Default::default()).next().is_some())
}

fn alter(program: &mut Program, random: &mut Random) -> Option<Place> {
    in_body(program, random, |body, random| {
        let (at, op) = match random.random_ratio(1, 8) {
            true => find(body, random, |rest| rest[0].op())?,
            false => find(body, random, computing)?,
        };
        body[at] =
            Line::Op(if random.random_ratio(1, 5) { crowd(op, random)? } else { flip(op, random) });
        Some(())
    })
}

fn displace(program: &mut Program, random: &mut Random) -> Option<Place> {
    in_body(program, random, |body, random| {
        let (at, _) = find(body, random, computing)?;
        let line = body.remove(at);
        let near = (at + random.random_range(0..5)).saturating_sub(2).min(body.len());
        match random.random_range(0..4) {
            0 => {}
            1 => [near, at].into_iter().for_each(|at| body.insert(at, line)),
            _ => body.insert(near, line),
        }
        Some(())
    })
}

fn weaken(program: &mut Program, random: &mut Random) -> Option<Place> {
    in_body(program, random, |body, random| {
        let (at, wait) = find(body, random, |rest| rest[0].op().filter(Instruction::is_wait))?;
        // A wait for two counters has one in each byte.
        let step = *[1, 1, 1, 2, 0x100].choose(random)?;
        let weaker = Instruction::decode(&[wait.words()[0] + step]).ok()?;
        body.remove(at);
        match random.random_range(0..3) {
            0 => {}
            1 => body.insert(at, Line::Op(weaker)),
            _ => body.insert(body.len().min(at + random.random_range(1..4)), Line::Op(wait)),
        }
        Some(())
    })
}

fn add(program: &mut Program, random: &mut Random) -> Option<Place> {
    let op = [&ARITHMETIC_POOL, &ARITHMETIC_POOL, &ACCESS_POOL].choose(random)?.draw(random);
    in_body(program, random, |body, random| insert(body, random, vec![Line::Op(op)]))
}

/// Changes the condition of a branch, or moves a label or a jump past its neighbour.
fn redirect(program: &mut Program, random: &mut Random) -> Option<Place> {
    in_body(program, random, |body, random| {
        let is_control = |rest: &[Line]| matches!(rest[0], Line::Jump(..) | Line::Label(_));
        let (at, ()) = find(body, random, |rest| is_control(rest).then_some(()))?;
        let other = (at + 2 * random.random_range(0..2)).saturating_sub(1).min(body.len() - 1);
        match body[at] {
            Line::Jump(_, to) if random.random() => body[at] = jump(BRANCHES.choose(random)?, to),
            _ => body.swap(at, other),
        }
        Some(())
    })
}

/// Some of each kind: results, temporaries, free ones, callee-saved ones and a caller's own.
const VGPRS: [u8; 12] = [0, 1, 2, 3, 5, 32, 33, 34, 36, 40, 41, 42];
const SGPRS: [&str; 14] = [
    "s0", "s1", "s2", "s3", "s29", "s31", "s34", "s40", "s42", "s44", "s56", "s57", "vcc_lo", "m0",
];

fn take_register(program: &mut Program, random: &mut Random) -> Option<Place> {
    let (vgpr, sgpr) = (*VGPRS.choose(random)?, SGPRS.choose(random)?);
    let text = match random.random_range(0..8) {
        0 => return rename_to(program, random, vgpr),
        1 => format!("v_writelane_b32 v{vgpr}, 5, {}", random.random_range(0..32)),
        2 => format!(
            "s_mov_b32 s45, exec_lo\ns_mov_b32 exec_lo, -1\nv_mov_b32 v{vgpr}, 5\ns_mov_b32 exec_lo, s45"
        ),
        3 | 4 => format!("v_mov_b32 v{vgpr}, 5"),
        5 => "s_cmp_eq_u32 s0, s1".to_owned(),
        _ => format!("s_mov_b32 {sgpr}, 5"),
    };
    in_body(program, random, |body, random| insert(body, random, lines(&text)))
}

/// Saves a register, works, and gives it back at once or a little later.
fn borrow(program: &mut Program, random: &mut Random) -> Option<Place> {
    let ((file, spare), number) =
        (*[("s", 45), ("v", 39)].choose(random)?, random.random_range(0..4));
    let copy = |to, from| lines(&format!("{file}_mov_b32 {file}{to}, {file}{from}"))[0];
    let work = if random.random() {
        copy(number, number ^ 1)
    } else {
        Line::Op(ARITHMETIC_POOL.draw(random))
    };
    in_body(program, random, |body, random| {
        let at = random.random_range(0..=body.len());
        body.insert(body.len().min(at + random.random_range(0..2)), copy(number, spare));
        body.splice(at..at, [copy(spare, number), work]);
        Some(())
    })
}

/// Overwrites a register that an access has just read, and perhaps restores it.
fn take_source(program: &mut Program, random: &mut Random) -> Option<Place> {
    in_body(program, random, |body, random| {
        let may_replay = |op: &Instruction| op.counters().any(|counter| counter == Counter::X);
        let (at, op) = find(body, random, |rest| rest[0].op().filter(may_replay))?;
        let source = Uses::of(&op).read.into_iter().choose(random)?;
        let (file, spare) = match source {
            Register::Vgpr(_) => ("v", "v39"),
            Register::Sgpr(_) => ("s", "s45"),
            _ => return None,
        };
        let copy = |to: &dyn std::fmt::Display, from: &dyn std::fmt::Display| {
            lines(&format!("{file}_mov_b32 {to}, {from}"))[0]
        };
        let taken = [copy(&spare, &source), copy(&source, &4), copy(&source, &spare)];
        let kept = if random.random() { &taken[..] } else { &taken[1..2] };
        body.splice(at + 1..at + 1, kept.iter().copied());
        Some(())
    })
}

/// Exchanges an access and the next one, or moves the second up to the first, past any waits.
fn reorder(program: &mut Program, random: &mut Random) -> Option<Place> {
    in_body(program, random, |body, random| {
        let is_access =
            |line: &Line| line.op().is_some_and(|op| op.memory().is_some() || op.is_barrier());
        let (at, gap) = find(body, random, |rest| {
            rest[1..].iter().take(4).position(is_access).filter(|_| is_access(&rest[0]))
        })?;
        let second = at + gap + 1;
        match random.random_range(0..4) {
            0 => body[at..=second].rotate_right(1),
            1 if gap > 0 => body[at + 1..=second].rotate_right(1),
            _ => body.swap(at, second),
        }
        Some(())
    })
}

fn misspill(program: &mut Program, random: &mut Random) -> Option<Place> {
    let fault = random.random_range(0..4);
    let slots = [4 * random.random_range(0..10), PRIVATE_BYTES + 16, PRIVATE_BYTES, PRIVATE_BYTES];
    spill(program, random, slots[fault])?;
    match fault {
        2 => program.descriptor[descriptor::PRIVATE_BYTES] = PRIVATE_BYTES,
        3 => _ = program.note.insert(note::PRIVATE_BYTES, PRIVATE_BYTES),
        _ => {}
    }
    Some(Place::File)
}

fn slip(random: &mut Random) -> i64 {
    *[-8, -4, 4, 8, 16].choose(random).unwrap()
}

/// Makes an address or a call name another function, or a place nearby.
fn misaddress(program: &mut Program, random: &mut Random) -> Option<Place> {
    let functions = program.functions();
    in_body(program, random, |body, random| {
        let names_function =
            |line: &Line| matches!(line, Line::Jump(_, to) if functions.contains(to));
        let places =
            body.iter_mut().filter(|it| matches!(it, Line::Address { .. }) || names_function(it));
        match places.choose(random)? {
            Line::Address { of, skew, .. }
                if !functions.contains(of) || random.random_ratio(1, 3) =>
            {
                *skew = slip(random)
            }
            Line::Address { of: to, .. } | Line::Jump(_, to) => *to = *functions.choose(random)?,
            _ => {}
        }
        Some(())
    })
}

fn retabulate(program: &mut Program, random: &mut Random) -> Option<Place> {
    let table = if random.random() { &mut program.among_code } else { &mut program.constants };
    let (at, ()) = find(table, random, |rest| (!matches!(rest[0], Line::Label(_))).then_some(()))?;
    match &mut table[at] {
        Line::Word(word) => *word ^= 1 << random.random_range(0..32),
        _ => table.swap(at, at - 1),
    }
    Some(Place::File)
}

fn relocate(program: &mut Program, random: &mut Random) -> Option<Place> {
    let other = *program.functions().choose(random)?;
    let (at, to) = find(&program.variables, random, |rest| match rest[0] {
        Line::Pointer { to, .. } => Some(to),
        _ => None,
    })?;
    let new = match random.random_range(0..4) {
        0 => vec![Line::Word(0); 2],
        1 => vec![Line::Pointer { to, skew: slip(random) }],
        _ => vec![Line::Pointer { to: other, skew: 0 }],
    };
    program.variables.splice(at..=at, new);
    Some(Place::File)
}

fn resymbol(program: &mut Program, random: &mut Random) -> Option<Place> {
    let other = *program.functions().choose(random)?;
    let index = random.random_range(0..program.symbols.len());
    let symbol = &mut program.symbols[index];
    match random.random_range(0..4) {
        0 => drop(program.symbols.remove(index)),
        1 => symbol.name += "2",
        2 if symbol.kind == SymbolKind::Function => symbol.at = other,
        _ => symbol.skew = slip(random),
    }
    Some(Place::File)
}

fn redescribe(program: &mut Program, random: &mut Random) -> Option<Place> {
    use descriptor::*;
    let words = [
        LDS_BYTES,
        PRIVATE_BYTES,
        ENTRY,
        RSRC1,
        RSRC1,
        RSRC2,
        PROPERTIES,
        random.random_range(0..16),
    ];
    match random.random_range(0..8) {
        0 => program.descriptor_padding = random.random_range(1..=16),
        1 => return grow_by(program, random.random_range(1..8)),
        2 => program.descriptor[RSRC1] -= random.random_range(1..4),
        _ => program.descriptor[*words.choose(random)?] ^= 1 << random.random_range(0..32),
    }
    Some(Place::File)
}

fn renote(program: &mut Program, random: &mut Random) -> Option<Place> {
    let mut values: Vec<_> = program.note.values_mut().collect();
    let value = values.choose_mut(random)?;
    match random.random_range(0..8) {
        0 => program.abi_version = random.random_range(0..4),
        1 => program.argument_offset = 8,
        _ => **value = *[0, **value / 16, **value / 2, **value * 2].choose(random)?,
    }
    Some(Place::File)
}
