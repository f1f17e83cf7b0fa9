//! Text as people save and paste it gives the clean file's result, or a message with the cause.

use super::*;
use std::fs;

const CODE: &str = "s_cmp_eq_u32 s0, 0x1234
s_cbranch_scc1 skip
ds_load_b64 v[2:3], v1 offset:16
s_wait_dscnt 0
v_add_f32 v10, -v2, |v3| clamp
skip:
v_xor_b32 v11, 0xabcd, v4
";
const RULE: &str = "rjcheck-rule 1
about Doubling; twice
operand D vgpr
b0:
  v_lshlrev_b32 {D}, 2, {D}
a0:
  for I in 0..3
    if I == 1
      s_nop 0
    else
      v_add_nc_u32 {D}, {D}, {D}
    end
  end
";

type Saving = fn(&str) -> String;

/// What an editor may do to any text.
const SAVINGS: [(&str, Saving); 5] = [
    ("CRLF", |text| text.replace('\n', "\r\n")),
    ("byte-order mark", |text| format!("\u{feff}{text}")),
    ("no final newline", |text| text.trim_end().into()),
    ("all three", |text| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"))),
    ("tabs", |text| text.replace(' ', "\t")),
];
/// What an author may do to code.
const WRITINGS: [(&str, Saving); 3] = [
    ("upper case", |text| text.to_uppercase()),
    ("non-ASCII comments", |text| text.replace('\n', " // größer → 大きい\n")),
    ("comment lines", |text| text.replace('\n', "\n; naïve ✓\n")),
];

/// Runs `line` on a file `input` that holds `text`.
fn on(folder: &Path, line: &str, text: impl AsRef<[u8]>) -> Ran {
    fs::write(folder.join("input"), text).unwrap();
    finish(&mut script(folder, line), b"")
}

#[track_caller]
fn is_read_alike(folder: &Path, line: &str, clean: &str, ways: &[(&str, Saving)]) {
    let expected = on(folder, line, clean);
    assert_eq!(expected.status, 0, "{line}: {}{}", expected.out, expected.err);
    for (way, save) in ways {
        let ran = on(folder, line, save(clean));
        assert_eq!((ran.status, &ran.out), (0, &expected.out), "{line}, {way}: {}", ran.err);
    }
    let utf16: Vec<_> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let ran = on(folder, line, utf16);
    assert!(ran.status == 2 && ran.err.contains("UTF-8"), "{line}: {}", ran.err);
}

fn with_code() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("clean.s"), CODE).unwrap();
    folder
}

#[test]
fn assembly_and_rules() {
    let (folder, ways) = (with_code(), [&SAVINGS[..], &WRITINGS].concat());
    is_read_alike(folder.path(), "rjcheck pair clean.s input", CODE, &ways);
    is_read_alike(folder.path(), "rjcheck rule ./input", RULE, &ways);
    let latin1 = [CODE.as_bytes(), b"; gr\xf6\xdfer\n"].concat();
    assert_eq!(on(folder.path(), "rjcheck pair clean.s input", latin1).status, 0);
    let pasted = on(folder.path(), "rjcheck pair clean.s input", "s_nop\u{a0}0");
    assert!(pasted.status == 2 && pasted.err.contains(r"`\u{a0}`"), "{}", pasted.err);
}

#[test]
fn text_pasted_from_llvm() {
    let folder = with_code();
    let mc = "llvm-mc-22 -triple amdgcn-amd-amdhsa -mcpu gfx1250 clean.s";
    for tool in [
        format!("{mc} -show-encoding"),
        format!("{mc} -filetype obj -o o && llvm-objdump-22 -d o"),
        format!("{mc} -filetype obj -o o && llvm-objdump-22 -d --symbolize-operands o"),
    ] {
        let listing = on(folder.path(), &tool, "").out;
        is_read_alike(folder.path(), "rjcheck pair clean.s input", &listing, &SAVINGS[..4]);
        // An edit of the text alone must not be lost to the words beside it.
        let edited = listing.replace("offset:16", "offset:24");
        let ran = on(folder.path(), "rjcheck pair clean.s input", edited);
        assert!(ran.status == 2 && ran.err.contains("these words encode"), "{tool}: {}", ran.err);
    }
}

