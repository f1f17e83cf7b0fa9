//! An earlier run, against which a check skips what is unchanged or tolerates what was unproved.

use std::collections::BTreeMap;
use std::path::Path;

use super::verdicts::{Setup, fingerprint};
use super::{
    Checker, Corpus, Departed, Digest, Error, Evidence, Finding, Id, Manifest, Record, Result,
};
use super::{Shard, Status, Verdict, Verdicts};

#[derive(Debug)]
struct Entry {
    input: Digest,
    /// A folder can hold one object twice.
    name: Option<Box<str>>,
    output: Option<Digest>,
    /// `None` where the baseline holds only hashes.
    verdict: Option<Verdict>,
    /// Sorted. One that a waiver accepted is left out, so that it fails when the waiver goes.
    findings: Box<[Id]>,
    is_relaxed: bool,
    /// It had no readable pair.
    has_failed: bool,
}

impl From<Record> for Entry {
    fn from(record: Record) -> Self {
        let Record { name, input, output, status, evidence, proved_before, .. } = record;
        let unwaived = evidence.iter().flat_map(Evidence::unwaived);
        let mut findings: Box<[_]> = unwaived.map(|finding| finding.id(input)).collect();
        findings.sort_unstable();
        Self {
            input,
            name: Some(name.into()),
            output,
            verdict: match status {
                Status::Unchanged => proved_before.then_some(Verdict::Proved),
                _ => Some(status.verdict()),
            },
            findings,
            is_relaxed: evidence.is_some_and(|evidence| !evidence.relaxations.is_empty()),
            has_failed: status == Status::Failed,
        }
    }
}

#[derive(Debug)]
pub struct Baseline {
    /// In order of input.
    entries: Vec<Entry>,
    /// What its verdicts were reached under. A manifest has none.
    setup: Option<Setup>,
    pub(super) digest: Digest,
    pub(super) fingerprint: Option<Digest>,
}

impl Baseline {
    /// Reads a verdicts file or a SHA-pair manifest.
    pub fn read(path: &Path) -> Result<Self> {
        let (mut entries, mut setup) = (Vec::new(), None);
        if Verdicts::is_at(path)? {
            let verdicts = Verdicts::open(path)?;
            if verdicts.shard() != Shard::WHOLE {
                let cause = format!("is only shard {}; merge the shards first", verdicts.shard());
                return Err(Error::at(path)(cause));
            }
            setup = Some(verdicts.setup().clone());
            entries = verdicts.records()?.map(|it| it.map(Entry::from)).collect::<Result<_>>()?;
        } else {
            entries.extend(Manifest::read(path)?.pairs.iter().map(|pair| Entry {
                input: pair.input_sha256,
                output: Some(pair.output_sha256),
                name: None,
                verdict: None,
                findings: Box::default(),
                is_relaxed: false,
                has_failed: false,
            }));
        }
        entries.sort_by_key(|entry| entry.input);
        Ok(Self { entries, setup, digest: Digest::of_file(path)?, fingerprint: fingerprint(path) })
    }

    /// The entry for the same input: of several, the one with its name, or else the strictest.
    fn entry(&self, record: &Record) -> Option<&Entry> {
        let start = self.entries.partition_point(|entry| entry.input < record.input);
        let same = self.entries[start..].iter().take_while(|entry| entry.input == record.input);
        same.min_by_key(|entry| (entry.name.as_deref() != Some(&record.name), entry.verdict))
    }

    pub(super) fn departed(&self, corpus: &Corpus) -> Result<Vec<Departed>> {
        let absent = corpus.absent(self.entries.iter().map(|entry| entry.input))?;
        let gone = self.entries.iter().filter(|entry| absent.contains(&entry.input));
        let departed =
            |it: &Entry| Departed { name: it.name.as_deref().map(str::to_owned), input: it.input };
        Ok(gone.map(departed).collect())
    }

    /// Whether `checker` takes its proofs as its own. A manifest claims none.
    pub fn is_trusted_by(&self, checker: &Checker) -> bool {
        self.setup.as_ref().is_none_or(|setup| checker.trusts(setup))
    }

    /// `record` as unchanged, if the baseline has its output and nothing against it.
    pub(super) fn skip(&self, record: &Record, checker: &Checker) -> Option<Record> {
        let entry = self.entry(record).filter(|entry| entry.output == record.output)?;
        let is_clean = !entry.is_relaxed && entry.verdict.is_none_or(|it| it == Verdict::Proved);
        (is_clean && self.is_trusted_by(checker)).then(|| Record {
            status: Status::Unchanged,
            proved_before: entry.verdict.is_some(),
            ..record.clone()
        })
    }

    /// Marks what the baseline has too in a record that does not pass, and tolerates it if that is all.
    pub(super) fn ratchet(&self, record: &mut Record, checker: &Checker) {
        let Some(entry) = self.entry(record) else { return };
        let mut used = BTreeMap::<Id, usize>::new();
        for finding in record.evidence.iter_mut().flat_map(|evidence| &mut evidence.findings) {
            let id = finding.id(record.input);
            let used = used.entry(id).or_default();
            let first = entry.findings.partition_point(|&known| known < id);
            finding.known = entry.findings.get(first + *used) == Some(&id);
            // Only their number tells apart the findings that have no place.
            *used += usize::from(finding.b0_offset.is_none());
        }
        let is_same_output = entry.output == record.output;
        record.tolerated = match entry.verdict {
            // A translator that stops translating an object has regressed, whatever its verdict.
            _ if record.output.is_none() && entry.output.is_some() => false,
            Some(_) if record.status == Status::Failed => entry.has_failed,
            Some(verdict) => {
                record.status.verdict() <= verdict && !record.findings().iter().any(Finding::counts)
            }
            None => is_same_output,
        };
        record.checker_changed = !record.tolerated
            && is_same_output
            && record.output.is_some()
            && self.setup.as_ref().is_some_and(|setup| !checker.is_same_as(setup));
    }
}
