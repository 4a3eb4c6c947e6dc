"""Where a build's sources came from: the commit, and the repository's URL if it is known."""

import json
import re
import subprocess
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import quote

import yaml

COLAB_BRANCH = "colab"  # the publishing workflow pushes the site's directory of this name there
_GITHUB = "https://github.com/"
# No user name or token, which the site would publish, and nothing that needs escaping in a link.
_REPOSITORY_URL = re.compile(r"https://[\w.-]+(:\d+)?(/[\w.~-]+)+", re.ASCII)


@dataclass(frozen=True)
class Provenance:
    """The commit, and the repository's web address. Each is empty if it is unknown."""

    commit: str
    is_dirty: bool
    repository_url: str

    @classmethod
    def from_root(cls, root: Path) -> Provenance:
        """Query git if `root` is a checkout, or else the metadata that pip wrote for gwlib.

        `repository_url` in `_config.yml` takes precedence over their origin on GitHub.
        """
        if (root / ".git").exists():
            commit = _run_git(root, "rev-parse", "HEAD")
            origin = _run_git(root, "remote", "get-url", "origin")
            is_dirty = bool(_run_git(root, "status", "--porcelain"))
        else:
            install_metadata = json.loads(
                distribution("gwlib").read_text("direct_url.json") or "{}"
            )
            commit = install_metadata.get("vcs_info", {}).get("commit_id", "")
            origin = install_metadata.get("url", "")
            is_dirty = False
        config = yaml.safe_load((root / "_config.yml").read_bytes())
        url = str(config.get("repository_url") or "").removesuffix("/").removesuffix(".git")
        if url and not _REPOSITORY_URL.fullmatch(url):
            raise ValueError(
                "repository_url in _config.yml must be empty, or of the form "
                "https://HOST/OWNER/NAME with no credentials"
            )
        match = re.search(r"[@/]github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", origin)
        return cls(commit, is_dirty, url or (_GITHUB + match[1] if match else ""))

    @property
    def github_repository(self) -> str:
        """The repository as "owner/name", or empty unless it is on GitHub."""
        is_on_github = self.repository_url.startswith(_GITHUB)
        return self.repository_url.removeprefix(_GITHUB) if is_on_github else ""

    @property
    def requirement(self) -> str:
        """What pip needs to install this commit from the repository."""
        return f"git+{self.repository_url}" + (f"@{self.commit}" if self.commit else "")

    def format_links(self, chapter: str) -> str:
        """Return links to a chapter's notebook, and to the services that can open it."""
        notebook, revision = f"notebooks/{chapter}.ipynb", self.commit or "HEAD"
        links = [f'<a href="{notebook}" download>Download the notebook</a>']
        buttons = {}
        if repository := self.github_repository:
            links.append(f"[Source]({self.repository_url}/blob/{revision}/notebooks/{chapter}.py)")
            buttons = {
                "Binder": f"https://mybinder.org/v2/gh/{repository}/{revision}?labpath={notebook}",
                "Colab": f"https://colab.research.google.com/github/{repository}"
                f"/blob/{COLAB_BRANCH}/{chapter}.ipynb",
            }
        elif self.repository_url:  # Colab opens notebooks from no other host
            repository = quote(self.repository_url, safe="")
            buttons = {
                "Binder": f"https://mybinder.org/v2/git/{repository}/{revision}?labpath={notebook}"
            }
        links += [
            f'<a class="launch-button" href="{url}">Run on {service}</a>'
            for service, url in buttons.items()
        ]
        return " · ".join(links)

    def __str__(self) -> str:
        if not self.commit:
            return "not recorded (gwlib was not installed from git)"
        return f"`{self.commit}`" + (", with uncommitted changes" if self.is_dirty else "")


def _run_git(root: Path, *arguments: str) -> str:
    """Return git's output, or an empty string if git fails or is not installed."""
    try:
        process = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
    except FileNotFoundError:
        return ""
    return process.stdout.strip() if process.returncode == 0 else ""
