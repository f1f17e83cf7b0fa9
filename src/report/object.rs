//! The report on a pair of code objects.

use super::causes::{self, Causes, Example, Section};
use super::text::block;
use super::{Assumption, Details, Finding, ObjectDetails, Reason, Report, Site, measured};
use rjcheck_corpus::gate::{self, Kind};
use rjcheck_corpus::names;
use rjcheck_corpus::validation::Validation;
use rjcheck_equivalence::program::{self, Remark};
use rjcheck_semantics::model::Model;

fn site(remark: &Remark) -> Site {
    let Remark { object, kernel, b0, a0, .. } = remark;
    Site { object: object.clone(), kernel: kernel.clone(), b0: b0.clone(), a0: a0.clone() }
}

fn finding(program::Finding { kind, remark, .. }: &program::Finding) -> Finding {
    Finding {
        rule: gate::Finding::of((*kind).into(), remark).rule,
        site: site(remark),
        counterexample: remark.counterexample.clone(),
        local: remark.local,
        grids: remark.grids.clone(),
        ..Finding::new(*kind, remark.message.clone(), remark.fact)
    }
}

impl Report {
    pub(crate) fn of_objects(subject: &str, validation: Validation, model: &Model) -> Report {
        let Validation { report: outcome, objects, .. } = validation;
        let [findings, warnings] =
            [&outcome.findings, &outcome.warnings].map(|list| list.iter().map(finding).collect());
        let reason = |it: &Remark| Reason { site: site(it), ..Reason::new(it.reason, &it.message) };
        let reasons = outcome.undecided.iter().map(reason).collect();
        let failing = outcome.findings.into_iter().map(|it| (it.kind.into(), it.remark));
        let failing = failing.chain(outcome.undecided.into_iter().map(|it| (Kind::Undecided, it)));
        let harmless = outcome.warnings.into_iter().map(|it| (it.kind.into(), it.remark));
        let remarks = failing
            .map(|(kind, it)| (Section::Failing, kind, it))
            .chain(harmless.map(|(kind, it)| (Section::of_warning(kind), kind, it)))
            .collect();
        let (summary, partly_compared) = (outcome.summary, outcome.partly_compared);
        let details = ObjectDetails { objects, summary, partly_compared, remarks };
        let assumptions = outcome.assumptions.iter().map(|it| Assumption::labelled(model, it));
        Report {
            findings,
            reasons,
            warnings,
            assumptions: assumptions.collect(),
            relaxations: outcome.relaxations,
            ..Report::new(subject, outcome.verdict, Details::Object(details))
        }
    }
}

impl ObjectDetails {
    /// Shows one finding of each cause, or `all` of them.
    pub(crate) fn describe(&self, report: &Report, all: bool) -> String {
        let (mut text, mut causes) = (report.heading() + "\n", Causes::default());
        let out = &mut text;
        for &(section, kind, ref remark) in &self.remarks {
            let object = remark.object.clone().unwrap_or_default();
            let finding = gate::Finding::of(kind, remark);
            if all {
                out.push('\n');
                let label = if section.is_warning() { "warning".into() } else { kind.to_string() };
                Example { object, finding, id: None }.describe(out, &label);
            } else {
                causes.add(section, &object, &finding, None);
            }
        }
        let (groups, summary) = (causes.sorted(), &self.summary);
        causes::sections(&groups).for_each(|(section, run)| causes::describe(out, section, run));
        out.push('\n');
        let has_more = groups.iter().any(|it| it.0.section.is_warning() || it.1.occurrences > 1);
        block(out, "note", has_more.then_some("--all shows every finding and warning"));
        let partial = |name: &String| format!("{} was not fully compared", names::short(name));
        block(out, "partial", self.partly_compared.iter().map(partial));
        let objects = self.objects.iter().map(|it| format!("{}: {} to {}", it.index, it.b0, it.a0));
        block(out, "objects", objects);
        let (kernels, sites) = (summary.kernels, summary.sites);
        block(out, "kernels", [format!("{kernels}, {} instructions", summary.instructions)]);
        block(out, "sites", [format!("{sites}, {} distinct obligations", summary.obligations)]);
        block(out, "rewrites", [summary.rewrites.to_string()]);
        block(out, "assumes", report.assumptions.iter().map(|it| &it.name));
        measured::describe(out, &report.assumptions);
        block(out, "allows", &report.relaxations);
        text
    }
}
