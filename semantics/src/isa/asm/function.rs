//! Finds one function in a compiler's whole `-S` file.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::error::{Result, Span, error, unknown};
use super::source::Source;
use super::{EXPANDING, is_text_section};
use crate::isa::{Flow, Opcode};

/// Directives that open and close a block which is no code.
const BLOCKS: [(&str, &str); 2] =
    [(".amdhsa_kernel", ".end_amdhsa_kernel"), (".amdgpu_metadata", ".end_amdgpu_metadata")];
/// Directives that go back to a section which they do not name.
const RETURNING: [&str; 2] = [".previous", ".popsection"];
const LISTED: usize = 20;

/// A line as its first word, in lower case, and the first name after that.
struct Head<'a> {
    span: Span,
    word: &'a str,
    name: &'a str,
    is_code: bool,
    /// If the line makes code, whether control can go on from it to the next line.
    goes_on: Option<bool>,
}

/// As [`Head::goes_on`], for a line of a text section.
fn goes_on(code: &str) -> Option<bool> {
    let mut words = code.split_ascii_whitespace().skip_while(|word| word.ends_with(':'));
    let word = words.next().filter(|_| !code.contains('='))?;
    let flow = Opcode::named(word).or_else(|| Opcode::aliased(word)).map(|it| it.op().row().flow);
    let stops = matches!(flow, Some(Flow::End | Flow::Jump(_) | Flow::IndirectJump));
    (!word.starts_with('.') || matches!(word, ".long" | ".int" | ".4byte")).then_some(!stops)
}

fn heads<'a>(source: &'a Source) -> Vec<Head<'a>> {
    let (mut in_text, mut block_end) = (true, None);
    let head = |span: Span| {
        let code = source.code[span.clone()].trim_ascii();
        let (word, rest) = code.split_once([' ', '\t']).unwrap_or((code, ""));
        let rest = rest.trim_ascii_start();
        let name = rest.split(',').next().unwrap_or_default().trim_ascii_end();
        let start = span.start + source.code[span.clone()].trim_ascii_end().len() - rest.len();
        block_end = block_end.or(BLOCKS.iter().find(|it| it.0 == word).map(|it| it.1));
        match word {
            ".section" => in_text = is_text_section(rest),
            ".text" | ".data" | ".rodata" | ".bss" => in_text = word == ".text",
            _ => {}
        }
        let is_code = in_text && block_end.is_none();
        block_end.take_if(|end| *end == word);
        let goes_on = goes_on(code).filter(|_| is_code);
        Head { span, word, name: &source.text[start..start + name.len()], is_code, goes_on }
    };
    source.lines().map(|line| line.span).map(head).collect()
}

/// Whether the code that starts at the first line falls into each of the `functions`, or names it. A
/// list is checked from its first instruction, which says nothing of a function that is not reached.
fn reaches_all<'a>(
    source: &'a Source,
    heads: &[Head],
    mut functions: impl Iterator<Item = &'a str>,
) -> bool {
    let words = |head: &Head| {
        let line = &source.text[head.span.clone()];
        let code = line.get(..source.code[head.span.clone()].trim_ascii_end().len());
        code.unwrap_or(line).split([' ', '\t', ',', '@'])
    };
    let mut labels = FxHashMap::<_, Vec<_>>::default();
    for (line, head) in heads.iter().enumerate() {
        for label in words(head).filter_map(|word| word.strip_suffix(':')) {
            labels.entry(label).or_default().push(line);
        }
    }
    let mut is_reached = vec![false; heads.len()];
    let mut lines = vec![0];
    while let Some(line) = lines.pop() {
        let Some(head) = heads.get(line) else { continue };
        if std::mem::replace(&mut is_reached[line], true) {
            continue;
        }
        lines.extend((head.goes_on != Some(false)).then_some(line + 1));
        for word in words(head).filter(|_| head.goes_on.is_some()) {
            // `1f` names the next label `1`, and `1b` the last one.
            let number = word.strip_suffix(['f', 'b']).filter(|it| it.parse::<u64>().is_ok());
            let Some(places) = labels.get(number.unwrap_or(word)) else { continue };
            let (before, after) = places.split_at(places.partition_point(|&it| it <= line));
            lines.extend(match number {
                Some(_) if word.ends_with('f') => after.first(),
                Some(_) => before.last(),
                None => places.first(),
            });
        }
    }
    functions.all(|name| labels.get(name).is_some_and(|lines| is_reached[lines[0]]))
}

