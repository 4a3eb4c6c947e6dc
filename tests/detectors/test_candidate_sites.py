"""The Einstein Telescope's candidate sites, and sites given by their fields."""

import numpy as np
import pytest

from gwlib import Network, Site
from gwlib.companion import kinds
from gwlib.companion.parameters import ParameterDeclaration
from gwlib.constants import SPEED_OF_LIGHT
from gwlib.detectors.sites import ET_CANDIDATES

FIELDS = {"name": "Sos", "latitude": 0.707, "longitude": 0.164, "azimuths": [1.571, 0]}


@pytest.mark.parametrize("name", ET_CANDIDATES)
def test_a_triangle_is_closed_and_has_ten_kilometre_arms(name):
    network = Network(name)
    sides = np.linalg.norm(network.positions - np.roll(network.positions, 1, axis=0), axis=1)
    assert sides * SPEED_OF_LIGHT == pytest.approx([1e4] * 3, rel=3e-3)
    assert np.abs(network.tensors.sum(axis=0)).max() < 1e-12  # the null stream
    assert [curve.name for curve in network.curves] == ["et_10km"] * 3


@pytest.mark.parametrize(("name", "degrees"), ET_CANDIDATES.items())
def test_overhead_patterns_follow_the_arms(name, degrees):
    network = Network([f"{name}_L", f"{name}_L45", name])
    latitude, longitude = np.radians(degrees)
    (plus,), (cross,), _ = network.antenna({"ra": longitude, "dec": latitude, "psi": 0, "gmst": 0})
    assert [*plus[:2], *cross[:2]] == pytest.approx([1, 0, 0, -1], abs=1e-12)
    assert np.hypot(plus, cross)[2:] == pytest.approx([np.sin(np.pi / 3)] * 3, rel=3e-3)
    assert [curve.name for curve in network.curves[:2]] == ["et_15km"] * 2


def test_sardinia_is_1166_km_from_meuse_rhine():
    first, second = Network(["ET_Sardinia_L", "ET_MeuseRhine_L45"]).positions
    # The tolerance is the difference between a sphere and the ellipsoid.
    assert np.linalg.norm(first - second) * SPEED_OF_LIGHT == pytest.approx(1166e3, rel=3e-3)


@pytest.mark.parametrize(
    "value",
    [
        ["CE1", FIELDS],
        "[CE1, {name: Sos, latitude: 0.707, longitude: 0.164, azimuths: [1.571, 0]}]",
        "CE1,{name: Sos, latitude: 0.707, longitude: 0.164, azimuths: [1.571, 0]}",
    ],
)
def test_a_parameter_can_hold_a_custom_site(value):
    sites = ParameterDeclaration("sites", "CustomSites", "", "").convert_value(value, vars(kinds))
    expected = Network(["CE1", Site(0.707, 0.164, 0, (1.571, 0), name="Sos")], "et_15km")
    assert Network(sites, "et_15km") == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (FIELDS | {"latitude": 40.5}, "the latitude of Sos must be between .* rad"),
        (FIELDS | {"lattitude": 0.7}, "Did you mean 'latitude'"),
        (FIELDS | {"azimuths": 1}, "a pair of numbers"),
        (FIELDS | {"longitude": "east"}, "must be a number"),
        ({"latitude": 0.7}, "needs its longitude and azimuths"),
    ],
)
def test_invalid_fields_are_named(fields, message):
    with pytest.raises(ValueError, match=message):
        Network([fields], "et_15km")
