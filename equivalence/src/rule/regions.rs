//! Covers every value of a shape's open numbers: its offsets, constants and DPP controls.
//!
//! The values fall into regions, in each of which the rule gives the same instructions. One shape of a
//! region is traced to find it, and the solver then names a value that no region has so far.

use super::Result;
use super::shape::Shape;
use super::trace::{Found, Open, Tracer};
use super::value::Value;
use crate::Pair;
use crate::pair::{Filled, Holes};
use crate::solver::{Answer, Posed, Query};
use crate::state::{Cell, State};
use crate::term::{Head, Term, Terms};
use rjcheck_semantics::exec::Hole;
use rjcheck_semantics::isa::{self, Sgpr, Slot};
use rjcheck_semantics::model::Stepping;
use rjcheck_semantics::word::{Bit, Wide, Word};

pub const MAX_REGIONS: usize = 400;
/// A number on which a rule makes more choices than this has too many regions.
const MAX_CHOICES: usize = 12;

/// A shape, and the parameters whose numbers are left open.
pub struct Family<'a, 'r> {
    terms: &'a Terms<'a>,
    base: Shape<'r>,
    open: Vec<(usize, Open<'a>)>,
    /// The values that the parameters have at all.
    domain: Bit<Term<'a>>,
    /// Those that no region has so far.
    left: Bit<Term<'a>>,
}

/// The parameter word that each input of `posed` is.
fn parameters(posed: &Posed) -> Vec<u32> {
    let inputs = posed.steps.iter().filter_map(|(term, &step)| match term.head()? {
        Head::Parameter(index) => Some((step, index)),
        _ => None,
    });
    inputs.collect::<std::collections::BTreeMap<_, _>>().into_values().collect()
}

impl<'a, 'r> Family<'a, 'r> {
    pub fn new(terms: &'a Terms<'a>, base: &Shape<'r>, indices: &[usize]) -> Result<Self> {
        let (mut domain, mut open, mut dwords) =
            (Bit::from(true), Vec::new(), vec![1; base.values.len()]);
        base.rule.bind(|index, size| {
            dwords[index] = size;
            base.values[index].clone()
        })?;
        for &index in indices {
            let [lo, hi] = [0, 1].map(|half| Word(terms.parameter(2 * index as u32 + half)));
            let (word, bits) = match &base.values[index] {
                Value::Operand(it) if it.is_literal() && dwords[index] == 2 => {
                    (Wide { lo, hi }, 64)
                }
                Value::Operand(it) if it.is_literal() => (Wide::unsigned(lo), 32),
                Value::Operand(_) => {
                    domain = domain & (lo + 16).le(80);
                    (Wide::signed(lo), 7)
                }
                Value::Dpp(dpp) => {
                    let word = lo & dpp.with_word(u32::MAX).word();
                    domain = domain & dpp.defines(word);
                    (Wide::unsigned(word), 24)
                }
                _ if base.holds_64_bits_of(index) => (Wide { lo, hi }, 64),
                _ => (Wide { lo, hi: (hi & 1).negated() }, 32),
            };
            open.push((index, Open { word, bits }));
        }
        Ok(Family { terms, base: base.clone(), open, domain, left: domain })
    }

    /// Leaves out the values at which each of `limits` holds of its parameter.
    pub fn go_beyond(&mut self, limits: impl Iterator<Item = (usize, (i64, i64))>) {
        let is_within = limits.fold(Bit::from(true), |all, (index, limits)| {
            let open = self.open.iter().find(|it| it.0 == index);
            open.map_or(all, |it| all & it.1.is_within(limits))
        });
        self.left = self.left & !is_within;
    }

    pub fn tracer<'s>(&self, shape: &'s Shape<'s>) -> Tracer<'a, 's> {
        Tracer::new(self.terms, shape, &self.open)
    }

