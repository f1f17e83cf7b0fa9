//! Everything about an object outside its instructions and data: headers, notes and descriptors.

use std::ops::Range;
use std::process::Command;

use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::validation::validate;
use rjcheck_equivalence::program::{ProgramOutcome, Validator};
use rjcheck_equivalence::{Options, Verdict};

use crate::toolchain::{assemble, run};
use crate::{assert_none, check, check_with, read, shortfall};

const SOURCE: &str = include_str!("launch.s");

/// Each text to replace in the source, with its replacement.
type Edits<'a> = &'a [(&'a str, &'a str)];

fn edited(edits: Edits) -> String {
    edits.iter().fold(SOURCE.to_owned(), |source, (old, new)| {
        assert!(source.contains(old), "{old}");
        source.replace(old, new)
    })
}

/// Makes `both` edits on both sides, and then `only` on the A0 side.
fn pair(both: Edits, only: Edits) -> [Vec<u8>; 2] {
    [link(&edited(both), &[]), link(&edited(&[both, only].concat()), &["A0"])]
}

/// Keeps the symbols and debug tables.
fn link(source: &str, symbols: &[&str]) -> Vec<u8> {
    let object = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&object, assemble(source, symbols)).unwrap();
    run(Command::new("ld.lld-22").args(["-shared", "-o", "-"]).arg(object.path()))
}

fn report(both: Edits, only: Edits) -> ProgramOutcome {
    let [b0, a0] = pair(both, only);
    check(&b0, &a0)
}

/// A refutation or an undecided verdict must give `reason`.
fn expect(report: &ProgramOutcome, expected: &str, reason: &str) -> Option<String> {
    let remarks = report.findings.iter().map(|finding| &finding.remark).chain(&report.undecided);
    let messages: Vec<_> = remarks.map(|remark| &remark.message).collect();
    let is_given = expected == "proved" || messages.iter().any(|message| message.contains(reason));
    shortfall(reason, report, expected)
        .or_else(|| (!is_given).then(|| format!("`{reason}` is not in {messages:?}")))
}

#[track_caller]
fn assert_rows(rows: &[(Edits, Edits, &str, &str)]) {
    assert_none(rows.iter().map(|&(both, only, expected, reason)| {
        expect(&report(both, only), expected, reason).map(|why| format!("{only:?}: {why}"))
    }));
}

fn number(file: &[u8], at: usize, size: usize) -> usize {
    file[at..at + size].iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

fn find(file: &[u8], text: &[u8]) -> usize {
    file.windows(text.len()).position(|bytes| bytes == text).unwrap()
}

/// Where a section's header lies in the file, and where its contents do.
fn section(file: &[u8], name: &str) -> (usize, Range<usize>) {
    let header = |index| number(file, 40, 8) + 64 * index;
    let names = number(file, header(number(file, 62, 2)) + 24, 8);
    let is_named = |&at: &usize| {
        file[names + number(file, at, 4)..].starts_with(format!("{name}\0").as_bytes())
    };
    let at = (0..number(file, 60, 2)).map(header).find(is_named).unwrap();
    let start = number(file, at + 24, 8);
    (at, start..start + number(file, at + 32, 8))
}

#[test]
fn vgprs_fit_a_workgroup_just_as_llvm_allows() {
    // Far more values are live at once than any wave has registers for.
    let each =
        |line: &str| (0..1100).map(|i| line.replace('#', &i.to_string())).collect::<String>();
    let body = each("%v# = load volatile i32, ptr addrspace(3) %p\n")
        + &each("store volatile i32 %v#, ptr addrspace(3) %p\n");
    for size in [256, 257, 512, 640, 768, 896, 1024] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let bounds = format!("\"amdgpu-flat-work-group-size\"=\"1,{size}\"");
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(3) %p) {bounds} {{\n{body}ret void }}"
        );
        std::fs::write(&file, ir).unwrap();
        let target = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-o=-"];
        let text = String::from_utf8(run(Command::new("llc-22").args(target).arg(file.path())));
        let text = text.unwrap();
        let used = text.lines().find_map(|line| line.strip_prefix("; NumVgprs: ")).unwrap();
        let most = used.parse::<u32>().unwrap().next_multiple_of(16);
        let bound = format!("workgroup_size: {size}");
        let [fits, spills] = [most, most + 16].map(|count| format!("next_free_vgpr {count}"));
        let both: Edits = &[("workgroup_size: 256", &bound)];
        assert_rows(&[
            (both, &[("next_free_vgpr 32", &fits)], "proved", ""),
            (both, &[("next_free_vgpr 32", &spills)], "layout", "work-items"),
        ]);
    }
}

