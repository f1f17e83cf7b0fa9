//! A small translator of compiler-made assembly, with the replacements in `macros.s`.

/// Where the replacements go.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Inline,
    Trampolines,
}

/// The first scratch VGPR and SGPR.
#[derive(Clone, Copy)]
pub struct Scratch(pub u32, pub u32);

/// Above everything that the test kernels use, and within the 128 VGPRs of a full workgroup.
pub const SPARE: Scratch = Scratch(112, 90);

pub fn translate(assembly: &str, layout: Layout, scratch: Scratch) -> String {
    let (mut text, mut pool) = (String::new(), String::new());
    for (index, line) in assembly.lines().enumerate() {
        let code = line.split(';').next().unwrap().trim();
        text += &match (rewrite(code, scratch), layout) {
            (None, _) if code.starts_with(".amdhsa_next_free_vgpr") => {
                ".amdhsa_next_free_vgpr 128".into()
            }
            (None, _) => line.to_owned(),
            (Some(new), Layout::Inline) => new,
            (Some(new), Layout::Trampolines) => {
                pool += &format!(".Lout{index}:\n{new}\ns_branch .Lback{index}\n");
                format!("s_branch .Lout{index}\n.Lback{index}:")
            }
        };
        text.push('\n');
    }
    format!("{text}.text\n{pool}")
}

/// The number of a register, or of the first in a tuple.
fn first(operand: &str) -> u32 {
    operand[1..].trim_start_matches('[').split([':', '.']).next().unwrap().parse().unwrap()
}

fn rewrite(line: &str, Scratch(t, u): Scratch) -> Option<String> {
    let words: Vec<_> = line.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let (&name, operands) = words.split_first()?;
    let modifier = |key: &str| {
        operands
            .iter()
            .find_map(|word| word.strip_prefix(key))
            .map_or(0, |value| value.parse().unwrap())
    };
    let list = |count: usize| operands[..count].join(", ");
    let firsts = || {
        operands[..4].iter().map(|tuple| first(tuple).to_string()).collect::<Vec<_>>().join(", ")
    };
    let (e5m3, byte) = (operands.contains(&"clamp"), modifier("byte_sel:"));
    let idle = |replacement: String| format!("s_wait_idle\n{replacement}");
    Some(match name.trim_end_matches("_e64").trim_end_matches("_e32") {
        "s_clause" => "s_nop 0".to_owned(),
        "s_setreg_imm32_b32" | "s_setreg_b32" => format!("v_nop\nv_nop\n{line}"),
        "v_cvt_pk_fp8_f32" if e5m3 => {
            let destination = first(operands[0]);
            idle(format!("e5m3_pack v{destination}, {}, {}, {t}, {u}", operands[1], operands[2]))
        }
        "v_cvt_sr_fp8_f32" if e5m3 => {
            idle(format!("e5m3_stochastic {}, {byte}, {t}, {u}", list(3)))
        }
        "v_cvt_f32_fp8" if e5m3 => idle(format!("e5m3_unpack {}, {byte}, {t}, {u}", list(2))),
        "v_wmma_f16_16x16x128_fp8_bf8" => {
            idle(format!("wmma_f16 {}, FP8, BF8, {t}, {u}", firsts()))
        }
        "v_wmma_f32_32x16x128_f4" => format!("wmma_32x16 {}", firsts()),
        "v_wmma_scale_f32_32x16x128_f4" => {
            format!("wmma_32x16 {}, {}, {}", firsts(), operands[4], operands[5])
        }
        "v_wmma_scale16_f32_16x16x128_f8f6f4" => format!("{line}\ns_wait_alu depctr_va_vdst(0)"),
        "tensor_load_to_lds" => {
            format!("without_tensor_mask \"{line}\", {}, {u}", first(operands[1]))
        }
        _ if name.starts_with("cluster_load") => format!("without_cluster_mask \"{line}\", {u}"),
        _ if name.starts_with("v_") && name.contains("64_") && line.contains(BASE) => {
            let staged = line.replace(BASE, &format!("s[{u}:{}]", u + 1));
            format!("s_wait_alu 0\ns_mov_b64 s[{u}:{}], {BASE}\n{staged}", u + 1)
        }
        _ if name.contains("_2addr") && name.ends_with("b32") => {
            let unit = if name.contains("stride64") { 256 } else { 4 };
            let offsets = ["offset0:", "offset1:"].map(|key| unit * modifier(key));
            split_ds(name.starts_with("ds_load"), operands, offsets)
        }
        _ => return None,
    })
}

const BASE: &str = "src_flat_scratch_base_lo";

fn split_ds(is_load: bool, operands: &[&str], offsets: [u32; 2]) -> String {
    let mut halves = [0, 1].map(|half| match (is_load, offsets[half]) {
        (true, at) => format!(
            "ds_load_b32 v{}, {} offset:{at}",
            first(operands[0]) + half as u32,
            operands[1]
        ),
        (false, at) => format!("ds_store_b32 {}, {} offset:{at}", operands[0], operands[1 + half]),
    });
    if is_load && first(operands[0]) == first(operands[1]) {
        halves.reverse();
    }
    halves.join("\n") + "\ns_wait_dscnt 0"
}
