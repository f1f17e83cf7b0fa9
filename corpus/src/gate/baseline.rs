//! An earlier run, against which a check skips what is unchanged or tolerates what was unproved.

use std::path::Path;

use super::{Digest, Error, Manifest, Record, Result, Shard, Status, Verdict, Verdicts};
use crate::code_object::Identity;

#[derive(Debug)]
struct Entry {
    input: Digest,
    /// A hash of the name, since a folder can hold one object twice.
    name: Option<Identity>,
    output: Option<Digest>,
    /// `None` where the baseline holds only hashes.
    verdict: Option<Verdict>,
    is_relaxed: bool,
    /// It had no readable pair.
    has_failed: bool,
}

#[derive(Debug)]
pub struct Baseline {
    /// In order of input.
    entries: Vec<Entry>,
    /// What its verdicts were reached under. A manifest has none.
    options: Option<String>,
    pub(super) digest: Digest,
}

impl Baseline {
    /// Reads a verdicts file or a SHA-pair manifest.
    pub fn read(path: &Path) -> Result<Self> {
        let (mut entries, mut options) = (Vec::new(), None);
        if Verdicts::is_at(path)? {
            let verdicts = Verdicts::open(path)?;
            if verdicts.shard() != Shard::WHOLE {
                let cause = format!("is only shard {}; merge the shards first", verdicts.shard());
                return Err(Error::at(path)(cause));
            }
            options = verdicts.options().cloned();
            for record in verdicts.records()? {
                let Record { name, input, output, status, evidence, .. } = record?;
                let verdict = (status != Status::Unchanged).then(|| status.verdict());
                let is_relaxed = evidence.is_some_and(|evidence| !evidence.relaxations.is_empty());
                let name = Some(Identity::of(name.as_bytes()));
                let has_failed = status == Status::Failed;
                entries.push(Entry { input, name, output, verdict, is_relaxed, has_failed });
            }
        } else {
            entries.extend(Manifest::read(path)?.pairs.iter().map(|pair| Entry {
                input: pair.input_sha256,
                output: Some(pair.output_sha256),
                name: None,
                verdict: None,
                is_relaxed: false,
                has_failed: false,
            }));
        }
        entries.sort_by_key(|entry| entry.input);
        Ok(Self { entries, options, digest: Digest::of_file(path)? })
    }

    /// The entry for the same input: of several, the one with its name, or else the strictest.
    fn entry(&self, record: &Record) -> Option<&Entry> {
        let start = self.entries.partition_point(|entry| entry.input < record.input);
        let same = self.entries[start..].iter().take_while(|entry| entry.input == record.input);
        let name = Some(Identity::of(record.name.as_bytes()));
        same.min_by_key(|entry| (entry.name != name, entry.verdict))
    }

    /// Whether the baseline has this output, and nothing against it. A proof under other `options`,
    /// such as a laxer model, does not count.
    pub(super) fn accepts(&self, record: &Record, options: &str) -> bool {
        let is_comparable = self.options.as_ref().is_none_or(|own| own == options);
        self.entry(record).filter(|_| is_comparable).is_some_and(|entry| {
            let is_clean = !entry.is_relaxed && entry.verdict.is_none_or(|v| v == Verdict::Proved);
            is_clean && entry.output == record.output
        })
    }

    /// Whether an unproved object is no worse than it was.
    pub(super) fn tolerates(&self, record: &Record) -> bool {
        self.entry(record).is_some_and(|entry| match entry.verdict {
            // A translator that stops translating an object has regressed, whatever its verdict.
            _ if record.output.is_none() && entry.output.is_some() => false,
            Some(_) if record.status == Status::Failed && !entry.has_failed => false,
            Some(verdict) => record.status.verdict() <= verdict,
            None => entry.output == record.output,
        })
    }
}
