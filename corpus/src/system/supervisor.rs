//! How a program that handles signals learns what a signal would leave behind.

use std::fmt::Debug;
use std::io;
use std::path::Path;

use rustix::process::Pid;

/// Hears of unfinished files and running children. The library clears both away itself whenever it
/// returns or unwinds, so only a caller that ends the process on a signal needs more than `()`.
pub trait Supervisor: Debug + Sync {
    /// Runs a short step, such as making a file and noting it, that a signal must not split.
    fn uninterrupted(&self, step: Box<dyn FnOnce() -> io::Result<()> + '_>) -> io::Result<()> {
        step()
    }

    /// A file has been made that must not outlive the process, or it is gone again.
    fn note_file(&self, _path: &Path, _is_unfinished: bool) {}

    /// A translator's process group has started or ended.
    fn note_group(&self, _leader: Pid, _is_running: bool) {}
}

impl Supervisor for () {}

/// [`Supervisor::uninterrupted`], for a step with a result.
pub(super) fn uninterrupted<T>(
    supervisor: &dyn Supervisor,
    step: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let mut result = None;
    supervisor.uninterrupted(Box::new(|| step().map(|value| result = Some(value))))?;
    result.ok_or_else(|| io::Error::other("the supervisor skipped a step"))
}
