"""The answer to a question."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["proved", "refuted", "undecided"]


@dataclass(frozen=True)
class Word:
    """A word of a counterexample."""

    place: str
    """As a report prints it, such as `v2[0]` or `lds[0xc]`."""
    location: dict[str, Any]
    """The same as data, such as `{"kind": "vgpr", "index": 2, "lane": 0}`."""
    bits: int
    reading: str | None
    """The number or numbers that the bits stand for."""


@dataclass(frozen=True)
class Counterexample:
    """An entry state on which the emulator shows a finding."""

    given: tuple[Word, ...]
    """What is not 0 at entry."""
    b0: Word | None
    a0: Word | None
    lane: int
    state: str
    """The entry state, as `replay=` takes it."""


@dataclass(frozen=True)
class Finding:
    kind: Literal["value", "illegal", "hazard", "layout"]
    message: str
    kernel: str | None
    fact: str | None
    """The fact of the model that is broken, or for which the B0 code needed rewriting."""
    rule: str | None
    """The rule that covers the B0 form."""
    counterexample: Counterexample | None
    local: bool
    """The counterexample starts at the site, and was not reached from the kernel's entry."""


@dataclass(frozen=True)
class Reason:
    """Why something was neither proved nor refuted."""

    kind: str
    """Such as `solver`, `limit`, `unmodelled` or `cancelled`."""
    message: str
    kernel: str | None


@dataclass(frozen=True)
class Report:
    """It is true only if it is proved, and `str()` gives what the command prints."""

    verdict: Verdict
    findings: tuple[Finding, ...]
    reasons: tuple[Reason, ...]
    warnings: tuple[Finding, ...]
    assumptions: tuple[str, ...]
    relaxations: tuple[str, ...]
    json: dict[str, Any] = field(repr=False)
    """Everything, as the command's `--json` gives it."""
    text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __str__(self) -> str:
        return self.text


def _word(word: dict[str, Any]) -> Word:
    return Word(word["place"], word["location"], word["bits"], word["reading"])


def _counterexample(example: dict[str, Any]) -> Counterexample:
    b0, a0 = (example[side] and _word(example[side]) for side in ("b0", "a0"))
    return Counterexample(tuple(map(_word, example["given"])), b0, a0, example["lane"], example["state"])


def _finding(found: dict[str, Any]) -> Finding:
    example = found["counterexample"] and _counterexample(found["counterexample"])
    return Finding(
        found["kind"], found["message"], found["kernel"], found["fact"], found["rule"], example, found["local"]
    )


def report(document: str, text: str) -> Report:
    whole = json.loads(document)
    return Report(
        verdict=whole["verdict"],
        findings=tuple(map(_finding, whole["findings"])),
        reasons=tuple(Reason(it["kind"], it["message"], it["kernel"]) for it in whole["reasons"]),
        warnings=tuple(map(_finding, whole["warnings"])),
        assumptions=tuple(whole["assumptions"]),
        relaxations=tuple(whole["relaxations"]),
        json=whole,
        text=text,
    )
