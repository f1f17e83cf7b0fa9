//! Spelling out what spans lanes: masks bit by bit, and memory byte by byte. The result is exact
//! but can be large, so it is the last thing tried.

use super::{Head, Term, TermMap, Terms, rewrite};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::word::{Bit, Wide, Word};
use rjcheck_semantics::world::Space;

/// Past this many nodes an expansion is given up.
const LIMIT: usize = 400_000;

/// What becomes of matrix products.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Products {
    /// Each result may be anything.
    Opaque,
    /// Each result is its C, as when A and B are 0. This only serves to look for a witness.
    Vanish,
}

impl<'a> Terms<'a> {
    /// `term` without ballots, lane bits and loads, unless that is too large.
    pub fn expand(&'a self, term: Term<'a>, products: Products) -> Option<Term<'a>> {
        let (mut done, limit) = (TermMap::default(), self.size() + LIMIT);
        let enter = |term: Term<'a>| !matches!(term.head(), Some(Head::Product(_) | Head::Vectors));
        let expanded = rewrite(term, &mut done, enter, |node, args| match (node.head, args) {
            _ if self.size() > limit => Term::Node(node),
            (Head::LaneBit, &[mask, lane]) => Word(mask).bit(Word(lane)).0,
            (Head::Ballot, &[bits]) => {
                (0..LANES as u32)
                    .fold(Word::from(0), |mask, lane| {
                        mask | Word(self.at(bits, Term::Const(lane))) << lane
                    })
                    .0
            }
            (Head::Load { bytes }, &[memory, lo, hi, lane]) => {
                let byte = |index: u32| {
                    self.byte(memory, Wide { lo: Word(lo), hi: Word(hi) }, index, lane) & 0xff
                };
                (0..bytes.into())
                    .fold(Word::from(0), |word, index| word | byte(index) << (8 * index))
                    .0
            }
            (Head::Element { .. }, &[.., c]) if products == Products::Vanish => c,
            (head, _) => self.make(head, args),
        });
        (self.size() <= limit).then_some(expanded)
    }

    /// Whether two memories agree, at any one address, in content and in how it was written.
    /// Nobody else sees private memory, so there only the content counts.
    pub fn memories_agree(&'a self, space: Space, a: Term<'a>, b: Term<'a>) -> Bit<Term<'a>> {
        let [lo, hi] = [0, 1].map(|word| Word(self.make(Head::Probe(word), &[])));
        let address = if space == Space::Global { Wide { lo, hi } } else { Wide::unsigned(lo) };
        let (lane, compared) =
            if space == Space::Scratch { (self.lane(), 0xff) } else { (Term::Const(0), u32::MAX) };
        let [a, b] = [a, b].map(|memory| self.byte(memory, address, 0, lane) & compared);
        a.eq(b)
    }

    /// The byte at `address + index`. Above it is 0 if no store wrote it, or one more than its route.
    fn byte(
        &'a self,
        memory: Term<'a>,
        address: Wide<Term<'a>>,
        index: u32,
        lane: Term<'a>,
    ) -> Word<Term<'a>> {
        let stores: Vec<_> = memory.stores().collect();
        let Some(Head::Memory { space, epoch }) =
            stores.last().map_or(memory, |oldest| oldest.before).head()
        else {
            unreachable!("a chain of stores ends in a memory")
        };
        let wrap = |address: Wide<Term<'a>>| {
            if space == Space::Global { address } else { Wide::unsigned(address.lo) }
        };
        let address = wrap(address + u64::from(index).into());
        let writers: Vec<_> = if space == Space::Scratch {
            vec![lane]
        } else {
            (0..LANES as u32).map(Term::Const).collect()
        };
        let mut byte =
            Word(self.make(Head::Byte { space, epoch }, &[address.lo.0, address.hi.0, lane]));
        for store in stores.iter().rev() {
            let Head::Store { route, limit, .. } = store.head else { continue };
            let inside = limit.map_or(true.into(), |limit| address.lo.lt(limit));
            for &writer in &writers {
                let of_writer = |term| Word(self.at(term, writer));
                let offset = wrap(
                    address
                        - Wide { lo: of_writer(store.address[0]), hi: of_writer(store.address[1]) },
                );
                let hit = Word(store.lanes).bit(Word(writer))
                    & offset.hi.eq(0)
                    & offset.lo.lt(store.bytes)
                    & inside;
                if hit.known() != Some(false) {
                    let dwords =
                        (0..).zip(store.data).map(|(number, &dword)| (number, of_writer(dword)));
                    let dword = dwords.fold(Word::from(0), |rest, (number, dword): (u32, _)| {
                        (offset.lo >> 2).eq(number).select(dword, rest)
                    });
                    byte = hit.select(
                        ((dword >> (offset.lo << 3)) & 0xff) | (route as u32 + 1) << 8,
                        byte,
                    );
                }
            }
        }
        byte
    }
}
