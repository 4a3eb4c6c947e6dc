"""Lower a SymPy expression to the instructions that compute its truncated Taylor series."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import sympy as sp

from gwlib.symbolic.functions import (
    ARGUMENT,
    COMPARISONS,
    ELEMENTARY_FUNCTIONS,
    OPCODES,
    PIECEWISE_REWRITES,
    SMOOTH_REWRITES,
    check_supported,
    compute_taylor_coefficient,
)
from gwlib.symbolic.interpreter import IS_POSITIVE, ONES_REGISTER, SELECT, SET_ACTIVE_LANES
from gwlib.symbolic.steps import FREQUENCY, Step
from gwlib.symbolic.tape import Series, Tape, is_frequency_dependent

_RECIPROCAL, _SQRT = 1 / ARGUMENT, sp.sqrt(ARGUMENT)
_EXP, _LOG = sp.exp(ARGUMENT), sp.log(ARGUMENT)


class Lowering:
    """A recursive traversal that emits instructions to `tape`, each subexpression only once.

    Args:
        tape: Receives the instructions.
        order: The degree at which series are truncated.
        bindings: The series of each symbol.
    """

    def __init__(self, tape: Tape, order: int, bindings: Mapping[Any, Series]) -> None:
        self._tape, self._order = tape, order
        self._one: Series = {(): tape.one}
        # A branch of a Piecewise runs its frequency code only in the lanes of its mask, so those
        # results go in a child map, which the other branches don't see.
        self._cache = ChainMap(dict(bindings))
        self._mask = ONES_REGISTER
        self._global_scope = self._cache, tape.frequency_code, self._mask

    def lower_node(self, node: sp.Basic) -> Series:
        """Return the series of an expression. A condition gives 1 where it is true, else 0."""
        if node in self._cache:
            return self._cache[node]
        if isinstance(node, Step):  # computed in all lanes, so that all branches can share it
            with self._set_scope(*self._global_scope):
                return self._cache_series(node, self.lower_node(node.definition))
        return self._cache_series(node, self._dispatch_node(node))

    def _cache_series(self, key: Any, series: Series) -> Series:
        invariants = self._tape.invariants
        is_masked = any(
            register >= 0 and register not in invariants for register in series.values()
        )
        self._cache.maps[0 if is_masked else -1][key] = series
        return series

    @contextmanager
    def _set_scope(self, *scope: Any) -> Iterator[None]:
        """Use another (cache, frequency code, mask) within the block."""
        previous_scope = self._cache, self._tape.frequency_code, self._mask
        self._cache, self._tape.frequency_code, self._mask = scope
        yield
        self._cache, self._tape.frequency_code, self._mask = previous_scope

    def _dispatch_node(self, node: sp.Basic) -> Series:
        if node.is_Relational or node.is_Boolean:
            return self._lower_condition(node)
        if node.is_number:
            return self._lower_number(node)
        if node.is_Add or node.is_Mul:
            return self._lower_sum(sp.Add.make_args(node))
        if node.is_Pow:
            return self._lower_power(*node.args)
        if node.is_Piecewise:
            return self._lower_piecewise(node.args)
        if node.func == sp.log and (expanded := node._eval_expand_log(deep=False)) != node:
            return self.lower_node(expanded)  # ln(a f) = ln a + ln f, so all terms share ln f
        if node.func in ELEMENTARY_FUNCTIONS:
            return self._apply_function(node.func(ARGUMENT), self.lower_node(node.args[0]))
        if rewrite := (SMOOTH_REWRITES | PIECEWISE_REWRITES).get(node.func):
            return self.lower_node(rewrite(*node.args))
        check_supported(node)
        raise ValueError(f"the symbol {node} is neither an input nor a variable of the formula")

    def _lower_number(self, value: Any) -> Series:
        return {(): self._tape.get_constant(float(value))} if value else {}

    def _multiply_series(self, left: Series, right: Series) -> Series:
        key = tuple(left.items()), tuple(right.items())
        if key not in self._cache:
            self._cache_series(key, self._tape.sum_series_products([(left, right)]))
        return self._cache[key]

    def _lower_sum(self, terms: Sequence[sp.Expr]) -> Series:
        """Lower a sum of products, with a u + b u collected into (a + b) u."""
        groups: dict[Any, list[tuple[Series, Series]]] = {}
        for coefficient, factor in map(self._split_term, terms):
            groups.setdefault(tuple(factor.items()), []).append((coefficient, self._one))
        add = self._tape.sum_series_products
        return add([(add(coefficients), dict(factor)) for factor, coefficients in groups.items()])

    def _split_term(self, term: sp.Expr) -> tuple[Series, Series]:
        """Return a product as (coefficient, costliest factor), to minimise work per frequency."""
        *others, costliest = sorted(
            map(self.lower_node, sp.Mul.make_args(term)),
            key=lambda series: (is_frequency_dependent(series), len(series)),
        )
        return reduce(self._multiply_series, others, self._one), costliest

    def _lower_power(self, base: sp.Expr, exponent: sp.Expr) -> Series:
        """Lower u^(p/q) as (u^(1/q))^p, so that post-Newtonian terms share one root."""
        series = self.lower_node(base)
        if exponent.is_Float and float(exponent).is_integer():  # the base may then be negative
            exponent = sp.Integer(exponent)
        numerator, denominator = (exponent.p, exponent.q) if exponent.is_Rational else (1, 1)
        # Factors of 2 in q are square roots, which are cheaper than exp(ln u / q).
        sqrt_count = sp.multiplicity(2, denominator)
        remainder = sp.Rational(2**sqrt_count, denominator) if exponent.is_Rational else exponent
        if remainder != 1:
            logarithm = self._apply_function(_LOG, series)
            logarithm = self._multiply_series(logarithm, self.lower_node(remainder))
            series = self._apply_function(_EXP, logarithm)
        for _ in range(sqrt_count):
            series = self._apply_function(_SQRT, series)
        if numerator < 0:
            series = self._apply_function(_RECIPROCAL, series)
        return self._raise_to_power(series, abs(numerator))

    def _raise_to_power(self, series: Series, power: int) -> Series:
        """Return a positive integer `power` of a series, by repeated squaring."""
        if power == 1:
            return series
        half = power // 2
        return self._multiply_series(
            self._raise_to_power(series, half), self._raise_to_power(series, power - half)
        )

    def _apply_function(self, function: sp.Expr, series: Series) -> Series:
        """Return g(u0 + du) = sum_n g^(n)(u0) du^n / n!, where u0 is the constant term."""
        key = function, tuple(series.items())
        if key in self._cache:
            return self._cache[key]
        value = series.get((), self._tape.get_constant(0))
        increment = {index: register for index, register in series.items() if index}
        if not increment:
            result = self._tape.apply_function(OPCODES[function], value)
            return self._cache_series(key, {(): result})
        at_value = Lowering(self._tape, 0, {ARGUMENT: {(): value}})
        terms = [(at_value.lower_node(function), self._one)]
        for degree in range(1, self._order + 1):
            coefficient = at_value.lower_node(compute_taylor_coefficient(function, degree))
            terms.append((coefficient, self._raise_to_power(increment, degree)))
        return self._cache_series(key, self._tape.sum_series_products(terms))

    def _lower_condition(self, node: sp.Basic) -> Series:
        if node in (sp.true, sp.false):
            return self._lower_number(bool(node))
        if isinstance(node, COMPARISONS):
            is_strict = node.rel_op in "<>"  # a >= b is lowered as "not b > a"
            difference = self.lower_node(node.gts - node.lts if is_strict else node.lts - node.gts)
            value = difference.get((), self._tape.get_constant(0))
            indicator: Series = {(): self._tape.apply_function(IS_POSITIVE, value)}
            return indicator if is_strict else self._invert_condition(indicator)
        if isinstance(node, sp.And):
            return reduce(self._multiply_series, map(self.lower_node, node.args))
        if isinstance(node, sp.Or):  # De Morgan's law
            inverses = map(self._invert_condition, map(self.lower_node, node.args))
            return self._invert_condition(reduce(self._multiply_series, inverses))
        check_supported(node)
        return self.lower_node(node.to_nnf())

    def _invert_condition(self, indicator: Series) -> Series:
        """Return 1 - `indicator`. The inverse of an inverse costs no instruction."""
        if (key := (sp.Not, *indicator.items())) in self._cache:
            return self._cache[key]
        terms = [(self._one, self._one), (indicator, self._lower_number(-1))]
        inverse = self._tape.sum_series_products(terms)
        self._cache_series((sp.Not, *inverse.items()), indicator)
        return inverse

    def _lower_piecewise(self, pieces: Sequence[sp.Tuple]) -> Series:
        """Select the first piece whose condition is true. Each skips frequencies outside it."""
        tape = self._tape
        if pieces[-1].cond != sp.true:
            raise ValueError(
                f"the last condition of a Piecewise must be True, not {pieces[-1].cond}"
            )
        frequency_dependent = any(FREQUENCY in piece.free_symbols for piece in pieces)
        promote = tape.broadcast_register if frequency_dependent else lambda register: register

        unmatched, branches = self._one, []
        for formula, condition in pieces:
            indicator = self.lower_node(condition)
            mask = promote(self._multiply_series(unmatched, indicator)[()])
            unmatched = self._multiply_series(unmatched, self._invert_condition(indicator))
            with self._set_scope(self._cache.new_child(), [], mask):
                series = self.lower_node(formula)
                series = {index: promote(register) for index, register in series.items()}
                branches.append((mask, tape.frequency_code, series))

        zero = promote(tape.get_constant(0))
        result = {
            index: tape.create_register(frequency_dependent)
            for *_, series in branches
            for index in series
        }
        for mask, code, series in branches:
            if frequency_dependent:
                tape.frequency_code += [(SET_ACTIVE_LANES, 0, mask, 0), *code]
            for index, register in result.items():
                tape.emit_instruction(SELECT, register, series.get(index, zero), mask)
        if frequency_dependent:
            tape.frequency_code.append((SET_ACTIVE_LANES, 0, self._mask, 0))
        return result
