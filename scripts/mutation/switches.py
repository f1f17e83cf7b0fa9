"""Builds every mutant of `cargo mutants` into one copy of the source, each behind a switch.

A build for each mutant would take a day. So `a == b` becomes `match active(7) { 12 => a != b, _ => a == b }`,
where 7 names the place and 12 the mutant.
"""

import json
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

SWITCH = """
mod mutant {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static SEEN: [AtomicBool; 1 << 13] = [const { AtomicBool::new(false) }; 1 << 13];
    static ACTIVE: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::env::var("MUTANT").map_or(usize::MAX, |it| it.parse().unwrap()));
    pub fn active(place: usize) -> usize {
        if !SEEN[place].load(Relaxed) {
            SEEN[place].store(true, Relaxed);
            if let Some(path) = std::env::var_os("REACHED") {
                let mut file = std::fs::File::options().append(true).open(path).unwrap();
                std::io::Write::write_all(&mut file, format!("{place}\\n").as_bytes()).unwrap();
            }
        }
        *ACTIVE
    }
}
"""
# The expression that is written out again for each kind of mutant. Any other kind replaces itself.
WHOLE = {
    "BinaryOperator": ("binary_expression", "compound_assignment_expr", "let_chain"),
    "UnaryOperator": ("unary_expression",),
    "MatchArm": ("match_expression",),
    "StructField": ("struct_expression",),
    "FnValue": ("function_item",),
}


@dataclass
class Mutant:
    number: int
    # It quotes the source in place of a line number, so that it outlasts changes around it.
    name: str
    file: str
    # The bytes that its switch takes the place of, and what stands there when it is on.
    span: tuple[int, int]
    text: str
    is_iterator: bool
    # The number of the first mutant with the same span.
    place: int = 0


def enclosing(node: Node, genre: str) -> Node:
    while genre in WHOLE and node.type not in WHOLE[genre] and node.parent:
        node = node.parent
    # Another operator may bind differently, so the whole chain is written out.
    while genre == "BinaryOperator" and node.parent and node.parent.type == "binary_expression":
        node = node.parent
    return node


def is_constant(node: Node | None) -> bool:
    """The compiler works such code out, so it can hold no switch."""
    return node is not None and (node.type in ("const_item", "static_item") or is_constant(node.parent))


def listed(tree: Path, arguments: list[str]) -> list[Mutant]:
    command = ["cargo", "mutants", "--workspace", "--list", "--json", *arguments]
    parser, mutants = Parser(Language(tree_sitter_rust.language())), list[Mutant]()
    places: dict[tuple[str, tuple[int, int]], int] = {}
    for number, found in enumerate(json.loads(subprocess.check_output(command, cwd=tree))):
        source = (tree / found["file"]).read_bytes()
        lines, genre = source.decode().splitlines(keepends=True), found["genre"]
        start, end = (
            len(("".join(lines[: at["line"] - 1]) + lines[at["line"] - 1][: at["column"] - 1]).encode())
            for at in (found["span"]["start"], found["span"]["end"])
        )
        root = parser.parse(source).root_node
        node = enclosing(root.descendant_for_byte_range(start, end) or root, genre)
        result = node.child_by_field_name("return_type") if genre == "FnValue" else None
        node = node.child_by_field_name("body") or node if genre == "FnValue" else node
        rest = source[end : node.end_byte].decode()
        if genre in ("MatchArm", "StructField"):
            rest = rest.lstrip().removeprefix(",")
        text = source[node.start_byte : start].decode() + found["replacement"] + rest
        is_iterator = bool(result and (result.text or b"").startswith(b"impl Iterator"))
        span = (node.start_byte, node.end_byte)
        place = places.setdefault((found["file"], span), number)
        # `let` may only follow `&&`, so these never build.
        if node.type != "let_chain" and not is_constant(node):
            quoted = source[start:].decode().partition("\n")[0]
            change = " ".join(found["name"].split(": ", 1)[1].split())
            name = f"{Path(found['file']).name}: {change}, at `{quoted}`"
            mutants.append(Mutant(number, name, found["file"], span, text, is_iterator, place))
    return mutants


def marked(mutant: Mutant, text: str) -> str:
    """Each line ends in the mutant's number, which tells whose a compiler's error is."""
    return "\n" + "".join(f"{line} //#{mutant.number}\n" for line in text.splitlines())


def switch(mutants: list[Mutant], plain: str) -> str:
    active = f"crate::mutant::active({mutants[0].place})"
    if mutants[0].is_iterator:
        # The arms of a `match` would have different types.
        extras = (marked(it, f".chain((on == {it.number}).then(|| {it.text}).into_iter().flatten())") for it in mutants)
        numbers = [it.number for it in mutants]
        return f"{{ let on = {active}; ({plain}).filter(move |_| !{numbers}.contains(&on)){''.join(extras)} }}"
    arms = "".join(marked(it, f"{it.number} => {it.text},") for it in mutants)
    if plain.startswith("{"):
        returns = "".join(marked(it, f"{it.number} => return {it.text},") for it in mutants)
        return f"{{ match {active} {{ {returns} _ => {{}} }} {plain[1:]}"
    whole = f"match {active} {{ {arms} _ => {plain} }}"
    return whole if plain.startswith("match ") else f"({whole})"


def switched(source: bytes, span: tuple[int, int], mutants: list[Mutant]) -> str:
    """That span of the source, with a switch for each of the `mutants`, which lie in it."""
    text, at = "", span[0]
    for start, end in sorted({it.span for it in mutants}, key=lambda it: (it[0], -it[1])):
        if start >= at:
            own = [it for it in mutants if it.span == (start, end)]
            inner = [it for it in mutants if start <= it.span[0] and it.span[1] <= end and it not in own]
            text += source[at:start].decode() + switch(own, switched(source, (start, end), inner))
            at = end
    return text + source[at : span[1]].decode()


def unviable(tree: Path) -> set[int]:
    command = ["cargo", "check", "--workspace", "--lib", "--message-format=json"]
    checked, numbers = subprocess.run(command, cwd=tree, capture_output=True, text=True), set[int]()
    messages = [it["message"] for it in map(json.loads, checked.stdout.splitlines()) if "message" in it]
    errors = [it for it in messages if it["level"] == "error"]
    for error in errors:
        spans = sorted(error["spans"], key=lambda span: not span["is_primary"])
        marks = (re.search(r"//#(\d+)$", span["text"][0]["text"]) for span in spans if span["text"])
        numbers.update([int(mark[1]) for mark in marks if mark][:1])
    if checked.returncode and not numbers:
        raise SystemExit("".join(it["rendered"] for it in errors) or checked.stderr)
    return numbers


def insert(tree: Path, mutants: list[Mutant]) -> list[Mutant]:
    """Rewrites the files in `tree`, and returns the mutants that build."""
    sources = {it.file: (tree / it.file).read_bytes() for it in mutants}
    for crate in {file.partition("src/")[0] for file in sources}:
        root = tree / crate / "src/lib.rs"
        root.write_text("#![allow(warnings, unconditional_panic)]\n" + root.read_text() + SWITCH)
    while True:
        by_file = defaultdict(list)
        for mutant in mutants:
            by_file[mutant.file].append(mutant)
        for file, source in sources.items():
            (tree / file).write_text(switched(source, (0, len(source)), by_file[file]))
        if not (broken := unviable(tree)):
            return mutants
        mutants = [it for it in mutants if it.number not in broken]
