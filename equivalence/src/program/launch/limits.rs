//! What a kernel asks for, against what the processor has and what the runtime is told.

use rjcheck_semantics::model::{Alternative, Fact, Model};

use super::descriptor::{Resources, VGPR_GRANULE, private_size};
use super::{Account, Kernel};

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

fn number(kernel: &Kernel, key: &str) -> Option<u64> {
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
    let declared = declared_workgroup(kernels[0]);
    let needed = declared.unwrap_or(LARGEST_WORKGROUP).min(fitted).min(LARGEST_WORKGROUP);
    if fits >= needed {
        return;
    }
    let [old, new] = vgprs;
    let message = format!(
        "the descriptor raises the VGPR count from {old} to {new}, so a workgroup can have only {fits} work-items, not {needed}"
    );
    if kernels[0].metadata.is_empty() {
        account.warnings.push(format!("{message}; no metadata says how many it needs"));
    } else {
        account.refute(message);
    }
}

/// The note's value of `key` on each side, unless there is none or A0 has lost it.
fn noted(kernels: [&Kernel; 2], key: &str, account: &mut Account) -> Option<[u64; 2]> {
    if let [Some(old), Some(new)] = kernels.map(|kernel| number(kernel, key)) {
        return Some([old, new]);
    }
    let [old, new] = kernels.map(|kernel| kernel.metadata.get(key).map_or("nothing", |text| text));
    if old != new {
        account.refute(format!("the metadata changes {key} from {old} to {new}"));
    }
    None
}

fn private_memory(kernels: [&Kernel; 2], model: &Model, account: &mut Account) {
    let noted = noted(kernels, ".private_segment_fixed_size", account);
    for (place, sizes) in [("descriptor", Some(kernels.map(private_size))), ("metadata", noted)] {
        if let Some([_, new]) = sizes.filter(|&[old, new]| new > old.max(MOST_PRIVATE_BYTES)) {
            account.refute(format!(
                "the {place} asks for {new} private bytes, and a lane can have {MOST_PRIVATE_BYTES}"
            ));
        }
    }
    let Some([was_noted, is_noted]) = noted else { return };
    let [old, new] = kernels.map(|kernel| Resources::of(kernel).private_bytes);
    let needed = if new > old { new.max(was_noted) } else { was_noted };
    if is_noted >= needed {
        return;
    }
    let fact = Fact::PrivateSize;
    account.assumptions.insert(fact);
    let source = if needed == new { "the descriptor" } else { "B0's metadata" };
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
    for (file, counts, given) in [("VGPRs", noted_vgprs, vgprs[1]), ("SGPRs", noted_sgprs, SGPRS)] {
        if let Some([_, new]) = counts.filter(|&[old, new]| new > old.max(given)) {
            account.refute(format!("the metadata counts {new} {file}, but a wave gets {given}"));
        }
    }
    let Some(counts) = noted_vgprs else { return };
    let [old, new] =
        [0, 1].map(|side| vgprs[side].saturating_sub(counts[side]) / u64::from(VGPR_GRANULE));
    if new > old {
        account.warnings.push(format!(
            "the metadata counts {} VGPRs, but the descriptor takes {}, so occupancy is overestimated",
            counts[1], vgprs[1]
        ));
    }
}
