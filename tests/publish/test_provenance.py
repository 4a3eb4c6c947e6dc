import subprocess

import pytest

from gwlib.publish.provenance import Provenance


def read_provenance(root, origin, repository_url=""):
    (root / "_config.yml").write_text(f'repository_url: "{repository_url}"')
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (
        ["init"],
        ["remote", "add", "origin", origin],
        ["commit", "--allow-empty", "-m."],
    ):
        subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)
    return Provenance.from_root(root)


@pytest.mark.parametrize(
    ("origin", "repository_url", "expected_url", "services"),
    [
        ("git@github.com:a/b.git", "", "https://github.com/a/b", ["Binder", "Colab"]),
        ("https://user:secret@github.com/a/b", "", "https://github.com/a/b", ["Binder", "Colab"]),
        (
            "git@github.com:a/b",
            "https://example.org/c/d.git",
            "https://example.org/c/d",
            ["Binder"],
        ),
        ("/a/local/clone", "", "", []),
    ],
)
def test_buttons_need_a_known_address(tmp_path, origin, repository_url, expected_url, services):
    provenance = read_provenance(tmp_path, origin, repository_url)
    links = provenance.format_links("first")
    assert provenance.repository_url == expected_url
    assert [service for service in ("Binder", "Colab") if service in links] == services
    assert (provenance.commit in links) == ("https://" in links) == bool(services)


@pytest.mark.parametrize("url", ["owner/name", "https://user:secret@example.org/a/b"])
def test_invalid_repository_url_is_refused(tmp_path, url):
    with pytest.raises(ValueError, match=r"repository_url in _config\.yml"):
        read_provenance(tmp_path, "/a/local/clone", url)
