//! The checker's own test: nothing that whole runs tell apart may be proved, and no right change
//! may be refuted. Each seed gives one pair. `docs/proofs.md` lists the environment variables.

mod change;
mod elf;
mod judge;
mod link;
mod make;
mod program;
mod tally;
mod trial;

use change::{right, wrong};
use judge::checker::{Judge, Library, Question};
use rjcheck_equivalence::Verdict;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use tally::{Count, Tally};
use trial::Trial;

type Random = rand_pcg::Pcg64Mcg;

const PAIRS: u64 = 1000;
/// How many pairs share the caches of one checker.
const BATCH: u64 = 250;

fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    let name = format!("RJCHECK_CAMPAIGN_{name}");
    let text = std::env::var(&name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} cannot be `{text}`")))
}

/// The campaign could pass by seeing nothing, or by the checker deciding nothing.
fn assert_has_teeth(tally: &Tally) {
    for change in wrong::CHANGES {
        let seen = tally.sum(Count::Differ, |kind| kind.change == change.name);
        assert!(seen > 0, "the runs never see `{}`", change.name);
    }
    let proofs = |question| Count::Said(question, Verdict::Proved);
    for change in right::CHANGES {
        let proved = tally.sum(proofs(Question::Object), |kind| kind.change == change.name);
        assert!(proved > 0, "`{}` is never proved", change.name);
    }
    let share = |count, is_right| {
        let [some, all] =
            [count, Count::Pairs].map(|it| tally.sum(it, |kind| kind.is_right == is_right));
        100 * some / all
    };
    assert!(share(Count::Differ, false) > 25 && share(Count::Late, false) > 2);
    assert!(
        share(proofs(Question::Object), false) > 10 && share(proofs(Question::Pair), false) > 2
    );
    assert!(share(proofs(Question::Object), true) > 80 && share(Count::NoRun, true) < 10);
}

#[test]
fn whole_runs_contradict_no_verdict() {
    let (first, pairs) = (setting::<u64>("SEED").unwrap_or(0), setting("PAIRS").unwrap_or(PAIRS));
    let binary = setting::<PathBuf>("BINARY").map(|path| path.canonicalize().unwrap());
    let folder =
        setting("FOLDER").unwrap_or(PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("campaign"));
    let only = setting::<String>("ONLY").unwrap_or_default();
    let log = setting::<PathBuf>("LOG");
    // What a checker has learned may change its witnesses, and a log is compared between runs.
    let batch = if log.is_some() { 1 } else { BATCH };

    let results = Mutex::new((Tally::default(), BTreeMap::new(), 0));
    let work = |index: u64| {
        let library = || Judge::Library(Box::new(Library::new(log.is_some())));
        let judge = binary.clone().map_or_else(library, Judge::Binary);
        for seed in (index * batch..pairs).take(batch as usize).map(|offset| first + offset) {
            let Some(trial) = Trial::new(seed, &only, &judge) else { continue };
            let worst = trial.answers.iter().filter_map(|it| trial.contradiction(it)).min();
            let (tally, reports, contradictions) = &mut *results.lock().unwrap();
            tally.add(&trial);
            if let Some(contradiction) = worst {
                *contradictions += 1;
                trial.save(&folder.join(format!("{contradiction:?}-{seed}")));
            }
            for (question, answer) in trial.answers.iter().filter(|_| log.is_some()) {
                let verdict = answer.verdict.unwrap_or(Verdict::Undecided);
                reports
                    .insert((seed, *question), format!("{seed} {verdict} {:?}\n", answer.report));
            }
        }
    };
    // A thread of rayon's would take on the next batch while it waits for an answer, ever deeper.
    let batches = Mutex::new(0..pairs.div_ceil(batch));
    let next = || batches.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..rayon::current_num_threads() {
            scope.spawn(|| std::iter::from_fn(next).for_each(work));
        }
    });
    let (tally, reports, contradictions) = results.into_inner().unwrap();
    println!("{pairs} seeds from {first}\n{tally}");
    if let Some(log) = log {
        std::fs::write(log.join("reports.log"), reports.into_values().collect::<String>()).unwrap();
        std::fs::write(log.join("z3"), rjcheck_equivalence::solver_version()).unwrap();
    }
    assert!(contradictions == 0, "{contradictions} contradictions are in {}", folder.display());
    if pairs >= PAIRS && only.is_empty() {
        assert_has_teeth(&tally);
    }
}
