//! Offload bundles as Clang lays them out, and what a command spends on them.

use std::process::{Command, Stdio};

use md5::{Digest, Md5};
use wait4::Wait4;

/// A plain bundle with an image for each processor.
pub fn bundle(images: &[(&str, &[u8])]) -> Vec<u8> {
    let ids: Vec<_> =
        images.iter().map(|it| format!("hipv4-amdgcn-amd-amdhsa--{}", it.0)).collect();
    let mut file = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &ids.len().to_le_bytes()].concat();
    let mut offset = file.len() + ids.iter().map(|id| 24 + id.len()).sum::<usize>();
    for (id, (_, image)) in ids.iter().zip(images) {
        file.extend([offset, image.len(), id.len()].map(usize::to_le_bytes).concat());
        file.extend(id.as_bytes());
        offset += image.len();
    }
    images.iter().for_each(|(_, image)| file.extend(*image));
    file
}

pub const HEADER_BYTES: usize = 32;

/// `bundle` under zstd, in version 3, with a window that spans several images.
pub fn compressed(bundle: &[u8]) -> Vec<u8> {
    let mut compressor = zstd::bulk::Compressor::new(3).unwrap();
    compressor.long_distance_matching(true).unwrap();
    let data = compressor.compress(bundle).unwrap();
    let sizes = [HEADER_BYTES + data.len(), bundle.len()].map(usize::to_le_bytes).concat();
    [&b"CCOB\x03\0\x01\0"[..], &sizes, &Md5::digest(bundle)[..8], &data].concat()
}

/// The CPU seconds and peak MiB of a command that must succeed. The peak is at least the caller's own.
pub fn cost(command: &mut Command) -> (f64, f64) {
    let used =
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap().wait4().unwrap();
    assert!(used.status.success(), "{command:?}");
    let cpu = used.rusage.utime + used.rusage.stime;
    (cpu.as_secs_f64(), used.rusage.maxrss as f64 / f64::from(1 << 20))
}
