//! Running a child under a time and a memory limit, and leaving none of its processes behind.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::io::retry_on_intr;
use rustix::process::{self as sys, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use super::files::MAX_FILE_BYTES;
use super::supervisor::{Supervisor, uninterrupted};

const POLL: Duration = Duration::from_millis(10);

/// What one translation may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    /// Resident bytes over the whole process tree, and the most that it may print. An
    /// address-space limit would stop a sanitizer build, and would look like any other crash.
    pub memory: u64,
}

impl Limits {
    pub(crate) fn output(self) -> u64 {
        self.memory.min(MAX_FILE_BYTES)
    }
}

pub(crate) enum End {
    Exited(ExitStatus),
    Time,
    Memory,
    Flood,
}

/// Runs `command`, which writes to `files`, until it exits or passes a limit.
pub(crate) fn run(
    command: &mut Command,
    limits: Limits,
    files: &[&File],
    supervisor: &dyn Supervisor,
) -> io::Result<End> {
    let mut child = uninterrupted(supervisor, || command.process_group(0).spawn())?;
    let (pid, start) = (Pid::from_child(&child), Instant::now());
    supervisor.note_group(pid, true);
    let passed = || {
        let written = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len());
        if process_tree(pid).into_iter().filter_map(resident_bytes).sum::<u64>() > limits.memory {
            Some(End::Memory)
        } else if written.sum::<u64>() > limits.output() {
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
            kill(&process_tree(pid));
        }
        let _ = sys::kill_process_group(pid, Signal::KILL);
        stopped
    });
    supervisor.note_group(pid, false);
    let status = child.wait()?;
    while retry_on_intr(|| sys::waitpgid(pid, WaitOptions::empty())).is_ok() {}
    Ok(stopped.unwrap_or(End::Exited(status)))
}

/// A process and its descendants.
pub fn process_tree(root: Pid) -> Vec<Pid> {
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

/// The memory that this process holds, in bytes.
#[doc(hidden)]
pub fn own_resident_bytes() -> Option<u64> {
    resident_bytes(sys::getpid())
}

fn resident_bytes(pid: Pid) -> Option<u64> {
    let sizes = fs::read_to_string(format!("/proc/{}/statm", pid.as_raw_nonzero())).ok()?;
    Some(sizes.split(' ').nth(1)?.parse::<u64>().ok()? * rustix::param::page_size() as u64)
}

pub fn kill(processes: &[Pid]) {
    for &pid in processes {
        let _ = sys::kill_process(pid, Signal::KILL);
    }
}
