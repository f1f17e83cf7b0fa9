//! The threads that parallel work runs on. Rayon's global pool is the host program's, and is left alone.

use rayon::{ThreadPool, ThreadPoolBuilder};
use rjcheck_semantics::cancel::Flag;
use std::sync::LazyLock;

/// The prover recurses over terms.
const STACK_BYTES: usize = 64 << 20;

/// A pool whose work stops when `flag` is raised. With 0 `threads`, it has one for each core.
pub fn pool(threads: usize, flag: Flag) -> std::io::Result<ThreadPool> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .thread_name(|number| format!("rjcheck-{number}"))
        .start_handler(move |_| flag.obey())
        .build()
        .map_err(std::io::Error::other)
}

/// Every use of rayon goes through here. It runs in the caller's pool, such as a session's, and for
/// a caller that is in none, in one that this crate keeps.
pub(crate) fn pooled<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static SPARE: LazyLock<ThreadPool> =
        LazyLock::new(|| pool(0, Flag::default()).expect("the system has room for threads"));
    if rayon::current_thread_index().is_some() { work() } else { SPARE.install(work) }
}