/// `text` with all but one function blanked, so that places in it stay the same. Without a `name`,
/// a plain list of instructions is kept whole, and a compiler's file must hold one function.
pub fn function_text<'a>(text: &'a str, name: Option<&str>) -> Result<Cow<'a, str>> {
    let source = Source::new(text)?;
    let heads = heads(&source);
    let is_function = |head: &&Head| {
        head.word == ".type"
            && source.code[head.span.clone()].trim_ascii_end().ends_with("@function")
    };
    let functions: Vec<_> = heads.iter().filter(is_function).collect();
    let names = || functions.iter().map(|head| head.name);
    let listed = || names().take(LISTED).collect::<Vec<_>>().join(", ");
    let name = match (name, &functions[..]) {
        (Some(name), _) => name,
        (None, []) => return Ok(text.into()),
        _ if heads.iter().all(|head| head.is_code) && reaches_all(&source, &heads, names()) => {
            return Ok(text.into());
        }
        (None, [only]) => only.name,
        (None, [_, second, ..]) => {
            let message =
                format!("choose one of the file's functions with --function: {}", listed());
            return Err(error(&second.span, message));
        }
    };
    let defines = |head: &Head, name: &str| {
        let label = text[head.span.clone()].trim_ascii_start().strip_prefix(name);
        head.is_code && label.is_some_and(|rest| rest.starts_with(':'))
    };
    let start = heads.iter().position(|head| defines(head, name));
    let start = start.ok_or_else(|| unknown("function", name, &(0..0), names()))?;
    let is_end = |head: &Head| {
        (head.word, head.name) == (".size", name) || is_function(&head) && head.name != name
    };
    let first_from = |from: usize, test: &dyn Fn(&Head) -> bool| {
        (from..heads.len()).find(|&index| test(&heads[index])).unwrap_or(heads.len())
    };
    let mut end = first_from(start, &is_end);
    // Those directives may stand anywhere, so code that runs on past them is still the function's.
    if heads[start..end].iter().rev().find_map(|head| head.goes_on) != Some(false) {
        let next = first_from(start + 1, &|head| names().any(|other| defines(head, other)));
        end = (end..next).rfind(|&index| heads[index].goes_on.is_some()).map_or(end, |it| it + 1);
    }
    let mut kept = source.code.clone().into_bytes();
    for (index, head) in heads.iter().enumerate() {
        let span = head.span.clone();
        // A compiler's own symbols, such as `gemm.num_vgpr`, use functions that are not known here.
        let is_constant = matches!(head.word, ".set" | ".equ") && !head.name.contains('.')
            || head.name.starts_with('=');
        // What needs expanding, or may hide some of the code, stays so that it is refused.
        let is_needed = is_constant && index < start
            || EXPANDING.contains(&head.word)
            || RETURNING.contains(&head.word) && (start..end).contains(&index);
        if !(is_needed || head.is_code && (start..end).contains(&index)) {
            kept[span].fill(b' ');
            continue;
        }
        // A line comment may carry the words. Any other stays blank, since it may span lines.
        let original = text[span.clone()].as_bytes();
        let has_block = original.windows(2).any(|pair| pair == b"/*" || pair == b"*/");
        let keeps_comment = !has_block && !head.word.is_empty();
        for (byte, &original) in kept[span].iter_mut().zip(original) {
            if keeps_comment || *byte != b' ' {
                *byte = original;
            }
        }
    }
    Ok(String::from_utf8_lossy(&kept).into_owned().into())
}