#[test]
fn a_workgroup_need_be_no_larger_than_b0_allowed() {
    let largest = ("workgroup_size: 256", "workgroup_size: 1024");
    let required =
        ("workgroup_size: 256", "workgroup_size: 1024\n    .reqd_workgroup_size: [16, 8, 2]");
    let crowded: Edits = &[largest, ("vgpr 32", "vgpr 400")];
    assert_rows(&[
        (crowded, &[("vgpr 400", "vgpr 512")], "proved", ""),
        (crowded, &[("vgpr 400", "vgpr 528")], "layout", "only 128 work-items, not 256"),
        (&[required], &[("vgpr 32", "vgpr 512")], "proved", ""),
        (&[required], &[("vgpr 32", "vgpr 528")], "layout", "not 256"),
    ]);
}

#[test]
fn the_prefetch_stays_in_the_code() {
    let far = ("pref_size 1", "pref_size 65");
    assert_rows(&[
        (&[], &[("pref_size 1", "pref_size 4")], "proved", ""),
        (&[], &[("pref_size 1", "pref_size 5")], "layout", "128 of them past the code"),
        (&[far], &[NO_PADDING], "proved", ""),
        (&[far], &[("pref_size 65", "pref_size 66")], "layout", "past the code"),
        (
            &[far, (".fill 96", ".fill 4096")],
            &[(".fill 4096", ".fill 96")],
            "layout",
            "past the code",
        ),
    ]);
}

#[test]
fn alignments_are_kept() {
    let descriptor = ("  .amdhsa_kernel k", ".long 0\n.amdhsa_kernel k");
    let entry =
        ("\nkernel k\n", "\n.text\ns_nop 0\n.globl k\n.protected k\n.type k, @function\nk:\n");
    assert_rows(&[
        (&[], &[descriptor], "layout", "not aligned to 64 bytes"),
        (&[descriptor], &[], "proved", ""),
        (&[], &[entry], "layout", "not aligned to 256 bytes"),
        (&[entry], &[], "proved", ""),
        (&[], &[(".p2align 10", ".p2align 2")], "layout", "section .data is aligned to"),
        (&[], &[(".p2align 10", ".p2align 11")], "proved", ""),
    ]);
}

const SPILLS: Edits =
    &[("fixed_size 0", "fixed_size 16"), ("private_segment 0", "private_segment 1")];
const NO_PADDING: (&str, &str) = (".fill 96, 4, 0xbf9f0000", "");

#[test]
fn private_memory_is_possible_and_the_note_asks_for_it() {
    let noted = [SPILLS, &[("fixed_size: 0", "fixed_size: 16")]].concat();
    let sized = |size: u32| {
        let [descriptor, note] = ["", ":"].map(|colon| format!("fixed_size{colon} {size}"));
        report(&noted, &[("fixed_size 16", &descriptor), ("fixed_size: 16", &note)])
    };
    // The limit that llc names when it refuses a larger frame.
    assert_none([
        expect(&sized(2_097_144), "proved", ""),
        expect(&sized(2_097_148), "layout", "the descriptor asks for 2097148"),
    ]);
    assert_rows(&[
        (&[], &noted, "proved", ""),
        (&[], SPILLS, "layout", "gives 0 private bytes, but the descriptor 16"),
        (SPILLS, &[], "proved", ""),
        (SPILLS, &[("fixed_size 16", "fixed_size 32")], "layout", "gives 0 private bytes"),
        (&noted, &[("fixed_size: 16", "fixed_size: 12")], "layout", "gives 12 private bytes"),
        (&[], &[("fixed_size: 0", "fixed_size: 4000000")], "layout", "the metadata asks"),
    ]);
}

