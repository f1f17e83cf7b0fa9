//! Example instructions of an opcode, which span what the table says that it can be.

use crate::isa::dpp::{Dpp, ROW_CONTROLS};
use crate::isa::encoding::{Encoding, Place, Words};
use crate::isa::form::{Extension, Form, Half, Item, OperandSpec, Presence, Width};
use crate::isa::immediate::Notation;
use crate::isa::modifier::{FORMAT_DWORDS, TFE};
use crate::isa::row::Kinds;
use crate::isa::{Instruction, Opcode, Sgpr, Value};

/// A field with at most this many values gets them all, not only its limits.
const FEW_VALUES: u32 = 16;
/// The constant of a form that always has one, then others. They fit any type.
const LITERALS: [u32; 3] = [0x57b0, 0, 0xffff];
/// The other half of a dual operation writes this VGPR, clear of the operands.
const PARTNER_VGPR: u8 = 201;
const INLINE_ZERO: Value = Value::Inline(128);

/// One encoding of an opcode with one set of operands, each in registers of its own.
#[derive(Clone, Debug)]
pub struct Example {
    pub plain: Instruction,
    /// The same, with one modifier, half, constant or DPP control changed.
    pub modified: Vec<Instruction>,
}

impl Opcode {
    /// An example for each encoding of this opcode, and each set of operands that it can have there.
    #[doc(hidden)]
    pub fn examples(self) -> Vec<Example> {
        let mut examples = Vec::new();
        for form in self.forms() {
            let controls = controls(form.extension);
            let finish = |mut words: Words, control: Option<&Dpp>| {
                control.iter().for_each(|control| control.encode(form, &mut words));
                let found = Instruction::decode(&words).ok()?;
                let is_this = found.parts().any(|part| part.form == form);
                (is_this && !found.has_undefined_bits()).then_some(found)
            };
            for words in layouts(form) {
                let Some(plain) = finish(words, controls.first()) else { continue };
                let changed = changes(form, words).into_iter().map(|w| finish(w, controls.first()));
                let controlled = controls.iter().map(|control| finish(words, Some(control)));
                let modified = changed.chain(controlled).flatten().filter(|&other| other != plain);
                examples.push(Example { plain, modified: modified.collect() });
            }
        }
        examples
    }
}

/// `words`, with each of `values` stored by `set`.
fn each(
    words: Words,
    values: impl IntoIterator<Item = u32>,
    set: impl Fn(&mut Words, u32),
) -> Vec<Words> {
    let with = |value| {
        let mut words = words;
        set(&mut words, value);
        words
    };
    values.into_iter().map(with).collect()
}

fn set_literal(form: &Form, words: &mut Words, value: u32) {
    if form.operands.iter().any(|spec| spec.place == Place::Literal) {
        words[usize::from(form.length)] = value;
    }
}

/// The words of a form with disjoint registers, and no modifier.
fn plain(form: &Form) -> Words {
    let mut words = form.blank;
    for (index, spec) in (0..).zip(form.operands.iter().filter(|spec| !spec.declared.hidden)) {
        let choices = [Value::Vgpr(32 * index), Value::Scalar(Sgpr(16 * index))];
        let value = choices.into_iter().find(|&value| spec.kinds.admits(value));
        let is_m0 = spec.kinds.has(Kinds::M0);
        let other = if is_m0 { Value::Scalar(Sgpr::M0) } else { INLINE_ZERO };
        spec.write(&mut words, value.unwrap_or(other), false);
    }
    // A move of a constant conflicts with no source bank.
    let completes = |other: &&Form| {
        let pairs = |x: Encoding, y: Encoding| x.y_half() == Some(y);
        pairs(form.encoding, other.encoding) || pairs(other.encoding, form.encoding)
    };
    let moves = Opcode::named("v_dual_mov_b32").map_or(&[][..], Opcode::forms);
    if let Some(partner) = moves.iter().find(completes) {
        words.iter_mut().zip(partner.blank).for_each(|(word, blank)| *word |= blank);
        for (spec, value) in partner.operands.iter().zip([Value::Vgpr(PARTNER_VGPR), INLINE_ZERO]) {
            spec.write(&mut words, value, false);
        }
    }
    set_literal(form, &mut words, LITERALS[0]);
    words
}

/// The plain words with each combination of operands that are absent, or of another width.
fn layouts(form: &Form) -> Vec<Words> {
    let presences = |words: Words, spec: &OperandSpec| match spec.presence {
        Presence::Always => vec![words],
        Presence::Enabled(field) => each(words, 0..=field.max(), |w, value| field.set(w, value)),
        Presence::UnlessNull => {
            let mut without = words;
            spec.write(&mut without, Value::Scalar(Sgpr::NULL), false);
            vec![words, without]
        }
    };
    let widths = |words: Words, spec: &OperandSpec| match spec.width {
        Width::BufferLoad => each(words, 0..2, |words, value| TFE.set(words, value)),
        Width::Format(format) => each(words, 0..FORMAT_DWORDS.len() as u32, |words, value| {
            form.modifier(format).iter().for_each(|spec| spec.set(words, value));
        }),
        _ => vec![words],
    };
    form.operands.iter().fold(vec![plain(form)], |all, spec| {
        let all = all.into_iter().flat_map(|words| presences(words, spec));
        all.flat_map(|words| widths(words, spec)).collect()
    })
}

/// `words` with one modifier, half or constant changed.
fn changes(form: &Form, words: Words) -> Vec<Words> {
    let mut all = each(words, LITERALS, |words, value| set_literal(form, words, value));
    // Any other offset would branch out of the example.
    let branches =
        form.items.iter().any(|item| matches!(item, Item::Immediate(_, Notation::Label)));
    for spec in form.modifiers.iter().filter(|_| !branches) {
        let max = spec.mask;
        let limits = vec![1, max / 2, max / 2 + 1, max];
        let values = if max < FEW_VALUES { (0..=max).collect() } else { limits };
        all.extend(each(words, values, |words, value| spec.set(words, value)));
    }
    for spec in form.operands.iter().filter(|spec| spec.half == Half::InNumber) {
        let mut high = words;
        let value = spec.code(&words).and_then(Value::from_code);
        value.into_iter().for_each(|value| spec.write(&mut high, value, true));
        all.push(high);
    }
    all
}

/// The plain control of a DPP word, then one of each other kind.
fn controls(extension: Extension) -> Vec<Dpp> {
    const SWAP_NEIGHBOURS: u16 = 0xb1;
    let dpp16 =
        |control, [row_mask, bank_mask]: [u8; 2], [bound_ctrl, fetch_inactive]: [bool; 2]| {
            Dpp::Dpp16 { control, row_mask, bank_mask, bound_ctrl, fetch_inactive }
        };
    match extension {
        Extension::None => Vec::new(),
        Extension::Dpp8 => [false, true]
            .map(|fetch_inactive| Dpp::Dpp8 { lanes: [7, 6, 5, 4, 3, 2, 1, 0], fetch_inactive })
            .into(),
        Extension::Dpp16 => {
            let mut all = vec![
                dpp16(SWAP_NEIGHBOURS, [0xf; 2], [false; 2]),
                dpp16(SWAP_NEIGHBOURS, [0x1, 0x5], [false; 2]),
                dpp16(SWAP_NEIGHBOURS, [0xf; 2], [false, true]),
            ];
            for (_, base, amounts) in &ROW_CONTROLS {
                let control = base + amounts.end();
                all.extend([false, true].map(|bound| dpp16(control, [0xf; 2], [bound, false])));
            }
            all
        }
    }
}
