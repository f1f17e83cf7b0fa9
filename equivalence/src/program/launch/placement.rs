//! Where things lie: alignments, and what the instruction prefetcher finds behind the code.

use rjcheck_semantics::descriptor::{self, ENTRY_ALIGNMENT, PREFETCH_LINE};

use super::descriptor::prefetch_bytes;
use super::{Account, Envelope, Image, Kernel, Section};
use crate::program::image::PADDING;
use crate::side::{A0, B0};

/// What the ISA guide (2.4) asks for behind the last instruction, in bytes.
const END_PADDING: u64 = 256;

pub(super) fn check_object(images: [&Image; 2], [b0, a0]: [&Envelope; 2], account: &mut Account) {
    for (name, b0_value) in &b0.alignments {
        let needed = b0_value.declared.min(b0_value.assured);
        if let Some(a0_value) = a0.alignments.get(name).filter(|a0_value| a0_value.assured < needed)
        {
            let assured = a0_value.assured;
            account.refute(format!("section {name} is aligned to {assured} bytes, not {needed}"));
        }
    }
    let [b0_value, a0_value] = images.map(|image| {
        let is_stray = |address| image.section_at(address).is_none();
        image.relocations.iter().filter(|entry| is_stray(entry.address)).count()
    });
    if a0_value > b0_value {
        account.refute("a relocation patches something other than code or data".to_owned());
    }
    let [b0_value, a0_value] =
        images.map(|image| image.sections.iter().filter_map(end_padding).min());
    if let Some((b0_value, a0_value)) =
        b0_value.zip(a0_value).filter(|(b0_value, a0_value)| a0_value < b0_value)
    {
        account.warnings.push(format!(
            "the code ends in {a0_value} bytes of padding, where B0 has {b0_value}; the prefetcher may read {END_PADDING}"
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
    for (what, [b0, a0], alignment) in [
        ("descriptor", kernels.map(|kernel| kernel.descriptor_address), descriptor::ALIGNMENT),
        ("entry", kernels.map(Kernel::entry), ENTRY_ALIGNMENT),
    ] {
        if ![0, b0 % alignment].contains(&(a0 % alignment)) {
            account.refute(format!("the {what}, at {a0:#x}, is not aligned to {alignment} bytes"));
        }
    }
    match [B0, A0].map(|side| prefetch_overrun(images[side], kernels[side])) {
        [Some(_), None] => {
            account.refute(format!("the entry, at {:#x}, is not in code", kernels[A0].entry()));
        }
        [Some(b0), Some(a0)] if a0 > b0 => {
            let [was, size] = kernels.map(prefetch_bytes);
            let message = format!(
                "the descriptor prefetches {size} bytes from the entry, {a0} of them past the code"
            );
            // A0 prefetches further past the code than B0. That is a fault if A0 asks for more bytes, or if
            // B0 stayed inside and A0 overruns by more than lost padding explains. Otherwise it only warns.
            // Example: A0 drops 256 bytes of `s_code_end` that B0's prefetch covered, which warns. If
            // it also raised the size of the prefetch, it would be refuted.
            if size > was || (b0 == 0 && a0 > END_PADDING) {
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
