//! What in these files cannot run on A0, and which rule covers it?

mod inputs;

use crate::{
    Error, Input, ObjectHeader, Report, Result, RuleQuestion, ScanDetails, ScannedObject, Session,
    Target, Verdict,
};
use inputs::{Stop, each_object};
use rjcheck_corpus::code_object::{CodeObject, Identity};
use rjcheck_corpus::names::Picker;
use rjcheck_equivalence::program::{Scan, scan_with_rules};
use std::collections::BTreeSet;

/// Files to scan, as `rjcheck scan` takes them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ScanQuestion {
    /// Code objects, offload bundles, HIP binaries, kpack archives, or folders of them.
    pub inputs: Vec<Input>,
    /// Take only this one of a container's gfx1250 objects, counted from 0.
    pub code_object_index: Option<usize>,
    /// Take only this kernel. A unique part of its symbol or C++ name will do.
    pub kernel: Option<String>,
    /// Take only the objects for this processor.
    pub target: Option<Target>,
    /// Rules of your own, to be named where they accept an instruction. The scan does not prove them.
    pub rules: Vec<Input>,
}

impl ScanQuestion {
    pub fn new(inputs: impl IntoIterator<Item = impl Into<Input>>) -> ScanQuestion {
        ScanQuestion { inputs: inputs.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Calls `take` on each selected object without scanning it.
    pub(crate) fn list(
        &self,
        mut take: impl FnMut(ObjectHeader, &[u8]) -> Result<()>,
    ) -> Result<ScanDetails> {
        each_object(self, |found| Ok(take(found.header(Identity::of(found.bytes)), found.bytes)?))
    }
}

impl Session {
    /// Proved means that A0 can run all of the inputs as they are. A damaged input is an error.
    pub fn scan(&self, question: &ScanQuestion) -> Result<Report> {
        let mut objects = Vec::new();
        let keep = |object| {
            objects.push(object);
            Ok(())
        };
        let report = self.scan_each(question, keep)?.with_objects(objects);
        report.bad_input().map_or(Ok(report), |message| Err(Error::new(message)))
    }

    /// Hands each object to `take`, so that memory need not grow with the inputs. The report then
    /// has totals but no items, and tells of damaged inputs too.
    pub(crate) fn scan_each(
        &self,
        question: &ScanQuestion,
        mut take: impl FnMut(ScannedObject) -> Result<()> + Send,
    ) -> Result<Report> {
        self.check("scan", || {
            let rules = question.rules.iter().map(|it| RuleQuestion::new(it.clone())?.into_rule());
            let rules = rules.collect::<Result<Vec<_>>>()?;
            let (mut totals, mut verdict) = (ScanDetails::default(), None);
            let mut assumptions = BTreeSet::new();
            let mut count = |header, mut scan: Scan| {
                verdict = verdict.max(Some(scan.verdict()));
                assumptions.append(&mut scan.assumptions);
                totals.instructions += scan.instructions;
                totals.undecoded += scan.undecoded;
                for (name, count) in scan.mnemonics {
                    *totals.mnemonics.entry(name).or_default() += count;
                }
                take(ScannedObject { header, kernels: scan.kernels })
            };
            // Which kernel is meant is known only at the end, so each that may be is kept until then.
            let (mut picker, mut candidates) =
                (question.kernel.as_deref().map(Picker::new), vec![]);
            let ScanDetails { unread, passed_over, .. } = each_object(question, |found| {
                let object = CodeObject::parse(found.bytes).map_err(Stop::Unreadable)?;
                let symbols = || object.image.kernels.iter().map(|kernel| &*kernel.name);
                let mut kernel = None;
                if let Some(picker) = &mut picker {
                    picker.offer(symbols());
                    kernel = picker.pick().ok().filter(|&picked| symbols().any(|it| it == picked));
                    if kernel.is_none() {
                        return Ok(());
                    }
                }
                let scan =
                    scan_with_rules(&object.image, self.model(&object.target), kernel, &rules);
                let (header, scan) = (found.header(object.identity), scan.map_err(Error::new)?);
                match kernel {
                    Some(kernel) => candidates.push((kernel.to_owned(), header, scan)),
                    None => count(header, scan)?,
                }
                Ok(())
            })?;
            if let Some(picked) =
                picker.as_ref().map(Picker::pick).transpose().map_err(Error::new)?
            {
                let mut chosen = candidates.into_iter().filter(|(kernel, ..)| kernel == picked);
                chosen.try_for_each(|(_, header, scan)| count(header, scan))?;
            }
            let details = ScanDetails { unread, passed_over, ..totals };
            let (verdict, model) = (verdict.unwrap_or(Verdict::Undecided), &Target::Gfx1250);
            Ok(Report::of_scan(verdict, &assumptions, self.model(model), details))
        })
    }
}
