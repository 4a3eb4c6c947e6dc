"""The detectors' locations and arm directions. The survey values are LALSuite's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gwlib.checks import check_choice, check_range
from gwlib.constants import SPEED_OF_LIGHT, Floats

_WGS84_AXES = np.array([6378137.0, 6378137.0, 6356752.314])  # m
# Each field's largest absolute value, unit and shape.
_FIELD_LIMITS = {
    "latitude": (np.pi / 2, "rad", ()),
    "longitude": (2 * np.pi, "rad", ()),
    "elevation": (1e4, "m", ()),
    "azimuths": (2 * np.pi, "rad", (2,)),
    "tilts": (np.pi / 2, "rad", (2,)),
}
_ARM_LENGTH_RANGE = 100.0, 1e5  # m; the lower limit rejects a length in km


def _check_arm_length(length: Any, site_name: str) -> float:
    """Return `length` (m) as a float. Raise ValueError unless it is one number in its range."""
    name = f"the arm_length of {site_name}"
    if (value := check_range(name, length, *_ARM_LENGTH_RANGE, "m")).shape:
        raise ValueError(f"{name} must be one number, not {value}")
    return value.item()


class Site(NamedTuple):
    """An interferometer on the Earth.

    Attributes:
        latitude: Geodetic, in rad.
        longitude: East of Greenwich, in rad.
        elevation: Above the WGS-84 ellipsoid, in m.
        azimuths: Of the x and the y arm, clockwise from north, in rad.
        tilts: Of the arms above the horizontal, in rad.
        name: The site's name in a network.
        arm_length: In m. By default that of its noise curve, if that is a bundled one of ET or CE.

    Example:
        >>> sardinia = gwlib.Site(0.707, 0.164, 0, (1.571, 0), name="Sardinia")
        >>> gwlib.Network([sardinia, "CE1"], ["et_15km", "ce_40km"]).sites
        ('Sardinia', 'CE1')
    """

    latitude: float
    longitude: float
    elevation: float
    azimuths: tuple[float, float]
    tilts: tuple[float, float] = (0, 0)
    name: str = "X1"
    arm_length: float | None = None

    def check_geometry(self) -> None:
        """Raise ValueError if a field is out of range or misshapen, or the arms are parallel."""
        for field, (limit, unit, shape) in _FIELD_LIMITS.items():
            name = f"the {field} of {self.name}"
            value = check_range(name, getattr(self, field), -limit, limit, unit)
            if value.shape != shape:
                expected = "a pair of numbers" if shape else "one number"
                raise ValueError(f"{name} must be {expected}, not {value}")
        if self.arm_length is not None:
            _check_arm_length(self.arm_length, self.name)
        if np.abs(self.compute_tensor()).max() < 1e-6:
            raise ValueError(f"the arms of {self.name} are parallel: azimuths = {self.azimuths}")

    def _compute_local_axes(self) -> Floats:
        """Return the unit vectors east, north and up, as rows in Earth-fixed axes."""
        east = np.array([-np.sin(self.longitude), np.cos(self.longitude), 0])
        outward = np.array([np.cos(self.longitude), np.sin(self.longitude), 0])
        up = np.cos(self.latitude) * outward + [0, 0, np.sin(self.latitude)]
        return np.array([east, np.cross(up, east), up])

    def compute_position(self) -> Floats:
        """Return the vertex in Earth-fixed axes, in light seconds, shape (3,)."""
        up = self._compute_local_axes()[2]
        surface = _WGS84_AXES**2 * up / np.linalg.norm(_WGS84_AXES * up)
        return (surface + self.elevation * up) / SPEED_OF_LIGHT

    def compute_arms(self) -> Floats:
        """Return the unit vectors of the x and the y arm in Earth-fixed axes, shape (2, 3)."""
        horizontal = np.cos(self.tilts)
        east, north = horizontal * np.sin(self.azimuths), horizontal * np.cos(self.azimuths)
        return np.transpose([east, north, np.sin(self.tilts)]) @ self._compute_local_axes()

    def compute_tensor(self) -> Floats:
        """Return d = (x x - y y) / 2 for the arms' unit vectors, in Earth-fixed axes."""
        x, y = self.compute_arms()
        return (np.outer(x, x) - np.outer(y, y)) / 2


SITES = {
    "H1": Site(
        0.81079526383,
        -2.0840567692,
        142.55400085,
        (5.6548771858, 4.0840806961),
        (-0.00061950000236, 1.2499999684e-05),
    ),
    "L1": Site(
        0.53342313506,
        -1.5843093708,
        -6.5739998817,
        (4.4031777382, 2.8323814869),
        (-0.00031209998997, -0.00061069999356),
    ),
    "V1": Site(0.76151183984, 0.18333805213, 51.883998871, (0.33916285634, 5.0515518188), (0, 0)),
    "K1": Site(
        0.6355068497,
        2.396441015,
        414.18099976,
        (1.0541130304, -0.5166798234),
        (0.0031413999386, -0.0036269999109),
    ),
    "I1": Site(0.34231676739, 1.3444421506, 440, (5.8012013435, 4.2303905487), (0, 0)),
    # The Einstein Telescope's triangle, which LALSuite puts at Virgo.
    "E1": Site(0.76151183984, 0.18333805213, 51.883998871, (0.33916285634, 5.5751504898)),
    "E2": Site(
        0.7629930799,
        0.1840585887,
        59.73500061,
        (4.5284509659, 3.4812531471),
        (-0.00078362156637, -0.0015702445526),
    ),
    "E3": Site(
        0.76270463257,
        0.1819299673,
        59.72700119,
        (2.4325857162, 1.3853876591),
        (-0.0015685210237, -0.00078189809574),
    ),
    # Cosmic Explorers in Idaho and New Mexico, as gwbench 0.8.9 places them.
    "CE1": Site(0.764918, -1.969174, 0, (np.pi, np.pi / 2)),
    "CE2": Site(0.578751, -1.8584265, 0, (4 * np.pi / 3, 5 * np.pi / 6)),
}
OBSERVATORIES: dict[str, tuple[str, ...]] = {"ET": ("E1", "E2", "E3")}

