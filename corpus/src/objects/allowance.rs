//! How much a file may make of itself. Compressed data, and tables whose entries share their
//! bytes, could otherwise turn a small file into any amount of memory and time.

const RATIO: u64 = 1000;
const LEAST: u64 = 256 << 20;

pub(crate) struct Allowance {
    left: u64,
}

/// A file describes more than a file of its size may.
#[derive(Debug, thiserror::Error)]
#[error("it expands past the limit of {RATIO} times its size, or {} MiB if that is more", LEAST >> 20)]
pub(crate) struct Overdrawn;

impl Allowance {
    pub fn of(file: &[u8]) -> Self {
        Self { left: (file.len() as u64).saturating_mul(RATIO).max(LEAST) }
    }

    pub fn spend(&mut self, bytes: u64) -> Result<(), Overdrawn> {
        self.left = self.left.checked_sub(bytes).ok_or(Overdrawn)?;
        Ok(())
    }

    /// Charges for one entry of a table: its name, its data and the record that is made of it.
    pub fn spend_on_entry(&mut self, name: &[u8], size: u64) -> Result<(), Overdrawn> {
        const RECORD_BYTES: u64 = 256;
        self.spend(size.saturating_add(RECORD_BYTES + name.len() as u64))
    }
}
