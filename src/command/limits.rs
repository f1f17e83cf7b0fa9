//! The time and memory that checking an object may take.

use super::outcome::{Failure, UNDECIDED};
use crate::Settings;
pub(super) use crate::settings::duration as seconds;
use rjcheck_corpus::gate::own_resident_bytes;
use std::num::NonZeroU32;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

pub const DEFAULT_TIME_LIMIT: &str = "600";
const POLL: Duration = Duration::from_millis(20);
/// The checker stops by itself at the time limit, and gets this long to say what it has found.
const GRACE: Duration = Duration::from_secs(2);

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    seconds(text.parse().unwrap_or_default())
}

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct LimitArgs {
    /// Past this time, the verdict is undecided
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_TIME_LIMIT, value_parser = parse_seconds)]
    time_limit: Duration,
    /// Past this much resident memory, the verdict is undecided
    #[arg(long, value_name = "MIB", default_value = "4096")]
    memory_limit_mib: NonZeroU32,
}

impl LimitArgs {
    fn bytes(&self) -> u64 {
        u64::from(self.memory_limit_mib.get()) << 20
    }

    pub fn applied_to(&self, settings: Settings) -> Settings {
        Settings {
            time_limit: self.time_limit,
            memory_limit_mib: self.memory_limit_mib,
            ..settings
        }
    }

    /// Does `work`. Should it pass a limit without stopping, tells `give_up` why and ends the process.
    pub fn enforce<T>(
        &self,
        work: impl FnOnce() -> T,
        give_up: impl FnOnce(&str) -> Result<(), Failure> + Send,
    ) -> T {
        let (start, (running, done)) = (Instant::now(), channel::<()>());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                loop {
                    let is_done = done.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout);
                    let reason = match own_resident_bytes() {
                        Some(bytes) if bytes > self.bytes() => "the memory limit was passed",
                        _ if is_done => return,
                        _ if start.elapsed() > self.time_limit.saturating_add(GRACE) => {
                            "the time limit has passed"
                        }
                        _ => continue,
                    };
                    let _ = give_up(reason);
                    std::process::exit(UNDECIDED.into());
                }
            });
            let result = work();
            drop(running);
            result
        })
    }
}
