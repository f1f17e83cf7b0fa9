//! From the validator's report to its stored form.

use rjcheck_equivalence::program::{Excerpt, ProgramOutcome, Remark, Tally};
use rjcheck_equivalence::{Counterexample, FindingKind, Shown};

use super::{Evidence, Finding, Kernels, Kind, Witness, Word};

impl From<FindingKind> for Kind {
    fn from(kind: FindingKind) -> Self {
        match kind {
            FindingKind::Value => Self::Value,
            FindingKind::Illegal => Self::Illegal,
            FindingKind::Hazard => Self::Hazard,
            FindingKind::Layout => Self::Layout,
        }
    }
}

impl From<&Counterexample> for Witness {
    fn from(example: &Counterexample) -> Self {
        let word = |shown: &Shown| Word {
            place: shown.place.clone(),
            bits: shown.bits,
            reading: shown.reading.clone(),
        };
        let [b0, a0] = [&example.b0, &example.a0].map(|result| result.as_ref().map(word));
        Self { given: example.given.iter().map(word).collect(), b0, a0 }
    }
}

impl Finding {
    /// A fault could hide in the rest, so this is a finding of its own: when it is new, it fails.
    pub fn partly_compared(kernel: &str) -> Self {
        let message = "not fully compared: the code that was not reached may hold more faults";
        Self { kernel: Some(kernel.to_owned()), ..Self::new(Kind::Undecided, message.to_owned()) }
    }

    pub fn of(kind: Kind, remark: &Remark) -> Self {
        let offset = |side: &Option<Excerpt>| side.as_ref().map(|excerpt| excerpt.offset);
        let listing = |side: &Option<Excerpt>| {
            let lines = side.iter().flat_map(|excerpt| &excerpt.listing);
            lines.map(|line| format!("{:#06x}  {}", line.offset, line.text)).collect()
        };
        Self {
            b0_offset: offset(&remark.b0),
            a0_offset: offset(&remark.a0),
            b0_listing: listing(&remark.b0),
            a0_listing: listing(&remark.a0),
            kernel: remark.kernel.clone(),
            rule: remark.rule().map(|rule| rule.name().to_owned()),
            fact: remark.fact.map(String::from),
            grids: remark.grids.clone(),
            counterexample: remark.counterexample.as_ref().map(Witness::from),
            local: remark.local,
            ..Self::new(kind, remark.message.clone())
        }
    }
}

pub(super) fn of(report: ProgramOutcome) -> Evidence {
    let [faults, warnings] = [&report.findings, &report.warnings]
        .map(|list| list.iter().map(|found| Finding::of(found.kind.into(), &found.remark)));
    let open = report.undecided.iter().map(|remark| Finding::of(Kind::Undecided, remark));
    let partial = report.partly_compared.iter().map(|name| Finding::partly_compared(name));
    let Tally { total, proved, refuted, undecided } = report.summary.kernels;
    Evidence {
        verdict: report.verdict,
        findings: faults.chain(open).chain(partial).collect(),
        warnings: warnings.collect(),
        assumptions: report.assumptions.into_iter().collect(),
        relaxations: report.relaxations.into_iter().map(String::from).collect(),
        rewrites: report.summary.rewrites as u64,
        partly_compared: report.partly_compared,
        kernels: Kernels { total, proved, refuted, undecided },
    }
}
