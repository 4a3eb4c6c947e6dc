import numpy as np
import pandas as pd
import pytest

import gwlib
from gwlib.inference.samplers import importance_sampler as sampler

MODEL, NETWORK, PRIOR = gwlib.taylorf2(2), gwlib.Network(noise_curve="iligo"), gwlib.Prior()
SOURCES = gwlib.Source(mass_1=[9, 12], mass_2=5, luminosity_distance=20, iota=1, ra=4, dec=0.2)


def run_injections(**options):
    return gwlib.injection_study(MODEL, NETWORK, SOURCES, PRIOR, effective_samples=200, **options)


@pytest.mark.slow
def test_the_numbers_do_not_depend_on_the_workers(monkeypatch, tmp_path):
    serial = run_injections(seed=1, workers=1)
    monkeypatch.setenv("GWLIB_STUDY_STORE", str(tmp_path))
    pd.testing.assert_frame_equal(serial, run_injections(seed=1, workers=2), check_exact=True)
    errors = serial["mean"].chirp_mass - SOURCES["chirp_mass"]
    assert (errors.abs() < 4 * serial["sigma"].chirp_mass).all()


@pytest.mark.slow
def test_skipping_a_weak_source_leaves_the_others_noise_unchanged(monkeypatch, tmp_path):
    snrs = np.linalg.norm(NETWORK.snr(MODEL, SOURCES), axis=-1)
    assert snrs[0] < snrs[1]
    table = run_injections(seed=1, workers=1, min_snr=snrs.mean())
    assert table.converged.tolist() == [False, True]
    monkeypatch.setenv("GWLIB_STUDY_STORE", str(tmp_path))
    pd.testing.assert_series_equal(table.loc[1], run_injections(seed=1, workers=1).loc[1])


def test_a_failed_posterior_keeps_its_row(monkeypatch):
    monkeypatch.setattr(sampler, "MAX_COST_FACTOR", 0.001)
    table = gwlib.injection_study(MODEL, NETWORK, SOURCES, PRIOR, seed=1, workers=1)
    assert table.converged.tolist() == [False, False]
    assert table["sigma"].isna().all(axis=None)


def test_a_longer_reduced_study_begins_with_the_shorter_one():
    source = gwlib.Source(total_mass=18, eta=0.17, snr=50)
    short, long = (
        gwlib.reduced_study(MODEL, NETWORK, source, count, seed=0, name="test", workers=1)
        for count in (3, 12)
    )
    assert np.array_equal(short["mean"], long["mean"][long.realisation < 3])


def test_an_unknown_kind_of_noise_is_refused():
    with pytest.raises(ValueError, match="noise"):
        run_injections(seed=0, noise="white")
