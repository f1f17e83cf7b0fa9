//! Operations that read and write VGPRs where they lie, and the short way to them that most vector
//! instructions take.

use super::immediate::Immediate;
use crate::domain::{Aligned, Domain, Scalar};
use crate::isa::{Banks, Instruction, Modifier, Operand, Sgpr, Slot, Type, Value};
use crate::model::Fact;
use crate::wave::{SPARE_PLACES, Wave};

/// What a [`Kernel`] works on.
pub(super) struct Operands<D: Domain> {
    /// Of the three sources and the destination.
    pub places: [usize; 4],
    pub lanes: Scalar<D>,
    pub mode: Scalar<D>,
    /// The truth table of a `bitop`.
    pub table: u32,
    pub clamp: bool,
}

/// Returns false, having written nothing, if it leaves these values to the general way.
pub(super) type Kernel<D> = fn(D, &mut [Aligned<<D as Domain>::Vector>], &Operands<D>) -> bool;

/// A [`Kernel`] whose body gives `Some` vector from the named sources.
macro_rules! in_place {
    (|$domain:ident, $operands:pat_param, $($source:ident),*| $body:expr) => {
        |$domain, vectors, operands| {
            $domain.vectorized(#[inline(always)] || {
                let [$($source,)* .., destination] = operands.places;
                $(let $source = &*$domain.active(&vectors[$source].0, operands.lanes);)*
                let $operands = operands;
                let result: Option<_> = $body;
                let Some(result) = result else { return false };
                $domain.write_lanes(&mut vectors[destination].0, operands.lanes, &result);
                true
            })
        }
    };
}
pub(super) use in_place;

/// A VGPR whose bank is yet to be added.
#[derive(Clone, Copy)]
struct Banked {
    number: u8,
    /// Where its bank lies in [`Banks`].
    shift: u8,
}

impl Banked {
    /// `None` until the VGPR has been touched.
    #[inline(always)]
    fn place<D: Domain>(self, wave: &Wave<D>, banks: Banks) -> Option<usize> {
        wave.place(usize::from(banks.0 >> self.shift & 3) << 8 | usize::from(self.number))
    }
}

#[derive(Clone, Copy)]
enum Source<D: Domain> {
    Vgpr(Banked),
    Sgpr(Sgpr),
    /// Each lane takes its own bit.
    Mask(Sgpr),
    Zero,
    Word(Scalar<D>),
}

impl<D: Domain> Source<D> {
    /// `None` unless it is a whole dword without modifiers.
    fn of(instruction: &Instruction, operand: Operand) -> Option<Self> {
        if let (Type::Mask, Value::Scalar(sgpr)) = (operand.ty, operand.value) {
            return Some(Source::Mask(sgpr));
        }
        if !matches!(operand.ty, Type::B32 | Type::F32) || operand.abs || operand.neg {
            return None;
        }
        Some(match operand.value {
            Value::Vgpr(number) => Source::Vgpr(Banked { number, shift: 2 * operand.role? as u8 }),
            Value::Scalar(sgpr) => Source::Sgpr(sgpr),
            Value::Literal(_) => Source::Word(Immediate::Literal(&operand, 0).of::<D>(instruction)),
            _ => match operand.constant()? as u32 {
                0 => Source::Zero,
                bits => Source::Word(bits.into()),
            },
        })
    }
}

/// An instruction without modifiers, with its operands decoded ahead of time.
#[derive(Clone)]
pub(super) struct Direct<D: Domain> {
    kernel: Kernel<D>,
    sources: [Source<D>; 3],
    destination: Banked,
    table: u32,
    is_float: bool,
}

impl<D: Domain> Direct<D> {
    pub fn of(
        instruction: &Instruction,
        kernel: Kernel<D>,
        slots: [Slot; 3],
        is_float: bool,
    ) -> Option<Self> {
        let modifiers = [Modifier::Clamp, Modifier::Omod].map(|which| instruction.modifier(which));
        if modifiers != [0; 2] || instruction.dpp().is_some() {
            return None;
        }
        let source = |slot| {
            instruction.operand(slot).map_or(Some(Source::Zero), |it| Source::of(instruction, it))
        };
        let Source::Vgpr(destination) = source(Slot::Dst)? else { return None };
        let sources = [source(slots[0])?, source(slots[1])?, source(slots[2])?];
        let table = instruction.modifier(Modifier::Bitop3);
        Some(Direct { kernel, sources, destination, table, is_float })
    }

    /// `None` if the general way must be taken, which also fetches the registers for next time.
    #[inline(always)]
    pub fn run(&self, domain: D, wave: &mut Wave<D>) -> Option<()> {
        let (banks, lanes) = (wave.banks()?, wave.touched_sgpr(Sgpr::EXEC_LO)?);
        let mut places = [0, 0, 0, self.destination.place(wave, banks)?];
        for (index, source) in self.sources.iter().enumerate() {
            places[index] = match *source {
                Source::Vgpr(vgpr) => vgpr.place(wave, banks)?,
                Source::Zero => SPARE_PLACES,
                Source::Word(word) => spread(domain, wave, index, word),
                Source::Sgpr(sgpr) => spread(domain, wave, index, wave.touched_sgpr(sgpr)?),
                Source::Mask(sgpr) => {
                    wave.vectors[index].0 = domain.lane_bits(wave.touched_sgpr(sgpr)?);
                    index
                }
            };
        }
        let operands =
            Operands { places, lanes, mode: wave.mode(), table: self.table, clamp: false };
        (self.kernel)(domain, &mut wave.vectors, &operands).then_some(())?;
        if self.is_float {
            wave.assumptions.insert(Fact::ValuNan);
        }
        Some(())
    }
}

/// Puts `word` in each lane of a spare place. It is compiled like the kernels, because a wide load
/// cannot take its data from narrower stores that are still on their way.
#[inline(always)]
fn spread<D: Domain>(domain: D, wave: &mut Wave<D>, place: usize, word: Scalar<D>) -> usize {
    let vector = &mut wave.vectors[place].0;
    domain.vectorized(
        #[inline(always)]
        move || *vector = domain.splat(word),
    );
    place
}
