//! Loads and stores of the VGPRs that M0 picks from a block of 32 (§10.6).

use super::event::CACHE_POLICY;
use super::vmem::Segment;
use super::{Done, Handler, Step, Stop};
use crate::domain::Domain;
use crate::isa::{Modifier, Sgpr, Slot};
use crate::word::Wide;
use crate::world::Transfer;

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    Some(match name {
        "global_load_block" => |step| block(step, Segment::Global, Slot::Dst),
        "global_store_block" => |step| block(step, Segment::Global, Slot::Data0),
        "scratch_load_block" => |step| block(step, Segment::Scratch, Slot::Dst),
        "scratch_store_block" => |step| block(step, Segment::Scratch, Slot::Data0),
        _ => return None,
    })
}

fn block<D: Domain>(step: &mut Step<'_, D>, segment: Segment, slot: Slot) -> Done {
    let mut modifiers = CACHE_POLICY.iter().map(|policy| policy.0).chain([Modifier::ScaleOffset]);
    if modifiers.any(|modifier| step.modifier(modifier) != 0) {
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