#[test]
fn word_lines_of_a_rocjitsu_report() {
    let (folder, line) = (with_code(), "rjcheck pair clean.s input");
    let words = rjcheck_semantics::isa::assemble(CODE).unwrap().words;
    let words: Vec<_> = words.iter().map(|word| format!("{word:08x}")).collect();
    let side = |name: &str| format!("    {name}_words: {}\n", words.join(" "));
    for name in ["source", "target"] {
        is_read_alike(folder.path(), line, &side(name), &[&SAVINGS[..], &WRITINGS].concat());
    }
    let site = "  0x0010 expand semantic .text+0x0010 -> .text+0x0010\n";
    for (text, cause) in [
        (side("source") + &side("target"), "belong in separate inputs"),
        (side("target") + "    target: s_nop 0\n", "keep only the word lines"),
        (site.to_owned() + &side("target"), "keep only the word lines"),
        (format!("target_words: {}", words[0]), "cut off"),
    ] {
        let ran = on(folder.path(), line, text);
        assert!(ran.status == 2 && ran.err.contains(cause), "{cause}: {}", ran.err);
    }
}

#[test]
fn rows_and_model_files() {
    let folder = with_code();
    let ways = [&SAVINGS[..], &WRITINGS[..1]].concat();
    is_read_alike(folder.path(), "rjcheck run clean.s input", "0xab 2 3 4\n5 6 7 8\n", &ways);
    let model = r#"{"format": "rjcheck-model", "version": 1, "measurements": [
        {"fact": "e5m3-negative", "reading": "zero", "stepping": "b0", "settled": true}]}"#;
    is_read_alike(folder.path(), "rjcheck model --model ./input", model, &SAVINGS);
}

#[test]
fn the_files_of_the_gate() {
    let folder = tempfile::tempdir().unwrap();
    let setup = r#"mkdir -p c/{objects,manifests} o; twins=$ROOT/tests/objects/twins/hip_lds
        sum=$(sha256sum < $twins/b0.hsaco | cut -c-64); echo "$sum  objects/$sum.hsaco" | tee sums
        cp $twins/b0.hsaco c/objects/$sum.hsaco; cp $twins/good-inline.hsaco o/$sum.hsaco"#;
    let (folder, sums) = (folder.path(), on(folder.path(), setup, "").out);
    let check = "rjcheck corpus check c --outputs o --cache cache --verdicts verdicts";
    let listed = format!("cp input c/manifests/SHA256SUMS; {check}");
    is_read_alike(folder, &listed, &sums, &SAVINGS[..4]);
    let tabbed = on(folder, &listed, sums.replace("  ", "\t"));
    assert!(tabbed.status == 2 && tabbed.err.contains(r"\tobjects/"), "{}", tabbed.err);
    on(folder, &listed, sums);

    let failures = r#"{"schema_version": 1, "target": "gfx1250", "input_revision": "b0",
        "output_revision": "a0", "expected_failures": {}}"#;
    is_read_alike(folder, &format!("{check} --expected-failures input"), failures, &SAVINGS);
    let verdicts = fs::read_to_string(folder.join("verdicts")).unwrap();
    is_read_alike(folder, "rjcheck corpus merge input", &verdicts, &SAVINGS[..4]);
    is_read_alike(
        folder,
        &format!("{check} --changed-only --baseline input"),
        &verdicts,
        &SAVINGS[..4],
    );
}

#[test]
fn a_compilers_whole_file() {
    let folder = with_code();
    let run = |line: &str| on(folder.path(), line, "");
    let compile = |source: &str, name: &str| {
        let clang = "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx1250 -nogpulib -O2 -g -S";
        let ran = on(folder.path(), &format!("{clang} -x c input -o {name}"), source);
        assert_eq!(ran.status, 0, "{}", ran.err);
    };
    let kernel = |factor: u32| {
        format!(
            "__attribute__((amdgpu_kernel)) void Scale(__attribute__((address_space(1))) int *p, int n)
            {{ *p = n * {factor}; }}\n"
        )
    };
    compile(&kernel(1000), "one.s");
    compile(&format!("int other(int a) {{ return a; }}\n{}", kernel(1000)), "two.s");
    compile(&kernel(1001), "wrong.s");
    for (line, status, part) in [
        ("one.s one.s", 0, "PROVED"),
        ("one.s wrong.s", 1, "  value "),
        ("one.s two.s", 2, "--function: other, Scale"),
        ("one.s two.s --function Scale", 0, "PROVED"),
        ("two.s wrong.s --function Scale", 1, "--function=Scale"),
        ("one.s two.s --function scale", 2, "did you mean `Scale`"),
    ] {
        let ran = run(&format!("rjcheck pair --model policy=hardware {line}"));
        let said = ran.out + &ran.err;
        assert!(ran.status == status && said.contains(part), "{line}: {said}");
    }
    let body = ".set N, 7\n.type f,@function\nf: /* a\nb */ v_mov_b32 v10, N\n.size f, 4\n.rodata\n.byte 1";
    let ran = on(folder.path(), "echo 0 0 0 0 | rjcheck run input - --outs 1", body);
    assert_eq!(ran.out, "00000007\n", "{}", ran.err);
}

