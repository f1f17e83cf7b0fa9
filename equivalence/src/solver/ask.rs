//! Puts a query to z3.

use super::query::{Query, Step};
use crate::Options;
use rjcheck_semantics::cancel;
use rjcheck_semantics::word::Op;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use z3::{Config, Params, SatResult, Solver, Tactic, ast::BV};

/// A first try gets this share of the budget.
const BRIEF_SHARE: u32 = 12;
const CANCEL_POLL: Duration = Duration::from_millis(20);

/// How much z3 may spend on one query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// z3's resource limit, which gives the same answer on any machine.
    pub resources: u32,
    /// A backstop, for work that z3 does not count.
    pub time: Duration,
}

impl Default for Budget {
    fn default() -> Budget {
        Budget { resources: 200_000_000, time: Duration::from_secs(120) }
    }
}

/// A budget, with the bounds that the whole job has.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub budget: Budget,
    /// In bytes, for all of z3's work in this process.
    pub memory: u64,
}

impl Default for Bounds {
    fn default() -> Bounds {
        Bounds::of(&Options::default())
    }
}

impl Bounds {
    pub fn of(options: &Options) -> Bounds {
        Bounds { budget: options.budget, memory: options.memory_limit }
    }

    /// A share of the resources, for a first try.
    pub fn brief(mut self) -> Bounds {
        self.budget.resources = self.budget.resources.div_ceil(BRIEF_SHARE);
        self
    }

    /// The limit that z3 met, if it gave up after `spent` with this `reason`.
    pub fn limit(self, spent: Duration, reason: &str) -> String {
        let Budget { resources, time } = self.budget;
        if reason.contains("memory") {
            format!("z3 ran out of its memory limit of {} MiB", self.memory >> 20)
        } else if spent >= time {
            "z3 ran out of its time (--solver-timeout, or the time limit of the job)".into()
        } else {
            format!("z3 ran out of its budget of {resources} units (--budget)")
        }
    }

    pub fn until(mut self, deadline: Option<Instant>) -> Bounds {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        self.budget.time = self.budget.time.min(left.unwrap_or(Duration::MAX));
        self
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Impossible,
    /// The inputs, in order.
    Possible(Vec<u32>),
    Unknown(String),
}

/// Does `work` in this thread's z3 context, and interrupts z3 if the thread's flag is raised.
fn interruptible<R>(work: impl FnOnce() -> R) -> R {
    let Some(flag) = cancel::Flag::current() else { return work() };
    let (context, (running, done)) = (z3::Context::thread_local(), channel::<()>());
    let handle = context.handle();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while done.recv_timeout(CANCEL_POLL) == Err(RecvTimeoutError::Timeout) {
                if flag.is_raised() {
                    handle.interrupt();
                }
            }
        });
        let _running = running;
        work()
    })
}

/// How z3 goes about a query.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// As it does by default, rewriting words before it turns them into gates.
    Words,
    /// Straight to gates, which it then shares. That is several times as fast on two float adders, and
    /// slower on multipliers.
    Gates,
}

impl Method {
    fn solver(self) -> Solver {
        if self == Method::Words {
            return Solver::new_for_logic("QF_BV").unwrap_or_default();
        }
        let steps = ["solve-eqs", "bit-blast", "aig", "sat"].map(Tactic::new);
        steps.iter().fold(Tactic::new("simplify"), |all, step| all.and_then(step)).solver()
    }
}

/// z3, holding one query.
struct Loaded {
    solver: Solver,
    inputs: Vec<BV>,
    bounds: Bounds,
}

impl Loaded {
    /// Each has a context of its own, so that no answer depends on earlier queries.
    fn with<R: Send + Sync>(
        query: &Query,
        method: Method,
        bounds @ Bounds { budget, memory }: Bounds,
        work: impl FnOnce(&Loaded) -> R + Send + Sync,
    ) -> R {
        let result = z3::with_z3_config(&Config::new(), || {
            let solver = method.solver();
            let mut params = Params::new();
            params.set_u32("rlimit", budget.resources.max(1));
            params.set_u32("timeout", budget.time.as_millis().clamp(1, u32::MAX.into()) as u32);
            params.set_u32("max_memory", (memory >> 20).clamp(1, u32::MAX.into()) as u32);
            // z3 would take Ctrl-C for itself, give up this one query, and let the run go on.
            params.set_bool("ctrl_c", false);
            solver.set_params(&params);
            solver.from_string(query.to_smt());
            let inputs = query.inputs().map(|id| BV::new_const(format!("x{id}"), 32)).collect();
            interruptible(|| work(&Loaded { solver, inputs, bounds }))
        });
        // An interrupted z3 says "unknown", which must not be remembered as the answer.
        cancel::checkpoint();
        result
    }

    fn check(&self) -> Answer {
        let start = Instant::now();
        match self.solver.check() {
            SatResult::Unsat => Answer::Impossible,
            SatResult::Unknown => {
                let reason = self.solver.get_reason_unknown().unwrap_or_default();
                Answer::Unknown(self.bounds.limit(start.elapsed(), &reason))
            }
            SatResult::Sat => {
                let model = self.solver.get_model();
                let value = |input| model.as_ref()?.eval::<BV>(input, true)?.as_u64();
                Answer::Possible(
                    self.inputs.iter().map(|input| value(input).unwrap_or(0) as u32).collect(),
                )
            }
        }
    }

    fn bound(&self, input: usize, most: u32) {
        self.solver.assert(self.inputs[input].bvule(BV::from_u64(most.into(), 32)));
    }

    fn check_within(&self, input: usize, most: u32) -> Answer {
        self.solver.push();
        self.bound(input, most);
        let answer = self.check();
        self.solver.pop(1);
        answer
    }
}

impl Query {
    pub fn ask_z3(&self, method: Method, bounds: Bounds) -> Answer {
        Loaded::with(self, method, bounds, Loaded::check)
    }

    /// The method that is likelier to answer soon.
    pub(super) fn quickest_method(&self) -> Method {
        let normalizes =
            self.steps.iter().any(|step| matches!(step, Step::Op(Op::LeadingZeros, ..)));
        let multiplies = self.count(Op::Mul) + self.count(Op::MulHi) > 0;
        if normalizes && !multiplies { Method::Gates } else { Method::Words }
    }

    /// From any `inputs` that satisfy the query to the first that do, in dictionary order. Which
    /// model z3 gives depends on its version; this does not. It is `None` if the budget runs out.
    pub fn least(&self, mut inputs: Vec<u32>, bounds: Bounds) -> Option<Vec<u32>> {
        let start = Instant::now();
        Loaded::with(self, Method::Words, bounds, |session| {
            for index in 0..inputs.len() {
                let (mut least, mut turn) = (0, 0);
                while least < inputs[index] {
                    // Most inputs can be 0, and most of the others have one possible value.
                    let most = match turn {
                        0 => 0,
                        1 => inputs[index] - 1,
                        _ => least + (inputs[index] - least) / 2,
                    };
                    turn += 1;
                    let mut guess = inputs.clone();
                    guess[index] = most;
                    if self.holds(&guess) {
                        inputs = guess;
                        continue;
                    } else if start.elapsed() > bounds.budget.time {
                        return None;
                    }
                    match session.check_within(index, most) {
                        Answer::Impossible => least = most + 1,
                        Answer::Possible(found) if found[index] <= most && self.holds(&found) => {
                            inputs = found
                        }
                        _ => return None,
                    }
                }
                session.bound(index, inputs[index]);
            }
            Some(inputs)
        })
    }
}
