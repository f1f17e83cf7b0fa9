//! Every container gives back the objects put into it, and damage gives an error.

use std::io::Write;

use md5::{Digest, Md5};
use rand::{Rng, SeedableRng};
use rjcheck_corpus::code_object::{CodeObject, Identity};
use rjcheck_corpus::container::{self, Error};
use rmpv::Value;

const BUNDLE: &[u8] = include_bytes!("../../tests/objects/containers/bundle.hipfb");
const COMPRESSED: &[u8] = include_bytes!("../../tests/objects/containers/compressed.hipfb");
const LIBRARY: &[u8] = include_bytes!("../../tests/objects/containers/libkernels.so");

fn objects(file: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    container::supported_entries(file)?.iter().map(|e| Ok(e.bytes()?.into_owned())).collect()
}

fn compress(bundle: &[u8], version: u16, method: u16, size: u64) -> Vec<u8> {
    let data = if method == 0 {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
        encoder.write_all(bundle).unwrap();
        encoder.finish().unwrap()
    } else {
        zstd::encode_all(bundle, 1).unwrap()
    };
    let width = if version == 3 { 8 } else { 4 };
    let total = (16 + 2 * width + data.len()).to_le_bytes();
    let total = if version == 1 { &[][..] } else { &total[..width] };
    let (size, hash) = (&size.to_le_bytes()[..width], &Md5::digest(bundle)[..8]);
    [b"CCOB", &version.to_le_bytes()[..], &method.to_le_bytes(), total, size, hash, &data].concat()
}

fn map<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Map(fields.map(|(key, value)| (key.into(), value)).to_vec())
}

fn kpack(objects: &[Vec<u8>], compressed: bool) -> Vec<u8> {
    let mut data = if compressed { (objects.len() as u32).to_le_bytes().to_vec() } else { vec![] };
    let (mut toc, mut blobs) = (Vec::new(), Vec::new());
    for (ordinal, object) in objects.iter().enumerate() {
        let entry = map([("ordinal", ordinal.into()), ("original_size", object.len().into())]);
        toc.insert(0, (format!("lib/{ordinal}.so").into(), map([("gfx1250:xnack+", entry)])));
        if compressed {
            let frame = zstd::encode_all(&object[..], 1).unwrap();
            data.extend((frame.len() as u32).to_le_bytes().iter().chain(&frame));
        } else {
            blobs.push(map([("offset", (64 + data.len()).into()), ("size", object.len().into())]));
            data.extend(object);
        }
    }
    let index = map([
        ("compression_scheme", if compressed { "zstd-per-kernel" } else { "none" }.into()),
        ("toc", Value::Map(toc)),
        ("blobs", blobs.into()),
        ("zstd_offset", 64.into()),
    ]);
    let offset = (64 + data.len() as u64).to_le_bytes();
    let mut file = [b"KPAK\x01\0\0\0", &offset[..], &[0; 48], &data].concat();
    rmpv::encode::write_value(&mut file, &index).unwrap();
    file
}

#[test]
fn clang_containers_hold_their_kernels() {
    for (file, count) in [(BUNDLE, 1), (COMPRESSED, 1), (LIBRARY, 2)] {
        let objects = objects(file).unwrap();
        assert_eq!(objects.len(), count);
        for object in &objects {
            let image = CodeObject::parse(object).unwrap().image;
            assert!(!image.kernels.is_empty());
            for kernel in &image.kernels {
                assert!(image.section_at(kernel.entry()).unwrap().executable);
                assert_eq!(kernel.metadata[".name"], kernel.name);
            }
        }
    }
}

#[test]
fn every_compression_round_trips_back_to_back() {
    let object = objects(BUNDLE).unwrap().remove(0);
    for (version, method) in [1, 2, 3].into_iter().flat_map(|v| [(v, 0), (v, 1)]) {
        let one = compress(BUNDLE, version, method, BUNDLE.len() as u64);
        let file = [&one, &[0; 100][..], &one, BUNDLE].concat();
        assert!(objects(&file).unwrap() == [&object[..]; 3], "version {version}, method {method}");
    }
}

#[test]
fn kpack_round_trips() {
    let expected = objects(LIBRARY).unwrap();
    for compressed in [false, true] {
        assert!(objects(&kpack(&expected, compressed)).unwrap() == expected);
    }
}

#[test]
fn errors_name_their_cause() {
    let entries = container::entries(BUNDLE).unwrap();
    let foreign = entries.iter().find(|entry| !entry.target.is_supported()).unwrap();
    for (file, expected) in [
        (&foreign.bytes().unwrap()[..], "gfx942"),
        (&compress(BUNDLE, 3, 1, 5 << 30), "over the limit of 4 GiB"),
        (&compress(BUNDLE, 3, 1, 100), "does not unpack to the 100 bytes"),
        (&BUNDLE[..5000], "runs past the end"),
        (b"text", "not a code object"),
    ] {
        let message = objects(file).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(matches!(container::select(LIBRARY, 2), Err(Error::Index { index: 2, count: 2 })));
}

#[test]
fn identity_is_fnv1a() {
    assert_eq!(Identity::of(b"a").to_string(), "fnv1a64:af63dc4c8601ec8c");
}

#[test]
fn damaged_files_never_panic_and_truncated_ones_never_parse() {
    let parses = |file: &[u8]| {
        objects(file).is_ok_and(|objects| objects.iter().all(|o| CodeObject::parse(o).is_ok()))
    };
    let bare = objects(LIBRARY).unwrap();
    let mut random = rand_pcg::Pcg64::seed_from_u64(1);
    for file in [BUNDLE, COMPRESSED, LIBRARY, &bare[0], &kpack(&bare, true)] {
        assert!(parses(file));
        for _ in 0..400 {
            let mut damaged = file.to_vec();
            for _ in 0..8 {
                damaged[random.random_range(0..file.len())] = random.random();
            }
            parses(&damaged);
            assert!(!parses(&file[..random.random_range(0..file.len())]));
        }
    }
}
