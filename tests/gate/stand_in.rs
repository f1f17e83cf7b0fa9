//! A stand-in for `rj_dbt_translate`, for straight-line kernels from our own ELF writer.
//!
//! It splits two-address DS loads and the K=128 FP8 WMMA. It goes wrong in the way that
//! `--fault` names, or else the first word of the kernel's name. `--log FILE` records each call.

use std::io::Write;
use std::process::{Command, ExitCode};
use std::time::Duration;

use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::qualify::{FloatMode, Kernel};
use rjcheck_semantics::isa::{Banks, Instruction, Modifier, Slot, assemble, assemble_physical};

pub const NAME: &str = "rj_dbt_translate";
const PROFILE: &str = "--input-target gfx1250 --output-target gfx1250 --input-revision b0 \
    --output-revision a0 --output-mode code-object";
const USAGE: u8 = 1;
const INPUT: u8 = 2;
const TRANSLATION: u8 = 3;

type Failure = (u8, String);

pub fn is_invoked() -> bool {
    std::env::args_os().next().is_some_and(|path| std::path::Path::new(&path).ends_with(NAME))
}

pub fn main() -> ExitCode {
    match translate() {
        Ok(object) => u8::from(std::io::stdout().write_all(&object).is_err()).into(),
        Err((status, message)) => {
            eprintln!("error: {message}");
            status.into()
        }
    }
}

fn translate() -> Result<Vec<u8>, Failure> {
    let mut arguments: Vec<_> = std::env::args().skip(1).collect();
    let called_as = arguments.join(" ");
    let mut option = |name: &str| {
        let at = arguments.iter().position(|argument| argument == name)?;
        arguments.drain(at..at + 2).nth(1)
    };
    let (fault, log) = (option("--fault"), option("--log"));
    let note = |line: String| {
        let open = |path| std::fs::File::options().create(true).append(true).open(path).unwrap();
        log.iter().for_each(|path| open(path).write_all((line.clone() + "\n").as_bytes()).unwrap());
    };
    note(called_as);
    arguments.retain(|argument| argument != "--verify-idempotence");
    if arguments.len() < 2 || arguments[1..].join(" ") != PROFILE {
        return Err((USAGE, format!("unexpected arguments {arguments:?}")));
    }
    let source = std::fs::read(&arguments[0]).map_err(|error| (INPUT, error.to_string()))?;
    let mut kernel = read(&source).ok_or((INPUT, "not a code object".to_owned()))?;
    let fault = fault.unwrap_or_else(|| kernel.name.split('_').next().unwrap_or("").to_owned());
    let leave_child =
        |command: &mut Command| note(format!("child {}", command.spawn().unwrap().id()));
    match fault.as_str() {
        "refuse" => return Err((TRANSLATION, format!("legalization .text+0x10 {}", kernel.name))),
        "crash" => std::process::abort(),
        "hang" if std::env::var_os("STAND_IN_RECOVERED").is_none() => {
            leave_child(Command::new("sleep").arg("100"));
            std::thread::sleep(Duration::from_secs(100));
        }
        "orphan" => leave_child(Command::new("sleep").arg("100")),
        "daemon" => leave_child(Command::new("setsid").args(["sleep", "100"])),
        "glutton" => {
            let meal = std::hint::black_box(vec![1u8; 256 << 20]);
            std::thread::sleep(Duration::from_secs(100));
            drop(meal);
        }
        "garbage" => return Ok(b"not an object".to_vec()),
        "empty" => return Ok(Vec::new()),
        "tamper" => {
            // A checker that read the input again would find the two alike.
            kernel.words = assemble("s_endpgm").unwrap().words;
            std::fs::write(&arguments[0], kernel.to_elf()).unwrap();
        }
        _ => {}
    }
    kernel.words = rewrite(&kernel.words, &fault)?;
    Ok(kernel.to_elf())
}

fn read(bytes: &[u8]) -> Option<Kernel> {
    let image = CodeObject::parse(bytes).ok()?.image;
    let kernel = image.kernels.first()?;
    let (words, _) = image.bytes_at(kernel.entry())?.as_chunks();
    let keeps_denormals = kernel.descriptor[50] & 0xf != 0;
    Some(Kernel {
        name: kernel.name.clone(),
        words: words.iter().copied().map(u32::from_le_bytes).collect(),
        vgprs: kernel.metadata.get(".vgpr_count")?.parse().ok()?,
        sgprs: kernel.metadata.get(".sgpr_count")?.parse().ok()?,
        float_mode: if keeps_denormals { FloatMode::Default } else { FloatMode::Flushing },
    })
}

