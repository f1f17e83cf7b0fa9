//! Rules for an opcode that has none. They rewrite nothing: their B0 sides give its shapes.

use super::Rule;
use super::value::{File, Form, Operand};
use rjcheck_semantics::isa::{Instruction, Opcode, Sgpr, Value};
use std::fmt::Write;

impl Rule {
    /// For each example that the instruction table gives of `opcode`: a rule with its registers as
    /// operands, and one without parameters for each of its modifiers.
    #[doc(hidden)]
    pub fn copying(opcode: Opcode) -> Vec<Rule> {
        let rule = |declarations: &str, code: &str| {
            let text = format!("rjcheck-rule 1\n{declarations}b0:\n{code}\na0:\n{code}\n");
            // A few encodings have no spelling, and so no shapes.
            Rule::parse(opcode.mnemonic(), &text).ok().filter(|rule| rule.plain_shapes().is_ok())
        };
        let mut rules = Vec::new();
        for example in opcode.examples() {
            let (declarations, code) = generalized(example.plain, opcode);
            rules.extend(rule(&declarations, &code));
            rules.extend(example.modified.iter().filter_map(|code| rule("", &code.to_string())));
        }
        rules
    }
}

/// The declarations of the register operands of `opcode` in `example`, and its text with their names.
fn generalized(example: Instruction, opcode: Opcode) -> (String, String) {
    // Of two equal halves of a dual operation, the one with only a constant source is the filler.
    let is_wanted = |part: &Instruction| {
        part.opcode() == opcode && part.operands().any(|operand| operand.value == Value::Vgpr(0))
    };
    let part = example.halves().and_then(|halves| halves.into_iter().find(is_wanted));
    // A plain `v1` is the low half, and lets an SGPR or a constant take its place.
    let text = example.to_string().replace(".l", "");
    let mut words: Vec<_> = text.split(' ').map(str::to_owned).collect();
    let mut declarations = String::new();
    for operand in part.unwrap_or(example).operands() {
        let (file, keyword, first) = match operand.value {
            Value::Vgpr(number) => (File::Vector, "vgpr", u16::from(number)),
            Value::Scalar(sgpr) if sgpr < Sgpr::VCC_LO => (File::Scalar, "sgpr", sgpr.0.into()),
            _ => continue,
        };
        let registers = Form::Registers(file, first..first + u16::from(operand.dwords));
        let (spelled, name) = (Operand::from(registers).to_string(), format!("{:?}", operand.slot));
        if let Some(word) = words.iter_mut().find(|word| word.trim_end_matches(',') == spelled) {
            *word = word.replace(&spelled, &format!("{{{name}}}"));
            let _ = writeln!(declarations, "operand {name} {keyword} {}", operand.dwords);
        }
    }
    (declarations, words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rjcheck_semantics::forms::misuse;

    #[test]
    fn every_layout_of_every_opcode_becomes_a_rule_with_operands() {
        let mut faults = Vec::new();
        for opcode in Opcode::all() {
            let examples = opcode.examples();
            faults.extend(examples.is_empty().then(|| format!("{opcode:?} has no example")));
            for example in examples.into_iter().filter(|it| misuse(&it.plain).is_none()) {
                let (declarations, code) = generalized(example.plain, opcode);
                let text = format!("rjcheck-rule 1\n{declarations}b0:\n{code}\na0:\n");
                let rule = Rule::parse("", &text).unwrap();
                match rule.plain_shapes() {
                    Ok(shapes) => assert_eq!(shapes.len(), 1),
                    Err(error) => faults.push(format!("{code}: {error}")),
                }
                let numbered = ["v0", "v32", "v[", "s0", "s16", "s["];
                let is_fixed = code.split(' ').any(|w| numbered.iter().any(|n| w.starts_with(n)));
                faults.extend(is_fixed.then(|| format!("{code} keeps a register")));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}
