//! The files of probes: manifests, model files and pinned rows. Each names its format and version.

use super::{Error, Probe, SteppingName};
use crate::running::rows::{Input, MAX_SCRATCH, OUTPUTS, Resources};
use rjcheck_semantics::model::{Fact, Model, Stepping};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Later releases go on reading this version, and ignore keys that they do not know.
const VERSION: u64 = 1;

pub trait Stored: Serialize + DeserializeOwned {
    const FORMAT: &str;

    fn to_json(&self) -> String {
        let mut object = serde_json::to_value(self).expect("every key is a string");
        (object["format"], object["version"]) = (Self::FORMAT.into(), VERSION.into());
        format!("{object:#}\n")
    }

    fn from_json(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        let bad = |error| Error(format!("not a valid {} file: {error}", Self::FORMAT));
        let object: Value = serde_json::from_str(text).map_err(bad)?;
        match (object["format"].as_str(), object["version"].as_u64()) {
            (Some(format), Some(VERSION)) if format == Self::FORMAT => {
                serde_json::from_str(text).map_err(bad)
            }
            (Some(format), _) if format == Self::FORMAT => Err(Error(format!(
                "it has version {}, and this release reads {VERSION}",
                object["version"]
            ))),
            _ => Err(Error(format!(
                "its \"format\" is {}, not \"{}\"",
                object["format"],
                Self::FORMAT
            ))),
        }
    }
}

impl Stored for Probe {
    const FORMAT: &str = "rjcheck-probe";
}

/// What one probe showed on one stepping.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub fact: String,
    /// `None` if the hardware follows no reading. The key may not be left out.
    #[serde(deserialize_with = "Option::deserialize")]
    pub reading: Option<String>,
    #[serde(with = "SteppingName")]
    pub stepping: Stepping,
    /// Whether verdicts may call the reading measured.
    pub settled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelFile {
    pub measurements: Vec<Measurement>,
}

impl Stored for ModelFile {
    const FORMAT: &str = "rjcheck-model";
}

impl ModelFile {
    /// Adds `new`, in place of an earlier measurement of its fact on its stepping.
    pub fn record(&mut self, new: Measurement) {
        self.measurements.retain(|old| (&old.fact, old.stepping) != (&new.fact, new.stepping));
        self.measurements.push(new);
    }

    /// Takes each reading. Returns the facts for which the measurements leave none to take.
    pub fn apply(&self, model: &mut Model) -> Result<Vec<Fact>, Error> {
        let mut contradicted = Vec::new();
        for Measurement { fact: name, reading, stepping, settled } in &self.measurements {
            let fact = Fact::named(name).map_err(|error| Error(error.to_string()))?;
            let agreed = self
                .measurements
                .iter()
                .all(|other| other.fact != *name || other.reading == *reading);
            let Some(reading) = reading.as_ref().filter(|_| agreed) else {
                contradicted.push(fact);
                continue;
            };
            model.set(&format!("{name}={reading}")).map_err(|error| Error(error.to_string()))?;
            if *settled {
                model.mark_measured(fact, *stepping);
            }
        }
        Ok(contradicted)
    }
}

/// The memory that follows the rows in the first buffer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extra {
    pub bytes: u32,
    /// The words that are not 0, each after its byte offset.
    pub words: Vec<(u32, u32)>,
}

impl Extra {
    pub(super) const MAX_BYTES: u32 = 64 << 20;

    /// Words that lie outside are left out.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes as usize];
        for &(offset, word) in &self.words {
            let place = bytes.iter_mut().skip(offset as usize);
            place.zip(word.to_le_bytes()).for_each(|(place, byte)| *place = byte);
        }
        bytes
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedRow {
    pub input: Input,
    pub output: Vec<u32>,
}

/// What hardware gave for a body, and all that is needed to run it the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedRows {
    pub probe: String,
    #[serde(with = "SteppingName")]
    pub stepping: Stepping,
    pub resources: Resources,
    pub rows: Vec<PinnedRow>,
    #[serde(default)]
    pub extra: Extra,
}

impl Stored for PinnedRows {
    const FORMAT: &str = "rjcheck-pinned-rows";
}

impl PinnedRows {
    pub(super) fn new(probe: &Probe, measured: Vec<Vec<u32>>) -> PinnedRows {
        let rows = probe
            .rows
            .iter()
            .zip(measured)
            .map(|(&input, output)| PinnedRow { input, output })
            .collect();
        PinnedRows {
            probe: probe.name.clone(),
            stepping: probe.stepping,
            resources: probe.resources,
            rows,
            extra: probe.extra.clone(),
        }
    }

    /// How many results each row holds. A file that pins none would pass any check.
    pub fn width(&self) -> Result<usize, Error> {
        let limits = [
            ("LDS", self.resources.lds_bytes, super::catalog::ALL_LDS),
            ("scratch", self.resources.scratch_bytes, MAX_SCRATCH),
            ("extra memory", self.extra.bytes, Extra::MAX_BYTES),
        ];
        if let Some((what, asked, limit)) = limits.into_iter().find(|limit| limit.1 > limit.2) {
            return Err(Error(format!(
                "it asks for {asked} bytes of {what}; the limit is {limit}"
            )));
        }
        let width = self.rows.first().map_or(0, |row| row.output.len());
        let fits =
            (1..=OUTPUTS).contains(&width) && self.rows.iter().all(|row| row.output.len() == width);
        fits.then_some(width).ok_or_else(|| {
            Error(format!("it needs rows that all have the same 1 to {OUTPUTS} results"))
        })
    }
}
