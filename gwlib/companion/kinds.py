"""Types for a notebook's parameters, each with the constraints that pydantic validates.

papermill's help reads only annotations made of names and square brackets, so each has a name.
A chapter's table of parameters describes the constraints, or shows a type's own `description`.
The functions that construct a type are named like types, as `typing.Optional` is.
"""

from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, FilePath, Tag

from gwlib.binaries.parameters import LIMITS
from gwlib.binaries.prior import DISTANCE_POWERS, SPIN_PRIORS
from gwlib.detectors.named_curves import NOISE_CURVE_NAMES
from gwlib.detectors.network import ARM_MODELS, EARTH_MODELS
from gwlib.waveforms.names import named_waveform


def number(low: float, high: float) -> Any:
    """Return the type of a float in the closed interval from `low` to `high`."""
    return Annotated[float, Field(ge=low, le=high)]


def whole_number(low: int, high: int) -> Any:
    """Return the type of an integer in the closed interval from `low` to `high`."""
    return Annotated[int, Field(ge=low, le=high)]


def distinct_list(item_type: Any) -> Any:
    """Return the type of a list of 1 to 100 distinct values of `item_type`."""

    def check_distinct(values: list[Any]) -> list[Any]:
        if len(set(values)) < len(values):
            raise ValueError("Input should have each value once")
        return values

    return Annotated[
        list[item_type], Field(min_length=1, max_length=100), AfterValidator(check_distinct)
    ]


def by_site(item_type: Any) -> Any:
    """Return the type of one value for the network, or of a list or mapping with one per site."""

    def classify_value(value: Any) -> str:
        text = str(value).lstrip()
        if text.startswith("{"):
            return "names"
        return "order" if text.startswith("[") or "," in text else "network"

    return Annotated[
        Annotated[item_type, Tag("network")]
        | Annotated[list[item_type], Tag("order")]
        | Annotated[dict[str, item_type], Tag("names")],
        Discriminator(classify_value),
    ]


def _expand_home(value: Any) -> Any:
    """Return a path with `~` expanded, which no shell does inside quotes or a parameter file."""
    return expanduser(value) if isinstance(value, str | Path) else value  # noqa: PTH111


def _check_waveform_name(name: str) -> str:
    """Return `name`, or raise the ValueError of `named_waveform`."""
    named_waveform(name)
    return name


Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1, le=100_000)]
Seed = Annotated[int, Field(ge=0)]
Workers = Annotated[int, Field(ge=1, le=1024)]
InputFile = Annotated[FilePath, BeforeValidator(_expand_home)]

Eta = Annotated[float, Field(gt=0, le=0.25)]
WaveformName = Annotated[
    str,
    AfterValidator(_check_waveform_name),
    Field(description="the name of any model on the Waveforms page"),
]
ReferenceFrequency = number(*LIMITS["reference_frequency"][:2])
PaperWaveform = Literal["taylorf2", "phenom_a"]  # the masses are their only parameters
PNOrder = Literal[2, 3.5]  # type: ignore[valid-type]
Amplitude = Literal["newtonian", "energy_flux"]
Cutoff = Literal["template", "fixed"]
NoiseCurveName = Literal[NOISE_CURVE_NAMES]  # type: ignore[valid-type]
CurveBySite = by_site(NoiseCurveName)
ColumnBySite = by_site(str)
FrequencyBySite = by_site(Positive)
DutyCycleBySite = by_site(number(0, 1))
Earth = Literal[EARTH_MODELS]  # type: ignore[valid-type]
Arms = Literal[ARM_MODELS]  # type: ignore[valid-type]
DistancePrior = Literal[tuple(DISTANCE_POWERS)]  # type: ignore[valid-type]
SpinPrior = Literal[tuple(SPIN_PRIORS)]  # type: ignore[valid-type]
FixedNames = distinct_list(str)
GaussianWidths = dict[str, Positive]
FlatRanges = dict[str, Annotated[list[float], Field(min_length=2, max_length=2)]]
MaxSpin = number(1e-4, 1)
Samples = whole_number(100, 100_000)
LoudSnr = number(15, 300)
Injections = whole_number(4, 100_000)
Realisations = whole_number(2, 100_000)
Binary = Annotated[list[float], Field(min_length=3, max_length=3)]  # chirp mass, eta, phi_0
# What headings mean: {t_merge: gps_time, Z: None}. On a command line, None arrives as text.
_NoneFromText = BeforeValidator(lambda value: None if value in ("None", "null", "~", "") else value)
ColumnMeanings = dict[str, Annotated[str | None, _NoneFromText]]
MassFrame = Literal["source", "detector"]
Noise = Literal["zero", "gaussian"]
_SITE_LIST = "a list of the sites on the Detectors page"
Sites = Annotated[list[str], Field(min_length=1, description=_SITE_LIST)]
# Names, or the fields of a `Site`, which `Network` validates.
CustomSites = Annotated[
    list[str | dict[str, Any]], Field(min_length=1, description=f"{_SITE_LIST}, or of your own")
]
Range = Annotated[list[Positive], Field(min_length=2, max_length=2)]
# One file for the network, or one for each site: {H1: hanford.txt, L1: livingston.txt}.
NoiseFile = Annotated[
    Annotated[InputFile, Tag("network")] | Annotated[dict[str, InputFile], Tag("sites")],
    Discriminator(lambda value: "sites" if str(value).lstrip().startswith("{") else "network"),
]
