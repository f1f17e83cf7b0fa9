//! The table of counts.

use crate::judge::checker::Question;
use crate::judge::runs::Opinion;
use crate::trial::{Contradiction, Kind, Trial};
use rjcheck_equivalence::Verdict;
use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Count {
    Pairs,
    /// The runs told the sides apart.
    Differ,
    /// Only a late run did.
    Late,
    /// The runs had no opinion.
    NoRun,
    /// An input that was refused counts as undecided.
    Said(Question, Verdict),
    Contradicted(Contradiction),
}

const COLUMNS: [(&str, Count); 13] = [
    ("pairs", Count::Pairs),
    ("differ", Count::Differ),
    ("late", Count::Late),
    ("no run", Count::NoRun),
    ("pair:P", Count::Said(Question::Pair, Verdict::Proved)),
    ("R", Count::Said(Question::Pair, Verdict::Refuted)),
    ("U", Count::Said(Question::Pair, Verdict::Undecided)),
    ("obj:P", Count::Said(Question::Object, Verdict::Proved)),
    ("R", Count::Said(Question::Object, Verdict::Refuted)),
    ("U", Count::Said(Question::Object, Verdict::Undecided)),
    ("false P", Count::Contradicted(Contradiction::FalseProof)),
    ("false R", Count::Contradicted(Contradiction::FalseRefutation)),
    ("other", Count::Contradicted(Contradiction::Other)),
];

#[derive(Default)]
pub struct Tally(BTreeMap<Kind, BTreeMap<Count, u64>>);

impl Tally {
    pub fn add(&mut self, trial: &Trial) {
        let mut counts = vec![Count::Pairs];
        match &trial.opinion {
            Opinion::Agree => {}
            Opinion::Differ(it) => {
                counts.extend([Count::Differ].into_iter().chain(it.is_late.then_some(Count::Late)))
            }
            Opinion::None(_) => counts.push(Count::NoRun),
        }
        for asked @ (question, answer) in &trial.answers {
            counts.push(Count::Said(*question, answer.verdict.unwrap_or(Verdict::Undecided)));
            counts.extend(trial.contradiction(asked).map(Count::Contradicted));
        }
        let row = self.0.entry(trial.kind).or_default();
        counts.into_iter().for_each(|count| *row.entry(count).or_default() += 1);
    }

    pub fn sum(&self, count: Count, chosen: impl Fn(&Kind) -> bool) -> u64 {
        self.0.iter().filter(|row| chosen(row.0)).filter_map(|row| row.1.get(&count)).sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut row = |name: &str, cell: &dyn Fn(&(&str, Count)) -> String| {
            let cells: String = COLUMNS.iter().map(|it| format!("{:>8}", cell(it))).collect();
            writeln!(f, "{name:51}{cells}")
        };
        row("", &|column| column.0.to_owned())?;
        for (is_right, total) in [(false, "ALL MUTANTS"), (true, "ALL RIGHT CHANGES")] {
            for kind in self.0.keys().filter(|kind| kind.is_right == is_right) {
                row(&kind.to_string(), &|column| self.sum(column.1, |it| it == kind).to_string())?;
            }
            row(total, &|column| self.sum(column.1, |it| it.is_right == is_right).to_string())?;
        }
        Ok(())
    }
}
