"""Markdown and Matplotlib labels of the source parameters: `SYMBOLS`, and `WITH_UNITS`."""

from gwlib.io.plot_style import SYMBOLS, WITH_UNITS

__all__ = ["MASS_AXIS", "SYMBOLS", "WITH_UNITS"]

MASS_AXIS = f"Total mass {WITH_UNITS['total_mass']}"
