//! Every opcode and encoding against LLVM, in both directions.

use std::collections::BTreeSet;

use rand::Rng;
use rand::seq::IndexedRandom;
use rjcheck_semantics::isa::{
    Banks, Dpp, Instruction, Modifier, Opcode, Sgpr, SyntaxError, Value, assemble,
};

use crate::llvm::{self, Halves};
use crate::samples::{self, DISCOVERED, sample, seeds, variations};

#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<String> = faults.into_iter().collect();
    assert!(faults.is_empty(), "{} disagreements:\n{}", faults.len(), faults.join("\n"));
}

fn ours(text: &str) -> Option<Vec<u32>> {
    assemble(text).ok().map(|listing| listing.words)
}

fn parts(instruction: Instruction) -> Vec<Instruction> {
    instruction.halves().map_or(vec![instruction], Vec::from)
}

#[test]
fn the_table_has_exactly_the_opcodes_that_llvm_decodes() {
    assert_none(DISCOVERED.iter().filter_map(|(words, text)| {
        let decoded = Instruction::decode(words).map(|instruction| instruction.to_string());
        (decoded.as_ref() != Ok(text)).then(|| format!("{words:08x?}: `{text}`, not {decoded:?}"))
    }));
    let seen: BTreeSet<Opcode> = seeds().flat_map(parts).map(|part| part.opcode()).collect();
    let unseen = Opcode::all().filter(|opcode| !seen.contains(opcode));
    assert_none(unseen.map(|opcode| format!("LLVM does not decode {opcode:?}")));
}

/// Whether the line has a modifier that LLVM 24 takes and LLVM 22 does not.
fn needs_llvm_24(line: &str) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| line.contains(part));
    let functions = ["tanh", "rcp", "sqrt", "rsq", "log", "exp", "sin", "cos"];
    functions.iter().any(|name| line.starts_with(&format!("v_{name}_bf16")))
        && has(&["clamp", "mul:", "div:"])
        || line.starts_with("s_")
            && has(&["prefetch", "atc_probe"])
            && has(&["th:", "scope:", " nv"])
        || line.starts_with("v_ashr_pk_") && has(&[".l", ".h"])
}

/// Whether LLVM 22's disassembler gets this valid instruction right.
fn llvm_can_print(instruction: &Instruction) -> bool {
    let mut operands = parts(*instruction).into_iter().flat_map(|part| part.operands());
    let is_refused = operands.any(|operand| match operand.value {
        Value::FlatScratchBaseHi => operand.dwords == 2,
        Value::Scalar(first) => first > Sgpr::VCC_HI && operand.dwords == 3,
        _ => false,
    });
    // It reads small DPP8 selectors as an operand code, and may crash.
    let is_misread =
        matches!(instruction.dpp(), Some(Dpp::Dpp8 { lanes: [_, _, _, 0, 0, 0, 0, 0], .. }));
    // Where it would drop bits of an immediate, we print the number.
    let text = instruction.to_string();
    let is_number = |prefix| {
        text.strip_prefix(prefix)
            .is_some_and(|rest| rest.parse::<u16>().is_ok_and(|value| value > 0))
    };
    let is_lossy = ["s_delay_alu ", "s_sendmsg ", "s_sendmsghalt "].into_iter().any(is_number)
        || text.contains("_atomic_") && instruction.modifier(Modifier::Th) >= 4
        || text.starts_with("v_cvt_pk_") && text.contains("8_f16")
        || text.starts_with("ds_swizzle") && instruction.modifier(Modifier::Offset) >= 0xc000;
    !(is_refused || is_misread || is_lossy || needs_llvm_24(&text))
}

#[test]
fn random_instructions_print_as_llvm_prints_them() {
    let instructions: Vec<Instruction> = variations(8).into_iter().filter(llvm_can_print).collect();
    let words: Vec<_> =
        instructions.iter().map(|instruction| instruction.words().to_vec()).collect();
    assert_none(instructions.iter().zip(llvm::disassemble(&words)).filter_map(
        |(&ours, theirs)| {
            (theirs != Some(ours.to_string())).then(|| format!("{ours:?}: LLVM prints {theirs:?}"))
        },
    ));
}

/// Lines that LLVM encodes differently, or rejects although its disassembler prints them.
fn is_known_difference(line: &str) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| line.contains(part));
    needs_llvm_24(line)
        || has(&["lit(", "v_cvt_pk_fp8_f16", "v_cvt_pk_bf8_f16", "dot2acc", "th:0x"])
        || has(&["TH_ATOMIC_NT_RETURN scope:SCOPE_SYS"])
        || has(&["v_div_fmas"]) && has(&["vcc"])
        || has(&["_b96 ttmp"])
        || has(&["v_fmac_f16"]) && has(&["op_sel"])
        || has(&["_bf16"]) && has(&["1e10"])
        || has(&["v_wmma"]) && has(&["0xffffffff"])
        || has(&["v_dual_cndmask"]) && has(&["vcc"])
        || has(&["v_dual"]) && has(&["neg(", "|"])
        || has(&["_f64"]) && has(&["neg(", "|0x"])
        || has(&["_bf16", "_b16", "_i16", "_u16"]) && has(&["0.15915494"])
}