#[test]
fn a_loader_that_reads_the_descriptor_is_a_named_assumption() {
    let mut options = Options::default();
    options.model.set("private-size=descriptor").unwrap();
    let validator = Validator::new(options);
    for (edits, is_assumed) in [(SPILLS, true), (&[][..], false)] {
        let [b0, a0] = pair(&[], edits);
        let report = check_with(&validator, &b0, &a0);
        assert_none([expect(&report, "proved", "")]);
        assert_eq!(report.assumptions.contains("private-size=descriptor"), is_assumed);
    }
}

#[test]
fn each_field_has_a_rule_or_is_undecided() {
    let note = |owner: &str, kind: u32, word: u32| {
        format!(
            ".section .note, \"a\", @note\n.long 4, 4, {kind}\n.asciz \"{owner}\"\n.long {word}\n.data"
        )
    };
    let (unknown, build_id) = (note("XYZ", 1, 7), note("GNU", 3, 7));
    let top = ("amdhsa.version", "vendor.key: 1\namdhsa.version");
    let key = (".name: k", ".name: k\n    .vendor_key: 1");
    assert_rows(&[
        (&[], &[("object_version 6", "object_version 5")], "layout", "ABI version from 4 to 3"),
        (&[], &[("[1, 2]", "[1, 1]")], "layout", "amdhsa.version"),
        (&[], &[("--gfx1250", "--gfx1251")], "layout", "amdhsa.target"),
        (&[], &[("--gfx1250", "--gfx1250-strict")], "proved", ""),
        (
            &[],
            &[("amdhsa.version", "amdhsa.printf: ['1:0:x']\namdhsa.version")],
            "layout",
            "printf",
        ),
        (&[], &[top], "undecided", "vendor.key from nothing to 1"),
        (&[], &[key], "undecided", ".vendor_key from nothing to 1"),
        (&[top, key, (".data", &unknown)], &[], "proved", ""),
        (&[], &[(".data", &unknown)], "undecided", "XYZ type 1"),
        (&[(".data", &unknown)], &[(".long 7", ".long 8")], "undecided", "XYZ type 1"),
        (&[(".data", &build_id)], &[(".long 7", ".long 8")], "proved", ""),
        (&[], &[(".offset: 0", ".offset: 8")], "layout", ".args"),
        (&[], &[(".name: k", ".name: k\n    .gfx1250_revision: A0")], "proved", ""),
        (
            &[],
            &[("vgpr_count: 20", "vgpr_count: 32"), ("sgpr_count: 10", "sgpr_count: 108")],
            "proved",
            "",
        ),
        (&[], &[("vgpr_count: 20", "vgpr_count: 33")], "layout", "33 VGPRs, but a wave gets 32"),
        (&[], &[("sgpr_count: 10", "sgpr_count: 200")], "layout", "200 SGPRs"),
        (&[], &[("barrier_count 4", "barrier_count 0")], "layout", "named_barrier_count"),
        (&[], &[(".data", ".globl elsewhere\n.data")], "layout", "must define elsewhere"),
        (&[], &[(".data", ".section .init_array, \"aw\"\n.quad 0\n.data")], "undecided", "no rule"),
    ]);
}

#[test]
fn a_kernel_noted_twice_is_undecided() {
    let entry = &SOURCE[SOURCE.find("  - .name").unwrap()..SOURCE.find("...").unwrap()];
    let twice = entry.replace("size: 256", "size: 64") + entry;
    assert_rows(&[(&[], &[(entry, &twice)], "undecided", "irregular")]);
}

#[test]
fn an_object_may_be_linked_but_not_unlinked() {
    let [b0, a0] = pair(&[], &[]);
    assert_none([
        expect(&check(&assemble(SOURCE, &[]), &a0), "proved", ""),
        expect(&check(&b0, &assemble(SOURCE, &["A0"])), "layout", "from linked to relocatable"),
    ]);
}

