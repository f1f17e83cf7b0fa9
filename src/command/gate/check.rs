//! `corpus check` and `corpus merge`.

use std::path::PathBuf;

use clap::ArgGroup;
use rjcheck_corpus::gate::{Against, Baseline, Corpus, Gate, Policy, Shard, Source};
use rjcheck_corpus::gate::{Translator, Verdicts, Waivers, semantic_tests};

use super::Resources;
use super::interrupt::Signals;
use super::progress::Progress;
use super::reports::Reports;
use crate::command::options::CheckArgs;
use crate::command::outcome::{Failure, Outcome, status};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("source").required(true)))]
#[command(group(ArgGroup::new("baseline-use").multiple(true).requires("baseline")))]
pub struct Check {
    /// A packaged extraction, or any folder of code objects and containers
    corpus: PathBuf,
    /// The path of rj_dbt_translate, or a command with {input} and perhaps {output}
    #[arg(long, value_name = "CMD", group = "source")]
    translator: Option<String>,
    /// Take each translation from this folder, under its input's name
    #[arg(long, value_name = "DIR", group = "source")]
    outputs: Option<PathBuf>,
    /// Name the translator's build, so that the cache can spare translations too
    #[arg(long, value_name = "ID", requires = "cache", conflicts_with = "outputs")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    translator_id: Option<String>,
    /// Accept an extraction whose summary.json says that it is not complete
    #[arg(long)]
    allow_incomplete_corpus: bool,
    /// Check only every Nth input, starting at the Ith
    #[arg(long, value_name = "I/N", default_value_t = Shard::WHOLE)]
    shard: Shard,
    #[command(flatten)]
    policy: PolicyFiles,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    reports: Reports,
    #[command(flatten)]
    checking: CheckArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Policy")]
struct PolicyFiles {
    /// The inputs on which the translator must fail, and how
    #[arg(long, value_name = "FILE")]
    expected_failures: Option<PathBuf>,
    /// Pinned rewrite counts, by input
    #[arg(long, value_name = "FILE")]
    expected_rewrites: Option<PathBuf>,
    /// Check only these test programs, each at build/bin/NAME
    #[arg(long, value_name = "FILE")]
    semantic_tests: Option<PathBuf>,
    /// Pinned rewrite counts, by test program
    #[arg(long, value_name = "FILE", requires = "semantic_tests")]
    semantic_rewrites: Option<PathBuf>,
    /// Relaxations and accepted findings, for single sites or rules of single objects
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,
    /// An earlier run's verdicts or SHA-pair manifest
    #[arg(long, value_name = "FILE", requires = "baseline-use")]
    baseline: Option<PathBuf>,
    /// Do not check outputs that the baseline already has; exit 0 is then no proof of them
    #[arg(long, group = "baseline-use")]
    changed_only: bool,
    /// Fail only on findings and failures that the baseline lacks; exit 0 is then no proof
    #[arg(long, group = "baseline-use")]
    ratchet: bool,
}

impl Check {
    fn gate(&self) -> Result<Gate, Failure> {
        let files = &self.policy;
        let tests = files.semantic_tests.as_deref().map(semantic_tests).transpose()?;
        let corpus = match &tests {
            Some(tests) => Corpus::programs(&self.corpus, tests)?,
            None => Corpus::open(&self.corpus, self.allow_incomplete_corpus)?,
        };
        let (failures, rewrites) = (&files.expected_failures, &files.expected_rewrites);
        let mut policy = Policy::read(&corpus, failures.as_deref(), rewrites.as_deref())?;
        if let Some((path, tests)) = files.semantic_rewrites.as_ref().zip(tests) {
            policy.pin_tests(path, &tests, &corpus)?;
        }
        let waivers =
            files.waivers.as_ref().map(|path| Waivers::read(path, &corpus)).transpose()?;
        let baseline = files.baseline.as_deref().map(Baseline::read).transpose()?;
        let (changed_only, ratchet) = (files.changed_only, files.ratchet);
        let source = match &self.translator {
            Some(command) => Source::Translator {
                translator: Translator::new(command, self.resources.limits(), &Signals)?,
                id: self.translator_id.clone(),
            },
            None => Source::Folder(self.outputs.clone().unwrap_or_default()),
        };
        Ok(Gate {
            corpus,
            source,
            checker: self.resources.checker(&self.checking)?,
            policy,
            waivers: waivers.unwrap_or_default(),
            against: baseline.map(|baseline| Against { baseline, changed_only, ratchet }),
        })
    }

    pub fn run(&self) -> Outcome {
        // If this run never finishes, `merge` must not find an earlier one's shard in its place.
        if self.shard != Shard::WHOLE {
            self.reports.discard_verdicts(self.policy.baseline.as_deref())?;
        }
        let gate = self.gate()?;
        if gate.corpus.other_files > 0 {
            super::note(format_args!("files with no gfx1250 code: {}", gate.corpus.other_files));
        }
        for path in &gate.corpus.split_out {
            super::note(format_args!("{}: its kernels are in a kpack archive", path.display()));
        }
        let skipping = gate.against.as_ref().filter(|against| against.changed_only);
        if skipping.is_some_and(|against| !against.baseline.is_trusted_by(&gate.checker)) {
            super::note(
                "note: the baseline is by another build of rjcheck, solver or model, \
                 so --changed-only checks everything",
            );
        }
        let standing = self.reports.of(self.checking.json, |path| {
            let _reaper = super::reaper()?;
            let total = self.shard.select(gate.corpus.inputs()).len();
            let mut progress = Progress::new("checked", total);
            let workers = self.resources.workers();
            let verdicts =
                gate.run(self.shard, workers, path, &Signals, move |r| progress.record(r));
            super::report_cache(&gate.checker);
            verdicts
        });
        Ok(status(standing?))
    }
}

#[derive(clap::Args)]
pub struct Merge {
    /// The verdicts file of every shard
    #[arg(required = true)]
    shards: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reports: Reports,
}

impl Merge {
    pub fn run(&self) -> Outcome {
        Ok(status(
            self.reports.of(self.json, |path| Verdicts::merge(&self.shards, path, &Signals))?,
        ))
    }
}
