//! The rules about single instructions, and about what must come directly before or after one.

use super::issue::Issue;
use super::{Barred, Debt, Observed, Registers, Site, Start, merge};
use crate::hwreg::{self, Field};
use crate::isa::{
    AluCounter, Counter, Flow, Instruction, Modifier, Op, Register, Sgpr, Slot, Type, Unit, Value,
    Waits,
};
use crate::model::Fact;

/// STATUS, STATE_PRIV, the exception flags and the scratch base, which running ALU work may change.
const NEEDS_IDLE_ALU: [u32; 6] = [2, 4, 17, 18, 20, 21];
/// XNACK_STATE_PRIV and XNACK_MASK.
const NEEDS_IDLE_WAVE: [u32; 2] = [33, 34];
/// LLVM lets no more tensor transfers be pending when another issues.
const MOST_TENSORS: u8 = 10;

/// What the waits since the last working instruction have brought to 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Idle {
    #[default]
    Nothing,
    VmVsrc,
    Alu,
    Wave,
}

impl Idle {
    fn after(waits: &Waits) -> Idle {
        let is_zero = |counter| waits.alu(counter) == Some(0);
        match AluCounter::ALL.into_iter().all(is_zero) {
            true if waits.any_counter() => Idle::Wave,
            true => Idle::Alu,
            false if is_zero(AluCounter::VmVsrc) => Idle::VmVsrc,
            false => Idle::Nothing,
        }
    }
}

/// The parts of the entry prologue that a kernel has yet to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Prologue {
    nop: bool,
    prefetch: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Neighbours {
    /// How many `v_nop` directly precede, up to two.
    nops: u8,
    idle: Idle,
    /// Instructions that restrict one to come.
    open: Vec<(Fact, Site)>,
    /// The last matrix instruction on each path, and whether it had a reuse hint.
    products: Vec<(Site, bool)>,
    group: Option<Group>,
    halt: Option<Site>,
    scaled_wmma: Option<Site>,
    prologue: Option<Prologue>,
    /// In a kernel that may not have touched vector memory yet: how long the open clause lasts.
    entry_clause: Option<u8>,
}

/// What the scalar memory instructions directly before have read and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Group {
    reads: Registers,
    writes: Registers,
    /// Whether any of them has a result.
    loads: bool,
}

impl Group {
    fn with(&self, other: &Group) -> Group {
        Group {
            reads: self.reads.with(&other.reads),
            writes: self.writes.with(&other.writes),
            loads: self.loads || other.loads,
        }
    }
}

/// Whether `issue` may follow `v_perm_pk16`: a VALU that leaves the pipe free after one cycle.
fn is_safe_follower(issue: &Issue) -> bool {
    use Op::*;
    let instruction = issue.instruction;
    let mut operands = instruction.parts().flat_map(|half| half.operands());
    let is_wide = operands.any(|it| {
        it.dwords > 2 || matches!(it.ty, Type::B64 | Type::I64 | Type::F64) && it.dwords > 1
    });
    match issue.unit {
        Unit::Matrix => true,
        // Those with a scalar result run in another pipe.
        Unit::Valu if instruction.is_transcendental() => !issue.writes.vgprs().is_empty(),
        Unit::Valu => {
            !is_wide
                && instruction.dpp().is_none()
                && !matches!(
                    issue.op,
                    V_MUL_LO_U32
                        | V_MUL_HI_U32
                        | V_MUL_HI_I32
                        | V_MAD_U32
                        | V_SWAP_B32
                        | V_SWAP_B16
                        | V_SWAPREL_B32
                        | V_PERMLANE16_SWAP_B32
                )
        }
        _ => false,
    }
}

fn is_permlane(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        V_PERMLANE16_B32
            | V_PERMLANEX16_B32
            | V_PERMLANE64_B32
            | V_PERMLANE16_VAR_B32
            | V_PERMLANEX16_VAR_B32
            | V_PERMLANE16_SWAP_B32
            | V_PERMLANE_BCAST_B32
            | V_PERMLANE_UP_B32
            | V_PERMLANE_DOWN_B32
            | V_PERMLANE_XOR_B32
            | V_PERMLANE_IDX_GEN_B32
    )
}

/// What `issue` does to the open rule `fact`: whether it breaks it, and whether the rule stays open.
fn meets(fact: Fact, issue: &Issue, idle: Idle) -> (bool, bool) {
    match fact {
        Fact::MsbAfterSetreg => (issue.op == Op::S_SET_VGPR_MSB, false),
        // LLVM adds its bank switches after it has chosen the follower.
        Fact::PermPk16 if issue.op == Op::S_SET_VGPR_MSB && !issue.rules.model.keeps_policy() => {
            (false, true)
        }
        Fact::PermPk16 => (!is_safe_follower(issue), false),
        Fact::AsyncArrive => (!issue.is_filler(), issue.is_filler() && idle < Idle::VmVsrc),
        Fact::CmpxPermlane => (is_permlane(issue.op), !issue.is_valu() || issue.op == Op::V_NOP),
        _ => {
            let count = issue.waits.and_then(|waits| waits.counter(Counter::Tensor));
            let is_next = issue.unit == Unit::Tensor;
            (is_next, !is_next && count.is_none_or(|count| count > MOST_TENSORS))
        }
    }
}

