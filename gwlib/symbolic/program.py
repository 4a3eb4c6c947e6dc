"""Compile SymPy expressions and their partial derivatives into a function of arrays."""

from collections.abc import Mapping, Sequence
from math import factorial, prod

import numpy as np
import sympy as sp

from gwlib.compiled import jit
from gwlib.constants import Floats, Indices
from gwlib.simd import VECTOR_WIDTH, pad_to_vector_width
from gwlib.symbolic.interpreter import FREQUENCY_REGISTER, ONES_REGISTER, run_program
from gwlib.symbolic.lowering import Lowering
from gwlib.symbolic.register_allocation import RegisterFile, assemble_code
from gwlib.symbolic.steps import FREQUENCY
from gwlib.symbolic.tape import Series, Tape
from gwlib.symbolic.taylor import list_multi_indices

_CPU_CACHE_FLOATS = 25_000  # the size of a workspace that stays in the CPU cache
_MAX_LANE_COUNT = 512  # enough to make the cost of dispatching an instruction negligible
_DUMMY_FREQUENCY = np.ones((1, 1))


@jit
def _allocate_aligned(size: int) -> Floats:
    """Return `size` zeros, aligned so that no vector load or store crosses a cache line."""
    buffer = np.zeros(size + VECTOR_WIDTH)
    start = -(np.int64(buffer.ctypes.data) // buffer.itemsize) % VECTOR_WIDTH
    return buffer[start : start + size]


def _allocate_workspace(register_count: int, item_count: int) -> Floats:
    """Return zeros of shape (register, lane) for `item_count` sources or frequencies."""
    lane_count = min(item_count or 1, 1 + _CPU_CACHE_FLOATS // register_count, _MAX_LANE_COUNT)
    size = register_count * pad_to_vector_width(lane_count)
    return _allocate_aligned(size).reshape(register_count, -1)


class Program:
    """Interpreter code for some expressions and all their partial derivatives up to an order.

    Args:
        expressions: Real expressions in `inputs`, `variables` and FREQUENCY.
        inputs: The symbols whose values a call supplies.
        variables: The symbols to differentiate by. One that is not an input has the value 0.
        order: The highest order of derivative.
        substitutions: A change of coordinates. It maps inputs or steps to expressions in the
            `inputs` and `variables`.

    Example:
        >>> x, y = sp.symbols("x y")
        >>> program = Program([x**2 * y], inputs=[x, y], variables=[x], order=2)
        >>> program(np.array([[3.0, 5.0]])).ravel()  # the value, d/dx and d^2/dx^2
        array([45., 30., 10.])
    """

    def __init__(
        self,
        expressions: Sequence[sp.Expr],
        inputs: Sequence[sp.Symbol],
        variables: Sequence[sp.Symbol] = (),
        order: int = 0,
        substitutions: Mapping[sp.Expr, sp.Expr] | None = None,
    ) -> None:
        tape = Tape(len(inputs), len(variables), order)
        input_registers = [~column for column in range(len(inputs))]
        bindings: dict[sp.Expr, Series] = {FREQUENCY: {(): FREQUENCY_REGISTER}}
        bindings |= {symbol: {(): ~column} for column, symbol in enumerate(inputs)}
        for k, symbol in enumerate(variables):  # the derivative of a variable by itself is 1
            bindings[symbol] = bindings.get(symbol, {}) | ({(k,): tape.one} if order else {})
        if substitutions:
            lowering = Lowering(tape, order, bindings)
            bindings |= {old: lowering.lower_node(new) for old, new in substitutions.items()}

        lowering = Lowering(tape, order, bindings)
        indices = list_multi_indices(len(variables), order)
        # A partial derivative is a Taylor coefficient times the factorial of its multi-index.
        factorials = {
            index: tape.get_constant(prod(factorial(index.count(k)) for k in set(index)))
            for index in indices
        }
        outputs = []
        for expression in expressions:
            series = lowering.lower_node(sp.sympify(expression))
            for index, factor in factorials.items():
                if index in series:
                    outputs.append(tape.sum_products([(series[index], factor)]))
                else:
                    outputs.append(tape.get_constant(0))

        sources = RegisterFile([*input_registers, *tape.constants.values()])
        frequencies = RegisterFile([FREQUENCY_REGISTER, ONES_REGISTER], tape.invariants)
        self._outputs = np.array([
            ~sources.allocate_register(output) if output < 0
            else frequencies.allocate_register(output)
            for output in outputs
        ])  # fmt: skip
        # The backward pass must see the readers of a register before its writers.
        frequency_code = assemble_code(tape.frequency_code, frequencies, sources)
        invariant_code = assemble_code(tape.invariant_code, frequencies, sources)
        self._frequency_code = np.vstack([invariant_code, frequency_code])
        self._invariant_count = len(invariant_code)
        self._source_code = assemble_code(tape.source_code, sources, sources)
        self._source_register_count, self._frequency_register_count = sources.size, frequencies.size
        self._constants = np.array(list(tape.constants), float)[:, None]
        self._constant_rows = slice(len(inputs), len(inputs) + len(tape.constants))
        self._shape = len(expressions), len(indices)

    def __call__(
        self,
        inputs: Floats,
        frequency: Floats | None = None,
        frequency_counts: Indices | None = None,
    ) -> Floats:
        """Evaluate the expressions and their derivatives.

        Args:
            inputs: Shape (source, input).
            frequency: In Hz, shape (frequency,) or (source, frequency).
            frequency_counts: How many leading frequencies each source needs, shape (source,).
                The result is 0 at the others.

        Returns:
            Shape (expression, derivative, source, frequency), without the last axis if `frequency`
            is None. Derivatives are in the order of `list_multi_indices`.
        """
        grid = _DUMMY_FREQUENCY
        if frequency is not None:
            grid = np.array(frequency, float, order="C", ndmin=2)
        source_count, node_count = len(inputs), grid.shape[1]
        if frequency_counts is None:
            frequency_counts = np.array([node_count]).repeat(source_count)
        source_registers = _allocate_workspace(self._source_register_count, source_count)
        source_registers[self._constant_rows] = self._constants
        frequency_registers = _allocate_workspace(self._frequency_register_count, node_count)
        frequency_registers[ONES_REGISTER] = 1
        out = np.zeros((len(self._outputs), source_count, node_count))
        run_program(
            self._source_code,
            self._frequency_code,
            self._invariant_count,
            self._outputs,
            source_registers,
            frequency_registers,
            np.ascontiguousarray(inputs, float),
            grid,
            frequency_counts,
            out,
        )
        values = out.reshape(*self._shape, source_count, node_count)
        return values[..., 0] if frequency is None else values
