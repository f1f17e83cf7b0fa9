//! Goes through the code objects of a file, and unpacks one bundle at a time.

use std::collections::{BTreeSet, VecDeque};

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use super::bundle::{self, Unpacker};
use super::{Contents, Entry, Error, SPLIT_OUT, Stored, kpack, offloading, target_of_image};
use crate::objects::code_object::{self, Target};

const LFS_MAGIC: &[u8] = b"version https://git-lfs.github.com/spec/";
/// Anything but 64-bit little-endian ELF is neither device code nor a HIP host.
const ELF_MAGIC: &[u8] = b"\x7fELF\x02\x01";

/// A part of a file that is still to be read.
enum Piece<'a> {
    Entry(Entry<'a>),
    /// A run of them, with zero padding between.
    Bundles(&'a [u8]),
    OffloadBinaries(&'a [u8]),
}

/// The code objects of a file, in file order. It ends after its first error.
#[doc(hidden)]
pub struct Objects<'a> {
    pieces: VecDeque<Piece<'a>>,
    unpacker: Unpacker,
    /// Told to release what has been read.
    contents: Option<&'a Contents>,
    /// The other processors that were met, if those are left out.
    left_out: Option<BTreeSet<String>>,
    has_begun: bool,
}

impl<'a> Objects<'a> {
    /// For any processor.
    pub(super) fn all(bytes: &'a [u8], contents: Option<&'a Contents>) -> Result<Self, Error> {
        let mut objects = Self {
            pieces: VecDeque::new(),
            unpacker: Unpacker::new(bytes),
            contents,
            left_out: None,
            has_begun: false,
        };
        if bytes.starts_with(&object::archive::MAGIC) {
            objects.add_archive(bytes)?;
        } else {
            objects.add_file(bytes, "")?;
        }
        Ok(objects)
    }

    /// As [`Contents::objects`], for bytes that are in no file.
    pub fn in_memory(bytes: &'a [u8]) -> Result<Self, Error> {
        Ok(Self::all(bytes, None)?.supported())
    }

    /// Those for gfx1250. If there is none, the one item is an error that says what there is.
    pub(super) fn supported(self) -> Self {
        Self { left_out: Some(BTreeSet::new()), ..self }
    }

    fn add_archive(&mut self, bytes: &'a [u8]) -> Result<(), Error> {
        let corrupt = corrupt("static library");
        for member in ArchiveFile::parse(bytes).map_err(corrupt)?.members() {
            let member = member.map_err(corrupt)?;
            let name = String::from_utf8_lossy(member.name());
            self.unpacker.allowance.spend_on_entry(member.name(), 0)?;
            match self.add_file(member.data(bytes).map_err(corrupt)?, &name) {
                Err(error) if !error.is_irrelevant() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// `name` is that of a library's member.
    fn add_file(&mut self, bytes: &'a [u8], name: &str) -> Result<(), Error> {
        if bundle::is_bundle(bytes) {
            self.add_bundles(bytes)?;
        } else if bytes.starts_with(offloading::MAGIC) {
            self.pieces.push_back(Piece::OffloadBinaries(bytes));
        } else if bytes.starts_with(kpack::MAGIC) {
            self.pieces.extend(kpack::entries(bytes)?.into_iter().map(Piece::Entry));
        } else if bytes.starts_with(LFS_MAGIC) {
            return Err(Error::LfsPointer);
        } else if !bytes.starts_with(ELF_MAGIC) {
            return Err(Error::Unrecognised);
        } else {
            match code_object::target_of(bytes) {
                Ok(_) => self.add_image(bytes, name)?,
                Err(code_object::Error::NotAmdgpu) => self.add_host(bytes)?,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn add_image(&mut self, bytes: &'a [u8], name: &str) -> Result<(), Error> {
        self.unpacker.allowance.spend_on_entry(name.as_bytes(), bytes.len() as u64)?;
        let (target, stored) = (target_of_image(bytes, name), Stored::Plain(bytes));
        self.pieces.push_back(Piece::Entry(Entry { name: name.to_owned(), target, stored }));
        Ok(())
    }

    fn add_bundles(&mut self, bytes: &'a [u8]) -> Result<(), Error> {
        bundle::judge_sizes(bytes, &|| self.release())?;
        self.pieces.push_back(Piece::Bundles(bytes));
        Ok(())
    }

    fn add_host(&mut self, bytes: &'a [u8]) -> Result<(), Error> {
        let (corrupt, before) = (corrupt("ELF"), self.pieces.len());
        let mut absence = "; it is a host ELF with no .hip_fatbin section";
        for section in ElfFile64::<LittleEndian>::parse(bytes).map_err(corrupt)?.sections() {
            let name = section.name_bytes().unwrap_or_default();
            // Clang gives each device a section of its own in an object made with -fgpu-rdc.
            let id = name.strip_prefix(bundle::MAGIC).filter(|id| !id.starts_with(b"host-"));
            let mut data = || {
                self.unpacker
                    .allowance
                    .spend_on_entry(name, section.size().min(bytes.len() as u64))?;
                let data = section.data().map_err(corrupt)?;
                Ok::<_, Error>(bundle::after_padding(data))
            };
            match (name, id) {
                (b".hip_fatbin", _) => data()?.map_or(Ok(()), |data| self.add_bundles(data))?,
                (b".llvm.offloading", _) => self.pieces.extend(data()?.map(Piece::OffloadBinaries)),
                (b".rocm_kpack_ref", _) => absence = SPLIT_OUT,
                (_, Some(id)) => {
                    let id = String::from_utf8_lossy(id);
                    data()?.map_or(Ok(()), |data| self.add_image(data, &id))?;
                }
                _ => {}
            }
        }
        if self.pieces.len() == before { Err(Error::NoDeviceCode(absence)) } else { Ok(()) }
    }

    fn release(&self) {
        self.contents.into_iter().for_each(Contents::release);
    }

    fn advance(&mut self) -> Result<Option<Entry<'a>>, Error> {
        while let Some(piece) = self.pieces.pop_front() {
            let mut keep = |target: &Target| {
                let left_out = self.left_out.as_mut().filter(|_| !target.is_supported());
                left_out.map(|names| names.insert(target.to_string())).is_none()
            };
            let (entries, rest) = match piece {
                Piece::Entry(entry) if keep(&entry.target) => return Ok(Some(entry)),
                Piece::Entry(_) => continue,
                Piece::Bundles(bytes) => {
                    let (entries, length) = self.unpacker.entries(bytes, keep)?;
                    (entries, bundle::after_padding(&bytes[length..]).map(Piece::Bundles))
                }
                Piece::OffloadBinaries(bytes) => {
                    let (entries, length) =
                        offloading::entries(bytes, &mut self.unpacker.allowance)?;
                    (entries, bundle::after_padding(&bytes[length..]).map(Piece::OffloadBinaries))
                }
            };
            let pieces = entries.into_iter().map(Piece::Entry).chain(rest);
            pieces.rev().for_each(|piece| self.pieces.push_front(piece));
            self.release();
        }
        match self.left_out.take().filter(|_| !self.has_begun).map(Vec::from_iter) {
            Some(names) if names.is_empty() => Err(Error::NoDeviceCode("")),
            Some(names) => Err(Error::Processors(names.join(", "))),
            None => Ok(None),
        }
    }
}

impl<'a> Iterator for Objects<'a> {
    type Item = Result<Entry<'a>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_begun {
            self.release();
        }
        let item = self.advance().inspect_err(|_| self.pieces.clear()).transpose();
        self.has_begun = true;
        item
    }
}

fn corrupt(format: &'static str) -> impl Fn(object::Error) -> Error + Copy {
    move |error| Error::Corrupt { format, cause: error.to_string() }
}
