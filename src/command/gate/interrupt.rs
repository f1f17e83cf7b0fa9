//! What a program that is told to stop clears away first: its unfinished files and its children.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock};
use std::{fs, io, thread};

use rjcheck_corpus::gate::{self, Supervisor};
use rustix::process::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::reaper;

/// A signal takes this for writing, and never gives it back.
static ALIVE: RwLock<()> = RwLock::new(());
static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Supervises all that the command writes and runs. It listens for signals from its first step on.
#[derive(Debug)]
pub struct Signals;

impl Supervisor for Signals {
    /// After a signal, it never returns.
    fn uninterrupted(&self, step: Box<dyn FnOnce() -> io::Result<()> + '_>) -> io::Result<()> {
        static LISTENING: OnceLock<io::Result<()>> = OnceLock::new();
        LISTENING.get_or_init(listen).as_ref().map_err(io::Error::other)?;
        let _alive = ALIVE.read();
        step()
    }

    fn note_file(&self, path: &Path, is_unfinished: bool) {
        let mut files = unfinished();
        let _ = if is_unfinished { files.insert(path.to_owned()) } else { files.remove(path) };
    }

    fn note_group(&self, leader: Pid, is_running: bool) {
        reaper::note_group(leader, is_running);
    }
}

/// Writes a file whole, or leaves nothing of it.
pub fn save(path: &Path, bytes: impl AsRef<[u8]>) -> gate::Result<()> {
    gate::save(path, &Signals, bytes)
}

fn unfinished() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn listen() -> io::Result<()> {
    // A signal that the caller ignores, as `nohup` does, stays ignored.
    let ignored = ignored_signals().unwrap_or(0);
    let heard = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|n| ignored >> (n - 1) & 1 == 0);
    let mut signals = signal_hook::iterator::Signals::new(heard)?;
    let stop = move || {
        if let Some(signal) = signals.forever().next() {
            let _dying = ALIVE.write();
            // Translators have process groups of their own, which Ctrl-C does not reach.
            reaper::kill_descendants();
            unfinished().iter().for_each(|path| _ = fs::remove_file(path));
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    thread::Builder::new().spawn(stop).map(drop)
}

fn ignored_signals() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}
