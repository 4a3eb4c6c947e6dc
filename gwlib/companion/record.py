"""What one run of a chapter produced: the file NAME.record.json, which the build collects."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from gwlib.companion.scorecard import Claim

RECORD_SUFFIX = ".record.json"


class Item(BaseModel):
    """A figure or table: its caption's first sentence, and the MyST that shows it on any page."""

    summary: str
    markup: str
    rule: str = ""  # the tolerance for the cells of a paper's table, and its reason


class Record(BaseModel):
    """The parameters that a chapter ran with, and what it published.

    The field names are the keys of a released file format.
    """

    model_config = ConfigDict(ser_json_inf_nan="constants")

    chapter: str
    parameters: dict[str, Any]
    changed: list[str]  # the parameters that differ from the book's
    inputs: list[Path] = []  # the files that the parameters name
    items: dict[str, Item] = {}
    claims: dict[str, Claim] = {}  # by "ITEM/KEY"
    withheld: list[str] = []  # conclusions that this run does not support
    undescribed: list[str] = []  # the columns of its CSV files with no description, as FILE/COLUMN
    values: dict[str, Any] = {}  # from `Chapter.keep`
    told: list[str] = []  # from `Chapter.tell`

    @classmethod
    def read_json(cls, directory: Path, chapter: str) -> Record:
        """Return the record of `chapter` in `directory`."""
        return cls.model_validate_json((directory / f"{chapter}{RECORD_SUFFIX}").read_bytes())

    def write_json(self, directory: Path) -> None:
        path = directory / f"{self.chapter}{RECORD_SUFFIX}"
        path.write_text(self.model_dump_json(indent=1), encoding="utf-8")
