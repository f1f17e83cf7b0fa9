//! AMDGPU code objects: from ELF bytes to the image that the checker reads.

mod envelope;
mod extent;
mod link;
mod load;
mod metadata;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::Hasher;

use object::elf::{self, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, ObjectSymbol, SymbolKind};
use rjcheck_equivalence::program::{Envelope, Image, Kernel};
use serde::Serialize;

pub use target::Target;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// Why bytes are not a usable code object.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("not an AMDGPU code object")]
    NotAmdgpu,
    #[error("{0} is another processor; rjcheck checks gfx1250 and gfx1250-strict")]
    Processor(String),
    #[error("truncated or corrupt code object: {0}")]
    Corrupt(String),
    #[error("unsupported code object: {0}")]
    Unsupported(String),
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Corrupt(error.to_string())
    }
}

/// The 64-bit FNV-1a hash of a device ELF, by which rocjitsu's logs name an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "String")]
pub struct Identity(u64);

impl Identity {
    pub fn of(bytes: &[u8]) -> Self {
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(bytes);
        Self(hasher.finish())
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fnv1a64:{:016x}", self.0)
    }
}

impl From<Identity> for String {
    fn from(identity: Identity) -> Self {
        identity.to_string()
    }
}

/// A parsed gfx1250 code object, linked or relocatable.
#[derive(Debug)]
pub struct CodeObject<'a> {
    pub target: Target,
    pub identity: Identity,
    pub image: Image<'a>,
}

impl<'a> CodeObject<'a> {
    /// Parses a bare device ELF. For anything else, see [`crate::container`].
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let target = target_of(bytes)?;
        if !target.is_supported() {
            return Err(Error::Processor(target.to_string()));
        }
        let file = Elf::parse(bytes)?;
        extent::check(&file)?;
        let (mut image, symbols) = match file.elf_header().e_type(LittleEndian) {
            elf::ET_DYN => load::load(&file)?,
            elf::ET_REL => link::link(&file)?,
            other => return Err(Error::Unsupported(format!("ELF type {other:?}"))),
        };
        image.relocations.sort_by_key(|relocation| relocation.address);
        add_symbols(&mut image, symbols, metadata::kernels(&file)?)?;
        Ok(Self { target, identity: Identity::of(bytes), image })
    }

    /// What the image of a bare device ELF leaves out.
    #[doc(hidden)]
    pub fn envelope(bytes: &[u8]) -> Result<Envelope, Error> {
        target_of(bytes)?;
        let file = Elf::parse(bytes)?;
        extent::check(&file)?;
        envelope::read(&file)
    }

    /// Adds what the debug and unwind tables of B0 and A0 describe. They are large, so they are
    /// read only if code has moved.
    pub(crate) fn describe_moved_code(files: [&[u8]; 2], [b0, a0]: [&mut Envelope; 2]) {
        if b0.symbols != a0.symbols {
            for (bytes, envelope) in files.into_iter().zip([b0, a0]) {
                envelope.described = envelope::described(bytes);
            }
        }
    }
}

/// The processor that the header of a device ELF names.
pub(crate) fn target_of(bytes: &[u8]) -> Result<Target, Error> {
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(Error::NotAmdgpu);
    }
    let header = FileHeader64::<LittleEndian>::parse(bytes)?;
    if header.e_machine(LittleEndian) != elf::EM_AMDGPU {
        return Err(Error::NotAmdgpu);
    }
    Ok(Target::from_flags(header.e_flags(LittleEndian).0))
}

/// A symbol that is visible outside the object.
struct Export {
    name: String,
    is_function: bool,
    address: u64,
    size: u64,
}

