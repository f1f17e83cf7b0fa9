//! The answer to a question, and the forms in which it is shown.

pub(crate) mod causes;
mod details;
#[cfg(feature = "command")]
pub(crate) mod gate;
pub(crate) mod json;
pub(crate) mod listings;
mod measured;
pub(crate) mod model;
mod object;
mod pair;
mod rule;
pub(crate) mod scan;
pub(crate) mod terminal;
pub(crate) mod text;

pub use details::{
    Details, Flagged, ObjectDetails, ObjectHeader, PairDetails, RuleDetails, ScanDetails,
    ScannedObject, Unread,
};
pub(crate) use pair::Context;
pub(crate) use terminal::one_line;

use crate::{Counterexample, FindingKind, ReasonKind, Stepping, Verdict};
use rjcheck_equivalence::Grid;
use rjcheck_equivalence::program::Excerpt;
use rjcheck_semantics::model::{Fact, Model};
use serde::Serialize;
use std::fmt;

/// The answer to a question. It displays as the command prints it, and serialises to the command's
/// `--json`.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Report {
    pub verdict: Verdict,
    /// What is wrong. It is empty unless the verdict is refuted.
    pub findings: Vec<Finding>,
    /// What was neither proved nor refuted, and why.
    pub reasons: Vec<Reason>,
    /// What is worth knowing, but never changes the verdict, such as a hazard that B0 has too.
    pub warnings: Vec<Finding>,
    /// The facts of the model that the verdict rests on.
    pub assumptions: Vec<Assumption>,
    /// The differences that were allowed.
    pub relaxations: Vec<&'static str>,
    pub details: Details,
    /// What was checked, as the heading names it.
    subject: String,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    pub kind: FindingKind,
    pub message: String,
    /// The fact of the model that is broken, or for which the B0 code needed rewriting.
    pub fact: Option<&'static str>,
    /// The rule that covers the B0 form.
    pub rule: Option<String>,
    #[serde(flatten)]
    pub site: Site,
    /// An entry state on which the emulator shows it.
    pub counterexample: Option<Counterexample>,
    /// The counterexample starts at the site. It agrees with all that is known there, but was not
    /// reached from the kernel's entry.
    pub local: bool,
    /// The VGPRs that differ on the counterexample.
    pub grids: Vec<Grid>,
    /// A shell command that replays the counterexample.
    pub reproduce: Option<String>,
    /// The instruction that a scan found.
    #[serde(flatten)]
    pub flagged: Option<Flagged>,
}

/// Why something was neither proved nor refuted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reason {
    pub kind: ReasonKind,
    pub message: String,
    #[serde(flatten)]
    pub site: Site,
}

/// A place in a code object, as far as it is known. Pairs and rules have none.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Site {
    pub object: Option<String>,
    pub kernel: Option<String>,
    pub b0: Option<Excerpt>,
    pub a0: Option<Excerpt>,
}

/// A reading of a fact of the model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assumption {
    /// As `rjcheck model` lists it, with `=VALUE` unless it is the default reading.
    pub name: String,
    pub statement: &'static str,
    /// The steppings on which a model file says that it was measured.
    pub measured_on: Vec<Stepping>,
}

impl Assumption {
    fn of(model: &Model, fact: Fact) -> Assumption {
        let measured_on = model.measured_on(fact).collect();
        Assumption { name: model.label(fact), statement: model.statement(fact), measured_on }
    }

    /// A scan may meet objects of two models, so a label need not be one of `model`'s.
    fn labelled(model: &Model, label: &str) -> Assumption {
        let known = Fact::all().find(|&fact| model.label(fact) == label);
        known.map(|fact| Assumption::of(model, fact)).unwrap_or_else(|| Assumption {
            name: label.to_owned(),
            statement: "",
            measured_on: Vec::new(),
        })
    }
}

impl Finding {
    fn new(kind: FindingKind, message: String, fact: Option<&'static str>) -> Finding {
        let (rule, site, counterexample, local, grids, reproduce, flagged) = Default::default();
        Finding {
            kind,
            message,
            fact,
            rule,
            site,
            counterexample,
            local,
            grids,
            reproduce,
            flagged,
        }
    }
}

impl Reason {
    pub(crate) fn new(kind: ReasonKind, message: impl Into<String>) -> Reason {
        Reason { kind, message: message.into(), site: Site::default() }
    }
}

impl Report {
    fn new(subject: &str, verdict: Verdict, details: Details) -> Report {
        let (findings, reasons, warnings, assumptions, relaxations) = Default::default();
        let subject = subject.to_owned();
        Report { verdict, findings, reasons, warnings, assumptions, relaxations, details, subject }
    }

    /// The report of a check that did not run to its end.
    pub(crate) fn cut_off(subject: &str, kind: ReasonKind, message: &str) -> Report {
        let reasons = vec![Reason::new(kind, message)];
        Report { reasons, ..Report::new(subject, Verdict::Undecided, Details::CutOff) }
    }

    /// For a binding that must not let a panic out.
    #[doc(hidden)]
    pub fn of_panic(panic: &(dyn std::any::Any + Send)) -> Report {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Report::cut_off("the check", ReasonKind::Internal, &format!("internal error: {cause}"))
    }

    /// What `--json` prints.
    pub fn to_json(&self) -> String {
        json::document(self)
    }

    fn heading(&self) -> String {
        format!("{} {}", text::verdict(self.verdict), one_line(&self.subject))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match &self.details {
            Details::Pair(details) => self.heading() + "\n" + &pair::describe(self, details),
            Details::Rule(details) => details.describe(self, false),
            Details::Object(details) => details.describe(self, false),
            Details::Scan(details) => scan::describe(details),
            Details::CutOff => {
                let mut out = self.heading() + "\n";
                text::block(&mut out, "undecided", self.reasons.iter().map(|it| &it.message));
                out
            }
        };
        f.write_str(&terminal::visible(&text))
    }
}
