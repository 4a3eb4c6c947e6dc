"""Dead-code elimination and register allocation, in one backward pass over a tape.

A virtual register is live from its first write to its last read. Reusing physical registers
outside that interval keeps the interpreter's workspace in the CPU cache.
"""

from collections.abc import Container, Sequence

import numpy as np

from gwlib.symbolic import interpreter
from gwlib.symbolic.tape import Instruction, Register


class RegisterFile:
    """The physical registers of one kind, of which the first hold the `reserved` virtual ones.

    A `persistent` virtual register is written once and read in every iteration of a loop, so it
    never takes a physical register that another has released.

    Attributes:
        live: The physical register of each virtual register that is live.
        size: The number of physical registers so far.
    """

    def __init__(self, reserved: Sequence[Register], persistent: Container[Register] = ()) -> None:
        self.live = {register: index for index, register in enumerate(reserved)}
        self.size = len(reserved)
        self._free: list[int] = []
        self._persistent = persistent

    def allocate_register(self, register: Register) -> int:
        """Return the physical register of a virtual one, and make it live if it is not."""
        if register not in self.live:
            can_reuse = self._free and register not in self._persistent
            self.live[register] = self._free.pop() if can_reuse else self.size
            self.size = max(self.size, self.live[register] + 1)
        return self.live[register]

    def release_register(self, register: Register) -> None:
        """Make the physical register of a virtual one available again."""
        self._free.append(self.live.pop(register))


def assemble_code(
    instructions: Sequence[Instruction], registers: RegisterFile, source_registers: RegisterFile
) -> interpreter.Code:
    """Return the `instructions` that contribute to a live register, with physical operands.

    `registers` holds their targets. The second operand of a SCALE is in `source_registers`.
    """
    backwards = [*enumerate(instructions)][::-1]
    first_writes = {target: line for line, (_, target, _, _) in backwards}
    code = []
    for line, (opcode, target, a, b) in backwards:
        if opcode == interpreter.SET_ACTIVE_LANES:
            code.append((opcode, 0, registers.allocate_register(a), 0))
        elif target in registers.live:
            is_binary = opcode <= interpreter.SELECT
            b = (source_registers if b < 0 else registers).allocate_register(b) if is_binary else 0
            code.append((opcode, registers.live[target], registers.allocate_register(a), b))
            if line == first_writes[target]:
                registers.release_register(target)
    return np.array(code[::-1], np.uint32).reshape(-1, 4)
