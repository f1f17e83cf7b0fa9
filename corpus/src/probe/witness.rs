//! Probes that set up a counterexample's entry state, run one side, and report what differs.

use super::catalog::{ALL_LDS, set_mode, settle};
use super::{Error, Probe};
use crate::oracle::Resources;
use rjcheck_equivalence::{Cell, Counterexample, Fragment, Pair, State};
use rjcheck_semantics::hwreg::{FP16_OVFL, banks_after};
use rjcheck_semantics::isa::{
    Banks, Flow, Instruction, Register, Sgpr, Unit, Vgpr, assemble, assemble_physical,
};
use rjcheck_semantics::model::{Facts, Model, Stepping};
use rjcheck_semantics::wave::VGPRS;
use rjcheck_semantics::world::{Input, Space};
use std::collections::BTreeSet;

fn unfit(why: impl std::fmt::Display) -> Error {
    Error(format!("this counterexample cannot be probed: {why}"))
}

/// Where the two sides differ.
enum Place {
    Register(Register),
    LdsByte(u32),
}

impl Place {
    fn parse(text: &str) -> Option<Place> {
        match text.strip_prefix("lds byte 0x") {
            Some(address) => u32::from_str_radix(address, 16).ok().map(Place::LdsByte),
            None => text.parse().ok().map(Place::Register),
        }
    }
}

/// The registers that `code` may touch. It may use nothing that a probe cannot set up.
fn footprint(code: &Fragment, model: &Model) -> Result<BTreeSet<Register>, Error> {
    let (mut registers, mut banks) = (BTreeSet::new(), Banks::default());
    for (_, instruction) in code.instructions() {
        let outside = matches!(instruction.unit(), Unit::Smem | Unit::Vmem | Unit::Tensor)
            || instruction.mnemonic().contains("barrier");
        let stays = matches!(instruction.flow(), Flow::Next | Flow::Jump(_) | Flow::Branch(_));
        if outside || !stays || instruction.indexes_registers() {
            return Err(unfit(format!(
                "`{instruction}` needs more than the registers and LDS of one wave"
            )));
        }
        registers.extend(instruction.accesses(banks).flat_map(|access| access.registers()));
        banks = banks_after(&instruction, model, banks)
            .ok_or_else(|| unfit("its VGPR banks depend on a register"))?;
    }
    registers.retain(
        |register| !matches!(register, Register::Vgpr(vgpr) if usize::from(vgpr.0) >= VGPRS),
    );
    Ok(registers)
}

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

/// The entry state, and the registers that are free to carry things past the code.
struct Stage<'a> {
    state: &'a State,
    registers: BTreeSet<Register>,
    uses_lds: bool,
    /// The VGPRs that take their values from the row.
    from_rows: Vec<Vgpr>,
    /// The first of four each.
    spare_vgpr: u16,
    spare_sgpr: u8,
}

