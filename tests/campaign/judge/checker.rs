//! Asks rjcheck: the library of this build, or another binary.

use crate::elf;
use crate::link::Image;
use crate::program::decode;
use rayon::ThreadPool;
use rjcheck_corpus::validation::{Selection, validate};
use rjcheck_equivalence::program::Validator;
use rjcheck_equivalence::{Checker, Options, Pair, Verdict};
use rjcheck_semantics::cancel::{self, Flag};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// Small, since a query that runs out of it takes longest and tests nothing.
const BUDGET: u32 = 60_000;
/// A question that takes longer is cancelled, and is undecided. One in a hundred would take half the time.
const PATIENCE: Duration = Duration::from_millis(250);
/// Generated loops turn twice, and one that a mutant made endless is costly to unroll.
const UNROLL: u16 = 8;
/// For another binary, which may never end.
const SECONDS: &str = "5";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    Pair,
    Object,
}

pub struct Answer {
    /// `None` if the input was refused.
    pub verdict: Option<Verdict>,
    pub report: String,
    pub is_crash: bool,
}

impl Question {
    /// Writes the two inputs into `folder`, and returns the arguments that check them there.
    pub fn write(self, images: [&Image; 2], folder: &Path) -> Vec<String> {
        let (command, extension) =
            if self == Question::Pair { ("pair", "s") } else { ("object", "hsaco") };
        let mut arguments = vec![command.to_owned()];
        for (side, image) in ["b0", "a0"].into_iter().zip(images) {
            let name = format!("{side}.{extension}");
            let bytes =
                if self == Question::Pair { image.fragment().into() } else { elf::write(image) };
            std::fs::write(folder.join(&name), bytes).unwrap();
            arguments.push(name);
        }
        let dead = dead(images[1]);
        arguments
            .extend((self == Question::Pair && !dead.is_empty()).then(|| format!("--dead={dead}")));
        let given = images[1].program.given.iter().filter(|_| self == Question::Pair);
        arguments.extend(given.map(|it| format!("--set={it}")));
        arguments.push(format!("--budget={BUDGET}"));
        arguments
    }
}

fn dead(image: &Image) -> String {
    image.program.dead.as_deref().unwrap_or_default().join(",")
}

/// It keeps its proofs from pair to pair, so a cache that confuses two of them would show.
pub struct Library {
    /// Without samples and with them. Without, a wrong mutant reaches the terms and the solver.
    checkers: [Checker; 2],
    validator: Validator,
    /// Whether a report is all that the library said, witnesses included.
    is_verbose: bool,
    /// One thread, which obeys the flag.
    pool: ThreadPool,
    flag: Flag,
}

impl Library {
    pub fn new(is_verbose: bool) -> Library {
        let options = |samples| {
            let mut options = Options::default();
            (options.samples, options.budget.resources) = (samples, BUDGET);
            options
        };
        let checkers = [0, 32].map(|samples| Checker::new(options(samples)).unrolling(UNROLL));
        let flag = Flag::default();
        let pool = rjcheck_equivalence::threads::pool(1, flag.clone()).unwrap();
        let validator = Validator::new(options(32));
        Library { checkers, validator, is_verbose, pool, flag }
    }

    /// Does `work`, unless that takes too long. Time is no part of a report that is compared between runs.
    fn patiently<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Option<T> {
        if self.is_verbose {
            return Some(work());
        }
        let (sender, receiver) = std::sync::mpsc::channel();
        self.flag.set(false);
        self.pool.in_place_scope(|scope| {
            scope.spawn(move |_| _ = cancel::catch(work).map(|result| sender.send(result)));
            receiver.recv_timeout(PATIENCE).inspect_err(|_| self.flag.set(true)).ok()
        })
    }

    fn pair(&self, images: [&Image; 2], with_samples: bool) -> Result<(Verdict, String), String> {
        let [b0, a0] = images.map(|image| decode(&image.body).into_iter().collect());
        let (mut pair, checker) = (Pair::new(b0, a0), &self.checkers[usize::from(with_samples)]);
        pair.dead = dead(images[1]).parse().unwrap();
        pair.preconditions = images[1].program.given.iter().map(|it| it.parse().unwrap()).collect();
        let report =
            if self.is_verbose { checker.check(&pair) } else { checker.check_briefly(&pair) };
        let report = report.map_err(|error| error.to_string())?;
        let mark = if self.is_verbose && checker.gave_up() { "at the budget: " } else { "" };
        let findings = report.findings.iter().map(|finding| &finding.message);
        Ok((
            report.verdict(),
            match self.is_verbose {
                true => format!("{mark}{report:?}"),
                false => summary(findings.chain(&report.undecided)),
            },
        ))
    }

    fn object(&self, images: [&Image; 2]) -> Result<(Verdict, String), String> {
        let [b0, a0] = images.map(elf::write);
        let checked = validate(&self.validator, &b0, &a0, &Selection::default());
        let report = checked.map_err(|error| error.to_string())?.report;
        let remarks =
            report.findings.iter().map(|finding| &finding.remark).chain(&report.undecided);
        Ok((
            report.verdict,
            match self.is_verbose {
                true => format!("{report:?}"),
                false => summary(remarks.map(|remark| &remark.message)),
            },
        ))
    }
}

fn summary<'a>(messages: impl Iterator<Item = &'a String>) -> String {
    messages.map(|message| format!("{message}\n")).collect()
}

pub enum Judge {
    Library(Box<Library>),
    Binary(PathBuf),
}

impl Judge {
    pub fn ask(&self, question: Question, images: [&Image; 2], with_samples: bool) -> Answer {
        let library = match self {
            Judge::Library(library) => library,
            Judge::Binary(path) => return run(path, question, images),
        };
        let check = || match question {
            Question::Pair => library.pair(images, with_samples),
            Question::Object => library.object(images),
        };
        let late = || Ok((Verdict::Undecided, "it took too long".into()));
        match catch_unwind(AssertUnwindSafe(|| library.patiently(check).unwrap_or_else(late))) {
            // Where nothing is opaque, terms and emulator are the same function, so every model replays.
            Ok(Ok((verdict, report))) => Answer {
                verdict: Some(verdict),
                is_crash: report.contains("internal error"),
                report,
            },
            Ok(Err(report)) => Answer { verdict: None, report, is_crash: false },
            Err(_) => Answer { verdict: None, report: "it panicked".into(), is_crash: true },
        }
    }
}

fn run(binary: &Path, question: Question, images: [&Image; 2]) -> Answer {
    const TIMED_OUT: i32 = 124;
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new("timeout");
    command.arg(SECONDS).arg(binary).args(question.write(images, folder.path()));
    let output = command.current_dir(&folder).output().unwrap();
    let (verdict, is_crash) = match output.status.code() {
        Some(0) => (Some(Verdict::Proved), false),
        Some(1) => (Some(Verdict::Refuted), false),
        Some(3 | TIMED_OUT) => (Some(Verdict::Undecided), false),
        code => (None, code != Some(2)),
    };
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Answer { verdict, report, is_crash }
}
