//! Where the reports of a corpus or qualification run go.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use rjcheck_corpus::gate::{Error, Result, Scratch, Verdict, Verdicts, write_whole};

use super::interrupt::Signals;
use crate::command::outcome::note;
use crate::report::gate::{Run, html, json, junit, markdown, text};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct Reports {
    /// Write every object's verdict here, for `merge`, `compare` and `--baseline`
    #[arg(long, value_name = "FILE")]
    verdicts: Option<PathBuf>,
    /// Write JUnit XML with one test case for each object
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write Markdown for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write one self-contained HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

type Format = fn(&Run, &mut dyn Write) -> io::Result<()>;

impl Reports {
    /// Removes the verdicts file of an earlier run, if there is one.
    pub fn discard_verdicts(&self, baseline: Option<&Path>) -> Result<()> {
        let Some(path) = self.verdicts.as_ref().filter(|path| path.is_file()) else {
            return Ok(());
        };
        let file = path.canonicalize().map_err(Error::at(path))?;
        if baseline.and_then(|baseline| baseline.canonicalize().ok()).as_ref() == Some(&file) {
            return Err(Error::at(path)(
                "is the baseline, which one shard's verdicts cannot replace",
            ));
        }
        std::fs::remove_file(file).map_err(Error::at(path))
    }

    /// Has `produce` write a verdicts file, reports on it, and says how the gate ends.
    pub fn of(
        &self,
        json: bool,
        produce: impl FnOnce(&Path) -> Result<Verdicts>,
    ) -> Result<Verdict> {
        let scratch = Scratch::new(".jsonl", &Signals).map_err(Error::at(&std::env::temp_dir()))?;
        let verdicts = produce(self.verdicts.as_deref().unwrap_or(scratch.path()))?;
        if let Some(path) = self.verdicts.as_ref().filter(|&path| path != verdicts.path()) {
            let (kept, written) = (path.display(), verdicts.path().display());
            note(format_args!(
                "note: the baseline {kept} is kept; this run's verdicts are in {written}"
            ));
        }
        let run = Run::new(verdicts);
        let files: [(_, Format); 3] = [
            (&self.junit, junit::write),
            (&self.markdown, markdown::write),
            (&self.html, html::write),
        ];
        let mut out = BufWriter::new(io::stdout().lock());
        let print = if json { json::write } else { text::write };
        let printed = print(&run, &mut out).and_then(|()| out.flush());
        for (path, format) in files {
            path.iter()
                .try_for_each(|path| write_whole(path, &Signals, |out| format(&run, out)))?;
        }
        match printed {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::new(format!("standard output: {error}")))
            }
            _ => Ok(run.standing()),
        }
    }
}
