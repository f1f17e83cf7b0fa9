//! Global, cluster, scratch and scalar memory, and transfers from global memory to LDS.

use super::event::CACHE_POLICY;
use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::each_lane;
use crate::isa::{Modifier, Sgpr, Slot};
use crate::model::Fact;
use crate::word::Wide;
use crate::world::{Condition, Event, Route, Space, Transfer};

/// How much a lane moves, as the end of a mnemonic gives it.
#[derive(Clone, Copy)]
pub(super) struct Width {
    pub bytes: u8,
    signed: bool,
}

impl Width {
    pub fn named(suffix: &str) -> Option<Width> {
        let bits: u16 = suffix.strip_prefix(['b', 'u', 'i'])?.parse().ok()?;
        Some(Width { bytes: (bits / 8) as u8, signed: suffix.starts_with('i') })
    }
}

/// The operation and the width in a name such as `global_load_b32`.
fn parse(name: &str) -> Option<(&str, Width)> {
    let (operation, suffix) = name.rsplit_once('_')?;
    Some((operation, Width::named(suffix)?))
}

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    if name == "tensor_load_to_lds" {
        return Some(tensor_load);
    }
    Some(match parse(name)?.0 {
        "global_load" | "cluster_load" | "scratch_load" | "global_store" | "scratch_store" => {
            vector_access
        }
        "global_load_async_to_lds" | "cluster_load_async_to_lds" => async_load,
        "s_load" => scalar_load,
        "global_prefetch" | "flat_prefetch" => |_| Ok(()),
        _ => return None,
    })
}

fn vector_access<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let (operation, width) = parse(step.name()).ok_or(Stop::NoSemantics)?;
    let (space, address) = if operation.starts_with("scratch") {
        (Space::Scratch, [step.scratch_address(width)?, step.domain.splat(0.into())])
    } else {
        (Space::Global, step.global_address(width)?)
    };
    let mask = step.cluster_mask();
    let transfer =
        Transfer { space, route: Route::Vector, address, bytes: width.bytes, lanes: step.exec() };
    if mask.is_some() || CACHE_POLICY.iter().any(|&(policy, _)| step.modifier(policy) != 0) {
        let name = step.describe(&step.name().replace("cluster", "global"), &[CACHE_POLICY]);
        step.vector_event(name, mask.into_iter().collect(), address.to_vec());
    }
    if operation.ends_with("store") {
        let data = step.tuple(Slot::Data0)?;
        step.world.store(&transfer, &data, None);
        return Ok(());
    }
    let dwords = step.load(&transfer, width);
    step.write_tuple(&dwords)
}

fn async_load<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let (_, width) = parse(step.name()).ok_or(Stop::NoSemantics)?;
    let ([lo, hi], mask) = (step.global_address(width)?, step.cluster_mask());
    let (lds, offset) = (step.source(Slot::LdsAddr)?, step.modifier(Modifier::Offset));
    let mut vectors = vec![lo, hi, each_lane!(step.domain, |lds| lds + offset)];
    if step.find(Slot::Saddr).is_some() {
        // The guide calls a 32-bit offset signed in one place and unsigned in another, so two
        // transfers are the same only if they are under both readings.
        let index = step.source(Slot::Addr)?;
        vectors.push(each_lane!(step.domain, |index| index >> 31));
    } else {
        vectors.push(step.domain.splat(0.into()));
    }
    let name = step.describe(&step.name().replace("cluster", "global"), &[CACHE_POLICY]);
    step.vector_event(name, mask.into_iter().collect(), vectors);
    Ok(())
}

fn tensor_load<D: Domain>(step: &mut Step<'_, D>) -> Done {
    const MASK_WORD: usize = 4;
    let mut scalars = Vec::new();
    for (slot, dwords) in
        [(Slot::Group0, 4), (Slot::Group1, 8), (Slot::Group2, 4), (Slot::Group3, 4)]
    {
        for index in 0..dwords {
            scalars.push(
                step.find(slot).map_or(Ok(0.into()), |group| step.scalar_dword(&group, index))?,
            );
        }
    }
    let mask = step.multicast(Fact::TensorMask, scalars[MASK_WORD]);
    scalars[MASK_WORD] = scalars[MASK_WORD].with_field(0, 16, mask.unwrap_or(0.into()));
    let name = step.describe(step.name(), &[CACHE_POLICY]);
    step.world.event(Event { name, scalars, lanes: None, vectors: Vec::new() });
    Ok(())
}

