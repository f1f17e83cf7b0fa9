//! A path ends where it leaves the fragment, and memory does not hold the fragment's words. So a proof
//! needs that nothing comes back into the code, and that nothing reads it.

use super::Problem;
use super::compare::Place;
use super::goals::{Failure, Goal};
use super::paths::{Path, dword_address};
use super::prove::Claim;
use super::run::Executed;
use crate::side::{A0, B0};
use crate::term::{Head, Term, Terms, reachable};
use rjcheck_semantics::exec::CODE_ORIGIN;
use rjcheck_semantics::isa::{Flow, Op};
use rjcheck_semantics::word::{Bit, Wide, Word};
use rjcheck_semantics::world::{Action, Input, Space};

fn takes_address(step: &Executed) -> bool {
    matches!(step.instruction.flow(), Flow::Call(_) | Flow::IndirectCall)
        || matches!(step.instruction.op(), Op::S_GET_PC_I64 | Op::S_ADD_PC_I64)
}

/// Whether any of `words` is made from the address of the code. Any other is taken to point elsewhere.
fn is_relative(words: &[Term<'_>]) -> bool {
    let is_origin =
        |term: &Term<'_>| matches!(term.head(), Some(Head::Input(Input::CodeAddress(_))));
    reachable(words.iter().copied(), Term::args).iter().any(is_origin)
}

/// Whether `word` is more than a carry, and is made from the low word of the code's address. What is read
/// from memory that the code has not written is an input like any other, wherever it lay.
fn has_low_word(word: Term<'_>) -> bool {
    let is_low = |term: &Term<'_>| term.head() == Some(Head::Input(Input::CodeAddress(0)));
    word.possible_ones() > 1 && reachable([word], sources).iter().any(is_low)
}

fn sources(term: Term<'_>) -> &[Term<'_>] {
    match term.parts() {
        Some((Head::Load { .. }, [memory, ..]))
            if matches!(memory.head(), Some(Head::Memory { epoch: 0, .. })) =>
        {
            &[]
        }
        _ => term.args(),
    }
}

/// The words that `term` may hold as they are, in some lane or at some address.
fn held(term: Term<'_>) -> &[Term<'_>] {
    match term.parts() {
        Some((Head::Select, [_, arms @ ..])) => arms,
        Some((Head::Store { .. }, parts)) => parts,
        _ => &[],
    }
}

pub fn goals<'a>(problem: &Problem, terms: &'a Terms<'a>, path: &Path<'a>) -> Vec<Goal<'a>> {
    let (sides, mut goals) = (&path.sides, Vec::new());
    // A program follows its own calls and addresses.
    if problem.pair.is_embedded || !sides.b0.steps.iter().chain(&sides.a0.steps).any(takes_address)
    {
        return goals;
    }
    let [lo, hi] = [0, 1].map(|word| Word(terms.make(Head::Input(Input::CodeAddress(word)), &[])));
    let origin = Wide { lo: (lo & !3) + CODE_ORIGIN, hi };
    let is_even = problem.pair.b0.words().len() == problem.pair.a0.words().len();
    for (side, run, code) in [(B0, &sides.b0, &problem.pair.b0), (A0, &sides.a0, &problem.pair.a0)]
    {
        // What lies after fragments of unequal length is at other distances from their starts.
        let bytes = 4 * code.words().len() as u32;
        let (length, extent) = if is_even { (bytes, u64::from(bytes)) } else { (1 << 31, 1 << 63) };
        let misses = |[lo, hi]: [Term<'a>; 2], bytes: u8| {
            let reach = u64::from(bytes - 1);
            let last = Wide { lo: Word(lo), hi: Word(hi) } - origin + reach.into();
            !last.lt((extent + reach).into())
        };
        let mut need = |step: &Executed, what: &str, claim: Claim<'a>| {
            goals.push((Failure::Doubt(format!("{step} may {what}")), claim));
        };
        let (reads, returns) = (
            "read the fragment's own words, which memory is not known to hold",
            "lead back into the fragment, where only `object` follows it",
        );
        for access in run.log.accesses.iter().filter(|access| access.space == Space::Global) {
            let address = dword_address(access.space, access.address, access.index);
            if is_relative(&address) {
                let given = vec![Bit(terms.lane_bit(access.lanes.0, terms.lane()))];
                let holds = misses(address, access.bytes);
                need(&run.steps[access.step], reads, Claim { given, holds });
            }
        }
        for logged in &run.log.events {
            let (step, event) = (&run.steps[logged.step], &logged.event);
            let words: Vec<_> =
                event.scalars.iter().map(|it| it.0).chain(event.vectors.clone()).collect();
            match (&event.action, &words[..]) {
                _ if !is_relative(&words) => {}
                (Action::Jump, &[lo, hi]) => need(step, returns, misses([lo, hi], 1).into()),
                // Its address is not worked out.
                _ if run.log.accesses.iter().all(|access| access.step != logged.step) => {
                    need(step, reads, Bit::from(false).into());
                }
                _ => {}
            }
        }
        // A call may also be spelled as a jump, with the return address kept anywhere.
        let registers = sides.checks.iter().filter(|it| matches!(it.place, Place::Register(_)));
        let memories = sides.memories.iter().map(|it| [it.b0, it.a0]);
        let state = registers.map(|it| [it.b0, it.a0]).chain(memories).map(|it| it[side]);
        // Straight code has no part that the run passed over.
        let may_skip = run.steps.iter().any(|step| step.instruction.flow() != Flow::Next);
        let is_link = |&word: &Term<'a>| held(word).is_empty() && has_low_word(word);
        let links = reachable(state.filter(|_| may_skip), held).into_iter().filter(is_link);
        // The high word of an address nearby is no link, although a carry ties it to the low one.
        let is_harmless =
            |link: Word<Term<'a>>| (link - origin.lo).ge(length) | (link - origin.hi + 1).lt(3);
        let all_miss =
            links.fold(Bit::from(!run.calls_out), |all, link| all & is_harmless(Word(link)));
        if let Some(last) = run.steps.last() {
            need(last, returns, all_miss.into());
        }
    }
    goals
}
