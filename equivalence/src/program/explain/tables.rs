//! An address in the code that escapes is checked as a function, although it may name a table.
//!
//! Example: a function loads from a table in `.text`, and returns with its address still in s[4:5]. If
//! an entry happens to encode a form that A0 lacks, that is no fault of A0's.

use std::collections::BTreeSet;

use crate::program::check::Case;
use crate::program::launch::Envelope;
use crate::program::report::Log;
use crate::program::unit::symbol_at;

/// Turns into doubts the findings in each function that has no symbol, and that runs into what is no code.
pub fn doubt_findings(case: &Case, b0_envelope: &Envelope, log: &mut Log) {
    let graph = case.b0.graph;
    if graph.vgprs.is_some() || log.findings.is_empty() {
        return;
    }
    let strays = graph.ids().filter(|&id| graph[id].instruction.is_none());
    let roots = strays.map(|id| graph.frame(id).root);
    let unnamed =
        roots.filter(|&it| symbol_at(b0_envelope, graph[graph.roots[it]].address).is_none());
    let names: BTreeSet<_> = unnamed.filter_map(|root| case.names.get(root)).collect();
    let doubted = log
        .findings
        .extract_if(.., |it| it.remark.kernel.as_ref().is_some_and(|it| names.contains(it)));
    log.undecided.extend(doubted.map(|mut finding| {
        finding.remark.message += ", but these words may be data";
        finding.remark
    }));
}
