//! The concrete, term and z3 forms of every primitive agree, and simplifying changes no value.

mod matrices;
mod memory;

use super::*;
use crate::sample::edge_word;
use crate::seeded::config;
use crate::solver::{Answer, Bounds, Method, Posed, Sweep};
use proptest::prelude::*;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rjcheck_semantics::domain::Domain;
use rjcheck_semantics::each_lane;
use rjcheck_semantics::isa::Sgpr;
use rjcheck_semantics::lanes::{Concrete, Lanes};
use rjcheck_semantics::word::{Bit, Word};

fn word() -> impl Strategy<Value = u32> {
    let masks =
        prop::sample::select(vec![0, 1, 8, 16, 31, 0xff, 0xff00, 0xffff, 0xffff_0000, u32::MAX]);
    prop_oneof![masks, any::<u64>().prop_map(|seed| edge_word(&mut Pcg64Mcg::seed_from_u64(seed)))]
}

fn op() -> impl Strategy<Value = Op> {
    use Op::*;
    prop_oneof![
        prop::sample::select(Op::ALL.to_vec()),
        prop::sample::select(vec![And, Or, Xor, Shl, Shr, Add, Sub])
    ]
}

/// A step of a random program. Numbers pick earlier results, counting back.
#[derive(Clone, Debug)]
enum Move {
    Op(Op, usize, usize),
    WithConstant(Op, usize, u32),
    OfConstant(Op, u32, usize),
    Select(usize, usize, usize),
    LaneBits(usize),
    Ballot(usize),
    ReadLane(usize, usize),
    Permute(usize, usize),
    Write(usize, usize, usize),
    /// A write whose value is only read where it is active.
    Masked(usize, usize, usize),
}

fn scalar_move() -> impl Strategy<Value = Move> {
    let back = || prop_oneof![0..2usize, 0..8usize];
    prop_oneof![
        3 => (op(), back(), back()).prop_map(|(op, a, b)| Move::Op(op, a, b)),
        5 => (op(), back(), word()).prop_map(|(op, a, c)| Move::WithConstant(op, a, c)),
        1 => (op(), word(), back()).prop_map(|(op, c, a)| Move::OfConstant(op, c, a)),
        2 => (back(), back(), back()).prop_map(|(c, a, b)| Move::Select(c, a, b)),
    ]
}

fn lane_move() -> impl Strategy<Value = Move> {
    let back = || 0..6usize;
    prop_oneof![
        3 => scalar_move(),
        1 => back().prop_map(Move::LaneBits),
        1 => back().prop_map(Move::Ballot),
        1 => (back(), back()).prop_map(|(a, b)| Move::ReadLane(a, b)),
        1 => (back(), back()).prop_map(|(a, b)| Move::Permute(a, b)),
        2 => (back(), back(), back()).prop_map(|(m, a, b)| Move::Write(m, a, b)),
        2 => (back(), back(), back()).prop_map(|(m, a, b)| Move::Masked(m, a, b)),
    ]
}

/// Every result of `moves`, after `results`.
fn play<D: Domain>(domain: D, mut results: Vec<D::Vector>, moves: &[Move]) -> Vec<D::Vector> {
    for step in moves {
        let get = |back: usize| results[results.len() - 1 - back % results.len()];
        let scalar = |back: usize| domain.read_lane(&get(back), 3.into());
        let apply = |op: Op, a, b| each_lane!(domain, |a, b| Word(D::Value::apply(op, a.0, b.0)));
        let low_bits = |back, mask: u32| apply(Op::And, get(back), domain.splat(mask.into()));
        let write = |mask, new, mut old| {
            domain.write_lanes(&mut old, scalar(mask), &new);
            old
        };
        results.push(match *step {
            Move::Op(op, a, b) => apply(op, get(a), get(b)),
            Move::WithConstant(op, a, c) => apply(op, get(a), domain.splat(c.into())),
            Move::OfConstant(op, c, a) => apply(op, domain.splat(c.into()), get(a)),
            Move::Select(c, a, b) => {
                let (c, a, b) = (low_bits(c, 1), get(a), get(b));
                each_lane!(domain, |c, a, b| Bit(c.0).select(a, b))
            }
            Move::LaneBits(mask) => domain.lane_bits(scalar(mask)),
            Move::Ballot(bits) => domain.splat(domain.ballot(&low_bits(bits, 1))),
            Move::ReadLane(a, lane) => domain.splat(domain.read_lane(&get(a), scalar(lane) & 31)),
            Move::Permute(a, lanes) => domain.permute(&get(a), &low_bits(lanes, 31)),
            Move::Write(mask, new, old) => write(mask, get(new), get(old)),
            Move::Masked(mask, new, old) => {
                write(mask, *domain.active(&get(new), scalar(mask)), get(old))
            }
        });
    }
    results
}

