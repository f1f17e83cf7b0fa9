//! Counts rewrites as rocjitsu does: source instructions replaced or padded, once for each copy.

use rjcheck_semantics::hwreg::{self, Field};
use rjcheck_semantics::isa::Unit;
use rustc_hash::FxHashSet;

use super::align::{Gap, Pair};
use super::graph::{Graph, Node, NodeId};

/// Each rewritten B0 address, with an A0 address that tells its copies apart.
#[derive(Default)]
pub(super) struct Rewrites(pub FxHashSet<(u64, u64)>);

impl Rewrites {
    pub fn count(&mut self, old: &Node, new: &Node) {
        self.0.insert((old.address, new.address));
    }

    /// Counts the rules that change only glue. `after` is the pair that the gap leads to.
    pub fn count_glue(&mut self, [b0, a0]: [&Graph; 2], gap: &Gap, after: Pair) {
        let times = |graph: &Graph, glue: &[NodeId], name: &str| {
            glue.iter().filter(|&&id| graph[id].mnemonic() == name).count()
        };
        let gained = |name| times(a0, &gap.a0, name) > times(b0, &gap.b0, name);
        let clauses = gap.b0.iter().filter(|&&id| b0[id].mnemonic() == "s_clause");
        for &clause in clauses.skip(times(a0, &gap.a0, "s_clause")) {
            self.count(&b0[clause], &a0[after.1]);
        }
        let field = b0[after.0].instruction.as_ref().and_then(Field::set_by);
        let pads_setreg = field.is_some_and(|field| field.id == hwreg::MODE) && gained("v_nop");
        if pads_setreg {
            self.count(&b0[after.0], &a0[after.1]);
        }
        if let Some(&(b, a)) = gap.copies.last()
            && b0[b].instruction.is_some_and(|wmma| wmma.unit() == Unit::Matrix)
        {
            let is_integer = b0[b].mnemonic().contains("_iu");
            // The wait that opens the next replacement is `s_wait_idle`, so it is not mistaken.
            if gained(if is_integer { "v_nop" } else { "s_wait_alu" }) {
                self.count(&b0[b], &a0[a]);
            }
        }
    }
}
