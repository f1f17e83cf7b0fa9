"""Proves that gfx1250 A0 machine code does what its B0 original does, or shows an input on which it does not.

>>> pair("v_mul_lo_u32 v1, 3, v0", "v_lshl_add_u32 v1, v0, 1, v0").verdict
'proved'

The functions here are the methods of one `Session` that they share, which has the default settings.
For others, make a session of your own, such as `Session(model="policy=hardware")`.
"""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from ._native import __version__
from ._report import Counterexample, Finding, Reason, Report, Verdict, Word
from ._session import Session

# `object` is left out, since `import *` would hide the built-in.
__all__ = [
    "Counterexample",
    "Finding",
    "Reason",
    "Report",
    "Session",
    "Verdict",
    "Word",
    "__version__",
    "assert_proved",
    "pair",
    "rule",
    "run",
    "run_kernel",
    "scan",
]

_P = ParamSpec("_P")
_T = TypeVar("_T")

_shared = functools.cache(Session)
# A forked child has none of the session's threads.
os.register_at_fork(after_in_child=_shared.cache_clear)


def _on_shared(method: Callable[Concatenate[Session, _P], _T]) -> Callable[_P, _T]:
    def function(*arguments: _P.args, **keywords: _P.kwargs) -> _T:
        return method(_shared(), *arguments, **keywords)

    signature = inspect.signature(method)
    setattr(function, "__signature__", signature.replace(parameters=list(signature.parameters.values())[1:]))
    function.__name__ = function.__qualname__ = method.__name__
    function.__doc__ = method.__doc__
    return function


pair = _on_shared(Session.pair)
rule = _on_shared(Session.rule)
object = _on_shared(Session.object)
scan = _on_shared(Session.scan)
run = _on_shared(Session.run)
run_kernel = _on_shared(Session.run_kernel)


def assert_proved(report: Report) -> None:
    """Fails a test unless `report` is proved, with the counterexample or the reason as the command prints it."""
    __tracebackhide__ = True
    if not isinstance(report, Report):
        raise TypeError("assert_proved takes a report, as in assert_proved(rjcheck.pair(b0, a0))")
    if report.verdict != "proved":
        raise AssertionError(report.text)
