"""Check the response of long arms, and measure how it changes Fisher errors.

Here the response is built afresh, with each arm's round trip in closed form, and differentiated
numerically. Only the waveform, the noise curves and the survey values are gwlib's. The errors must
equal those of `fisher_forecast`, with long arms and with short ones.

Light leaves the vertex along the unit vector u, and returns after 2 T. If the wave comes from the
direction n, and mu = n . u, the mean of its phase factor over that path is

    2 D = exp(-i pi f T (3 - mu)) sinc(f T (1 + mu)) + exp(-i pi f T (1 - mu)) sinc(f T (1 - mu)),

with sinc(x) = sin(pi x) / (pi x). D is multiplied by exp(2 pi i f T), a delay that calibration
removes. It is divided by its modulus 15 degrees from overhead, which a noise curve includes.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd

import gwlib
from gwlib.constants import SIDEREAL_DAY, SPEED_OF_LIGHT
from gwlib.detectors.sites import SITES, Site

ARM_LENGTHS = {"CE1": 4e4, "CE2": 4e4, "E1": 1e4, "E2": 1e4, "E3": 1e4}  # m
BINARY = {
    "mass_1": 1.6,
    "mass_2": 1.3,
    "lambda_1": 200,
    "lambda_2": 700,
    "luminosity_distance": 200,
}
STEPS = {"chirp_mass": 1e-10, "eta": 1e-8, "chi_1": 1e-6, "chi_2": 1e-6, "lambda_1": 0.05}
# The model depends on one combination of the two tides, so lambda_2 is fixed.
STEPS |= {"geocent_time": 1e-7, "luminosity_distance": 1e-2}
STEPS |= dict.fromkeys(["phi_0", "iota", "psi", "ra", "dec"], 1e-5)
F_LOW, F_HIGH, BIN_COUNT = 5.0, 2048.0, 3000  # in Hz; the first null of a 40 km arm is at 3747 Hz
CHECKED_COUNT = 10  # orientations for the independent response
NETWORKS = [["CE1"], ["ET"], ["ET", "CE1"], ["ET", "CE1", "CE2"], ["CE1", "CE2"]]
NETWORKS += [
    ["ET_Sardinia_L", "ET_MeuseRhine_L45"],
    ["CE1", "H1", "L1"],
    ["H1", "L1", "V1"],
    ["H1"],
]
CHIRP_MASSES = 1.2, 8, 30, 100


def compute_arm_transfer(delay: np.ndarray, cosine: np.ndarray) -> np.ndarray:
    """Return D, for f T = `delay` (cycles) and mu = `cosine`."""
    outgoing = np.exp(-1j * np.pi * delay * (3 - cosine)) * np.sinc(delay * (1 + cosine))
    returning = np.exp(-1j * np.pi * delay * (1 - cosine)) * np.sinc(delay * (1 - cosine))
    return (outgoing + returning) / 2


def compute_arms(site: Site) -> np.ndarray:
    """Return the unit vectors of the x and the y arm in Earth-fixed axes, shape (2, 3)."""
    latitude, longitude = site.latitude, site.longitude
    up = np.r_[np.cos(latitude) * np.r_[np.cos(longitude), np.sin(longitude)], np.sin(latitude)]
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    level = np.outer(np.sin(site.azimuths), east) + np.outer(
        np.cos(site.azimuths), np.cross(up, east)
    )
    return np.cos(site.tilts)[:, None] * level + np.outer(np.sin(site.tilts), up)


def compute_response(
    site: Site, length: float, point: dict, frequency: np.ndarray, time: np.ndarray
) -> np.ndarray:
    """Return the factor (1/Mpc) of h(f), with its delay, when each `frequency` is at `time` (s)."""
    longitude = point["ra"] - 2 * np.pi * (time + point["geocent_time"]) / SIDEREAL_DAY
    cos, sin, dec = np.cos(longitude), np.sin(longitude), point["dec"]
    direction = np.array([np.cos(dec) * cos, np.cos(dec) * sin, np.sin(dec) + 0 * cos])
    east = np.array([-sin, cos, 0 * cos])
    north = np.cross(direction, east, axis=0)
    x_axis = np.sin(point["psi"]) * north - np.cos(point["psi"]) * east
    y_axis = np.cos(point["psi"]) * north + np.sin(point["psi"]) * east
    arms, delay = compute_arms(site), frequency * length / SPEED_OF_LIGHT
    x, y, cos_iota = arms @ x_axis, arms @ y_axis, np.cos(point["iota"])
    stretch = (x**2 - y**2) * (1 + cos_iota**2) / 2 - 2j * x * y * cos_iota
    stretch *= compute_arm_transfer(delay, arms @ direction) * np.exp(2j * np.pi * delay)
    stretch /= np.abs(compute_arm_transfer(delay, np.sin(np.radians(15))))
    arrival = point["geocent_time"] - site.compute_position() @ direction
    phase = point["phi_0"] - 2 * np.pi * frequency * arrival
    return (stretch[0] - stretch[1]) / 2 * np.exp(1j * phase) / point["luminosity_distance"]


def compute_errors(network: gwlib.Network, source: gwlib.Source, length_factor: float) -> dict:
    """Return the SNR and Fisher errors on a turning Earth, with arms of this relative length."""
    model, edges = gwlib.phenom_d_tidal(), np.geomspace(F_LOW, F_HIGH, BIN_COUNT + 1)
    frequency = np.sqrt(edges[1:] * edges[:-1])
    scale = np.sqrt(4 * np.diff(edges) / network.compute_psd(frequency))
    scale *= frequency < model.compute_end_frequency(source)

    def compute_signal(point: dict) -> np.ndarray:
        time = model.compute_time(point, frequency)[0, 0]
        return scale * [
            compute_response(SITES[name], length_factor * ARM_LENGTHS[name], point, frequency, time)
            for name in network.sites
        ]

    point = {name: source[name] for name in (*STEPS, "lambda_2")}
    # The waveform's phase is too large for differences, so its derivatives are exact.
    amplitude, phase = (x[:, 0] for x in model.compute_amplitude_and_phase(point, frequency, 1))
    by_waveform = dict(
        zip(model.parameters, amplitude[1:] - 1j * amplitude[0] * phase[1:], strict=True)
    )
    signal, rows = compute_signal(point), []
    for name, step in STEPS.items():
        ends = [compute_signal(point | {name: point[name] + x}) for x in (step, -step)]
        row = amplitude[0] * (ends[0] - ends[1]) / (2 * step) + signal * by_waveform.get(name, 0)
        rows.append(row.ravel().view(float))
    norms = np.linalg.norm(rows, axis=1)
    root = np.linalg.inv(np.linalg.qr(np.transpose(rows) / norms, mode="r")) / norms[:, None]
    errors = dict(zip(STEPS, np.linalg.norm(root, axis=1), strict=True))
    sky = root[-2:] @ root[-2:].T * np.cos(source["dec"])
    errors["sky_area_90"] = 2 * np.pi * np.log(10) * np.degrees(1) ** 2 * np.linalg.det(sky) ** 0.5
    return errors | {"snr": np.linalg.norm(signal * amplitude[0])}


def compare_with_gwlib(network: gwlib.Network, source: gwlib.Source, errors: dict) -> float:
    """Return the largest relative difference of `errors` from gwlib's finite ones."""
    forecast = gwlib.fisher_forecast(gwlib.phenom_d_tidal(), network, source, list(STEPS))
    expected = {**forecast.sigma, "snr": forecast.snr, "sky_area_90": forecast.sky_area_90}
    return max(abs(errors[name] / expected[name] - 1) for name in errors if expected[name] < np.inf)


