//! Input past each limit of docs/limits.md is refused, within a cap on memory and time.

use super::*;
use std::fs;

/// 1.5 GiB of data, and a minute of CPU time.
const CAPS: &str = "ulimit -d 1572864 -t 60; export RAYON_NUM_THREADS=2";
const OBJECT: &[u8] = include_bytes!("../objects/twins/hip_lds/b0.hsaco");

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("nop.s", "s_nop 0");
        folder.write("rows", "1 2 3 4");
        folder.write("corpus/k.hsaco", OBJECT);
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    #[track_caller]
    fn ends(&self, line: &str, status: i32, cause: &str) {
        let ran = finish(&mut script(self.0.path(), &format!("{CAPS}; {line}")), b"");
        let said = ran.out + &ran.err;
        assert!(
            ran.status == status && said.contains(cause),
            "{line}: {}: {said:.2000}",
            ran.status
        );
        assert!(said.len() < 10_000, "{line}: {said:.2000}");
    }

    /// `command` refuses a file `input` with these contents.
    #[track_caller]
    fn refuses(&self, command: &str, contents: impl AsRef<[u8]>, cause: &str) {
        self.write("input", contents);
        self.ends(&format!("rjcheck {command}"), 2, cause);
    }
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn endless_input() {
    let folder = Folder::new();
    let check = "rjcheck corpus check corpus --outputs corpus";
    for (line, cause) in [
        ("yes s_nop 0 | rjcheck pair - nop.s", "limit of 16 MiB"),
        ("rjcheck rule /dev/zero", "limit of 16 MiB"),
        ("yes 1 2 3 4 | rjcheck run nop.s -", "limit of 16 MiB"),
        ("rjcheck model --model /dev/zero", "limit of 16 MiB"),
        ("rjcheck run nop.s rows --extra /dev/zero", "limit of 256 MiB"),
        ("rjcheck run corpus/k.hsaco --kernel k --arg /dev/zero", "limit of 256 MiB"),
        ("yes | rjcheck scan /dev/stdin", "not a code object"),
        ("rjcheck object /dev/zero /dev/zero", "not a code object"),
        (&format!("{check} --waivers /dev/zero"), "limit of 256 MiB"),
        (&format!("{check} --ratchet --baseline /dev/zero"), "regular file"),
        ("rjcheck corpus merge /dev/zero", "regular file"),
    ] {
        folder.ends(line, 2, cause);
    }
    let finalize = |sums: &str, lock: &str| {
        format!(
            "rjcheck corpus finalize --fragments f --output o --input-manifest {sums} \
             --expected-failures rows --expected-rewrites rows --package-lock {lock} \
             --source-commit {0} --corpus-commit {0} --rocm-sdk-version 1",
            "a".repeat(40)
        )
    };
    folder.ends(&finalize("rows", "/dev/zero"), 1, "limit of 256 MiB");
    let collect = "rjcheck corpus collect --translator cat --corpus . --input-manifest /dev/stdin \
        --expected-failures rows --fragments f --workers 1 --timeout 1";
    let listed = format!("yes '{0}  objects/{0}.hsaco' | {collect}", "a".repeat(64));
    folder.ends(&listed, 1, "limit of 1000000 objects");
}

#[test]
fn huge_files() {
    let folder = Folder::new();
    for (line, cause) in [
        ("scan huge", "limit of 16 GiB"),
        ("run nop.s rows --extra huge", "limit of 4096 MiB"),
        ("corpus merge huge", "line 1: is larger than the limit of 256 MiB"),
        ("run corpus/k.hsaco --kernel k --arg zeros:f4:65536x65536", "at most 4 GiB"),
    ] {
        folder.ends(&format!("truncate -s 17G huge; rjcheck {line}"), 2, cause);
    }
}

#[test]
fn assembly() {
    let folder = Folder::new();
    let labels: String = (0..400_000).map(|number| format!("l{number}: ")).collect();
    for (text, cause) in [
        ("s_nop 0\n.p2align 12\n".repeat(500_000), "limit of 16777216 words"),
        ("s_nop 0\n".repeat(16_385), "at most 16384 words"),
        (".p2align 31".into(), "expected 0 to 12"),
        (".fill 4000000000, 4, 0".into(), "unknown directive"),
        (".rept 4000000000".into(), "unknown directive"),
        (format!("s_nop {}", nested("(", ")", 1_000_000)), "input:1:71: this nests too deeply"),
        (format!("s_nop {}", nested("-", "", 1_000_000)), "nests too deeply"),
        ("x".repeat(8 << 20), "input:1:1: unknown"),
        (format!("{labels}>:{}", " ".repeat(4 << 20)), "input:1:"),
    ] {
        folder.refuses("pair nop.s input", text, cause);
    }
    folder.write(
        "forks.s",
        (0..40)
            .map(|n| format!("s_bitcmp1_b32 s{n}, 0\ns_cbranch_scc1 1\ns_wait_kmcnt 0\n"))
            .collect::<String>(),
    );
    folder.ends("rjcheck pair forks.s nop.s --dead scc", 3, "1024 paths");
}

