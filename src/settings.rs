//! What a session may assume and spend.

use crate::source::Source;
use crate::{Allow, Error, Result, Target};
use rjcheck_corpus::probe::{ModelFile, Stored};
use rjcheck_equivalence::{Budget, Checker, Options};
use rjcheck_semantics::model::{Fact, Model};
use serde::{Deserialize, Deserializer, de::Error as _};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MAX_THREADS: usize = 1024;

/// The settings of a [`Session`](crate::Session). Each has the meaning and the default of the
/// command's option of that name.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// Other readings of disputed facts, each as `NAME=VALUE`, or the path of a model file.
    pub model: Vec<String>,
    /// The differences that are accepted.
    #[serde(deserialize_with = "relaxations")]
    pub allow: Allow,
    /// z3's resource limit for each query, which gives the same verdict on any machine.
    pub budget: u32,
    /// Wall time for each query, as a backstop.
    #[serde(deserialize_with = "seconds")]
    pub solver_timeout: Duration,
    /// Past this time, a check of a code object is undecided.
    #[serde(deserialize_with = "seconds")]
    pub time_limit: Duration,
    /// How much the graphs of one kernel may take, and how much z3 may.
    pub memory_limit_mib: NonZeroU32,
    /// How often one instruction of a loop in a pair or a rule may run.
    pub unroll: u16,
    /// With 0, the session has one thread for each core.
    pub threads: usize,
    /// A folder that gets each query sent to z3.
    pub dump_smt: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Settings {
        let Budget { resources, time } = Budget::default();
        Settings {
            model: Vec::new(),
            allow: Allow::default(),
            budget: resources,
            solver_timeout: time,
            time_limit: Duration::from_secs(600),
            memory_limit_mib: const { NonZeroU32::new(4096).unwrap() },
            unroll: Checker::UNROLL,
            threads: 0,
            dump_smt: None,
        }
    }
}

fn relaxations<'de, D: Deserializer<'de>>(from: D) -> Result<Allow, D::Error> {
    Vec::<String>::deserialize(from)?.join(",").parse().map_err(D::Error::custom)
}

fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    duration(f64::deserialize(from)?).map_err(D::Error::custom)
}

pub(crate) fn duration(seconds: f64) -> Result<Duration, &'static str> {
    let time = || Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    (seconds > 0.0).then(time).ok_or("expected a number of seconds greater than zero")
}

impl Settings {
    /// Reads an object with any of the fields as keys, such as `{"allow": ["nan-payload"],
    /// "solver_timeout": 30}`. Times are in seconds.
    pub fn from_json(text: &str) -> Result<Settings> {
        let value: serde_json::Value = serde_json::from_str(text).map_err(Error::at("settings"))?;
        serde_path_to_error::deserialize(value).map_err(Error::at("settings"))
    }

    /// The engine's options, and the model that stands in for theirs in a `gfx1250-strict` object.
    pub(crate) fn options(&self) -> Result<(Options, Model)> {
        if self.budget == 0 || self.unroll == 0 || self.solver_timeout.is_zero() {
            return Err(Error::new("budget, unroll and solver_timeout must be greater than zero"));
        } else if self.threads > MAX_THREADS {
            return Err(Error::new(format!("threads: a session has at most {MAX_THREADS}")));
        }
        let (mut options, [model, strict_model]) = (Options::default(), self.models()?);
        (options.model, options.allow) = (model, self.allow);
        options.budget = Budget { resources: self.budget, time: self.solver_timeout };
        options.time_limit = Some(self.time_limit);
        options.memory_limit = u64::from(self.memory_limit_mib.get()) << 20;
        if let Some(folder) = &self.dump_smt {
            let place = format!("--dump-smt {}", folder.display());
            std::fs::create_dir_all(folder).map_err(Error::at(place))?;
            options.dump_smt = Some(folder.clone());
        }
        Ok((options, strict_model))
    }

    /// The default models of `gfx1250` and `gfx1250-strict`, with the user's readings on top. A model
    /// file is read once for both, since it may be a pipe.
    pub(crate) fn models(&self) -> Result<[Model; 2]> {
        let mut models = [Target::Gfx1250, Target::Gfx1250Strict].map(|it| it.default_model());
        let (mut chosen, mut contradicted) = (Vec::new(), Vec::new());
        for setting in &self.model {
            let name = setting.split('=').next().unwrap_or_default().trim();
            let is_path = !setting.contains('=') && setting.contains(['.', '/']);
            if Fact::named(name).is_err() && (is_path || Path::new(setting).is_file()) {
                let file = ModelFile::from_json(&Source::read(Path::new(setting))?.text);
                let file = file.map_err(Error::at(setting))?;
                for model in &mut models {
                    let facts = file.apply(model).map_err(Error::at(setting))?;
                    contradicted.extend(facts.into_iter().map(|fact| (setting, fact)));
                }
                continue;
            }
            models
                .iter_mut()
                .try_for_each(|model| model.set(setting))
                .map_err(Error::at(format!("--model {setting}")))?;
            chosen.extend(Fact::named(name));
        }
        match contradicted.iter().find(|(_, fact)| !chosen.contains(fact)) {
            Some((file, fact)) => Err(Error::new(format!(
                "--model {file}: the measurements fit no reading of {0}; to assume one anyway, add --model {0}=default or another",
                fact.name()
            ))),
            None => Ok(models),
        }
    }

    /// The arguments that a command needs to assume the same.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let allowed = self.allow.names().map(|name| format!("--allow={name}"));
        let unroll = (self.unroll != Checker::UNROLL).then(|| format!("--unroll={}", self.unroll));
        let model = self.model.iter().map(|setting| format!("--model={setting}"));
        allowed.chain(model).chain(unroll).collect()
    }
}