def measure_changes(sites: list[str], chirp_mass: float, angles: dict) -> dict:
    """Return how the errors with long arms differ from those with short ones, over `angles`."""
    model, fixed, bodies = gwlib.phenom_d(), None, {"chi_1": 0.3, "chi_2": -0.1}
    if chirp_mass < 2:
        model, fixed = gwlib.phenom_d_tidal(), ["lambda_2"]
        bodies = {"lambda_1": 200, "lambda_2": 700}
    sources = gwlib.Source(chirp_mass=chirp_mass, eta=0.24, snr=30, **bodies, **angles)
    tables = []
    for arms in ("long", "short"):
        forecast = gwlib.fisher_forecast(
            model, gwlib.Network(sites, arms=arms), sources, fixed=fixed
        )
        errors = {name: forecast.sigma[name] for name in forecast.parameters}
        tables.append(pd.DataFrame(errors | {"area": forecast.sky_area_90}))
    ratio = tables[0] / tables[1]
    change = (ratio - 1).abs().max(axis=1)  # the largest of each source
    return {
        "sites": " ".join(sites),
        "chirp_mass": chirp_mass,
        "median_chirp_mass_ratio": ratio.chirp_mass.median(),
        "median_area_ratio": ratio.area.median(),
        "median_change": change.median(),
        "change_90": change.quantile(0.9, "higher"),
        "max_change": change.max(),
    }


def main() -> None:
    """Print the differences from the independent response, and then the arms' effect."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=300, help="the number of orientations")
    uniform = np.random.default_rng(0).random((5, parser.parse_args().size))
    angles = {"iota": np.arccos(2 * uniform[0] - 1), "dec": np.arcsin(2 * uniform[1] - 1)}
    angles |= dict(zip(["ra", "psi", "phi_0"], 2 * np.pi * uniform[2:], strict=True))
    checked = gwlib.Source(**BINARY, **{name: x[:CHECKED_COUNT] for name, x in angles.items()})
    for sites, (length_factor, arms) in product(NETWORKS[:3], enumerate(["short", "long"])):
        network = gwlib.Network(sites, f_low=F_LOW, f_high=F_HIGH, earth="turning", arms=arms)
        difference = max(
            compare_with_gwlib(network, source, compute_errors(network, source, length_factor))
            for source in checked.each()
        )
        print(f"{sites}, {arms} arms: gwlib differs by up to {difference:.1e}")
    rows = [measure_changes(*case, angles) for case in product(NETWORKS, CHIRP_MASSES)]
    print(pd.DataFrame(rows).round(3).to_string())


if __name__ == "__main__":
    main()
