import numpy as np
import pytest

import gwlib
from gwlib.inference.extrinsic.orientation_proposal import AmplitudeLikelihood, propose_orientation
from gwlib.inference.extrinsic.sky_integrator import compute_antenna_patterns
from gwlib.inference.sky import compute_direction


def test_antenna_patterns_match_the_network_response():
    network, rng = gwlib.Network(["H1", "L1", "V1", "ET"]), np.random.default_rng(0)
    ra, dec, gmst = rng.uniform(0, 2 * np.pi, 50), np.arcsin(rng.uniform(-1, 1, 50)), 1.3
    plus, cross, _ = network.antenna({"ra": ra, "dec": dec, "psi": 0, "gmst": gmst})
    patterns = compute_antenna_patterns(network.tensors, compute_direction(ra, dec, gmst))
    assert patterns == pytest.approx((plus + 1j * cross).T, abs=1e-12)


def test_weighted_orientations_are_isotropic():
    # At this low SNR the proposal covers every orientation, so its weights recover the prior.
    terms = 1.5 + 0.5j, 0.3 - 1j, 2.0, 1.7, 0.4 + 0.6j, 0.2
    likelihood = AmplitudeLikelihood._make(np.full(200_000, term) for term in terms)
    samples = propose_orientation(likelihood, np.random.default_rng(0))
    cos_iota = 2 * samples.cos2_half_iota - 1
    functions = np.array([cos_iota**0, cos_iota, cos_iota**2, samples.psi_phasor])
    assert (functions * samples.weight).mean(axis=1) == pytest.approx([1, 0, 1 / 3, 0], abs=0.01)