impl Stage<'_> {
    fn set_up(&self) -> String {
        let Stage { spare_vgpr: spare, spare_sgpr, .. } = *self;
        let input = |input| self.state.get(Cell::Input(input));
        let mut lines = vec![format!("s_mov_b64 s[{spare_sgpr}:{}], s[6:7]", spare_sgpr + 1)];
        lines.extend((0..4).map(|index| format!("v_mov_b32 v{}, v{}", spare + index, 4 + index)));
        if self.uses_lds {
            lines.push(format!(
                "v_mov_b32 v9, 0\nv_lshlrev_b32 v8, 2, v0\n\
                 clear:\nds_store_b32 v8, v9\nv_add_nc_u32 v8, 128, v8\nv_cmp_gt_u32 vcc_lo, {ALL_LDS}, v8\ns_cbranch_vccnz clear"
            ));
            for (cell, word) in self.state.cells() {
                if let Cell::Memory { address, .. } = cell {
                    lines.push(format!(
                        "v_mov_b32 v8, {address:#x}\nv_mov_b32 v9, {word:#x}\nds_store_b32 v8, v9"
                    ));
                }
            }
            lines.push("s_wait_dscnt 0x0".into());
        }
        for &register in &self.registers {
            let Register::Vgpr(vgpr) = register else { continue };
            if let Some(index) = self.from_rows.iter().position(|&other| other == vgpr) {
                lines.push(format!("v_mov_b32 {vgpr}, v{}", spare + index as u16));
                continue;
            }
            lines.push(format!("v_mov_b32 {vgpr}, 0"));
            let lanes = (0..32)
                .map(|lane| (lane, self.state.get(Cell::Lane(vgpr, lane))))
                .filter(|lane| lane.1 != 0);
            lines.extend(
                lanes.map(|(lane, word)| format!("v_writelane_b32 {vgpr}, {word:#x}, {lane}")),
            );
        }
        let mode = input(Input::Mode);
        lines.push(
            set_mode(0, 8, mode & 0xff)
                + &set_mode(FP16_OVFL.offset, 1, mode >> FP16_OVFL.offset & 1),
        );
        lines.push(format!("s_cmp_eq_u32 1, {}", input(Input::Scc) & 1));
        // EXEC sorts last.
        for &register in &self.registers {
            if let Register::Sgpr(sgpr) = register {
                lines.push(format!("s_mov_b32 {sgpr}, {:#x}", input(Input::Sgpr(sgpr))));
            }
        }
        lines.join("\n") + "\ns_wait_alu 0\n"
    }

    /// Keeps a scalar result before the banks and EXEC are reset.
    fn capture(&self, place: &Place) -> String {
        let kept = self.spare_sgpr + 2;
        let scalar = match place {
            Place::Register(Register::Sgpr(sgpr)) => format!("s_mov_b32 s{kept}, {sgpr}\n"),
            Place::Register(Register::Scc) => format!("s_cselect_b32 s{kept}, 1, 0\n"),
            Place::Register(Register::Mode) => {
                format!("s_getreg_b32 s{kept}, hwreg(HW_REG_WAVE_MODE)\n")
            }
            _ => String::new(),
        };
        format!("{}s_wait_dscnt 0x0\n{scalar}s_set_vgpr_msb 0\ns_mov_b32 exec_lo, -1\n", settle())
    }

    /// Puts the result in v10, and restores what the oracle's ending needs.
    fn report(&self, place: &Place) -> String {
        let spare = self.spare_sgpr;
        let result = match place {
            Place::Register(Register::Vgpr(vgpr)) => format!("v_mov_b32 v10, {vgpr}"),
            Place::Register(_) => format!("v_mov_b32 v10, s{}", spare + 2),
            Place::LdsByte(address) => {
                format!("v_mov_b32 v10, {address:#x}\nds_load_u8 v10, v10\ns_wait_dscnt 0x0")
            }
        };
        format!(
            "{result}\ns_mov_b64 s[6:7], s[{spare}:{}]\nv_mbcnt_lo_u32_b32 v0, -1, 0\nv_lshlrev_b32 v2, 6, v0\n",
            spare + 1
        )
    }

    fn body(&self, code: &Fragment, place: &Place) -> Result<String, Error> {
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

/// A probe for each stepping. `assumptions` are the facts whose other readings are worth predicting.
pub fn of_counterexample(
    pair: &Pair,
    example: &Counterexample,
    model: Model,
    assumptions: Facts,
) -> Result<[Probe; 2], Error> {
    let shown = example.b0.as_ref().zip(example.a0.as_ref());
    let (b0, a0) = shown.ok_or_else(|| unfit("it shows no value that both sides write"))?;
    let place = Place::parse(&b0.place)
        .ok_or_else(|| unfit(format!("{} is neither a register nor LDS", b0.place)))?;
    let state: State = example.state.parse().map_err(unfit)?;
    let mut registers = &footprint(&pair.b0, &model)? | &footprint(&pair.a0, &model)?;
    let mut from_rows = Vec::new();
    for (cell, _) in state.cells() {
        match cell {
            Cell::Lane(vgpr, _) => {
                registers.insert(Register::Vgpr(vgpr));
                from_rows
                    .extend((from_rows.len() < 4 && !from_rows.contains(&vgpr)).then_some(vgpr));
            }
            Cell::Input(Input::Sgpr(_) | Input::Scc | Input::Mode)
            | Cell::Memory { space: Space::Lds, epoch: 0, .. } => {}
            _ => return Err(unfit(format!("a kernel cannot set {cell}"))),
        }
    }
    let free = |first: u16, register: fn(u16) -> Register| {
        (first..first + 4).all(|number| !registers.contains(&register(number)))
    };
    let stage = Stage {
        state: &state,
        uses_lds: [&pair.b0, &pair.a0].iter().any(|code| {
            code.instructions().any(|(_, instruction)| instruction.unit() == Unit::Lds)
        }),
        spare_vgpr: (28..VGPRS as u16 - 4)
            .find(|&first| free(first, |number| Register::Vgpr(Vgpr(number))))
            .ok_or_else(|| unfit("it leaves no VGPR free"))?,
        spare_sgpr: (8..96)
            .step_by(2)
            .find(|&first| free(first, |number| Register::Sgpr(Sgpr(number as u8))))
            .ok_or_else(|| unfit("it leaves no SGPR free"))? as u8,
        from_rows,
        registers,
    };
    let highest = stage.registers.iter().filter_map(|register| {
        if let Register::Vgpr(vgpr) = register { Some(vgpr.0) } else { None }
    });
    let vgprs = (highest.fold(stage.spare_vgpr + 3, u16::max) + 1).next_multiple_of(128);
    let row = |lane| {
        std::array::from_fn(|index| {
            stage.from_rows.get(index).map_or(0, |&vgpr| state.get(Cell::Lane(vgpr, lane)))
        })
    };

    let side = |stepping: Stepping, code| -> Result<Probe, Error> {
        let mut probe = Probe {
            name: stepping.to_string().to_lowercase(),
            fact: None,
            scope: format!(
                "reports {}, in which the sides differ in row {}",
                b0.place, example.lane
            ),
            settles: false,
            stepping,
            resources: Resources {
                vgprs,
                lds_bytes: if stage.uses_lds { ALL_LDS } else { 0 },
                ..Resources::default()
            },
            body: stage.body(code, &place)?,
            outputs: 1,
            rows: (0..32).map(row).collect(),
            predictions: Vec::new(),
        };
        let others = assumptions
            .iter()
            .flat_map(|fact| fact.alternatives())
            .filter(|&other| !model.has(other));
        for reading in [None].into_iter().chain(others.map(Some)) {
            probe.predict(model, reading, 0..0).map_err(|fault| unfit(fault.description()))?;
        }
        Ok(probe)
    };
    let probes = [side(Stepping::B0, &pair.b0)?, side(Stepping::A0, &pair.a0)?];
    let [first, second] =
        probes.each_ref().map(|probe| probe.predictions[0].rows[usize::from(example.lane)][0]);
    if first.zip(second).is_none_or(|(first, second)| first ^ second != b0.bits ^ a0.bits) {
        return Err(unfit("inside a kernel the sides do not differ in the same way"));
    }
    Ok(probes)
}
