//! Where things lie: alignments, and what the instruction prefetcher finds behind the code.

use super::descriptor::{ENTRY_ALIGNMENT, PREFETCH_LINE, prefetch_bytes};
use super::{Account, Envelope, Image, Kernel, Section};
use crate::program::image::PADDING;

const DESCRIPTOR_ALIGNMENT: u64 = 64;
/// What the ISA guide (2.4) asks for behind the last instruction, in bytes.
const END_PADDING: u64 = 256;

pub(super) fn check_object(images: [&Image; 2], [b0, a0]: [&Envelope; 2], account: &mut Account) {
    for (name, old) in &b0.alignments {
        let needed = old.declared.min(old.assured);
        if let Some(new) = a0.alignments.get(name).filter(|new| new.assured < needed) {
            let assured = new.assured;
            account.refute(format!("section {name} is aligned to {assured} bytes, not {needed}"));
        }
    }
    let [old, new] = images.map(|image| {
        let is_stray = |address| image.section_at(address).is_none();
        image.relocations.iter().filter(|entry| is_stray(entry.address)).count()
    });
    if new > old {
        account.refute("a relocation patches something other than code or data".to_owned());
    }
    let [old, new] = images.map(|image| image.sections.iter().filter_map(end_padding).min());
    if let Some((old, new)) = old.zip(new).filter(|(old, new)| new < old) {
        account.warnings.push(format!(
            "the code ends in {new} bytes of padding, where B0 has {old}; the prefetcher may read {END_PADDING}"
        ));
    }
}

/// Counts no further than is needed.
fn end_padding(section: &Section) -> Option<u64> {
    let words = section.bytes.as_chunks().0.iter().rev();
    let padding = words.take_while(|&word| PADDING.contains(word) || *word == [0; 4]);
    section.holds_instructions().then(|| 4 * padding.take(END_PADDING as usize / 4).count() as u64)
}

pub(super) fn check_kernel(images: [&Image; 2], kernels: [&Kernel; 2], account: &mut Account) {
    for (what, [old, new], alignment) in [
        ("descriptor", kernels.map(|kernel| kernel.descriptor_address), DESCRIPTOR_ALIGNMENT),
        ("entry", kernels.map(Kernel::entry), ENTRY_ALIGNMENT),
    ] {
        if ![0, old % alignment].contains(&(new % alignment)) {
            account.refute(format!("the {what}, at {new:#x}, is not aligned to {alignment} bytes"));
        }
    }
    match [0, 1].map(|side| prefetch_overrun(images[side], kernels[side])) {
        [Some(_), None] => {
            account.refute(format!("the entry, at {:#x}, is not in code", kernels[1].entry()));
        }
        [Some(old), Some(new)] if new > old => {
            let [was, size] = kernels.map(prefetch_bytes);
            let message = format!(
                "the descriptor prefetches {size} bytes from the entry, {new} of them past the code"
            );
            // Losing the end padding, or overrunning as B0 does, is no new fault.
            if size > was || (old == 0 && new > END_PADDING) {
                account.refute(message);
            } else {
                account.warnings.push(message);
            }
        }
        _ => {}
    }
}

/// How far the prefetch at launch reads past the last cache line of the entry's section.
fn prefetch_overrun(image: &Image, kernel: &Kernel) -> Option<u64> {
    let section = image.section_at(kernel.entry()).filter(|section| section.executable)?;
    let left = section.size - (kernel.entry() - section.address);
    Some(prefetch_bytes(kernel).saturating_sub(left) / PREFETCH_LINE * PREFETCH_LINE)
}
