"""A vectorised register machine. One compiled loop runs every program, so none needs compiling.

A register is a row of floats, and each instruction acts on all of its lanes. There are two kinds:

- A source register has one lane per source, and holds a value that is independent of frequency.
- A frequency register has one lane per frequency, and serves one source at a time.

The frequency code starts with the instructions that are the same for every source. Sources that
share a frequency grid share their results (loop-invariant code motion; Aho, Lam, Sethi & Ullman,
Compilers, 2nd edition).
"""

import math

import numpy as np
from numpy.typing import NDArray

from gwlib.compiled import jit, jit_inline
from gwlib.constants import Floats, Indices
from gwlib.simd import (
    VECTOR_WIDTH,
    broadcast_scalar,
    has_nonzero_lane,
    load_vector,
    select_above,
    store_vector,
)

# An instruction is (opcode, target, a, b), where the last three are registers.
MULTIPLY, MULTIPLY_ADD = 0, 1  # target = a b; target += a b
SCALE, SCALE_ADD = 2, 3  # the same, where a is a frequency register and b a source register
SELECT = 4  # target = a in the lanes where b > 0
SET_ACTIVE_LANES = 5  # skip the lanes before the first and after the last non-zero lane of a
# target = g(a), where IS_POSITIVE gives 1 or 0
IS_POSITIVE, RECIPROCAL, SQRT, EXP, LOG, SIN, COS, ATAN, TANH, ERFC = range(6, 16)

FREQUENCY_REGISTER, ONES_REGISTER = 0, 1  # the reserved frequency registers

Code = NDArray[np.uint32]  # shape (instruction, 4)


@jit_inline
def _apply_function(opcode: int, x: float) -> float:
    if opcode == EXP:
        return math.exp(x)
    if opcode == LOG:
        return math.log(x)
    if opcode == SQRT:
        return math.sqrt(x)
    if opcode == SIN:
        return math.sin(x)
    if opcode == COS:
        return math.cos(x)
    if opcode == ATAN:
        return math.atan(x)
    return math.tanh(x) if opcode == TANH else math.erfc(x)


@jit_inline
def _find_active_lanes(memory: Floats, mask: int, lane_count: int) -> tuple[int, int]:
    """Return (start, stop) of the lanes where the register at index `mask` is non-zero.

    `start` is rounded down to a multiple of VECTOR_WIDTH. If there is no such lane, stop <= start.
    """
    start, stop = lane_count, 0
    for lane in range(0, lane_count, VECTOR_WIDTH):
        if has_nonzero_lane(load_vector(memory, mask + lane)):
            start, stop = min(start, lane), min(lane + VECTOR_WIDTH, lane_count)
    while start < stop and memory[np.uint64(mask + stop - 1)] == 0:
        stop -= 1
    return start, stop


@jit_inline
def _execute_code(
    code: Code, memory: Floats, stride: int, lane_count: int, scalars: Floats, source_lane: int
) -> None:
    """Execute `code` on the first `lane_count` lanes of each register.

    Lane k of register r is memory[r * stride + k]. SCALE reads scalars[b, source_lane].
    Indices are cast to uint64 so that numba omits its test for negative ones.
    """
    start, stop = 0, lane_count
    zero, one = broadcast_scalar(0.0), broadcast_scalar(1.0)
    for line in range(len(code)):
        opcode = code[line, 0]
        target, a, b = code[line, 1] * stride, code[line, 2] * stride, code[line, 3] * stride
        lane = start
        if opcode == SCALE_ADD:
            scale = broadcast_scalar(scalars[code[line, 3], source_lane])
            while lane < stop:
                product = load_vector(memory, a + lane) * scale
                store_vector(memory, target + lane, load_vector(memory, target + lane) + product)
                lane += VECTOR_WIDTH
        elif opcode == SCALE:
            scale = broadcast_scalar(scalars[code[line, 3], source_lane])
            while lane < stop:
                store_vector(memory, target + lane, load_vector(memory, a + lane) * scale)
                lane += VECTOR_WIDTH
        elif opcode == MULTIPLY_ADD:
            while lane < stop:
                product = load_vector(memory, a + lane) * load_vector(memory, b + lane)
                store_vector(memory, target + lane, load_vector(memory, target + lane) + product)
                lane += VECTOR_WIDTH
        elif opcode == MULTIPLY:
            while lane < stop:
                product = load_vector(memory, a + lane) * load_vector(memory, b + lane)
                store_vector(memory, target + lane, product)
                lane += VECTOR_WIDTH
        elif opcode == SET_ACTIVE_LANES:
            start, stop = _find_active_lanes(memory, a, lane_count)
        elif opcode <= RECIPROCAL:
            while lane < stop:
                x = load_vector(memory, a + lane)
                if opcode == SELECT:
                    mask = load_vector(memory, b + lane)
                    x = select_above(mask, zero, x, load_vector(memory, target + lane))
                else:
                    x = one / x if opcode == RECIPROCAL else select_above(x, zero, one, zero)
                store_vector(memory, target + lane, x)
                lane += VECTOR_WIDTH
        else:
            for lane in range(start, stop):
                value = _apply_function(opcode, memory[np.uint64(a + lane)])
                memory[np.uint64(target + lane)] = value


