//! The code around one side of a counterexample: it sets up the entry state, and reports one place.

use super::window::Window;
use super::{Entry, Place, unfit};
use crate::running::probe::Error;
use crate::running::probe::catalog::{set_mode, settle};
use crate::running::rows::{self, Resources};
use rjcheck_equivalence::{Cell, Fragment};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::hwreg::FP16_OVFL;
use rjcheck_semantics::isa::{Instruction, Register, Sgpr, Vgpr, assemble, assemble_physical};
use rjcheck_semantics::wave::VGPRS;
use rjcheck_semantics::world::{Input, Space};
use std::collections::BTreeSet;

/// Text that any assembler turns back into exactly `words`.
fn listing(words: &[u32]) -> String {
    let (mut text, mut rest) = (String::new(), words);
    while !rest.is_empty() {
        let instruction = Instruction::decode(rest).ok();
        let own = instruction.as_ref().map_or(&rest[..1], Instruction::words);
        let printed =
            instruction.map_or("not an instruction".into(), |instruction| instruction.to_string());
        let has_halves = printed.contains(".l") || printed.contains(".h");
        text += &match assemble(&printed) {
            Ok(again) if again.words == own && !has_halves => format!("{printed}\n"),
            _ => format!(
                ".long {}  ; {printed}\n",
                own.iter().map(|word| format!("{word:#010x}")).collect::<Vec<_>>().join(", ")
            ),
        };
        rest = &rest[own.len()..];
    }
    text
}

/// Runs `body` with `start` in v8, and again `step` higher until that reaches `end`.
fn sweep(label: &str, start: &str, step: u32, end: u32, body: &str) -> String {
    if end == 0 {
        return String::new();
    }
    format!(
        "{start}\n{label}:\n{body}\ns_wait_idle\nv_add_nc_u32 v8, {step}, v8\n\
         v_cmp_gt_u32 vcc_lo, {end}, v8\ns_cbranch_vccnz {label}\n"
    )
}

/// Starts each lane at a dword of its own.
const BY_LANE: &str = "v_mbcnt_lo_u32_b32 v8, -1, 0\nv_lshlrev_b32 v8, 2, v8";

/// Registers that the code leaves alone, and so can carry things past it.
#[derive(Clone, Copy)]
pub struct Spares {
    /// The first of four, for the row.
    row: u16,
    /// The first of two for the address of the results, two for that of the window, and one more.
    first: u16,
}

impl Spares {
    pub fn beside(used: &BTreeSet<Register>) -> Result<Spares, Error> {
        let free = |first: u16, count: u16, register: fn(u16) -> Register| {
            (first..first + count).all(|number| !used.contains(&register(number)))
        };
        let row = (28..VGPRS as u16 - 4)
            .find(|&first| free(first, 4, |number| Register::Vgpr(Vgpr(number))));
        let first = (8..100)
            .step_by(2)
            .find(|&first| free(first, 5, |number| Register::Sgpr(Sgpr(number as u8))));
        let (row, first) =
            row.zip(first).ok_or_else(|| unfit("it leaves too few registers free"))?;
        Ok(Spares { row, first })
    }

    /// How many VGPRs the kernel declares.
    pub fn vgprs(self, used: &BTreeSet<Register>) -> u16 {
        let numbers = used.iter().filter_map(|register| match register {
            Register::Vgpr(vgpr) => Some(vgpr.0),
            _ => None,
        });
        (numbers.fold(self.row + 3, u16::max) + 1).next_multiple_of(128)
    }

    fn results(self) -> String {
        format!("s[{}:{}]", self.first, self.first + 1)
    }

    fn window(self) -> [u16; 2] {
        [self.first + 2, self.first + 3]
    }

    fn kept(self) -> String {
        format!("s{}", self.first + 4)
    }
}

pub struct Stage<'a> {
    /// Its pointers are offsets into `window`.
    pub entry: &'a Entry,
    pub window: &'a Window,
    pub registers: &'a BTreeSet<Register>,
    pub resources: Resources,
    pub spares: Spares,
}

