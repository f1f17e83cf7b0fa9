//! The hazard rules against LLVM 24. Each line of `hazards.jsonl` is a random program as `llc` 24
//! emits it for `gfx1250-strict`, in scheduling mode 0 or 2. Every wait and `v_nop` is the compiler's.

use std::fmt::Write;

use rjcheck_corpus::code_object::CodeObject;
use rjcheck_equivalence::program::{Item, Status, scan};
use rjcheck_semantics::model::Model;

use crate::read;
use crate::toolchain::build;

#[derive(Clone, Debug, serde::Deserialize)]
struct Program {
    mode: u8,
    a0: Vec<String>,
}

fn programs() -> Vec<Program> {
    let lines = String::from_utf8(read("hazards.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// For each program, whether it breaks a rule of the hardware.
fn flagged(programs: &[Program]) -> Vec<bool> {
    let mut source = String::new();
    for (number, Program { mode, a0 }) in programs.iter().enumerate() {
        let (code, set_mode) =
            (a0.join("\n"), format!("s_setreg_imm32_b32 hwreg(26, 0, 2), {mode}"));
        writeln!(
            source,
            "kernel k{number}\n{set_mode}\n{code}\ns_endpgm\ndescriptor k{number}, 512"
        )
        .unwrap();
    }
    let (object, mut model) = (build(&source, &[]), Model::default());
    model.set("policy=hardware").unwrap();
    let scan = scan(&CodeObject::parse(&object).unwrap().image, &model, None).unwrap();
    let is_hazard = |item: &Item| item.is_warning || item.status == Status::Hazard;
    scan.kernels.iter().map(|kernel| kernel.items.iter().any(is_hazard)).collect()
}

#[test]
fn what_llvm_emits_is_clean() {
    let programs = programs();
    let unclean: Vec<_> = programs.iter().zip(flagged(&programs)).filter(|it| it.1).collect();
    assert!(programs.len() >= 500 && unclean.is_empty(), "{unclean:#?}");
}

#[test]
fn nearly_every_wait_that_llvm_emits_is_missed_when_it_is_gone() {
    let mut damaged = Vec::new();
    for program in programs() {
        for (position, line) in program.a0.iter().enumerate() {
            if (line.starts_with("s_wait") || line == "v_nop")
                && program.a0.get(position + 1) != Some(line)
            {
                let mut program = program.clone();
                program.a0.remove(position);
                damaged.push(program);
            }
        }
    }
    let caught = flagged(&damaged).into_iter().filter(|&it| it).count();
    assert!(
        damaged.len() > 200 && 100 * caught >= 95 * damaged.len(),
        "{caught} of {}",
        damaged.len()
    );
}
