//! Operations that read and write VGPRs where they lie, and the short way to them that most vector
//! instructions take.

use crate::domain::{Aligned, Domain, Scalar};
use crate::isa::{Banks, Instruction, Modifier, Operand, Sgpr, Slot, Type, Value};
use crate::model::Fact;
use crate::wave::Wave;

/// What a [`Kernel`] works on.
pub(super) struct Operands<'a, D: Domain> {
    /// Of the three sources and the destination. A source that lies nowhere is a constant.
    pub places: [usize; 4],
    pub lanes: Scalar<D>,
    pub mode: Scalar<D>,
    pub fixed: &'a Fixed<D>,
}

/// What an instruction gives its [`Kernel`] on every run.
#[derive(Clone)]
pub(super) struct Fixed<D: Domain> {
    /// By source.
    pub constants: [Aligned<D::Vector>; 3],
    /// The truth table of a `bitop`.
    pub table: u32,
}

impl<D: Domain> Operands<'_, D> {
    #[inline(always)]
    pub fn sources<'a>(&'a self, vectors: &'a [Aligned<D::Vector>]) -> [&'a D::Vector; 3] {
        let source = |index: usize| match self.places[index] {
            place if place < vectors.len() => &vectors[place].0,
            _ => &self.fixed.constants[index].0,
        };
        [source(0), source(1), source(2)]
    }
}

/// Writes every lane of its destination, though only `lanes` mean anything. It returns false, having
/// written nothing, if it leaves these values to the general way.
pub(super) type Kernel<D> = fn(D, &mut [Aligned<<D as Domain>::Vector>], &Operands<D>) -> bool;

/// A [`Kernel`] whose body gives `Some` vector from the named sources.
macro_rules! in_place {
    (|$domain:ident, $operands:pat_param, $($source:ident),*| $body:expr) => {
        |$domain, vectors, operands| {
            $domain.vectorized(#[inline(always)] move || {
                let ([$($source,)* ..], [.., destination]) = (operands.sources(vectors), operands.places);
                $(let $source = &*$domain.active($source, operands.lanes);)*
                let $operands = operands;
                let result: Option<_> = $body;
                let Some(result) = result else { return false };
                vectors[destination].0 = result;
                true
            })
        }
    };
}
pub(super) use in_place;

#[derive(Clone, Copy)]
enum Source {
    /// Its number, and where its bank lies in [`Banks`].
    Vgpr(u8, u8),
    Sgpr(Sgpr),
    /// Each lane takes its own bit.
    Mask(Sgpr),
    Constant(u32),
}

impl Source {
    /// `None` unless it is a whole dword without modifiers.
    fn of(operand: Operand) -> Option<Self> {
        if let (Type::Mask, Value::Scalar(sgpr)) = (operand.ty, operand.value) {
            return Some(Source::Mask(sgpr));
        }
        if !matches!(operand.ty, Type::B32 | Type::F32) || operand.abs || operand.neg {
            return None;
        }
        Some(match operand.value {
            Value::Vgpr(number) => Source::Vgpr(number, 2 * operand.role? as u8),
            Value::Scalar(sgpr) => Source::Sgpr(sgpr),
            _ => Source::Constant(operand.constant()? as u32),
        })
    }
}

/// An instruction without modifiers, with its operands decoded ahead of time.
#[derive(Clone)]
pub(super) struct Direct<D: Domain> {
    kernel: Kernel<D>,
    /// The three sources and the destination.
    operands: [Source; 4],
    /// Where [`Wave::place`] finds each of them in bank 0.
    numbers: [u16; 4],
    reads_sgprs: bool,
    is_float: bool,
    fixed: Fixed<D>,
}

