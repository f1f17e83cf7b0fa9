//! `rjcheck corpus` and `rjcheck qualify`: the commands that drive a translator.

mod check;
mod hashes;
mod interrupt;
mod progress;
mod qualify;
mod reaper;
mod reports;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use rjcheck_corpus::gate::{BUILD_ID, Cache, Checker, Error, Limits, Result};

use crate::Settings;
use crate::command::limits::{DEFAULT_TIME_LIMIT, parse_seconds, seconds};
use crate::command::options::CheckArgs;
use crate::command::outcome::note;
use crate::command::outcome::{Failure, Outcome};
use interrupt::Signals;
pub use interrupt::save;
pub use qualify::Qualify;
use reaper::Reaper;

/// What `record-gfx1250-dbt-sha-pairs.py` exits with on any error.
const SCRIPT_ERROR: u8 = 1;

/// May this translator change merge?
#[derive(clap::Subcommand)]
#[command(after_help = "Example:
  rjcheck corpus check extraction --translator rj_dbt_translate")]
pub enum Corpus {
    /// Translate every object of a corpus, and check that each output is equivalent
    #[command(after_help = "Example:
  rjcheck corpus check extraction --translator rj_dbt_translate --cache cache --html report.html")]
    Check(Box<check::Check>),
    /// Join the shards of a check into one verdict
    #[command(after_help = "Example:
  rjcheck corpus merge shards/1.jsonl shards/2.jsonl --markdown comment.md")]
    Merge(check::Merge),
    /// Translate every input and record the hashes of each pair
    #[command(infer_long_args = true, args_override_self = true)]
    #[command(after_help = "Example:
  rjcheck corpus collect --translator rj_dbt_translate --corpus extraction --fragments fragments \\
    --input-manifest extraction/manifests/SHA256SUMS --expected-failures failures.json \\
    --workers 8 --timeout 60")]
    Collect(hashes::Collect),
    /// Make the manifest of a complete collection
    #[command(infer_long_args = true, args_override_self = true)]
    #[command(after_help = "Example:
  rjcheck corpus finalize --fragments fragments --output pairs.json --package-lock lock.json \\
    --input-manifest extraction/manifests/SHA256SUMS --expected-failures failures.json \\
    --expected-rewrites rewrites.json --source-commit \"$SOURCE\" --corpus-commit \"$CORPUS\" \\
    --rocm-sdk-version 7.1.0")]
    Finalize(hashes::Finalize),
    /// Compare two manifests; exits 2 if an output changed and 3 if the inputs did
    #[command(infer_long_args = true, args_override_self = true)]
    #[command(after_help = "Example:
  rjcheck corpus compare --baseline develop.json --candidate pairs.json --markdown comparison.md")]
    Compare(hashes::Compare),
}

impl Corpus {
    pub fn run(self) -> Outcome {
        let script = match self {
            Self::Check(check) => return check.run(),
            Self::Merge(merge) => return merge.run(),
            Self::Collect(collect) => collect.run(),
            Self::Finalize(finalize) => finalize.run(),
            Self::Compare(compare) => compare.run(),
        };
        Ok(script.unwrap_or_else(|error| {
            note(format_args!("error: {error}"));
            SCRIPT_ERROR
        }))
    }
}

fn reaper() -> Result<Reaper> {
    Reaper::install().map_err(|error| Error::new(format!("cannot supervise translators: {error}")))
}

/// What a run may spend, and what it may reuse.
#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
struct Resources {
    /// The time limit of one translation
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = parse_seconds)]
    timeout: Duration,
    /// The time limit of checking one object, past which it is undecided
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_TIME_LIMIT, value_parser = parse_seconds)]
    time_limit: Duration,
    /// The memory limit of one translation, and of checking one object
    #[arg(long, value_name = "MIB", default_value = "4096")]
    memory_limit_mib: std::num::NonZeroU32,
    /// Objects to work on at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    workers: Option<u16>,
    /// Keep verdicts here, and reuse them
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

impl Resources {
    fn limits(&self) -> Limits {
        Limits { time: self.timeout, memory: u64::from(self.memory_limit_mib.get()) << 20 }
    }

    fn workers(&self) -> NonZeroUsize {
        let chosen = self.workers.and_then(|workers| NonZeroUsize::new(workers.into()));
        chosen.or(std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN)
    }

    fn checker(&self, checking: &CheckArgs) -> Result<Checker, Failure> {
        let Resources { time_limit, memory_limit_mib, .. } = *self;
        let settings = Settings { time_limit, memory_limit_mib, ..checking.settings() };
        let (options, strict_model) = settings.options()?;
        let cache =
            self.cache.as_deref().map(|folder| Cache::open(folder, &Signals)).transpose()?;
        Ok(Checker::new(BUILD_ID, options, strict_model, cache))
    }
}

fn report_cache(checker: &Checker) {
    if let Some(cache) = checker.cache() {
        let (reused, computed) = checker.reused_and_computed();
        note(format_args!("cache: {reused} verdicts reused, {computed} computed"));
        cache
            .write_error()
            .iter()
            .for_each(|error| note(format_args!("warning: not cached: {error}")));
    }
}
