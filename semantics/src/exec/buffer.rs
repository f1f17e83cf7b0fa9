//! Buffer addressing and range checks (§9.4), for linear buffers. To a proof any other is opaque.

use super::vmem::Part;
use super::{Done, Step, Stop, event};
use crate::domain::{Domain, Scalar};
use crate::isa::{Memory, Modifier, Slot};
use crate::word::{Bit, Wide, low_bits};
use crate::world::{Route, Space, Transfer};

/// A buffer resource (§9.6).
struct Resource<D: Domain> {
    base: Wide<D::Value>,
    records: Wide<D::Value>,
    stride: Scalar<D>,
    /// The last word, which holds the flags.
    flags: Scalar<D>,
}

impl<D: Domain> Step<'_, D> {
    fn resource(&mut self) -> Result<Resource<D>, Stop> {
        let (operand, mut words) = (self.operand(Slot::Saddr)?, [0.into(); 4]);
        for (index, word) in (0..).zip(&mut words) {
            *word = self.scalar_dword(&operand, index)?;
        }
        Ok(Resource {
            base: Wide { lo: words[0], hi: words[1].field(0, 25) },
            records: Wide {
                lo: words[1] >> 25 | words[2] << 7,
                hi: words[2] >> 25 | words[3].field(0, 6) << 7,
            },
            stride: words[3].field(12, 14),
            flags: words[3],
        })
    }

    /// Whether the resource is a buffer, and not swizzled.
    pub(super) fn is_linear(&mut self) -> Result<Bit<D::Value>, Stop> {
        if self.modifier(Modifier::Tfe) != 0 {
            return Err(Stop::Unsupported("tfe"));
        }
        Ok((self.resource()?.flags & (1 << 28 | 3 << 30)).eq(0))
    }

    /// One part for each dword, without the lanes that are out of range for it.
    pub(super) fn buffer_parts(&mut self, bytes: u8) -> Result<Vec<Part<D>>, Stop> {
        let (Resource { base, records, stride, flags }, linear) =
            (self.resource()?, self.is_linear()?);
        if !self.world.decide(linear) {
            return Err(Stop::Undefined("its resource is swizzled, or not a buffer"));
        }
        let stride =
            stride << flags.bit(27).select(flags.bit(26).select(5, 3), flags.bit(26).select(2, 0));

        let (domain, exec, scalar) =
            (self.domain, self.exec(), Wide::unsigned(self.scalar_offset()?));
        let mut vgprs =
            self.find(Slot::Addr).map_or(Ok(Vec::new()), |_| self.tuple(Slot::Addr))?.into_iter();
        let [index, offset] = [Modifier::Idxen, Modifier::Offen].map(|enabled| {
            let vgpr = if self.modifier(enabled) != 0 { vgprs.next() } else { None };
            vgpr.unwrap_or(domain.splat(0.into()))
        });
        let (immediate, size) = (self.immediate_offset(), bytes.min(4));
        let part = |first: usize| {
            let skipped = Wide::from(4 * first as u64);
            let [lo, hi, inside] = domain.map(
                [&index, &offset],
                #[inline(always)]
                |[index, offset]| {
                    let within = immediate + skipped + Wide::unsigned(offset);
                    let record = Wide::unsigned(index) * Wide::unsigned(stride);
                    let end = scalar + within + u64::from(size).into();
                    let outside: Bit<_> =
                        records.lt(record + end) | (flags.bit(29) & Wide::unsigned(stride).lt(end));
                    let total = record + within;
                    let address = base + scalar + Wide { hi: total.hi & low_bits(13), ..total };
                    [address.lo, address.hi, (!outside).word()]
                },
            );
            let lanes = exec & domain.ballot(&inside);
            Part {
                transfer: Transfer {
                    space: Space::Global,
                    route: Route::Vector,
                    address: [lo, hi],
                    bytes: size,
                    lanes,
                },
                first,
            }
        };
        Ok((0..bytes.div_ceil(4).into()).map(part).collect())
    }

    pub(super) fn scalar_buffer_load(&mut self, memory: Memory) -> Done {
        let width = memory.width;
        let Resource { base, records, stride, flags } = self.resource()?;
        // §8.1.2 multiplies the size by the stride, and §9.4.1.4 does not.
        let is_raw = self.is_linear()? & stride.le(1) & flags.field(26, 2).eq(0);
        match (self.world.decide(is_raw), self.world.is_device()) {
            (true, _) => {}
            (false, true) => return Err(Stop::Undefined("its resource is not a raw buffer")),
            (false, false) => return event::opaque(self),
        }
        let parts = [base, records, Wide::unsigned(self.scalar_offset()?), self.immediate_offset()];
        let [base, size, scalar, immediate] = parts.map(|part| width.aligned(part));
        let offsets = (0..width.bytes.div_ceil(4).into())
            .map(|index: u64| scalar + immediate + (4 * index).into());
        self.announce_scalar(
            memory,
            base + scalar + immediate,
            offsets.clone().map(|offset| offset.lt(size)),
        );
        let word = |offset: Wide<D::Value>| {
            let inside = offset.lt(size);
            inside.select(self.load_scalars(base + offset, width.component(), inside)[0], 0)
        };
        let words: Vec<_> = offsets.map(word).collect();
        self.write_scalar(Slot::Dst, &words)
    }
}
