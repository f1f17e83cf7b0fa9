//! Runs a fragment as AnyPS5's hardware oracle does: one row of four words in each lane.

mod text;

pub use text::{Input, Output, format_outputs, parse_inputs, parse_outputs};

pub use crate::running::launch::MAX_SCRATCH;
use crate::running::launch::{Emulator, Fault, Statistics};
use rjcheck_semantics::device::{Code, Dispatch, Memory};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::isa::{Listing, assemble};
use serde::{Deserialize, Serialize};

/// The most rows in one dispatch, which is one workgroup.
pub const CAPACITY: usize = 1024;
pub const FIRST_OUTPUT: usize = 10;
pub const OUTPUTS: usize = 16;

/// Puts the rows' address in s[4:5], that of the results in s[6:7], and a row in v4 to v7. Like a
/// compiler's kernel it first turns on replay, in the way that A0 needs.
pub fn prologue() -> String {
    let zeros: String = (FIRST_OUTPUT..FIRST_OUTPUT + OUTPUTS)
        .map(|vgpr| format!("v_mov_b32 v{vgpr}, 0\n"))
        .collect();
    format!(
        "v_nop\nv_nop\ns_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\n\
         s_load_b128 s[4:7], s[0:1], 0x0\n\
         v_lshlrev_b32 v1, 4, v0\nv_lshlrev_b32 v2, 6, v0\n\
         s_wait_kmcnt 0x0\n\
         global_load_b128 v[4:7], v1, s[4:5]\n\
         {zeros}s_wait_loadcnt 0x0\ns_wait_xcnt 0x0\n"
    )
}

pub fn epilogue() -> String {
    let store = |first: usize| {
        format!(
            "global_store_b128 v2, v[{}:{}], s[6:7] offset:{}\n",
            FIRST_OUTPUT + first,
            FIRST_OUTPUT + first + 3,
            4 * first
        )
    };
    (0..OUTPUTS).step_by(4).map(store).chain(["s_endpgm\n".into()]).collect()
}

/// What the kernel descriptor around a body declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// The float fields of MODE, in their places.
    pub mode: u32,
    pub lds_bytes: u32,
    pub vgprs: u16,
    /// For each lane.
    #[serde(default)]
    pub scratch_bytes: u32,
}

impl Default for Resources {
    /// The oracle's sizes and the assembler's MODE, which flushes only f32 subnormals.
    fn default() -> Self {
        Resources { mode: 0xc0, lds_bytes: 4096, vgprs: 128, scratch_bytes: 0 }
    }
}

/// A body inside its kernel.
#[derive(Clone, Debug)]
pub struct Harness {
    /// The line of each word is that in the body, or 0.
    code: Listing,
    pub resources: Resources,
}

impl Harness {
    pub fn new(body: Listing, resources: Resources) -> Harness {
        let [before, after] = [prologue(), epilogue()]
            .map(|text| assemble(&text).expect("the wrapper assembles").words);
        let lines = [vec![0; before.len()], body.lines, vec![0; after.len()]].concat();
        Harness { code: Listing { words: [before, body.words, after].concat(), lines }, resources }
    }

    pub fn words(&self) -> &[u32] {
        &self.code.words
    }

    /// The line of the body at which `fault` happened, unless that was outside it.
    pub fn line_of(&self, fault: &Fault) -> Option<u32> {
        self.code.lines.get(fault.address as usize / 4).copied().filter(|&line| line != 0)
    }

    /// Rows of zeros fill the last wave, and `extra` follows them in the input buffer.
    pub fn run(
        &self,
        emulator: &Emulator,
        rows: &[Input],
        extra: &[u8],
    ) -> Result<(Vec<Output>, Statistics), Fault> {
        self.run_over(0, emulator, rows, extra)
    }

    /// The rows for which `run` stored no `results`. They look like rows of zeros, so if there is
    /// such a row the code runs again over other bytes.
    pub fn unstored(
        &self,
        emulator: &Emulator,
        rows: &[Input],
        extra: &[u8],
        results: &[Output],
    ) -> Vec<usize> {
        let is_blank = |row: usize| results[row] == [0; OUTPUTS];
        if !(0..rows.len()).any(is_blank) {
            return Vec::new();
        }
        let again =
            self.run_over(u8::MAX, emulator, rows, extra).map(|it| it.0).unwrap_or_default();
        (0..again.len()).filter(|&row| is_blank(row) && again[row] == [u32::MAX; OUTPUTS]).collect()
    }

    /// As `run`, with the results' buffer full of `fill` at the start.
    fn run_over(
        &self,
        fill: u8,
        emulator: &Emulator,
        rows: &[Input],
        extra: &[u8],
    ) -> Result<(Vec<Output>, Statistics), Fault> {
        let shift = u64::from(emulator.displacement) * 0x1_0001_0300;
        let [input, output, kernarg] = [0, 1, 2].map(|number| Memory::slot(number) + shift);
        let mut code = Code::default();
        code.add(0, self.code.words.clone());
        let (mut results, mut total) = (Vec::new(), Statistics::default());
        for chunk in rows.chunks(CAPACITY) {
            let items = chunk.len().next_multiple_of(LANES);
            let mut bytes: Vec<u8> =
                chunk.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
            bytes.resize(
                size_of::<Input>() * if rows.len() > CAPACITY { CAPACITY } else { items },
                0,
            );
            let mut memory = Memory::default();
            memory.map("the rows", input, [&bytes, extra].concat(), true);
            memory.map("the results", output, vec![fill; size_of::<Output>() * items], true);
            memory.map(
                "the kernel arguments",
                kernarg,
                [input, output].map(u64::to_le_bytes).concat(),
                false,
            );
            let dispatch = Dispatch {
                entry: 0,
                grid: [1; 3],
                workgroup: [items as u32, 1, 1],
                cluster: None,
                user_sgprs: vec![kernarg as u32, (kernarg >> 32) as u32],
                mode: self.resources.mode,
                vgprs: self.resources.vgprs,
                lds_bytes: self.resources.lds_bytes,
                scratch_bytes: self.resources.scratch_bytes,
            };
            let statistics = emulator.run(&mut code, &dispatch, &mut memory)?;
            total.instructions += statistics.instructions;
            total.assumptions |= statistics.assumptions;
            let words: Vec<_> = memory
                .take(output)
                .as_chunks()
                .0
                .iter()
                .map(|word| u32::from_le_bytes(*word))
                .collect();
            results.extend_from_slice(&words.as_chunks().0[..chunk.len()]);
        }
        Ok((results, total))
    }
}
