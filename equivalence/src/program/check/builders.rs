//! The registers in which glue builds addresses.
//!
//! The sides may build an address at different points, so a register that a builder writes is not compared at
//! once. It is *unsettled* until both sides have built it, and must be settled before other code touches it.
//!
//! Example: B0 has `s_get_pc_i64 s[4:5]; v_mov_b32 v1, 0`, and A0 has them the other way round. That is
//! fine, but with `v_mov_b32 v1, s4` A0 would read s4 before it holds the address.

use rjcheck_semantics::isa::{AccessKind, Register};
use rjcheck_semantics::model::Fact;

use super::data::AddressPairs;
use super::{Analyses, Case, NodePair};
use crate::FindingKind;
use crate::program::flow::{Built, Kind, LaneSet, NodeId, Role};
use crate::program::report::{Log, Unmet};
use crate::side::{A0, B0};

struct Write {
    register: Register,
    /// The last builder of each side that wrote it.
    by: [Option<NodeId>; 2],
}

#[derive(Default)]
pub struct Unsettled(Vec<Write>);

fn built(case: &Case, write: &Write) -> [Option<Built>; 2] {
    [(case.b0.graph, write.by[B0]), (case.a0.graph, write.by[A0])].map(|(graph, id)| {
        graph
            .built(id?)
            .iter()
            .copied()
            .find(|half| Register::Sgpr(half.register) == write.register)
    })
}

fn relate(case: &Case, write: &Write, addresses: &mut AddressPairs) -> bool {
    let [Some(b0), Some(a0)] = built(case, write) else { return false };
    b0.half == a0.half && case.data.relate(b0.address, a0.address, addresses)
}

/// Whether any builder of A0 gives the register what B0 gives it here. One that was moved up wrote a
/// register that was still dead, and so has been forgotten.
fn is_built_elsewhere(case: &Case, write: &Write) -> bool {
    case.a0.graph.notes.keys().any(|&id| {
        let moved = Write { register: write.register, by: [write.by[B0], Some(id)] };
        relate(case, &moved, &mut AddressPairs::new())
    })
}

impl Unsettled {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Notes that a side has run the glue `id`. Returns whether that built anything.
    pub fn note(&mut self, case: &Case, side: usize, id: NodeId) -> bool {
        let node = &[case.b0, case.a0][side].graph[id];
        if node.kind != Kind::Builder {
            return false;
        }
        for access in node.accesses().filter(|access| access.kind != AccessKind::Read) {
            for register in access.registers() {
                let known = self.0.iter().position(|write| write.register == register);
                let position = known.unwrap_or_else(|| {
                    self.0.push(Write { register, by: [None; 2] });
                    self.0.len() - 1
                });
                self.0[position].by[side] = Some(id);
            }
        }
        true
    }

    /// Settles each register that is dead before `at`, or in which both sides have related addresses at
    /// the same stage: both have added their offset, or neither has.
    ///
    /// Example: B0 has run `s_get_pc_i64` and `s_add_nc_u64`, and A0 only the first so far. To settle
    /// now would pair B0's function with A0's bare PC.
    pub fn settle(
        &mut self,
        case: &Case,
        analyses: &mut Analyses,
        at: NodePair,
        addresses: &mut AddressPairs,
        log: &mut Log,
    ) {
        let live = analyses.liveness.before(at[B0]);
        self.0.retain(|write| {
            let is_sum = [(case.b0.graph, write.by[B0]), (case.a0.graph, write.by[A0])].map(
                |(graph, id)| Some(matches!(Role::of(&graph[id?].instruction?), Role::Add { .. })),
            );
            let is_live = live.observes(write.register, LaneSet::ALL, &mut analyses.liveness.masks);
            if is_live {
                log.assumptions.insert(Fact::OpaqueAddresses);
            }
            is_live && !(is_sum[B0] == is_sum[A0] && relate(case, write, addresses))
        });
    }

    /// Whether any of these nodes reads or writes an unsettled register.
    pub fn is_touched_by(&self, case: &Case, [b0, a0]: [&[NodeId]; 2]) -> bool {
        let nodes =
            b0.iter().map(|&id| &case.b0.graph[id]).chain(a0.iter().map(|&id| &case.a0.graph[id]));
        nodes.filter(|node| node.kind != Kind::Quiet).any(|node| {
            let mut registers = node.accesses().flat_map(|access| access.registers());
            node.instruction.is_some_and(|it| it.indexes_registers())
                || registers.any(|register| self.0.iter().any(|write| write.register == register))
        })
    }

    /// Requires all to be settled before `at`. With `is_rewritten`, new code may yet be at work on them.
    pub fn close(
        &mut self,
        case: &Case,
        at: NodePair,
        is_rewritten: bool,
        addresses: &mut AddressPairs,
    ) -> Result<(), Unmet> {
        self.0.retain(|write| !relate(case, write, addresses));
        let writes = std::mem::take(&mut self.0);
        let Some(write @ Write { register, by }) = writes
            .iter()
            .max_by_key(|it| (it.register != Register::Scc, std::cmp::Reverse(it.register)))
        else {
            return Ok(());
        };
        let remark = |message: String| {
            case.listing(
                [by[B0].unwrap_or(at[B0]), by[A0].unwrap_or(at[A0])],
                [by[B0].as_slice(), by[A0].as_slice()],
                message,
            )
        };
        Err(match (by[B0], built(case, write)[B0]) {
            _ if is_rewritten => {
                remark(format!("rewritten code works on the address in {register}")).doubts()
            }
            (None, _) => remark(format!("A0 builds an address in {register}, which is live"))
                .refutes(FindingKind::Value),
            (_, None) => {
                remark(format!("{register} depends on where the code lies, and is live")).doubts()
            }
            _ if by[A0].is_none() && is_built_elsewhere(case, write) => remark(format!(
                "A0 may have built the address in {register} earlier, which is not followed"
            ))
            .doubts(),
            _ => remark(format!("{register} does not get the address that B0 gives it"))
                .refutes(FindingKind::Layout),
        })
    }
}
