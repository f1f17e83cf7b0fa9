//! Waivers: leave to prove one site or rule of one object under one relaxation, or to pass with a
//! hazard or layout finding there.

use std::path::Path;

use rjcheck_equivalence::Allow;
use serde::Deserialize;

use super::{Corpus, Digest, Error, Evidence, Finding, Id, Kind, Result, Verdict};
use crate::system::files::{Text, Version1, read_json};

/// A byte offset into `.text`, written as reports write it.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Offset(i64);

impl TryFrom<serde_json::Value> for Offset {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let hex = || i64::from_str_radix(value.as_str()?.strip_prefix("0x")?, 16).ok();
        let offset = value.as_i64().or_else(hex).map(Self);
        offset.ok_or_else(|| format!("expected a B0 offset such as \"0x1c\" or 28, found {value}"))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Relaxation(Allow);

impl TryFrom<String> for Relaxation {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.parse::<Allow>() {
            Ok(allow) if allow.names().count() == 1 => Ok(Self(allow)),
            Ok(_) => Err(format!("expected one relaxation, found {name:?}")),
            Err(error) => Err(format!("expected one relaxation: {error}")),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a waiver")]
pub(super) struct Waiver {
    object: Digest,
    site: Option<Offset>,
    rule: Option<Text>,
    id: Option<Id>,
    relaxation: Option<Relaxation>,
    /// The kind of finding that it accepts, in place of a relaxation.
    kind: Option<Kind>,
    reason: Text,
}

impl Waiver {
    fn covers(&self, finding: &Finding) -> bool {
        let names = [&finding.rule, &finding.fact];
        self.site.is_none_or(|site| finding.b0_offset == Some(site.0))
            && self.id.is_none_or(|id| finding.id(self.object) == id)
            && self.kind.is_none_or(|kind| finding.kind == kind)
            && self
                .rule
                .as_ref()
                .is_none_or(|rule| names.iter().any(|name| name.as_ref() == Some(&rule.0)))
    }

    fn describe(&self) -> String {
        let site = self.site.map(|site| format!(" at {:#x}", site.0)).unwrap_or_default();
        let rule = self.rule.as_ref().map(|rule| format!(" for {rule}")).unwrap_or_default();
        let id = self.id.map(|id| format!(" {id}")).unwrap_or_default();
        let what = self.kind.map_or_else(|| self.allows().names().collect(), |it| it.to_string());
        format!("{what}{id}{rule}{site} ({})", self.reason)
    }

    fn allows(&self) -> Allow {
        self.relaxation.map(|relaxation| relaxation.0).unwrap_or_default()
    }

    pub fn stale(&self) -> String {
        format!("stale waiver, which no finding needs: {}", self.describe())
    }
}

#[derive(Debug, Default)]
pub struct Waivers(Vec<Waiver>);

impl Waivers {
    pub fn read(path: &Path, corpus: &Corpus) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "an object with `version` and `waivers`")]
        struct File {
            #[serde(rename = "version")]
            _version: Version1,
            waivers: Vec<Waiver>,
        }
        let waivers = read_json::<File>(path)?.waivers;
        let absent = corpus.lacks(waivers.iter().map(|waiver| waiver.object))?;
        for (index, waiver) in waivers.iter().enumerate() {
            let fault = if waiver.site.is_none() && waiver.rule.is_none() && waiver.id.is_none() {
                ": expected a `site`, a `rule` or an `id`"
            } else if waiver.relaxation.is_some() == waiver.kind.is_some() {
                ": expected either a `relaxation` or a `kind`"
            } else if !matches!(waiver.kind, None | Some(Kind::Hazard | Kind::Layout)) {
                ".kind: expected hazard or layout"
            } else if absent == Some(waiver.object) {
                ".object: stale; expected the digest of an input, but it is absent from the corpus"
            } else {
                continue;
            };
            return Err(Error::at(path)(format!("key waivers[{index}]{fault}")));
        }
        Ok(Self(waivers))
    }

    pub(super) fn of(&self, object: Digest) -> Vec<&Waiver> {
        self.0.iter().filter(|waiver| waiver.object == object).collect()
    }
}

/// What an object's waivers come to.
pub(super) struct Ruling {
    /// Under the relaxations if they suffice, and else strict. Accepted findings are marked.
    pub evidence: Evidence,
    /// The waivers whose relaxations it took.
    pub relaxed_for: Option<String>,
    pub stale: Vec<String>,
}

fn granted<'a>(waivers: impl Iterator<Item = &'a Waiver>) -> Allow {
    waivers.fold(Allow::default(), |allow, waiver| allow | waiver.allows())
}

