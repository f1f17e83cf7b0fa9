//! The tensor data mover (§10.11). To a proof a transfer is an event; a device does it at once.

use super::event::{self, CACHE_POLICY};
use super::lds::LDS_BYTES;
use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, LANES, Scalar};
use crate::each_lane;
use crate::isa::Slot;
use crate::model::Fact;
use crate::word::{Wide, Word};
use crate::world::{Event, Route, Space, Transfer};

/// The word of the descriptor that holds the multicast mask.
const MASK_WORD: usize = 4;

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    Some(match name {
        "tensor_load_to_lds" => load,
        "tensor_store_from_lds" => |step| match step.world.is_device() {
            true => {
                descriptor(step).and_then(|words| Tile::of::<D>(&words)?.copy(step, Space::Global))
            }
            false => event::run(step),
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
        return Tile::of::<D>(&scalars)?.copy(step, Space::Lds);
    }
    scalars[MASK_WORD] = scalars[MASK_WORD].with_field(0, 16, mask.unwrap_or(0.into()));
    let name = step.describe(step.name(), &[CACHE_POLICY]);
    step.world.event(Event::scalar(name, scalars));
    Ok(())
}

/// A tile of up to three dimensions. Sizes and strides count elements.
struct Tile {
    lds: u64,
    global: u64,
    element_bytes: u64,
    size: [u64; 3],
    /// How much of the tile lies inside the tensor.
    bounds: [u64; 3],
    strides: [u64; 2],
}

impl Tile {
    fn of<D: Domain>(words: &[Scalar<D>]) -> Result<Tile, Stop> {
        let words: Option<Vec<u32>> = words.iter().map(|word| word.known()).collect();
        let words =
            words.ok_or(Stop::Unsupported("a descriptor that depends on the entry state"))?;
        let field = |group: usize, offset: usize, width: usize| {
            let bit = |place: usize| {
                u64::from(words[[0, 4, 12, 16][group] + place / 32] >> (place % 32) & 1)
            };
            (0..width).map(|index| bit(offset + index) << index).sum::<u64>()
        };
        if field(0, 0, 32) != 1 || field(0, 126, 2) != 2 {
            return Err(Stop::Unsupported(
                "a gather, or a descriptor whose count is not 1 or whose type is not 2",
            ));
        }
        if field(1, 18, 3) | field(2, 112, 16) | field(3, 80, 16) != 0 {
            return Err(Stop::Unsupported(
                "padding, iteration, a barrier or more than three dimensions",
            ));
        }
        let (size, bounds) = (
            [112, 128, 144].map(|offset| field(1, offset, 16)),
            [field(1, 48, 32), field(1, 80, 32), field(2, 0, 32)],
        );
        // A size of 0 marks an outer dimension as unused.
        let used = |values: [u64; 3]| {
            [0, 1, 2].map(|axis| if axis > 0 && size[axis] == 0 { 1 } else { values[axis] })
        };
        let tile = Tile {
            lds: field(0, 32, 32),
            global: field(0, 64, 57),
            element_bytes: 1 << field(1, 16, 2),
            size: used(size),
            bounds: used(bounds),
            strides: [160, 208].map(|offset| field(1, offset, 48)),
        };
        if tile.size.iter().product::<u64>() * tile.element_bytes > LDS_BYTES.into() {
            return Err(Stop::Undefined("its tile is larger than LDS"));
        }
        Ok(tile)
    }

    /// Moves each row in pieces of 32 elements. Outside the tensor, loads give 0 and stores are dropped.
    fn copy<D: Domain>(&self, step: &mut Step<'_, D>, to: Space) -> Done {
        let (domain, lane, [width, height, depth]) =
            (step.domain, step.domain.lane_ids(), self.size);
        let transfer = |space, start: u64, first: u64, count: u64| {
            let start = Wide::from(
                start
                    .wrapping_add(first)
                    .wrapping_mul(self.element_bytes)
                    .wrapping_add(if space == Space::Lds { self.lds } else { self.global }),
            );
            let address = domain.map([&lane], |[lane]| {
                let address = start + Wide::unsigned(lane * self.element_bytes as u32);
                [address.lo, address.hi]
            });
            let lanes =
                Word::from(crate::word::low_bits(count.saturating_sub(first).min(32) as u32));
            Transfer {
                space,
                route: Route::Vector,
                address,
                bytes: self.element_bytes as u8,
                lanes,
            }
        };
        for row in 0..height * depth {
            let (y, z) = (row % height, row / height);
            let inside = if y < self.bounds[1] && z < self.bounds[2] {
                self.bounds[0].min(width)
            } else {
                0
            };
            let start = (y * self.strides[0]).wrapping_add(z * self.strides[1]);
            for first in (0..width).step_by(LANES) {
                let (lds, global) = (
                    transfer(Space::Lds, row * width, first, width),
                    transfer(Space::Global, start, first, inside),
                );
                let (source, target) = if to == Space::Lds { (global, lds) } else { (lds, global) };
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
}
