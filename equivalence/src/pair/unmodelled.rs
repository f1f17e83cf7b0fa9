//! Instructions without semantics, on a path that has to go on.

use super::log::{Backend, Recorder};
use super::run::Executed;
use rjcheck_semantics::domain::Domain;
use rjcheck_semantics::isa::{AccessKind, Register, Sgpr};
use rjcheck_semantics::wave::{VGPRS, Wave};

/// A stepping fact is about these, so translators wrap or pad them, but they compute the same on
/// both steppings. A copy of one on equal inputs needs no semantics.
const COPIED: &str = "v_swmmac_";

pub fn is_copied(step: &Executed) -> bool {
    let Executed { instruction, banks: Some(banks), .. } = *step else { return false };
    let in_range =
        |register| !matches!(register, Register::Vgpr(vgpr) if usize::from(vgpr.0) >= VGPRS);
    instruction.mnemonic().starts_with(COPIED)
        && instruction.is_pure()
        && !instruction.has_undefined_bits()
        && instruction.accesses(banks).flat_map(|access| access.registers()).all(in_range)
}

/// Makes each result of `step` an unknown function of its words and of all lanes of what it touches.
pub fn apply_opaquely<D: Domain, B: Backend<D>>(
    domain: D,
    step: &Executed,
    wave: &mut Wave<D>,
    world: &mut Recorder<D, B>,
) {
    let touched = step
        .registers(AccessKind::Read)
        .chain(step.written())
        .chain([Register::Sgpr(Sgpr::EXEC_LO), Register::Mode]);
    let mut inputs: Vec<_> =
        touched.map(|register| wave.register(domain, world, register)).collect();
    inputs
        .extend(step.instruction.canonical().words().iter().map(|&word| domain.splat(word.into())));
    world.log.approximate.push(world.log.step);
    overwrite(domain, step, wave, world, |backend, index| backend.opaque(&inputs, index));
}

/// Makes what `step` writes unknown, so that no later branch is taken for granted.
pub fn forget<D: Domain, B: Backend<D>>(
    domain: D,
    step: &Executed,
    wave: &mut Wave<D>,
    world: &mut Recorder<D, B>,
) {
    let event = u16::MAX - world.log.step as u16;
    overwrite(domain, step, wave, world, |backend, index| backend.reply(event, index));
}

fn overwrite<D: Domain, B: Backend<D>>(
    domain: D,
    step: &Executed,
    wave: &mut Wave<D>,
    world: &mut Recorder<D, B>,
    result: impl Fn(&mut B, u8) -> D::Vector,
) {
    for (index, register) in (0..).zip(step.written()) {
        let vector = result(world.backend, index);
        match register {
            Register::Sgpr(sgpr) => wave.set_sgpr(sgpr, domain.read_lane(&vector, 0.into())),
            Register::Scc => wave.scc = domain.read_lane(&vector, 0.into()).bit(0),
            Register::Vgpr(vgpr) => *wave.vgpr(world, vgpr) = vector,
            Register::Mode => {}
        }
    }
}
