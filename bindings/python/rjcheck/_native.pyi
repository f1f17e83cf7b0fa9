from pathlib import Path

Given = str | bytes | Path | list[int]
Sizes = tuple[int, ...] | None

__version__: str

def command(arguments: list[str]) -> int: ...

class Session:
    def __init__(self, settings: str) -> None: ...
    def cancel(self) -> None: ...
    def pair(
        self,
        sides: tuple[Given, Given],
        lenience: tuple[str, str],
        preconditions: list[str],
        function: str | None,
        replay: str | None,
    ) -> tuple[str, str]: ...
    def rule(
        self, rule: Given, exhaustive: bool, max_shapes: int | None, shape: str | None, replay: str | None
    ) -> tuple[str, str]: ...
    def object(
        self, sides: tuple[Given, Given], kernel: str | None, code_object_index: int | None
    ) -> tuple[str, str]: ...
    def scan(
        self,
        inputs: list[Given],
        kernel: str | None,
        code_object_index: int | None,
        target: str | None,
        rules: list[Given],
    ) -> tuple[str, str]: ...
    def run_rows(
        self,
        code: tuple[Given, str | None],
        input: tuple[bytes, bytes],
        mode: list[tuple[str, int]],
        resources: tuple[int | None, int],
        emulation: dict[str, str | int | None],
    ) -> tuple[bytes, bool, list[int]]: ...
    def run_kernel(
        self,
        code: tuple[Given, str],
        arguments: list[tuple[bytes, bool]],
        sizes: list[Sizes],
        emulation: dict[str, str | int | None],
    ) -> tuple[list[bytes], bool]: ...
