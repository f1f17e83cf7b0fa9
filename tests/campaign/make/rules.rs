//! Shapes of the proved rules, each in a kernel that fills its registers and stores its results.

use super::instructions::EXEC;
use super::programs::ENTRY;
use crate::Random;
use crate::program::buffer::{RESULTS, SCALARS};
use crate::program::{KERNEL, Line, Program, Routine, Uses, decode};
use rand::Rng;
use rand::seq::IndexedRandom;
use rjcheck_equivalence::{Allow, Pair, Rule, Shape, Verdict};
use rjcheck_semantics::isa::{Banks, Modifier, Op, Register, Sgpr, Unit, assemble_physical};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::LazyLock;

/// As many as fit the buffer.
const MOST_VGPRS: usize = 120;

/// A run cannot be told of preconditions or relaxations, nor where private memory is free.
fn is_unconditional(shape: &Shape) -> Option<Pair> {
    let pair = shape.pair().ok().filter(|_| shape.is_excluded().is_ok_and(|it| !it))?;
    (pair.preconditions.is_empty() && pair.allow == Allow::default() && !pair.dead.scratch)
        .then_some(pair)
}

static SHAPES: LazyLock<Vec<Vec<Shape<'static>>>> = LazyLock::new(|| {
    let proved = Rule::bundled().iter().filter(|rule| rule.expected() == Verdict::Proved);
    proved.map(|rule| rule.shapes().unwrap()).collect()
});

fn registers(pair: &Pair) -> BTreeSet<Register> {
    let mut named = BTreeSet::new();
    for side in [&pair.b0, &pair.a0] {
        let mut banks = Banks::default();
        for (_, op) in side.instructions() {
            let uses = Uses::under(&op, banks);
            named.extend(uses.read.into_iter().chain(uses.written));
            if op.op() == Op::S_SET_VGPR_MSB {
                banks = Banks(op.modifier(Modifier::Simm16) as u8);
            }
        }
    }
    named
}

/// An access that needs no VGPR for its address, since a shape may use any.
fn by_lane(kind: &str, vgpr: impl Display, offset: usize) -> String {
    format!(
        "s_wait_xcnt 0\ns_add_nc_u64 s[68:69], s[64:65], {offset}
        global_{kind}_addtid_b32 {vgpr}, s[68:69]\n"
    )
}

/// B0, and its right translation.
pub fn programs(random: &mut Random) -> Option<[Program; 2]> {
    let pair = is_unconditional(SHAPES.choose(random)?.choose(random)?)?;
    let named = registers(&pair);
    let vgprs: Vec<_> = named.iter().filter(|it| matches!(it, Register::Vgpr(_))).collect();
    let is_plain = |it: &&Register| matches!(it, Register::Sgpr(sgpr) if *sgpr <= Sgpr::VCC_HI || *sgpr == Sgpr::M0);
    let sgprs: Vec<_> = named.iter().filter(is_plain).collect();
    let has_base = (64..70).any(|code| named.contains(&Register::Sgpr(Sgpr(code))));
    (!has_base && vgprs.len() <= MOST_VGPRS && sgprs.len() < 30).then_some(())?;
    let uses = |unit| pair.b0.instructions().any(|(_, op)| op.unit() == unit);

    let mut before = format!("{ENTRY}\nv_lshlrev_b32 v0, 4, v0\n");
    let mut after = format!("s_wait_idle\ns_wait_alu 0\n{}", "v_nop\n".repeat(9));
    after += "s_cselect_b32 s66, 1, 0\n";
    let lds_rows = (0..if uses(Unit::Lds) { 4096 } else { 0 }).step_by(512);
    for row in lds_rows.clone() {
        before += &format!(
            "global_load_b128 v[4:7], v0, s[64:65] offset:{row}\ns_wait_idle
            ds_store_b128 v0, v[4:7] offset:{row}\n"
        );
    }
    before += "s_wait_idle\n";
    for (row, vgpr) in vgprs.iter().enumerate() {
        before += &by_lane("load", vgpr, 128 * row);
    }
    let is_masked = !uses(Unit::Matrix) && random.random();
    for (place, sgpr) in sgprs.iter().copied().chain(is_masked.then_some(&EXEC)).enumerate() {
        let offset = SCALARS + 4 * place;
        before +=
            &format!("s_load_b32 s66, s[64:65], {offset}\ns_wait_idle\ns_mov_b32 {sgpr}, s66\n");
    }
    before += "s_wait_idle\ns_bitcmp1_b32 s66, 0\n";

    let is_live = |register: &&&Register| !pair.dead.registers.contains(register);
    after += "s_mov_b32 s67, exec_lo\ns_mov_b32 exec_lo, -1\n";
    after.extend(
        vgprs
            .iter()
            .filter(is_live)
            .enumerate()
            .map(|(row, vgpr)| by_lane("store", vgpr, RESULTS + 128 * row)),
    );
    after += "s_wait_idle\nv_mov_b32 v0, s67\n";
    let scc = Register::Sgpr(Sgpr(66));
    let live_scc = (!pair.dead.registers.contains(&Register::Scc)).then_some(&scc);
    for (lane, sgpr) in sgprs.iter().filter(is_live).copied().chain(live_scc).enumerate() {
        after += &format!("v_writelane_b32 v0, {sgpr}, {lane}\n");
    }
    after += &by_lane("store", "v0", RESULTS + 128 * MOST_VGPRS);
    after += "s_wait_idle\nv_mbcnt_lo_u32_b32 v0, -1, 0\nv_lshlrev_b32 v0, 4, v0\n";
    for row in lds_rows {
        after += &format!(
            "ds_load_b128 v[4:7], v0 offset:{row}\ns_wait_idle
            global_store_b128 v0, v[4:7], s[64:65] offset:{row}\ns_wait_idle\n"
        );
    }
    after += "s_endpgm";

    let code = |words: &[u32]| decode(words).into_iter().map(Line::Op).collect::<Vec<_>>();
    let [prologue, epilogue] =
        [before, after].map(|it| code(&assemble_physical(&it).unwrap().words));
    let float_mode = *[0xf0, random.random()].choose(random)?;
    Some([&pair.b0, &pair.a0].map(|side| {
        let mut program = Program::new(1024, float_mode);
        let (prologue, epilogue) = (prologue.clone(), epilogue.clone());
        program.routines.push(Routine {
            entry: KERNEL,
            prologue,
            body: code(side.words()),
            epilogue,
        });
        program.dead = Some(pair.dead.registers.iter().map(Register::to_string).collect());
        program
    }))
}
