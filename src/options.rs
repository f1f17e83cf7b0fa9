//! The options that the checking commands share.

use crate::outcome::Failure;
use crate::probe;
use rjcheck_equivalence::{Allow, Budget, Options};
use rjcheck_semantics::model::{Fact, Model};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
pub struct ModelArgs {
    /// Take another reading of a disputed fact; `rjcheck model` lists them. Or load a model file of `rjcheck probe read`
    #[arg(long = "model", value_name = "NAME=VALUE|FILE", value_delimiter = ',')]
    settings: Vec<String>,
}

impl ModelArgs {
    pub fn model(&self) -> Result<Model, Failure> {
        self.applied_to(Model::default())
    }

    /// `model`, with the user's settings on top.
    pub fn applied_to(&self, mut model: Model) -> Result<Model, Failure> {
        let (mut chosen, mut contradicted) = (Vec::new(), Vec::new());
        for setting in &self.settings {
            let name = setting.split('=').next().unwrap_or_default().trim();
            let is_path = !setting.contains('=') && setting.contains(['.', '/']);
            if Fact::named(name).is_err() && (is_path || Path::new(setting).is_file()) {
                let facts = probe::apply_model_file(Path::new(setting), &mut model)?;
                contradicted.extend(facts.into_iter().map(|fact| (setting, fact)));
                continue;
            }
            model
                .set(setting)
                .map_err(|error| Failure::new(format!("--model {setting}: {error}")))?;
            chosen.extend(Fact::named(name));
        }
        match contradicted.iter().find(|(_, fact)| !chosen.contains(fact)) {
            Some((file, fact)) => Err(Failure::new(format!(
                "--model {file}: the measurements fit no reading of {0}; to assume one anyway, add --model {0}=default or another",
                fact.name()
            ))),
            None => Ok(model),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Checking")]
pub struct CheckArgs {
    /// Print one JSON object on standard output
    #[arg(long)]
    pub json: bool,
    /// Accept these differences: regrouping, nan-payload, signed-zero, no-nans, no-infs
    #[arg(long, value_name = "LIST")]
    allow: Vec<Allow>,
    #[command(flatten)]
    pub model: ModelArgs,
    /// z3's resource limit for each query, which gives the same verdict on any machine
    #[arg(long, value_name = "UNITS", default_value_t = Budget::default().resources, value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// Wall time for each query, as a backstop
    #[arg(long, value_name = "SECONDS", default_value_t = Budget::default().time.as_secs(), value_parser = clap::value_parser!(u64).range(1..))]
    solver_timeout: u64,
    /// Write each query sent to z3 into this folder
    #[arg(long, value_name = "DIR")]
    dump_smt: Option<PathBuf>,
}

impl CheckArgs {
    pub fn options(&self) -> Result<Options, Failure> {
        let mut options = Options::default();
        options.model = self.model.model()?;
        options.allow = self.allow.iter().fold(Allow::default(), |all, &more| all | more);
        options.budget =
            Budget { resources: self.budget, time: Duration::from_secs(self.solver_timeout) };
        if let Some(folder) = &self.dump_smt {
            std::fs::create_dir_all(folder).map_err(|error| {
                Failure::new(format!("--dump-smt {}: {error}", folder.display()))
            })?;
            options.dump_smt = Some(folder.clone());
        }
        Ok(options)
    }

    /// The arguments that another command needs to assume the same.
    pub fn repeat(&self) -> Vec<String> {
        let allowed =
            self.allow.iter().flat_map(|allow| allow.names()).map(|name| format!("--allow={name}"));
        allowed
            .chain(self.model.settings.iter().map(|setting| format!("--model={setting}")))
            .collect()
    }
}
