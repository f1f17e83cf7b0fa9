//! Executable memory. An instruction is decoded when it first runs.

use super::{Cause, Emulator};
use crate::exec::Prepared;
use crate::forms::illegal_on_a0;
use crate::isa::Instruction;
use crate::lanes::Concrete;
use crate::model::Stepping;

struct Section {
    address: u64,
    words: Vec<u32>,
    prepared: Vec<Option<Box<Prepared<Concrete>>>>,
}

/// The code of one run.
#[derive(Default)]
pub struct Code(Vec<Section>);

impl Code {
    /// `address` is counted from [`super::IMAGE_BASE`].
    pub fn add(&mut self, address: u64, words: Vec<u32>) {
        self.0.push(Section { address, prepared: vec![None; words.len()], words });
    }

    /// The section and the word at `address`.
    #[inline]
    fn find(&self, address: u64) -> Option<(usize, usize)> {
        self.0.iter().enumerate().find_map(|(index, section)| {
            let offset = address.wrapping_sub(section.address);
            (offset % 4 == 0 && offset / 4 < section.words.len() as u64)
                .then_some((index, offset as usize / 4))
        })
    }

    pub(super) fn decode(&self, address: u64) -> Option<Instruction> {
        let (section, word) = self.find(address)?;
        Instruction::decode(&self.0[section].words[word..]).ok()
    }

    #[inline]
    pub(super) fn fetch(
        &mut self,
        address: u64,
        emulator: &Emulator,
    ) -> Result<&Prepared<Concrete>, Cause> {
        let Some((section, word)) = self.find(address) else { return Err(Cause::LeftCode) };
        let Section { words, prepared, .. } = &mut self.0[section];
        match &mut prepared[word] {
            Some(prepared) => Ok(prepared),
            empty => Ok(empty.insert(prepare(&words[word..], emulator)?)),
        }
    }
}

#[cold]
fn prepare(words: &[u32], emulator: &Emulator) -> Result<Box<Prepared<Concrete>>, Cause> {
    let instruction = Instruction::decode(words).map_err(|_| Cause::Undecodable(words[0]))?;
    match illegal_on_a0(&instruction, &emulator.model) {
        Some(fact) if emulator.stepping == Stepping::A0 => Err(Cause::Illegal(fact)),
        _ => Ok(Box::new(Prepared::new(instruction))),
    }
}
