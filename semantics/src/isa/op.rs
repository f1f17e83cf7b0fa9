//! The opcodes as an enum, so that code can match on them and a wrong name does not compile.

use super::instruction::Instruction;
use super::table::Opcode;

macro_rules! ops {
    ($($name:ident)*) => {
        /// An opcode by its name in the ISA guide. `build.rs` lists them from the table.
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Op { $($name),* }

        static OPS: &[Op] = &[$(Op::$name),*];
    };
}

include!(concat!(env!("OUT_DIR"), "/ops.rs"));

impl Op {
    #[inline]
    pub fn opcode(self) -> Opcode {
        Opcode(self as u16)
    }

    /// The single-issue opcode that a VOPD half stands for. Any other stands for itself.
    #[inline]
    pub fn single(self) -> Op {
        self.row().attributes.single.unwrap_or(self)
    }
}

impl Opcode {
    #[doc(hidden)]
    #[inline]
    pub fn op(self) -> Op {
        OPS[self.index()]
    }
}

impl Instruction {
    /// A whole VOPD gives its X half's.
    #[doc(hidden)]
    #[inline]
    pub fn op(&self) -> Op {
        self.opcode().op()
    }

    /// As [`Op::single`].
    #[doc(hidden)]
    #[inline]
    pub fn single_op(&self) -> Op {
        self.form.row.attributes.single.unwrap_or(self.op())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_are_in_the_order_of_the_table() {
        assert_eq!(OPS.len(), Opcode::all().count());
        for opcode in Opcode::all() {
            assert_eq!(format!("{:?}", opcode.op()), opcode.mnemonic().to_uppercase());
            assert_eq!(opcode.op().opcode(), opcode);
        }
    }
}