impl Stage<'_> {
    /// The VGPRs that take their values from the row.
    fn row_vgprs(&self) -> Vec<Vgpr> {
        let vgprs = self.entry.0.keys().filter_map(|cell| match cell {
            Cell::Lane(vgpr, _) => Some(*vgpr),
            _ => None,
        });
        vgprs.collect::<BTreeSet<_>>().into_iter().take(4).collect()
    }

    pub fn rows(&self) -> Vec<rows::Input> {
        let vgprs = self.row_vgprs();
        let word = |index: usize, lane| {
            vgprs.get(index).map_or(0, |&vgpr| self.entry.get(Cell::Lane(vgpr, lane)))
        };
        (0..LANES as u8).map(|lane| std::array::from_fn(|index| word(index, lane))).collect()
    }

    fn set_memory(&self) -> String {
        let Resources { lds_bytes, scratch_bytes, .. } = self.resources;
        let spaces = [
            (Space::Lds, lds_bytes, BY_LANE, 128, "ds_store_b32 v8, v9"),
            (Space::Scratch, scratch_bytes, "v_mov_b32 v8, 0", 4, "scratch_store_b32 v8, v9, off"),
        ];
        let mut text = String::new();
        for (space, bytes, start, step, store) in spaces {
            text += &sweep(space.name(), &format!("{start}\nv_mov_b32 v9, 0"), step, bytes, store);
            for (lane, address, word) in
                self.entry.memory(space).filter(|cell| cell.1 < bytes.into())
            {
                text += &format!(
                    "s_mov_b32 exec_lo, {:#x}\nv_mov_b32 v8, {address:#x}\nv_mov_b32 v9, {word:#x}\n\
                     {store}\ns_wait_idle\ns_mov_b32 exec_lo, -1\n",
                    1u32 << lane
                );
            }
        }
        text
    }

    fn set_register(&self, register: Register, row_vgprs: &[Vgpr]) -> String {
        match register {
            Register::Sgpr(sgpr) => {
                format!("s_mov_b32 {sgpr}, {:#x}\n", self.entry.get(Cell::Input(Input::Sgpr(sgpr))))
            }
            Register::Vgpr(vgpr) => {
                if let Some(index) = row_vgprs.iter().position(|&other| other == vgpr) {
                    return format!("v_mov_b32 {vgpr}, v{}\n", self.spares.row + index as u16);
                }
                let lanes = (0..32).map(|lane| (lane, self.entry.get(Cell::Lane(vgpr, lane))));
                let writes = lanes.filter(|lane| lane.1 != 0);
                let writes = writes
                    .map(|(lane, word)| format!("v_writelane_b32 {vgpr}, {word:#x}, {lane}\n"));
                format!("v_mov_b32 {vgpr}, 0\n{}", writes.collect::<String>())
            }
            Register::Scc | Register::Mode => String::new(),
        }
    }

    fn set_up(&self) -> String {
        let (spares, row_vgprs, exec) =
            (self.spares, self.row_vgprs(), Register::Sgpr(Sgpr::EXEC_LO));
        let ([base, base_hi], carry) = (spares.window(), spares.kept());
        let mut text = format!(
            "s_mov_b64 {}, s[6:7]\ns_add_nc_u64 s[{base}:{base_hi}], s[4:5], {}\n",
            spares.results(),
            LANES * size_of::<rows::Input>()
        );
        text.extend(
            (0..4).map(|index| format!("v_mov_b32 v{}, v{}\n", spares.row + index, 4 + index)),
        );
        text += &self.set_memory();
        let registers = self.registers.iter().filter(|&&register| register != exec);
        text.extend(registers.map(|&register| self.set_register(register, &row_vgprs)));
        text.extend(self.window.pointers.iter().map(|pointer| match pointer.registers {
            [low @ Register::Vgpr(_), high] => format!(
                "v_add_co_u32 {low}, {carry}, s{base}, {low}\n\
                 v_add_co_ci_u32 {high}, null, s{base_hi}, {high}, {carry}\n"
            ),
            [low, high] => format!(
                "s_add_co_u32 {low}, {low}, s{base}\ns_add_co_ci_u32 {high}, {high}, s{base_hi}\n"
            ),
        }));
        let [mode, scc] = [Input::Mode, Input::Scc].map(|input| self.entry.get(Cell::Input(input)));
        text += &set_mode(0, 8, mode & 0xff);
        text += &set_mode(FP16_OVFL.offset, 1, mode >> FP16_OVFL.offset & 1);
        format!("{text}s_cmp_eq_u32 1, {}\n{}s_wait_alu 0\n", scc & 1, self.set_register(exec, &[]))
    }

    /// Keeps a scalar result before the banks and EXEC are reset.
    fn capture(&self, place: Place) -> String {
        let kept = self.spares.kept();
        let scalar = match place {
            Place::Register(register) | Place::Offset(register) => match register {
                Register::Sgpr(sgpr) => format!("s_mov_b32 {kept}, {sgpr}\n"),
                Register::Scc => format!("s_cselect_b32 {kept}, 1, 0\n"),
                Register::Mode => format!("s_getreg_b32 {kept}, hwreg(HW_REG_WAVE_MODE)\n"),
                Register::Vgpr(_) => String::new(),
            },
            Place::Byte { .. } | Place::Digest => String::new(),
        };
        format!("{}s_wait_idle\n{scalar}s_set_vgpr_msb 0\ns_mov_b32 exec_lo, -1\n", settle())
    }

    /// Puts the result in v10, and restores what the oracle's ending needs.
    fn report(&self, place: Place) -> String {
        let [base, base_hi] = self.spares.window();
        let global = format!("s[{base}:{base_hi}] scope:SCOPE_DEV");
        let value = |register| match register {
            Register::Vgpr(vgpr) => format!("v_mov_b32 v10, {vgpr}\n"),
            _ => format!("v_mov_b32 v10, {}\n", self.spares.kept()),
        };
        let result = match place {
            Place::Register(register) => value(register),
            Place::Offset(register) => {
                format!("{}v_subrev_nc_u32 v10, s{base}, v10\n", value(register))
            }
            Place::Byte { space, address, .. } => {
                let (address, load) = match space {
                    Space::Lds => (address as u32, "ds_load_u8 v10, v8".into()),
                    Space::Scratch => (address as u32, "scratch_load_u8 v10, v8, off".into()),
                    Space::Global => (
                        self.window.offset_of(address).unwrap_or(0),
                        format!("global_load_u8 v10, v8, {global}"),
                    ),
                };
                format!("v_mov_b32 v8, {address:#x}\n{load}\ns_wait_idle\n")
            }
            Place::Digest => {
                let mix = |space: Space, bytes, load: &str| {
                    let body = format!("{load}\ns_wait_idle\nv_mad_u32 v10, v10, 31, v9");
                    sweep(space.name(), BY_LANE, 128, bytes, &body)
                };
                let load = format!("global_load_b32 v9, v8, {global}");
                "v_mov_b32 v10, 0\n".to_owned()
                    + &mix(Space::Lds, self.resources.lds_bytes, "ds_load_b32 v9, v8")
                    + &mix(Space::Global, self.window.bytes(), &load)
            }
        };
        format!(
            "{result}s_mov_b64 s[6:7], {}\nv_mbcnt_lo_u32_b32 v0, -1, 0\nv_lshlrev_b32 v2, 6, v0\n",
            self.spares.results()
        )
    }

    pub fn body(&self, code: &Fragment, place: Place) -> Result<String, Error> {
        let physical =
            |text: String| assemble_physical(&text).map(|code| listing(&code.words)).map_err(unfit);
        let (before, after) = (physical(self.set_up())?, physical(self.report(place))?);
        Ok(format!(
            "; The entry state.\n{before}; The code.\n{}; The result.\n{}{after}",
            listing(code.words()),
            self.capture(place)
        ))
    }
}
