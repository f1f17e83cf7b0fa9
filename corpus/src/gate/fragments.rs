//! Fragments: one pair record per translated input, from which a manifest is made.

use std::collections::BTreeMap;
use std::fs;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::manifest::{Manifest, Provenance, Translation};
use super::policy::require_present;
use super::{Corpus, Digest, Error, Input, Result, Translator, save, write_whole};
use crate::system::files::{read_exact_json, read_json};
use crate::system::workers;

/// A corpus split into the inputs that must have a pair and those that must not.
pub struct Selection<'a> {
    corpus: &'a Corpus,
    included: Vec<Input>,
    excluded: Vec<Digest>,
}

impl<'a> Selection<'a> {
    pub fn new(corpus: &'a Corpus, expected_failures: &Path) -> Result<Self> {
        /// The script reads the digests and nothing else, so this accepts whatever it does.
        #[derive(Deserialize)]
        #[serde(expecting = "an object with `expected_failures`")]
        struct File {
            expected_failures: BTreeMap<Digest, IgnoredAny>,
        }
        let failures = read_json::<File>(expected_failures)?.expected_failures;
        require_present(expected_failures, "expected_failures", failures.keys(), corpus)?;
        let mut included = corpus.inputs().collect::<Result<Vec<_>>>()?;
        included.retain(|input| !failures.contains_key(&input.digest));
        Ok(Self { corpus, included, excluded: failures.into_keys().collect() })
    }

    pub fn count(&self) -> usize {
        self.included.len()
    }

    /// Translates every included input and writes its fragment. `done` hears of each in order,
    /// and one's error does not stop the rest.
    pub fn collect(
        &self,
        translator: &Translator,
        fragments: &Path,
        outputs: Option<&Path>,
        workers: NonZeroUsize,
        mut done: impl FnMut(Result<()>),
    ) -> Result<()> {
        fs::create_dir_all(fragments).map_err(Error::at(fragments))?;
        if fs::read_dir(fragments).map_err(Error::at(fragments))?.next().is_some() {
            return Err(Error::at(fragments)("the fragment directory is not empty"));
        }
        let record = |input: &Input| {
            let fail = |cause: &str| Error::new(format!("{}: {cause}", input.digest));
            let size = |bytes: &[u8]| NonZeroU64::new(bytes.len() as u64).ok_or(fail("is empty"));
            let source = self.corpus.load(input)?;
            let output = self.corpus.translate(input, &source, translator);
            let output = output.map_err(|failure| fail(&failure.describe()))?;
            let pair = Translation {
                input_bytes: size(&source)?,
                input_sha256: input.digest,
                output_bytes: size(&output)?,
                output_sha256: Digest::of(&output),
            };
            if let Some(folder) = outputs {
                save(&folder.join(input.name()), translator.supervisor, &output)?;
            }
            let fragment = fragments.join(format!("{}.json", input.digest));
            write_whole(&fragment, translator.supervisor, |out| {
                serde_json::to_writer(&mut *out, &pair)?;
                writeln!(out)
            })
        };
        workers::in_order(self.included.iter(), workers, record, |result| {
            done(result);
            Ok(())
        })
    }

    /// The manifest, if the fragments are those of the included inputs and no others.
    pub fn finalize(self, fragments: &Path, provenance: Provenance) -> Result<Manifest> {
        let mut found = BTreeMap::new();
        for entry in fs::read_dir(fragments).map_err(Error::at(fragments))? {
            let path = entry.map_err(Error::at(fragments))?.path();
            if path.as_os_str().as_encoded_bytes().ends_with(b".json") {
                let pair: Translation = read_exact_json(&path)?;
                if !path.ends_with(format!("{}.json", pair.input_sha256)) {
                    return Err(Error::at(&path)("its name does not match its input_sha256"));
                }
                found.insert(pair.input_sha256, pair);
            }
        }
        let (mut pairs, mut missing) = (Vec::new(), Vec::new());
        for input in &self.included {
            match found.remove(&input.digest) {
                Some(pair) => pairs.push(pair),
                None => missing.push(input.digest),
            }
        }
        if missing.is_empty() && found.is_empty() {
            return Ok(Manifest::new(self.excluded, pairs, provenance));
        }
        let (missing, extra) = (some_of(&missing), some_of(&found.into_keys().collect::<Vec<_>>()));
        let cause =
            format!("the fragments do not cover the corpus: missing={missing}, extra={extra}");
        Err(Error::at(fragments)(cause))
    }
}

fn some_of(digests: &[Digest]) -> String {
    let shown = digests.iter().take(3).map(Digest::to_string);
    let more = (digests.len() > 3).then(|| "...".to_owned());
    format!("{} [{}]", digests.len(), shown.chain(more).collect::<Vec<_>>().join(", "))
}
