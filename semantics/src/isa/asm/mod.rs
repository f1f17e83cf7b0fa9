//! The assembler: instruction lists as `llvm-mc` takes or prints them.

mod banks;
mod cursor;
mod encode;
mod error;
mod examples;
mod function;
mod number;
mod source;
mod statement;
mod symbolic;

use std::ops::Range;

use banks::{Naming, Needs, Switcher};
use cursor::{Cursor, Number, Symbols, is_numeral, within};
pub use error::SyntaxError;
use error::{Result, Span, ensure, error, unknown};
pub use function::function_text;
use source::{Line, Source, hex_word};

use super::effects::Flow;
use super::form::Half;
use super::instruction::{DecodeError, Instruction};
use crate::model::Stepping;

/// Assembled code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub words: Vec<u32>,
    /// The source line of each word, counted from 1.
    pub lines: Vec<u32>,
}

/// Assembles an instruction list to the words that `llvm-mc` gives.
pub fn assemble(text: &str) -> Result<Listing> {
    Assembler::run(&Source::new(text)?, Naming::Encoded)
}

/// As [`assemble`], but VGPR names are physical, v0 to v1023, and bank switches are inserted.
///
/// The banks are 0 at the start, at every label and branch, and at the end. Each switch is
/// `s_wait_xcnt 0` and `s_set_vgpr_msb`, after an `s_nop 0` if an `s_setreg` precedes it.
pub fn assemble_physical(text: &str) -> Result<Listing> {
    Assembler::run(&Source::new(text)?, Naming::Physical)
}

/// Directives that change no word of the code.
const HARMLESS: [&str; 16] = [
    ".text",
    ".globl",
    ".global",
    ".local",
    ".weak",
    ".hidden",
    ".protected",
    ".type",
    ".size",
    ".file",
    ".loc",
    ".ident",
    ".addrsig",
    ".addrsig_sym",
    ".amdgcn_target",
    ".amdhsa_code_object_version",
];

/// Directives that only a whole assembler can expand.
const EXPANDING: [&str; 8] =
    [".macro", ".rept", ".irp", ".irpc", ".if", ".ifdef", ".ifndef", ".include"];

/// The largest `.p2align`, which bounds how many words a line can make.
const MAX_ALIGNMENT: u32 = 12;

/// Padding could otherwise make gigabytes of a few megabytes of text.
const MAX_WORDS: usize = 1 << 24;

const ONLY_WORD_LINES: &str = "keep only the word lines of a rocjitsu report";

/// A statement that uses a label, to be assembled again once all labels are known.
struct Pending {
    line: Line,
    statement: Span,
    words: Range<usize>,
}

struct Assembler<'a> {
    source: &'a Source<'a>,
    naming: Naming,
    symbols: Symbols<'a>,
    listing: Listing,
    pending: Vec<Pending>,
    switcher: Switcher,
    /// Some words were given as numbers, and so may end in the middle of an instruction.
    has_raw_words: bool,
    /// `source_words` or `target_words`, once the text has had such a line.
    report_side: Option<&'a str>,
    /// The side that a listing of rjcheck's is marked with.
    listed_side: Option<Stepping>,
}

/// What one statement stands for.
enum Output {
    Instruction(Instruction, Needs),
    Words(Vec<u32>),
}

impl Output {
    fn words(&self) -> &[u32] {
        match self {
            Output::Instruction(instruction, _) => instruction.words(),
            Output::Words(words) => words,
        }
    }
}

impl<'a> Assembler<'a> {
    fn run(source: &'a Source<'a>, naming: Naming) -> Result<Listing> {
        let mut assembler = Assembler {
            source,
            naming,
            symbols: Symbols::default(),
            listing: Listing::default(),
            pending: Vec::new(),
            switcher: Switcher::default(),
            has_raw_words: false,
            report_side: None,
            listed_side: None,
        };
        for line in source.lines() {
            let (number, span) = (line.number, line.span.clone());
            assembler.line(line)?;
            if assembler.listing.words.len() > MAX_WORDS {
                return Err(error(
                    &span,
                    format!("the code passes the limit of {MAX_WORDS} words"),
                ));
            }
            assembler.attribute_words_to(number);
        }
        assembler.switch(Needs::HOME);
        assembler.attribute_words_to(assembler.listing.lines.last().copied().unwrap_or(1));
        assembler.resolve_labels()?;
        assembler.check_last_instruction()?;
        Ok(assembler.listing)
    }

