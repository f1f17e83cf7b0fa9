//! The tensor DMA descriptor (§10.11.4), as the rows that it moves.
//!
//! Where the guide's tables are silent, the encodings are those that compilers write: the amount of
//! padding and the iteration count are one less than they mean, and a count of 0 moves nothing.

use super::Stop;
use super::lds::LDS_BYTES;
use crate::word::{Value, Word};
use crate::world::Space;

/// A field of the descriptor: its group, its lowest bit and its width.
#[derive(Clone, Copy)]
struct Field(usize, usize, usize);

const COUNT: Field = Field(0, 0, 2);
/// Only for restoring a context.
const PRIVILEGED: Field = Field(0, 2, 28);
const WIDE_INDICES: Field = Field(0, 30, 1);
const GATHER: Field = Field(0, 31, 1);
const LDS_ADDR: Field = Field(0, 32, 32);
const GLOBAL_ADDR: Field = Field(0, 64, 57);
const TYPE: Field = Field(0, 126, 2);
const DATA_SIZE: Field = Field(1, 16, 2);
const ATOMIC_BARRIER_ENABLE: Field = Field(1, 18, 1);
const ITERATE_ENABLE: Field = Field(1, 19, 1);
const PAD_ENABLE: Field = Field(1, 20, 1);
const PAD_INTERVAL: Field = Field(1, 22, 3);
const PAD_AMOUNT: Field = Field(1, 25, 7);
const TILE_DIM: [Field; 5] =
    [Field(1, 112, 16), Field(1, 128, 16), Field(1, 144, 16), Field(2, 112, 16), Field(3, 80, 16)];
const TENSOR_DIM: [Field; 5] =
    [Field(1, 48, 32), Field(1, 80, 32), Field(2, 0, 32), Field(2, 32, 32), Field(3, 48, 32)];
/// From one index to the next in dimensions 1 to 4.
const STRIDE: [Field; 4] =
    [Field(1, 160, 48), Field(1, 208, 48), Field(2, 64, 48), Field(3, 0, 48)];
const ITERATE_COUNT: Field = TILE_DIM[3];
const LDS_ADDR_INCREMENT: Field = TENSOR_DIM[3];
const GLOBAL_ADDR_INCREMENT: Field = STRIDE[2];

/// One line of the tile along dimension 0.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// In bytes from the start of the tile, before padding.
    pub lds: u32,
    pub global: u64,
    /// How many of its elements lie inside the tensor.
    pub inside: u32,
}

/// After every `1 << interval` bytes, a load skips `bytes` of LDS.
#[derive(Default)]
struct Padding {
    interval: u32,
    bytes: u32,
}

#[derive(Default)]
pub(super) struct Tile {
    pub element_bytes: u32,
    /// In elements.
    pub width: u32,
    pub rows: Vec<Row>,
    lds: u32,
    padding: Padding,
}

/// The words of all four groups.
struct Descriptor<'a>(&'a [u32]);

impl Descriptor<'_> {
    fn get(&self, Field(group, offset, width): Field) -> u64 {
        let words = &self.0[[0, 4, 12, 16][group]..];
        let bit = |place: usize| u64::from(words[place / 32] >> (place % 32) & 1);
        (0..width).map(|index| bit(offset + index) << index).sum()
    }

    fn has(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// The row indices of a gather (§10.11.3.2).
    fn gathered(&self) -> Result<Vec<u64>, Stop> {
        let bits = if self.has(WIDE_INDICES) { 32 } else { 16 };
        let count = self.get(TILE_DIM[1]) as usize;
        if count * bits > 256 {
            return Err(Stop::Undefined("it gathers more rows than it has indices"));
        }
        let rows: Vec<_> = (0..count).map(|row| self.get(Field(2, row * bits, bits))).collect();
        if !rows.is_sorted() && rows.iter().any(|&row| row >= self.get(TENSOR_DIM[1])) {
            return Err(Stop::Undefined("its row indices are out of bounds and out of order"));
        }
        Ok(rows)
    }

    /// The indices that the tile has in each of its dimensions from 1 on. A size of 0 marks a
    /// dimension as unused.
    fn outer_axes(&self, repeats_group_2: bool) -> Result<Vec<(usize, Vec<u64>)>, Stop> {
        let rank = match repeats_group_2 {
            _ if self.has(GATHER) => return Ok(vec![(1, self.gathered()?)]),
            _ if self.has(ITERATE_ENABLE) => 3,
            true => 4,
            false => 5,
        };
        let used = (1..rank).filter(|&axis| self.has(TILE_DIM[axis]));
        Ok(used.map(|axis| (axis, (0..self.get(TILE_DIM[axis])).collect())).collect())
    }

    fn padding(&self, row_bytes: u32, iterations: u64) -> Result<Padding, Stop> {
        if !row_bytes.is_multiple_of(4) {
            return Err(Stop::Undefined("it pads rows that are not whole dwords"));
        }
        if iterations > 1 {
            return Err(Stop::Undefined("sources differ on whether an iteration's step is padded"));
        }
        let [interval, amount] = [PAD_INTERVAL, PAD_AMOUNT].map(|field| self.get(field) as u32);
        Ok(Padding { interval: interval + 3, bytes: 4 * (amount + 1) })
    }
}

