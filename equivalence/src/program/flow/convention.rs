//! LLVM's AMDGPU calling convention, which is the summary of a call whose callee is not known.

use super::footprint::{Footprint, Vgprs, scalar_bits};
use super::graph::Kind;
use rjcheck_semantics::isa::{Register, Sgpr, Vgpr};

/// The first of the pair that holds the return address.
pub const LINK: Sgpr = Sgpr(30);
/// How many VGPRs hold arguments, and results.
const PASSED: u16 = 32;

fn sgprs(runs: &[(u8, u8)]) -> u128 {
    runs.iter()
        .fold(0, |all, &(first, count)| all | scalar_bits(Register::Sgpr(Sgpr(first)), count))
}

/// The scalar registers that a callee hands back as it found them, with EXEC and the TTMPs.
pub fn preserved_scalars() -> u128 {
    sgprs(&[(30, 10), (48, 8), (64, 8), (80, 8), (96, 10), (108, 16), (126, 2)])
}

pub fn preserved_vgprs() -> Vgprs {
    let mut vgprs = Vgprs::default();
    (40..256).step_by(16).for_each(|first| vgprs.add(Vgpr(first), 8));
    vgprs
}

/// What passes between a call through a pointer and the function that it reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// What some callee reads.
    pub arguments: Footprint,
    /// What some caller reads after the return.
    pub results: Footprint,
}

impl Interface {
    /// What an unknown function reads, where a node of this kind runs it. A call writes the return
    /// address, but a jump passes on the one that it finds.
    pub fn given_at(&self, kind: Kind) -> Footprint {
        let link = if kind == Kind::TailCall { sgprs(&[(LINK.0, 2)]) } else { 0 };
        Footprint { scalars: self.arguments.scalars | link, ..self.arguments }
    }

    /// The arguments, the stack and frame pointers, and the dispatch's ids.
    pub fn usual_arguments() -> Footprint {
        let scalars = sgprs(&[(0, 30), (32, 2), (108, 16)]);
        Footprint { scalars, active: Vgprs::run(Vgpr(0), PASSED), inactive: Vgprs::default() }
    }

    /// The results, what the callee saves, and the lanes that are off.
    pub fn usual_results() -> Footprint {
        let active = Vgprs::run(Vgpr(0), PASSED) | preserved_vgprs();
        Footprint { scalars: preserved_scalars(), active, inactive: Vgprs::ALL }
    }
}
