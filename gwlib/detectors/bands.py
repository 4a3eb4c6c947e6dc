"""Resolve the arguments of `Network` into a noise curve and a frequency band for each site.

A *setting* is such an argument: one value for the network, or a list or mapping of values by site.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gwlib.checks import check_choice, check_condition, check_range
from gwlib.constants import Floats
from gwlib.detectors.named_curves import get_named_curve
from gwlib.detectors.noise import NoiseCurve
from gwlib.detectors.noise_file import read_noise_curve

MAX_BAND_FREQUENCY = 1e7  # Hz, above the end of the lightest binary's signal
_MAX_F_LOW = 1e4  # Hz
_F_LOW_TOLERANCE = 1e-6  # relative; a table that starts at 5.000000000000001 Hz allows f_low = 5

# The names of the interferometers that each entry of `sites` stands for: three for "ET".
type SiteGroups = Mapping[str, Sequence[str]]


class NoiseBand(NamedTuple):
    """A noise curve, used from `low` to `high` (Hz)."""

    curve: NoiseCurve
    low: float
    high: float

    def compute_psd(self, frequency: Floats) -> Floats:
        """Return the one-sided PSD (1/Hz) at `frequency` (Hz): ``inf`` outside the band."""
        clipped = np.clip(frequency, self.low, self.high)
        return np.where(clipped == frequency, self.curve.psd(clipped), np.inf)


def _split_setting(name: str, setting: Any, groups: SiteGroups) -> tuple[Any, dict[str, Any]]:
    """Return a setting's value for the whole network, or None; and its values by interferometer."""
    if not isinstance(setting, Mapping):
        if not isinstance(setting, list | tuple) and np.ndim(setting) == 0:
            return setting, {}
        if len(setting) != len(groups):
            raise ValueError(
                f"{name} must be one value, or one for each of {', '.join(groups)}, not "
                f"{len(setting)} values"
            )
        setting = dict(zip(groups, setting, strict=True))
    sites_by_key = {**groups, **{site: [site] for group in groups.values() for site in group}}
    site_values: dict[str, Any] = {}
    for key, value in setting.items():
        check_choice(f"a site in {name}", key, sites_by_key)
        # An entry for one interferometer of a triangle overrides the entry for the triangle.
        sites = [site for site in sites_by_key[key] if site == key or site not in setting]
        if not sites:
            raise ValueError(f"{name} for {key} is unused: each of its sites has its own entry")
        site_values |= dict.fromkeys(sites, value)
    return None, site_values


def _select_noise_settings(
    groups: SiteGroups, noise_settings: Mapping[str, Any]
) -> dict[str, tuple[str, Any]]:
    """Return the name and value of the setting that gives each interferometer its noise curve."""
    default = None
    overrides = {}
    for name, setting in noise_settings.items():
        network_value, site_values = _split_setting(name, setting, groups)
        if network_value is not None:
            if default:
                raise ValueError(f"give {default[0]} or {name} for the network, and not both")
            default = name, network_value
        for site, value in site_values.items():
            if site in overrides:
                raise ValueError(f"{site} has two noise curves; give it one")
            overrides[site] = name, value
    selected: dict[str, Any] = {
        site: overrides.get(site, default) for group in groups.values() for site in group
    }
    if missing := [site for site in selected if not selected[site]]:
        raise ValueError(f"no noise curve for {', '.join(missing)}: add one, or a noise_curve")
    return selected


def _load_curves(
    groups: SiteGroups, noise_settings: Mapping[str, Any], noise_column: Any
) -> dict[str, NoiseCurve]:
    """Return each interferometer's noise curve."""
    selected = _select_noise_settings(groups, noise_settings)
    file_sites = [site for site, (name, _) in selected.items() if name != "noise_curve"]
    network_column, columns = _split_setting("noise_column", noise_column, groups)
    columns = columns or dict.fromkeys(file_sites or selected, network_column)
    read_once = cache(read_noise_curve)  # sites often share a file
    curves: dict[str, NoiseCurve] = {}
    for site, (name, value) in selected.items():
        if site in file_sites:
            curves[site] = read_once(value, name == "asd_file", columns.get(site))
        elif columns.get(site) is not None:
            raise ValueError(f"noise_column needs a psd_file or asd_file, and {site} has none")
        else:
            curves[site] = value if isinstance(value, NoiseCurve) else get_named_curve(value, site)
    return curves