#[test]
fn printed_instructions_assemble_as_llvm_assembles_them() {
    let lines: Vec<String> = variations(8).iter().map(Instruction::to_string).collect();
    assert_none(lines.iter().zip(llvm::assemble(&lines, Halves::True16)).filter_map(
        |(line, theirs)| {
            let ours = ours(line);
            (ours != theirs && !is_known_difference(line))
                .then(|| format!("`{line}`: {ours:08x?}, LLVM {theirs:08x?}"))
        },
    ));
}

#[test]
fn the_spelling_without_halves_assembles_as_llvm_assembles_it() {
    let texts = variations(4).into_iter().map(|instruction| instruction.to_string());
    let lines: Vec<String> = texts
        .filter(|text| text.contains(".l") || text.contains(".h"))
        .map(|text| text.replace(".l", "").replace(".h", ""))
        .collect();
    let answers = llvm::assemble(&lines, Halves::Fake16);
    assert!(answers.iter().flatten().count() > 1000);
    assert_none(lines.iter().zip(answers).filter_map(|(line, theirs)| {
        (theirs.is_some() && ours(line) != theirs && !is_known_difference(line))
            .then(|| format!("`{line}`: {:08x?}, LLVM {theirs:08x?}", ours(line)))
    }));
}

const OPERANDS: &str = "v1 v2 v200 v2.l v3.h v200.h v[2:3] v[3:4] v[254:255] v[4:6] v[4:7] v[5:8] \
    v[8:15] v[254:261] v[16:31] s1 s2 s105 s[2:3] s[3:4] s[2:5] s[4:6] s[4:7] s[8:15] s[104:107] \
    ttmp3 ttmp[4:5] vcc_lo vcc_hi vcc m0 exec_lo exec null off src_scc src_shared_base \
    src_flat_scratch_base_lo 0 7 64 65 -16 -17 0x3c00 0x8000 0xffff 0x10000 0x7fffff 0x800000 \
    -0x800001 0x3f800000 0x80000000 0xffffffff 0x100000000 0.5 -4.0 1.5 0.1 1e10 0.15915494 \
    -v2 |v2| -|v[2:3]| -s2 neg(1.0) |-2.0| lit(1)";

const MODIFIERS: &str = "clamp mul:2 div:2 op_sel:[1,0] op_sel:[0,1] op_sel:[0,0,1] op_sel_hi:[0,1] \
    neg_lo:[1,0,0] neg_hi:[0,0,1] byte_sel:2 byte_sel:4 scale_sel:9 bitop3:0x55 index_key:1 \
    row_shl:1 row_shl:0 row_share:3 dpp8:[7,6,5,4,3,2,1,0] offset:65535 offset:65536 offset:-1 \
    offset:0x800000 offset1:255 offset1:256 scale_offset offen idxen nv scope:SCOPE_SYS \
    th:TH_LOAD_NT th:TH_STORE_NT th:TH_ATOMIC_RETURN matrix_a_reuse matrix_a_fmt:MATRIX_FMT_FP4";

/// The line with another operand in one place, with one more modifier, or without its suffix.
fn edit(rng: &mut impl Rng, line: &str) -> String {
    let mut pick =
        |pool: &'static str| *pool.split_whitespace().collect::<Vec<_>>().choose(rng).unwrap();
    let (operand, modifier) = (pick(OPERANDS), pick(MODIFIERS));
    let mut tokens: Vec<String> = line.split(' ').map(String::from).collect();
    if rng.random() {
        tokens[0] = tokens[0].replace("_e32", "").replace("_e64", "");
    }
    let is_operand = |&index: &usize| index == 1 || tokens[index - 1].ends_with(',');
    let operands: Vec<usize> = (1..tokens.len()).filter(is_operand).collect();
    match operands.choose(rng) {
        Some(&index) if rng.random_ratio(3, 4) => {
            tokens[index] =
                format!("{operand}{}", if tokens[index].ends_with(',') { "," } else { "" });
        }
        // LLVM wants modifiers in one order, so the new one replaces any others.
        last => {
            tokens.truncate(last.and(operands.last()).map_or(1, |index| index + 1));
            tokens.push(modifier.into());
        }
    }
    tokens.join(" ")
}

/// Text that LLVM takes only by cutting it to fit, or against the guide.
fn llvm_is_lax(line: &str, error: &SyntaxError) -> bool {
    let culprit = &line[error.span.clone()];
    let culprit_is = |starts: &[&str]| starts.iter().any(|start| culprit.starts_with(start));
    let line_is = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
    let says = |parts: &[&str]| parts.iter().any(|part| error.message.contains(part));
    culprit_is(&["src_", "op_sel", "neg_", "exec", "null", "scale_offset"])
        || line_is(&["s_"]) && says(&["out of range", "immediate"])
        || line_is(&["s_barrier", "s_get_barrier", "s_wakeup_barrier", "v_s_"])
        || line.contains("TH_ATOMIC_RETURN") && says(&["expected a VGPR", "too few"])
        || line.contains("16") && culprit == "0xffff"
        || culprit == "0x100000000" && line_is(&["v_pk_", "s_setreg"])
        || says(&["packed f32"]) && (line.contains("ttmp") || line.contains("null"))
        || says(&["carries at most 1"])
}

