"""Fisher forecasts and posteriors for compact binaries, from waveforms defined in SymPy."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so a forecast starts quickly.
_load_attribute, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("gwlib")
    return _load_attribute(name)