def _resolve_f_low(curves: Mapping[str, NoiseCurve], f_low: Any) -> dict[str, float]:
    """Return the low cut-offs (Hz) of sites that share `f_low`. None is below its site's table."""
    if f_low is None:
        return {site: curve.f_low for site, curve in curves.items()}
    lowest_curve = min(curves.values(), key=lambda curve: curve.frequency_range[0])
    minimum = lowest_curve.frequency_range[0] * (1 - _F_LOW_TOLERANCE)
    maximum = min(_MAX_F_LOW, *(curve.frequency_range[1] for curve in curves.values()))
    f_low = float(check_range("f_low", f_low, minimum, maximum, f"Hz for {lowest_curve.name}"))
    return {site: max(f_low, curve.frequency_range[0]) for site, curve in curves.items()}


def resolve_bands(
    groups: SiteGroups,
    noise_settings: Mapping[str, Any],
    f_low: Any,
    f_high: Any,
    noise_column: Any,
) -> list[NoiseBand]:
    """Return each interferometer's band, before any roll-off is excluded.

    `noise_settings` holds the noise_curve, psd_file and asd_file. The rest are as in `Network`.
    """
    curves = _load_curves(groups, noise_settings, noise_column)
    network_f_low, site_f_lows = _split_setting("f_low", f_low, groups)
    network_f_high, site_f_highs = _split_setting("f_high", f_high, groups)
    lows = _resolve_f_low(curves, network_f_low)
    for site, site_f_low in site_f_lows.items():
        lows |= _resolve_f_low({site: curves[site]}, site_f_low)
    bands = []
    for site, curve in curves.items():
        low, high = lows[site], min(curve.frequency_range[1], MAX_BAND_FREQUENCY)
        check_condition(low < high, "f_low", low, f"below {high:.6g} Hz, where {curve.name} ends")
        if (site_f_high := site_f_highs.get(site, network_f_high)) is not None:
            high = min(high, float(check_range("f_high", site_f_high, 0, np.inf, "Hz")))
            check_condition(low < high, "f_high", high, f"above the f_low of {site}, {low:.6g} Hz")
        bands.append(NoiseBand(curve, low, high))
    return bands


def resolve_duty_cycles(groups: SiteGroups, duty_cycle: Any) -> tuple[float, ...]:
    """Return each interferometer's duty cycle. One that a mapping omits is always observing."""
    network_value, site_values = _split_setting("duty_cycle", duty_cycle, groups)
    values = []
    for site in (site for group in groups.values() for site in group):
        value = site_values.get(site, network_value)
        value = check_range("duty_cycle", 1 if value is None else value, 0, 1)
        if value.shape:
            raise ValueError(f"the duty_cycle of {site} must be one number, not {value}")
        values.append(value.item())
    return tuple(values)


def exclude_rolloffs(band: NoiseBand) -> NoiseBand:
    """Return the part of `band` that lies in its curve's passband."""
    pass_low, pass_high = band.curve.passband
    low, high = max(band.low, pass_low), min(band.high, pass_high)
    if low >= high:
        raise ValueError(
            f"the band from f_low = {band.low:g} Hz to f_high = {band.high:g} Hz lies in a "
            f"filter's roll-off: {band.curve.name} is usable from {pass_low:g} to {pass_high:g} Hz"
        )
    return NoiseBand(band.curve, low, high)


def describe_rolloffs(
    sites: Sequence[str], requested_bands: Sequence[NoiseBand], bands: Sequence[NoiseBand]
) -> tuple[str, ...]:
    """Return a sentence for each edge that `exclude_rolloffs` moved, naming its sites."""
    sites_by_change = defaultdict(list)
    for site, requested, band in zip(sites, requested_bands, bands, strict=True):
        edges = ("starts", requested.low, band.low), ("ends", requested.high, band.high)
        for verb, old, new in edges:
            if new != old:
                sites_by_change[f"{verb} at {new:.5g} Hz, not {old:.5g} Hz"].append(site)
    return tuple(
        f"The band of {', '.join(names)} {change}: beyond that the noise curve falls as a "
        "filter's roll-off does, which is not sensitivity."
        for change, names in sites_by_change.items()
    )
