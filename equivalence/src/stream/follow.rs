//! Runs the rules on the instruction stream over every path of one side.

use super::{Code, Leaves};
use crate::worklist::Worklist;
use rjcheck_semantics::descriptor::VGPR_GRANULE;
use rjcheck_semantics::hazard::{Debt, Observed, Rules, Scoreboard, Site, Violation};
use rjcheck_semantics::isa::{Access, Banks, Instruction, Register, Vgpr};
use rjcheck_semantics::model::{Facts, Model, Stepping};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Every operand in bank 1, in bank 2 and in bank 3.
const HIGHER_BANKS: [Banks; 3] = [Banks(0x55), Banks(0xaa), Banks(0xff)];

/// What one side breaks, and what it leaves for later code to mind.
pub struct Followed {
    /// Each once.
    pub violations: Vec<Violation>,
    /// By the site at which the code is left.
    pub debts: BTreeMap<Site, Vec<Debt>>,
    pub assumptions: Facts,
}

/// The last VGPR of the smallest allocation that `code` can run in.
fn last_needed(code: &impl Code) -> Vgpr {
    let sites = (0..code.blocks()).flat_map(|block| code.sites(block));
    let steps = sites.filter_map(|site| code.step(Site(site)));
    let tops =
        steps.flat_map(|step| step.instruction.accesses(step.banks)).map(|it| match it.first {
            Register::Vgpr(first) => first.0 + u16::from(it.count) - 1,
            _ => 0,
        });
    Vgpr(tops.max().unwrap_or(0) | (VGPR_GRANULE - 1))
}

fn names_vgpr(instruction: &Instruction) -> bool {
    instruction.accesses(Banks(0)).any(|access| matches!(access.first, Register::Vgpr(_)))
}

/// Stops after `most` visits to blocks. All that it has found by then is real, but there may be more.
pub fn follow(code: &impl Code, model: &Model, stepping: Stepping, most: usize) -> Followed {
    let last_vgpr = code.last_vgpr().unwrap_or_else(|| last_needed(code));
    let rules = Rules { model, stepping, last_vgpr };
    let mut boards: Vec<Option<Box<Scoreboard>>> = vec![None; code.blocks()];
    let mut ways_in = vec![0u8; code.blocks()];
    for (block, start) in code.starts() {
        (boards[block], ways_in[block]) = (Some(Box::new(Scoreboard::new(model, start))), 1);
    }
    for next in (0..code.blocks()).flat_map(|block| code.successors(block)) {
        ways_in[next] = ways_in[next].saturating_add(1);
    }
    let mut stale = Worklist::new(code.starts().map(|start| start.0));
    let (mut broken, mut debts) = (BTreeMap::new(), BTreeMap::new());
    let mut observed = Observed::default();
    for _ in 0..most {
        let Some(block) = stale.pop() else { break };
        // Only a join needs to remember what it has seen.
        let mut board =
            if ways_in[block] > 1 { boards[block].clone() } else { boards[block].take() };
        let Some(state) = &mut board else { continue };
        for step in code.sites(block).filter_map(|site| code.step(Site(site))) {
            let is_anywhere = !code.has_known_banks(step.site) && names_vgpr(step.instruction);
            let before = is_anywhere.then(|| state.clone());
            let mut issue = |board: &mut Scoreboard, banks, listed: Option<&[Access]>| {
                let decoded = || step.instruction.accesses(banks).collect();
                let accesses = listed.map_or_else(|| Cow::Owned(decoded()), Cow::Borrowed);
                board.step(rules, step.site, step.instruction, (banks, &accesses), &mut observed);
            };
            issue(state, step.banks, code.listed_accesses(step.site));
            let Some(before) = before else { continue };
            for banks in HIGHER_BANKS {
                let mut other = before.clone();
                issue(&mut other, banks, None);
                state.join(&other);
            }
        }
        if !observed.violations.is_empty() {
            let all: &mut Vec<_> = broken.entry(block).or_default();
            all.append(&mut observed.violations);
            all.sort_unstable();
            all.dedup();
        }
        match code.leaves(block) {
            Some(Leaves::ForGood(site)) => {
                drop(debts.insert(site, state.debts(rules, &mut observed)))
            }
            Some(Leaves::ForCall(site)) => {
                debts.insert(site, state.debts(rules, &mut observed));
                state.return_from_call(model);
            }
            None => {}
        }
        let mut successors = code.successors(block).peekable();
        while let Some(next) = successors.next() {
            let is_changed = match (&mut boards[next], &board) {
                (Some(stored), Some(board)) => stored.join(board),
                (empty, _) => {
                    *empty = if successors.peek().is_some() { board.clone() } else { board.take() };
                    true
                }
            };
            if is_changed {
                stale.push(next);
            }
        }
    }
    debts.retain(|_, debts| !debts.is_empty());
    let violations = broken.into_values().flatten().collect();
    Followed { violations, debts, assumptions: observed.assumptions }
}
