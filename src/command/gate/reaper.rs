//! Sees to it that no translator outlives the run, however the run ends.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rjcheck_corpus::gate::{kill, process_tree};
use rustix::process::{self as sys, Pid, WaitOptions};

/// Nothing in this process runs after a SIGKILL, so another one waits for its pipe to close. Each
/// line that it reads lists the process groups that are running.
const WATCHDOG: &str =
    r#"while read -r line; do running=$line; done; [ -z "$running" ] || kill -s KILL -- $running"#;

struct Watch {
    watchdog: Child,
    groups: BTreeSet<i32>,
    /// The watchdog, and the children that a shell leaves when it replaces itself with this program.
    spared: Vec<Pid>,
}

fn watch() -> MutexGuard<'static, Option<Watch>> {
    static WATCH: Mutex<Option<Watch>> = Mutex::new(None);
    WATCH.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes this process adopt what its children orphan, and kills those descendants when it is
/// dropped or the process is told to stop. Only for a program whose children are all translators.
pub struct Reaper(());

impl Reaper {
    pub fn install() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHDOG]).env_clear().process_group(0);
        let watchdog =
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let spared = process_tree(sys::getpid()).split_off(1);
        *watch() = Some(Watch { watchdog, groups: BTreeSet::new(), spared });
        sys::set_child_subreaper(Some(sys::getpid()))?;
        Ok(Self(()))
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        for pid in kill_descendants() {
            let _ = sys::waitpid(Some(pid), WaitOptions::empty());
        }
        // Waiting closes its pipe first.
        let _ = watch().take().map(|mut watch| watch.watchdog.wait());
    }
}

/// Tells the watchdog that a process group has started or ended.
pub(super) fn note_group(leader: Pid, is_running: bool) {
    let Some(Watch { watchdog, groups, .. }) = &mut *watch() else { return };
    let group = -leader.as_raw_nonzero().get();
    let _ = if is_running { groups.insert(group) } else { groups.remove(&group) };
    let line = groups.iter().map(i32::to_string).collect::<Vec<_>>().join(" ") + "\n";
    let _ = watchdog.stdin.as_mut().map(|pipe| pipe.write_all(line.as_bytes()));
}

/// Kills the descendants that are not spared, if a reaper is installed, and returns them.
pub(super) fn kill_descendants() -> Vec<Pid> {
    let Some(Watch { spared, .. }) = &*watch() else { return Vec::new() };
    let spared: Vec<_> = spared.iter().flat_map(|&pid| process_tree(pid)).collect();
    let mut left = process_tree(sys::getpid()).split_off(1);
    left.retain(|pid| !spared.contains(pid));
    kill(&left);
    left
}
