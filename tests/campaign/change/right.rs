//! Changes that keep a generated program right. None may be refuted.

use super::{Change, Place, change, find, in_body, insert};
use crate::Random;
use crate::program::{
    BRANCHES, KERNEL, Line, PRIVATE_BYTES, Program, Uses, descriptor, jump, lines, note,
};
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};
use rjcheck_semantics::isa::{Instruction, Modifier, Op, Register, Slot, Value, Vgpr};

pub const CHANGES: &[Change] = &[
    change("padding or a wait added", 3, pad),
    change("code moved out of line", 3, |program, random| outline(program, random, false)),
    change("code moved far", 2, |program, random| outline(program, random, true)),
    change("routines moved", 1, rearrange),
    change("branch inverted", 1, invert),
    change("dead register renamed", 3, rename),
    change("independent instructions swapped", 4, swap),
    change("load split", 3, split),
    change("register spilled", 2, |program, random| spill(program, random, PRIVATE_BYTES)),
    change("more VGPRs", 1, grow),
];

const PADDING: [&str; 10] = [
    "s_nop 0",
    "v_nop",
    "s_delay_alu 1",
    "s_wait_alu 0",
    "s_wait_idle",
    "s_wait_loadcnt 0",
    "s_wait_loadcnt 1",
    "s_wait_storecnt_dscnt 0",
    "s_wait_kmcnt 0",
    "s_wait_xcnt 0",
];

fn pad(program: &mut Program, random: &mut Random) -> Option<Place> {
    let padding = lines(PADDING.choose(random)?);
    in_body(program, random, |body, random| insert(body, random, padding))
}

/// Moves a few lines to the end of their routine. A far jump builds its target in s[46:47].
fn outline(program: &mut Program, random: &mut Random, is_far: bool) -> Option<Place> {
    let is_taken = program.lines().any(|line| matches!(line, Line::Address { pair: 46, .. }));
    (!is_far || !is_taken).then_some(())?;
    let [out, back, end] = [(); 3].map(|()| program.label());
    let go = |to| match is_far {
        true => {
            vec![Line::Address { pair: 46, of: to, skew: 0 }, lines("s_set_pc_i64 s[46:47]")[0]]
        }
        false => vec![jump("s_branch", to)],
    };
    let place = in_body(program, random, |body, random| {
        let start = (0..body.len()).choose(random)?;
        let stop = body.len().min(start + random.random_range(1..4));
        let moved = body.splice(start..stop, [go(out), vec![Line::Label(back)]].concat()).collect();
        let around = vec![jump("s_branch", end), Line::Label(out)];
        body.extend([around, moved, go(back), vec![Line::Label(end)]].concat());
        Some(())
    })?;
    program.dead.take_if(|_| is_far);
    Some(place)
}

fn rearrange(program: &mut Program, random: &mut Random) -> Option<Place> {
    program.routines.shuffle(random);
    program.text_padding = random.random_range(1..1200);
    Some(Place::File)
}

fn invert(program: &mut Program, random: &mut Random) -> Option<Place> {
    let next = program.label();
    in_body(program, random, |body, random| {
        let (at, (to, which)) = find(body, random, |rest| {
            let Line::Jump(_, to) = rest[0] else { return None };
            Some((to, BRANCHES.iter().position(|branch| jump(branch, to) == rest[0])?))
        })?;
        body.splice(
            at..=at,
            [jump(BRANCHES[which ^ 1], next), jump("s_branch", to), Line::Label(next)],
        );
        Some(())
    })
}

fn vgpr(number: u8) -> Register {
    Register::Vgpr(Vgpr(number.into()))
}

/// The instructions from a write of v32 or v33 to its one use, and that register.
fn temporary(rest: &[Line]) -> Option<(Vec<Instruction>, u8)> {
    let written = Uses::of(&rest[0].op()?).written;
    let number = [32, 33].into_iter().find(|&number| written.contains(&vgpr(number)))?;
    let mut ops: Vec<_> = rest.iter().map_while(Line::op).take(6).collect();
    ops.truncate(1 + ops.iter().position(|op| Uses::of(op).read.contains(&vgpr(number)))?);
    // A swap may have brought in others, which a spill must not come between.
    ops[1..ops.len() - 1].iter().all(Instruction::is_wait).then_some((ops, number))
}

fn renamed(ops: &[Instruction], from: u8, to: u8) -> Option<Vec<Line>> {
    let rename = |value| if value == Value::Vgpr(from) { Value::Vgpr(to) } else { value };
    ops.iter().map(|op| op.with_registers(|operand| rename(operand.value)).map(Line::Op)).collect()
}

