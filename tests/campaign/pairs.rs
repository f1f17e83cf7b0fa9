//! `pair` against the emulator.

use crate::generate::{instruction, mutate};
use crate::{Kind, Trial, campaign, log_folder};
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64Mcg;
use rjcheck_equivalence::{Checker, Fragment, Pair, Rule, Verdict};
use std::collections::BTreeMap;

const RULES: Kind = Kind { name: "rules", percent: 10, budget: 1_000_000 };
const SEQUENCES: Kind = Kind { name: "sequences", percent: 50, budget: 200_000 };
const SAMPLES: u64 = 96;

fn listing(code: &Fragment) -> String {
    code.instructions().map(|(_, instruction)| format!("{instruction}\n")).collect()
}

/// Checks pairs whose A0 side is a mutant of the one that `make` gives.
fn mutants(kind: &Kind, make: impl Fn(&mut Pcg64Mcg) -> Pair + Sync) -> BTreeMap<Verdict, f64> {
    let checkers = [0, 32].map(|samples| Checker::new(kind.options(samples)));
    let with_witnesses = log_folder().is_some();
    campaign(kind, |random| {
        let mut pair = make(random);
        let mut code = pair.a0.instructions().map(|(_, instruction)| instruction).collect();
        mutate(&mut code, random);
        pair.a0 = code.into_iter().collect();
        // Witnesses come from samples or from the solver, and the log should have both.
        let checker = &checkers[usize::from(random.random_ratio(1, 4))];
        let alone = Checker::new(checker.options().clone());
        let report =
            if with_witnesses { alone.check(&pair) } else { checker.check_briefly(&pair) }.ok()?;
        let mark = if alone.gave_up() { "at the budget: " } else { "" };
        let Pair { b0, a0, dead, preconditions, .. } = &pair;
        let shown = format!("{dead:?} {preconditions:?}\nB0:\n{}A0:\n{}", listing(b0), listing(a0));
        let verdict = report.verdict();
        let state = (verdict == Verdict::Proved).then(|| checker.tell_apart(&pair, 0..SAMPLES));
        let fault = state.flatten().map(|state| format!("a false proof, on {state}: {shown}"));
        Some(Trial { verdict, report: format!("{mark}{report:?}\n{shown}"), fault })
    })
}

#[test]
fn no_wrong_mutant_of_a_proved_rule_is_proved() {
    let proved = Rule::bundled().iter().filter(|rule| rule.expected() == Verdict::Proved);
    let mut shapes: Vec<_> = proved.map(|rule| rule.shapes().unwrap()).collect();
    shapes.iter_mut().for_each(|shapes| shapes.retain(|shape| !shape.is_excluded().unwrap()));
    let shares = mutants(&RULES, |random| {
        shapes.choose(random).unwrap().choose(random).unwrap().pair().unwrap()
    });
    assert!(shares[&Verdict::Refuted] > 0.3 && shares[&Verdict::Proved] > 0.02);
}

#[test]
fn no_wrong_mutant_of_a_random_sequence_is_proved() {
    let shares = mutants(&SEQUENCES, |random| {
        let length = random.random_range(1..6);
        let b0: Fragment = (0..length).flat_map(|_| instruction(random, |_| true)).collect();
        let mut pair = Pair::new(b0.clone(), b0);
        // With much of the state dead, many mutants are right, and near misses are common.
        let state = "v0 v1 v2 v3 s0 s1 s2 s3 vcc scc scratch".split(' ');
        pair.dead =
            state.filter(|_| random.random()).collect::<Vec<_>>().join(",").parse().unwrap();
        pair
    });
    assert!(shares[&Verdict::Refuted] > 0.25 && shares[&Verdict::Proved] > 0.1);
}