#[test]
fn rules() {
    let folder = Folder::new();
    let names: String = (0..65).map(|number| format!("number N{number}\n")).collect();
    let choices: String = (0..30).map(|number| format!("choice C{number} 0 1\n")).collect();
    let many: String = (0..8).map(|n| format!("choice C{n} 0 1\nflag F{n} x\n")).collect();
    let many = many + "choice D 0 1 2 3";
    let long = format!("flag F x\nlet L = '{}'", "x".repeat(4000));
    for (declarations, code, cause) in [
        ("", "s_nop 0\n".repeat(40_000), "limit of 256 KiB"),
        ("", format!("s_nop {}", "0".repeat(5000)), "limit of 4096 bytes"),
        (&names, "s_nop 0".into(), "after 64 other names"),
        (&choices, "s_nop 0".into(), "more than 4096 combinations"),
        (&many, "s_nop 0".into(), "limit of 200000 shapes"),
        ("operand D vgpr 33", "s_nop 0".into(), "1 to 32 registers"),
        ("", "for i in 0..4000000000000\nend".into(), "limit of 20000 steps"),
        ("", format!("for i in 0..19000\n{}end", "if 0\nend\n".repeat(20_000)), "20000 steps"),
        (&long, format!("for i in 0..9000\n{}\nend", "{L}".repeat(1000)), "limit of 4 MiB"),
        ("", "if 1\n".repeat(30_000), "nest past the limit of 32"),
        ("", format!("s_nop {{{}}}", nested("(", ")", 2000)), "nests too deeply"),
        ("", format!("s_nop {{{}}}", nested("1+", "", 2000)), "too long"),
    ] {
        let text = format!("rjcheck-rule 1\n{declarations}\nb0:\n{code}\na0:\n");
        folder.refuses("rule ./input", text, cause);
    }
}

#[test]
fn nested_data() {
    let folder = Folder::new();
    let json = format!(r#"{{"version": {}}}"#, nested("[", "]", 1_000_000));
    folder.refuses(
        "corpus check corpus --outputs corpus --waivers input",
        &json,
        "recursion limit",
    );
    folder.refuses("model --model ./input", &json, "recursion limit");
    let kpack = [&b"KPAK\x01\0\0\0\x10\0\0\0\0\0\0\0"[..], &[0x91; 1 << 20]].concat();
    folder.refuses("scan input", kpack, "depth limit");

    let array = "run corpus/k.hsaco --kernel k --arg a.npy";
    let header = format!("{{'shape': {}}}\n", nested("{", "", 30));
    let length = (header.len() as u16).to_le_bytes();
    folder.write("a.npy", [b"\x93NUMPY\x01\0", &length[..], header.as_bytes()].concat());
    folder.ends(&format!("rjcheck {array}"), 2, "header");
    folder.write("a.npy", b"\x93NUMPY\x02\0\xff\xff\xff\xff{}");
    folder.ends(&format!("rjcheck {array}"), 2, "header");
}

/// A compressed bundle of `blocks` times 128 KiB of zeros, whose header claims `size` bytes.
fn bomb(blocks: usize, size: u64) -> Vec<u8> {
    let frame =
        [&b"\x28\xb5\x2f\xfd\0\x58"[..], &b"\x02\0\x10\0".repeat(blocks), b"\x01\0\0"].concat();
    let total = 32 + frame.len() as u64;
    [b"CCOB\x03\0\x01\0", &total.to_le_bytes()[..], &size.to_le_bytes(), &[0; 8], &frame].concat()
}

#[test]
fn decompression_bombs() {
    const GIB_BLOCKS: usize = 8192;
    let folder = Folder::new();
    let padded = [bomb(3 * GIB_BLOCKS, 3 << 30), vec![0; 4 << 20]].concat();
    for (file, cause) in [
        (bomb(64 * GIB_BLOCKS, 64 << 30), "over the limit of 4 GiB"),
        (bomb(64 * GIB_BLOCKS, 1000), "does not unpack to the 1000 bytes"),
        (bomb(3 * GIB_BLOCKS, 3 << 30), "1000 times its size"),
        (bomb(GIB_BLOCKS / 8, 128 << 20).repeat(100), "1000 times its size"),
        (padded.repeat(22), "over the limit of 64 GiB"),
    ] {
        folder.refuses("scan input", file, cause);
    }
}

#[test]
fn tables_whose_entries_share_their_bytes() {
    const COUNT: usize = 60_000;
    let folder = Folder::new();
    let entry = [0, 1 << 20, 0].map(u64::to_le_bytes).concat();
    let bundle =
        [b"__CLANG_OFFLOAD_BUNDLE__", &(COUNT as u64).to_le_bytes()[..], &entry.repeat(COUNT)];
    folder.refuses("scan input", bundle.concat(), "1000 times its size");

    // The section headers, copied to the end, and then many more for the same megabyte.
    let field = |at: usize| usize::from(u16::from_le_bytes([OBJECT[at], OBJECT[at + 1]]));
    let (start, count) = (field(0x28), field(0x3c));
    let mut object = OBJECT.to_vec();
    object.resize(1 << 20, 0);
    object.extend(&OBJECT[start..][..64 * count]);
    object
        .extend([1 << 32, 2, 0, 0, 1 << 20, 0, 1, 0].map(u64::to_le_bytes).concat().repeat(COUNT));
    object[0x28..0x30].copy_from_slice(&(1u64 << 20).to_le_bytes());
    object[0x3c..0x3e].copy_from_slice(&((count + COUNT) as u16).to_le_bytes());
    folder.refuses("scan input", object, "1000 times its size");
}

#[test]
fn endless_code() {
    let folder = Folder::new();
    folder.refuses("run input rows --step-limit 100000", "again: s_branch again", "--step-limit");
}