#[test]
fn exported_functions_are_listed() {
    let function = |name: &str, visibility: &str| {
        format!(
            "{visibility}\n.type {name}, @function\n{name}: s_set_pc_i64 s[30:31]\n.size {name}, 4\n"
        )
    };
    let functions = [
        function("open", ".globl open"),
        function("weak", ".weak weak"),
        function("hidden", ".globl hidden\n.hidden hidden"),
        function("local", ""),
        ".globl alias\n.set alias, k\n.fill 96".to_owned(),
    ];
    let source = edited(&[(".fill 96", &functions.concat())]);
    let linked = link(&source, &[]);
    let image = CodeObject::parse(&linked).unwrap().image;
    assert_eq!(image.functions.keys().collect::<Vec<_>>(), ["open", "weak"]);

    let relocatable = assemble(&source, &[]);
    let image = CodeObject::parse(&relocatable).unwrap().image;
    let symbols = CodeObject::envelope(&relocatable).unwrap().symbols;
    let names: Vec<_> = symbols.iter().map(|symbol| &symbol.name).collect();
    assert_eq!(names, ["alias", "k", "open", "weak", "hidden", "local"]);
    assert_eq!((symbols[1].address, symbols[1].size), (image.kernels[0].entry(), 28));
    assert_eq!(symbols[2].address, image.functions["open"]);
}