# The latitude and longitude (degrees) of the Einstein Telescope's candidate sites. The first two
# are from gwfast 1.1.2, and the third from GWFish 1.0.0.
ET_CANDIDATES = {
    "ET_Sardinia": (40 + 31 / 60, 9 + 25 / 60),
    "ET_MeuseRhine": (50 + 43 / 60 + 23 / 3600, 5 + 55 / 60 + 14 / 3600),
    "ET_Saxony": (51.346692, 14.297119),
}
# The azimuths (degrees) of an L by the suffix of its name, as in gwfast's ETSL and ETMRL45d.
ET_L_AZIMUTHS = {"_L": (90, 0), "_L45": (45, -45)}
_TRIANGLE_SIDE = 1e4  # m
_TRIANGLE_AZIMUTHS = np.radians([120, 60])  # of the first interferometer, whose bisector is east


def _build_triangle(latitude: float, longitude: float) -> list[Site]:
    """Return the three interferometers of a closed triangle, the first at these angles (rad)."""
    side = _TRIANGLE_SIDE / _WGS84_AXES[0]  # rad; the flattening changes a side by under 0.3%
    north, east = side * np.cos(_TRIANGLE_AZIMUTHS), side * np.sin(_TRIANGLE_AZIMUTHS)
    offsets = [(0, 0), *zip(north, east / np.cos(latitude), strict=True)]
    vertices = [Site(latitude + y, longitude + x, 0, (0, 0)) for y, x in offsets]
    positions = np.array([vertex.compute_position() for vertex in vertices])
    interferometers = []
    for index, vertex in enumerate(vertices):
        arms = np.roll(positions, -index, axis=0)[1:] - positions[index]
        east, north, up = vertex._compute_local_axes() @ arms.T
        azimuths, tilts = np.arctan2(east, north), np.arctan2(up, np.hypot(east, north))
        interferometers.append(vertex._replace(azimuths=tuple(azimuths), tilts=tuple(tilts)))
    return interferometers


def _register_candidates() -> None:
    """Add the triangle and the two L's of each candidate site to SITES and OBSERVATORIES."""
    for name, degrees in ET_CANDIDATES.items():
        latitude, longitude = np.radians(degrees)
        OBSERVATORIES[name] = tuple(f"{name}_{number}" for number in (1, 2, 3))
        SITES.update(zip(OBSERVATORIES[name], _build_triangle(latitude, longitude), strict=True))
        for suffix, azimuths in ET_L_AZIMUTHS.items():
            SITES[name + suffix] = Site(latitude, longitude, 0, tuple(np.radians(azimuths)))


_register_candidates()
# The arms (m) of each built-in site, unless its noise curve is for another length.
_ARM_LENGTHS = {
    **dict.fromkeys(("H1", "L1", "I1"), 4e3),
    **dict.fromkeys(("V1", "K1"), 3e3),
    **dict.fromkeys(("CE1", "CE2"), 4e4),
    **{name: _TRIANGLE_SIDE for members in OBSERVATORIES.values() for name in members},
    **{name + suffix: 1.5e4 for name in ET_CANDIDATES for suffix in ET_L_AZIMUTHS},
}
_TRIANGLES = {name: members for members in OBSERVATORIES.values() for name in members}


def resize_site(site: Site, arm_length: float | None) -> Site:
    """Return a built-in `site` with this `arm_length` (m), or by default with its own.

    A triangle grows from its first vertex, so that it stays closed.
    """
    arm_length = arm_length or _ARM_LENGTHS[site.name]
    if site.name in _TRIANGLES and arm_length != _TRIANGLE_SIDE:
        first, scale = SITES[_TRIANGLES[site.name][0]], arm_length / _TRIANGLE_SIDE
        site = site._replace(
            latitude=first.latitude + scale * (site.latitude - first.latitude),
            longitude=first.longitude + scale * (site.longitude - first.longitude),
        )
    return site._replace(arm_length=arm_length)


def parse_site(fields: Mapping[str, Any]) -> Site:
    """Return the checked `Site` with these `fields`, whose numbers may be text.

    The `elevation` is 0 by default.
    """
    for field in fields:
        check_choice("a field of a site", field, Site._fields)
    if missing := [field for field in ("latitude", "longitude", "azimuths") if field not in fields]:
        raise ValueError(f"the site {dict(fields)} needs its {' and '.join(missing)}, in rad")
    site = Site(**{"elevation": 0, **fields})
    values: dict[str, Any] = {"name": str(site.name)}
    for field, (limit, unit, _) in _FIELD_LIMITS.items():
        value = check_range(
            f"the {field} of {site.name}", getattr(site, field), -limit, limit, unit
        )
        values[field] = tuple(value.tolist()) if value.shape else value.item()
    if site.arm_length is not None:
        values["arm_length"] = _check_arm_length(site.arm_length, site.name)
    site = Site(**values)
    site.check_geometry()
    return site


def get_interferometers(site: str | Site) -> list[Site]:
    """Return the checked interferometers that one entry of a network's `sites` stands for."""
    if isinstance(site, Site):
        site.check_geometry()
        return [site]
    check_choice("each of sites", site, [*SITES, *OBSERVATORIES])
    return [SITES[name]._replace(name=name) for name in OBSERVATORIES.get(site, [site])]