impl<D: Domain> Direct<D> {
    pub fn of(
        instruction: &Instruction,
        kernel: Kernel<D>,
        [a, b, c]: [Slot; 3],
        is_float: bool,
    ) -> Option<Box<Self>> {
        let modifiers = [Modifier::Clamp, Modifier::Omod].map(|which| instruction.modifier(which));
        if modifiers != [0; 2] || instruction.dpp().is_some() {
            return None;
        }
        let source = |slot| instruction.operand(slot).map_or(Some(Source::Constant(0)), Source::of);
        let operands = [source(a)?, source(b)?, source(c)?, source(Slot::Dst)?];
        let [.., Source::Vgpr(..)] = operands else { return None };
        let numbers = std::array::from_fn(|index| match operands[index] {
            Source::Vgpr(number, _) => number.into(),
            Source::Sgpr(_) | Source::Mask(_) => Wave::<D>::spare(index),
            Source::Constant(_) => Wave::<D>::NOWHERE,
        });
        let constants = std::array::from_fn(|index| match operands[index] {
            Source::Constant(bits) => Aligned(D::constant(bits)),
            _ => Aligned(D::constant(0)),
        });
        let fixed = Fixed { constants, table: instruction.modifier(Modifier::Bitop3) };
        let reads_sgprs = operands.iter().any(|it| matches!(it, Source::Sgpr(_) | Source::Mask(_)));
        Some(Box::new(Direct { kernel, operands, numbers, reads_sgprs, is_float, fixed }))
    }

    /// `None` if the general way must be taken, which also fetches the registers for next time.
    #[inline(always)]
    pub fn run(&self, domain: D, wave: &mut Wave<D>) -> Option<()> {
        let (banks, lanes) = (wave.banks()?, wave.touched_sgpr(Sgpr::EXEC_LO)?);
        if banks != Banks(0) || self.reads_sgprs || lanes.known() != Some(u32::MAX) {
            return self.run_with_care(domain, wave, banks, lanes);
        }
        let place = |index: usize| wave.place(self.numbers[index].into());
        let places = [place(0)?, place(1)?, place(2)?, place(3)?];
        self.compute(domain, wave, places, lanes)
    }

    #[inline(always)]
    fn compute(
        &self,
        domain: D,
        wave: &mut Wave<D>,
        places: [usize; 4],
        lanes: Scalar<D>,
    ) -> Option<()> {
        let operands = Operands { places, lanes, mode: wave.mode(), fixed: &self.fixed };
        (self.kernel)(domain, &mut wave.vectors, &operands).then_some(())?;
        if self.is_float {
            wave.assumptions.insert(Fact::ValuNan);
        }
        Some(())
    }

    /// Minds the banks, the scalar sources and the lanes that are off.
    #[inline(never)]
    fn run_with_care(
        &self,
        domain: D,
        wave: &mut Wave<D>,
        banks: Banks,
        lanes: Scalar<D>,
    ) -> Option<()> {
        let [a, b, c, destination] = self.banked_places(wave, banks)?;
        if self.reads_sgprs {
            self.spread(domain, wave)?;
        }
        // No register has the place 0.
        self.compute(domain, wave, [a, b, c, 0], lanes)?;
        let [result, target] = wave.vectors.get_disjoint_mut([0, destination]).ok()?;
        domain.write_lanes(&mut target.0, lanes, &result.0);
        Some(())
    }

    #[inline(always)]
    fn banked_places(&self, wave: &Wave<D>, banks: Banks) -> Option<[usize; 4]> {
        let place = |index: usize| {
            let Source::Vgpr(number, shift) = self.operands[index] else {
                return wave.place(self.numbers[index].into());
            };
            wave.place(usize::from(banks.0 >> shift & 3) << 8 | usize::from(number))
        };
        Some([place(0)?, place(1)?, place(2)?, place(3)?])
    }

    /// Puts each scalar source in the lanes of its spare place. It is compiled like the kernels, because
    /// a wide load cannot take its data from narrower stores that are still on their way.
    #[inline(always)]
    fn spread(&self, domain: D, wave: &mut Wave<D>) -> Option<()> {
        domain.vectorized(
            #[inline(always)]
            move || {
                for (source, place) in self.operands.iter().zip(1..=3) {
                    wave.vectors[place].0 = match *source {
                        Source::Sgpr(sgpr) => domain.splat(wave.touched_sgpr(sgpr)?),
                        Source::Mask(sgpr) => domain.lane_bits(wave.touched_sgpr(sgpr)?),
                        _ => continue,
                    };
                }
                Some(())
            },
        )
    }
}
