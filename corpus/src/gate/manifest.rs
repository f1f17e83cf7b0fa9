//! The SHA-pair manifest of `record-gfx1250-dbt-sha-pairs.py`, and the comparison of two.
//!
//! Fields are declared in alphabetical order, because that script sorts keys and the bytes must
//! be the same.

use std::num::NonZeroU64;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Digest, Error, Result, Supervisor, write_whole};
use crate::system::files::{Version1, read_exact_json};

/// An input and what it was translated to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a pair record")]
pub struct Translation {
    pub input_bytes: NonZeroU64,
    pub input_sha256: Digest,
    pub output_bytes: NonZeroU64,
    pub output_sha256: Digest,
}

/// Declares a string that a comment on a pull request can show without escaping.
macro_rules! token {
    ($name:ident, $expected:literal, $valid:expr) => {
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                let valid: fn(&[u8]) -> bool = $valid;
                match valid(text.as_bytes()) {
                    true => Ok(Self(text)),
                    false => Err(format!("expected {}, found {text:?}", $expected)),
                }
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                text.to_owned().try_into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

token!(Commit, "a full lowercase Git SHA", |text| {
    [40, 64].contains(&text.len()) && text.iter().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
});
token!(SdkVersion, "up to 128 letters, digits and `.+_-`, with a letter or digit first", |text| {
    text.len() <= 128
        && text.first().is_some_and(u8::is_ascii_alphanumeric)
        && text.iter().all(|c| c.is_ascii_alphanumeric() || b".+_-".contains(c))
});

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Provenance {
    pub corpus_commit: Commit,
    pub expected_failures_sha256: Digest,
    pub expected_rewrites_sha256: Digest,
    pub input_manifest_sha256: Digest,
    pub package_lock_sha256: Digest,
    pub rocm_sdk_version: SdkVersion,
    pub rocm_systems_commit: Commit,
}

impl Provenance {
    /// The fields that fix the inputs. Two runs compare only if these agree.
    fn of_inputs(&self) -> [(&'static str, String); 4] {
        [
            ("corpus_commit", self.corpus_commit.to_string()),
            ("input_manifest_sha256", self.input_manifest_sha256.to_string()),
            ("package_lock_sha256", self.package_lock_sha256.to_string()),
            ("rocm_sdk_version", self.rocm_sdk_version.to_string()),
        ]
    }
}

fn profile() -> serde_json::Value {
    serde_json::json!({
        "input_revision": "b0",
        "output_mode": "code-object",
        "output_revision": "a0",
        "target": "gfx1250",
        "verify_idempotence": true,
    })
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a SHA-pair manifest")]
pub struct Manifest {
    pub excluded_inputs: Vec<Digest>,
    pub pairs: Vec<Translation>,
    profile: serde_json::Value,
    pub provenance: Provenance,
    schema_version: Version1,
}

/// How a candidate manifest stands to a baseline.
#[derive(Debug)]
pub enum Comparison {
    /// The runs had other inputs. Each field comes with its two values.
    Incomparable { fields: Vec<(&'static str, String, String)>, removed: usize, added: usize },
    /// The baseline's and the candidate's pair, for each output that differs.
    Changes(Vec<(Translation, Translation)>),
}

impl Manifest {
    pub(super) fn new(
        excluded: Vec<Digest>,
        pairs: Vec<Translation>,
        provenance: Provenance,
    ) -> Self {
        let (profile, schema_version) = (profile(), Version1);
        Self { excluded_inputs: excluded, pairs, profile, provenance, schema_version }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let manifest: Self = read_exact_json(path)?;
        let excluded = &manifest.excluded_inputs;
        let fault = if manifest.profile != profile() {
            format!("key profile: expected {}", profile())
        } else if !excluded.is_sorted_by(|a, b| a < b) {
            "key excluded_inputs: expected sorted digests without repeats".to_owned()
        } else if !manifest.pairs.is_sorted_by(|a, b| a.input_sha256 < b.input_sha256) {
            "key pairs: expected them sorted by input_sha256, without repeats".to_owned()
        } else if let Some(both) = excluded.iter().find(|&&input| manifest.has(input)) {
            format!("key excluded_inputs: expected no input that has a pair, found {both}")
        } else {
            return Ok(manifest);
        };
        Err(Error::at(path)(fault))
    }

    pub fn write(&self, path: &Path, supervisor: &'static dyn Supervisor) -> Result<()> {
        write_whole(path, supervisor, |out| {
            serde_json::to_writer_pretty(&mut *out, self)?;
            writeln!(out)
        })
    }

    fn has(&self, input: Digest) -> bool {
        self.pairs.binary_search_by_key(&input, |pair| pair.input_sha256).is_ok()
    }

    pub fn compare(&self, candidate: &Self) -> Comparison {
        let fields = self.provenance.of_inputs().into_iter().zip(candidate.provenance.of_inputs());
        let fields = fields.filter(|(old, new)| old != new);
        let fields: Vec<_> = fields.map(|((name, old), (_, new))| (name, old, new)).collect();
        let only = |a: &Self, b: &Self| a.pairs.iter().filter(|p| !b.has(p.input_sha256)).count();
        let (removed, added) = (only(self, candidate), only(candidate, self));
        if !fields.is_empty() || removed + added > 0 {
            return Comparison::Incomparable { fields, removed, added };
        }
        let both = self.pairs.iter().copied().zip(candidate.pairs.iter().copied());
        Comparison::Changes(both.filter(|(a, b)| a.output_sha256 != b.output_sha256).collect())
    }
}
