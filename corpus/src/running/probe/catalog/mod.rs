//! The probe of each assumption. A body reads its row from v4-v7 and writes results from v10 on.
//!
//! Each keeps every wait and spacing rule of both steppings, and leans on no other disputed fact.

mod conversion;
mod matrix;
mod state;

use crate::running::rows::{Input, Resources};
use rjcheck_semantics::model::{Alternative, Fact, Stepping};
use std::ops::Range;

pub const ALL_LDS: u32 = 320 << 10;

pub struct Recipe {
    pub scope: &'static str,
    pub body: String,
    pub outputs: usize,
    pub rows: Vec<Input>,
    pub resources: Resources,
    pub settles: bool,
    /// The results about which a reading says nothing, although the emulator gives them a value.
    pub open: Vec<(Option<Alternative>, Range<usize>)>,
}

fn recipe_of(
    scope: &'static str,
    outputs: usize,
    rows: &[Input],
    body: impl Into<String>,
) -> Recipe {
    Recipe {
        scope,
        body: body.into(),
        outputs,
        rows: rows.into(),
        resources: Resources::default(),
        settles: true,
        open: Vec::new(),
    }
}

impl Recipe {
    fn leaving_open(
        mut self,
        reading: impl Into<Option<Alternative>>,
        results: Range<usize>,
    ) -> Recipe {
        self.open.push((reading.into(), results));
        self
    }

    fn with_all_lds(self) -> Recipe {
        Recipe { resources: Resources { lds_bytes: ALL_LDS, ..self.resources }, ..self }
    }

    /// One wave cannot show that the fact holds, only that it does not.
    fn partial(self) -> Recipe {
        Recipe { settles: false, ..self }
    }
}

/// Writes `width` bits of MODE from `offset` up.
pub fn set_mode(offset: u32, width: u32, value: u32) -> String {
    format!(
        "v_nop\nv_nop\ns_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, {offset}, {width}), {value:#x}\ns_nop 0\n"
    )
}

/// Enough for any result of a WMMA.
pub fn settle() -> String {
    "v_nop\n".repeat(9) + "s_wait_alu depctr_va_vdst(0)\n"
}

fn each(registers: Range<u32>, line: impl Fn(u32) -> String) -> String {
    registers.map(|register| line(register) + "\n").collect()
}

const SEEDS: &[Input] =
    &[[0x1234_5678, 0x9e37_79b1, 0x7f4a_7c15, 0], [0xdead_beef, 0x85eb_ca6b, 0xc2b2_ae35, 0]];

/// The error says why there is none.
pub fn recipe(fact: Fact, stepping: Stepping) -> Result<Recipe, &'static str> {
    use Fact::*;
    Ok(match fact {
        E5m3Negative | E5m3Overflow | E5m3Nan | E5m3Stochastic | WmmaF16Result
        | WmmaSharedArithmetic | AddtidM0 | Multicast
            if stepping == Stepping::A0 =>
        {
            return Err("it uses a form or a state that only B0 has");
        }
        _ => conversion::recipe(fact, stepping)
            .or_else(|| matrix::recipe(fact, stepping))
            .or_else(|| state::recipe(fact))
            .ok_or("code that breaks it may hang or corrupt the device")?,
    })
}