@jit
def run_program(
    source_code: Code,
    frequency_code: Code,
    invariant_count: int,
    outputs: Indices,
    source_registers: Floats,
    frequency_registers: Floats,
    inputs: Floats,
    frequency: Floats,
    frequency_counts: Indices,
    out: Floats,
) -> None:
    """Run `source_code` for each block of sources, then `frequency_code` for each source in it.

    Args:
        source_code: The instructions whose targets are source registers.
        frequency_code: The instructions whose targets are frequency registers.
        invariant_count: How many leading instructions of `frequency_code` depend on no input.
        outputs: The register of each result: r for frequency register r, ~r for source register r.
        source_registers: Workspace with the constants filled in, shape (register, lane).
        frequency_registers: Likewise.
        inputs: Shape (source, input). Input r is loaded into source register r.
        frequency: In Hz, shape (source or 1, frequency).
        frequency_counts: How many of its frequencies each source needs, shape (source,).
        out: Receives the results, shape (output, source, frequency).
    """
    source_stride, frequency_stride = source_registers.shape[1], frequency_registers.shape[1]
    source_memory, frequency_memory = source_registers.ravel(), frequency_registers.ravel()
    needs_frequency = False
    for register in outputs:
        needs_frequency |= register >= 0

    for first_source in range(0, len(inputs), source_stride):
        source_count = min(source_stride, len(inputs) - first_source)
        for column in range(inputs.shape[1]):
            for lane in range(source_count):
                source_registers[column, lane] = inputs[first_source + lane, column]
        _execute_code(
            source_code, source_memory, source_stride, source_count, source_registers, first_source
        )
        for output, register in enumerate(outputs):
            if register < 0:
                for lane in range(source_count):
                    for node in range(frequency_counts[first_source + lane]):
                        out[output, first_source + lane, node] = source_registers[~register, lane]
        if not needs_frequency:
            continue

        for first_node in range(0, frequency.shape[1], frequency_stride):
            loaded_grid, loaded_count = -1, 0  # what the invariant instructions last computed
            for source in range(first_source, first_source + source_count):
                grid = source % len(frequency)
                node_count = min(frequency_stride, frequency_counts[source] - first_node)
                if node_count <= 0:
                    continue
                first_line = invariant_count
                if grid != loaded_grid or node_count > loaded_count:
                    first_line, loaded_grid, loaded_count = 0, grid, node_count
                    for lane in range(node_count):
                        value = frequency[grid, np.uint64(first_node + lane)]
                        frequency_registers[FREQUENCY_REGISTER, lane] = value
                _execute_code(
                    frequency_code[first_line:],
                    frequency_memory,
                    frequency_stride,
                    node_count,
                    source_registers,
                    source - first_source,
                )
                for output, register in enumerate(outputs):
                    if register >= 0:
                        for lane in range(node_count):
                            value = frequency_registers[register, lane]
                            out[output, source, np.uint64(first_node + lane)] = value