/// What `term` gives for these inputs.
fn value_at(term: Term<'_>, inputs: [u32; 2]) -> u32 {
    let (posed, mut inputs) = (Posed::new(Bit::from(true), &[term]), inputs.into_iter());
    posed.query.evaluate(|| inputs.next().unwrap())[posed.steps[&term] as usize]
}

fn inputs<'a>(terms: &'a Terms<'a>, count: u8) -> Vec<Term<'a>> {
    (0..count).map(|number| terms.make(Head::Input(Input::Sgpr(Sgpr(number))), &[])).collect()
}

/// `term` in `lane`, by its plain meaning and with no use of the simplifier.
fn evaluate<'a>(
    term: Term<'a>,
    lane: u32,
    entry: &[Lanes],
    seen: &mut FxHashMap<(u64, u32), u32>,
) -> u32 {
    if let Some(&value) = seen.get(&(term.key(), lane)) {
        return value;
    }
    let Some((head, args)) = term.parts() else { return term.known().unwrap() };
    let mut arg = |index: usize, lane| evaluate(args[index], lane, entry, seen);
    let value = match head {
        Head::Op(op) => op.eval(arg(0, lane), arg(1, lane)),
        Head::Select => {
            let arm = 2 - arg(0, lane) as usize;
            arg(arm, lane)
        }
        Head::Lane => lane,
        Head::Input(Input::Sgpr(sgpr)) => entry[usize::from(sgpr.0)][0],
        Head::Vgpr(vgpr) => entry[usize::from(vgpr.0)][arg(0, lane) as usize],
        Head::LaneBit => arg(0, lane) >> arg(1, lane) & 1,
        Head::Ballot => (0..32).map(|lane| arg(0, lane) << lane).sum(),
        Head::Byte { .. } => memory::untouched(arg(0, lane), arg(1, lane), arg(2, lane)).into(),
        Head::Element { vgpr } => {
            let c = arg(2, lane);
            let place = [u32::from(vgpr) + 8 * (arg(1, lane) / 16), arg(1, lane) % 16];
            matrices::element(args[0], place, c, &mut |term, lane| {
                evaluate(term, lane, entry, seen)
            })
        }
        _ => panic!("{head:?} is not in these programs"),
    };
    let known = term.bounds();
    assert!(known.admits(value), "{head:?} gave {value:#x}, outside {known:x?}");
    seen.insert((term.key(), lane), value);
    value
}

proptest! {
    #![proptest_config(config(20_000))]

    #[test]
    fn simplifying_keeps_the_value(moves in prop::collection::vec(scalar_move(), 1..16), entry in [word(), word(), word()]) {
        let (arena, entry) = (Bump::new(), entry.map(|word| [word; 32]));
        let terms = Terms::new(&arena);
        let symbolic = play(Symbolic { terms: &terms, regroup: false }, inputs(&terms, 3), &moves);
        let seen = &mut FxHashMap::default();
        for (term, lanes) in symbolic.into_iter().zip(play(Concrete::detect(), entry.to_vec(), &moves)) {
            prop_assert_eq!(evaluate(term, 0, &entry, seen), lanes[0]);
        }
    }
}

proptest! {
    #![proptest_config(config(1_000))]

    #[test]
    fn one_term_stands_for_all_lanes(
        moves in prop::collection::vec(lane_move(), 1..10),
        scalar in word(),
        vectors in prop::array::uniform2(prop::array::uniform32(word())),
    ) {
        let (arena, entry) = (Bump::new(), [[scalar; 32], vectors[0], vectors[1]]);
        let terms = Terms::new(&arena);
        let [a, b] = [1, 2].map(|number| terms.make(Head::Vgpr(Vgpr(number)), &[terms.lane()]));
        let symbolic = play(Symbolic { terms: &terms, regroup: false }, vec![terms.lane(), inputs(&terms, 1)[0], a, b], &moves);
        let start = [&[Concrete::portable().lane_ids()][..], &entry].concat();
        let concrete = play(Concrete::detect(), start.clone(), &moves);
        prop_assert_eq!(&concrete, &play(Concrete::portable(), start, &moves));
        let (term, lanes, seen) = (symbolic[symbolic.len() - 1], concrete[concrete.len() - 1], &mut FxHashMap::default());
        for form in [term].into_iter().chain(terms.expand(term, Products::Opaque)) {
            prop_assert_eq!(std::array::from_fn(|lane| evaluate(form, lane as u32, &entry, seen)), lanes);
        }
    }
}

