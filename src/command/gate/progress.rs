//! Progress on standard error: a bar with an ETA on a terminal, and plain lines in a log.

use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use rjcheck_corpus::gate::Record;

const LINE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: Option<ProgressBar>,
    verb: &'static str,
    total: usize,
    done: usize,
    failing: usize,
    last_line: Instant,
}

impl Progress {
    pub fn new(verb: &'static str, total: usize) -> Self {
        let bar = stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} ETA {eta}");
            let bar = ProgressBar::new(total as u64).with_style(style.expect("a valid template"));
            bar.enable_steady_tick(Duration::from_millis(200));
            bar.with_message(format!("{verb} 0/{total}"))
        });
        Self { bar, verb, total, done: 0, failing: 0, last_line: Instant::now() }
    }

    pub fn record(&mut self, record: &Record) {
        self.advance(record.passes());
    }

    pub fn advance(&mut self, passes: bool) {
        self.done += 1;
        self.failing += usize::from(!passes);
        let line = format!("{} {}/{}, {} failing", self.verb, self.done, self.total, self.failing);
        if let Some(bar) = &self.bar {
            bar.set_message(line);
            bar.inc(1);
        } else if self.done == self.total || self.last_line.elapsed() >= LINE_INTERVAL {
            super::note(line);
            self.last_line = Instant::now();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
