//! Memory as an ordered list of stores. Accesses that cannot meet pass each other, so that equal
//! memories mostly become the same term.

use super::{Head, Term, Terms};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::word::{Op, Value, Word, low_bits};
use rjcheck_semantics::world::Space;

/// How many earlier stores an access tries to pass.
const REACH: usize = 64;

/// The parts of a [`Head::Store`].
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub head: Head,
    pub bytes: u32,
    pub before: Term<'a>,
    pub lanes: Term<'a>,
    pub address: [Term<'a>; 2],
    pub data: &'a [Term<'a>],
}

impl<'a> Term<'a> {
    pub fn as_store(self) -> Option<Store<'a>> {
        match self.parts()? {
            (head @ Head::Store { bytes, .. }, &[before, lanes, lo, hi, ref data @ ..]) => {
                Some(Store { head, bytes: bytes.into(), before, lanes, address: [lo, hi], data })
            }
            _ => None,
        }
    }

    /// The stores of a memory, the newest first.
    pub fn stores(self) -> impl Iterator<Item = Store<'a>> {
        std::iter::successors(self.as_store(), |store| store.before.as_store())
    }

    /// The term as a sum of something and a constant.
    pub(super) fn split(self) -> (Term<'a>, u32) {
        match self {
            Term::Const(bits) => (Term::Const(0), bits),
            _ => self.as_op_const(Op::Add).unwrap_or((self, 0)),
        }
    }
}

/// Whether `a_bytes` from `a` and `b_bytes` from `b` share no byte, even as addresses wrap.
fn apart(a: u32, a_bytes: u32, b: u32, b_bytes: u32) -> bool {
    b.wrapping_sub(a) >= a_bytes && a.wrapping_sub(b) >= b_bytes
}

impl<'a> Terms<'a> {
    /// Whether no lane of the access at `address` can touch a byte that `store` writes. The low
    /// words of the addresses are enough to show it.
    fn misses(&'a self, space: Space, address: Term<'a>, bytes: u32, store: &Store<'a>) -> bool {
        if space == Space::Scratch {
            let ((base, mine), (other, theirs)) = (address.split(), store.address[0].split());
            return base == other && apart(mine, bytes, theirs, store.bytes);
        }
        let base = self.at(address, Term::Const(0)).split().0;
        let offsets = |address: Term<'a>| {
            let offset = |lane| {
                Some(self.at(address, Term::Const(lane)).split())
                    .filter(|sum| sum.0 == base)
                    .map(|sum| sum.1)
            };
            (0..LANES as u32).map(offset).collect::<Option<Vec<_>>>()
        };
        offsets(address).zip(offsets(store.address[0])).is_some_and(|(mine, theirs)| {
            mine.iter()
                .all(|&mine| theirs.iter().all(|&theirs| apart(mine, bytes, theirs, store.bytes)))
        })
    }

    /// At most four `bytes` of `memory`, zero-extended.
    pub fn load(
        &'a self,
        space: Space,
        mut memory: Term<'a>,
        address: [Term<'a>; 2],
        bytes: u8,
    ) -> Term<'a> {
        let private = space == Space::Scratch;
        let mut forwarded = Vec::new();
        for store in memory.stores().take(if private { usize::MAX } else { REACH }) {
            let offset = (Word(address[0]) - Word(store.address[0])).known();
            match offset.filter(|&offset| {
                private
                    && offset % 4 == 0
                    && offset < store.bytes
                    && u32::from(bytes) <= store.bytes
            }) {
                Some(offset) => {
                    let value =
                        Word(store.data[offset as usize / 4]) & low_bits(8 * u32::from(bytes));
                    forwarded.push((self.lane_bit(store.lanes, self.lane()), value.0));
                }
                None if self.misses(space, address[0], bytes.into(), &store) => {}
                None => break,
            }
            memory = store.before;
        }
        let lane = if private { self.lane() } else { Term::Const(0) };
        let older = self.make(Head::Load { bytes }, &[memory, address[0], address[1], lane]);
        forwarded
            .into_iter()
            .rfold(older, |older, (written, value)| Term::select(written, value, older))
    }

    /// `store.before` after `store`. Stores that cannot meet are kept in order of address.
    pub fn store(&'a self, space: Space, store: Store<'a>) -> Term<'a> {
        let position = |store: &Store<'a>| self.at(store.address[0], Term::Const(0)).split().1;
        let passes = |earlier: &Store<'a>| {
            position(earlier) > position(&store)
                && self.misses(space, store.address[0], store.bytes, earlier)
        };
        let passed: Vec<_> = store.before.stores().take(REACH).take_while(passes).collect();
        let below = passed.last().map_or(store.before, |earliest| earliest.before);
        [store].into_iter().chain(passed.into_iter().rev()).fold(below, |memory, store| {
            self.make(
                store.head,
                &[&[memory, store.lanes], &store.address[..], store.data].concat(),
            )
        })
    }

    /// `memory` with each two halves of an aligned record stored as one. Two lanes then write the same
    /// record or share no byte, so the order of the halves does not show.
    pub fn coalesced(&'a self, memory: Term<'a>) -> Term<'a> {
        let stores: Vec<_> = memory.stores().collect();
        let oldest = stores.last().map_or(memory, |oldest| oldest.before);
        stores.into_iter().rfold(oldest, |before, store| {
            let mut store = Store { before, ..store };
            while let Some(whole) = store.before.as_store().and_then(|earlier| {
                let whole = self.joined(earlier, store).or_else(|| self.joined(store, earlier))?;
                Some(Store { before: earlier.before, ..whole })
            }) {
                store = whole;
            }
            self.make(
                store.head,
                &[&[store.before, store.lanes], &store.address[..], store.data].concat(),
            )
        })
    }

    fn joined(&'a self, low: Store<'a>, high: Store<'a>) -> Option<Store<'a>> {
        let Head::Store { route, bytes: half @ (4 | 8), limit } = low.head else { return None };
        let is_record = (low.head, low.lanes, low.address[1])
            == (high.head, high.lanes, high.address[1])
            && low.address[0].possible_ones().is_multiple_of(2 * low.bytes)
            && (Word(low.address[0]) + low.bytes).0 == high.address[0];
        let (head, data) =
            (Head::Store { route, bytes: 2 * half, limit }, [low.data, high.data].concat());
        is_record.then(|| Store { head, bytes: 2 * low.bytes, data: self.keep(&data), ..low })
    }

    /// A copy of `terms` that lives as long as the terms do.
    pub fn keep(&'a self, terms: &[Term<'a>]) -> &'a [Term<'a>] {
        self.arena.alloc_slice_copy(terms)
    }
}
