//! What a scalar instruction does to each bit of a mask, as its semantics show.

use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use rjcheck_semantics::bits::{self, Known};
use rjcheck_semantics::isa::{
    AccessKind, Banks, Instruction, Modifier, Op, Register, Sgpr, Slot, Unit, Value,
};
use rjcheck_semantics::model::{Model, Stepping};
use rustc_hash::FxHashMap;

/// With more sources than this, nothing is claimed.
const MOST_SOURCES: usize = 4;

/// A truth table: for each setting of a lane's bit in the sources, what is known of that lane's bit in
/// the result. Each of the 32 lanes is worked out with all other bits unknown, so a bit that depends on
/// another lane comes out as unknown, and a literal may give each lane its own answer.
///
/// Example: `s_and_b32 s4, s5, s6` has the rows 0, 0, 0 and 1 in every lane. Of `s_lshl_b32 s4, s5, 1`
/// only lane 0 is known, since each other lane takes its neighbour's bit.
pub struct Transfer {
    /// Bit `n` of a row's position is the bit of source `n`.
    pub rows: Vec<Known>,
}

/// An operand, without the register's number.
#[derive(PartialEq, Eq, Hash)]
enum Place {
    /// The positions of its dwords among the sources, and which dword is the result.
    Registers([Option<usize>; 2], Option<u8>),
    Other(Value),
}

type Key = (Op, u32, Vec<Place>, Vec<Option<Sgpr>>, Option<Sgpr>);

impl Transfer {
    /// The SGPRs that `result` is made from, and how.
    pub fn of(instruction: &Instruction, result: Sgpr) -> Option<(Vec<Sgpr>, Arc<Transfer>)> {
        static KNOWN: LazyLock<RwLock<FxHashMap<Key, Arc<Transfer>>>> =
            LazyLock::new(RwLock::default);
        (instruction.unit() == Unit::Salu && instruction.is_pure()).then_some(())?;
        let mut sources = Vec::new();
        let reads =
            instruction.accesses(Banks(0)).filter(|access| access.kind != AccessKind::Write);
        for register in reads.flat_map(|access| access.registers()) {
            match register {
                Register::Sgpr(sgpr) if !sgpr.is_ttmp() && !sources.contains(&sgpr) => {
                    sources.push(sgpr)
                }
                _ => {}
            }
        }
        (sources.len() <= MOST_SOURCES).then_some(())?;
        // Registers with a name may be operands that the instruction does not spell out.
        let named = |sgpr: Sgpr| (sgpr >= Sgpr::VCC_LO).then_some(sgpr);
        let places = instruction.operands().map(|operand| match operand.value {
            Value::Scalar(first) if named(first).is_none() => Place::Registers(
                [0, 1].map(|dword| {
                    sources.iter().position(|it| it.0 == first.0 + dword && dword < operand.dwords)
                }),
                result.0.checked_sub(first.0).filter(|&dword| dword < operand.dwords),
            ),
            value => Place::Other(value),
        });
        let immediate = instruction.modifier(Modifier::Simm16);
        let key = (
            instruction.op(),
            immediate,
            places.collect(),
            sources.iter().map(|&it| named(it)).collect(),
            named(result),
        );
        let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner).get(&key).cloned();
        let transfer = known.unwrap_or_else(|| {
            let transfer = Arc::new(Transfer::find(instruction, &sources, result));
            KNOWN.write().unwrap_or_else(PoisonError::into_inner).insert(key, transfer.clone());
            transfer
        });
        Some((sources, transfer))
    }

    fn find(instruction: &Instruction, sources: &[Sgpr], result: Sgpr) -> Transfer {
        let row = |row: usize| {
            let (mut zeros, mut ones) = (0, 0);
            for bit in (0..32).map(|bit| 1 << bit) {
                let read = |register| match sources
                    .iter()
                    .position(|&it| Register::Sgpr(it) == register)
                {
                    Some(position) => {
                        Known::masked(if row >> position & 1 == 1 { bit } else { 0 }, bit)
                    }
                    None if register == Register::Scc => Known::at_most(1),
                    None => Known::ANY,
                };
                let outcome = bits::execute(instruction, &Model::default(), Stepping::B0, read);
                let written = outcome.unwrap_or_default().written.into_iter();
                for (_, known) in written.filter(|written| written.0 == Register::Sgpr(result)) {
                    (zeros, ones) = (zeros | known.zeros & bit, ones | known.ones & bit);
                }
            }
            Known::masked(ones, zeros | ones)
        };
        Transfer { rows: (0..1 << sources.len()).map(row).collect() }
    }

    /// Whether `instruction` writes one SGPR, whose high half needs only the high halves of the sources.
    pub fn keeps_halves_apart(instruction: &Instruction) -> bool {
        let result = instruction.operand(Slot::Dst).filter(|result| result.dwords == 1);
        let Some(Value::Scalar(result)) = result.map(|result| result.value) else { return false };
        Transfer::of(instruction, result).is_some_and(|(_, transfer)| {
            transfer.rows.iter().all(|row| row.bits(0xffff_0000).is_some())
        })
    }
}
