"""kernels.py: compiles each kernel below for gfx1250 into NAME.hsaco, and prints the LDS that it needs.

The objects beside this file come from Triton 3.9.0, with TRITON_DISABLE_LINE_INFO=1.
"""

from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.amd.cdna5 import tdm


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, m: tl.tensor, n: tl.tensor, k: tl.tensor) -> None:
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [64, 64])
    right = tl.make_tensor_descriptor(b, [k, n], [n, 1], [64, 64])
    result = tl.make_tensor_descriptor(c, [m, n], [n, 1], [64, 64])
    row, column = tl.program_id(0) * 64, tl.program_id(1) * 64
    sums = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 64):
        sums = tl.dot(left.load([row, start]), right.load([start, column]), sums)
    result.store([row, column], sums)


@triton.jit
def five_axes(source: tl.tensor, target: tl.tensor) -> None:
    """Copies the block at (1, 1, 1, 1, 8) of a 3x4x2x4x16 tensor, with zeros where it sticks out."""
    tensor = tl.make_tensor_descriptor(source, [3, 4, 2, 4, 16], [512, 128, 64, 16, 1], [4, 4, 2, 4, 16])
    tl.store(target + tl.arange(0, 2048), tl.reshape(tensor.load([1, 1, 1, 1, 8]), [2048]))


@gluon.jit
def move_rows(source: gl.tensor, target: gl.tensor, picks: gl.tensor, places: gl.tensor) -> None:
    """Row picks[i] of one 40x24 matrix goes to row places[i] of another, for 16 values of i."""
    shared: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [1, 0])
    layout: gl.constexpr = gl.SliceLayout(1, gl.BlockedLayout([16, 1], [1, 32], [1, 1], [1, 0]))
    index = gl.arange(0, 16, layout)
    rows = gl.allocate_shared_memory(gl.int32, [16, 32], shared)
    tdm.async_gather(tdm.make_tensor_descriptor(source, [40, 24], [24, 1], [16, 32], shared), gl.load(picks + index), rows)
    tdm.async_wait(0)
    tdm.async_scatter(tdm.make_tensor_descriptor(target, [40, 24], [24, 1], [16, 32], shared), gl.load(places + index), rows)
    tdm.async_wait(0)


def build(name: str, front_end: type, kernel: triton.JITFunction, warps: int, **signature: str) -> None:
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(signature))}
    target = GPUTarget("hip", "gfx1250", 32)
    compiled = triton.compile(front_end(kernel, signature, {}, aligned), target=target, options={"num_warps": warps})
    Path(__file__).with_name(f"{name}.hsaco").write_bytes(compiled.asm["hsaco"])
    print(name, compiled.metadata.shared)


PLAIN = triton.compiler.ASTSource
build("matmul", PLAIN, matmul, 4, a="*fp16", b="*fp16", c="*fp32", m="i32", n="i32", k="i32")
build("five_axes", PLAIN, five_axes, 1, source="*i32", target="*i32")
build("move_rows", GluonASTSource, move_rows, 1, source="*i32", target="*i32", picks="*i16", places="*i32")
