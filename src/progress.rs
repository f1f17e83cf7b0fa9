//! A progress bar on standard error, if that is a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use rjcheck_equivalence::Progress;

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(label: String) -> Bar {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% eta {eta}");
        Bar(ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(crate::terminal::one_line(&label)))
    }
}

impl Progress for Bar {
    fn start(&self, total: u64) {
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
