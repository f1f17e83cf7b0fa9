//! The registers of one wave. Each is asked of the world when it is first touched.

use crate::domain::{Aligned, Domain, Scalar};
use crate::hwreg::{BANK_BITS, MODE_BITS};
use crate::isa::{Banks, Register, Sgpr, Vgpr};
use crate::model::Facts;
use crate::word::Bit;
use crate::world::{Input, World};

pub const VGPRS: usize = 1024;
/// How many vectors are kept for the scalar sources of an instruction.
const SPARES: usize = 3;

#[derive(Clone)]
pub struct Wave<D: Domain> {
    /// For each VGPR, its place in `vectors`, or 0 while it is untouched. The numbers past
    /// the last VGPR name the spare vectors, and then nothing.
    places: Box<[u16; VGPRS + SPARES + 1]>,
    pub(crate) vectors: Vec<Aligned<D::Vector>>,
    /// The VGPRs that have a place.
    vgprs: Vec<Vgpr>,
    sgprs: Box<[Option<Scalar<D>>; 128]>,
    /// Hardware registers other than MODE that were written, by id.
    hardware: Vec<(u8, Scalar<D>)>,
    pub scc: Bit<D::Value>,
    mode: Scalar<D>,
    banks: Option<Banks>,
    /// The facts that the instructions so far relied on.
    pub assumptions: Facts,
}

impl<D: Domain> Wave<D> {
    /// A number whose place is past all `vectors`.
    pub(crate) const NOWHERE: u16 = Self::spare(SPARES);

    /// The number of the spare vector for a source.
    pub(crate) const fn spare(source: usize) -> u16 {
        (VGPRS + source) as u16
    }

    /// A wave in the world's entry state, with all VGPR banks 0.
    pub fn new(world: &mut dyn World<D>) -> Self {
        let mut places = Box::new([0; VGPRS + SPARES + 1]);
        places[VGPRS..].copy_from_slice(&[1, 2, 3, u16::MAX]);
        Wave {
            places,
            vectors: vec![Aligned(D::constant(0)); SPARES + 1],
            vgprs: Vec::new(),
            sgprs: Box::new([None; 128]),
            hardware: Vec::new(),
            scc: world.input(Input::Scc).bit(0),
            mode: world.input(Input::Mode) & (MODE_BITS & !BANK_BITS),
            banks: Some(Banks::default()),
            assumptions: Facts::default(),
        }
    }

    /// `vgpr` is below [`VGPRS`].
    #[inline(always)]
    pub fn vgpr(&mut self, world: &mut dyn World<D>, vgpr: Vgpr) -> &mut D::Vector {
        let place = self.place(vgpr.0.into()).unwrap_or_else(|| self.fetch(world, vgpr));
        &mut self.vectors[place].0
    }

    /// Where the VGPR of this number lies in `vectors`, if it has been touched.
    #[inline(always)]
    pub(crate) fn place(&self, number: usize) -> Option<usize> {
        Some(usize::from(self.places[number])).filter(|&place| place != 0)
    }

    #[cold]
    fn fetch(&mut self, world: &mut dyn World<D>, vgpr: Vgpr) -> usize {
        let place = self.vectors.len();
        self.places[usize::from(vgpr.0)] = place as u16;
        self.vectors.push(Aligned(world.entry_vgpr(vgpr)));
        self.vgprs.push(vgpr);
        place
    }

    #[inline(always)]
    pub(crate) fn touched_sgpr(&self, sgpr: Sgpr) -> Option<Scalar<D>> {
        self.sgprs[usize::from(sgpr.0 & 127)]
    }

    #[inline(always)]
    pub fn sgpr(&mut self, world: &mut dyn World<D>, sgpr: Sgpr) -> Scalar<D> {
        if sgpr == Sgpr::NULL {
            return 0.into();
        }
        *self.sgprs[usize::from(sgpr.0 & 127)].get_or_insert_with(|| world.input(Input::Sgpr(sgpr)))
    }

    #[inline(always)]
    pub fn set_sgpr(&mut self, sgpr: Sgpr, word: Scalar<D>) {
        if sgpr != Sgpr::NULL {
            self.sgprs[usize::from(sgpr.0 & 127)] = Some(word);
        }
    }

    pub fn hardware(&self, world: &mut dyn World<D>, id: u8) -> Scalar<D> {
        let written = self.hardware.iter().find(|register| register.0 == id);
        written.map_or_else(|| world.input(Input::Hardware(id)), |register| register.1)
    }

    pub fn set_hardware(&mut self, id: u8, word: Scalar<D>) {
        self.hardware.retain(|register| register.0 != id);
        self.hardware.push((id, word));
    }

    #[inline(always)]
    pub fn mode(&self) -> Scalar<D> {
        self.mode
    }

    pub fn set_mode(&mut self, mode: Scalar<D>) {
        self.mode = mode;
        self.banks = (mode & BANK_BITS).known().map(Banks::from_mode);
    }

    /// The VGPR banks, unless they depend on the entry state.
    #[inline(always)]
    pub fn banks(&self) -> Option<Banks> {
        self.banks
    }

    pub fn set_banks(&mut self, banks: Banks) {
        self.set_mode((self.mode & !BANK_BITS) | banks.to_mode());
    }

    /// The registers that were read or written. All others still hold their entry values.
    pub fn touched(&self) -> impl Iterator<Item = Register> {
        let vgprs = self.vgprs.iter().copied().map(Register::Vgpr);
        let sgprs = (0..).zip(self.sgprs.iter()).filter(|(_, word)| word.is_some());
        vgprs
            .chain(sgprs.map(|(code, _)| Register::Sgpr(Sgpr(code))))
            .chain([Register::Scc, Register::Mode])
    }

    /// The ids of the hardware registers, other than MODE, that were written.
    pub fn written_hardware(&self) -> impl Iterator<Item = u8> {
        self.hardware.iter().map(|register| register.0)
    }

    /// Any register; a scalar is repeated in every lane.
    pub fn register(
        &mut self,
        domain: D,
        world: &mut dyn World<D>,
        register: Register,
    ) -> D::Vector {
        match register {
            Register::Vgpr(vgpr) => *self.vgpr(world, vgpr),
            Register::Sgpr(sgpr) => domain.splat(self.sgpr(world, sgpr)),
            Register::Scc => domain.splat(self.scc.word()),
            Register::Mode => domain.splat(self.mode),
        }
    }
}