    /// The shape whose parameters have the words in `state`.
    pub fn shape_at(&self, state: &State) -> Result<Shape<'r>> {
        let value = |&(index, Open { word, .. }): &(usize, Open<'a>)| {
            let cells = [0, 1].map(|half| 2 * index as u32 + half);
            let given = cells
                .map(|it| (self.terms.parameter(it), Term::Const(state.get(Cell::Parameter(it)))));
            let [lo, hi] = [word.lo, word.hi]
                .map(|it| Word(self.terms.substitute(it.0, &given)).known().unwrap_or(0));
            (
                index,
                self.base.values[index].with_number((u64::from(hi) << 32 | u64::from(lo)) as i64),
            )
        };
        self.base.with(&self.open.iter().map(value).collect::<Vec<_>>())
    }

    /// Takes out the region of `condition`, and gives a shape in another. The error is why there may be one.
    pub fn next(
        &mut self,
        ask: impl Fn(&Query) -> Answer,
        condition: Bit<Term<'a>>,
    ) -> Result<std::result::Result<Option<Shape<'r>>, String>> {
        self.left = self.left & !condition;
        if self.left.known() == Some(false) {
            return Ok(Ok(None));
        }
        let posed = Posed::new(self.left, &[]);
        Ok(match ask(&posed.query) {
            Answer::Impossible => Ok(None),
            Answer::Unknown(reason) => Err(reason),
            Answer::Possible(words) => {
                let cells = parameters(&posed).into_iter().map(Cell::Parameter);
                Ok(Some(self.shape_at(&State(cells.zip(words).collect()))?))
            }
        })
    }

    /// The holes that `tracer` found in `pair`, which gives up its open preconditions for them. It is
    /// `None` if one of them cannot stay open after all.
    pub fn holes(&self, tracer: &Tracer<'a, '_>, pair: &mut Pair) -> Result<Option<Holes>> {
        let rule = self.base.rule;
        let words = tracer.holes.iter().flat_map(|found| [found.word.lo.0, found.word.hi.0]);
        let extra: Vec<_> = words.chain(tracer.bounds.iter().map(|bound| bound.1)).collect();
        let posed = Posed::new(self.domain & tracer.condition, &extra);
        let origins = [tracer.shape.origins(&rule.b0)?, tracer.shape.origins(&rule.a0)?];
        let codes = [&pair.b0, &pair.a0]
            .map(|code| (code.words().len(), Vec::from_iter(code.instructions())));
        let indexes = codes.iter().flat_map(|code| &code.1).any(|it| it.1.indexes_registers());
        let mut filled = Vec::new();
        for &Found { stepping, line, instruction, part, hole, word } in &tracer.holes {
            let side = usize::from(stepping == Stepping::A0);
            let ((length, code), origins) = (&codes[side], &origins[side]);
            let origin = |word: usize| origins.get((word + origins.len()).checked_sub(*length)?);
            let mut places =
                code.iter().filter(|it| it.1 == instruction && origin(it.0) == Some(&line));
            // The hazard rules read the constant in M0 to see which registers it picks.
            let sets_index = matches!(hole, Hole::Constant(_))
                && instruction
                    .operand(Slot::Dst)
                    .is_some_and(|it| it.value == isa::Value::Scalar(Sgpr::M0));
            let (Some(place), None, false) = (places.next(), places.next(), indexes && sets_index)
            else {
                return Ok(None);
            };
            let steps = [word.lo, word.hi].map(|it| posed.steps[&it.0]);
            filled.push(Filled { stepping, word: place.0, part, hole, steps });
        }
        for (bound, _) in &tracer.bounds {
            pair.preconditions
                .iter()
                .position(|it| it == bound)
                .map(|at| pair.preconditions.remove(at));
        }
        let bounds =
            tracer.bounds.iter().map(|(bound, term)| (*bound, posed.steps[term])).collect();
        Ok(Some(Holes { parameters: parameters(&posed), filled, bounds, query: posed.query }))
    }
}

