//! A progress bar on standard error, if that is a terminal.

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use rjcheck_equivalence::Progress;

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(label: String) -> Bar {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% eta {eta}");
        Bar(ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(crate::report::one_line(&label)))
    }

    /// For work of unknown length: shows the time so far, once a second has passed.
    pub fn waiting(label: &'static str) -> Bar {
        let shown = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            if let seconds @ 1.. = state.elapsed().as_secs() {
                let _ = write!(out, "{label}: {seconds} s");
            }
        };
        let style =
            ProgressStyle::with_template("{shown}").map(|style| style.with_key("shown", shown));
        let bar = ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        if !bar.is_hidden() {
            bar.enable_steady_tick(std::time::Duration::from_millis(500));
        }
        Bar(bar)
    }
}

impl Progress for Bar {
    fn start(&self, total: u64) {
        self.0.reset();
        self.0.set_length(total);
    }

    fn advance(&self, done: u64) {
        self.0.inc(done);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
