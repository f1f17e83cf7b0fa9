"""The questions that can be asked."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from . import _inputs, _native
from ._inputs import Code, File, Names
from ._report import Report, report

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

    from ._arrays import Argument

T = TypeVar("T")
Sizes = int | Sequence[int] | None


def _call(method: Callable[..., T], *arguments: Any) -> T:
    try:
        return method(*arguments)
    except OverflowError as error:
        raise ValueError(f"a number is out of range: {error}") from None
    except TypeError as error:
        raise ValueError(f"{error}: {error.__cause__}" if error.__cause__ else error) from None


def _sizes(name: str, given: Sizes) -> tuple[int, ...] | None:
    if given is None:
        return None
    sizes = tuple(given) if isinstance(given, Iterable) else (given,)
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{name}: expected one to three sizes")
    return (*sizes, 1, 1)[:3]


def _warn_if_approximate(is_approximate: bool) -> None:
    if is_approximate:
        warnings.warn("results are approximate: no source gives the exact bits of some of them", stacklevel=3)


class Session:
    """Answers questions, and remembers each proof. Threads can share it.

    Each setting has the meaning and the default of the command's option of that name. Times are in
    seconds. Bad input raises `ValueError`. A question releases the GIL, and stops on Ctrl-C.
    """

    def __init__(
        self,
        *,
        allow: Names = (),
        model: Names | Mapping[str, str] | os.PathLike[str] = (),
        budget: int | None = None,
        solver_timeout: float | None = None,
        time_limit: float | None = None,
        memory_limit_mib: int | None = None,
        unroll: int | None = None,
        threads: int | None = None,
        dump_smt: str | os.PathLike[str] | None = None,
    ) -> None:
        settings = {
            "allow": _inputs.names(allow),
            "model": [os.path.abspath(model)] if isinstance(model, os.PathLike) else _inputs.settings(model),
            "budget": budget,
            "solver_timeout": solver_timeout,
            "time_limit": time_limit,
            "memory_limit_mib": memory_limit_mib,
            "unroll": unroll,
            "threads": threads,
            "dump_smt": dump_smt and os.fspath(dump_smt),
        }
        self._native = _native.Session(json.dumps({name: it for name, it in settings.items() if it is not None}))

    def cancel(self) -> None:
        """Stops the questions that other threads are waiting for. Each check is then undecided."""
        self._native.cancel()

    def pair(
        self,
        b0: Code,
        a0: Code,
        *,
        dead: Names = (),
        preconditions: Names | Mapping[str, str | int] = (),
        allow: Names = (),
        function: str | None = None,
        replay: str | None = None,
    ) -> Report:
        """Does this A0 sequence do what this B0 sequence does?

        `dead` is state that need not match at the end, such as `"v20-v23,vcc_lo"`. `preconditions`
        hold at entry, such as `{"exec": 0xffffffff}` or `["m0[19:0]<=0xfff80"]`. `allow` adds
        relaxations to the session's. `function` picks one out of a compiler's whole -S files. `replay`
        runs only the `state` of a counterexample.
        """
        sides = _inputs.code(b0), _inputs.code(a0)
        lenience = ",".join(_inputs.names(dead)), ",".join(_inputs.names(allow))
        return report(*_call(self._native.pair, sides, lenience, _inputs.settings(preconditions), function, replay))

    def rule(
        self,
        rule: File,
        *,
        exhaustive: bool = False,
        max_shapes: int | None = None,
        shape: str | None = None,
        replay: str | None = None,
    ) -> Report:
        """Is this rewrite right for every operand shape and every input?

        `rule` is the name of a bundled rule, the path of a rule file, or the text of one.
        """
        return report(*_call(self._native.rule, _inputs.file(rule), exhaustive, max_shapes, shape, replay))

    def object(self, b0: File, a0: File, *, kernel: str | None = None, code_object_index: int | None = None) -> Report:
        """Is this translated code object equivalent to its source? Each is bytes or a path."""
        return report(*_call(self._native.object, (_inputs.file(b0), _inputs.file(a0)), kernel, code_object_index))

    def scan(
        self,
        inputs: File | Iterable[File],
        *,
        kernel: str | None = None,
        code_object_index: int | None = None,
        target: str | None = None,
        rules: File | Iterable[File] = (),
    ) -> Report:
        """What in these files or folders cannot run on A0? Proved means that A0 can run all of it."""
        files, own = _inputs.files(inputs), _inputs.files(rules)
        return report(*_call(self._native.scan, files, kernel, code_object_index, target, own))

    def run(
        self,
        body: Code,
        rows: ArrayLike,
        *,
        stepping: str = "b0",
        outs: int = 16,
        dtype: DTypeLike = "uint32",
        mode: Mapping[str, int] | None = None,
        function: str | None = None,
        extra: bytes = b"",
        vgprs: int | None = None,
        scratch: int = 0,
        lds: int | None = None,
        allow_lds_overrun: bool = False,
        late: int | None = None,
        step_limit: int | None = None,
    ) -> NDArray[Any]:
        """Runs `body` with each row in v4 to v7 of one lane, and returns `outs` registers from v10 on.

        A row has up to four integers or float32 values. The result's bits are read as `dtype`. `mode`
        sets fields of MODE, such as `{"denorm16": 0}`. An instruction without semantics raises
        `NotImplementedError`.
        """
        from . import _arrays

        result_type = _arrays.result_type(outs, dtype)
        data, is_approximate, unstored = _call(
            self._native.run_rows,
            (_inputs.code(body), function),
            (_arrays.pack_rows(rows), bytes(extra)),
            list((mode or {}).items()),
            (vgprs, scratch),
            dict(stepping=stepping, lds=lds, allow_lds_overrun=allow_lds_overrun, late=late, step_limit=step_limit),
        )
        _warn_if_approximate(is_approximate)
        if unstored:
            warnings.warn(f"{len(unstored)} rows, from row {unstored[0]}, are 0 as nothing was stored", stacklevel=2)
        return _arrays.unpack(data, result_type, (-1, _arrays.OUTPUTS))[:, :outs].copy()

    def run_kernel(
        self,
        code_object: File,
        kernel: str,
        arguments: Iterable[Argument],
        *,
        grid: Sizes = None,
        workgroup: Sizes = None,
        cluster: Sizes = None,
        stepping: str = "b0",
        lds: int | None = None,
        allow_lds_overrun: bool = False,
        late: int | None = None,
        step_limit: int | None = None,
    ) -> list[Any]:
        """Runs a kernel, and returns its arguments as it leaves them. Those passed in are not changed.

        An array is a buffer, a NumPy scalar or bytes are passed by value, and None is a null pointer.
        `grid` and `cluster` count workgroups, and `workgroup` counts work-items.
        """
        from . import _arrays

        given = list(arguments)
        results, is_approximate = _call(
            self._native.run_kernel,
            (_inputs.file(code_object), kernel),
            [_arrays.pack_argument(number, argument) for number, argument in enumerate(given)],
            [_sizes("grid", grid), _sizes("workgroup", workgroup), _sizes("cluster", cluster)],
            dict(stepping=stepping, lds=lds, allow_lds_overrun=allow_lds_overrun, late=late, step_limit=step_limit),
        )
        _warn_if_approximate(is_approximate)
        return list(map(_arrays.unpack_argument, given, results))
