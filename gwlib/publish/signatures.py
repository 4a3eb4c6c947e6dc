"""A Sphinx extension that writes the defaults in the library's signatures as Python expressions."""

import dataclasses
import re
from typing import Any


def setup(app: Any) -> dict[str, bool]:
    """Register the extension. Sphinx calls this."""
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-signature", _format_defaults)
    return {"parallel_read_safe": True}


def _format_defaults(
    app: Any, kind: str, name: str, documented: Any, options: Any, signature: str, returns: str
) -> tuple[str, str] | None:
    """Replace `<function NAME>` with the name, and a field's `<factory>` with its value."""
    if not signature:
        return None
    for field in dataclasses.fields(documented) if dataclasses.is_dataclass(documented) else ():
        if field.default_factory is not dataclasses.MISSING:
            default = f"{field.name}={field.default_factory()!r}"
            signature = signature.replace(f"{field.name}=<factory>", default)
    return re.sub(r"<function (\w+)>", r"\1", signature), returns
