"""The style of every figure."""

from collections.abc import Sequence

import matplotlib.style
from cycler import cycler
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter

from gwlib.io.plot_style import BLUE, COLOURS, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION, WIDTH

__all__ = [
    "BLUE",
    "COLOURS",
    "GREEN",
    "GREY",
    "ORANGE",
    "PURPLE",
    "SKY",
    "VERMILION",
    "WIDTH",
    "apply_style",
    "plain_ticks",
]


def plain_ticks(axis: Axis, steps: Sequence[float] = (1, 2, 5)) -> None:
    """Label a logarithmic axis with plain numbers, at these `steps` in each decade."""
    axis.set_major_locator(LogLocator(subs=steps, numticks=99))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def apply_style() -> None:
    """Set Matplotlib's defaults. The fonts ship with Matplotlib, so figures are reproducible."""
    matplotlib.style.use(
        {
            "figure.figsize": (WIDTH, 4.0),
            "figure.constrained_layout.use": True,
            "figure.dpi": 110,
            "savefig.dpi": 200,
            "savefig.facecolor": "white",
            "font.family": "STIXGeneral",
            "mathtext.fontset": "stix",
            "font.size": 12,
            "axes.titlesize": 12,
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.formatter.use_mathtext": True,
            "axes.formatter.limits": (-3, 5),
            "lines.linewidth": 1.6,
            "lines.markersize": 4.5,
            "errorbar.capsize": 2,
            "legend.frameon": False,
            "legend.fontsize": 11,
            "xtick.direction": "in",
            "ytick.direction": "in",
            "xtick.top": True,
            "ytick.right": True,
            "image.cmap": "viridis",
            "pdf.fonttype": 42,
        }
    )
