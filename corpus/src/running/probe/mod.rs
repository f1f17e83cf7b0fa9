//! Kernels that put the model's assumptions, or a counterexample, to a real gfx1250.

mod catalog;
mod kernel;
mod stored;
mod witness;

pub use stored::{Extra, Measurement, ModelFile, PinnedRows, Stored};
pub use witness::of_counterexample;

use crate::running::launch::{Cause, Emulator, Fault};
use crate::running::rows::{Harness, Input, OUTPUTS, Output, Resources};
use rjcheck_semantics::isa::assemble;
use rjcheck_semantics::model::{Alternative, Class, Fact, Model, Stepping};
use serde::{Deserialize, Serialize};

const DEFAULT: &str = "default";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Stepping", rename_all = "lowercase")]
enum SteppingName {
    B0,
    A0,
}

/// What one reading expects of the hardware.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// `default`, or a `NAME=VALUE` setting.
    pub reading: String,
    /// The results of each row. `None` is one that the reading leaves open.
    pub rows: Vec<[Option<u32>; OUTPUTS]>,
}

impl Prediction {
    pub fn is_open(&self) -> bool {
        self.rows.as_flattened().iter().all(Option::is_none)
    }

    /// The row and column of each result in `measured` that is not the predicted one.
    pub fn misses<'a>(
        &'a self,
        measured: &'a [Vec<u32>],
    ) -> impl Iterator<Item = (usize, usize)> + 'a {
        self.rows.iter().zip(measured).enumerate().flat_map(|(row, (predicted, measured))| {
            let differs =
                |column: &usize| predicted[*column].is_some_and(|word| word != measured[*column]);
            (0..measured.len()).filter(differs).map(move |column| (row, column))
        })
    }
}

/// A kernel, its rows, and what each reading predicts. It is stored as the probe's manifest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub name: String,
    /// `None` for a counterexample.
    pub fact: Option<String>,
    /// What it exercises.
    pub scope: String,
    /// Whether agreement counts as a measurement of the fact. Some can only be contradicted.
    pub settles: bool,
    #[serde(with = "SteppingName")]
    pub stepping: Stepping,
    pub resources: Resources,
    pub body: String,
    /// How many results of a row matter.
    pub outputs: usize,
    pub rows: Vec<Input>,
    #[serde(default)]
    pub extra: Extra,
    /// The default comes first.
    pub predictions: Vec<Prediction>,
}

/// What measured rows say.
pub struct Conclusion<'a> {
    /// The readings that predict something and were right, the one to take first.
    pub followed: Vec<&'a str>,
    /// What to record in a model file, unless the probe is of a counterexample.
    pub measurement: Option<Measurement>,
    pub pinned: PinnedRows,
}

/// Probes read past the LDS allocation on purpose.
fn emulator(stepping: Stepping, model: Model) -> Emulator {
    let mut emulator = Emulator::new(stepping);
    (emulator.model, emulator.allow_lds_overrun) = (model, true);
    emulator
}

impl Probe {
    /// The facts that have a probe, or should.
    pub fn facts() -> impl Iterator<Item = Fact> {
        Fact::all().filter(|&fact| {
            fact.class() == Class::Assumption || catalog::recipe(fact, Stepping::B0).is_ok()
        })
    }

    pub fn of_fact(fact: Fact, stepping: Stepping) -> Result<Probe, Error> {
        let recipe = catalog::recipe(fact, stepping)
            .map_err(|why| Error(format!("{} has no probe for {stepping}: {why}", fact.name())))?;
        let mut probe = Probe {
            name: fact.name().into(),
            fact: Some(fact.name().into()),
            scope: recipe.scope.into(),
            settles: recipe.settles,
            stepping,
            resources: recipe.resources,
            body: recipe.body.lines().map(|line| line.trim().to_owned() + "\n").collect(),
            outputs: recipe.outputs,
            // One whole wave, so that no lane runs unseen.
            rows: recipe.rows.iter().copied().cycle().take(32).collect(),
            extra: Extra::default(),
            predictions: Vec::new(),
        };
        for reading in [None].into_iter().chain(fact.alternatives().map(Some)) {
            let open = recipe
                .open
                .iter()
                .find(|open| open.0 == reading)
                .map_or(0..0, |open| open.1.clone());
            probe
                .predict(Model::default(), reading, open)
                .map_err(|fault| Error(fault.to_string()))?;
        }
        Ok(probe)
    }

