"""1,000 small pairs through one session, against one process for each.

Usage: benchmark.py COMMAND, where COMMAND is the native `rjcheck` binary, the quickest one to start.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAIRS = 1000


def pair(number: int) -> tuple[str, str, str]:
    """An LDS split with its own registers and offsets, and its verdict. Every tenth is wrong."""
    data, address, first, second = 2 * (number % 50), 100 + number % 97, number % 251, number % 239 + 1
    is_wrong = number % 10 == 0
    b0 = f"ds_load_2addr_b32 v[{data}:{data + 1}], v{address} offset0:{first} offset1:{second}\n"
    a0 = (
        f"ds_load_b32 v{data}, v{address} offset:{4 * first}\n"
        f"ds_load_b32 v{data + 1}, v{address} offset:{second if is_wrong else 4 * second}\n"
        "s_wait_dscnt 0\n"
    )
    return b0, a0, "refuted" if is_wrong else "proved"


def by_session(pairs: list[tuple[str, str, str]]) -> float:
    start = time.perf_counter()
    import rjcheck

    for b0, a0, verdict in pairs:
        assert rjcheck.pair(b0, a0).verdict == verdict
    return time.perf_counter() - start


def by_processes(pairs: list[tuple[str, str, str]], command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "b0.s"), Path(folder, "a0.s")
        start = time.perf_counter()
        for b0, a0, verdict in pairs:
            files[0].write_text(b0)
            files[1].write_text(a0)
            status = subprocess.run([command, "pair", *files], stdout=subprocess.DEVNULL).returncode
            assert status == (0 if verdict == "proved" else 1)
        return time.perf_counter() - start


def main() -> None:
    pairs = [pair(number) for number in range(PAIRS)]
    session, processes = by_session(pairs), by_processes(pairs, sys.argv[1])
    print(f"{PAIRS} pairs: one session {session:.2f} s, processes {processes:.2f} s, ratio {session / processes:.3f}")


if __name__ == "__main__":
    main()
