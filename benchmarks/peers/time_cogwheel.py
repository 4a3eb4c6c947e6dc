"""Time cogwheel's posterior on a saved problem: relative binning, coherent score and Nautilus."""

import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import lal
import numpy as np
from astropy.utils import iers
from cogwheel import data, gw_prior, likelihood, posterior, prior, sampling, utils, waveform
from cogwheel.likelihood import marginalization
from stopwatch import report_metrics

iers.conf.auto_download = False

GPS_TIME = 1e9
TIME_AFTER_MERGER = 1.0  # s, to the end of the data
PRECESSING_MODEL, REFERENCE_FREQUENCY = "IMRPhenomXPHM", 20.0
UNUSED = {"f_ref": 50.0, "l1": 0.0, "l2": 0.0}


class Inspiral:
    """2PN TaylorF2 as a cogwheel approximant. It ends at the ISCO once `cut` is set."""

    cut = False

    def __call__(self, f: np.ndarray, point: Mapping[str, float], *_: Any) -> dict[Any, np.ndarray]:
        total = point["m1"] + point["m2"]
        eta, seconds = point["m1"] * point["m2"] / total**2, total * lal.MTSUN_SI
        v = np.cbrt(np.pi * seconds * np.maximum(f, 1))
        fourth = 15293365 / 508032 + 27145 / 504 * eta + 3085 / 72 * eta**2
        series = np.polyval([fourth, -16 * np.pi, 3715 / 756 + 55 / 9 * eta, 0, 1], v)
        phase = 3 * series / (128 * eta * v**5) - 2 * point["phi_ref"] - np.pi / 4
        distance = point["d_luminosity"] * 1e6 * lal.PC_SI / lal.C_SI
        h = np.sqrt(5 * np.pi * eta / 24) * seconds**2 / distance * v**-3.5 * np.exp(-1j * phase)
        h *= (f >= 40) & (v <= (6**-0.5 if self.cut else np.inf))
        cosine = np.cos(point["iota"])
        return {(2, 2): np.outer([(1 + cosine**2) / 2, -1j * cosine], h)}


class KnownNoise:
    """cogwheel would otherwise rescale the noise curve to fit the data, which have no noise."""

    def compute_asd_drift(self, *_: Any, **__: Any) -> np.ndarray:
        return np.ones(3)


class KnownNoiseLikelihood(KnownNoise, likelihood.MarginalizedExtrinsicLikelihoodQAS):
    """For the dominant mode with aligned spins."""


class PrecessingLikelihood(KnownNoise, likelihood.MarginalizedExtrinsicLikelihood):
    """For higher modes and precession."""


class NoTides(prior.FixedPrior):
    standard_par_dic = UNUSED


class NoSpins(prior.FixedPrior):
    standard_par_dic: ClassVar = {"s1z": 0.0, "s2z": 0.0}


class FlatInSpins(gw_prior.spin.UniformEffectiveSpinPrior):
    """cogwheel's own coordinates, weighted so that the prior is flat in each spin."""

    def lnprior(self, chieff: float, cumchidiff: float, m1: float, m2: float) -> float:
        spins = self.transform(chieff, cumchidiff, m1, m2)
        return -self.ln_jacobian_determinant(**spins, m1=m1, m2=m2) - np.log(4)


class WithoutSpins(prior.CombinedPrior):
    prior_classes: ClassVar = [gw_prior.mass.UniformDetectorFrameMassesPrior, NoSpins, NoTides]


class WithSpins(prior.CombinedPrior):
    prior_classes: ClassVar = [gw_prior.mass.UniformDetectorFrameMassesPrior, FlatInSpins, NoTides]


PRIORS = {
    "TaylorF2 2PN": WithoutSpins,
    "IMRPhenomD": WithSpins,
    PRECESSING_MODEL: partial(gw_prior.IntrinsicLVCPrior, f_ref=REFERENCE_FREQUENCY),
}


def build_coherent_score(min_distance: float, max_distance: float) -> Any:
    """Return the coherent score for a log-uniform prior between these distances (Mpc)."""
    tables = marginalization.lookup_table
    name = f"log_uniform_from_{min_distance:g}"
    tables.d_luminosity_priors[name] = lambda distance: (
        (distance >= min_distance) / np.fmax(distance, min_distance)
    )
    return marginalization.CoherentScoreQAS(
        sky_dict=marginalization.SkyDictionary("HLV"),
        lookup_table=tables.LookupTableMarginalizedPhase22(name, max_distance),
    )


