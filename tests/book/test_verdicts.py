"""The book's claims and conclusions do not drift from what is expected of them."""

from pathlib import Path

import pandas as pd
import pytest

from gwlib.companion.record import Record
from gwlib.companion.sources import find_chapter_sources

pytestmark = pytest.mark.xdist_group("book")
parametrize_chapters = pytest.mark.parametrize("name", find_chapter_sources())

EXPECTED = pd.read_csv(Path(__file__).with_name("expected_verdicts.csv"))


def get_expected_verdicts(name):
    rows = EXPECTED[EXPECTED.chapter == name]
    return dict(zip(rows.key, rows.verdict, strict=True))


@pytest.fixture
def full_book(request):
    if not request.config.getoption("--book"):
        pytest.skip("quick sizes are too small to judge; pass a full build as --book")
    return request.getfixturevalue("book")


def test_each_expected_verdict_belongs_to_a_chapter_and_is_given_once():
    assert set(EXPECTED.chapter) <= set(find_chapter_sources())
    assert not EXPECTED.duplicated(["chapter", "key"]).any()


@pytest.mark.slow
@parametrize_chapters
def test_no_claim_appears_or_vanishes(name, book):
    assert set(Record.read_json(book / "results", name).claims) == set(get_expected_verdicts(name))


@pytest.mark.slow
@parametrize_chapters
def test_every_column_of_every_file_is_described(name, book):
    assert Record.read_json(book / "results", name).undescribed == []


@pytest.mark.slow
@parametrize_chapters
def test_verdicts_are_as_expected(name, full_book):
    claims = Record.read_json(full_book / "results", name).claims
    assert {key: claim.verdict for key, claim in claims.items()} == get_expected_verdicts(name)


@pytest.mark.slow
@parametrize_chapters
def test_the_published_run_supports_every_conclusion(name, full_book):
    assert Record.read_json(full_book / "results", name).withheld == []
