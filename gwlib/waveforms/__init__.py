"""The waveform models, each one SymPy definition, and the symbols to write a new one in."""

from gwlib.binaries.symbols import (
    ASYMMETRY,
    CHI_1,
    CHI_2,
    CHIRP_MASS,
    DISTANCE,
    ETA,
    LAMBDA_1,
    LAMBDA_2,
    REDSHIFT,
    TOTAL_MASS,
)
from gwlib.symbolic.steps import FREQUENCY, step
from gwlib.waveforms.imr_phenom_a import phenom_a
from gwlib.waveforms.imr_phenom_d import phenom_d
from gwlib.waveforms.inspiral import ISCO_FREQUENCY, taylorf2
from gwlib.waveforms.lal_adapter import LalWaveform, Model
from gwlib.waveforms.model import Piece, Waveform
from gwlib.waveforms.names import named_waveform
from gwlib.waveforms.newtonian import NEWTONIAN_AMPLITUDE, VELOCITY
from gwlib.waveforms.nr_tidal import phenom_d_tidal

__all__ = [
    "ASYMMETRY",
    "CHIRP_MASS",
    "CHI_1",
    "CHI_2",
    "DISTANCE",
    "ETA",
    "FREQUENCY",
    "ISCO_FREQUENCY",
    "LAMBDA_1",
    "LAMBDA_2",
    "NEWTONIAN_AMPLITUDE",
    "REDSHIFT",
    "TOTAL_MASS",
    "VELOCITY",
    "LalWaveform",
    "Model",
    "Piece",
    "Waveform",
    "named_waveform",
    "phenom_a",
    "phenom_d",
    "phenom_d_tidal",
    "step",
    "taylorf2",
]