/// Keeps some temporary in the VGPR `to`.
pub fn rename_to(program: &mut Program, random: &mut Random, to: u8) -> Option<Place> {
    // The code after a fragment may overwrite a dead register at once, so no replay may need it.
    let wait = lines(if program.dead.is_some() { "s_wait_xcnt 0" } else { "" });
    in_body(program, random, |body, random| {
        let (at, (ops, from)) = find(body, random, temporary)?;
        body.splice(at..at + ops.len(), [renamed(&ops, from, to)?, wait].concat());
        Some(())
    })
}

fn rename(program: &mut Program, random: &mut Random) -> Option<Place> {
    let is_used = |it| program.lines().filter_map(Line::op).any(|op| Uses::of(&op).has(vgpr(it)));
    let free = (36..40).find(|&number| !is_used(number))?;
    rename_to(program, random, free)
}

/// Keeps a temporary of the kernel in a live register, which waits at the private offset `slot`.
pub fn spill(program: &mut Program, random: &mut Random, slot: u32) -> Option<Place> {
    let body = &mut program.routines.iter_mut().find(|it| it.entry == KERNEL)?.body;
    let (at, (ops, from)) = find(body, random, temporary)?;
    let is_apart = |&it: &u8| ops.iter().all(|op| !Uses::of(op).has(vgpr(it)));
    let to = (0..4).filter(is_apart).choose(random)?;
    let save =
        format!("s_wait_idle\nscratch_store_b32 off, v{to}, off offset:{slot}\ns_wait_xcnt 0");
    let restore =
        format!("s_wait_xcnt 0\nscratch_load_b32 v{to}, off, off offset:{slot}\ns_wait_loadcnt 0");
    body.splice(
        at..at + ops.len(),
        [lines(&save), renamed(&ops, from, to)?, lines(&restore)].concat(),
    );
    program.descriptor[descriptor::PRIVATE_BYTES] = PRIVATE_BYTES + 16;
    program.note.insert(note::PRIVATE_BYTES, PRIVATE_BYTES + 16);
    program.dead.take_if(|dead| !dead.iter().any(|name| name == "scratch"));
    Some(Place::Kernel)
}

/// Swaps two computations, or one and an access. What some spacing rule concerns stays in place.
fn swap(program: &mut Program, random: &mut Random) -> Option<Place> {
    in_body(program, random, |body, random| {
        let (at, ()) = find(body, random, |rest| {
            let stand_in = |line: &Line| match line {
                Line::Address { pair: 40, .. } => lines("s_mov_b64 s[40:41], 0")[0].op(),
                _ => line.op(),
            };
            let ops = [stand_in(&rest[0])?, stand_in(rest.get(1)?)?];
            let [first, second] = ops.each_ref().map(Uses::of);
            let computes = |op: &Instruction| {
                let is_spaced = op.is_any_transcendental() || op.is_cross_lane();
                op.is_pure() && !is_spaced && !Uses::of(op).written.is_empty()
            };
            (ops.iter().any(computes)
                && ops.iter().all(|op| computes(op) || op.memory().is_some())
                && !first.has_any(&second.written)
                && !second.has_any(&first.written))
            .then_some(())
        })?;
        body.swap(at, at + 1);
        Some(())
    })
}

/// Makes two loads of a wide one, and waits for both as translators do.
fn split(program: &mut Program, random: &mut Random) -> Option<Place> {
    in_body(program, random, |body, random| {
        let (at, mut halves) = find(body, random, |rest| {
            let op = rest[0].op()?;
            let (name, base, counter) = match op.op() {
                Op::DS_LOAD_B64 => ("ds", "", "dscnt"),
                Op::GLOBAL_LOAD_B64 => ("global", ", s[64:65]", "loadcnt"),
                _ => return None,
            };
            let hints = [Modifier::Scope, Modifier::Th, Modifier::Nv];
            hints.iter().all(|&hint| op.modifier(hint) == 0).then_some(())?;
            let Value::Vgpr(first) = op.operand(Slot::Dst)?.value else { return None };
            let half = |index: u32| {
                let (vgpr, offset) =
                    (u32::from(first) + index, op.modifier(Modifier::Offset) + 4 * index);
                format!("{name}_load_b32 v{vgpr}, v44{base} offset:{offset}")
            };
            Some([half(0), half(1), format!("s_wait_{counter} 0")])
        })?;
        halves[..2].shuffle(random);
        body.splice(at..=at, lines(&halves.join("\n")));
        Some(())
    })
}

/// Adds 16 VGPRs for each granule.
pub fn grow_by(program: &mut Program, granules: u32) -> Option<Place> {
    program.descriptor[descriptor::RSRC1] += granules;
    *program.note.get_mut(note::VGPRS)? += 16 * granules;
    Some(Place::File)
}

fn grow(program: &mut Program, _: &mut Random) -> Option<Place> {
    grow_by(program, 1)
}