    fn attribute_words_to(&mut self, line: u32) {
        self.listing.lines.resize(self.listing.words.len(), line);
    }

    fn switch(&mut self, needs: Needs) {
        if self.naming == Naming::Physical {
            self.switcher.switch(needs, &mut self.listing.words);
        }
    }

    fn cursor(&self, span: &Span, word: usize) -> Cursor<'_> {
        Cursor::new(self.source, span, &self.symbols, 4 * word as i64)
    }

    fn line(&mut self, line: Line) -> Result<()> {
        let Some(statement) = self.labels(&line)? else { return Ok(()) };
        let mut cursor = self.cursor(&statement, self.listing.words.len());
        if let Some((name, value)) = assignment(&mut cursor)? {
            return self.define(&name, statement.end, value);
        }
        let output = self.statement(&mut cursor, &line)?;
        let uses_label = cursor.saw_label;
        match &output {
            Output::Instruction(instruction, needs) if self.naming == Naming::Physical => {
                self.switch(if instruction.flow() == Flow::Next {
                    *needs
                } else {
                    needs.or_home()
                });
                self.switcher.step(instruction);
            }
            Output::Instruction(..) => {}
            Output::Words(words) => self.has_raw_words |= !words.is_empty(),
        }
        let first = self.listing.words.len();
        self.listing.words.extend_from_slice(output.words());
        if uses_label {
            self.pending.push(Pending { line, statement, words: first..self.listing.words.len() });
        }
        Ok(())
    }

    /// Defines the labels that open a line, and gives the statement after them, if there is one.
    fn labels(&mut self, line: &Line) -> Result<Option<Span>> {
        let length = self.source.code[line.span.clone()].trim_ascii_end().len();
        let mut rest = line.span.start..line.span.start + length;
        loop {
            let mut cursor = self.cursor(&rest, 0);
            let (start, code) = (cursor.position(), cursor.rest());
            if code.is_empty() || is_objdump_header(code) {
                return Ok(None);
            }
            let name = if let Some(name) = objdump_symbol(code) {
                rest.start = rest.end;
                start + name.start..start + name.end
            } else if let Some((_, name)) = cursor.name().filter(|_| cursor.eat(":")) {
                rest.start = cursor.position();
                name
            } else if let Some((name, _)) = code.split_once(':').filter(|it| is_numeral(it.0)) {
                rest.start = start + name.len() + 1;
                start..start + name.len()
            } else if code.starts_with("0x") && code.contains(" -> .text+") {
                return Err(error(&(start..rest.end), ONLY_WORD_LINES));
            } else if let Some((side, instruction)) = listed(code) {
                let is_empty = instruction == "(nothing)";
                let statement = rest.end - instruction.len()..rest.end;
                let is_one_side = side.is_none_or(|it| *self.listed_side.get_or_insert(it) == it);
                ensure(is_one_side, &(start..start + 2), "B0 and A0 belong in separate inputs")?;
                return Ok((!is_empty).then_some(statement));
            } else {
                return Ok(Some(rest));
            };
            match &self.source.code[name.clone()] {
                side @ ("source_words" | "target_words") => {
                    return self.report_words(side, &name, &rest).map(|()| None);
                }
                "source" | "target" if self.report_side.is_some() => {
                    return Err(error(&name, ONLY_WORD_LINES));
                }
                _ => self.switch(Needs::HOME),
            }
            self.define(&name, name.end, Number::address(4 * self.listing.words.len() as i64))?;
        }
    }

    /// Only a `.set` name and a numeric label may be defined again.
    fn define(&mut self, name: &Span, from: usize, value: Number) -> Result<()> {
        let text = &self.source.text[name.clone()];
        let definitions = self.symbols.values.entry(text).or_default();
        let may_change = |earlier: Number| is_numeral(text) || !earlier.late && !value.late;
        let is_free = definitions.last().is_none_or(|earlier| may_change(earlier.1));
        definitions.push((from, value));
        ensure(is_free, name, "this name is already defined")
    }

    /// The rest of a `source_words:` or `target_words:` line of a rocjitsu report.
    fn report_words(&mut self, side: &'a str, name: &Span, rest: &Span) -> Result<()> {
        let is_one_side = *self.report_side.get_or_insert(side) == side;
        ensure(is_one_side, name, "`source_words` and `target_words` belong in separate inputs")?;
        let (mut cursor, mut words) = (self.cursor(rest, 0), Vec::new());
        while !cursor.at_end() {
            let digits = cursor.peek_word();
            let word = hex_word(digits.strip_prefix("0x").unwrap_or(digits));
            words.push(word.ok_or_else(|| cursor.expected("a word of 8 hexadecimal digits"))?);
            cursor.advance(digits.len());
        }
        self.listing.words.extend(words);
        self.has_raw_words = true;
        Ok(())
    }

    fn statement(&self, cursor: &mut Cursor, line: &Line) -> Result<Output> {
        if cursor.rest().starts_with('.') {
            return directive(cursor).map(Output::Words);
        }
        if let Some(words) = bare_words(cursor.rest()) {
            return Ok(Output::Words(words));
        }
        let (written, needs) = encode::instruction(cursor, self.naming)?;
        let is_final = !cursor.saw_label || self.symbols.complete;
        let Some((words, comment)) = self.source.carried_words(line) else {
            return Ok(Output::Instruction(written, needs));
        };
        let carried = Instruction::decode(&words).ok().filter(|carried| carried.words() == words);
        let carried =
            carried.ok_or_else(|| error(&comment, "these words are not one instruction"))?;
        let names_halves =
            [".l", ".h"].iter().any(|half| self.source.code[line.span.clone()].contains(half));
        if is_final && !agree(written, carried, names_halves) {
            return Err(error(
                &comment,
                format!("these words encode `{carried}`, not this line's text"),
            ));
        }
        Ok(Output::Instruction(carried, needs))
    }

    fn resolve_labels(&mut self) -> Result<()> {
        self.symbols.complete = true;
        for Pending { line, statement, words } in std::mem::take(&mut self.pending) {
            let output = self.statement(&mut self.cursor(&statement, words.start), &line)?;
            let fits = output.words().len() == words.len();
            ensure(fits, &statement, "the length of this line depends on a label")?;
            self.listing.words[words].copy_from_slice(output.words());
        }
        Ok(())
    }

    fn check_last_instruction(&self) -> Result<()> {
        let (words, mut position) = (&self.listing.words, 0);
        while self.has_raw_words && position < words.len() {
            match Instruction::decode(&words[position..]) {
                Ok(instruction) => position += instruction.words().len(),
                Err(DecodeError::Invalid) => position += 1,
                Err(cut_off) => {
                    let number = self.listing.lines[position];
                    let line = self.source.lines().find(|line| line.number == number);
                    let mut cursor = self.cursor(&line.map_or(0..0, |line| line.span), 0);
                    let start = cursor.position();
                    cursor.advance(cursor.rest().trim_ascii_end().len());
                    return Err(error(&cursor.since(start), cut_off.to_string()));
                }
            }
        }
        Ok(())
    }
}