impl Tile {
    /// `repeats_group_2` says that group 3 names the same SGPRs, which is a way to leave it out.
    pub fn of(words: &[u32], repeats_group_2: bool, to: Space) -> Result<Tile, Stop> {
        let descriptor = Descriptor(words);
        let field = |field| descriptor.get(field);
        if field(COUNT) > 1 || field(PRIVILEGED) != 0 || field(TYPE) != 2 {
            return Err(Stop::Unsupported("a descriptor that restores, or whose type is not 2"));
        }
        if field(COUNT) == 0 {
            return Ok(Tile::default());
        }
        let iterates = descriptor.has(ITERATE_ENABLE);
        if descriptor.has(ATOMIC_BARRIER_ENABLE) || iterates && descriptor.has(GATHER) {
            return Err(Stop::Unsupported("a barrier, or a gather that iterates"));
        }
        let (element_bytes, width) = (1 << field(DATA_SIZE), field(TILE_DIM[0]) as u32);
        let (row_bytes, axes) = (width * element_bytes, descriptor.outer_axes(repeats_group_2)?);
        let iterations = if iterates { field(ITERATE_COUNT) + 1 } else { 1 };
        let height: u128 = axes.iter().map(|(_, indices)| indices.len() as u128).product();
        match height * u128::from(iterations) * u128::from(row_bytes) {
            0 => return Ok(Tile::default()),
            bytes if bytes > LDS_BYTES.into() => {
                return Err(Stop::Undefined("its tile is larger than LDS"));
            }
            _ => {}
        }

        let scaled = |index: u64, step| index.wrapping_mul(field(step) * u64::from(element_bytes));
        let mut starts = vec![(field(GLOBAL_ADDR), field(TENSOR_DIM[0]).min(width.into()) as u32)];
        for (axis, indices) in axes {
            let plane = |index| {
                let (offset, exists) =
                    (scaled(index, STRIDE[axis - 1]), index < field(TENSOR_DIM[axis]));
                starts.iter().map(move |&(global, inside)| {
                    (global.wrapping_add(offset), if exists { inside } else { 0 })
                })
            };
            starts = indices.into_iter().flat_map(plane).collect();
        }
        // Each iteration is the same descriptor with other addresses (§10.11.3.1).
        let iteration = |number| {
            let [lds_step, global_step] =
                [LDS_ADDR_INCREMENT, GLOBAL_ADDR_INCREMENT].map(|step| scaled(number, step));
            starts.iter().zip(0u32..).map(move |(&(global, inside), row)| Row {
                lds: (row * row_bytes).wrapping_add(lds_step as u32),
                global: global.wrapping_add(global_step),
                inside,
            })
        };
        let padding = match descriptor.has(PAD_ENABLE) && to == Space::Lds {
            true => descriptor.padding(row_bytes, iterations)?,
            false => Padding::default(),
        };
        let rows = (0..iterations).flat_map(iteration).collect();
        Ok(Tile { element_bytes, width, rows, lds: field(LDS_ADDR) as u32, padding })
    }

    /// Where the byte lies that would be at `offset` in the tile without padding.
    pub fn lds_address<V: Value>(&self, offset: Word<V>) -> Word<V> {
        offset + (offset >> self.padding.interval) * self.padding.bytes + self.lds
    }
}
