//! Running a child under a time and a memory limit, and leaving none of its processes behind.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::io::retry_on_intr;
use rustix::process::{self as sys, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::container::MAX_FILE_BYTES;

const POLL: Duration = Duration::from_millis(10);

/// What one translation may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    /// Resident bytes over the whole process tree, and the most that it may print. An
    /// address-space limit would stop a sanitizer build, and would look like any other crash.
    pub memory: u64,
}

pub(super) enum End {
    Exited(ExitStatus),
    Time,
    Memory,
    Flood,
}

/// Runs `command`, which writes to `files`, until it exits or passes a limit.
pub(super) fn run(command: &mut Command, limits: Limits, files: &[&File]) -> io::Result<End> {
    let mut child = command.process_group(0).spawn()?;
    let (pid, start) = (Pid::from_child(&child), Instant::now());
    let passed = || {
        let written = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len());
        if tree(pid).into_iter().filter_map(resident_bytes).sum::<u64>() > limits.memory {
            Some(End::Memory)
        } else if written.sum::<u64>() > limits.memory.min(MAX_FILE_BYTES) {
            Some(End::Flood)
        } else {
            (start.elapsed() >= limits.time).then_some(End::Time)
        }
    };
    let stopped = thread::scope(|scope| {
        let (running, exit) = mpsc::channel::<()>();
        scope.spawn(move || {
            // The child stays a zombie, so that its id is still its own when the group is killed.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = retry_on_intr(|| sys::waitid(WaitId::Pid(pid), options));
            drop(running);
        });
        let mut stopped = None;
        while stopped.is_none() && exit.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            stopped = passed();
        }
        if stopped.is_some() {
            kill(&tree(pid));
        }
        let _ = sys::kill_process_group(pid, Signal::KILL);
        stopped
    });
    let status = child.wait()?;
    while retry_on_intr(|| sys::waitpgid(pid, WaitOptions::empty())).is_ok() {}
    Ok(stopped.unwrap_or(End::Exited(status)))
}

/// A process and its descendants.
fn tree(root: Pid) -> Vec<Pid> {
    let mut found = vec![root];
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        let threads = fs::read_dir(format!("/proc/{}/task", pid.as_raw_nonzero()));
        for thread in threads.into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            found.extend(children.split(' ').filter_map(|id| Pid::from_raw(id.parse().ok()?)));
        }
        next += 1;
    }
    found
}

fn resident_bytes(pid: Pid) -> Option<u64> {
    let sizes = fs::read_to_string(format!("/proc/{}/statm", pid.as_raw_nonzero())).ok()?;
    Some(sizes.split(' ').nth(1)?.parse::<u64>().ok()? * rustix::param::page_size() as u64)
}

fn kill(processes: &[Pid]) {
    for &pid in processes {
        let _ = sys::kill_process(pid, Signal::KILL);
    }
}

/// Makes this process adopt what its children orphan, and kills those descendants when it is
/// dropped or the process is told to stop. Only for a program whose children are all translators.
pub struct Reaper {
    /// Children from before, as a shell leaves them when it replaces itself with this program.
    inherited: Vec<Pid>,
}

impl Reaper {
    pub fn install() -> io::Result<Self> {
        let inherited = tree(sys::getpid());
        sys::set_child_subreaper(Some(sys::getpid()))?;
        // Translators have process groups of their own, which a terminal's Ctrl-C does not reach.
        // A signal that the caller ignores, as `nohup` does, stays ignored.
        let ignored = ignored_signals().unwrap_or(0);
        let heard = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|n| ignored >> (n - 1) & 1 == 0);
        let mut signals = signal_hook::iterator::Signals::new(heard)?;
        let spared = inherited.clone();
        thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                kill(&descendants(&spared));
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
        Ok(Self { inherited })
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        let left = descendants(&self.inherited);
        kill(&left);
        for pid in left {
            let _ = sys::waitpid(Some(pid), WaitOptions::empty());
        }
    }
}

/// The descendants of this process, without `spared` and theirs.
fn descendants(spared: &[Pid]) -> Vec<Pid> {
    let own = sys::getpid();
    let spared: Vec<_> = spared.iter().filter(|&&pid| pid != own).flat_map(|&p| tree(p)).collect();
    tree(own).into_iter().filter(|pid| *pid != own && !spared.contains(pid)).collect()
}

fn ignored_signals() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}
