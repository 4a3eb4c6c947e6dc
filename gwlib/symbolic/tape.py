"""Record the instructions that add and multiply truncated multivariate Taylor series.

A `Series` maps each multi-index to the register that holds its coefficient. Coefficients that are
structurally zero are omitted, so they cost nothing. The coefficient of a product is the Cauchy sum

    (u v)[k] = sum of u[i] v[j] over all multi-indices with i + j = k.
"""

from collections.abc import Iterable, Sequence
from functools import cache

from gwlib.symbolic import interpreter
from gwlib.symbolic.interpreter import FREQUENCY_REGISTER, ONES_REGISTER
from gwlib.symbolic.taylor import MultiIndex, list_multi_indices

Register = int  # r >= 0 is frequency register r, and ~r < 0 is source register r
Series = dict[MultiIndex, Register]
Instruction = tuple[int, Register, Register, Register]


@cache
def _tabulate_index_sums(
    variable_count: int, order: int
) -> dict[MultiIndex, dict[MultiIndex, MultiIndex]]:
    """Return table[i][j] = i + j, for all multi-indices whose sum has degree at most `order`."""
    return {
        left: {
            right: tuple(sorted(left + right))
            for right in list_multi_indices(variable_count, order - len(left))
        }
        for left in list_multi_indices(variable_count, order)
    }


def is_frequency_dependent(series: Series) -> bool:
    """Return whether any coefficient of `series` is in a frequency register."""
    return any(register >= 0 for register in series.values())


class Tape:
    """Instructions under construction. Every result gets a new virtual register.

    The first `input_count` source registers hold the inputs.

    Attributes:
        source_code: The instructions that run once per source.
        invariant_code: The instructions that run at each frequency, and depend on no input.
        frequency_code: The other instructions that run at each frequency.
        invariants: The registers that depend on no input: on the frequency alone, or constant.
        constants: The source register of each constant.
        one: The source register of the constant 1.
    """

    def __init__(self, input_count: int, variable_count: int, order: int) -> None:
        self.source_code: list[Instruction] = []
        self.invariant_code: list[Instruction] = []
        self.frequency_code: list[Instruction] = []
        self.invariants = {FREQUENCY_REGISTER, ONES_REGISTER}
        self._last_register = max(input_count, ONES_REGISTER)
        self.constants: dict[float, Register] = {}
        self.one = self.get_constant(1)
        self._index_sums = _tabulate_index_sums(variable_count, order)

    def create_register(self, frequency_dependent: bool) -> Register:
        """Return an unused frequency register or source register."""
        self._last_register += 1
        return self._last_register if frequency_dependent else ~self._last_register

    def get_constant(self, value: float) -> Register:
        """Return the source register that holds `value`."""
        if value not in self.constants:
            self.constants[value] = self.create_register(frequency_dependent=False)
            self.invariants.add(self.constants[value])
        return self.constants[value]

    def _create_target(self, operands: Sequence[Register]) -> Register:
        """Return an unused register of the right kind for a function of `operands`."""
        target = self.create_register(max(operands) >= 0)
        if self.invariants.issuperset(operands):
            self.invariants.add(target)
        return target

    def emit_instruction(self, opcode: int, target: Register, a: Register, b: Register = 0) -> None:
        """Append an instruction to the code for its kind of `target`."""
        code = self.invariant_code if target in self.invariants else self.frequency_code
        (code if target >= 0 else self.source_code).append((opcode, target, a, b))

    def apply_function(self, opcode: int, argument: Register) -> Register:
        """Return the register of an elementary function of `argument`."""
        target = self._create_target([argument])
        self.emit_instruction(opcode, target, argument)
        return target

    def broadcast_register(self, register: Register) -> Register:
        """Return a frequency register with the value of `register`."""
        return register if register >= 0 else self.sum_products([(ONES_REGISTER, register)])

    def sum_products(self, pairs: Iterable[tuple[Register, Register]]) -> Register:
        """Return the register of the sum of a b over all `pairs` (a, b)."""
        # Order each pair so that a frequency register comes first, and the constant 1 last.
        terms = [(b, a) if a == self.one or a < 0 <= b else (a, b) for a, b in pairs]
        source_terms = [(a, b) for a, b in terms if a < 0]
        if 0 < len(source_terms) < len(terms):  # sum these once, not at every frequency
            terms = [(a, b) for a, b in terms if a >= 0]
            terms.append((ONES_REGISTER, self.sum_products(source_terms)))
        a, b = terms[0]
        if len(terms) == 1 and b == self.one:
            return a
        target = self._create_target([register for term in terms for register in term])
        for position, (a, b) in enumerate(terms):
            if b < 0 <= a:
                opcode = interpreter.SCALE_ADD if position else interpreter.SCALE
            else:
                opcode = interpreter.MULTIPLY_ADD if position else interpreter.MULTIPLY
            self.emit_instruction(opcode, target, a, b)
        return target

    def sum_series_products(self, pairs: Iterable[tuple[Series, Series]]) -> Series:
        """Return the series of the sum of u v over all `pairs` (u, v)."""
        terms: dict[MultiIndex, list[tuple[Register, Register]]] = {}
        for left, right in pairs:
            for left_index, register in left.items():
                for right_index, index in self._index_sums[left_index].items():
                    if right_index in right:
                        terms.setdefault(index, []).append((register, right[right_index]))
        return {index: self.sum_products(factors) for index, factors in terms.items()}
