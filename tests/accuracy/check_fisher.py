"""Compare Fisher errors with an arbitrary-precision calculation, hard cases included.

The reference, in exact/, writes out each model in mpmath, differentiates the strain numerically,
integrates by a rule of its own and inverts the matrix directly.
"""

import argparse

import mpmath as mp
import numpy as np
from exact.fisher import DIGITS, Error, compute_exact_errors
from fisher_cases import ORDINARY, Case, build_hard_cases, build_modern_cases, draw_random_case

import gwlib

TOLERANCE = 1e-4  # TaylorF2 with a fitted noise curve
MODERN_TOLERANCE = 1e-3  # spins and tides, with noise tables
QUADRATURE_TOLERANCE = 1e-5  # of the reference itself
MAX_INFLATION = 1e14  # above this variance inflation, a parameter may be reported as unconstrained


@mp.workdps(DIGITS)
def compute_reference(case: Case, delta: float = 1e-20, refine: int = 1) -> dict[str, Error]:
    """Return the exact errors. Face-on, and at equal masses, gwlib defines them as limits.

    So an inclination of zero is moved to 1e-16, and (m1 - m2) / M from zero to `delta`.
    """
    point = {name: mp.mpf(value) for name, value in (ORDINARY | case.changes).items()}
    point["iota"] = max(point["iota"], mp.mpf(1e-16))
    point["eta"] = min(point["eta"], (1 - mp.mpf(delta) ** 2) / 4)
    return compute_exact_errors(
        case.model, case.detectors, point, case.free, case.priors or {}, refine
    )


def compare_with_reference(case: Case) -> tuple[float, list[str]]:
    """Return the maximum relative error, and the parameters correctly reported as unconstrained."""
    errors, free = compute_differences(case)
    return float(np.max([0, *errors.values()])), free


def compute_differences(case: Case) -> tuple[dict[str, float], list[str]]:
    """Return each sigma's relative error, and the parameters correctly reported as unconstrained.

    The error is infinite if only one side leaves a parameter unconstrained. It is also infinite
    if a sigma that vanishes at equal masses is not reported as undefined (NaN).
    """
    network = gwlib.Network(**case.detectors._asdict(), arms="short")  # as in the reference
    source, model = gwlib.Source(**ORDINARY | case.changes), getattr(gwlib, case.model)()
    # The reference treats a prior on the phase as unwrapped.
    arguments = model, network, source, case.parameters, case.priors
    actual = gwlib.fisher_forecast(*arguments, wrap=False).sigma
    delta = 1e-20
    exact = closer = compute_reference(case, delta)
    if source["eta"] == 0.25 and case.model != "taylorf2":
        closer = compute_reference(case, delta / 100)
    errors, free = {}, []
    for name, (sigma, inflation) in exact.items():
        growth = closer[name].sigma / sigma
        if np.isinf(actual[name]) and (growth > 10 or inflation > MAX_INFLATION):
            free.append(name)
        elif growth > 10:
            errors[name] = np.inf
        elif growth < 0.1:
            errors[name] = 0.0 if np.isnan(actual[name]) else np.inf
        else:
            errors[name] = abs(float(actual[name] / sigma) - 1)
    return errors, free


def compute_quadrature_errors(case: Case) -> dict[str, float]:
    """Return the relative change of the reference's errors when its panels are halved."""
    default, finer = compute_reference(case), compute_reference(case, refine=2)
    return {name: abs(float(default[name].sigma / finer[name].sigma) - 1) for name in default}


def main() -> None:
    """Print each case's largest error, and fail if any exceeds its tolerance."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random", type=int, default=100, help="number of random cases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the cases with this in their names")
    parser.add_argument("--quadrature", action="store_true", help="check the reference itself")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    random_cases = {f"random {k}": draw_random_case(rng) for k in range(options.random)}
    groups = {TOLERANCE: build_hard_cases() | random_cases, MODERN_TOLERANCE: build_modern_cases()}
    if options.quadrature:
        groups = {QUADRATURE_TOLERANCE: build_modern_cases()}
    passed = []
    for tolerance, cases in groups.items():
        max_errors = []
        for name, case in cases.items():
            if options.only not in name:
                continue
            errors, free = (
                (compute_quadrature_errors(case), [])
                if options.quadrature
                else compute_differences(case)
            )
            max_errors.append(np.max([0, *errors.values()]))
            failures = {
                key: f"{error:.1e}" for key, error in errors.items() if not error < tolerance
            }
            print(f"{name:30} {max_errors[-1]:8.1e}  {', '.join(free)}", failures or "", flush=True)
        if max_errors:
            max_error = np.max(max_errors)
            case_count = len(max_errors)
            print(f"Largest error of {case_count} cases: {max_error:.1e} (allowed: {tolerance:g})")
            passed.append(max_error < tolerance)
    if not passed:
        parser.error(f"no case has {options.only!r} in its name")
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
