//! WMMA and SWMMAC: operands, scales, and the conversions around the product.

use super::operands::float_format;
use super::{Done, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::{BF16, Control, E4M3, E5M3, E8M0, F16, F32, FP4, Format};
use crate::hwreg::FP16_OVFL;
use crate::isa::{Flag, MatrixShape, Modifier, Op, Operand, Slot, Type, Value};
use crate::matrix::{Arithmetic, Element, Matrix, Product, Scales, Summation, TILE_VGPRS};
use crate::model::{Alternative, Fact};
use crate::word::Bit;
use crate::world::{Approximation, Condition, Function, Input, Precision};

/// By the value of `matrix_a_scale_fmt`.
const SCALE_FORMATS: [Format; 3] = [E8M0, E5M3, E4M3];

type Tile<D> = [<D as Domain>::Vector; TILE_VGPRS];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Accumulator {
    F32,
    /// Two elements in each VGPR.
    Narrow(Format),
    I32,
}

impl Accumulator {
    fn of(ty: Type) -> Accumulator {
        match float_format(ty) {
            Some(F32) => Accumulator::F32,
            Some(format) => Accumulator::Narrow(format),
            None => Accumulator::I32,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Form {
    sparse: bool,
    /// How many k share a scale.
    block: Option<u8>,
    c: Accumulator,
    d: Accumulator,
    /// How many 16x16 tiles D has.
    tiles: usize,
}

impl Form {
    pub fn of(op: Op) -> Option<Form> {
        let shape = op.row().attributes.matrix.filter(|_| !op.row().has(Flag::LlvmOnly))?;
        let c = op.operand_type(if shape.sparse { Slot::Dst } else { Slot::Src2 })?;
        let d = match op {
            // Its one tuple is as wide as C.
            Op::V_SWMMAC_BF16F32_16X16X64_BF16 => Type::PkBf16,
            _ => op.operand_type(Slot::Dst)?,
        };
        let ([c, d], tiles) = ([c, d].map(Accumulator::of), shape.m as usize / 16);
        Some(Form { sparse: shape.sparse, block: shape.scale_block, c, d, tiles })
    }

    pub fn run<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        multiply(step, self)
    }
}

fn multiply<D: Domain>(step: &mut Step<'_, D>, form: Form) -> Done {
    let full = step.exec().eq(u32::MAX);
    step.require(Condition::FullExec, full);
    if step.overlaps_source(Some(Slot::Src2))? && step.reading(Fact::WmmaOverlap).is_some() {
        return Err(Stop::Undefined("D overlaps a source"));
    }
    let shape = step.prepared.instruction.matrix().ok_or(Stop::NoSemantics)?;
    let elements = step.elements(shape)?;
    let reading = step.reading(Fact::WmmaSharedArithmetic);
    let summation = match (step.model.has(Alternative::Stepwise), form.block) {
        (false, _) => Summation::Whole,
        (true, None) => Summation::Stepwise,
        (true, Some(block)) => Summation::Blockwise(block),
    };
    if summation != Summation::Whole {
        step.rely_on(Fact::WmmaAccumulation);
    }
    let opcode =
        (reading == Some(Alternative::PerOpcode)).then(|| step.prepared.instruction.opcode());
    let runs = elements.map(|element| match element.bits() {
        32 => 2,
        16 => 8,
        8 if reading == Some(Alternative::RunsOf8) && !shape.by_modifier => 8,
        8 => 16,
        _ => 32,
    });

    let (a, b) = (step.tuple(Slot::Src0)?, step.tuple(Slot::Src1)?);
    let index = if form.sparse { step.sparse_index()? } else { Vec::new() };
    let each_pass = !form.sparse
        && form.d == Accumulator::Narrow(F16)
        && step.model.has(Alternative::NarrowsEachPass);
    let passes = if each_pass { b.len().div_ceil(8) } else { 1 };
    let mut d = Vec::new();
    for (tile, a) in a.chunks(a.len() / form.tiles).enumerate() {
        let mut c = step.accumulator(form, tile)?;
        let mut result = Vec::new();
        for (a, b) in a.chunks(a.len() / passes).zip(b.chunks(b.len() / passes)) {
            let [a_scales, b_scales] = step.scales(form, elements, tile)?;
            let product = Product {
                a: Matrix { element: elements[0], run: runs[0], vgprs: a, scales: a_scales },
                b: Matrix {
                    element: elements[1],
                    run: runs[1] << u8::from(form.sparse),
                    vgprs: b,
                    scales: b_scales,
                },
                index: &index,
                arithmetic: Arithmetic { opcode, summation },
            };
            if product.a.depth() << u8::from(form.sparse) != product.b.depth() {
                return Err(Stop::Undefined("its operands do not fit their formats"));
            }
            if !result.is_empty() {
                c = step.widen(F16, &result);
            }
            result = step.accumulate(form, &product, &c);
        }
        d.extend(result);
    }
    if d.len() < step.operand(Slot::Dst)?.dwords.into() {
        // The guide does not say what becomes of the rest of C, and LLVM takes it for results.
        let rest = step.tuple(Slot::Dst)?.split_off(d.len());
        d.extend(step.open_dwords(&rest, &d)?);
    }
    step.write_tuple(&d)
}

impl<D: Domain> Step<'_, D> {
    fn elements(&self, shape: MatrixShape) -> Result<[Element; 2], Stop> {
        let (signs, others) = (self.modifier(Modifier::NegLo), self.modifier(Modifier::NegHi));
        match shape.formats() {
            None if signs & 4 != 0 || others != 0 => {
                Err(Stop::Undefined("an integer C has no neg or abs"))
            }
            None => Ok([1, 2]
                .map(|bit| if signs & bit != 0 { Element::Signed8 } else { Element::Unsigned8 })),
            Some(_) if (signs | others) & 3 != 0 => Err(Stop::Undefined("A and B have no neg")),
            Some(formats) => Ok(formats.map(Element::Float)),
        }
    }

    /// The index of a sparse A. No source says what `index_key` makes of it.
    fn sparse_index(&mut self) -> Result<Vec<D::Vector>, Stop> {
        let index = self.tuple(Slot::Src2)?;
        match self.modifier(Modifier::IndexKey) {
            0 => Ok(index),
            _ if self.world.is_device() => Err(Stop::Unsupported("index_key")),
            _ => self.open_dwords(&index, &index),
        }
    }

    /// For each of `likeliest`, an unknown function of it and of `inputs`.
    fn open_dwords(
        &mut self,
        likeliest: &[D::Vector],
        inputs: &[D::Vector],
    ) -> Result<Vec<D::Vector>, Stop> {
        let open = |(dword, place): (&D::Vector, u32)| {
            self.unless_open(F32, dword, &D::constant(1), &[inputs, &[D::constant(place)]].concat())
        };
        likeliest.iter().zip(0..).map(open).collect()
    }

    fn scales(
        &mut self,
        form: Form,
        elements: [Element; 2],
        tile: usize,
    ) -> Result<[Option<Scales<D>>; 2], Stop> {
        let Some(block) = form.block else { return Ok([None, None]) };
        let modifiers = [Modifier::MatrixAScaleFmt, Modifier::MatrixBScaleFmt];
        // Decoding rejects any other value.
        let formats = modifiers.map(|format| SCALE_FORMATS[self.modifier(format) as usize]);
        let fp4 = elements.map(|element| element == Element::Float(FP4));
        if (0..2).any(|side| formats[side] != E8M0 && !fp4[side])
            || fp4 == [true; 2] && formats[0] != formats[1]
        {
            return Err(Stop::Undefined("its scale formats do not go with its matrix formats"));
        }
        // A 32-row A takes its scales from all 32 lanes.
        let a_half =
            if form.tiles == 2 { tile } else { self.modifier(Modifier::MatrixAScale) as usize };
        let b_half = self.modifier(Modifier::MatrixBScale) as usize;
        let mut side = |slot: Slot, format: Format, half: usize| {
            let operand = self.operand(slot)?;
            let codes = (0..128 / block).map(|byte| {
                let (word, offset) = match operand.value {
                    Value::Vgpr(_) => (self.dword(&operand, byte / 4)?, 8 * u32::from(byte % 4)),
                    Value::Inline(_) => (self.constant_scale(&operand, format, byte)?, 0),
                    Value::Scalar(_) => (self.dword(&operand, 0)?, 0),
                    _ => return Err(Stop::Undefined("its scale is of a kind that §14.3.7 lacks")),
                };
                Ok(each_lane!(self.domain, |word| word.field(offset, 8)))
            });
            Ok(Some(Scales { format, codes: codes.collect::<Result<_, _>>()?, half }))
        };
        Ok([side(Slot::ScaleA, formats[0], a_half)?, side(Slot::ScaleB, formats[1], b_half)?])
    }

    /// Scale number `byte` of each lane. The guide gives it only for 0 in E8M0, but LLVM emits other
    /// constants too. The prefix supplies it, so it does not depend on the product that follows.
    fn constant_scale(
        &mut self,
        operand: &Operand,
        format: Format,
        byte: u8,
    ) -> Result<D::Vector, Stop> {
        let (domain, neutral) = (self.domain, D::constant(E8M0.one()));
        let (lo, hi) =
            (self.scalar_dword(operand, 0)?, self.scalar_dword(operand, operand.dwords - 1)?);
        let is_neutral: Bit<_> = (lo | hi).eq(0) & (format == E8M0);
        if is_neutral.known() == Some(true) {
            return Ok(neutral);
        } else if self.world.is_device() {
            return Err(Stop::Undefined("the only constant scale is 0, for E8M0"));
        }
        let prefix = match operand.dwords {
            1 => Op::V_WMMA_LD_SCALE_PAIRED_B32,
            _ => Op::V_WMMA_LD_SCALE16_PAIRED_B64,
        };
        let code = SCALE_FORMATS.iter().position(|&it| it == format).unwrap_or(0) as u32;
        let place = D::constant(code << 16 | (operand.slot as u32) << 8 | u32::from(byte));
        let inputs = [neutral, domain.splat(lo), domain.splat(hi), place, domain.lane_ids()];
        let (function, precision) = (Function::Open, Precision::Narrow(F32));
        let unknown =
            self.unknown(Approximation { opcode: prefix.opcode(), function, precision }, &inputs)?;
        Ok(each_lane!(domain, |neutral, unknown| is_neutral.select(neutral, unknown)))
    }

    fn widen(&self, format: Format, packed: &[D::Vector]) -> Tile<D> {
        std::array::from_fn(|row| {
            let half = self.extract(&packed[row / 2], 16 * (row as u32 % 2), 16, false);
            self.converted([format, F32], &half, true.into(), Control::ieee())
        })
    }

    /// One tile of C in 32-bit elements, with `abs` and then `neg` applied.
    fn accumulator(&mut self, form: Form, tile: usize) -> Result<Tile<D>, Stop> {
        let operand = self.operand(if form.sparse { Slot::Dst } else { Slot::Src2 })?;
        let packed = matches!(form.c, Accumulator::Narrow(_));
        if form.c == Accumulator::Narrow(BF16) && matches!(operand.value, Value::Inline(240..)) {
            return Err(Stop::Undefined(
                "§7.7.2 takes a bf16 from either half of a float constant",
            ));
        }
        let mut c = [self.domain.splat(0.into()); TILE_VGPRS];
        if let Value::Vgpr(_) = operand.value {
            for (index, dword) in c.iter_mut().enumerate().take(operand.dwords.into()) {
                *dword = self.active_dword(&operand, (tile * TILE_VGPRS + index) as u8)?;
            }
        } else {
            operand.constant().ok_or(Stop::Undefined("C is a scalar register"))?;
            let constant = self.scalar_dword(&operand, 0)?;
            c.fill(self.domain.splat(if packed {
                (constant & 0xffff) * 0x1_0001
            } else {
                constant
            }));
        }
        let sign = |set: bool| u32::from(set) << 31;
        let c = if let Accumulator::Narrow(format) = form.c { self.widen(format, &c) } else { c };
        Ok(c.map(|c| each_lane!(self.domain, |c| (c & !sign(operand.abs)) ^ sign(operand.neg))))
    }

    /// The VGPRs of one tile of D.
    fn accumulate(&mut self, form: Form, product: &Product<'_, D>, c: &Tile<D>) -> Vec<D::Vector> {
        let (domain, ovfl) = (self.domain, self.wave.mode().bit(FP16_OVFL.offset));
        match form.d {
            Accumulator::F32 => domain.multiply(product, c).to_vec(),
            Accumulator::I32 => {
                let honours_clamp = self.reading(Fact::WmmaIntOverflow).is_none();
                let saturate = ovfl | (self.take_clamp() && honours_clamp);
                let sums = domain.multiply(product, &[domain.splat(0.into()); TILE_VGPRS]);
                let add = |(sum, &c)| {
                    each_lane!(domain, |sum, c| saturate
                        .select(c.saturating_add_signed(sum), c + sum))
                };
                sums.into_iter().zip(c).map(add).collect()
            }
            Accumulator::Narrow(format) => {
                let keeps_infinity =
                    self.reading(Fact::WmmaF16Result) == Some(Alternative::KeepsInfinity);
                let control = Control { saturate: ovfl, ..Control::ieee() };
                let payload = self.world.input(Input::NanPayload)
                    & (format.sign_bit() | (format.quiet_bit() - 1));
                let halves = domain.multiply(product, c).map(|sum| {
                    // An f32 subnormal rounds to an f16 zero whether it is flushed or not.
                    let half =
                        self.converted([F32, format], &sum, (format == BF16).into(), control);
                    each_lane!(domain, |sum, half| {
                        let saturated = F32.is_infinite(sum) & ovfl & !keeps_infinity;
                        F32.is_nan(sum).select(
                            half ^ payload,
                            saturated.select(
                                format.with_sign(format.is_negative(half), format.max().into()),
                                half,
                            ),
                        )
                    })
                });
                let pairs = halves.as_chunks().0.iter();
                pairs.map(|&[low, high]| each_lane!(domain, |low, high| low | high << 16)).collect()
            }
        }
    }
}
