//! The threads and the proofs that questions share.

use crate::{Error, ReasonKind, Report, Result, Settings, Target};
use rayon::ThreadPool;
use rjcheck_equivalence::program::Validator;
use rjcheck_equivalence::{Checker, Options, threads};
use rjcheck_semantics::cancel::{self, Cancelled, Flag};
use rjcheck_semantics::model::Model;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

/// Answers questions. It owns its threads, and remembers each proof until it is dropped, so keep one
/// for many questions. Threads can share it.
pub struct Session {
    pub(crate) settings: Settings,
    pub(crate) checker: Checker,
    plain: ForTarget,
    /// A `gfx1250-strict` object is held to the hardware's rules alone.
    strict: ForTarget,
    pool: ThreadPool,
    /// Raised from a cancellation until the last question that it stops has ended.
    flag: Flag,
    running: Mutex<usize>,
    idle: Condvar,
}

struct ForTarget {
    options: Options,
    validator: OnceLock<Validator>,
}

/// Counts a question as running, until it ends in any way.
struct Running<'a>(&'a Session);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let mut running = self.0.running();
        *running -= 1;
        if *running == 0 {
            self.0.flag.set(false);
            self.0.idle.notify_all();
        }
    }
}

impl Session {
    pub fn new(settings: Settings) -> Result<Session> {
        let (options, strict_model) = settings.options()?;
        let mut strict = options.clone();
        strict.model = strict_model;
        let [plain, strict] =
            [options, strict].map(|options| ForTarget { options, validator: OnceLock::new() });
        let flag = Flag::default();
        let pool = threads::pool(settings.threads, flag.clone());
        Ok(Session {
            checker: Checker::new(plain.options.clone()).unrolling(settings.unroll),
            pool: pool.map_err(Error::at("cannot start threads"))?,
            settings,
            plain,
            strict,
            flag,
            running: Mutex::new(0),
            idle: Condvar::new(),
        })
    }

    /// Stops every question that is running now, on whichever thread it was asked. A check is then
    /// undecided, and a run is an error. Later questions are answered as usual, and the proofs stay.
    pub fn cancel(&self) {
        let running = self.running();
        self.flag.set(*running > 0);
    }

    fn running(&self) -> MutexGuard<'_, usize> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn for_target(&self, target: &Target) -> &ForTarget {
        if *target == Target::Gfx1250Strict { &self.strict } else { &self.plain }
    }

    pub(crate) fn model(&self, target: &Target) -> &Model {
        &self.for_target(target).options.model
    }

    pub(crate) fn validator(&self, target: &Target) -> &Validator {
        let ForTarget { options, validator } = self.for_target(target);
        validator.get_or_init(|| Validator::new(options.clone()))
    }

    /// Does `work` on the session's threads.
    pub(crate) fn work<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, Cancelled> {
        let _running = {
            let waited = self.idle.wait_while(self.running(), |_| self.flag.is_raised());
            *waited.unwrap_or_else(PoisonError::into_inner) += 1;
            Running(self)
        };
        cancel::catch(|| self.pool.install(work))
    }

    /// As `work`, for a check of `subject`.
    pub(crate) fn check(
        &self,
        subject: &str,
        check: impl FnOnce() -> Result<Report> + Send,
    ) -> Result<Report> {
        self.work(check).unwrap_or_else(|Cancelled| {
            Ok(Report::cut_off(subject, ReasonKind::Cancelled, "the check was cancelled"))
        })
    }
}