#[test]
fn bare_words_and_a_raw_binary() {
    let (folder, line) = (with_code(), "rjcheck pair clean.s input");
    let words = rjcheck_semantics::isa::assemble(CODE).unwrap().words;
    let each = |show: fn(&u32) -> String| words.iter().map(show).collect::<String>().into_bytes();
    let raw: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    for text in [each(|it| format!("{it:08X} ")), each(|it| format!("{it:#010x},\n")), raw.clone()]
    {
        let ran = on(folder.path(), line, text);
        assert_eq!(ran.status, 0, "{}", ran.err);
    }
    let cut = on(folder.path(), "mv input x.bin; rjcheck pair clean.s x.bin", &raw[1..]);
    assert!(cut.status == 2 && cut.err.contains("multiple of 4"), "{}", cut.err);
}

#[test]
fn rjchecks_own_listings() {
    let folder = with_code();
    let setup = "t=$ROOT/tests/objects/twins/hip_scratch; rjcheck object $t/b0.hsaco $t/bad-ds-offset.hsaco";
    let report = on(folder.path(), setup, "").out;
    let between =
        |from: &str, to: &str| &report[report.find(from).unwrap()..report.find(to).unwrap()];
    fs::write(folder.path().join("b0.s"), between("  B0 ", "  A0 ")).unwrap();
    let pair = |text: &str| on(folder.path(), "rjcheck pair b0.s input", text);
    assert!(pair(between("  A0 ", "  given")).out.contains("  value "));
    assert!(pair(&between("  A0 ", "  given").replace("offset:8", "")).out.starts_with("PROVED"));
    assert!(pair(between("  B0 ", "  given")).err.contains("separate inputs"));
    let scanned = on(
        folder.path(),
        "rjcheck scan $ROOT/tests/objects/twins/hip_scratch/b0.hsaco | grep -m1 ' illegal '",
        "",
    )
    .out;
    assert!(on(folder.path(), "rjcheck pair input input", scanned).out.contains("  illegal "));
}

#[test]
fn names_that_are_defined_again_assemble_as_llvm_does() {
    let text = ".set n, 1\n1: s_mov_b32 s0, n\ns_cbranch_scc0 1f\n.set n, n + 1\ns_cbranch_scc1 1b\n\
        0: s_mov_b32 s1, n\n1:\ns_branch 0b\ns_add_u32 s2, s2, 1f - 1b + n\nn = 9\ns_mov_b32 s3, 0b11 + n\n1: s_branch 1b\n";
    let folder = with_code();
    let llvm = "llvm-mc-22 -triple amdgcn-amd-amdhsa -mcpu gfx1250 -filetype obj input -o o && \
        llvm-objcopy-22 -O binary -j .text o raw";
    let ran = on(folder.path(), llvm, text);
    assert_eq!(ran.status, 0, "{}", ran.err);
    let words = rjcheck_semantics::isa::assemble(text).unwrap().words;
    let ours: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    assert_eq!(ours, fs::read(folder.path().join("raw")).unwrap());
    for (text, cause) in [
        ("s_branch 1b\n1:", "unknown label `1b`"),
        ("a:\n.set a, 1", "already defined"),
        (".macro m\n.endm", "through `llvm-mc"),
        (".rept 2\n.type f,@function\nf: s_nop 0\n.size f, 4\n.endr\n.data", "through `llvm-mc"),
    ] {
        let ran = on(folder.path(), "rjcheck pair clean.s input", text);
        assert!(ran.status == 2 && ran.err.contains(cause), "{text}: {}", ran.err);
    }
}

#[test]
fn run_reads_its_own_output_and_explains_zeros_and_overruns() {
    let folder = with_code();
    let run = |body: &str, rest: &str| {
        on(
            folder.path(),
            &format!("printf '9 0 0 0\\n0 0 0 0\\n' | rjcheck run input - {rest}"),
            body,
        )
    };
    let double = "v_add_nc_u32 v10, v4, v4";
    let twice = run(double, "--outs 1 | rjcheck run input - --hex-rows --outs 1");
    assert_eq!((&*twice.out, &*twice.err), ("00000024\n00000000\n", ""));
    assert!(run(double, "--outs 4 | rjcheck run input -").err.contains("--hex-rows"));
    let off = run("v_mov_b32 v10, 1\ns_mov_b32 exec_lo, 1", "--json");
    assert!(off.err.contains("EXEC off") && off.json()["unstored_rows"][0] == 1, "{}", off.err);
    assert!(run("ds_load_b32 v10, v4 offset:8000", "").err.contains("--allow-lds-overrun"));
}
