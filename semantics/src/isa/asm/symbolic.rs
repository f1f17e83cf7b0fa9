//! Reads the symbolic immediates: `hwreg(...)`, `sendmsg(...)`, `swizzle(...)` and the like.

use super::cursor::Cursor;
use super::error::{Result, ensure, unknown};
use crate::isa::immediate::{DELAY, DEPCTR, MESSAGES, NO_WAIT, Names, Notation, Subfield, hwreg};

/// The symbolic immediate that comes next, if one does.
pub fn immediate(cursor: &mut Cursor) -> Result<Option<(Notation, u32)>> {
    let word = cursor.peek_word();
    Ok(Some(if cursor.eat_call("hwreg") {
        (Notation::Hwreg, hardware_register(cursor)?)
    } else if cursor.eat_call("sendmsg") {
        (Notation::Sendmsg, message(cursor)?)
    } else if word.starts_with("depctr_") {
        (Notation::Depctr, subfields(cursor, DEPCTR, NO_WAIT)?)
    } else if DELAY.iter().any(|field| field.name == word) {
        (Notation::Delay, subfields(cursor, DELAY, 0)?)
    } else {
        return Ok(None);
    }))
}

/// One of `names`, or a number up to `max`.
fn named_value(cursor: &mut Cursor, what: &str, names: Names, max: u32) -> Result<u32> {
    let Some((name, span)) = cursor.name() else { return cursor.integer_in(0..=max) };
    // Older targets have the same hardware registers without `WAVE_`.
    let is_older = |known: &str| {
        let (Some(known), Some(name)) =
            (known.strip_prefix("HW_REG_WAVE_"), name.strip_prefix("hw_reg_"))
        else {
            return false;
        };
        known.eq_ignore_ascii_case(name)
    };
    let found = names.iter().find(|entry| entry.0.eq_ignore_ascii_case(name) || is_older(entry.0));
    let known = names.iter().map(|entry| entry.0);
    found.map(|entry| entry.1).ok_or_else(|| unknown(what, cursor.original(&span), &span, known))
}

fn hardware_register(cursor: &mut Cursor) -> Result<u32> {
    let id = named_value(cursor, "hardware register", hwreg::NAMES, 63)?;
    let (mut offset, mut size) = (0, 32);
    if cursor.eat(",") {
        offset = cursor.integer_in(0..=31)?;
        cursor.expect(",")?;
        size = cursor.integer_in(1..=32)?;
    }
    cursor.expect(")")?;
    Ok(id | offset << 6 | (size - 1) << 11)
}

fn message(cursor: &mut Cursor) -> Result<u32> {
    let id = named_value(cursor, "message", MESSAGES, 255)?;
    // No gfx1250 message has an operation or a stream.
    while cursor.eat(",") {
        cursor.integer_in(0..=0)?;
    }
    cursor.expect(")")?;
    Ok(id)
}

/// The position of the next name among `names`.
pub fn choice(
    cursor: &mut Cursor,
    what: &str,
    names: impl Iterator<Item = &'static str> + Clone,
) -> Result<usize> {
    let (name, span) = cursor.name().ok_or_else(|| cursor.expected(&format!("a {what}")))?;
    let position = names.clone().position(|known| known.eq_ignore_ascii_case(name));
    position.ok_or_else(|| unknown(what, cursor.original(&span), &span, names))
}

/// Every `name(value)` up to the end of the line.
fn subfields(cursor: &mut Cursor, fields: &'static [Subfield], mut immediate: u32) -> Result<u32> {
    let mut seen = 0;
    loop {
        let start = cursor.position();
        let index = choice(cursor, "field", fields.iter().map(|field| field.name))?;
        ensure(seen >> index & 1 == 0, &cursor.since(start), "this field is given twice")?;
        seen |= 1 << index;
        let field = &fields[index];
        cursor.expect("(")?;
        let value = match field.values {
            [] => cursor.integer_in(0..=field.max)?,
            names => choice(cursor, "value", names.iter().copied())? as u32,
        };
        cursor.expect(")")?;
        immediate = immediate & !(field.max << field.shift) | value << field.shift;
        if !["|", "&", ","].iter().any(|separator| cursor.eat(separator)) && cursor.at_end() {
            return Ok(immediate);
        }
    }
}

/// The arguments of `swizzle(`, as the offset of a `ds_swizzle_b32`.
pub fn swizzle(cursor: &mut Cursor) -> Result<u32> {
    const MODES: [&str; 7] =
        ["QUAD_PERM", "BITMASK_PERM", "BROADCAST", "SWAP", "REVERSE", "FFT", "ROTATE"];
    let argument =
        |cursor: &mut Cursor, max| cursor.expect(",").and_then(|()| cursor.integer_in(0..=max));
    let group_size = |cursor: &mut Cursor, min, max| {
        let (start, size) = (cursor.position(), argument(cursor, max)?);
        let message = format!("expected a power of two from {min} to {max}");
        ensure(size >= min && size.is_power_of_two(), &cursor.since(start), &message).map(|()| size)
    };
    let offset = match MODES[choice(cursor, "swizzle mode", MODES.into_iter())?] {
        "QUAD_PERM" => (0..4).try_fold(0x8000, |offset, lane| {
            argument(cursor, 3).map(|source| offset | source << (2 * lane))
        })?,
        "BITMASK_PERM" => bitmask(cursor)?,
        "BROADCAST" => {
            let size = group_size(cursor, 2, 32)?;
            (32 - size) | argument(cursor, size - 1)? << 5
        }
        "SWAP" => 31 | group_size(cursor, 1, 16)? << 10,
        "REVERSE" => 31 | (group_size(cursor, 2, 32)? - 1) << 10,
        "FFT" => 0xe000 | argument(cursor, 31)?,
        _ => 0xc000 | argument(cursor, 1)? << 10 | argument(cursor, 31)? << 5,
    };
    cursor.expect(")")?;
    Ok(offset)
}

/// Five letters that each clear, set, preserve or invert a bit of the lane number.
fn bitmask(cursor: &mut Cursor) -> Result<u32> {
    const LETTERS: [(&str, u32); 4] = [("0", 0), ("1", 1 << 5), ("p", 1), ("i", 1 | 1 << 10)];
    cursor.expect(",")?;
    cursor.expect("\"")?;
    let mut offset = 0;
    for _ in 0..5 {
        let letter = LETTERS.iter().find(|letter| cursor.eat(letter.0));
        offset = offset << 1 | letter.ok_or_else(|| cursor.expected("0, 1, p or i"))?.1;
    }
    cursor.expect("\"")?;
    Ok(offset)
}
