//! Global memory: named regions, far enough apart that an overrun lands in none.

use crate::exec::CODE_ORIGIN;

/// Where address 0 of the code object is loaded.
pub const IMAGE_BASE: u64 = 0x7e00_0000_0000 + CODE_ORIGIN as u64;

/// Each buffer starts just below a multiple of 4 GiB, so that a lost carry shows.
const FIRST_BUFFER: u64 = 0x7f00_0000_0000 - 256;
const SPACING: u64 = 1 << 36;

struct Region {
    name: String,
    address: u64,
    bytes: Vec<u8>,
    writable: bool,
}

#[derive(Default)]
pub struct Memory {
    /// In order of address.
    regions: Vec<Region>,
    /// The region of the last access, which the next is likely to share.
    recent: usize,
}

impl Memory {
    pub fn map(&mut self, name: &str, address: u64, bytes: Vec<u8>, writable: bool) {
        let place = self.regions.partition_point(|region| region.address < address);
        self.regions.insert(place, Region { name: name.to_owned(), address, bytes, writable });
    }

    /// Where the buffer of this number belongs.
    pub const fn slot(number: usize) -> u64 {
        FIRST_BUFFER + SPACING * number as u64
    }

    /// Empties the region that starts at `address`, and returns what it held.
    pub fn take(&mut self, address: u64) -> Vec<u8> {
        let region = self.regions.iter_mut().find(|region| region.address == address);
        region.map(|region| std::mem::take(&mut region.bytes)).unwrap_or_default()
    }

    /// The `length` bytes at `address`, if one region holds them all and allows the access.
    #[inline]
    pub fn reach(&mut self, address: u64, length: usize, writes: bool) -> Option<&mut [u8]> {
        let holds =
            |region: &Region| address.wrapping_sub(region.address) < region.bytes.len() as u64;
        if !self.regions.get(self.recent).is_some_and(holds) {
            self.recent = self.regions.iter().position(holds)?;
        }
        let region = &mut self.regions[self.recent];
        region.bytes[(address - region.address) as usize..]
            .get_mut(..length)
            .filter(|_| region.writable || !writes)
    }

    /// Says where `address` lies, in terms of the nearest region.
    pub(super) fn locate(&self, address: u64) -> String {
        let distance = |region: &&Region| {
            address
                .saturating_sub(region.address + region.bytes.len() as u64)
                .max(region.address.saturating_sub(address))
        };
        match self
            .regions
            .iter()
            .min_by_key(distance)
            .filter(|region| distance(region) < SPACING / 4)
        {
            Some(Region { name, address: start, bytes, writable }) => {
                let (offset, kind) = (
                    address.wrapping_sub(*start) as i64,
                    if *writable { "" } else { " read-only" },
                );
                format!("offset {offset} of {name}, which has {}{kind} bytes", bytes.len())
            }
            None => format!("address {address:#x}, which is in no buffer"),
        }
    }
}
