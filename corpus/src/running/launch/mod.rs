//! Runs a kernel of a code object on the emulator.
//!
//! ```no_run
//! use rjcheck_corpus::code_object::CodeObject;
//! use rjcheck_corpus::launch::{Argument, Emulator, Launch};
//! use rjcheck_semantics::model::Stepping;
//!
//! let bytes = std::fs::read("square.hsaco")?;
//! let mut arguments = [Argument::Buffer(vec![0; 1024]), Argument::Value(256u32.to_le_bytes().into())];
//! let mut launch = Launch::new("square");
//! launch.workgroup = Some([256, 1, 1]);
//! launch.run(&CodeObject::parse(&bytes)?, &Emulator::new(Stepping::B0), &mut arguments)?;
//! println!("{:?}", arguments[0].bytes());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arguments;
#[doc(hidden)]
pub mod array;
mod dispatch;
mod metadata;

pub use rjcheck_semantics::device::{Cause, Emulator, Fault, Statistics};

use crate::objects::code_object::CodeObject;
use metadata::Metadata;
use rjcheck_equivalence::program::{Image, Kernel, Referent};
use rjcheck_semantics::device::{Code, IMAGE_BASE, Memory};

/// The most bytes that a section or a generated buffer may have.
pub(crate) const MAX_BYTES: u64 = 1 << 32;
/// The most scratch that a lane may have.
#[doc(hidden)]
pub const MAX_SCRATCH: u32 = 256 << 10;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The launch does not fit the kernel.
    #[error("{0}")]
    Setup(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Setup(problem())) }
}

/// One explicit argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Global memory. The kernel gets its address, and a run changes it in place.
    Buffer(Vec<u8>),
    /// Little-endian bytes that are passed as they are.
    Value(Vec<u8>),
}

impl Argument {
    pub fn bytes(&self) -> &[u8] {
        let (Argument::Buffer(bytes) | Argument::Value(bytes)) = self;
        bytes
    }

    /// The address of a buffer that is argument number `index`, counted from 0.
    pub const fn address(index: usize) -> u64 {
        Memory::slot(index)
    }
}

/// Which kernel to run, and on how many work-items.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    pub kernel: String,
    /// In workgroups.
    pub grid: [u32; 3],
    /// In work-items. It may be left out if the kernel requires one size.
    pub workgroup: Option<[u32; 3]>,
    /// In workgroups. Without it, the kernel's own cluster size applies, if it has one.
    pub cluster: Option<[u32; 3]>,
    /// Bytes of LDS besides those that the kernel declares.
    pub dynamic_lds: u32,
}

impl Launch {
    /// One workgroup of `kernel`.
    pub fn new(kernel: impl Into<String>) -> Launch {
        Launch {
            kernel: kernel.into(),
            grid: [1; 3],
            workgroup: None,
            cluster: None,
            dynamic_lds: 0,
        }
    }

    pub fn run(
        &self,
        object: &CodeObject,
        emulator: &Emulator,
        arguments: &mut [Argument],
    ) -> Result<Statistics, Error> {
        let kernel = self.find(&object.image)?;
        let metadata = Metadata::of(kernel)?;
        let (mut code, mut memory) = load(&object.image)?;
        let mut dispatch = dispatch::dispatch(self, kernel, &metadata)?;
        let kernarg = arguments::kernarg(self, &dispatch, kernel, &metadata, arguments)?;
        dispatch.user_sgprs =
            dispatch::user_sgprs(kernel, &dispatch, kernarg, &mut memory, arguments.len())?;

        for (index, argument) in arguments.iter_mut().enumerate() {
            if let Argument::Buffer(bytes) = argument {
                memory.map(
                    &format!("argument {index}"),
                    Argument::address(index),
                    std::mem::take(bytes),
                    true,
                );
            }
        }
        let outcome = emulator.run(&mut code, &dispatch, &mut memory);
        for (index, argument) in arguments.iter_mut().enumerate() {
            if let Argument::Buffer(bytes) = argument {
                *bytes = memory.take(Argument::address(index));
            }
        }
        Ok(outcome?)
    }

    fn find<'a>(&self, image: &'a Image) -> Result<&'a Kernel, Error> {
        const SHOWN: usize = 12;
        image.kernels.iter().find(|kernel| kernel.name == self.kernel).ok_or_else(|| {
            let mut names: Vec<_> =
                image.kernels.iter().map(|kernel| kernel.name.as_str()).take(SHOWN).collect();
            names.extend((image.kernels.len() > SHOWN).then_some("and more"));
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            Error::Setup(format!("no kernel is named `{}`; the object has: {known}", self.kernel))
        })
    }
}

/// Does the loader's work.
fn load(image: &Image) -> Result<(Code, Memory), Error> {
    let (mut code, mut memory) = (Code::default(), Memory::default());
    for section in &image.sections {
        ensure(section.address.saturating_add(section.size) < MAX_BYTES, || {
            format!("section {} reaches past 4 GiB", section.name)
        })?;
        let mut bytes = vec![0; section.size as usize];
        bytes.iter_mut().zip(section.bytes.iter()).for_each(|(place, byte)| *place = *byte);
        for relocation in
            image.relocations.iter().filter(|relocation| section.contains(relocation.address))
        {
            // An external address stays 0, which no access reaches unnoticed.
            if let Referent::Address(target) = relocation.referent {
                let field = bytes[(relocation.address - section.address) as usize..].iter_mut();
                field
                    .zip(IMAGE_BASE.wrapping_add(target).to_le_bytes())
                    .take(relocation.size.into())
                    .for_each(|(place, byte)| *place = byte);
            }
        }
        if section.executable {
            code.add(
                section.address,
                bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect(),
            );
        }
        memory.map(&section.name, IMAGE_BASE + section.address, bytes, section.writable);
    }
    Ok((code, memory))
}
