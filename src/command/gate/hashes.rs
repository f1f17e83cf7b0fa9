//! `corpus collect`, `finalize` and `compare`, with the flags and exit codes of
//! `record-gfx1250-dbt-sha-pairs.py`. Values are checked here and not by the argument parser,
//! because that script exits 1 on a bad one, and 2 means a changed hash.

use std::io::{Write, stdout};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rjcheck_corpus::gate::{Comparison, Corpus, Digest, Error, Limits, Manifest, Provenance};
use rjcheck_corpus::gate::{Result, Selection, Status, Translator, Verdicts, write_whole};

use super::interrupt::Signals;
use super::progress::Progress;
use crate::command::outcome::SUCCESS;
use crate::report::gate::markdown::{self, Statuses};

const CHANGED: u8 = 2;
const INCOMPARABLE: u8 = 3;
const ERRORS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Collect {
    /// The path of rj_dbt_translate, or a command as for `corpus check`
    #[arg(long, value_name = "CMD")]
    translator: String,
    /// The extraction, which holds objects/<SHA-256>.hsaco
    #[arg(long, value_name = "DIR")]
    corpus: PathBuf,
    /// The SHA256SUMS file that lists the inputs
    #[arg(long, value_name = "FILE")]
    input_manifest: PathBuf,
    /// The inputs to leave out
    #[arg(long, value_name = "FILE")]
    expected_failures: PathBuf,
    /// Where the pair records go; absent or empty
    #[arg(long, value_name = "DIR")]
    fragments: PathBuf,
    /// Translations to run at once
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    workers: i64,
    /// The time limit of one translation
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    timeout: f64,
    /// The resident memory limit of one translation [default: none]
    #[arg(long, value_name = "MIB")]
    memory_limit_mib: Option<u32>,
    /// Keep the translated objects here, for `corpus check --outputs`
    #[arg(long, value_name = "DIR")]
    keep_outputs: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Finalize {
    /// The pair records from `corpus collect`
    #[arg(long, value_name = "DIR")]
    fragments: PathBuf,
    /// Where the manifest goes
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The SHA256SUMS file that lists the inputs
    #[arg(long, value_name = "FILE")]
    input_manifest: PathBuf,
    /// The inputs that have no pair
    #[arg(long, value_name = "FILE")]
    expected_failures: PathBuf,
    /// Hashed for the provenance
    #[arg(long, value_name = "FILE")]
    expected_rewrites: PathBuf,
    /// Hashed for the provenance
    #[arg(long, value_name = "FILE")]
    package_lock: PathBuf,
    /// The translator's full Git commit
    #[arg(long, value_name = "SHA")]
    source_commit: String,
    /// The test corpus's full Git commit
    #[arg(long, value_name = "SHA")]
    corpus_commit: String,
    /// The SDK that the objects came from
    #[arg(long, value_name = "VERSION")]
    rocm_sdk_version: String,
}

#[derive(clap::Args)]
pub struct Compare {
    /// The manifest of the target branch
    #[arg(long, value_name = "FILE")]
    baseline: PathBuf,
    /// The manifest of the change
    #[arg(long, value_name = "FILE")]
    candidate: PathBuf,
    /// Where the comparison goes
    #[arg(long, value_name = "FILE")]
    markdown: PathBuf,
    /// How many changes to list
    #[arg(long, value_name = "N", default_value_t = 50, allow_negative_numbers = true)]
    max_details: i64,
    /// The candidate's verdicts from `corpus check`, to say which new outputs are proved
    #[arg(long, value_name = "FILE")]
    verdicts: Option<PathBuf>,
}

fn positive(flag: &str, value: i64) -> Result<NonZeroUsize> {
    let value = usize::try_from(value).ok().and_then(NonZeroUsize::new);
    value.ok_or_else(|| Error::new(format!("{flag} must be greater than zero")))
}

impl Collect {
    pub fn run(self) -> Result<u8> {
        let workers = positive("--workers", self.workers)?;
        let time: Duration =
            super::seconds(self.timeout).map_err(Error::at("--timeout".as_ref()))?;
        let memory = self.memory_limit_mib.map_or(u64::MAX, |mib| u64::from(mib) << 20);
        let translator = Translator::new(&self.translator, Limits { time, memory }, &Signals)?;
        let corpus = Corpus::packaged(&self.corpus, &self.input_manifest)?;
        let selection = Selection::new(&corpus, &self.expected_failures)?;
        let mut progress = Progress::new("collected", selection.count());
        let (mut failed, mut shown) = (0, String::new());
        let (translator, outputs) = (translator.verifying_idempotence(), self.keep_outputs);
        let _reaper = super::reaper()?;
        selection.collect(&translator, &self.fragments, outputs.as_deref(), workers, |result| {
            progress.advance(result.is_ok());
            failed += usize::from(result.is_err());
            if let Some(error) = result.err().filter(|_| failed <= ERRORS_SHOWN) {
                shown.extend(error.to_string().lines().map(|line| format!("\n  | {line}")));
            }
        })?;
        if failed > 0 {
            return Err(Error::new(format!(
                "{failed} of {} inputs failed:{shown}",
                selection.count()
            )));
        }
        let _ = writeln!(stdout(), "collected {0}/{0} SHA-256 pairs", selection.count());
        Ok(SUCCESS)
    }
}

impl Finalize {
    pub fn run(self) -> Result<u8> {
        let flag = |name: &'static str| Error::at::<String>(Path::new(name));
        let provenance = Provenance {
            rocm_systems_commit: self.source_commit.parse().map_err(flag("--source-commit"))?,
            corpus_commit: self.corpus_commit.parse().map_err(flag("--corpus-commit"))?,
            rocm_sdk_version: self.rocm_sdk_version.parse().map_err(flag("--rocm-sdk-version"))?,
            expected_failures_sha256: Digest::of_file(&self.expected_failures)?,
            expected_rewrites_sha256: Digest::of_file(&self.expected_rewrites)?,
            input_manifest_sha256: Digest::of_file(&self.input_manifest)?,
            package_lock_sha256: Digest::of_file(&self.package_lock)?,
        };
        // No object is read, so the corpus needs no root.
        let corpus = Corpus::packaged(Path::new(""), &self.input_manifest)?;
        let selection = Selection::new(&corpus, &self.expected_failures)?;
        let manifest = selection.finalize(&self.fragments, provenance)?;
        manifest.write(&self.output, &Signals)?;
        let (pairs, excluded) = (manifest.pairs.len(), manifest.excluded_inputs.len());
        let output = crate::report::one_line(&self.output.to_string_lossy());
        let _ = writeln!(stdout(), "wrote {pairs} pairs and {excluded} exclusions to {output}");
        Ok(SUCCESS)
    }
}

impl Compare {
    pub fn run(self) -> Result<u8> {
        let max_details = positive("--max-details", self.max_details)?.get();
        let (baseline, candidate) =
            (Manifest::read(&self.baseline)?, Manifest::read(&self.candidate)?);
        let statuses = self.verdicts.as_deref().map(statuses).transpose()?;
        let comparison = baseline.compare(&candidate);
        write_whole(&self.markdown, &Signals, |out| {
            let sides = [&baseline, &candidate];
            markdown::comparison(sides, &comparison, statuses.as_ref(), max_details, out)
        })?;
        Ok(match comparison {
            Comparison::Incomparable { .. } => INCOMPARABLE,
            Comparison::Changes(changes) if changes.is_empty() => SUCCESS,
            Comparison::Changes(_) => CHANGED,
        })
    }
}

fn statuses(path: &Path) -> Result<Statuses> {
    let mut statuses = Statuses::new();
    for record in Verdicts::open(path)?.records()? {
        let record = record?;
        let is_relaxed = record.evidence.is_some_and(|evidence| !evidence.relaxations.is_empty());
        let known = (if record.proved_before { Status::Proved } else { record.status }, is_relaxed);
        statuses.extend(record.output.map(|output| ((record.input, output), known)));
    }
    Ok(statuses)
}