pub fn rewrite(mut words: &[u32], fault: &str) -> Result<Vec<u32>, Failure> {
    let (mut output, mut banks) = (Vec::new(), Banks(0));
    loop {
        let instruction = Instruction::decode(words).map_err(|e| (INPUT, e.to_string()))?;
        words = &words[instruction.words().len()..];
        let replacement = match instruction.mnemonic() {
            _ if fault == "copy" => None,
            name if name.starts_with("ds_load_2addr") => {
                Some(split_load(&instruction, banks, fault)?)
            }
            "v_wmma_f32_16x16x128_fp8_fp8" => Some(split_k(&instruction, banks)),
            "v_swap_b32" if fault == "swap" => Some(swap_by_xor(&instruction, banks)),
            _ => None,
        };
        match replacement {
            None => output.extend(instruction.words()),
            Some(text) => {
                // The first word only tells the assembler which banks hold, and it ends in bank 0.
                let switch = format!("s_set_vgpr_msb {}\n", banks.0);
                let listing = assemble_physical(&(switch.clone() + &text));
                output.extend(&listing.map_err(|e| (TRANSLATION, e.to_string()))?.words[1..]);
                if banks != Banks(0) {
                    output.extend(assemble(&format!("s_wait_xcnt 0\n{switch}")).unwrap().words);
                }
            }
        }
        match instruction.mnemonic() {
            "s_set_vgpr_msb" => banks = Banks(instruction.modifier(Modifier::Simm16) as u8),
            "s_endpgm" => return Ok(output),
            _ => {}
        }
    }
}

fn first_vgpr(instruction: &Instruction, slot: Slot, banks: Banks) -> u16 {
    instruction.operand(slot).and_then(|operand| operand.vgpr(banks)).unwrap().0
}

fn tuple(first: u16, dwords: u16) -> String {
    format!("v[{first}:{}]", first + dwords - 1)
}

fn split_load(load: &Instruction, banks: Banks, fault: &str) -> Result<String, Failure> {
    let name = load.mnemonic();
    let dwords: u16 = if name.ends_with("b64") { 2 } else { 1 };
    let stride = 4 * u32::from(dwords) * if name.contains("stride64") { 64 } else { 1 };
    let [first, address] = [Slot::Dst, Slot::Addr].map(|slot| first_vgpr(load, slot, banks));
    let second = match fault {
        "bank" => first & !255 | (first + dwords) & 255,
        _ => first + dwords,
    };
    let mut halves = [(first, Modifier::Offset0), (second, Modifier::Offset1)];
    if (first..first + dwords).contains(&address) {
        match fault {
            "overlap" => {}
            "shy" => return Err((TRANSLATION, format!("{name}: the address is overwritten"))),
            _ => halves.reverse(),
        }
    }
    let mut text = String::new();
    for (destination, index) in halves {
        let offset = load.modifier(index) * stride + if fault == "offset" { 8 } else { 0 };
        if offset > 0xffff {
            return Err((TRANSLATION, format!("{name}: offset {offset} does not fit")));
        }
        let destination = tuple(destination, dwords);
        text += &format!("ds_load_b{} {destination}, v{address} offset:{offset}\n", 32 * dwords);
    }
    Ok(text + "s_wait_dscnt 0\n")
}

/// Right unless both operands are one register.
fn swap_by_xor(swap: &Instruction, banks: Banks) -> String {
    let [a, b] = [Slot::Dst, Slot::Src0].map(|slot| first_vgpr(swap, slot, banks));
    [a, b, a].map(|result| format!("v_xor_b32 v{result}, v{a}, v{b}\n")).concat()
}

/// Two K=64 products. The sum is rounded twice, so it is right only if regrouping is allowed.
fn split_k(wmma: &Instruction, banks: Banks) -> String {
    let [d, a, b, c] =
        [Slot::Dst, Slot::Src0, Slot::Src1, Slot::Src2].map(|slot| first_vgpr(wmma, slot, banks));
    let half = |step: u16, addend: u16| {
        let operands = [d, a + step, b + step, addend].map(|first| tuple(first, 8)).join(", ");
        format!("v_wmma_f32_16x16x64_fp8_fp8 {operands}\ns_wait_alu depctr_va_vdst(0)\n")
    };
    half(0, c) + &half(8, d)
}
