//! What `scan` and `corpus check` read of a folder, and what they say of the rest.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::library::{bundle, compressed, cost};
use crate::world::{LOAD, World, assert_has, finish, object};

const LFS: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
const HOST_ONLY: &str = "echo 'int f;' | clang-22 -x c -c - -o host.o";

fn shell(world: &World, script: &str) {
    finish(world.command("bash").args(["-ec", script]), 0);
}

/// With `corpus/clean.hsaco`, which A0 can run, and `b0`, which it cannot.
fn with_clean() -> World {
    let world = World::new();
    world.write("corpus/clean.hsaco", object("clean", "v_nop"));
    world.write("b0", object("load", LOAD));
    world
}

crate::tests! {
    fn scan_follows_links_and_counts_each_file_once() {
        let world = with_clean();
        symlink("clean.hsaco", world.path("corpus/alias.hsaco")).unwrap();
        symlink(".", world.path("corpus/loop")).unwrap();
        world.write("corpus/picture.png", LFS);
        let objects = world.run("scan corpus --json", 0).json()["objects"].clone();
        assert_eq!((&objects[0]["file"], &objects[1]), (&json!("corpus/clean.hsaco"), &json!(null)));
        symlink("../b0", world.path("corpus/link.hsaco")).unwrap();
        world.run("scan corpus", 1);
    }

    fn what_was_not_read_is_named_and_never_passes() {
        let bitcode = bundle(&[("gfx1250", b"BC\xc0\xde")]);
        let portable = bundle(&[("amdgcnspirv", b"\x03\x02\x23\x07")]);
        for (script, contents, cause) in [
            ("cp file corpus/x.hsaco", &b""[..], "not a code object"),
            ("cp file corpus/x.hsaco", LFS.as_bytes(), "Git LFS pointer"),
            ("cp file corpus/x.so.1", LFS.as_bytes(), "Git LFS pointer"),
            ("cp file corpus/x", &bitcode, "bitcode"),
            ("cp file corpus/x", &portable, "amdgcnspirv"),
            ("ln -s nowhere corpus/x.so", b"", "No such file"),
            ("mkfifo corpus/x.hsaco", b"", "not a regular file"),
        ] {
            let world = with_clean();
            world.write("file", contents);
            shell(&world, script);
            let output = world.run("scan corpus", 3);
            assert_has(&output.stderr, &["not read: corpus/x", cause]);
            assert!(!output.stdout.contains("can run"), "{}", output.stdout);
            assert_has(&world.run("scan corpus --json", 3).json()["unread"][0]["reason"], &[cause]);
            world.run("scan corpus b0", 1);
            world.run("corpus check corpus --outputs corpus", 3);
        }
    }

    fn scan_goes_on_past_a_host_library_and_past_damage() {
        let world = with_clean();
        shell(&world, HOST_ONLY);
        assert_has(world.run("scan host.o corpus/clean.hsaco", 0).stderr, &["passed over host.o"]);
        assert_has(world.run("scan host.o", 2).stderr, &["holds no device code"]);
        world.write("folder/empty.hsaco", "");
        assert_has(world.run("scan --list folder b0", 3).stderr, &["not read: folder/empty.hsaco"]);
        world.write("cut", &object("cut", LOAD)[..900]);
        let report = world.run("scan cut b0 --json", 2).json();
        assert_has(&report["error"], &["cut: truncated"]);
        assert_eq!(report["findings"][0]["kernel"], "load");

        shell(&world, "llvm-objcopy-22 --add-section .rocm_kpack_ref=b0 host.o corpus/split.so");
        assert_has(world.run("scan corpus", 3).stderr, &["split.so", "kpack"]);
    }

    fn generic_objects_offloading_sections_and_static_libraries_are_read() {
        const FLAGS: usize = 48;
        let world = with_clean();
        let mut generic = object("load", LOAD);
        generic[FLAGS] = 0x5b;
        world.write("generic", generic);
        shell(&world, &format!("{HOST_ONLY}
            for image in corpus/clean.hsaco b0; do
                llvm-offload-binary-22 -o one --image=file=$image,triple=amdgcn-amd-amdhsa,arch=gfx1250
                cat one >> both
            done
            llvm-objcopy-22 --add-section .llvm.offloading=both host.o openmp.o
            llvm-objcopy-22 --add-section __CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx1250=b0 host.o rdc.o
            llvm-ar-22 rc static.a host.o openmp.o rdc.o"));
        for (file, count) in [("generic", 1), ("one", 1), ("openmp.o", 2), ("rdc.o", 1), ("static.a", 3)] {
            let report = world.run(&format!("scan {file} --json"), 1).json();
            assert_eq!(report["objects"].as_array().unwrap().len(), count, "{file}");
            assert_eq!(report["findings"][0]["kernel"], "load");
        }
    }

    fn a_pipe_in_place_of_an_output_fails_at_once() {
        let world = with_clean();
        for make in ["mkfifo", "ln -s /dev/zero", "mkdir"] {
            world.write("translate", format!("rm \"$2\"; {make} \"$2\""));
            let line = "corpus check corpus --translator 'sh translate {input} {output}'";
            assert_has(world.run(line, 3).stdout, &["not a regular file"]);
        }
        shell(&world, "mkdir out; mkfifo out/clean.hsaco");
        assert_has(world.run("corpus check corpus --outputs out", 3).stdout, &["not a regular file"]);
    }

    fn memory_does_not_grow_with_the_bundles() {
        let (world, ours) = (World::new(), object("k", "v_nop"));
        let noise: Vec<_> = (0..1u32 << 20).flat_map(|it| (it % 9001).pow(2).to_le_bytes()).collect();
        let one = compressed(&bundle(&[("gfx942", &noise), ("gfx1250", &ours)]));
        for line in ["scan --list corpus", "corpus check corpus --outputs corpus --workers 1"] {
            let [few, many] = [4, 40].map(|count| {
                world.write("corpus/library.hipfb", one.repeat(count));
                cost(&mut world.rjcheck(line)).1
            });
            assert!(many < few + 40.0, "{line}: {few} MiB, and then {many}");
        }
    }

    /// The translator destroys the library, so a second reading would fail.
    fn a_container_is_unpacked_once() {
        let world = World::new();
        let one = |name| compressed(&bundle(&[("gfx1250", &object(name, "v_nop"))]));
        world.write("corpus/library.hipfb", ["a", "b", "c"].map(one).concat());
        world.write("translate", "rm -f corpus/library.hipfb; cat \"$1\"");
        let output = world.run("corpus check corpus --workers 1 --translator 'sh translate {input}'", 0);
        assert_has(output.stdout, &["3 objects: 3 proved"]);
    }

    fn a_list_may_end_in_blank_lines() {
        let (world, sums) = (World::with_extraction(&["a", "b"]), "corpus/manifests/SHA256SUMS");
        let lines = world.read(sums);
        world.write(sums, format!("{lines}\n \r\n\n"));
        assert_eq!(world.check("", "", 0).objects().len(), 2);
        world.write(sums, lines.replacen('\n', "\n\n", 1));
        assert_has(world.check("", "", 2).stderr, &["line 3", "after a blank line"]);
    }
}
