//! The MessagePack metadata note.

use std::collections::BTreeMap;

use object::LittleEndian;
use object::read::elf::SectionHeader;
use rmpv::Value;

use super::{Elf, Error};

pub(super) const NT_AMDGPU_METADATA: u32 = 32;
/// Real notes nest five levels deep.
pub(super) const MAX_DEPTH: usize = 32;

/// Each kernel's fields, by the name of its descriptor symbol.
pub(super) type Kernels = BTreeMap<String, BTreeMap<String, String>>;

pub(super) fn kernels(file: &Elf) -> Result<Kernels, Error> {
    let mut kernels = Kernels::new();
    for header in file.elf_section_table().iter() {
        for note in header.notes(LittleEndian, file.data())?.into_iter().flatten() {
            let note = note?;
            if note.name() != b"AMDGPU" || note.n_type(LittleEndian).0 != NT_AMDGPU_METADATA {
                continue;
            }
            let document = rmpv::decode::read_value_with_max_depth(&mut note.desc(), MAX_DEPTH)
                .map_err(|error| Error::Corrupt(format!("metadata note: {error}")))?;
            for kernel in document["amdhsa.kernels"].as_array().into_iter().flatten() {
                let fields = kernel.as_map().into_iter().flatten();
                let fields = fields.map(|(key, value)| (print(key), print(value))).collect();
                kernels.insert(print(&kernel[".symbol"]), fields);
            }
        }
    }
    Ok(kernels)
}

fn print(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
