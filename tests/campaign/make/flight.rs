//! Gives generated code the waits that it needs and few more, as a compiler would.

use crate::program::Uses;
use rjcheck_semantics::isa::{Counter, Instruction, Modifier, Segment};

/// An access that one counter may still count.
#[derive(Clone)]
struct Pending {
    counter: Counter,
    uses: Uses,
    /// How many later accesses cannot leave the counter before it does.
    later: u8,
    is_ordered: bool,
}

/// Each entry stands alone, so where two paths meet their lists are simply joined.
#[derive(Clone, Default)]
pub struct Flight(Vec<Pending>);

impl Flight {
    pub fn join(&mut self, other: Flight) {
        self.0.extend(other.0);
    }

    /// The text of the waits for every entry that `is_due`.
    fn wait(&mut self, is_due: impl Fn(&Pending) -> bool) -> String {
        let mut text = String::new();
        for counter in [Counter::Load, Counter::Ds, Counter::Km, Counter::X] {
            let due = self.0.iter().filter(|it| it.counter == counter && is_due(it));
            if let Some(limit) = due.map(|it| it.later).min() {
                text += &format!("s_wait_{counter} {limit}\n");
                self.0.retain(|it| it.counter != counter || it.later < limit);
            }
        }
        text
    }

    pub fn drain(&mut self) -> String {
        self.wait(|_| true)
    }

    /// The waits that must come before `op`.
    pub fn issue(&mut self, op: &Instruction) -> String {
        let uses = Uses::of(op);
        let runs_once =
            op.memory().is_some_and(|it| it.is_atomic()) || op.modifier(Modifier::Scope) != 0;
        let waits = self.wait(|it| match it.counter {
            Counter::X => runs_once || it.uses.has_any(&uses.written),
            _ => uses.has_any(&it.uses.written),
        });
        let segment = op.memory().map(|it| it.segment);
        let is_ordered = !matches!(segment, Some(Segment::Flat | Segment::Scalar));
        for counter in op.counters() {
            let older = self.0.iter_mut().filter(|it| it.counter == counter && it.is_ordered);
            older.for_each(|it| it.later = (it.later + u8::from(is_ordered)).min(32));
            if counter == Counter::X || !uses.written.is_empty() {
                self.0.push(Pending { counter, uses: uses.clone(), later: 0, is_ordered });
            }
        }
        waits
    }
}
