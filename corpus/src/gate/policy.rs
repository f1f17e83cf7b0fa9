//! rocjitsu's policy files: expected failures, pinned rewrite counts and the semantic tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;
use serde::Deserialize;

use super::{Corpus, Digest, Error, Failure, Result};
use crate::system::files::{Text, Version1, read_json, unique_keys};

#[derive(Deserialize)]
enum Target {
    #[serde(rename = "gfx1250")]
    Gfx1250,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum InputRevision {
    B0,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum OutputRevision {
    A0,
}

/// Declares one of the two files that hold a map from digests under the same header.
macro_rules! digest_file {
    ($name:ident { $key:ident: $entry:ty }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "an object")]
        #[expect(dead_code, reason = "the header's types admit one value each")]
        struct $name {
            schema_version: Version1,
            target: Target,
            input_revision: InputRevision,
            output_revision: OutputRevision,
            #[serde(deserialize_with = "unique_keys")]
            $key: BTreeMap<Digest, $entry>,
        }
    };
}

digest_file!(FailuresFile { expected_failures: ExpectedFailure });
digest_file!(RewritesFile { expected_rewrites: Pin });

#[derive(Deserialize)]
#[serde(expecting = "an object with `instructions_requiring_rewrite`")]
struct Pin {
    instructions_requiring_rewrite: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    MemoryLimit,
    Timeout,
    TranslationError,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `kind` and `reason`")]
struct FailureEntry {
    kind: Kind,
    reason: Text,
    returncode: Option<i32>,
    stderr_regex: Option<Text>,
}

#[derive(Debug)]
enum Cause {
    Memory,
    Time,
    /// A negative code is a signal, as Python reports it.
    Error {
        code: i32,
        stderr: Regex,
    },
}

/// How the translator is known to fail on an object.
#[derive(Debug, Deserialize)]
#[serde(try_from = "FailureEntry")]
pub(super) struct ExpectedFailure {
    cause: Cause,
    pub reason: String,
}

impl TryFrom<FailureEntry> for ExpectedFailure {
    type Error = String;

    fn try_from(entry: FailureEntry) -> Result<Self, String> {
        let cause = match (entry.kind, entry.returncode, entry.stderr_regex) {
            (Kind::MemoryLimit, None, None) => Cause::Memory,
            (Kind::Timeout, None, None) => Cause::Time,
            (Kind::TranslationError, Some(code), Some(pattern)) if code != 0 => {
                let bad =
                    |error| format!("expected a regular expression in `stderr_regex`: {error}");
                Cause::Error { code, stderr: Regex::new(&pattern.0).map_err(bad)? }
            }
            (Kind::TranslationError, ..) => {
                return Err("expected a non-zero `returncode` and a `stderr_regex`".into());
            }
            _ => return Err("expected only `kind` and `reason` for a limit".into()),
        };
        Ok(Self { cause, reason: entry.reason.0 })
    }
}

impl ExpectedFailure {
    pub fn matches(&self, failure: &Failure) -> bool {
        // The patterns are Python's, whose `$` also matches before a final newline.
        let finds = |pattern: &Regex, text: &str| {
            pattern.is_match(text) || text.strip_suffix('\n').is_some_and(|t| pattern.is_match(t))
        };
        match (&self.cause, failure) {
            // A folder of outputs does not say why one is missing.
            (_, Failure::Absent(_)) => true,
            (Cause::Memory, Failure::Memory(_)) | (Cause::Time, Failure::Time(_)) => true,
            (Cause::Error { code, stderr }, Failure::Exit { status, stderr: text }) => {
                code == status && finds(stderr, text)
            }
            (Cause::Error { code, stderr }, Failure::Signal { signal, stderr: text }) => {
                *code == -signal && finds(stderr, text)
            }
            _ => false,
        }
    }

    pub fn describe(&self) -> String {
        match &self.cause {
            Cause::Memory => "the memory limit".to_owned(),
            Cause::Time => "a time-out".to_owned(),
            Cause::Error { code, stderr } => format!("status {code} with /{stderr}/"),
        }
    }
}

/// Fails unless every digest under `key` of the file at `path` is in the corpus.
pub(super) fn require_present<'a>(
    path: &Path,
    key: &str,
    digests: impl Iterator<Item = &'a Digest>,
    corpus: &Corpus,
) -> Result<()> {
    corpus.lacks(digests.copied())?.map_or(Ok(()), |digest| {
        let cause = "expected the digest of an input, but it is absent from the corpus";
        Err(Error::at(path)(format!("key {key}.{digest}: {cause}")))
    })
}

/// What a corpus's owners declare about its objects.
#[derive(Debug, Default)]
pub struct Policy {
    pub(super) failures: BTreeMap<Digest, ExpectedFailure>,
    pub(super) pins: BTreeMap<Digest, u64>,
}

impl Policy {
    pub fn read(corpus: &Corpus, failures: Option<&Path>, rewrites: Option<&Path>) -> Result<Self> {
        let mut policy = Self::default();
        if let Some(path) = failures {
            policy.failures = read_json::<FailuresFile>(path)?.expected_failures;
            require_present(path, "expected_failures", policy.failures.keys(), corpus)?;
        }
        if let Some(path) = rewrites {
            let pins = read_json::<RewritesFile>(path)?.expected_rewrites;
            require_present(path, "expected_rewrites", pins.keys(), corpus)?;
            for (digest, pin) in pins {
                let place =
                    |cause| Error::at(path)(format!("key expected_rewrites.{digest}: {cause}"));
                policy.pin(digest, pin.instructions_requiring_rewrite).map_err(place)?;
            }
        }
        Ok(policy)
    }

    fn pin(&mut self, digest: Digest, count: u64) -> Result<(), String> {
        if self.failures.contains_key(&digest) {
            return Err("expected an object that is not also an expected failure".into());
        }
        match self.pins.insert(digest, count) {
            Some(other) if other != count => {
                Err(format!("expected {other}, to which the same object is already pinned"))
            }
            _ => Ok(()),
        }
    }

    /// Adds the counts of the semantic tests, whose programs `corpus` holds in the same order.
    pub fn pin_tests(&mut self, path: &Path, tests: &[String], corpus: &Corpus) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object with `schema` and `tests`")]
        struct File {
            #[serde(rename = "schema")]
            _schema: Version1,
            #[serde(deserialize_with = "unique_keys")]
            tests: BTreeMap<String, Pin>,
        }
        let mut pins = read_json::<File>(path)?.tests;
        let place = |name: &str, cause: &str| Error::at(path)(format!("key tests.{name}: {cause}"));
        for (name, input) in tests.iter().zip(corpus.inputs()) {
            let pin =
                pins.remove(name).ok_or_else(|| place(name, "expected a count for this test"));
            let count = pin?.instructions_requiring_rewrite;
            self.pin(input?.digest, count).map_err(|cause| place(name, &cause))?;
        }
        let extra = pins.keys().next();
        extra.map_or(Ok(()), |name| Err(place(name, "expected only the selected tests")))
    }
}

/// The names in a semantic tests file.
pub fn semantic_tests(path: &Path) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object with `semantics`")]
    struct File {
        semantics: Vec<Text>,
    }
    let names = read_json::<File>(path)?.semantics;
    if names.is_empty() || names.iter().collect::<BTreeSet<_>>().len() != names.len() {
        return Err(Error::at(path)("key semantics: expected a non-empty list of distinct names"));
    }
    Ok(names.into_iter().map(|name| name.0).collect())
}