    pub fn harness(&self) -> Harness {
        Harness::new(assemble(&self.body).expect("rjcheck wrote the body"), self.resources)
    }

    /// The results that matter, but for those that depend on where a machine puts things.
    fn results(&self, model: Model) -> Result<Vec<[Option<u32>; OUTPUTS]>, Fault> {
        let (harness, extra) = (self.harness(), self.extra.to_bytes());
        let run = |displacement| {
            let mut emulator = emulator(self.stepping, model);
            emulator.displacement = displacement;
            harness.run(&emulator, &self.rows, &extra).map(|finished| finished.0)
        };
        let fixed = |(here, there): (Output, Output)| {
            std::array::from_fn(|column| {
                (column < self.outputs && here[column] == there[column]).then_some(here[column])
            })
        };
        Ok(run(0)?.into_iter().zip(run(1)?).map(fixed).collect())
    }

    /// Adds what `reading` predicts. One under which the result is unknown predicts nothing.
    fn predict(
        &mut self,
        base: Model,
        reading: Option<Alternative>,
        open: std::ops::Range<usize>,
    ) -> Result<(), Fault> {
        let model = reading.map_or(base, |alternative| base.with(alternative));
        let rows = match self.results(model) {
            Ok(mut rows) => {
                rows.iter_mut().for_each(|row| row[open.clone()].fill(None));
                rows
            }
            Err(Fault {
                cause: Cause::Unmodelled(_) | Cause::Illegal(_) | Cause::OutOfRange { .. },
                ..
            }) if reading.is_some() => {
                vec![[None; OUTPUTS]; self.rows.len()]
            }
            Err(fault) => return Err(fault),
        };
        let reading = reading.map_or(DEFAULT.into(), |alternative| model.label(alternative.fact()));
        self.predictions.push(Prediction { reading, rows });
        Ok(())
    }

    pub fn conclude(&self, measured: &[Vec<u32>]) -> Result<Conclusion<'_>, Error> {
        let (rows, outputs) = (self.rows.len(), self.outputs);
        if self.predictions.iter().any(|prediction| prediction.rows.len() != rows)
            || !(1..=OUTPUTS).contains(&outputs)
            || rows == 0
        {
            return Err(Error("the manifest's predictions do not fit its rows".into()));
        }
        if measured.len() != rows || measured.iter().any(|row| row.len() < outputs) {
            let narrowest = measured.iter().map(Vec::len).min().unwrap_or(0);
            return Err(Error(format!(
                "{} needs {rows} rows of at least {outputs} results, not {} rows of {narrowest}",
                self.name,
                measured.len()
            )));
        }
        let measured: Vec<_> = measured.iter().map(|row| row[..outputs].to_vec()).collect();
        let (open, definite): (Vec<_>, Vec<_>) =
            self.predictions.iter().partition(|prediction| prediction.is_open());
        let right =
            definite.iter().filter(|prediction| prediction.misses(&measured).next().is_none());
        let followed: Vec<_> = right.map(|prediction| prediction.reading.as_str()).collect();
        // If all others are wrong, a reading that claims nothing is still safe to take.
        let taken = followed
            .first()
            .copied()
            .or(open.first().map(|prediction| prediction.reading.as_str()));
        let measurement = self.fact.clone().map(|fact| Measurement {
            fact,
            reading: taken.map(|setting| setting.rsplit('=').next().unwrap_or(setting).into()),
            stepping: self.stepping,
            settled: self.settles && !followed.is_empty(),
        });
        Ok(Conclusion { followed, measurement, pinned: PinnedRows::new(self, measured) })
    }
}
