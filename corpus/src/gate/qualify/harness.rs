//! A kernel around one form: every live register is loaded before it and stored after it, so a
//! translator can know no input and drop no result.

use std::collections::BTreeSet;
use std::fmt::Write;

use rjcheck_semantics::isa::{
    Addressing, Banks, Counter, Instruction, Op, Register, Segment, Sgpr, SyntaxError, Unit, Vgpr,
};
use rjcheck_semantics::isa::{Modifier, Slot, assemble_physical};

use super::{FloatMode, Kernel};

const BANK_VGPRS: u16 = 256;
const ALL_SGPRS: u8 = Sgpr::VCC_LO.0;
const B0_MATRIX_SLOTS: usize = 4;
/// A dword for each of 32 lanes.
const SLOT_BYTES: usize = 128;

/// What surrounds a form.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub name: &'static str,
    /// s0 to s105 are live.
    sgpr_pressure: bool,
    /// Every VGPR is live, in all banks up to the highest that the form uses.
    vgpr_pressure: bool,
    float_mode: FloatMode,
}

const fn setting(name: &'static str, sgprs: bool, vgprs: bool, float_mode: FloatMode) -> Setting {
    Setting { name, sgpr_pressure: sgprs, vgpr_pressure: vgprs, float_mode }
}

const SETTINGS: [Setting; 5] = [
    setting("no_pressure", false, false, FloatMode::Default),
    setting("sgpr_pressure", true, false, FloatMode::Default),
    setting("vgpr_pressure", false, true, FloatMode::Default),
    setting("full_pressure", true, true, FloatMode::Default),
    setting("flushing", false, false, FloatMode::Flushing),
];

/// B0 code that starts and ends with banks 0, and what it touches.
pub struct Form {
    words: Vec<u32>,
    vgprs: BTreeSet<u16>,
    sgprs: BTreeSet<u8>,
    counters: BTreeSet<Counter>,
    units: Vec<Unit>,
    /// The first VGPR of the last matrix result.
    product: Option<Vgpr>,
    /// The bits of M0 that may be set.
    m0_mask: u32,
}

impl Form {
    pub fn new(code: &[Instruction]) -> Self {
        // An addtid base with bit 19 set is outside LDS, where sources disagree on how it wraps.
        let has_lds_base = code
            .iter()
            .filter_map(Instruction::memory)
            .any(|it| (it.segment, it.addressing) == (Segment::Lds, Addressing::Addtid));
        let mut form = Self {
            product: None,
            m0_mask: if has_lds_base { !(1 << 19) } else { u32::MAX },
            words: code.iter().flat_map(Instruction::words).copied().collect(),
            vgprs: BTreeSet::new(),
            sgprs: BTreeSet::new(),
            counters: code.iter().flat_map(Instruction::counters).collect(),
            units: code.iter().map(Instruction::unit).collect(),
        };
        let mut banks = Banks(0);
        for instruction in code {
            if instruction.op() == Op::S_SET_VGPR_MSB {
                banks = Banks(instruction.modifier(Modifier::Simm16) as u8);
            }
            if instruction.unit() == Unit::Matrix {
                form.product = instruction.operand(Slot::Dst).and_then(|d| d.vgpr(banks));
            }
            for register in instruction.accesses(banks).flat_map(|access| access.registers()) {
                match register {
                    Register::Vgpr(Vgpr(number)) => form.vgprs.insert(number),
                    Register::Sgpr(Sgpr(code)) if code < ALL_SGPRS => form.sgprs.insert(code),
                    _ => false,
                };
            }
        }
        form
    }

    /// The float mode is varied only where the form computes in the vector unit.
    pub fn settings(&self) -> impl Iterator<Item = Setting> + use<> {
        let computes = self.units.iter().any(|unit| matches!(unit, Unit::Valu | Unit::Matrix));
        SETTINGS.into_iter().filter(move |s| computes || s.float_mode == FloatMode::Default)
    }

