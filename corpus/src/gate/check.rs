//! `corpus check`: translates each input, validates the pair and applies the policy.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use rjcheck_equivalence::Allow;

use super::checker::Object;
use super::verdicts::CORPUS;
use super::waivers::{self, Waiver};
use super::{Baseline, Checker, Corpus, Digest, Error, Evidence, Failure, Input, Policy, Record};
use super::{Result, Shard, Status, Supervisor, Translator, Verdict, Verdicts, Waivers};
use crate::system::workers;

/// Where the A0 objects come from.
pub enum Source {
    /// With an `id`, the caller vouches that equal ids mean equal builds, libraries included, so
    /// the cache may stand in for the translator.
    Translator {
        translator: Translator,
        id: Option<String>,
    },
    Folder(PathBuf),
}

/// A baseline and what it is used for.
pub struct Against {
    pub baseline: Baseline,
    pub changed_only: bool,
    pub ratchet: bool,
}

pub struct Gate {
    pub corpus: Corpus,
    pub source: Source,
    pub checker: Checker,
    pub policy: Policy,
    pub waivers: Waivers,
    pub against: Option<Against>,
}

impl Gate {
    /// Checks a shard and writes its verdicts to `path`. `done` hears of each record, in order.
    pub fn run(
        &self,
        shard: Shard,
        workers: NonZeroUsize,
        path: &Path,
        supervisor: &'static dyn Supervisor,
        mut done: impl FnMut(&Record),
    ) -> Result<Verdicts> {
        let (translator, build) = match &self.source {
            Source::Translator { translator, id } => {
                let digest = translator.digest()?;
                let build =
                    id.as_ref().map(|id| Digest::of_parts([digest.as_ref(), id.as_bytes()]));
                (build.unwrap_or(digest).to_string(), build)
            }
            Source::Folder(folder) => {
                folder.read_dir().map_err(Error::at(folder))?;
                ("none".to_owned(), None)
            }
        };
        let against = self.against.as_ref().map(|a| (a.baseline.digest, a.changed_only, a.ratchet));
        let declared = format!("{:?}", (&self.policy, &self.waivers, against));
        let setup = [
            (CORPUS, self.corpus.digest()?.to_string()),
            ("policy", Digest::of(declared.as_bytes()).to_string()),
            ("translator", translator),
        ];
        let (setup, inputs) =
            (setup.map(|(name, value)| (name.into(), value.into())), self.corpus.inputs());
        let mut header = self.checker.header(shard, inputs.len(), setup.into());
        if let Some(Against { baseline, .. }) = &self.against {
            header.baseline = baseline.fingerprint;
            header.departed = baseline.departed(&self.corpus)?;
        }
        Verdicts::write(path, header, supervisor, |write| {
            let check = |input: Result<Input>| input.map(|input| self.check(&input, build));
            workers::in_order(shard.select(inputs), workers, check, |record| {
                let record = record?;
                done(&record);
                write(&record)
            })
        })
    }

    fn check(&self, input: &Input, build: Option<Digest>) -> Record {
        let record = Record::new(input.name(), input.digest);
        let mut record = match self.corpus.load(input) {
            Ok(bytes) => self.translate_and_judge(record, input, &bytes, build),
            Err(error) => return record.with_note(Status::Failed, error.to_string()),
        };
        let pin = self.policy.pins.get(&input.digest).copied();
        let found = record.evidence.as_ref().map(|evidence| evidence.rewrites);
        let pin_holds = pin.is_none() || pin == found;
        if let (Some(pin), Some(found), false) = (pin, found, pin_holds) {
            let mismatch = format!("pinned to {pin} rewrites, found {found}");
            match record.status.verdict() == Verdict::Proved || record.is_accepted() {
                true => record.breaches.push(mismatch),
                // Without a proof the count may be short, so it neither refutes nor bears out a pin.
                false => record.note = Some(mismatch),
            }
        }
        let ratchet = self.against.as_ref().filter(|against| against.ratchet);
        if let Some(against) =
            ratchet.filter(|_| !record.passes() && record.breaches.is_empty() && pin_holds)
        {
            against.baseline.ratchet(&mut record, &self.checker);
        }
        record
    }

    fn translate_and_judge(
        &self,
        record: Record,
        input: &Input,
        bytes: &[u8],
        build: Option<Digest>,
    ) -> Record {
        let key = |build: Digest| Digest::of_parts([build, input.digest]);
        let memory = self.checker.cache().zip(build.map(key));
        if let Some(output) = memory.and_then(|(cache, key)| cache.get(key)) {
            let recall = |allowed| self.checker.recall(input.digest, output, allowed).ok_or(());
            if let Ok(record) = self.judge(record.clone(), output, recall) {
                return record;
            }
        }
        let output = match &self.source {
            Source::Translator { translator, .. } => {
                self.corpus.translate(input, bytes, translator)
            }
            Source::Folder(folder) => self.corpus.output_in(input, folder),
        };
        let output = match output {
            Ok(output) => output,
            Err(failure) => return self.without_output(record, &failure),
        };
        let (b0, a0) = (Object { bytes, digest: input.digest }, Object::new(&output));
        if let Some((cache, key)) = memory {
            cache.put(key, &a0.digest);
        }
        let check = |allowed| self.checker.check(b0, a0, allowed);
        self.judge(record.clone(), a0.digest, check).unwrap_or_else(|cause| {
            self.with_output(record, a0.digest).with_note(Status::Failed, cause)
        })
    }

    fn without_output(&self, mut record: Record, failure: &Failure) -> Record {
        match self.policy.failures.get(&record.input) {
            Some(expected) if expected.matches(failure) => {
                record
                    .breaches
                    .extend(self.waivers.of(record.input).into_iter().map(Waiver::stale));
                return record.with_note(Status::Excluded, &expected.reason);
            }
            Some(expected) => {
                record.breaches.push(format!("the expected failure is {}", expected.describe()));
            }
            None => {}
        }
        record.with_note(Status::Failed, failure.describe())
    }

    fn with_output(&self, mut record: Record, output: Digest) -> Record {
        if let Some(expected) = self.policy.failures.get(&record.input) {
            let expected = expected.describe();
            record.breaches.push(format!("unexpected success: the expected failure is {expected}"));
        }
        Record { output: Some(output), ..record }
    }

    fn judge<E>(
        &self,
        record: Record,
        output: Digest,
        check: impl Fn(Allow) -> Result<Evidence, E>,
    ) -> Result<Record, E> {
        let mut record = self.with_output(record, output);
        let waivers = self.waivers.of(record.input);
        let is_declared = !waivers.is_empty() || self.policy.pins.contains_key(&record.input);
        let skipping = self.against.as_ref().filter(|against| against.changed_only && !is_declared);
        if let Some(skipped) = skipping.and_then(|it| it.baseline.skip(&record, &self.checker)) {
            return Ok(skipped);
        }
        let ruling = waivers::apply(&waivers, check)?;
        record.breaches.extend(ruling.stale);
        record.status = ruling.evidence.verdict.into();
        if ruling.relaxed_for.is_some() && record.status == Status::Proved {
            record.status = Status::Waived;
        }
        Ok(Record { note: ruling.relaxed_for, evidence: Some(ruling.evidence), ..record })
    }
}
