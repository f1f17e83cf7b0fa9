//! The tensor data mover (§10.11). To a proof a transfer is an event; a device does it at once.

use super::tile::{Row, Tile};
use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, LANES, Scalar};
use crate::each_lane;
use crate::isa::{Op, Slot};
use crate::model::Fact;
use crate::word::{Wide, Word, low_bits};
use crate::world::{Event, Route, Space, Transfer};

/// The word of the descriptor that holds the multicast mask.
const MASK_WORD: usize = 4;

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    Some(match op {
        Op::TENSOR_LOAD_TO_LDS => load,
        Op::TENSOR_STORE_FROM_LDS => |step| match step.world.is_device() {
            true => descriptor(step).and_then(|words| copy(step, &words, Space::Global)),
            false => descriptor(step).and_then(|words| announce(step, words)),
        },
        _ => return None,
    })
}

/// The words of all four groups. One that is left out reads as zero.
fn descriptor<D: Domain>(step: &mut Step<'_, D>) -> Result<Vec<Scalar<D>>, Stop> {
    let mut words = Vec::new();
    for (slot, dwords) in
        [(Slot::Group0, 4), (Slot::Group1, 8), (Slot::Group2, 4), (Slot::Group3, 4)]
    {
        for index in 0..dwords {
            words.push(
                step.find(slot).map_or(Ok(0.into()), |group| step.scalar_dword(&group, index))?,
            );
        }
    }
    Ok(words)
}

fn load<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let mut scalars = descriptor(step)?;
    let mask = step.multicast(Fact::TensorMask, scalars[MASK_WORD]);
    if step.world.is_device() {
        return copy(step, &scalars, Space::Lds);
    }
    scalars[MASK_WORD] = scalars[MASK_WORD].with_field(0, 16, mask.unwrap_or(0.into()));
    announce(step, scalars)
}

/// Whether group 3 names the SGPRs of group 2, which is a way to leave it out.
fn repeats_group_2<D: Domain>(step: &Step<'_, D>) -> bool {
    let groups = [Slot::Group2, Slot::Group3].map(|slot| step.find(slot).map(|group| group.value));
    groups[0] == groups[1]
}

fn announce<D: Domain>(step: &mut Step<'_, D>, mut scalars: Vec<Scalar<D>>) -> Done {
    let memory = step.prepared.instruction.memory().ok_or(Stop::NoSemantics)?;
    let has_groups = step.find(Slot::Group2).is_some();
    scalars.push(u32::from(has_groups && repeats_group_2(step)).into());
    step.world.event(Event::scalar(step.access(memory), scalars));
    Ok(())
}

/// Moves each row in pieces of 32 elements. Outside the tensor, loads give 0 and stores are dropped.
fn copy<D: Domain>(step: &mut Step<'_, D>, descriptor: &[Scalar<D>], to: Space) -> Done {
    let words: Option<Vec<u32>> = descriptor.iter().map(|word| word.known()).collect();
    let words = words.ok_or(Stop::Unsupported("a descriptor that depends on the entry state"))?;
    let tile = Tile::of(&words, repeats_group_2(step), to)?;
    let (domain, lane) = (step.domain, step.domain.lane_ids());
    let bytes = tile.element_bytes;
    let transfer = |space, address, count: u32| Transfer {
        space,
        route: Route::Vector,
        address,
        bytes: bytes as u8,
        lanes: Word::from(low_bits(count.min(LANES as u32))),
    };
    for &Row { lds, global, inside } in &tile.rows {
        for first in (0..tile.width).step_by(LANES) {
            let [lds, lo, hi] = domain.map([&lane], |[lane]| {
                let offset = (lane + first) * bytes;
                let global = Wide::from(global) + Wide::unsigned(offset);
                [tile.lds_address(offset + lds), global.lo, global.hi]
            });
            let lds = transfer(Space::Lds, [lds, D::constant(0)], tile.width - first);
            let global = transfer(Space::Global, [lo, hi], inside.saturating_sub(first));
            let (source, target) = match to {
                Space::Lds => (global, lds),
                _ => (Transfer { lanes: global.lanes, ..lds }, global),
            };
            let read = domain.lane_bits(source.lanes);
            let dword = |index| {
                let dword = step.world.load(&source, index);
                each_lane!(domain, |read, dword| dword & read.negated())
            };
            let data: Vec<_> = (0..source.bytes.div_ceil(4)).map(dword).collect();
            step.world.store(&target, &data, None);
        }
    }
    Ok(())
}
