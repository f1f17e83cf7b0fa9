//! `rjcheck qualify`.

use std::path::Path;
use std::path::PathBuf;

use rjcheck_corpus::gate::Translator;
use rjcheck_corpus::qualify::Shapes;
use rjcheck_equivalence::Rule;

use super::Resources;
use super::interrupt::{Signals, save};
use super::progress::Progress;
use super::reports::Reports;
use crate::command::options::CheckArgs;
use crate::command::outcome::{Failure, Outcome, SUCCESS, print, status};
use crate::source::Source;

/// Does a translator get every shape of this form right?
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rjcheck qualify ds_2addr --translator build/tools/rj_dbt_translate"
)]
pub struct Qualify {
    /// A bundled rule, a mnemonic or a rule file
    form: String,
    /// The path of rj_dbt_translate, or a command with {input} and perhaps {output}
    #[arg(long, value_name = "CMD", required_unless_present = "emit")]
    translator: Option<String>,
    /// Only write the objects, into this folder
    #[arg(long, value_name = "DIR")]
    emit: Option<PathBuf>,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    reports: Reports,
    #[command(flatten)]
    checking: CheckArgs,
}

impl Qualify {
    fn shapes(&self) -> Result<Shapes, Failure> {
        match Shapes::named(&self.form) {
            Err(_) if Path::new(&self.form).is_file() => {
                let source = Source::read(self.form.as_ref())?;
                let shapes =
                    Rule::parse(&source.name, &source.text).and_then(|r| Shapes::of_rule(&r));
                shapes.map_err(|error| source.error(&error).into())
            }
            named => Ok(named?),
        }
    }

    fn emit(&self, shapes: &Shapes, folder: &Path) -> Outcome {
        let mut listed = Vec::new();
        for case in shapes.cases() {
            let (path, object) = (folder.join(case.name() + ".hsaco"), case.object()?);
            save(&path, object)?;
            match self.checking.json {
                true => listed.push((path, case.text().to_owned())),
                false => print(format_args!("{}  {}\n", path.display(), case.text()))?,
            }
        }
        if self.checking.json {
            print(crate::report::listings::emitted(&listed))?;
        }
        Ok(SUCCESS)
    }

    pub fn run(&self) -> Outcome {
        let shapes = self.shapes()?;
        if let Some(folder) = &self.emit {
            if self.translator.is_some() {
                super::note("note: --emit only writes the objects; the translator is not run");
            }
            return self.emit(&shapes, folder);
        }
        let command = self.translator.as_deref().unwrap_or_default();
        let translator = Translator::new(command, self.resources.limits(), &Signals)?;
        let checker = self.resources.checker(&self.checking)?;
        let standing = self.reports.of(self.checking.json, |path| {
            let _reaper = super::reaper()?;
            let mut progress = Progress::new("checked", shapes.cases().count());
            let done = move |record: &_| progress.record(record);
            let verdicts =
                shapes.qualify(&translator, &checker, self.resources.workers(), path, done);
            super::report_cache(&checker);
            verdicts
        });
        Ok(status(standing?))
    }
}