fn is_text_section(name: &str) -> bool {
    name.trim_start_matches('"').starts_with(".text")
}

/// The words of a line that has nothing else.
fn bare_words(code: &str) -> Option<Vec<u32>> {
    let words = code.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let words = words.map(|word| hex_word(word.strip_prefix("0x").unwrap_or(word)));
    words.collect::<Option<Vec<_>>>().filter(|words| !words.is_empty())
}

/// The side and the instruction of a line that `object`, `scan` or `corpus` lists: perhaps a side,
/// an offset, perhaps a status, and then the text.
fn listed(code: &str) -> Option<(Option<Stepping>, &str)> {
    const STATUSES: [&str; 4] = ["illegal ", "hazard ", "note ", "undecided "];
    let sides = [("b0 ", Stepping::B0), ("a0 ", Stepping::A0)];
    let marked =
        sides.iter().find_map(|&(mark, side)| Some((Some(side), code.strip_prefix(mark)?)));
    let (side, rest) = marked.unwrap_or((None, code));
    let (offset, rest) = rest.trim_ascii_start().strip_prefix("0x")?.split_once([' ', '\t'])?;
    u64::from_str_radix(offset, 16).ok().filter(|_| bare_words(rest).is_none())?;
    let rest = rest.trim_ascii_start();
    let text = STATUSES.iter().find_map(|status| rest.strip_prefix(status)).unwrap_or(rest);
    Some((side, text.trim_ascii_start()))
}