impl Shape<'_> {
    /// Whether the B0 code takes the high word of its number `index` too, as a 64-bit literal does.
    fn holds_64_bits_of(&self, index: usize) -> bool {
        const HIGH: i64 = 0x1234_5678;
        let code = self.with(&[(index, Value::Number(HIGH << 32))]).and_then(|shape| shape.b0());
        let is_it = |bits: u64| [HIGH, HIGH << 32, -HIGH << 32].contains(&(bits as i64));
        code.is_ok_and(|code| {
            let parts = code.instructions().flat_map(|it| it.1.parts());
            parts.flat_map(|part| part.operands()).filter_map(|it| it.constant()).any(is_it)
        })
    }

    /// Whether other values of its `open` numbers may assemble where these do not.
    pub(super) fn may_assemble_otherwise(&self, open: &[usize]) -> Result<bool> {
        let is_number = |&index: &usize| matches!(self.values[index], Value::Number(_));
        if !open.iter().any(is_number) {
            return Ok(false);
        }
        let arena = bumpalo::Bump::new();
        let terms = Terms::new(&arena);
        let mut tracer = Family::new(&terms, self, open)?.tracer(self);
        Ok(tracer.declarations() == Ok(false)
            && tracer.side(Stepping::B0).is_ok()
            && tracer.is_out_of_range
            && !tracer.has_pinned)
    }

    /// Whether its number `index` selects what is done, so that nearly each value is a region.
    pub(super) fn selects(&self, index: usize) -> Result<bool> {
        let arena = bumpalo::Bump::new();
        let terms = Terms::new(&arena);
        let mut tracer = Family::new(&terms, self, &[index])?.tracer(self);
        if self.candidate()?.is_some() && tracer.declarations().is_ok() {
            tracer.side(Stepping::B0)?;
            if self.pair().is_ok() {
                tracer.side(Stepping::A0)?;
                tracer.premises()?;
            }
        }
        Ok(tracer.has_pinned || tracer.choices > MAX_CHOICES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rule;

    /// What the assembler gives for a line, apart from its holes, and the word in each hole.
    type Traced = Option<(usize, Vec<i64>)>;

    fn assembled(shape: &Shape, holes: &[Found]) -> Traced {
        let (_, whole) = shape.b0().ok()?.instructions().next()?;
        let held = holes.iter().map(|found| {
            let part = whole.parts().nth(found.part).unwrap();
            match found.hole {
                Hole::Field(field) => part.modifier(field).into(),
                Hole::Constant(slot) => part.operand(slot).unwrap().constant().unwrap() as i64,
                Hole::Dpp => unreachable!("no line has DPP"),
            }
        });
        Some((whole.words().len(), held.collect()))
    }

    #[test]
    fn all_of_a_region_assembles_as_its_holes_say() {
        let lines = [
            "ds_load_b32 v0, v1 offset:{N}",
            "ds_load_2addr_b32 v[0:1], v1 offset0:{N} offset1:{N + 1}",
            "global_load_b32 v0, v[2:3], off offset:-{N}",
            "buffer_load_b32 v0, v1, s[4:7], null offen offset:{N}",
            "s_load_b32 s0, s[2:3], {N}",
            "s_buffer_load_b32 s0, s[4:7], {N}",
            "s_buffer_load_b32 s0, s[4:7], s1 offset:{N}",
            "s_addk_co_i32 s0, {N}",
            "s_mov_b64 s[0:1], {N}",
            "s_ashr_i64 s[0:1], {N * 3}, 1",
            "v_add_f32 v0, neg({N}), v1",
            "v_add_f32 v0, v1, -|{N}|",
            "v_add3_u32 v0, {N}, 0x100, v1",
            "v_add3_u32 v0, {N}, {N & 0xffff}, v1",
            "v_fmaak_f32 v0, {N / 2}, v1, {N}",
            "v_add_f16 v0.l, abs({N}), v1.l",
            "v_add_nc_u16 v0.l, {N}, v1.l",
            "v_cvt_f32_f16 v0, {N}",
            "v_pk_add_f16 v0, {N}, v1",
            "v_pk_add_bf16 v0, {N}, v1",
            "v_pk_add_f32 v[0:1], {N}, v[2:3]",
            "v_fma_mix_f32 v0, {N}, v1, v2",
            "v_fma_mix_f32_bf16 v0, {N}, v1, v2",
            "v_fma_f32 v0, {N}, 0x1234, v1",
            "v_cmp_class_f64_e64 s0, 12345, {N}",
            "v_cmp_class_f64_e64 s0, {N & 0xff00 | 256}, {N}",
            "v_add_f64 v[0:1], {N}, v[2:3]",
            "v_add_f64 v[0:1], neg({N << 20}), v[2:3]",
            "v_fma_f64 v[0:1], v[2:3], {N}, v[2:3]",
            "v_lshl_add_u64 v[0:1], {N * 2}, 1, v[2:3]",
            "v_dual_mov_b32 v0, {N} :: v_dual_mov_b32 v1, {N & 63}",
        ];
        let powers = [0, 4, 6, 8, 15, 16, 23, 31].map(|power| 1i64 << power);
        let near = powers.into_iter().chain([
            0x3c00,
            0x3f80,
            0x3f80_0000,
            0x3ff0_0000,
            0xfff0,
            0xffff_fff0,
        ]);
        let numbers: Vec<_> = near
            .flat_map(|it| [it - 1, it, it + 1, -it - 1, -it])
            .chain([0xffff_ffff, 12345])
            .collect();
        for line in lines {
            let rule =
                Rule::parse("", &format!("rjcheck-rule 1\nnumber N\nb0:\n{line}\na0:\n")).unwrap();
            let shapes: Vec<_> =
                numbers.iter().map(|it| rule.shape(&format!("N={it}")).unwrap()).collect();
            let (arena, mut filled) = (bumpalo::Bump::new(), 0);
            let terms = Terms::new(&arena);
            let family = Family::new(&terms, &shapes[0], &[0]).unwrap();
            for shape in &shapes {
                let mut tracer = family.tracer(shape);
                tracer.side(Stepping::B0).unwrap();
                let length = assembled(shape, &[]).map(|it| it.0);
                for other in &shapes {
                    let mut there = family.tracer(other);
                    if there.observe(tracer.condition) {
                        let words =
                            tracer.holes.iter().map(|found| there.value(found.word)).collect();
                        let expected = length.map(|length| (length, words));
                        assert_eq!(
                            assembled(other, &tracer.holes),
                            expected,
                            "{line}: {shape} and {other}"
                        );
                        filled +=
                            usize::from(!tracer.holes.is_empty() && other.values != shape.values);
                    }
                }
            }
            assert!(filled > 0, "{line} has no hole");
        }
    }
}
