//! Loads and stores of the VGPRs that M0 picks from a block of 32 (§10.6).

use super::{Done, Step, Stop};
use crate::domain::Domain;
use crate::isa::{Memory, MemoryKind, Modifier, Segment, Sgpr, Slot};
use crate::word::Wide;
use crate::world::Transfer;

pub(super) fn run<D: Domain>(step: &mut Step<'_, D>, Memory { segment, kind, .. }: Memory) -> Done {
    let slot = if kind == MemoryKind::Load { Slot::Dst } else { Slot::Data0 };
    if step.has_cache_policy() || step.modifier(Modifier::ScaleOffset) != 0 {
        return Err(Stop::Unsupported("a cache policy or scale_offset"));
    }
    let picked = step.sgpr(Sgpr::M0).known();
    let picked = picked.ok_or(Stop::Unsupported("an M0 that depends on the entry state"))?;
    if slot == Slot::Dst && step.overlaps_source(None)? {
        return Err(Stop::Undefined("it may load into its own address"));
    }
    let (first, operand) = (step.parts(segment, 4)?.remove(0).transfer, step.operand(slot)?);
    for index in (0..32).filter(|index| picked >> index & 1 != 0) {
        let mut address = step.domain.map(first.address.each_ref(), |[lo, hi]| {
            let address = Wide { lo, hi } + (4 * u64::from(index)).into();
            [address.lo, address.hi]
        });
        if segment == Segment::Scratch {
            address[1] = first.address[1];
        }
        let transfer = Transfer { address, ..first };
        if slot == Slot::Dst {
            let dword = step.world.load(&transfer, 0);
            step.write_dword(index, &dword)?;
        } else {
            let dword = step.active_dword(&operand, index)?;
            step.world.store(&transfer, &[dword], None);
        }
    }
    Ok(())
}