fn is_objdump_header(code: &str) -> bool {
    let file = code.strip_suffix("file format elf64-amdgpu");
    let section = code.strip_prefix("disassembly of section ");
    file.or(section).is_some_and(|name| name.trim_ascii_end().ends_with(':'))
}

/// The name within `<name>:` or `ADDRESS <name>:`.
fn objdump_symbol(code: &str) -> Option<Span> {
    let after_address = code.trim_start_matches(|c: char| c.is_ascii_hexdigit()).trim_ascii_start();
    let name = after_address.strip_prefix('<')?.strip_suffix(">:")?;
    Some(code.len() - 2 - name.len()..code.len() - 2)
}

/// `.set name, value` or `name = value`. The cursor stays put on any other statement.
fn assignment(cursor: &mut Cursor) -> Result<Option<(Span, Number)>> {
    let mut ahead = cursor.clone();
    let name = match ahead.name() {
        Some((".set" | ".equ", _)) => {
            let name = ahead.name().ok_or_else(|| ahead.expected("a name"))?;
            ahead.expect(",").map(|()| name.1)?
        }
        Some((_, name)) if ahead.eat("=") => name,
        _ => return Ok(None),
    };
    let value = ahead.integer()?;
    ahead.expect_end()?;
    ensure(!ahead.saw_label, &name, "this value may not depend on a label")?;
    Ok(Some((name, Number::plain(value))))
}

fn directive(cursor: &mut Cursor) -> Result<Vec<u32>> {
    const S_NOP: u32 = 0xbf80_0000;
    let (name, span) = cursor.name().ok_or_else(|| cursor.expected("a directive"))?;
    let mut words = Vec::new();
    match name {
        ".long" | ".int" | ".4byte" => {
            while words.is_empty() || cursor.eat(",") {
                let (start, value) = (cursor.position(), cursor.integer()?);
                words.push(within(value, i32::MIN.into()..=u32::MAX.into(), &cursor.since(start))?);
            }
        }
        ".p2align" => {
            let alignment = 1 << cursor.integer_in(0..=MAX_ALIGNMENT)?;
            ensure(!cursor.saw_label, &span, "an alignment may not depend on a label")?;
            words.resize(((-cursor.address).rem_euclid(alignment) / 4) as usize, S_NOP);
        }
        ".section" if is_text_section(cursor.rest()) => {
            return Ok(words);
        }
        _ if HARMLESS.contains(&name) || name.starts_with(".cfi_") => return Ok(words),
        _ if EXPANDING.contains(&name) => {
            let cure = "llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx1250";
            let message =
                format!("unknown directive `{name}`: pass the file through `{cure}` first");
            return Err(error(&span, message));
        }
        "..." => {
            return Err(error(&span, "llvm-objdump left out zero words here: run it with `-z`"));
        }
        _ => {
            let known = HARMLESS.into_iter().chain([".long", ".p2align", ".set"]);
            return Err(unknown("directive", name, &span, known));
        }
    }
    cursor.expect_end()?;
    Ok(words)
}

/// Whether the words in a line's comment are its text, apart from bits that text does not show.
fn agree(written: Instruction, mut carried: Instruction, names_halves: bool) -> bool {
    let as_written = |carried: Instruction| {
        let text = carried.to_string();
        text == written.to_string()
            || assemble(&text).is_ok_and(|again| again.words == written.words())
    };
    if written == carried || as_written(carried) {
        return true;
    }
    // Without true 16-bit registers, LLVM's disassembler drops the half selects of some opcodes.
    for spec in &carried.form.operands {
        if let Half::OpSel(field) = spec.half {
            field.set(&mut carried.bits, 0);
        }
    }
    !names_halves && as_written(carried)
}