proptest! {
    #![proptest_config(config(4))]

    /// z3 is given the operands as equations, so that it does the arithmetic and the simplifier does not.
    #[test]
    fn z3_computes_each_primitive_as_the_host_does(operands in prop::collection::vec((word(), word()), 8)) {
        for op in Op::ALL {
            let arena = Bump::new();
            let terms = Terms::new(&arena);
            let (mut given, mut right) = (Bit::from(true), Bit::from(true));
            for (pair, &(a, b)) in inputs(&terms, 16).chunks(2).zip(&operands) {
                let result = Word(Term::apply(op, pair[0], pair[1]));
                given = given & Word(pair[0]).eq(a) & Word(pair[1]).eq(b);
                right = right & result.eq(op.eval(a, b)) & result.bit(0).select(a, b).eq([b, a][op.eval(a, b) as usize & 1]);
            }
            prop_assert_eq!(Posed::new(given & !right, &[]).query.ask_z3(Method::Words, Bounds::default()), Answer::Impossible, "{:?}", op);
            prop_assert!(matches!(Posed::new(given & right, &[]).query.ask_z3(Method::Words, Bounds::default()), Answer::Possible(_)), "{:?}", op);
        }
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn a_sweep_agrees_with_z3(moves in prop::collection::vec(scalar_move(), 1..12), masks in [word(), word()], wanted in word()) {
        let arena = Bump::new();
        let terms = Terms::new(&arena);
        let narrow = inputs(&terms, 2).into_iter().zip(masks).map(|(input, mask)| (Word(input) & (mask & 0x8103_00cf)).0);
        let last = Word(*play(Symbolic { terms: &terms, regroup: false }, narrow.collect(), &moves).last().unwrap());
        let query = Posed::new((last & 0x107).eq(wanted & 0x107), &[]).query;
        let found = Sweep::plan(&query).unwrap().run(&());
        prop_assert_eq!(found.is_none(), query.ask_z3(Method::Gates, Bounds::default()) == Answer::Impossible);
        if let Some(found) = found {
            let mut found = found.into_iter();
            prop_assert_eq!(query.evaluate(|| found.next().unwrap()).pop(), Some(1));
        }
    }

    #[test]
    fn the_least_model_is_the_first_that_counting_finds(moves in prop::collection::vec(scalar_move(), 1..8), start in any::<[u32; 2]>()) {
        let arena = Bump::new();
        let terms = Terms::new(&arena);
        let narrow = inputs(&terms, 2).into_iter().map(|input| (Word(input) & 0x3f).0);
        let last = *play(Symbolic { terms: &terms, regroup: false }, narrow.collect(), &moves).last().unwrap();
        let query = Posed::new(Word(last).eq(value_at(last, start)), &[]).query;
        let count = query.inputs().count();
        let mut models = (0..64 * 64).map(|n| [n / 64, n % 64][2 - count..].to_vec()).filter(|inputs| query.holds(inputs));
        let first = models.next().unwrap();
        prop_assert_eq!(query.least(models.next_back().unwrap_or(first.clone()), Bounds::default()), Some(first));
    }

    /// With one input in a chunk, nothing is left out as unable to vary.
    #[test]
    fn a_sweep_finds_the_same_input_in_chunks_of_any_size(moves in prop::collection::vec(scalar_move(), 1..12), probe in any::<[u32; 2]>()) {
        let arena = Bump::new();
        let terms = Terms::new(&arena);
        let narrow = inputs(&terms, 2).into_iter().zip([0x8001_011f, 0x4000_0087]).map(|(input, mask)| (Word(input) & mask).0);
        for last in play(Symbolic { terms: &terms, regroup: false }, narrow.collect(), &moves) {
            // A value that it does take, so that a witness can be missed.
            let query = Posed::new(Word(last).eq(value_at(last, probe)), &[]).query;
            let sweep = Sweep::plan(&query).unwrap();
            let first = sweep.run_in_chunks(0, &());
            prop_assert!(first.is_some());
            for bits in [2, 5, 9, 11, 16] {
                prop_assert_eq!(&sweep.run_in_chunks(bits, &()), &first);
            }
        }
    }
}

/// `term` where parameter i is `values[i]`.
fn with_parameters<'a>(terms: &'a Terms<'a>, term: Term<'a>, values: &[u32]) -> u32 {
    let given: Vec<_> =
        (0..).zip(values).map(|(i, &it)| (terms.parameter(i), Term::Const(it))).collect();
    terms.substitute(term, &given).known().unwrap()
}

