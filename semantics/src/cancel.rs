//! Stops work that is no longer wanted.
//!
//! A thread obeys at most one [`Flag`]. Long loops call [`checkpoint`], which unwinds the stack once
//! that flag is raised. So cancelled work never returns: it cannot leave half a result that passes
//! for a whole one, in a report or in a cache.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

thread_local! {
    static OBEYED: OnceCell<Flag> = const { OnceCell::new() };
}

#[derive(Clone, Debug, Default)]
pub struct Flag(Arc<AtomicBool>);

#[derive(Clone, Copy, Debug)]
pub struct Cancelled;

impl Flag {
    /// The flag that this thread obeys.
    pub fn current() -> Option<Flag> {
        OBEYED.with(|flag| flag.get().cloned())
    }

    /// Makes this thread obey the flag for the rest of its life.
    pub fn obey(&self) {
        OBEYED.with(|flag| _ = flag.set(self.clone()));
    }

    /// Where a panic aborts the process, nothing can be cancelled.
    pub fn set(&self, is_raised: bool) {
        self.0.store(is_raised && cfg!(panic = "unwind"), Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }
}

#[inline]
pub fn checkpoint() {
    if OBEYED.with(|flag| flag.get().is_some_and(Flag::is_raised)) {
        // Unlike a panic, this prints nothing.
        resume_unwind(Box::new(Cancelled));
    }
}

/// Does `work`, up to the checkpoint that stops it. A real panic goes on.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Cancelled> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.is::<Cancelled>() {
        true => Cancelled,
        false => resume_unwind(payload),
    })
}
