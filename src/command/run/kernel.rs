//! `rjcheck run OBJECT --kernel NAME`.

use super::{stopped, warn_if_approximate};
use crate::command::files;
use crate::command::outcome::{Failure, Outcome, SUCCESS, print};
use crate::report::{json, one_line};
use crate::{Argument, Emulation, KernelRun, Session};
use rjcheck_corpus::launch::array::Layout;
use rjcheck_corpus::names;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[group(id = "of_kernel", requires = "kernel")]
#[command(next_help_heading = "Kernels")]
pub struct Args {
    /// Run this kernel of a code object
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// The next argument: a .npy or raw file, zeros:TYPE:SHAPE, null, hex:BYTES, or a number such as i32:64
    #[arg(long = "arg", value_name = "ARGUMENT")]
    arguments: Vec<String>,
    /// Afterwards write the buffer of argument N, counted from 0, to a .npy or raw file
    #[arg(long, value_name = "N=FILE", value_parser = save)]
    save: Vec<(usize, PathBuf)>,
    /// In workgroups [default: 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = shape)]
    grid: Option<[u32; 3]>,
    /// In work-items; needed unless the kernel fixes it
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = shape)]
    workgroup: Option<[u32; 3]>,
    /// In workgroups [default: the kernel's own]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = shape)]
    cluster: Option<[u32; 3]>,
}

fn sizes(text: &str) -> Option<Vec<u32>> {
    text.split([',', 'x']).map(|size| size.trim().parse().ok()).collect()
}

fn shape(text: &str) -> Result<[u32; 3], &'static str> {
    let sizes = sizes(text)
        .filter(|sizes| sizes.len() <= 3)
        .ok_or("expected one to three sizes, such as 4,2")?;
    Ok(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)))
}

fn save(text: &str) -> Result<(usize, PathBuf), &'static str> {
    let parsed =
        text.split_once('=').and_then(|(index, path)| Some((index.parse().ok()?, path.into())));
    parsed.ok_or("expected an argument's number and a file, such as 2=c.npy")
}

fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

/// The bytes of `text` as an integer of `bits`, which is signed or not.
fn integer(text: &str, signed: bool, bits: u32) -> Option<Vec<u8>> {
    let value = match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok()?,
        None => text.parse().ok()?,
    };
    let least = if signed { -1 << (bits - 1) } else { 0 };
    (least..least + (1 << bits))
        .contains(&value)
        .then(|| value.to_le_bytes()[..bits as usize / 8].into())
}

/// An argument, and its type and shape if it has them.
fn argument(text: &str) -> Result<(Argument, Option<Layout>), String> {
    let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
    let value = match kind {
        "null" => Some(vec![0; 8]),
        "hex" => hex::decode(rest).ok(),
        "f32" => rest.parse().ok().map(|value: f32| value.to_le_bytes().into()),
        "f64" => rest.parse().ok().map(|value: f64| value.to_le_bytes().into()),
        "i8" | "i16" | "i32" | "i64" | "u8" | "u16" | "u32" | "u64" => {
            kind[1..].parse().ok().and_then(|bits| integer(rest, kind.starts_with('i'), bits))
        }
        "zeros" => {
            let layout = rest.split_once(':').and_then(|(code, shape)| {
                Layout::new(code, sizes(shape)?.into_iter().map(u64::from).collect())
            });
            let layout = layout.ok_or(
                "expected a NumPy type code and a shape of at most 4 GiB, such as zeros:f4:64x64",
            )?;
            return Ok((Argument::Buffer(vec![0; layout.bytes().unwrap_or(0)]), Some(layout)));
        }
        _ => {
            let hint = if text.parse::<f64>().is_ok() {
                "; a number needs its type, as in i32:64"
            } else {
                ""
            };
            let bytes =
                files::read_buffer(text.as_ref()).map_err(|error| format!("{error}{hint}"))?;
            if !is_npy(Path::new(text)) {
                return Ok((Argument::Buffer(bytes), None));
            }
            let (layout, elements) = Layout::read(&bytes)?;
            return Ok((Argument::Buffer(elements.into()), Some(layout)));
        }
    };
    Ok((Argument::Value(value.ok_or_else(|| format!("`{rest}` is not a valid {kind}"))?), None))
}

pub fn run(all: &super::Args, name: &str, session: &Session, emulation: Emulation) -> Outcome {
    let args = &all.of_kernel;
    let parsed = args
        .arguments
        .iter()
        .map(|text| argument(text).map_err(|error| Failure::new(format!("--arg {text}: {error}"))));
    let (arguments, layouts): (Vec<_>, Vec<_>) = parsed.collect::<Result<_, _>>()?;
    for (index, path) in &args.save {
        let problem = match (arguments.get(*index), layouts.get(*index)) {
            (Some(Argument::Buffer(_)), Some(None)) if is_npy(path) => {
                "came from a raw file, so it has no type for a .npy file"
            }
            (Some(Argument::Buffer(_)), _) => continue,
            _ => "is not a buffer",
        };
        return Err(Failure::new(format!("--save: argument {index}, counted from 0, {problem}")));
    }

    let Args { grid, workgroup, cluster, .. } = *args;
    let run = KernelRun::new(&all.body, name, arguments);
    let run = KernelRun { grid: grid.unwrap_or(run.grid), workgroup, cluster, emulation, ..run };
    let ran = match session.run_kernel(run) {
        Ok(ran) => ran,
        Err(error) => return stopped(all, error),
    };
    for (index, path) in &args.save {
        let bytes = ran.arguments[*index].bytes();
        let file =
            layouts[*index].as_ref().filter(|_| is_npy(path)).map(|layout| layout.write(bytes));
        crate::command::gate::save(path, file.as_deref().unwrap_or(bytes))?;
    }
    warn_if_approximate(&ran);
    if all.json {
        print(json::document(&ran))?;
    } else {
        let shown = one_line(&names::short(ran.kernel.as_deref().unwrap_or(name)));
        let (count, stepping) = (ran.instructions, emulation.stepping);
        print(format_args!("{shown} ran {count} instructions on the {stepping} emulator\n"))?;
    }
    Ok(SUCCESS)
}