fn scalar_load<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let (_, width) = parse(step.name()).ok_or(Stop::NoSemantics)?;
    let index = step.find(Slot::Soffset).map_or(Ok(0.into()), |_| step.scalar(Slot::Soffset))?;
    let scaled = Wide::unsigned(index) * u64::from(step.scale(width)).into();
    // Each part of the address is aligned on its own.
    let low_bits = u64::from(width.bytes.min(4)) - 1;
    let parts = [step.scalar_pair(Slot::Saddr)?, scaled, step.immediate_offset()];
    let address = parts.map(|part| part.zip((!low_bits).into(), |word, mask| word & mask));
    let address = address[0] + address[1] + address[2];
    if CACHE_POLICY.iter().any(|&(policy, _)| step.modifier(policy) != 0) {
        let name = step.describe(step.name(), &[CACHE_POLICY]);
        step.world.event(Event {
            name,
            scalars: vec![address.lo, address.hi],
            lanes: None,
            vectors: Vec::new(),
        });
    }
    let address = [address.lo, address.hi].map(|word| step.domain.splat(word));
    let transfer = Transfer {
        space: Space::Global,
        route: Route::Scalar,
        address,
        bytes: width.bytes,
        lanes: 1.into(),
    };
    let words: Vec<_> = step
        .load(&transfer, width)
        .iter()
        .map(|dword| step.domain.read_lane(dword, 0.into()))
        .collect();
    step.write_scalar(Slot::Dst, &words)
}

impl<D: Domain> Step<'_, D> {
    /// Every dword of `transfer`, extended as `width` says.
    pub fn load(&mut self, transfer: &Transfer<D>, width: Width) -> Vec<D::Vector> {
        let dwords = (0..width.bytes.div_ceil(4)).map(|index| {
            let dword = self.world.load(transfer, index);
            if !width.signed {
                return dword;
            }
            each_lane!(self.domain, |dword| dword.sign_extend(8 * u32::from(width.bytes)))
        });
        dwords.collect()
    }

    fn scale(&self, width: Width) -> u32 {
        if self.modifier(Modifier::ScaleOffset) != 0 { width.bytes.into() } else { 1 }
    }

    fn immediate_offset(&self) -> Wide<D::Value> {
        Wide::signed(self.modifier(Modifier::Offset).into())
    }

    fn global_address(&mut self, width: Width) -> Result<[D::Vector; 2], Stop> {
        let ([lo, hi], offset) = (self.source_pair(Slot::Addr)?, self.immediate_offset());
        let base = self.find(Slot::Saddr).map(|_| self.scalar_pair(Slot::Saddr)).transpose()?;
        let scale = Wide::from(u64::from(self.scale(width)));
        Ok(self.domain.map(
            [&lo, &hi],
            #[inline(always)]
            |[lo, hi]| {
                let address =
                    offset + base.map_or(Wide { lo, hi }, |base| base + Wide::signed(lo) * scale);
                [address.lo, address.hi]
            },
        ))
    }

    fn scratch_address(&mut self, width: Width) -> Result<D::Vector, Stop> {
        let base = self.find(Slot::Saddr).map_or(Ok(0.into()), |_| self.scalar(Slot::Saddr))?;
        let index = self
            .find(Slot::Addr)
            .map_or(Ok(self.domain.splat(0.into())), |_| self.source(Slot::Addr))?;
        let (scale, offset) = (self.scale(width), self.modifier(Modifier::Offset));
        Ok(each_lane!(self.domain, |index| base + index * scale + offset))
    }

    /// The multicast mask of a cluster load, if the model counts it as an effect.
    fn cluster_mask(&mut self) -> Option<Scalar<D>> {
        if !self.name().starts_with("cluster") {
            return None;
        }
        let m0 = self.sgpr(Sgpr::M0);
        self.multicast(Fact::ClusterMask, m0).filter(|mask| !self.world.decide(mask.eq(0)))
    }

    /// Requires of A0 that the mask in the low half of `word` is 0. Returns the mask if it is an effect.
    fn multicast(&mut self, fact: Fact, word: Scalar<D>) -> Option<Scalar<D>> {
        let mask = word.field(0, 16);
        if self.bound_by(fact) {
            self.require(Condition::Legal(fact), mask.eq(0));
        }
        self.reading(Fact::Multicast).map(|_| mask)
    }
}
