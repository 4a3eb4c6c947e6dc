"""Install gwlib, and run the cells below with it.

Colab's Python is older than gwlib needs. So this cell installs the right one in a virtual
environment, starts a second kernel there, and forwards each later cell to that kernel.
"""

import os
import queue
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display
from jupyter_client.manager import KernelManager

STARTUP_TIMEOUT_SECONDS = 120
# The host's IPython configuration may name modules that the second kernel lacks.
KERNEL_PROGRAM = (
    "from IPython.core.application import SYSTEM_CONFIG_DIRS; SYSTEM_CONFIG_DIRS.clear(); "
    "from ipykernel.kernelapp import launch_new_instance; launch_new_instance()"
)


def get_clean_environment() -> dict[str, str]:
    """Return the environment variables, without those that select the host's own packages."""
    prefixes = ("PYTHONPATH", "UV_")
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def install_gwlib(requirement: str, python_version: str) -> Path:
    """Install the pip `requirement` in a virtual environment, and return the path of its Python."""
    directory = Path.home() / ".cache" / "gwlib" / "colab"
    python, uv = directory / "bin" / "python", [sys.executable, "-m", "uv"]
    print(f"Installing Python {python_version} and gwlib.")
    for command in (
        [sys.executable, "-m", "pip", "install", "uv"],
        [*uv, "venv", "--allow-existing", "--python", python_version, str(directory)],
        [*uv, "pip", "install", "--python", str(python), requirement],
    ):
        process = subprocess.run(
            command, env=get_clean_environment(), capture_output=True, text=True
        )
        if process.returncode:
            raise RuntimeError(
                f"Could not install {requirement} under Python {python_version}. Use the chapter's "
                f"Binder button, or install gwlib on your own computer.\n{process.stderr}"
            )
    return python


class CellError(Exception):
    """A forwarded cell failed. IPython shows its traceback, which is the only argument."""

    def _render_traceback_(self) -> list[str]:
        return self.args[0]


class CellForwarder:
    """An IPython input transformer that runs each cell in a kernel of the interpreter `python`."""

    def __init__(self, python: Path) -> None:
        directory = tempfile.mkdtemp(
            prefix="gwlib-"
        )  # for the kernel's sockets and IPython profile
        environment = get_clean_environment()
        environment["PATH"] = f"{python.parent}{os.pathsep}{environment['PATH']}"
        environment["IPYTHONDIR"] = directory
        self.manager = KernelManager(transport="ipc", ip=f"{directory}/kernel")
        arguments = ["-c", KERNEL_PROGRAM, "-f", "{connection_file}"]
        kernel_spec: Any = self.manager.kernel_spec
        kernel_spec.argv = [str(python), *arguments]
        self.manager.start_kernel(env=environment)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(STARTUP_TIMEOUT_SECONDS)

    def __call__(self, lines: list[str]) -> list[str]:
        code = "".join(lines)
        if "class CellForwarder" in code:  # this cell, run again
            return lines
        return [f"cell_forwarder.run_cell({code!r})\n"]

    def run_cell(self, code: str) -> None:
        """Run `code` in the second kernel and show its outputs, or raise CellError."""
        request_id = self.client.execute(code, allow_stdin=False, stop_on_error=False)
        while self.manager.is_alive():
            try:
                message = self.client.get_iopub_msg(timeout=1)
            except queue.Empty:
                continue
            except KeyboardInterrupt:
                self.manager.interrupt_kernel()
                continue
            if message["parent_header"].get("msg_id") != request_id:
                continue
            content = message["content"]
            match message["msg_type"]:
                case "stream":
                    getattr(sys, content["name"]).write(content["text"])
                case "display_data" | "execute_result":
                    display(content["data"], metadata=content["metadata"], raw=True)
                case "error":
                    raise CellError(content["traceback"])
                case "status" if content["execution_state"] == "idle":
                    return
        raise CellError(["gwlib's kernel died, perhaps out of memory. Run the first cell again."])


def forward_cells(python: Path) -> None:
    """Run every later cell in a new kernel of the interpreter `python`."""
    shell: Any = get_ipython()
    if previous_forwarder := shell.user_ns.pop("cell_forwarder", None):
        shell.input_transformers_cleanup.remove(previous_forwarder)
        previous_forwarder.manager.shutdown_kernel(now=True)
    forwarder = CellForwarder(python)
    shell.user_ns["cell_forwarder"] = forwarder
    shell.input_transformers_cleanup.append(forwarder)
    print("gwlib is ready. Run the cells below.")