def build_event(problem: Mapping[str, Any], strain: np.ndarray) -> data.EventData:
    """Return data that hold `strain`, whose merger is at time zero."""
    frequency, whitening = problem["frequency"], problem["psd"] ** -0.5
    merger_time = 1 / frequency[1] - TIME_AFTER_MERGER
    strain = strain * np.exp(-2j * np.pi * frequency * merger_time)
    return data.EventData("benchmark", frequency, strain, whitening, "HLV", GPS_TIME, merger_time)


def build_truth(problem: Mapping[str, Any]) -> dict[str, float]:
    """Return the source under cogwheel's names. The problem has it in gwlib's orbital frame."""
    names = {"m1": "mass_1", "m2": "mass_2", "d_luminosity": "luminosity_distance"}
    names |= {"s1z": "chi_1", "s2z": "chi_2", "phi_ref": "phase"}
    names |= {f"s{name}_n": f"spin_{name}" for name in ("1x", "1y", "2x", "2y")}
    names |= {name: name for name in ("iota", "psi", "ra", "dec")}
    truth = waveform.DEFAULT_PARS | UNUSED | {"t_geocenter": 0.0}
    return truth | {key: float(problem.get(name, 0)) for key, name in names.items()}


def prepare_precessing_likelihood(problem: Mapping[str, Any]) -> Callable[[], Any]:
    """Return a factory of the likelihood, for cogwheel's own signal and a prior flat in volume."""
    truth = build_truth(problem) | {"f_ref": REFERENCE_FREQUENCY}
    event = build_event(problem, np.zeros_like(problem["strain"]))
    event.inject_signal(truth, PRECESSING_MODEL)
    generator = waveform.WaveformGenerator.from_event_data(event, PRECESSING_MODEL)
    score = marginalization.CoherentScoreHM(
        marginalization.SkyDictionary("HLV", f_sampling=8192),
        generator.m_arr,
        lookup_table=marginalization.LookupTable(d_luminosity_max=problem["distance_range"][1]),
    )
    return partial(
        PrecessingLikelihood, event, generator, truth, pn_phase_tol=0.05, coherent_score=score
    )


def build_likelihood(problem: Mapping[str, Any], score: Any) -> KnownNoiseLikelihood:
    """Return relative binning about the true waveform, which as the divisor must be uncut."""
    event, truth = build_event(problem, problem["strain"]), build_truth(problem)
    inspiral = Inspiral()
    waveform.APPROXIMANTS["TaylorF2 2PN"] = waveform.Approximant(hplus_hcross_by_mode_func=inspiral)
    generator = waveform.WaveformGenerator.from_event_data(event, problem["model"].item())
    binned_likelihood = KnownNoiseLikelihood(
        event, generator, truth, pn_phase_tol=0.05, coherent_score=score
    )
    inspiral.cut = True
    # Clear the cached uncut waveform and its likelihood.
    generator.n_cached_waveforms, binned_likelihood._max_lnl_marginalized = 1, -np.inf
    return binned_likelihood


def main(path: str) -> None:
    """Report the CPU time (s), leaving out the tables that serve any source."""
    problem = dict(np.load(path))
    is_precessing = problem["model"].item() == PRECESSING_MODEL
    if is_precessing:
        create_likelihood = prepare_precessing_likelihood(problem)
    else:
        score = build_coherent_score(*problem["distance_range"])
        create_likelihood = partial(build_likelihood, problem, score)
    target_sample_size = int(problem["effective_samples"])
    start = time.process_time()
    intrinsic = PRIORS[problem["model"].item()](
        mchirp_range=tuple(problem["chirp_mass_range"]), q_min=problem["min_mass_ratio"].item()
    )
    target = posterior.Posterior(intrinsic, create_likelihood())
    sampling_start = time.process_time()
    set_up_time = sampling_start - start
    options = {
        "n_live": 500 if is_precessing else 300,
        "n_eff": int(problem["run_size"]),
        "n_networks": 1,
        "verbose": False,
        "seed": 1,
    }
    sampler = sampling.Nautilus(target, run_kwargs=options)
    sampler._run()  # `run` would add a profiler
    samples = sampler.load_samples()
    sampling_time = time.process_time() - sampling_start
    weight = samples[utils.WEIGHTS_NAME].to_numpy()
    effective_sample_size = weight.sum() ** 2 / (weight @ weight)
    metrics = {
        "seconds": set_up_time + sampling_time * target_sample_size / effective_sample_size,
        "set_up_seconds": set_up_time,
        "sampling_seconds": sampling_time,
        "effective_samples": effective_sample_size,
        "chirp_mass_sigma": float(np.cov(samples["mchirp"], aweights=weight) ** 0.5),
        "distance_sigma": float(np.cov(samples["d_luminosity"], aweights=weight) ** 0.5),
    }
    report_metrics(**metrics)


if __name__ == "__main__":
    main(sys.argv[1])
