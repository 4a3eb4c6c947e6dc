"""The colours, width and labels of figures. The palette is Okabe and Ito's."""

from gwlib.binaries.parameters import DESCRIPTIONS, SOLAR_MASSES

BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#666666"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY)

WIDTH = 7.0  # inches: a journal's full width, and the book's

# For Markdown and Matplotlib alike.
SYMBOLS = {name: f"${description.label}$" for name, description in DESCRIPTIONS.items()}
_UNITS = {
    name: description.unit.replace(SOLAR_MASSES, r"$M_\odot$")
    for name, description in DESCRIPTIONS.items()
}
WITH_UNITS = {
    name: f"{SYMBOLS[name]} ({unit})" if unit else SYMBOLS[name] for name, unit in _UNITS.items()
}
SYMBOLS["sky_area_90"] = r"$\Omega_{90}$"
WITH_UNITS["sky_area_90"] = r"$\Omega_{90}$ (deg$^2$)"
