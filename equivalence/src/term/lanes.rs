//! Ways to take the lane's number out of a claim.

use super::{Head, Term, TermMap, Terms, rewrite};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::isa::Sgpr;
use rjcheck_semantics::word::{Op, Value, Word};
use rjcheck_semantics::world::Input;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

/// A claim that tells more groups of lanes apart is not split by them.
const MAX_GROUPS: usize = 4;

fn is_in_one_lane(term: Term<'_>) -> bool {
    !term.head().is_some_and(Head::binds_lane)
}

/// Calls `visit` on each argument under `root` that is made of nothing but nodes with a `basic` head,
/// in a node that is not.
fn frontier<'a>(
    root: Term<'a>,
    basic: impl Fn(Head) -> bool,
    mut visit: impl FnMut(Term<'a>, Term<'a>),
) {
    let mut made = FxHashSet::default();
    rewrite(root, &mut TermMap::default(), is_in_one_lane, |node, args| {
        let term = Term::Node(node);
        if (term.is_arithmetic() || basic(node.head))
            && args.iter().all(|it| it.known().is_some() || made.contains(it))
        {
            made.insert(term);
        } else {
            args.iter().filter(|arg| made.contains(arg)).for_each(|&arg| visit(term, arg));
        }
        term
    });
}

impl<'a> Terms<'a> {
    /// `term` in each group of lanes that it treats alike, such as the halves of the wave, if they are few.
    pub fn in_lane_groups(&'a self, term: Term<'a>) -> Option<impl Iterator<Item = Term<'a>>> {
        let mut tests = Vec::new();
        frontier(
            term,
            |head| head == Head::Lane,
            |user, part| {
                tests.extend((user.is_arithmetic() && !tests.contains(&part)).then_some(part));
            },
        );
        let value = |test, lane| self.at(test, Term::Const(lane)).known();
        // What differs from lane to lane, such as the lane to read, stays as it is.
        tests.retain(|&test| {
            (0..LANES as u32).map(|lane| value(test, lane)).collect::<BTreeSet<_>>().len() <= 2
        });
        let values = |lane| tests.iter().map(|&test| value(test, lane)).collect::<Option<Vec<_>>>();
        let groups: BTreeSet<_> = (0..LANES as u32).map(values).collect::<Option<_>>()?;
        (2..=MAX_GROUPS).contains(&groups.len()).then(|| {
            groups.into_iter().map(move |values| {
                let mut done =
                    tests.iter().copied().zip(values.into_iter().map(Term::Const)).collect();
                rewrite(term, &mut done, |it| it.varies(), |node, args| self.make(node.head, args))
            })
        })
    }

    /// `term` with an unknown for each test of whether a lane is read or written. What holds of that
    /// holds for every DPP control at once.
    pub fn without_routing(&'a self, term: Term<'a>) -> Term<'a> {
        let routes = |head| {
            matches!(
                head,
                Head::Lane
                    | Head::LaneBit
                    | Head::Parameter(_)
                    | Head::Input(Input::Sgpr(Sgpr::EXEC_LO))
            )
        };
        let (mut tests, mut unknowns) = (Vec::new(), Vec::new());
        frontier(term, routes, |user, part| tests.extend(user.is_arithmetic().then_some(part)));
        let mut seen = FxHashSet::default();
        while let Some(test) = tests.pop() {
            match test.parts() {
                _ if test.possible_ones() != 1 || !seen.insert(test) => {}
                // That a lane which writes is active has to stay plain.
                Some((Head::Op(Op::And | Op::Xor), args))
                    if args.iter().all(|it| it.possible_ones() == 1) =>
                {
                    tests.extend(args)
                }
                Some(_) => unknowns
                    .push((test, (Word(self.make(Head::Abstract(Op::And), &[test, test])) & 1).0)),
                None => {}
            }
        }
        self.substitute(term, &unknowns)
    }
}