#[test]
fn edited_lines_are_taken_or_rejected_as_llvm_does() {
    let originals =
        seeds().chain(variations(1)).filter(|original| !original.to_string().contains(".h"));
    let lines = sample(originals, 8, |rng, original| edit(rng, &original.to_string()));
    let true16 = llvm::assemble(&lines, Halves::True16);
    // We take both spellings of a low half in one line; LLVM takes one at a time.
    let bare: Vec<String> = lines.iter().map(|line| line.replace(".l", "")).collect();
    let fake16 = llvm::assemble(&bare, Halves::Fake16);
    assert_none(lines.iter().zip(true16.into_iter().zip(fake16)).filter_map(
        |(line, (true16, fake16))| {
            let ours = assemble(line).map(|listing| listing.words);
            let agrees = match &ours {
                Ok(words) => match true16.as_ref().or(fake16.as_ref()) {
                    Some(theirs) => theirs == words,
                    // LLVM has these only with halves.
                    None => {
                        line.contains("16")
                            && ["v_mov_b16", "v_swap_b16", "op_sel"]
                                .iter()
                                .any(|part| line.contains(part))
                    }
                },
                Err(error) => true16.is_none() || llvm_is_lax(line, error),
            };
            (!agrees && !is_known_difference(line))
                .then(|| format!("`{line}`: {ours:x?}, LLVM {true16:08x?}"))
        },
    ));
}

#[test]
fn whatever_llvm_can_encode_decodes() {
    let mutants = sample(seeds(), 12, samples::mutate).into_iter();
    let refused: Vec<Vec<u32>> =
        mutants.filter(|words| Instruction::decode(words).is_err()).collect();
    let printed = refused.iter().zip(llvm::disassemble(&refused));
    let (refused, lines): (Vec<_>, Vec<_>) = printed
        .filter_map(|(words, text)| Some((words, text.filter(|text| samples::is_clean(text))?)))
        .unzip();
    let again = llvm::assemble(&lines, Halves::True16);
    assert_none(refused.iter().zip(&lines).zip(again).filter_map(|((words, line), again)| {
        // The guide reserves these sources, or does not allow them in the place that LLVM does.
        let is_reserved = match line.split('_').next() {
            _ if line.contains("src_private") || line.contains("src_pops") => true,
            Some("v") => {
                line.contains("ld_scale") || line.contains("wmma") && line.contains("null")
            }
            Some("s") => line.contains("movrels") && line.contains("src_"),
            _ => line.contains("exec"),
        };
        (words.starts_with(&again?) && !is_reserved).then(|| format!("{words:08x?} is `{line}`"))
    }));
}

/// The first register of each VGPR operand in a dumped line, by its annotation if it has one.
fn annotated_vgprs(line: &str) -> BTreeSet<u16> {
    let first = |text: &str| {
        let digits = text.trim_start_matches(['-', '|']).strip_prefix('v')?.trim_start_matches('[');
        digits.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
    };
    let mut vgprs = Vec::new();
    for token in line.split_whitespace() {
        if token.starts_with("/*") {
            vgprs.pop();
        }
        vgprs.extend::<Option<u16>>(first(token.trim_start_matches("/*")));
    }
    vgprs.into_iter().collect()
}

#[test]
fn bank_roles_match_llvm_objdump() {
    let instructions: Vec<Instruction> =
        seeds().filter(|seed| seed.mnemonic() != "s_set_vgpr_msb").collect();
    for banks in [Banks(0b11_10_01_00), Banks(0b00_11_10_01)] {
        // LLVM forgets the banks at a branch or a MODE write, so set them before each instruction.
        let block = |instruction: &Instruction| {
            let words: Vec<String> = instruction.words().iter().map(u32::to_string).collect();
            format!("s_set_vgpr_msb {}\n.long {}\n", banks.0, words.join(","))
        };
        let dump =
            llvm::objdump(&instructions.iter().map(block).collect::<String>(), Halves::True16);
        let lines: Vec<&str> =
            dump.lines().filter_map(|line| Some(line.rsplit_once("// ")?.0)).collect();
        assert_eq!(lines.len(), 2 * instructions.len());
        assert_none(instructions.iter().zip(lines.chunks(2)).filter_map(
            |(&instruction, lines)| {
                let operands = parts(instruction).into_iter().flat_map(|part| part.operands());
                let ours: BTreeSet<u16> =
                    operands.filter_map(|operand| Some(operand.vgpr(banks)?.0)).collect();
                (ours != annotated_vgprs(lines[1]))
                    .then(|| format!("{}: {ours:?}", lines[1].trim()))
            },
        ));
    }
}
