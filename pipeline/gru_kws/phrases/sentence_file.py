"""Home Assistant's sentence files: their YAML, and the fields that they may have."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, ValidationError

from gru_kws.errors import KwsError

MAX_BYTES = 1 << 20


def _text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


def _scalar(value: object) -> object:
    if not isinstance(value, str | int | float):
        raise ValueError("must be one text, number, true or false")
    return value


def _entry(value: object) -> object:
    if isinstance(value, int | float):
        return {"in": value, "out": value}
    return {"in": value} if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_text)]
Scalar = Annotated[bool | int | FiniteFloat | str, BeforeValidator(_scalar)]


class _Table(BaseModel):
    """Fields of type Any mean nothing to a device, and are let be."""

    model_config = ConfigDict(extra="forbid")


class Entry(_Table):
    said: Text = Field(alias="in")
    out: Scalar | None = None
    context: dict[str, Any] = {}
    metadata: Any = None


class Range(_Table):
    start: int = Field(alias="from")
    to: int
    step: int = Field(default=1, gt=0)
    fractions: Literal["halves", "tenths"] | None = None
    multiplier: FiniteFloat = 1
    type: Any = None
    digits: Any = None
    words: Any = None
    words_language: Any = None


class SlotList(_Table):
    values: list[Annotated[Entry, BeforeValidator(_entry)]] = []
    range: Range | None = None
    wildcard: bool = False


class Scope(_Table):
    lists: dict[Text, SlotList] = {}
    expansion_rules: dict[Text, Text] = {}
    settings: Any = None


class Block(Scope):
    sentences: list[Text] = Field(min_length=1)
    slots: dict[Text, Scalar] = {}
    requires_context: dict[str, Any] = {}
    excludes_context: dict[str, Any] = {}
    response: Any = None
    metadata: Any = None
    required_keywords: Any = None
    inferred_domain: Any = None
    name_domains: Any = None


class Intent(_Table):
    data: list[Block] = Field(min_length=1)


class SentenceFile(Scope):
    language: str | None = None
    intents: dict[Text, Intent] = Field(min_length=1)
    skip_words: list[Text] | None = None
    responses: Any = None


class _Loader(yaml.SafeLoader):
    """Leaves on, off, yes, no, 007 and 7:30 as they are typed, and refuses a repeated key."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} comes twice", key.start_mark)
            seen.add(key.value)
        mapping = super().construct_mapping(node, deep)
        return {key: value for key, value in mapping.items() if value is not None}


for _tag, _pattern in {
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]{0,17})",
    "float": r"[-+]?[0-9]{0,18}\.[0-9]+",
    "null": "~|null|",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def load(path: Path) -> SentenceFile:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise KwsError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise KwsError(f"{path} is larger than the {MAX_BYTES >> 20} MB that sentences may take")
    try:
        table = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise KwsError(
            f"{path}, line {line}: {error.problem}. Indent with spaces, and put each sentence in "
            "straight quotes"
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise KwsError(f"{path} is not YAML text: save it as UTF-8") from None
    if not isinstance(table, dict):
        raise KwsError(f"{path} has no `intents:`, so it is not a file of sentences")
    try:
        return SentenceFile.model_validate(table)
    except ValidationError as error:
        raise KwsError(f"{path}: {_explained(error)}") from None


def _explained(error: ValidationError) -> str:
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
    problem = {
        "extra_forbidden": "is not a field of a sentence file",
        "missing": "is missing",
        "too_short": "is empty",
        "string_type": "must be text: put it in quotes",
        "list_type": "must be a list, with a dash before each item",
        "model_type": "must be a table of `name: value`",
        "dict_type": "must be a table of `name: value`",
    }.get(first["type"], re.sub("^(Value error, |Input )", "", first["msg"]))
    return f"{' '.join(place.split()):.200} {problem}"
