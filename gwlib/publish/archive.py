"""The project's source as a ZIP archive, which the site offers for download."""

import io
import stat
import zipfile
from pathlib import Path

import gwlib
from gwlib.companion.sources import encode_notebook, read_notebook
from gwlib.studies.fingerprint import PACKAGE_DIRECTORY

ARCHIVE_NAME = "gwlib-source.zip"
# The project's own files, one a line. It tells them from a user's where there is no git repository.
MANIFEST_NAME = "MANIFEST.txt"


def build_source_archive(root: Path) -> bytes:
    """Return an archive of the files that the manifest in `root` lists, and that still exist."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in (root / MANIFEST_NAME).read_text(encoding="utf-8").splitlines():
            # In an installed gwlib, `root` lies inside the package, and holds all the other files.
            path = (PACKAGE_DIRECTORY.parent if name.startswith("gwlib/") else root) / name
            if path.suffix == ".ipynb" and path.with_suffix(".py").is_file():
                # JupyterLab saves a user's outputs in the paired file.
                content = encode_notebook(read_notebook(path.with_suffix(".py")))
            elif path.is_file():
                content = path.read_bytes()
            else:
                continue
            entry = zipfile.ZipInfo(f"gwlib-{gwlib.__version__}/{name}")  # with a constant date
            mode = 0o755 if content.startswith(b"#!") else 0o644
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
