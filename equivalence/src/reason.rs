//! Why a check ends without a verdict.

/// What kept a check from a proof, and so what may help.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReasonKind {
    /// z3 gave no answer within its budget. A larger one may help.
    Solver,
    /// The check met a limit on time, memory, paths or turns of a loop.
    Limit,
    /// An instruction has no semantics, or the model leaves its result open.
    Unmodelled,
    /// The solver's counterexample leans on a value that it cannot see into, and does not replay.
    Opaque,
    /// Only some states, shapes or numbers were checked.
    Sampled,
    /// The code does something that the checker does not follow.
    #[default]
    Unaccounted,
    /// An input that may hold gfx1250 code was not read.
    Unread,
    /// The check was cancelled.
    Cancelled,
    /// rjcheck's own checks disagree, which is a fault in it.
    Internal,
}
