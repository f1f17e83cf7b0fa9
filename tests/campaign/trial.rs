//! Makes the pair of one seed, and holds the checker's answers against the runs.

use crate::Random;
use crate::change::{Change, Place, right, wrong};
use crate::judge::checker::{Answer, Judge, Question};
use crate::judge::runs::{self, Opinion};
use crate::link::Image;
use crate::make::{programs, rules};
use crate::program::Program;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rjcheck_equivalence::Verdict;
use std::fmt::{self, Write};
use std::path::Path;

/// In percent. The other pairs are mutants of random programs.
const RIGHT_SHARE: u32 = 25;
const RULE_SHARE: u32 = 3;
/// How many inputs test a proof. Other pairs get one, which only measures what the runs can see.
const INPUTS: usize = 6;

/// The last change that made a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub is_right: bool,
    pub change: &'static str,
    pub place: Place,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mark = if self.is_right { "right: " } else { "" };
        write!(f, "{mark}{} ({})", self.change, format!("{:?}", self.place).to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contradiction {
    FalseProof,
    FalseRefutation,
    /// The checker crashed or refused a right pair, or a right change was not right.
    Other,
}

pub struct Trial {
    pub seed: u64,
    pub kind: Kind,
    programs: [Program; 2],
    pub answers: Vec<(Question, Answer)>,
    pub opinion: Opinion,
}

fn pick<'a>(changes: &'a [Change], random: &mut Random) -> &'a Change {
    changes.choose_weighted(random, |change| change.weight).unwrap()
}

/// The change is picked first, so that one which few programs have a place for gets its share.
fn make(random: &mut Random) -> (Kind, [Program; 2]) {
    let share = random.random_range(0..100);
    let (is_rule, is_right) = (share < RULE_SHARE, share >= 100 - RIGHT_SHARE);
    let mutations = if is_rule { wrong::OF_INSTRUCTIONS } else { wrong::CHANGES };
    let change = pick(if is_right { right::CHANGES } else { mutations }, random);
    loop {
        let [b0, mut a0] = if is_rule {
            let Some(programs) = rules::programs(random) else { continue };
            programs
        } else {
            // A real fault comes amid rewrites that are right.
            let b0 = programs::program(random);
            let mut a0 = b0.clone();
            for _ in 0..random.random_range(0..3) {
                (pick(right::CHANGES, random).apply)(&mut a0, random);
            }
            [b0, a0]
        };
        let before = a0.clone();
        if let Some(place) = (change.apply)(&mut a0, random).filter(|_| a0 != before) {
            let place = if is_rule { Place::Rule } else { place };
            return (Kind { is_right, change: change.name, place }, [b0, a0]);
        }
    }
}

impl Trial {
    /// Gives `None` if the name of the pair's kind does not contain `only`.
    pub fn new(seed: u64, only: &str, judge: &Judge) -> Option<Trial> {
        let random = &mut Random::seed_from_u64(seed);
        let (kind, programs) = make(random);
        kind.to_string().contains(only).then_some(())?;
        let [b0, a0] = programs.each_ref().map(Image::of);
        let is_fragment = a0.program.dead.is_some() && kind.place != Place::File;
        let with_samples = random.random();
        let questions = is_fragment.then_some(Question::Pair).into_iter().chain([Question::Object]);
        let answers: Vec<_> =
            questions.map(|it| (it, judge.ask(it, [&b0, &a0], with_samples))).collect();
        let has = |verdict| answers.iter().any(|(_, answer)| answer.verdict == Some(verdict));
        let is_in_doubt = has(if kind.is_right { Verdict::Refuted } else { Verdict::Proved });
        let opinion = runs::compare([&b0, &a0], if is_in_doubt { INPUTS } else { 1 }, random);
        Some(Trial { seed, kind, programs, answers, opinion })
    }

    pub fn contradiction(&self, (question, answer): &(Question, Answer)) -> Option<Contradiction> {
        let differs = matches!(&self.opinion, Opinion::Differ(it) if *question == Question::Object || !it.is_of_launch);
        match (answer.verdict, self.kind.is_right) {
            _ if answer.is_crash => Some(Contradiction::Other),
            (Some(Verdict::Proved), _) if differs => Some(Contradiction::FalseProof),
            (_, false) => None,
            (Some(Verdict::Refuted), true) if !differs => Some(Contradiction::FalseRefutation),
            (verdict, true) => (differs || verdict.is_none()).then_some(Contradiction::Other),
        }
    }

    /// Writes the inputs into `folder`, with a file that says how to check them and what is wrong.
    pub fn save(&self, folder: &Path) {
        std::fs::create_dir_all(folder).unwrap();
        let [b0, a0] = self.programs.each_ref().map(Image::of);
        let runs = match &self.opinion {
            Opinion::Agree => "they agree",
            Opinion::Differ(difference) => &difference.how,
            Opinion::None(why) => why,
        };
        let (seed, kind) = (self.seed, self.kind);
        let mut text = format!("Seed {seed}: {kind}\nThe runs: {runs}\n");
        for asked @ (question, answer) in &self.answers {
            let command = question
                .write([&b0, &a0], folder)
                .into_iter()
                .map(|it| shlex::try_quote(&it).unwrap().into_owned())
                .collect::<Vec<_>>()
                .join(" ");
            let (verdict, fault) = (answer.verdict, self.contradiction(asked));
            writeln!(text, "\n$ rjcheck {command}\n{verdict:?}, {fault:?}\n{}", answer.report)
                .unwrap();
        }
        std::fs::write(folder.join("README"), text).unwrap();
    }
}