/// Checks an object with its waivers.
pub(super) fn apply<E>(
    waivers: &[&Waiver],
    mut check: impl FnMut(Allow) -> Result<Evidence, E>,
) -> Result<Ruling, E> {
    let (accepting, relaxing): (Vec<&Waiver>, Vec<_>) =
        waivers.iter().partition(|waiver| waiver.kind.is_some());
    let mut check = |allowed| {
        let mut evidence = check(allowed)?;
        for finding in &mut evidence.findings {
            let waiver = accepting.iter().find(|waiver| waiver.covers(finding));
            finding.waiver = waiver.map(|waiver| waiver.reason.0.clone());
        }
        Ok(evidence)
    };
    let strict = check(Allow::default())?;
    let unused =
        accepting.iter().filter(|it| !strict.findings.iter().any(|found| it.covers(found)));
    let stale = unused.map(|waiver| waiver.stale()).collect();
    let mut ruling = Ruling { evidence: strict, relaxed_for: None, stale };
    if !relaxing.is_empty() {
        relax(&relaxing, &mut ruling, check)?;
    }
    Ok(ruling)
}

/// Relaxations apply to a whole object. To keep a waiver narrow, each finding of the strict check
/// must go away under just the relaxations that cover it, and the object must prove under all.
fn relax<E>(
    waivers: &[&Waiver],
    ruling: &mut Ruling,
    mut check: impl FnMut(Allow) -> Result<Evidence, E>,
) -> Result<(), E> {
    let strict = &ruling.evidence;
    let mut results = vec![(Allow::default(), strict.clone())];
    let mut under = |allowed: Allow| -> Result<Evidence, E> {
        if let Some((_, evidence)) = results.iter().find(|(known, _)| *known == allowed) {
            return Ok(evidence.clone());
        }
        let evidence = check(allowed)?;
        results.push((allowed, evidence.clone()));
        Ok(evidence)
    };
    let mut needed = vec![false; waivers.len()];
    let mut suffice = strict.unwaived().next().is_some();
    for finding in strict.unwaived() {
        let mut remains = |allowed: Allow| -> Result<bool, E> {
            let place = |finding: &Finding| (finding.kernel.clone(), finding.b0_offset);
            // A finding at a new place may be this one, moved.
            let is_new = |other: &Finding| strict.findings.iter().all(|f| place(f) != place(other));
            let left = under(allowed)?;
            Ok(left.unwaived().any(|other| place(other) == place(finding) || is_new(other)))
        };
        let covering = || waivers.iter().copied().filter(|waiver| waiver.covers(finding));
        suffice &= !remains(granted(covering()))?;
        for (waiver, needed) in waivers.iter().zip(&mut needed).filter(|(w, _)| w.covers(finding)) {
            let others = covering().filter(|other| other.allows() != waiver.allows());
            *needed |= remains(granted(others))?;
        }
    }
    let stale = waivers.iter().zip(needed).filter(|(_, needed)| !needed);
    ruling.stale.extend(stale.map(|(waiver, _)| waiver.stale()));
    if suffice {
        let evidence = under(granted(waivers.iter().copied()))?;
        let reasons: Vec<_> = waivers.iter().map(|waiver| waiver.describe()).collect();
        // A site that the strict check never reached would get a relaxation that nobody granted.
        let saw_every_site = evidence.rewrites == strict.rewrites;
        if (evidence.verdict == Verdict::Proved || evidence.is_accepted()) && saw_every_site {
            (ruling.evidence, ruling.relaxed_for) = (evidence, Some(reasons.join("; ")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn evidence(offsets: &[i64]) -> Evidence {
        let finding = |&offset: &i64| Finding {
            b0_offset: Some(offset),
            ..Finding::new(Kind::Value, String::new())
        };
        Evidence {
            verdict: if offsets.is_empty() { Verdict::Proved } else { Verdict::Refuted },
            assumptions: Vec::new(),
            relaxations: Vec::new(),
            findings: offsets.iter().map(finding).collect(),
            rewrites: 2,
            warnings: Vec::new(),
            partly_compared: Vec::new(),
            kernels: Default::default(),
        }
    }

    /// Under its own relaxation the finding at 8 goes away, or only moves to 12.
    #[test]
    fn a_finding_that_only_moves_is_not_waived() {
        let [first, second] = [(8, "signed-zero"), (64, "regrouping")].map(|(site, relaxation)| {
            let entry = json!({"object": Digest::of(b""), "site": site, "relaxation": relaxation, "reason": "x"});
            serde_json::from_value::<Waiver>(entry).unwrap()
        });
        for (left, is_waived) in [(&[64][..], true), (&[12, 64], false)] {
            let check = |allow: Allow| -> Result<Evidence, ()> {
                Ok(evidence(match allow {
                    _ if allow == first.allows() => left,
                    _ if allow == second.allows() => &[8],
                    _ if allow == Allow::default() => &[8, 64],
                    _ => &[],
                }))
            };
            let ruling = apply(&[&first, &second], check).unwrap();
            assert_eq!(ruling.relaxed_for.is_some(), is_waived);
        }
    }
}