proptest! {
    #![proptest_config(config(3000))]

    #[test]
    fn the_normal_form_keeps_the_value(
        steps in prop::collection::vec((0..9usize, any::<prop::sample::Index>(), any::<prop::sample::Index>()), 1..14),
        constants in (word(), 0..32u32),
        values in [word(), word(), word()],
    ) {
        use Op::*;
        let arena = Bump::new();
        let terms = Terms::new(&arena);
        let mut pool: Vec<_> = (0..3).map(|it| terms.parameter(it)).chain([constants.0, constants.1].map(Term::Const)).collect();
        for (op, a, b) in steps {
            let op = [Add, Sub, Mul, Shl, And, Or, Xor, Min, Lt][op];
            pool.push(Term::apply(op, *a.get(&pool), *b.get(&pool)));
        }
        for term in pool {
            prop_assert_eq!(with_parameters(&terms, terms.normal(term), &values), with_parameters(&terms, term, &values));
        }
    }

    #[test]
    fn a_carry_keeps_its_value(base in word(), mask in word(), added in word()) {
        let arena = Bump::new();
        let terms = Terms::new(&arena);
        let aligned = Word(terms.parameter(0)) & mask;
        for part in [aligned, added.into()] {
            let carry = with_parameters(&terms, (aligned + added).lt(part).0, &[base]);
            prop_assert_eq!(carry, u32::from((base & mask).overflowing_add(added).1));
        }
    }
}

#[test]
fn a_restated_float_operation_gives_the_same_bits() {
    use rjcheck_semantics::float::arithmetic::{self, Basic};
    use rjcheck_semantics::float::{BF16, Control, F16, F32};
    let (arena, mut random) = (Bump::new(), Pcg64Mcg::seed_from_u64(3));
    let terms = Terms::new(&arena);
    let [x, y, z, mode] = [0, 1, 2, 3].map(|it| Word(terms.parameter(it)));
    for format in [F32, F16, BF16] {
        let [x, y, z] = [x, y, z].map(|it| it.field(0, format.bits()));
        let [one, minus_one, minus_zero] =
            [format.one(), format.one() | format.sign_bit(), format.sign_bit()].map(Word::from);
        let [high, low] = if x.0.rank() > y.0.rank() { [x, y] } else { [y, x] };
        let cases = [
            (Basic::Add, [high, low, z], mode),
            (Basic::Mul, [high, low, z], mode),
            (Basic::Fma, [high, low, z], mode),
            (Basic::Add, [x, x, z], mode),
            (Basic::Fma, [one, x, z], mode),
            (Basic::Fma, [x, minus_one, z], mode),
            (Basic::Fma, [low, high, minus_zero], mode & !0xf),
            (Basic::Fma, [low, high, minus_zero], mode | 0xf),
        ];
        for (op, operands, mode) in cases {
            let restated =
                floats::restated(op, format, operands, Control::of(mode, format)).unwrap();
            let all = [&operands.map(|it| it.0)[..], &[mode.0, restated.0]].concat();
            let posed = Posed::new(true.into(), &all);
            for _ in 0..20_000 {
                let values = posed
                    .query
                    .evaluate(|| edge_word(&mut random) >> (16 * (random_bit(&mut random))));
                let [a, b, c, mode, restated] =
                    [0, 1, 2, 3, 4].map(|it| Word(values[posed.steps[&all[it]] as usize]));
                let control = Control::of(mode, format);
                let plain = match op {
                    Basic::Fma => arithmetic::fma(format, [a, b, c], control),
                    Basic::Mul => arithmetic::mul(format, a, b, control),
                    _ => arithmetic::add(format, a, b, false, control),
                };
                assert_eq!(restated.0, plain.0, "{op:?} {format:?} {a:x?} {b:x?} {c:x?} {mode:x?}");
            }
        }
    }
}

#[test]
fn a_restated_double_operation_gives_the_same_bits() {
    use rjcheck_semantics::float::{Control, double};
    use rjcheck_semantics::word::Wide;
    let (arena, mut random) = (Bump::new(), Pcg64Mcg::seed_from_u64(4));
    let terms = Terms::new(&arena);
    let word = |index| Word(terms.parameter(index));
    let [x, y, z] = [0, 2, 4].map(|it| Wide { lo: word(it), hi: word(it + 1) });
    let (one, control, mut count) = (double::ONE.into(), Control::of_double(word(6)), 0);
    for operands in [[x, y, z], [y, x, z], [x, one, y], [y, one, x], [one, x, y], [one, y, x]] {
        let Some(restated) = floats::restated_double(operands, control) else { continue };
        let posed = Posed::new(restated.eq(double::fma(operands, control)), &[]);
        count += 1;
        for _ in 0..5000 {
            let nan = |random: &mut Pcg64Mcg| 0x7ff0_0000 * random_bit(random) * random_bit(random);
            let inputs: Vec<_> =
                (0..7).map(|_| edge_word(&mut random) | nan(&mut random)).collect();
            assert!(posed.query.holds(&inputs), "{inputs:x?}");
        }
    }
    assert_eq!(count, 4);
}

fn random_bit(random: &mut Pcg64Mcg) -> u32 {
    rand::Rng::random_range(random, 0..2)
}
