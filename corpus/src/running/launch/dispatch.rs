//! The state in which a kernel descriptor starts its waves.

use super::metadata::Metadata;
use super::{Error, Launch, MAX_SCRATCH, ensure};
use rjcheck_equivalence::program::Kernel;
use rjcheck_semantics::descriptor::{self, Field};
use rjcheck_semantics::device::{Dispatch, Memory};

const MAX_WORKGROUP: u32 = 1024;
const MAX_CLUSTER: u64 = 16;
const MAX_LDS: u32 = 320 << 10;
/// What a kernel with calls of unknown depth gets for each lane, besides its fixed size.
const DYNAMIC_STACK: u32 = 16 << 10;

/// No field that a launch reads is wider than a word.
fn read(kernel: &Kernel, field: Field) -> u32 {
    field.of(&kernel.descriptor) as u32
}

fn volume(shape: [u32; 3]) -> u64 {
    shape.iter().fold(1, |volume: u64, &size| volume.saturating_mul(size.into()))
}

/// How many dimensions the launch uses.
pub fn dimensions(dispatch: &Dispatch) -> u32 {
    (1..3)
        .rfind(|&axis| dispatch.grid[axis] > 1 || dispatch.workgroup[axis] > 1)
        .map_or(1, |axis| axis as u32 + 1)
}

/// All of the dispatch but its user SGPRs.
pub fn dispatch(launch: &Launch, kernel: &Kernel, metadata: &Metadata) -> Result<Dispatch, Error> {
    let (name, grid) = (&kernel.name, launch.grid);
    let workgroup = launch.workgroup.or(metadata.workgroup).ok_or_else(|| {
        Error::Setup(format!("{name} needs a workgroup size, since it does not fix one"))
    })?;
    let largest = metadata.largest_workgroup.unwrap_or(MAX_WORKGROUP).min(MAX_WORKGROUP);
    ensure((1..=largest.into()).contains(&volume(workgroup)), || {
        format!("a workgroup of {name} has 1 to {largest} work-items, not {}", volume(workgroup))
    })?;
    if let Some(required) = metadata.workgroup {
        ensure(workgroup == required, || format!("{name} requires a workgroup of {required:?}"))?;
    }
    ensure(volume(grid) > 0 && grid[1].max(grid[2]) <= u16::MAX.into(), || {
        format!("a grid has 1 or more workgroups in x, and 1 to 65535 in y and z, not {grid:?}")
    })?;
    let cluster = launch.cluster.or(metadata.cluster);
    if let Some(cluster) = cluster {
        ensure((1..=MAX_CLUSTER).contains(&volume(cluster)), || {
            format!("a cluster has 1 to {MAX_CLUSTER} workgroups, not {cluster:?}")
        })?;
        ensure((0..3).all(|axis| grid[axis] % cluster[axis] == 0), || {
            format!("the grid {grid:?} is not a multiple of the cluster {cluster:?}")
        })?;
    }
    let lds_bytes = read(kernel, descriptor::GROUP_SIZE).saturating_add(launch.dynamic_lds);
    ensure(lds_bytes <= MAX_LDS, || {
        format!("{lds_bytes} bytes of LDS are more than the {MAX_LDS} there are")
    })?;
    let scratch_bytes = read(kernel, descriptor::PRIVATE_SIZE)
        .saturating_add(DYNAMIC_STACK * read(kernel, descriptor::USES_DYNAMIC_STACK));
    ensure(scratch_bytes <= MAX_SCRATCH, || {
        format!(
            "{name} asks for {scratch_bytes} bytes of scratch a lane; the limit is {MAX_SCRATCH}"
        )
    })?;
    Ok(Dispatch {
        entry: kernel.entry(),
        grid,
        workgroup,
        cluster,
        user_sgprs: Vec::new(),
        mode: descriptor::mode(&kernel.descriptor),
        vgprs: descriptor::vgprs(&kernel.descriptor),
        lds_bytes,
        scratch_bytes,
    })
}

fn words(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

/// The fields of an HSA dispatch packet that kernels read.
fn packet(dispatch: &Dispatch, kernarg: u64) -> Vec<u8> {
    let [x, y, z] = dispatch.workgroup;
    let mut packet = [0; 16];
    packet[..3].copy_from_slice(&[dimensions(dispatch) << 16, x | y << 16, z]);
    packet[3..6].copy_from_slice(
        &[0, 1, 2].map(|axis| dispatch.grid[axis].wrapping_mul(dispatch.workgroup[axis])),
    );
    packet[6..8].copy_from_slice(&[dispatch.scratch_bytes, dispatch.lds_bytes]);
    packet[10..12].copy_from_slice(&words(kernarg));
    packet.map(u32::to_le_bytes).as_flattened().into()
}

/// Maps the argument segment and the dispatch packet from slot `free` on, and returns the user SGPRs.
pub fn user_sgprs(
    kernel: &Kernel,
    dispatch: &Dispatch,
    kernarg: Vec<u8>,
    memory: &mut Memory,
    free: usize,
) -> Result<Vec<u32>, Error> {
    let (kernarg_address, packet_address) = (Memory::slot(free), Memory::slot(free + 1));
    // The segment buffer, packet, queue, arguments, dispatch id, flat scratch and scratch size.
    let values: [&[u32]; 7] = [
        &[0; 4],
        &words(packet_address),
        &[0; 2],
        &words(kernarg_address),
        &[0; 2],
        &[0; 2],
        &[dispatch.scratch_bytes],
    ];
    let enabled = (0..)
        .zip(values)
        .filter(|(bit, _)| read(kernel, descriptor::USER_SGPR_ENABLES) >> bit & 1 != 0);
    let mut sgprs: Vec<u32> = enabled.flat_map(|(_, words)| words).copied().collect();
    let preloaded = kernarg
        .as_chunks()
        .0
        .get(read(kernel, descriptor::PRELOAD_OFFSET) as usize..)
        .and_then(|rest| rest.get(..read(kernel, descriptor::PRELOAD_LENGTH) as usize));
    let preloaded = preloaded
        .ok_or_else(|| Error::Setup(format!("{} preloads more than its arguments", kernel.name)))?;
    sgprs.extend(preloaded.iter().map(|word| u32::from_le_bytes(*word)));
    memory.map("the kernel arguments", kernarg_address, kernarg, false);
    memory.map("the dispatch packet", packet_address, packet(dispatch, kernarg_address), false);
    Ok(sgprs)
}