/// The exports among `symbols`, placed by `address_of`.
fn exports<'a, S: ObjectSymbol<'a>>(
    symbols: impl Iterator<Item = S>,
    address_of: impl Fn(&S) -> Option<u64>,
) -> Result<Vec<Export>, Error> {
    let mut found = Vec::new();
    for symbol in symbols.filter(|symbol| symbol.section_index().is_some()) {
        let name = String::from_utf8_lossy(symbol.name_bytes()?).into_owned();
        let is_function = symbol.kind() == SymbolKind::Text;
        let visible = symbol.is_global() && (is_function || symbol.kind() == SymbolKind::Data);
        if let Some(address) = address_of(&symbol).filter(|_| visible || name.ends_with(".kd")) {
            found.push(Export { name, is_function, address, size: symbol.size() });
        }
    }
    Ok(found)
}

fn add_symbols(
    image: &mut Image,
    mut symbols: Vec<Export>,
    mut notes: metadata::Kernels,
) -> Result<(), Error> {
    symbols.sort_by(|a, b| a.name.cmp(&b.name));
    // The static and dynamic tables repeat each other, and a loader may read either.
    if let Some([symbol, _]) = symbols
        .chunk_by(|a, b| a.name == b.name)
        .flat_map(|same| same.windows(2))
        .find(|pair| pair[0].address != pair[1].address)
    {
        return Err(Error::Corrupt(format!("symbol {} has two addresses", symbol.name)));
    }
    symbols.dedup_by(|a, b| a.name == b.name);
    let mut functions = BTreeMap::new();
    for Export { name, is_function, address, size } in symbols {
        if is_function {
            functions.insert(name, (address, size));
            continue;
        }
        let Some(kernel) = name.strip_suffix(".kd") else {
            image.variables.insert(name, (address, size));
            continue;
        };
        let descriptor =
            *image.bytes_at(address).and_then(<[u8]>::first_chunk).ok_or_else(|| {
                Error::Corrupt(format!("descriptor {name} at {address:#x} is outside the object"))
            })?;
        image.kernels.push(Kernel {
            name: kernel.to_owned(),
            descriptor_address: address,
            descriptor,
            metadata: notes.remove(&name).unwrap_or_default(),
        });
    }
    image.kernels.sort_by_key(Kernel::entry);
    // Neither a kernel nor another name for one is a function.
    let kernels = image.kernels.iter().filter_map(|kernel| functions.remove(&kernel.name));
    let kernels: BTreeSet<_> = kernels.collect();
    functions.retain(|_, extent| !kernels.contains(extent));
    image.functions = functions.into_iter().map(|(name, (address, _))| (name, address)).collect();
    match notes.into_keys().next() {
        Some(name) => Err(Error::Corrupt(format!("the metadata names {name}, which is undefined"))),
        None => Ok(()),
    }
}

/// Whether a section holds code or data of the program, as opposed to tables for the loader or a
/// debugger, which a translator may rebuild.
fn is_program(header: &elf::SectionHeader64<LittleEndian>, name: &str) -> bool {
    let tables = [
        elf::SHT_NOTE,
        elf::SHT_DYNSYM,
        elf::SHT_STRTAB,
        elf::SHT_HASH,
        elf::SHT_GNU_HASH,
        elf::SHT_RELA,
        elf::SHT_DYNAMIC,
    ];
    header.sh_flags.get(LittleEndian).contains(elf::SHF_ALLOC)
        && header.sh_size.get(LittleEndian) != 0
        && !tables.contains(&header.sh_type.get(LittleEndian))
        && ![".relro_padding", ".eh_frame", ".eh_frame_hdr"].contains(&name)
}

/// `R_AMDGPU_*` relocation types.
mod relocation {
    pub const NONE: u32 = 0;
    pub const ABS32_LO: u32 = 1;
    pub const ABS32_HI: u32 = 2;
    pub const ABS64: u32 = 3;
    pub const REL32: u32 = 4;
    pub const REL64: u32 = 5;
    pub const ABS32: u32 = 6;
    pub const GOTPCREL: u32 = 7;
    pub const GOTPCREL32_LO: u32 = 8;
    pub const GOTPCREL32_HI: u32 = 9;
    pub const REL32_LO: u32 = 10;
    pub const REL32_HI: u32 = 11;
    pub const RELATIVE64: u32 = 13;
    pub const REL16: u32 = 14;
}
