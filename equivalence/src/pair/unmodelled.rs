//! Instructions without semantics, on a path that has to go on.

use super::log::{Backend, Recorder};
use super::run::Executed;
use rjcheck_semantics::domain::Domain;
use rjcheck_semantics::isa::Register;
use rjcheck_semantics::wave::Wave;

/// Makes what `step` writes unknown, so that no later branch is taken for granted.
pub fn forget<D: Domain, B: Backend<D>>(
    domain: D,
    step: &Executed,
    wave: &mut Wave<D>,
    world: &mut Recorder<D, B>,
) {
    let event = u16::MAX - world.log.step as u16;
    for (index, register) in (0..).zip(step.written()) {
        let vector = world.backend.reply(event, index);
        match register {
            Register::Sgpr(sgpr) => wave.set_sgpr(sgpr, domain.read_lane(&vector, 0.into())),
            Register::Scc => wave.scc = domain.read_lane(&vector, 0.into()).bit(0),
            Register::Vgpr(vgpr) => *wave.vgpr(world, vgpr) = vector,
            Register::Mode => {}
        }
    }
}
