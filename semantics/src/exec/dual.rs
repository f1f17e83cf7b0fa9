//! VOPD: two instructions that both read before either writes (§7.8).

use super::{Done, Next, Prepared, Step, Stop};
use crate::domain::Domain;
use crate::isa::{Operand, Slot, Value};

pub(super) fn run<D: Domain>(step: &mut Step<'_, D>, [x, y]: &[Prepared<D>; 2]) -> Done {
    let written = x.operands[0].ok_or(Stop::NoSemantics)?;
    // Banks are left out, so this errs towards a dependence.
    let overlaps = |operand: &Operand| match (operand.value, written.value) {
        (Value::Vgpr(read), Value::Vgpr(first)) => {
            read.wrapping_sub(first) < written.dwords || first.wrapping_sub(read) < operand.dwords
        }
        _ => false,
    };
    if !y.operands.iter().flatten().any(|operand| operand.slot != Slot::Dst && overlaps(operand)) {
        return half(step, x).and_then(|()| half(step, y));
    }
    // §7.8 forbids this on some products. LLVM 22 emits it, so a run does what that intends.
    if written.dwords > 1 && !step.world.is_device() {
        return Err(Stop::Undefined("its f64 half may overwrite a source of the other"));
    }
    let mut kept = Vec::new();
    for index in 0..written.dwords {
        let vgpr = step.physical(&written, index)?;
        kept.push((vgpr, *step.wave.vgpr(step.world, vgpr)));
    }
    for prepared in [x, y] {
        half(step, prepared)?;
        // Takes the result of X out while Y runs, and then puts it back.
        kept.iter_mut()
            .for_each(|(vgpr, other)| std::mem::swap(step.wave.vgpr(step.world, *vgpr), other));
    }
    Ok(())
}

fn half<D: Domain>(step: &mut Step<'_, D>, prepared: &Prepared<D>) -> Done {
    if prepared.ran_directly(step.domain, step.wave) {
        return Ok(());
    }
    let Step { domain, model, stepping, offset, .. } = *step;
    let mut half = Step {
        domain,
        model,
        stepping,
        wave: step.wave,
        world: step.world,
        prepared,
        offset,
        next: Next::Following,
        clamp: prepared.clamp,
        omod: prepared.omod,
        written_lanes: None,
    };
    half.run()
}
