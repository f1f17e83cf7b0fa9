"""Runs each mutant against the tests that reach it, and lists those that no test catches."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from switches import Mutant, insert, listed

# A mutant's tests stop once they have taken this long, and it then counts as a survivor.
SECONDS = float(os.environ.get("MUTANT_SECONDS", 60))
# A mutant may never end, or fill the memory.
SLOWDOWN, GRACE, MEMORY = 5, 2, 6 << 30


@dataclass
class Test:
    executable: str
    name: str
    folder: Path
    seconds: float = 0
    places: set[int] = field(default_factory=set)
    # By file, how many mutants it was tried on and how many it caught.
    tried: Counter[str] = field(default_factory=Counter)
    caught: Counter[str] = field(default_factory=Counter)

    def passes(self, variables: dict[str, str], limit: float = threading.TIMEOUT_MAX) -> bool:
        command, null = [self.executable, "--exact", self.name], subprocess.DEVNULL
        variables = os.environ | variables | {"RUST_BACKTRACE": "0", "PROPTEST_MAX_SHRINK_ITERS": "0"}
        with subprocess.Popen(command, cwd=self.folder, env=variables, stdout=null, stderr=null, process_group=0) as run:
            timer = threading.Timer(limit, os.killpg, [run.pid, signal.SIGKILL])
            timer.start()
            status = run.wait()
            timer.cancel()
            return status == 0

    def measure(self) -> bool:
        with tempfile.NamedTemporaryFile("r") as reached:
            start = time.monotonic()
            passed = self.passes({"REACHED": reached.name})
            self.seconds, self.places = time.monotonic() - start, set(map(int, reached))
        return passed


def built(tree: Path) -> list[Test]:
    command = ["cargo", "test", "--workspace", "--no-run", "--message-format=json"]
    tests = []
    for artifact in map(json.loads, subprocess.check_output(command, cwd=tree).splitlines()):
        if (executable := artifact.get("executable")) and artifact["profile"]["test"]:
            names = subprocess.check_output([executable, "--list", "--format=terse"], text=True).splitlines()
            folder = Path(artifact["manifest_path"]).parent
            tests += [Test(executable, name.removesuffix(": test"), folder) for name in names]
    return tests


def survives(mutant: Mutant, tests: list[Test]) -> bool:
    """Tries first the tests that have caught most in its file, for the time that they take."""
    file, left = mutant.file, SECONDS
    reaching = [test for test in tests if mutant.place in test.places]
    for test in sorted(reaching, key=lambda it: it.seconds * (it.tried[file] + 2) / (it.caught[file] + 0.2)):
        if test.seconds < left:
            left -= test.seconds
            test.tried[file] += 1
            if not test.passes({"MUTANT": str(mutant.number)}, SLOWDOWN * test.seconds + GRACE):
                test.caught[file] += 1
                return False
    print(mutant.name, flush=True)
    return True


def copied(tree: Path) -> Path:
    shutil.rmtree(tree, ignore_errors=True)
    for name in subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0")[:-1]:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(name, tree / name, follow_symlinks=False)
    return tree


def main() -> int:
    os.environ["CARGO_TARGET_DIR"] = str(Path("target/mutants/build").absolute())
    tree = copied(Path("target/mutants/tree").absolute())
    explained = Path(__file__).with_name("survivors.txt").read_text().splitlines()
    mutants = insert(tree, [it for it in listed(tree, sys.argv[1:]) if it.name not in explained])
    tests = built(tree)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        # A test that reads the source, for one, fails with no mutant on.
        tests = [test for test, passed in zip(tests, pool.map(Test.measure, tests)) if passed]
        survivors = sum(pool.map(lambda mutant: survives(mutant, tests), mutants))
    print(f"{survivors} of the {len(mutants)} mutants that build and are not explained survive {len(tests)} tests")
    return survivors > 0


if __name__ == "__main__":
    sys.exit(main())
