"""The recipe: every choice that makes a model, and the budgets that it must keep."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import tomli_w
from pydantic import Field, ValidationError

from gru_kws.errors import KwsError
from gru_kws.fixed.settings import Section, SpotterSettings
from gru_kws.model import migrations
from gru_kws.model.training_settings import Texts, TrainingSettings

MAX_BYTES = 1 << 20
AnySection = TypeVar("AnySection", bound=Section)
Preset = dict[str, dict[str, Any]]
"""Other defaults for some settings, by section."""
_Short = Annotated[str, Field(max_length=60)]


class Budget(Section):
    """A budget of None is not checked. `cycles` are modelled Cortex-M4 cycles per frame."""

    clock_mhz: float = Field(default=40.0, gt=0)
    cycles: int = Field(default=400_000, gt=0)
    flash_kb: float | None = Field(default=None, gt=0)
    ram_kb: float | None = Field(default=None, gt=0)
    accuracy: float | None = Field(default=None, ge=0, le=1)
    agreement: float | None = Field(default=None, ge=0, le=1)
    hit_rate: float | None = Field(default=None, ge=0, le=1)
    wrong_rate: float = Field(default=0.05, gt=0, le=1)
    false_alarms_per_hour: float = Field(default=3.0, gt=0)
    in_sentence_per_hour: float | None = Field(default=None, gt=0)
    noise_alarms_per_hour: float = Field(default=60.0, gt=0)
    music_alarms_per_hour: float = Field(default=10.0, gt=0)
    everyday_alarms_per_hour: float | None = Field(default=None, gt=0)
    false_accept_rate: float = Field(default=0.03, gt=0, le=1)


class Recipe(TrainingSettings, SpotterSettings):
    """With no `words`, each folder of the training data is one. `credits` go into the card."""

    format: Literal[3] = 3
    credits: Texts = ()
    rivals: dict[_Short, Annotated[tuple[_Short, ...], Field(strict=False, min_length=1)]] = Field(
        default_factory=dict
    )
    """For a word or a run of words of the commands, what must not pass for it."""
    budget: Budget = Budget()

    __hash__ = SpotterSettings.__hash__

    def to_toml(self) -> str:
        unused = set() if self.decodes else {"pronunciations", "decoder"}
        unused |= set() if self.rivals else {"rivals"}
        return tomli_w.dumps(self.model_dump(exclude=unused, exclude_none=True))


def read_table(path: Path) -> dict[str, Any]:
    """A recipe file as it stands, in whichever format."""
    if path.stat().st_size > MAX_BYTES:
        raise KwsError(f"{path} is over 1 MB, so it is no recipe")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise KwsError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise KwsError(f"{path} is not valid TOML: {error}") from None


def read_recipe(path: Path) -> Recipe:
    """What an older format implies is a default like any other: it does not count as set."""
    table, source = read_table(path), str(path)
    recipe = parse_recipe(migrations.upgrade_recipe(table, source), source)
    table.pop("format", None)
    return _with_fields_set(recipe, migrations.upgrade_recipe(table, source))


def _with_fields_set(section: AnySection, stated: dict[str, Any]) -> AnySection:
    values = {
        name: _with_fields_set(value, stated.get(name, {})) if isinstance(value, Section) else value
        for name, value in section
    }
    return section.model_construct(set(stated), **values)


def parse_recipe(table: dict[str, Any], source: str) -> Recipe:
    """`table` has the current format."""
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        raise KwsError(f"{source}: {_explain(dict(error.errors()[0]))}") from None


def _explain(problem: dict[str, Any]) -> str:
    """Name a wrong key or value, and the nearest valid one."""
    key, value = ".".join(map(str, problem["loc"])), problem["input"]
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key!r}; the nearest valid one is {_nearest_key(key)!r}"
    if problem["type"] == "value_error":
        return f"[{key}] {problem['ctx']['error']}"
    expected = {
        "model_type": f"should be a section, [{key}]",
        "tuple_type": 'should be a list, such as ["on", "off"]',
        "bool_type": "should be true or false, without quotes",
    }.get(problem["type"], problem["msg"].removeprefix("Input "))
    if step := problem.get("ctx", {}).get("multiple_of"):
        expected += f", such as {max(round(value / step), 1) * step}"
    return f"{key} = {value!r:.60} {expected}"


def _nearest_key(key: str) -> str:
    keys = list(Recipe.model_fields)
    for name, section in Recipe():
        if isinstance(section, Section):
            keys += [f"{name}.{field}" for field in type(section).model_fields]

    def likeness(valid: str) -> float:
        # The last part counts most, so that a right key in a wrong section is recognized.
        whole = difflib.SequenceMatcher(None, key.lower(), valid).ratio()
        last = difflib.SequenceMatcher(None, key.lower().split(".")[-1], valid.split(".")[-1])
        return whole + 2 * last.ratio()

    return max(keys, key=likeness)
