//! `scan --list` and `corpus check` on a large HIP library, against decompressing and hashing it once.
//!
//! `cargo bench --bench library`. The library has the proportions of a real one: 45 bundles, each
//! with 2 MiB of code for each of 25 processors.

#[path = "../tests/gate/library.rs"]
mod library;
#[path = "../tests/gate/stand_in.rs"]
#[expect(dead_code, reason = "it serves the tests")]
mod stand_in;
#[path = "../tests/gate/world.rs"]
#[expect(dead_code, reason = "the rest serves the tests")]
mod world;

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use library::{HEADER_BYTES, bundle, compressed, cost};
use md5::{Digest, Md5};
use rand::{Rng, SeedableRng};
use world::World;

const BUNDLES: usize = 45;
const PROCESSORS: usize = 25;
const IMAGE_BYTES: usize = 2 << 20;

/// Images that differ a little from one processor to the next.
fn make_bundle() -> Vec<u8> {
    let mut random = rand_pcg::Pcg64::seed_from_u64(1);
    let phrases: Vec<[u8; 32]> = (0..4096).map(|_| random.random()).collect();
    let code: Vec<u8> = (0..IMAGE_BYTES / 32)
        .flat_map(|_| phrases[random.random_range(0..phrases.len())])
        .collect();
    let mut images = vec![code; PROCESSORS];
    for image in &mut images {
        (0..1000).for_each(|_| image[random.random_range(0..IMAGE_BYTES)] = random.random());
    }
    let ours = world::object("kernel", "v_nop");
    images[0][..ours.len()].copy_from_slice(&ours);
    let names = std::iter::once("gfx1250").chain(std::iter::repeat("gfx942"));
    compressed(&bundle(&names.zip(images.iter().map(Vec::as_slice)).collect::<Vec<_>>()))
}

/// The least that a reader can do: one decompressor, one buffer, and MD5 as the format demands.
fn unpack(one: &[u8]) {
    let mut decompressor = zstd::bulk::Decompressor::new().unwrap();
    let mut buffer = Vec::with_capacity((PROCESSORS + 1) * IMAGE_BYTES);
    for _ in 0..BUNDLES {
        decompressor.decompress_to_buffer(&one[HEADER_BYTES..], &mut buffer).unwrap();
        assert_eq!(Md5::digest(&buffer)[..8], one[HEADER_BYTES - 8..HEADER_BYTES]);
    }
}

fn main() {
    // These run in processes of their own, since a child's peak memory starts at its parent's.
    match std::env::args().nth(1).as_deref() {
        Some("make") => return fs::write("one", make_bundle()).unwrap(),
        Some("unpack") => return unpack(&fs::read("one").unwrap()),
        _ => {}
    }
    let world = World::new();
    let own = |step| {
        cost(Command::new(std::env::current_exe().unwrap()).arg(step).current_dir(world.path("")))
    };
    own("make");
    let (baseline, _) = own("unpack");
    println!("decompressing and hashing {BUNDLES} bundles once: {baseline:.1} s of CPU");
    let one = fs::read(world.path("one")).unwrap();
    fs::create_dir(world.path("corpus")).unwrap();
    for times in [1, 10] {
        let mut file = File::create(world.path("corpus/library.hipfb")).unwrap();
        (0..times * BUNDLES).for_each(|_| file.write_all(&one).unwrap());
        for line in
            ["scan --list corpus", "corpus check corpus --workers 2 --translator 'cat {input}'"]
        {
            let (cpu, peak) = cost(&mut world.rjcheck(line));
            let (count, ratio) = (times * BUNDLES, cpu / baseline / times as f64);
            println!(
                "{count:3} bundles, {line:.12}: {cpu:5.1} s, {ratio:.2} times that, {peak:.0} MiB"
            );
        }
    }
}
