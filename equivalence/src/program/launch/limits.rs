//! What a kernel asks for, against what the processor has and what the runtime is told.

use rjcheck_semantics::descriptor::VGPR_GRANULE;
use rjcheck_semantics::model::{Alternative, Fact, Model};

use super::descriptor::{Resources, private_size};
use super::{Account, Kernel};
use crate::side::{A0, B0};

/// A workgroup's waves are spread over four SIMDs, and all must be resident at once.
const SIMDS: u64 = 4;
const VGPRS_PER_SIMD: u64 = 1024;
const LANES: u64 = 32;
const LARGEST_WORKGROUP: u64 = 1024;
/// Every wave gets this many, whatever its descriptor says.
const SGPRS: u64 = 128;
/// For each lane: a wave's scratch is counted in 18 bits, in units of 256 bytes. LLVM refuses more.
const MOST_PRIVATE_BYTES: u64 = ((1 << 18) - 1) * 256 / LANES;

pub(super) fn check(kernels: [&Kernel; 2], model: &Model, account: &mut Account) {
    workgroup(kernels, account);
    private_memory(kernels, model, account);
    register_counts(kernels, account);
}

pub(super) fn number(kernel: &Kernel, key: &str) -> Option<u64> {
    kernel.metadata.get(key)?.parse().ok()
}

/// The most work-items that the note lets a workgroup have.
fn declared_workgroup(kernel: &Kernel) -> Option<u64> {
    let required = kernel.metadata.get(".reqd_workgroup_size").and_then(|list| {
        let mut sizes = list.trim_matches(['[', ']']).split(',');
        sizes.try_fold(1u64, |product, size| product.checked_mul(size.trim().parse().ok()?))
    });
    // Zero stands for no requirement.
    let limits = [required, number(kernel, ".max_flat_workgroup_size")];
    limits.into_iter().flatten().filter(|&limit| limit > 0).min()
}

fn workgroup(kernels: [&Kernel; 2], account: &mut Account) {
    let vgprs = kernels.map(|kernel| u64::from(Resources::of(kernel).vgprs));
    let [fitted, fits] = vgprs.map(|vgprs| VGPRS_PER_SIMD / vgprs * SIMDS * LANES);
    let declared = declared_workgroup(kernels[B0]);
    let needed = declared.unwrap_or(LARGEST_WORKGROUP).min(fitted).min(LARGEST_WORKGROUP);
    if fits >= needed {
        return;
    }
    let [b0, a0] = vgprs;
    let message = format!(
        "the descriptor raises the VGPR count from {b0} to {a0}, so a workgroup can have only {fits} work-items, not {needed}"
    );
    if kernels[B0].metadata.is_empty() {
        account.warnings.push(format!("{message}; no metadata says how many it needs"));
    } else {
        account.refute(message);
    }
}

/// The note's value of `key` on each side, unless there is none or A0 has lost it.
fn noted(kernels: [&Kernel; 2], key: &str, account: &mut Account) -> Option<[u64; 2]> {
    if let [Some(b0), Some(a0)] = kernels.map(|kernel| number(kernel, key)) {
        return Some([b0, a0]);
    }
    let [b0, a0] = kernels.map(|kernel| kernel.metadata.get(key).map_or("nothing", |text| text));
    if b0 != a0 {
        account.refute(format!("the metadata changes {key} from {b0} to {a0}"));
    }
    None
}

fn private_memory(kernels: [&Kernel; 2], model: &Model, account: &mut Account) {
    let noted = noted(kernels, ".private_segment_fixed_size", account);
    for (place, sizes) in [("descriptor", Some(kernels.map(private_size))), ("metadata", noted)] {
        if let Some([_, a0]) = sizes.filter(|&[b0, a0]| a0 > b0.max(MOST_PRIVATE_BYTES)) {
            account.refute(format!(
                "the {place} asks for {a0} private bytes, and a lane can have {MOST_PRIVATE_BYTES}"
            ));
        }
    }
    let Some([was_noted, is_noted]) = noted else { return };
    let [b0, a0] = kernels.map(|kernel| Resources::of(kernel).private_bytes);
    let needed = if a0 > b0 { a0.max(was_noted) } else { was_noted };
    if is_noted >= needed {
        return;
    }
    let fact = Fact::PrivateSize;
    account.assumptions.insert(fact);
    let source = if needed == a0 { "the descriptor" } else { "B0's metadata" };
    let message = format!("the metadata gives {is_noted} private bytes, but {source} {needed}");
    if model.has(Alternative::PrivateFromDescriptor) {
        account.warnings.push(message);
    } else {
        account.refute(format!(
            "{message}; for a loader that reads the descriptor, use --model {}={}",
            fact.name(),
            Alternative::PrivateFromDescriptor.name()
        ));
    }
}

/// The hardware never sees these, but the runtime works out occupancy from them.
fn register_counts(kernels: [&Kernel; 2], account: &mut Account) {
    let vgprs = kernels.map(|kernel| u64::from(Resources::of(kernel).vgprs));
    let noted_vgprs = noted(kernels, ".vgpr_count", account);
    let noted_sgprs = noted(kernels, ".sgpr_count", account);
    for (file, counts, given) in [("VGPRs", noted_vgprs, vgprs[A0]), ("SGPRs", noted_sgprs, SGPRS)]
    {
        if let Some([_, a0]) = counts.filter(|&[b0, a0]| a0 > b0.max(given)) {
            account.refute(format!("the metadata counts {a0} {file}, but a wave gets {given}"));
        }
    }
    let Some(counts) = noted_vgprs else { return };
    let [b0, a0] =
        [B0, A0].map(|side| vgprs[side].saturating_sub(counts[side]) / u64::from(VGPR_GRANULE));
    if a0 > b0 {
        account.warnings.push(format!(
            "the metadata counts {} VGPRs, but the descriptor takes {}, so occupancy is overestimated",
            counts[A0], vgprs[A0]
        ));
    }
}
