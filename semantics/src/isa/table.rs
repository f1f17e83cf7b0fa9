//! The index over the rows of `table/`, by mnemonic and by opcode number.
//!
//! Loading reads only each row's number and mnemonic. The rest is parsed on first use.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use super::encoding::Encoding;
use super::form::{Extension, Form};
use super::op::Op;
use super::row::{self, DUAL_HALVES, Flag, Row, SHORT_ONLY};

const FILES: [&str; 3] = [
    include_str!("table/scalar.txt"),
    include_str!("table/vector.txt"),
    include_str!("table/memory.txt"),
];
const ALIASES: &str = include_str!("table/aliases.txt");

const SECTIONS: [(&str, Encoding); 19] = [
    ("sop2", Encoding::Sop2),
    ("sopk", Encoding::Sopk),
    ("sop1", Encoding::Sop1),
    ("sopc", Encoding::Sopc),
    ("sopp", Encoding::Sopp),
    ("smem", Encoding::Smem),
    ("vop2", Encoding::Vop2),
    ("vop1", Encoding::Vop1),
    ("vopc", Encoding::Vopc),
    ("vop3", Encoding::Vop3),
    ("vop3p", Encoding::Vop3p),
    ("vop3px2", Encoding::Vop3px2),
    ("vopd", Encoding::VopdX),
    ("ds", Encoding::Ds),
    ("buffer", Encoding::Buffer),
    ("flat", Encoding::Flat),
    ("scratch", Encoding::Scratch),
    ("global", Encoding::Global),
    ("image", Encoding::Image),
];

struct Entry {
    mnemonic: &'static str,
    section: Encoding,
    number: u16,
    columns: &'static str,
    section_flags: &'static str,
    row: OnceLock<Row>,
    forms: OnceLock<Vec<Form>>,
}

impl Entry {
    /// Each encoding of this opcode with its number there, shortest first.
    fn encodings(&self) -> impl Iterator<Item = (Encoding, u16)> {
        let says = |flag| self.columns.split_ascii_whitespace().any(|word| word == flag);
        let is_dual = self.section.is_dual();
        let halves = DUAL_HALVES.into_iter().filter(move |half| is_dual && says(half.0));
        let promoted = self.section.promote(self.number).filter(|_| !says(SHORT_ONLY));
        let own = halves.map(|half| half.1).chain((!is_dual).then_some(self.section));
        own.map(|encoding| (encoding, self.number)).chain(promoted.map(|n| (Encoding::Vop3, n)))
    }
}

struct Table {
    entries: Vec<Entry>,
    by_name: FxHashMap<&'static str, Opcode>,
    by_number: [Vec<Option<Opcode>>; Encoding::COUNT],
}

static TABLE: LazyLock<Table> = LazyLock::new(Table::load);

fn content(file: &'static str) -> impl Iterator<Item = &'static str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn first_word(text: &'static str) -> (&'static str, &'static str) {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    (word, rest.trim_ascii_start())
}

impl Table {
    fn load() -> Table {
        let mut table = Table {
            entries: Vec::with_capacity(1500),
            by_name: FxHashMap::with_capacity_and_hasher(1500, Default::default()),
            by_number: Default::default(),
        };
        let (mut section, mut section_flags) = (Encoding::Sop2, "");
        for line in FILES.into_iter().flat_map(content) {
            let (head, rest) = first_word(line);
            if let Some(name) = head.strip_prefix('[') {
                section = row::find(&SECTIONS, name.trim_end_matches(']')).expect("a section");
                section_flags = rest;
                continue;
            }
            let (digits, radix) = head.strip_prefix("0x").map_or((head, 10), |hex| (hex, 16));
            let number = u16::from_str_radix(digits, radix).expect("an opcode number");
            let (mnemonic, columns) = first_word(rest);
            let (row, forms) = Default::default();
            table.add(Entry { mnemonic, section, number, columns, section_flags, row, forms });
        }
        table
    }

    fn add(&mut self, entry: Entry) {
        let opcode = Opcode(self.entries.len() as u16);
        let mut unique = self.by_name.insert(entry.mnemonic, opcode).is_none();
        for (encoding, number) in entry.encodings() {
            let (index, number) = (&mut self.by_number[encoding as usize], usize::from(number));
            index.resize(index.len().max(number + 1), None);
            unique &= index[number].replace(opcode).is_none();
        }
        assert!(unique, "the row of `{}` repeats a name or a number", entry.mnemonic);
        self.entries.push(entry);
    }
}

/// An operation: one per mnemonic, whatever its encoding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(pub(super) u16);

impl Opcode {
    pub fn all() -> impl Iterator<Item = Opcode> {
        (0..TABLE.entries.len() as u16).map(Opcode)
    }

    /// The opcode with exactly this mnemonic. Aliases and suffixes such as `_e32` do not count.
    pub fn named(mnemonic: &str) -> Option<Opcode> {
        TABLE.by_name.get(mnemonic).copied()
    }

    /// LLVM's name, without an encoding suffix.
    #[inline]
    pub fn mnemonic(self) -> &'static str {
        self.entry().mnemonic
    }

    /// The position in [`Opcode::all`].
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub(super) fn aliased(alias: &str) -> Option<Opcode> {
        static BY_ALIAS: LazyLock<FxHashMap<&str, &str>> =
            LazyLock::new(|| content(ALIASES).map(first_word).collect());
        Opcode::named(BY_ALIAS.get(alias)?)
    }

    #[inline]
    pub(super) fn numbered(encoding: Encoding, number: u32) -> Option<Opcode> {
        *TABLE.by_number[encoding as usize].get(number as usize)?
    }

    #[inline]
    fn entry(self) -> &'static Entry {
        &TABLE.entries[self.index()]
    }

    /// Every form, in the order in which the assembler prefers them.
    #[inline]
    pub(super) fn forms(self) -> &'static [Form] {
        let entry = self.entry();
        entry.forms.get_or_init(|| {
            let row = self.op().row();
            let extensions = [Extension::None, Extension::Dpp16, Extension::Dpp8];
            let mut forms = Vec::new();
            for &extension in &extensions[..if row.has(Flag::Dpp) { 3 } else { 1 }] {
                let form = |(encoding, number)| Form::new(self, row, encoding, number, extension);
                forms.extend(entry.encodings().map(form));
            }
            forms
        })
    }
}

impl Op {
    #[inline]
    pub(crate) fn row(self) -> &'static Row {
        let entry = self.opcode().entry();
        entry.row.get_or_init(|| {
            let words = [entry.columns, entry.section_flags].map(str::split_ascii_whitespace);
            Row::parse(words.into_iter().flatten(), entry.section)
        })
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.mnemonic())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_and_alias_is_well_formed() {
        for opcode in Opcode::all() {
            assert!(!opcode.forms().is_empty(), "{opcode:?} has no encoding");
        }
        for (alias, _) in content(ALIASES).map(first_word) {
            assert!(Opcode::aliased(alias).is_some() && Opcode::named(alias).is_none(), "{alias}");
        }
    }
}
