//! The kernel argument segment.

use super::metadata::{Metadata, Parameter};
use super::{Argument, Error, Launch, dispatch, ensure};
use rjcheck_equivalence::program::Kernel;
use rjcheck_semantics::device::Dispatch;

/// Compilers widen their loads past the last argument, since the segment is padded.
const PADDING: usize = 64;

fn passed(index: usize, argument: &Argument) -> Vec<u8> {
    match argument {
        Argument::Buffer(_) => Argument::address(index).to_le_bytes().into(),
        Argument::Value(bytes) => bytes.clone(),
    }
}

/// The value of an argument that the runtime adds. Those that point at its services are 0.
fn hidden(kind: &str, launch: &Launch, dispatch: &Dispatch) -> u32 {
    let axis =
        |prefix| ["x", "y", "z"].iter().position(|axis| kind.strip_prefix(prefix) == Some(axis));
    match (kind, axis("hidden_block_count_"), axis("hidden_group_size_")) {
        (_, Some(axis), _) => dispatch.grid[axis],
        (_, _, Some(axis)) => dispatch.workgroup[axis],
        ("hidden_grid_dims", ..) => dispatch::dimensions(dispatch),
        ("hidden_dynamic_lds_size", ..) => launch.dynamic_lds,
        _ => 0,
    }
}

pub fn kernarg(
    launch: &Launch,
    dispatch: &Dispatch,
    kernel: &Kernel,
    metadata: &Metadata,
    arguments: &[Argument],
) -> Result<Vec<u8>, Error> {
    let values = arguments.iter().enumerate().map(|(index, argument)| passed(index, argument));
    let mut segment = Vec::new();
    let Some(parameters) = &metadata.parameters else {
        for value in values {
            segment
                .resize(segment.len().next_multiple_of(value.len().next_power_of_two().min(8)), 0);
            segment.extend(value);
        }
        segment.resize(segment.len() + PADDING, 0);
        return Ok(segment);
    };
    let (implicit, explicit): (Vec<_>, Vec<_>) =
        parameters.iter().partition(|parameter| parameter.kind.starts_with("hidden_"));
    let describe = |parameter: &&Parameter| match parameter.kind.as_str() {
        "global_buffer" => "a buffer".to_owned(),
        _ => format!("{} bytes", parameter.size),
    };
    ensure(explicit.len() == arguments.len(), || {
        let all: Vec<_> = explicit.iter().map(describe).collect();
        format!(
            "{} takes {} arguments ({}), not {}",
            kernel.name,
            all.len(),
            all.join(", "),
            arguments.len()
        )
    })?;
    let end = parameters
        .iter()
        .map(|parameter| usize::from(parameter.offset) + usize::from(parameter.size))
        .max();
    segment.resize(end.unwrap_or(0) + PADDING, 0);
    let mut place = |parameter: &Parameter, value: &[u8]| {
        let field = segment[parameter.offset.into()..][..parameter.size.into()].iter_mut();
        field.zip(value).for_each(|(place, byte)| *place = *byte);
    };
    for (index, (parameter, value)) in explicit.iter().zip(values).enumerate() {
        ensure(value.len() == usize::from(parameter.size), || {
            let given = if let Argument::Buffer(_) = arguments[index] {
                "a buffer".into()
            } else {
                format!("{} bytes", value.len())
            };
            format!("argument {index} of {} is {}, not {given}", kernel.name, describe(parameter))
        })?;
        place(parameter, &value);
    }
    for parameter in implicit {
        place(parameter, &hidden(&parameter.kind, launch, dispatch).to_le_bytes());
    }
    Ok(segment)
}
