//! From the validator's report to its stored form.

use rjcheck_equivalence::FindingKind;
use rjcheck_equivalence::Rule;
use rjcheck_equivalence::program::{Excerpt, Remark, Report};

use super::{Evidence, Finding, Kind};
use crate::qualify::opcode_named;

/// The bundled rule for the first instruction of an excerpt that has one.
fn covering_rule(excerpt: &Excerpt) -> Option<String> {
    excerpt.listing.iter().find_map(|line| {
        let opcode = opcode_named(line.text.split(' ').next()?)?;
        Some(Rule::covering(opcode).next()?.name().to_owned())
    })
}

fn finding(kind: Kind, remark: Remark) -> Finding {
    let offset = |side: &Option<Excerpt>| side.as_ref().map(|excerpt| excerpt.offset);
    let listing = |side: &Option<Excerpt>| {
        let lines = side.iter().flat_map(|excerpt| &excerpt.listing);
        lines.map(|line| format!("{:#06x}  {}", line.offset, line.text)).collect()
    };
    Finding {
        kind,
        b0_offset: offset(&remark.b0),
        a0_offset: offset(&remark.a0),
        b0_listing: listing(&remark.b0),
        a0_listing: listing(&remark.a0),
        message: remark.message,
        kernel: remark.kernel,
        rule: remark.fact.and(remark.b0.as_ref()).and_then(covering_rule),
        fact: remark.fact.map(String::from),
        grids: remark.grids,
    }
}

pub(super) fn of(report: Report) -> Evidence {
    let kind = |kind| match kind {
        FindingKind::Value => Kind::Value,
        FindingKind::Illegal => Kind::Illegal,
        FindingKind::Hazard => Kind::Hazard,
        FindingKind::Layout => Kind::Layout,
    };
    let faults = report.findings.into_iter().map(|found| finding(kind(found.kind), found.remark));
    let open = report.undecided.into_iter().map(|remark| finding(Kind::Undecided, remark));
    Evidence {
        verdict: report.verdict,
        assumptions: report.assumptions.into_iter().collect(),
        relaxations: report.relaxations.into_iter().map(String::from).collect(),
        findings: faults.chain(open).collect(),
        rewrites: report.summary.rewrites as u64,
    }
}