    pub fn kernel(&self, name: String, setting: Setting) -> Result<Kernel, SyntaxError> {
        let (mut vgprs, mut sgprs) = (self.vgprs.clone(), self.sgprs.clone());
        // The pointer to the buffer, and the VGPR through which scalars are stored.
        let is_free = |base: &u8| !sgprs.contains(base) && !sgprs.contains(&(base + 1));
        let base = (2..).step_by(2).find(is_free).unwrap_or_default();
        let carrier = (0..).find(|number| !vgprs.contains(number)).unwrap_or_default();
        vgprs.insert(carrier);
        if setting.vgpr_pressure {
            vgprs.extend(0..(vgprs.last().unwrap_or(&0) + 1).next_multiple_of(BANK_VGPRS));
        }
        if setting.sgpr_pressure {
            sgprs.extend((0..ALL_SGPRS).filter(|code| code & !1 != base));
        }
        let sgpr_count = sgprs.last().map_or(0, |last| last + 1).max(base + 2);
        let mut scalars: Vec<_> = sgprs.iter().map(|code| format!("s{code}")).collect();
        scalars.extend(["vcc_lo", "vcc_hi"].map(String::from));

        let buffer = format!("s[{base}:{}]", base + 1);
        let mut slots = (0..).step_by(SLOT_BYTES);
        let mut place = || format!("{buffer} offset:{}", slots.next().unwrap_or_default());
        let mut before = format!("s_load_b64 {buffer}, s[0:1], 0\ns_wait_kmcnt 0\n");
        for number in &vgprs {
            let _ = writeln!(before, "global_load_addtid_b32 v{number}, {}", place());
        }
        let _ = writeln!(
            before,
            "s_load_b64 vcc, {buffer}, 0\ns_wait_loadcnt 0\ns_wait_kmcnt 0\n\
             s_and_b32 m0, vcc_lo, {:#x}\ns_cmp_lt_u32 vcc_lo, vcc_hi",
            self.m0_mask
        );
        // A matrix instruction needs every lane. Anything else meets any EXEC, even an empty one.
        if self.product.is_none() {
            before += "s_mov_b32 exec_lo, vcc_hi\n";
        }
        for (index, scalar) in scalars.iter().enumerate() {
            let _ = writeln!(before, "s_load_b32 {scalar}, {buffer}, {}", 8 + 4 * index);
        }
        before += "s_wait_kmcnt 0\n";

        let mut store = |number: u16| format!("global_store_addtid_b32 v{number}, {}\n", place());
        let waits = self.counters.iter().map(|counter| format!("s_wait_{counter} 0\n"));
        let mut after: String = waits.collect();
        // A consumer as close as B0 allows, so that A0's longer spacing is the translator's to add.
        if let Some(result) = self.product {
            after +=
                &format!("{}v_mov_b32 {result}, {result}\n", "v_nop\n".repeat(B0_MATRIX_SLOTS));
        }
        // The first store shows EXEC, and the others show the lanes that the form had to leave.
        after += &(store(carrier) + "s_wait_xcnt 0\ns_mov_b32 exec_lo, -1\n");
        after.extend(vgprs.iter().map(|&number| store(number)));
        for scalar in scalars.iter().map(String::as_str).chain(["m0", "src_scc"]) {
            let _ =
                write!(after, "s_wait_xcnt 0\nv_mov_b32 v{carrier}, {scalar}\n{}", store(carrier));
        }
        after += "s_endpgm\n";

        let (before, after) = (assemble_physical(&before)?.words, assemble_physical(&after)?.words);
        Ok(Kernel {
            name,
            words: [before, self.words.clone(), after].concat(),
            vgprs: vgprs.last().map_or(0, |last| last + 1),
            sgprs: u16::from(sgpr_count) + 2,
            float_mode: setting.float_mode,
        })
    }
}

#[cfg(test)]
mod tests {
    use rjcheck_equivalence::program::Validator;
    use rjcheck_equivalence::{Fragment, Options, Rule, Verdict};

    use super::*;
    use crate::objects::code_object::CodeObject;

    /// The kernel must not itself make a right rewrite wrong, nor hide that one is missing.
    #[test]
    fn bundled_rewrites_prove_in_their_kernels_and_copies_do_not() {
        let (mut checked, mut faults) = (0, Vec::new());
        for rule in Rule::bundled().iter().filter(|rule| rule.expected() == Verdict::Proved) {
            let shapes = rule.shapes().unwrap();
            let accepted: Vec<_> = shapes.iter().filter(|s| !s.is_excluded().unwrap()).collect();
            for shape in [accepted[0], accepted[accepted.len() - 1]] {
                let pair = shape.pair().unwrap();
                let form = |code: &Fragment| {
                    Form::new(&Vec::from_iter(code.instructions().map(|(_, op)| op)))
                };
                let b0 = form(&shape.b0().unwrap());
                // The kernel has no private memory, and keeps every operand live.
                let is_operand =
                    |dead: &Register| matches!(dead, Register::Sgpr(s) if b0.sgprs.contains(&s.0));
                if pair.dead.scratch || pair.dead.registers.iter().any(is_operand) {
                    continue;
                }
                checked += 1;
                let a0 = Form { words: pair.a0.words().to_vec(), ..form(&shape.b0().unwrap()) };
                let [b0, a0] = [b0, a0].map(|form| {
                    Kernel { vgprs: 1024, ..form.kernel("k".into(), SETTINGS[0]).unwrap() }.to_elf()
                });
                let mut options = Options::default();
                options.allow = pair.allow;
                let validator = Validator::new(options);
                let check = |a0: &[u8]| {
                    let [b0, a0] =
                        [&b0[..], a0].map(|bytes| CodeObject::parse(bytes).unwrap().image);
                    validator.validate(&b0, &a0, None).unwrap()
                };
                let report = check(&a0);
                if report.verdict != Verdict::Proved {
                    let remark =
                        report.findings.iter().map(|f| &f.remark).chain(&report.undecided).next();
                    faults.push(format!(
                        "{} {shape}: {} {}",
                        rule.name(),
                        report.verdict,
                        remark.unwrap().message
                    ));
                }
                if pair.a0.words() != pair.b0.words() && check(&b0).verdict != Verdict::Refuted {
                    faults.push(format!("{} {shape}: a copy is not refuted", rule.name()));
                }
            }
        }
        assert!(checked >= 40, "only {checked} shapes");
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}
