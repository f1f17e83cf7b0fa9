//! Whether A0 waits for everything that B0 waits for.

use rjcheck_semantics::hazard::{AluCounter, Waits};
use rjcheck_semantics::isa::Counter;
use rustc_hash::FxHashSet;

use super::graph::{Graph, Kind, Node, NodeId};
use super::opcodes;
use super::span::Span;

const COUNTERS: [Counter; 7] = {
    use Counter::*;
    [Load, Store, Ds, Km, Async, Tensor, X]
};

/// One thing that can be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gauge {
    Counter(Counter),
    Alu(AluCounter),
}

impl Gauge {
    fn all() -> impl Iterator<Item = Gauge> {
        COUNTERS.into_iter().map(Gauge::Counter).chain(AluCounter::ALL.map(Gauge::Alu))
    }

    /// The highest count that `node` lets through, if it waits for this.
    fn limit(self, node: &Node) -> Option<u8> {
        let wait = node.instruction.as_ref().filter(|_| node.kind == Kind::Quiet)?;
        match self {
            Gauge::Counter(counter) => Waits::of(wait).counter(counter),
            Gauge::Alu(counter) => Waits::of(wait).alu(counter),
        }
    }

    pub fn name(self) -> String {
        match self {
            Gauge::Counter(counter) => counter.to_string(),
            Gauge::Alu(counter) => counter.name().to_owned(),
        }
    }
}

/// A B0 wait that A0 must match from some node on.
pub(super) struct Owed {
    pub wait: NodeId,
    from: NodeId,
}

/// A place that A0 reaches without having waited as B0 has.
pub(super) struct Unmet {
    pub wait: NodeId,
    pub gauge: Gauge,
    pub limit: u8,
    pub at: NodeId,
}

impl Owed {
    pub fn by(b0: &Graph, wait: NodeId, from: NodeId) -> Option<Owed> {
        b0[wait].mnemonic().starts_with("s_wait_").then_some(Owed { wait, from })
    }

    /// The waits inside a B0 region, each owed once A0 has had as many effects as B0 before it.
    pub fn within([b0, a0]: [&Graph; 2], old: &Span, new: &Span) -> Vec<Owed> {
        let effects = |graph: &Graph, id: NodeId| {
            let work = graph[id].instruction.filter(|_| graph[id].kind == Kind::Work);
            work.map_or(0, |instruction| opcodes::effects(&instruction))
        };
        let mut news = new.nodes.iter().copied().filter(|id| !new.spills.contains(id));
        let (mut from, mut ahead) = (new.nodes.first().copied().unwrap_or(new.exit), 0);
        let mut owed = Vec::new();
        for &id in &old.nodes {
            ahead += i64::from(effects(b0, id));
            while ahead > 0
                && let Some(done) = news.next()
            {
                ahead -= i64::from(effects(a0, done));
                from = a0.next(done);
            }
            owed.extend(Owed::by(b0, id, from));
        }
        owed
    }

    /// Follows A0 until each path has waited as much, or has reached something that the wait may
    /// have been for. For a memory counter that is any effect: a dependent register is the
    /// scoreboard's concern. Less is known of the ALU counters, so there it is any instruction
    /// that `is_original`.
    pub fn unmet(&self, [b0, a0]: [&Graph; 2], is_original: impl Fn(NodeId) -> bool) -> Vec<Unmet> {
        let mut unmet = Vec::new();
        for gauge in Gauge::all() {
            let Some(limit) = gauge.limit(&b0[self.wait]) else { continue };
            let (mut stack, mut seen) = (vec![self.from], FxHashSet::default());
            while let Some(at) = stack.pop() {
                let node = &a0[at];
                if gauge.limit(node).is_some_and(|theirs| theirs <= limit) || !seen.insert(at) {
                    continue;
                }
                let needs_it = match (node.kind, node.instruction, gauge) {
                    (Kind::Work, Some(op), _)
                        if !is_original(at) && opcodes::is_fixed_slot(&op) =>
                    {
                        false
                    }
                    (Kind::Work, Some(op), _) if opcodes::effects(&op) > 0 => true,
                    (Kind::Work | Kind::Branch, _, Gauge::Alu(_)) => is_original(at),
                    (kind, ..) => matches!(kind, Kind::End | Kind::Exit | Kind::ExternalCall),
                };
                if needs_it {
                    unmet.push(Unmet { wait: self.wait, gauge, limit, at });
                } else {
                    stack.extend(a0.successors(at));
                }
            }
        }
        unmet
    }
}

/// A counter that A0 may increment less often than B0 in a region, and does not drain after it.
pub(super) fn undercounted(a0: &Graph, old: &Span, new: &Span) -> Option<Counter> {
    // Scalar loads and messages return in any order, so only a wait for none covers them.
    COUNTERS.into_iter().filter(|&counter| counter != Counter::Km).find(|&counter| {
        let mut drained = false;
        let short = new.counted[counter as usize] < old.counted[counter as usize];
        if short {
            a0.skip_glue(new.exit, |id| {
                drained |= Gauge::Counter(counter).limit(&a0[id]) == Some(0)
            });
        }
        short && !drained
    })
}
