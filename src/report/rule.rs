//! The report on a rule.

use super::text::block;
use super::{PairDetails, Report, RuleDetails, pair};
use rjcheck_equivalence::{Rule, ShapeCounts, Swept, Verdict};

impl RuleDetails {
    /// Before anything is known.
    pub(crate) fn of(rule: &Rule) -> RuleDetails {
        RuleDetails {
            name: rule.name().to_owned(),
            expected: rule.expected(),
            as_expected: false,
            shape: String::new(),
            pair: PairDetails::default(),
            shapes: None,
            pattern: None,
            covered: Vec::new(),
            exhaustive: false,
            sweep: None,
            disagreement: None,
        }
    }

    /// If it is `brief`, a rule with the verdict that it declares gets only its counts.
    pub(crate) fn describe(&self, report: &Report, brief: bool) -> String {
        let expectation = match self.as_expected {
            true if report.verdict == Verdict::Proved => String::new(),
            true => " (as it declares)".into(),
            false => format!(" (NOT as it declares: {})", self.expected),
        };
        let mut out = format!("{}{expectation}\n", report.heading());
        let counts = self.shapes.map(|ShapeCounts { proved, refuted, undecided, excluded, .. }| {
            format!("{proved} proved, {refuted} refuted, {undecided} undecided, {excluded} excluded by a precondition")
        });
        block(&mut out, "shapes", counts.iter().chain(&self.pattern));
        let sweep = |Swept { obligations, inputs, too_wide, .. }| {
            format!(
                "{obligations} new obligations proved again on all {inputs} inputs; {too_wide} have too many bits"
            )
        };
        block(
            &mut out,
            "sweep",
            self.sweep.filter(|it| !brief || *it != Swept::default()).map(sweep),
        );
        if !brief || !self.as_expected {
            let covered = self.covered.iter().filter(|_| report.verdict != Verdict::Refuted);
            let mut covered: Vec<_> =
                covered.map(|it| format!("{}: {}", it.name, it.values)).collect();
            if covered.len() > 1 && !self.exhaustive {
                covered
                    .push("with one operand varied at a time; --exhaustive combines them".into());
            }
            if !covered.is_empty() && self.shapes.is_some_and(|counts| counts.excluded > 0) {
                covered.push("all apart from what a `where` turns down".into());
            }
            block(&mut out, "covers", covered);
            let shows_shape = report.verdict != Verdict::Proved || counts.is_none();
            block(&mut out, "shape", shows_shape.then_some(&self.shape));
            out += &pair::describe(report, &self.pair);
        }
        out
    }
}