fn warnings(b0: &[u8], a0: &[u8]) -> Vec<String> {
    let report = check(b0, a0);
    assert_none([expect(&report, "proved", "")]);
    let report = serde_json::to_value(report).unwrap();
    let warnings = report["warnings"].as_array().unwrap().iter();
    warnings.map(|warning| warning["message"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn what_no_wave_can_see_is_a_warning() {
    let [b0, a0] = pair(&[], &[]);
    assert_eq!(warnings(&b0, &a0), [""; 0]);
    for table in [".eh_frame", ".debug_frame", ".debug_info", ".debug_line"] {
        // The table as B0 had it, though the kernel has grown.
        let mut stale = a0.clone();
        let (old, new) = (section(&b0, table).1, section(&a0, table).1);
        stale[new].copy_from_slice(&b0[old]);
        assert_eq!(warnings(&b0, &stale), [format!("{table} has stale addresses for k")]);
    }
    for (both, only, expected) in [
        (&[][..], NO_PADDING, Some("0 bytes of padding, where B0 has 256")),
        (&[], (".fill 96", ".fill 64"), None),
        (&[NO_PADDING], ("s_endpgm", "s_endpgm"), None),
        (&[], ("vgpr 32", "vgpr 48"), Some("counts 20 VGPRs, but the descriptor takes 48")),
        (&[], (".eh_frame, ", ""), Some(".eh_frame no longer describes")),
    ] {
        let [b0, a0] = pair(both, &[only]);
        let found = warnings(&b0, &a0);
        assert_eq!(found.len(), usize::from(expected.is_some()), "{only:?}: {found:?}");
        assert!(found.iter().zip(expected).all(|(text, part)| text.contains(part)), "{found:?}");
    }
}

/// Flips each bit of `bytes` in `a0`. A flip that still proves needs a reason why it is harmless,
/// which `excuse` gives from the flipped file, the offset in `bytes` and the bit.
fn flip(
    [b0, a0]: &[Vec<u8>; 2],
    bytes: Range<usize>,
    excuse: impl Fn(&[u8], usize, usize) -> Option<&'static str>,
) {
    let validator = Validator::new(Options::default());
    assert_eq!(check_with(&validator, b0, a0).verdict, Verdict::Proved);
    let bits = bytes.clone().flat_map(|at| (0..8).map(move |bit| (at, bit)));
    assert_none(bits.map(|(at, bit)| {
        let mut flipped = a0.clone();
        flipped[at] ^= 1 << bit;
        let outcome = validate(&validator, b0, &flipped, &Default::default());
        let proves = outcome.is_ok_and(|done| done.report.verdict == Verdict::Proved);
        let offset = at - bytes.start;
        (proves && excuse(&flipped, offset, bit).is_none())
            .then(|| format!("bit {bit} of byte {offset} ({at:#x}) is not noticed"))
    }));
}

#[test]
fn every_bit_of_the_header_counts() {
    let files = pair(&[], &[]);
    let (_, names) = section(&files[1], ".shstrtab");
    flip(&files, 0..64, |file, offset, _| match offset {
        60 if section(file, ".shstrtab").1 == names => {
            Some("it drops a section that is not loaded")
        }
        _ => None,
    });
}

#[test]
fn every_bit_of_the_program_headers_counts() {
    const LOAD: usize = 1;
    const DYNAMIC: usize = 2;
    const NOTE: usize = 4;
    let files = pair(&[], &[]);
    let a0 = &files[1];
    let dynamic = section(a0, ".dynamic").1.start;
    flip(&files, 64..64 + 56 * number(a0, 56, 2), |file, offset, _| {
        let field =
            |file, at| number(file, 64 + offset / 56 * 56 + at, if at == 0 { 4 } else { 8 });
        let grew = |at| field(file, at) > field(a0, at) && field(file, at) < field(a0, at) + 8192;
        let is_read = |file| [LOAD, DYNAMIC, NOTE].contains(&field(file, 0));
        match (field(a0, 0), offset % 56) {
            _ if !is_read(a0) && !is_read(file) => Some("only a host's dynamic linker reads it"),
            (_, 24..32) => Some("a physical address is not used"),
            (LOAD, 32..40) if grew(32) => Some("it stores bytes that only pad the segment"),
            (LOAD, 40..48) if grew(40) => Some("it adds zeros that nothing names"),
            (LOAD, 48..56) if field(a0, 8) == dynamic => Some("it holds no code or data"),
            (DYNAMIC | NOTE, 4..8 | 40..48) => Some("a loadable segment decides what is mapped"),
            (NOTE, 16..24) => Some("notes are read from the file"),
            (DYNAMIC | NOTE, 48..56) => Some("the same entries are read"),
            _ => None,
        }
    });
}

#[test]
fn every_bit_of_the_notes_counts() {
    let files = pair(&[], &[]);
    let (_, notes) = section(&files[1], ".note");
    let note = &files[1][notes.clone()];
    let value = |key: &str| find(note, key.as_bytes()) + key.len();
    let end = 20 + number(note, 4, 4);
    flip(&files, notes.clone(), |file, offset, _| {
        let byte = file[notes.start + offset];
        match offset {
            4 if 20 + number(file, notes.start + 4, 4) > end => Some("it takes in the padding"),
            _ if offset == 19 || offset >= end => Some("it is padding"),
            _ if offset == value(".sgpr_count") && byte <= 128 => Some("a wave has that many"),
            _ if offset == value(".vgpr_count") && byte <= 32 => Some("a wave has that many"),
            _ if offset == value(".private_segment_fixed_size") => Some("it asks for more"),
            _ => None,
        }
    });
}

#[test]
fn every_bit_of_a_descriptor_counts() {
    let files = pair(&[], &[]);
    let start = section(&files[1], ".rodata").1.start;
    flip(&files, start..start + 64, |_, offset, bit| match (offset, bit) {
        (4..6, _) | (6, 0..5) => Some("private memory is off, and the size is possible"),
        (52, 0) => Some("it turns on private memory of no size"),
        (44, 4..6) => Some("the prefetch stays in the code"),
        (48, 0..5) => Some("the VGPRs cover the code, and the workgroup fits"),
        _ => None,
    });
}

#[test]
fn damaged_tables_are_noticed() {
    let [b0, a0] = [read("twins/hip_calls/b0.hsaco"), read("twins/hip_calls/good-inline.hsaco")];
    let header = |name| section(&a0, name).0;
    let contents = |name| section(&a0, name).1.start;
    let descriptor = (contents(".dynsym")..).step_by(24).find(|&at| number(&a0, at + 16, 8) == 64);
    let descriptor = descriptor.unwrap();
    assert_none(
        [
            (header(".rodata") + 8, 1, "layout", "the flags of .rodata"),
            (header(".rodata") + 24, 0x40, "undecided", "name different bytes"),
            (header(".dynsym") + 56, 1, "layout", "the entry size of .dynsym"),
            (contents(".dynamic") + 8, 8, "undecided", "disagrees with the section table"),
            (contents(".gnu.hash") + 12, 1, "undecided", "no hash table leads to"),
            (descriptor + 5, 1, "layout", "is not exported"),
            (descriptor + 6, 1, "undecided", "outside the section"),
            (descriptor + 16, 1, "layout", "is not exported"),
            (49, 2, "layout", "xnack from any to on"),
            (49, 1, "undecided", "xnack from any to unsupported"),
        ]
        .map(|(at, mask, expected, reason)| {
            let mut damaged = a0.clone();
            damaged[at] ^= mask;
            expect(&check(&b0, &damaged), expected, reason)
        }),
    );
}
