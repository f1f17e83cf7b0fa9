//! A query as SMT-LIB text.

use super::query::{Id, Query, Step};
use rjcheck_semantics::word::Op;
use std::fmt::Write;

fn hex(bits: u32) -> String {
    format!("#x{bits:08x}")
}

/// Steps that are 0 or 1 become SMT booleans, which z3 handles far better than 32-bit words.
struct Writer<'a> {
    steps: &'a [Step],
    boolean: Vec<bool>,
}

impl Writer<'_> {
    fn is_bit(&self, id: Id) -> bool {
        self.boolean[id as usize] || matches!(self.steps[id as usize], Step::Const(0 | 1))
    }

    fn word(&self, id: Id) -> String {
        match self.steps[id as usize] {
            Step::Const(bits) => hex(bits),
            _ if self.boolean[id as usize] => format!("(ite t{id} {} {})", hex(1), hex(0)),
            _ => format!("t{id}"),
        }
    }

    fn truth(&self, id: Id) -> String {
        match self.steps[id as usize] {
            Step::Const(bits) => (bits != 0).to_string(),
            _ if self.boolean[id as usize] => format!("t{id}"),
            _ => format!("(= ((_ extract 0 0) t{id}) #b1)"),
        }
    }

    /// The expression, and whether it is a boolean.
    fn binary(&self, op: Op, a: Id, b: Id) -> (String, bool) {
        let (x, y) = (self.word(a), self.word(b));
        let call = |name: &str| format!("({name} {x} {y})");
        let shift = |name: &str| format!("({name} {x} (bvand {y} {}))", hex(31));
        let bit = |index: u32| format!("((_ extract {index} {index}) {x})");
        let word = match op {
            Op::And | Op::Or | Op::Xor if self.is_bit(a) && self.is_bit(b) => {
                let name = format!("{op:?}").to_lowercase();
                return (format!("({name} {} {})", self.truth(a), self.truth(b)), true);
            }
            Op::Eq => return (call("="), true),
            Op::Lt => return (call("bvult"), true),
            Op::LtSigned => return (call("bvslt"), true),
            Op::Add => call("bvadd"),
            Op::Sub => call("bvsub"),
            Op::Mul => call("bvmul"),
            Op::MulHi => format!(
                "((_ extract 63 32) (bvmul ((_ zero_extend 32) {x}) ((_ zero_extend 32) {y})))"
            ),
            Op::And => call("bvand"),
            Op::Or => call("bvor"),
            Op::Xor => call("bvxor"),
            Op::Shl => shift("bvshl"),
            Op::Shr => shift("bvlshr"),
            Op::Sar => shift("bvashr"),
            Op::Min => format!("(ite {} {x} {y})", call("bvult")),
            Op::Max => format!("(ite {} {y} {x})", call("bvult")),
            Op::LeadingZeros => (0..32).fold(hex(32), |lower, index| {
                format!("(ite (= {} #b1) {} {lower})", bit(index), hex(31 - index))
            }),
            Op::CountOnes => {
                let bits: Vec<_> =
                    (0..32).map(|index| format!("((_ zero_extend 5) {})", bit(index))).collect();
                format!("((_ zero_extend 26) (bvadd {}))", bits.join(" "))
            }
        };
        (word, false)
    }
}

impl Query {
    /// The declarations and the assertion.
    pub fn to_smt(&self) -> String {
        let (mut writer, mut text) =
            (Writer { steps: &self.steps, boolean: Vec::new() }, String::new());
        let (mut bindings, mut depth) = (String::new(), 0);
        for (id, step) in self.steps.iter().enumerate() {
            let (body, boolean) = match *step {
                Step::Const(_) => (String::new(), false),
                Step::Input { bits, .. } => {
                    let _ = writeln!(text, "(declare-const x{id} (_ BitVec 32))");
                    (format!("(bvand x{id} {})", hex(bits)), false)
                }
                Step::Op(op, a, b) => writer.binary(op, a, b),
                Step::Select(c, a, b) if writer.is_bit(a) && writer.is_bit(b) => (
                    format!("(ite {} {} {})", writer.truth(c), writer.truth(a), writer.truth(b)),
                    true,
                ),
                Step::Select(c, a, b) => (
                    format!("(ite {} {} {})", writer.truth(c), writer.word(a), writer.word(b)),
                    false,
                ),
            };
            if !body.is_empty() {
                // One `let` inside the next: z3 would take quadratic time over a chain of `define-fun`.
                let _ = writeln!(bindings, "(let ((t{id} {body}))");
                depth += 1;
            }
            writer.boolean.push(boolean);
        }
        format!(
            "{text}(assert\n{bindings}{}{})\n",
            writer.truth(self.steps.len() as Id - 1),
            ")".repeat(depth)
        )
    }
}