/// The rule that `issue` opens for the instructions after it.
fn opens(issue: &Issue) -> Option<Fact> {
    use Op::*;
    match issue.op {
        V_PERM_PK16_B4_U4 | V_PERM_PK16_B6_U4 | V_PERM_PK16_B8_U4 => Some(Fact::PermPk16),
        DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64 => Some(Fact::AsyncArrive),
        _ if issue.unit == Unit::Tensor => Some(Fact::TensorCount),
        _ if issue.sets.is_some_and(|field| field.id == hwreg::MODE) => Some(Fact::MsbAfterSetreg),
        _ if issue.unit == Unit::Valu && issue.instruction.compare().is_some() => {
            issue.writes.contains(Register::Sgpr(Sgpr::EXEC_LO)).then_some(Fact::CmpxPermlane)
        }
        _ => None,
    }
}

fn reads_scratch_high_into_64_bits(issue: &Issue) -> bool {
    let mut operands = issue.instruction.operands();
    operands.any(|it| it.value == Value::FlatScratchBaseHi && it.dwords == 1)
        && (issue.instruction.operand(Slot::Dst).is_some_and(|result| result.dwords > 1)
            || matches!(issue.op, Op::S_BITCMP0_B64 | Op::S_BITCMP1_B64))
}

fn reads_last_vgpr_beside_f64(issue: &Issue) -> bool {
    let is_wide = |x: &Instruction| x.operand(Slot::Dst).is_some_and(|result| result.dwords > 1);
    let Some([_, y]) = issue.instruction.halves().filter(|[x, _]| is_wide(x)) else { return false };
    let mut sources = y.operands().filter(|operand| operand.slot != Slot::Dst);
    let last = Some(issue.rules.last_vgpr);
    sources.any(|source| source.vgpr(issue.banks) == last)
        || y.single_op() == Op::V_FMAC_F32
            && y.operand(Slot::Dst).and_then(|sum| sum.vgpr(issue.banks)) == last
}

impl Neighbours {
    pub fn new(start: Start) -> Neighbours {
        let is_kernel = start == Start::Kernel;
        Neighbours {
            products: vec![(Site::BEFORE, false)],
            prologue: is_kernel.then_some(Prologue { nop: true, prefetch: true }),
            entry_clause: is_kernel.then_some(0),
            ..Neighbours::default()
        }
    }

    pub fn step(&mut self, issue: &Issue, observed: &mut Observed) {
        if let Some(waits) = &issue.waits {
            self.idle = self.idle.max(Idle::after(waits));
        }
        self.open.retain(|&(fact, producer)| {
            let (breaks, stays) = meets(fact, issue, self.idle);
            if breaks {
                issue.breaks(observed, fact, producer);
            }
            stays
        });
        if let Some(fact) = opens(issue) {
            self.open.retain(|open| open.0 != fact);
            self.open.push((fact, issue.site));
        }
        if let Some(fact) = self.broken_alone(issue) {
            issue.breaks(observed, fact, issue.site);
        }
        self.nops = if issue.op == Op::V_NOP { (self.nops + 1).min(2) } else { 0 };
        if !issue.is_filler() && issue.op != Op::V_NOP {
            self.idle = Idle::Nothing;
        }
        self.follow_entry(issue, observed);
        self.follow_group(issue, observed);
        self.follow_products(issue, observed);
    }

    /// The rule that `issue` breaks by what it is, or by what is missing directly before it.
    fn broken_alone(&self, issue: &Issue) -> Option<Fact> {
        let lacks_idle = |id: u32, is_read: bool| {
            NEEDS_IDLE_WAVE.contains(&id) && self.idle < Idle::Wave
                || is_read && NEEDS_IDLE_ALU.contains(&id) && self.idle < Idle::Alu
        };
        let (fact, is_broken) = match (issue.op, issue.sets) {
            (_, Some(field)) if field.id == hwreg::MODE => (Fact::SetregLead, self.nops < 2),
            (_, Some(field)) => (Fact::GetregIdle, lacks_idle(field.id, false)),
            (Op::S_GETREG_B32, _) => {
                (Fact::GetregIdle, lacks_idle(Field::named_by(issue.instruction).id, true))
            }
            (Op::S_CLAUSE, _) => (Fact::Clause, true),
            (Op::S_MONITOR_SLEEP, _) => {
                (Fact::MonitorSleep, issue.instruction.modifier(Modifier::Simm16) & 0x8000 != 0)
            }
            (Op::DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64, _) => {
                (Fact::AsyncArrive, self.idle < Idle::VmVsrc)
            }
            _ if issue.unit == Unit::Salu => {
                (Fact::FsbHiB64, reads_scratch_high_into_64_bits(issue))
            }
            _ => (Fact::Vopd3F64, reads_last_vgpr_beside_f64(issue)),
        };
        is_broken.then_some(fact)
    }

