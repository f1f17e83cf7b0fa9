//! The gfx1250 instruction set: decoding, operands, effects, printing and assembly.
//!
//! The rows in `table/` are the only description of an opcode. Each row expands into one *form*
//! per encoding that it has, and a form says which bits hold which operand or modifier. The
//! decoder, the printer and the assembler all read forms.
//!
//! ```
//! use rjcheck_semantics::isa::{Instruction, Slot, Value, assemble};
//!
//! let listing = assemble("v_add_nc_u32 v1, 4, v2").unwrap();
//! let add = Instruction::decode(&listing.words).unwrap();
//! assert_eq!(add.operand(Slot::Src1).unwrap().value, Value::Vgpr(2));
//! assert_eq!(add.to_string(), "v_add_nc_u32_e32 v1, 4, v2");
//! ```

mod asm;
mod attributes;
mod constant;
mod dpp;
mod effects;
mod encoding;
mod form;
pub(crate) mod immediate;
mod instruction;
mod memory;
mod modifier;
mod op;
mod operand;
mod print;
mod register;
mod restrictions;
mod row;
mod table;
mod waits;

#[doc(hidden)]
pub use asm::function_text;
pub use asm::{Listing, SyntaxError, assemble, assemble_physical};
pub use dpp::Dpp;
pub use effects::{Access, AccessKind, Counter, Flow, Unit};
pub use instruction::{DecodeError, Instruction};
pub use modifier::Modifier;
pub use operand::{Operand, Slot, Type, Value};
pub use register::{Banks, Register, Role, Sgpr, UnknownRegister, Vgpr};
pub(crate) use row::Flag;
pub use table::Opcode;

#[doc(hidden)]
pub use {
    attributes::{BranchTest, Compare, Conversion, Factor, MatrixShape, Number, Relation},
    memory::{Addressing, Memory, MemoryKind, Placement, Segment, Update, Width},
    op::Op,
    waits::{AluCounter, Waits},
};