    fn follow_entry(&mut self, issue: &Issue, observed: &mut Observed) {
        if let Some(remaining) = self.entry_clause {
            if issue.unit == Unit::Vmem && remaining > 0 {
                issue.breaks(observed, Fact::EntryVmem, issue.site);
            }
            self.entry_clause = match issue.op {
                Op::S_CLAUSE => Some((issue.instruction.modifier(Modifier::Simm16) & 63) as u8 + 1),
                _ => (issue.unit != Unit::Vmem).then_some(remaining.saturating_sub(1)),
            };
        }
        let Some(missing) = &mut self.prologue else { return };
        missing.nop &= issue.op != Op::V_NOP;
        missing.prefetch &= issue.op != Op::GLOBAL_PREFETCH_B8;
        let is_scalar = matches!(issue.unit, Unit::Salu | Unit::Control | Unit::Smem)
            && issue.instruction.flow() != Flow::End;
        if !missing.nop && !missing.prefetch {
            self.prologue = None;
        } else if !is_scalar && !matches!(issue.op, Op::V_NOP | Op::GLOBAL_PREFETCH_B8) {
            let shortfall = u8::from(missing.nop) + u8::from(missing.prefetch);
            issue.breaks_by(observed, Fact::EntryPrologue, issue.site, Registers::NONE, shortfall);
            self.prologue = None;
        }
    }

    fn follow_group(&mut self, issue: &Issue, observed: &mut Observed) {
        if issue.unit != Unit::Smem {
            self.group = None;
            return;
        }
        let own =
            Group { reads: issue.reads, writes: issue.writes, loads: !issue.writes.is_empty() };
        self.group = Some(match self.group {
            None => own,
            // As in LLVM, prefetches alone put no limit on the load that follows them.
            Some(earlier) if !earlier.loads => earlier.with(&own),
            Some(earlier) => {
                let all = earlier.with(&own);
                let lost = all.reads.shared_with(&all.writes);
                issue.breaks_on(observed, Fact::SmemGroup, issue.site, lost);
                // A later read of an earlier result is a pending load, so results need not be kept.
                if lost.is_some() { own } else { Group { writes: Registers::NONE, ..all } }
            }
        });
    }

    fn follow_products(&mut self, issue: &Issue, observed: &mut Observed) {
        if issue.op == Op::S_SETHALT {
            self.halt.get_or_insert(issue.site);
            self.scaled_wmma.into_iter().for_each(|at| issue.breaks(observed, Fact::Sethalt, at));
        }
        let Some(shape) = issue.instruction.matrix() else { return };
        if shape.scale_block.is_some() {
            self.scaled_wmma.get_or_insert(issue.site);
            self.halt.into_iter().for_each(|at| issue.breaks(observed, Fact::Sethalt, at));
        }
        let hints = [Modifier::MatrixAReuse, Modifier::MatrixBReuse];
        let is_hinted = hints.iter().any(|&hint| issue.instruction.modifier(hint) != 0);
        // Only the caller can tell whether these two were neighbours when the hint was set.
        for (previous, _) in self.products.drain(..).filter(|previous| previous.1 || is_hinted) {
            issue.breaks(observed, Fact::WmmaReuse, previous);
        }
        self.products.push((issue.site, is_hinted));
    }

    pub fn join(&mut self, other: &Neighbours) {
        /// More products than a branch is likely to choose between.
        const CROWD: usize = 64;
        self.nops = self.nops.min(other.nops);
        self.idle = self.idle.min(other.idle);
        // These two can stay open for long, so a run of them that branches skip would pile up.
        let lasts = |fact| matches!(fact, Fact::TensorCount | Fact::CmpxPermlane);
        let key = |&(fact, site): &(Fact, Site)| (fact, (!lasts(fact)).then_some(site));
        merge(&mut self.open, &other.open, key, |_, _| ());
        merge(&mut self.products, &other.products, |&product| product, |_, _| ());
        if self.products.len() > CROWD || self.products.iter().any(|it| it.0 == Site::MANY) {
            self.products = vec![(Site::MANY, self.products.iter().any(|product| product.1))];
        }
        self.group = match (self.group, other.group) {
            (Some(mine), Some(theirs)) => Some(mine.with(&theirs)),
            (mine, theirs) => mine.or(theirs),
        };
        self.halt = self.halt.or(other.halt);
        self.scaled_wmma = self.scaled_wmma.or(other.scaled_wmma);
        self.prologue = match (self.prologue, other.prologue) {
            (Some(a), Some(b)) => {
                Some(Prologue { nop: a.nop | b.nop, prefetch: a.prefetch | b.prefetch })
            }
            (mine, theirs) => mine.or(theirs),
        };
        self.entry_clause = self.entry_clause.max(other.entry_clause);
    }

    pub fn debts(&self) -> impl Iterator<Item = Debt> {
        let hinted = self.products.iter().filter(|product| product.1);
        let open = self.open.iter().copied().chain(hinted.map(|it| (Fact::WmmaReuse, it.0)));
        open.map(|(fact, producer)| Debt {
            fact,
            producer,
            barred: Barred::Use,
            registers: Registers::NONE,
            remaining: 1,
        })
    }
}
