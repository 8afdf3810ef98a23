"""Templates as hassil parses them, with their rules and lists looked up and checked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import count, islice
from typing import NamedTuple

from hassil.expression import (
    Alternative,
    Expression,
    Group,
    ListReference,
    RuleReference,
    TextChunk,
)
from hassil.parse_expression import parse_sentence
from hassil.parser import ParseError
from hassil.sample import sample_expression
from hassil.util import check_excluded_context, check_required_context

from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import Value
from gru_kws.phrases.sentence_file import Block, Entry, Range, Scope

MAX_CHARACTERS = 5000
MAX_VALUES = 10_001
_INLINE_RANGE = re.compile(r"(-?\d{1,9}) *\.\. *(-?\d{1,9})(?:, *([1-9]\d{0,8}))?")

Values = tuple[tuple[str, Value], ...]
"""What is said, as typed, and the value that it gives."""


@dataclass
class Fill(Expression):
    """One of the `values` is said. It goes to the `slot`, if there is one."""

    slot: str | None
    values: Values


class Template(NamedTuple):
    """The `fixed` values are for the slots that a sentence leaves unsaid."""

    label: str
    text: str
    expression: Expression
    fills: tuple[Fill, ...] = ()
    fixed: tuple[tuple[str, Value], ...] = ()


class _Resolved(NamedTuple):
    expression: Expression
    fills: tuple[Fill, ...] = ()
    context: frozenset[str] = frozenset()
    """The keys that a list gives a value, whichever way the expression is said."""


def is_template(text: str) -> bool:
    return re.search(r"[(){}<>\[\]|]", text) is not None


def _parsed(text: str) -> Expression:
    if len(text) > MAX_CHARACTERS:
        raise KwsError(f"a template or a value takes at most {MAX_CHARACTERS:,} characters")
    names = (f"number_{place}" if place > 1 else "number" for place in count(1))
    named = re.sub(
        rf"\{{ *({_INLINE_RANGE.pattern}) *\}}", lambda found: f"{{{found[1]}:{next(names)}}}", text
    )
    try:
        return parse_sentence(" ".join(named.split())).expression
    except (ParseError, AssertionError):
        raise KwsError(
            f"the brackets of {text!r:.80} do not match, are empty, or mix | with ;"
        ) from None


def _numbers(name: str, numbers: Range) -> Values:
    parts = {None: 1, "halves": 2, "tenths": 10}[numbers.fractions]
    wholes = range(numbers.start, numbers.to + 1, numbers.step)
    if not wholes:
        raise KwsError(f"the range {{{name}}} must run from its lowest number to its highest")
    if (len(wholes) - 1) * parts >= MAX_VALUES:
        raise KwsError(f"the range {{{name}}} has more than {MAX_VALUES:,} numbers")

    def plain(number: Fraction) -> int | float:
        return int(number) if number.denominator == 1 else float(number)

    said = (whole + Fraction(part, parts) for whole in wholes for part in range(parts))
    factor = Fraction(str(numbers.multiplier))
    return tuple((str(plain(each)), plain(each * factor)) for each in said if each <= numbers.to)


class _Resolver:
    def __init__(self, shared: Scope, block: Block) -> None:
        self.block = block
        self.lists = shared.lists | block.lists
        self.rules = shared.expansion_rules | block.expansion_rules
        self.resolved_rules: dict[str, _Resolved | None] = {}
        self.resolved_lists: dict[str, tuple[Values, frozenset[str]] | None] = {}

    def resolve(self, expression: Expression) -> _Resolved:
        if isinstance(expression, RuleReference):
            return self._rule(expression.rule_name.strip())
        if isinstance(expression, ListReference):
            values, context = self._list(expression.list_name.strip())
            if not (slot := expression.slot_name.strip()):
                raise KwsError(f"{{{expression.list_name}:}} lacks the name of its slot")
            fill = Fill(None if expression.is_capture else slot, values)
            return _Resolved(fill, (fill,), context)
        if not isinstance(expression, Group):
            assert isinstance(expression, TextChunk)
            return _Resolved(TextChunk(expression.original_text))
        parts = [self.resolve(item) for item in expression.items]
        fills = tuple({id(fill): fill for part in parts for fill in part.fills}.values())
        group = type(expression)([part.expression for part in parts])
        if isinstance(expression, Alternative):
            return _Resolved(group, fills, frozenset.intersection(*(p.context for p in parts)))
        filled: set[str] = set()
        for part in parts:
            slots = {fill.slot for fill in part.fills if fill.slot}
            if twice := slots & filled:
                raise KwsError(
                    f"the slot {min(twice)!r} is filled twice: give each its own, as in "
                    "{list:first} and {list:second}"
                )
            filled |= slots
        return _Resolved(group, fills, frozenset().union(*(part.context for part in parts)))

    def _rule(self, name: str) -> _Resolved:
        if name not in self.rules:
            raise KwsError(f"the rule <{name}> is not under `expansion_rules:` in a sentence file")
        if name not in self.resolved_rules:
            self.resolved_rules[name] = None
            self.resolved_rules[name] = self.resolve(_parsed(self.rules[name]))
        if (resolved := self.resolved_rules[name]) is None:
            raise KwsError(f"the rule <{name}> refers to itself, so its sentences have no end")
        return resolved

    def _list(self, name: str) -> tuple[Values, frozenset[str]]:
        if name not in self.resolved_lists:
            self.resolved_lists[name] = None
            self.resolved_lists[name] = self._values(name)
        if (resolved := self.resolved_lists[name]) is None:
            raise KwsError(f"the list {{{name}}} refers to itself")
        return resolved

    def _values(self, name: str) -> tuple[Values, frozenset[str]]:
        if inline := _INLINE_RANGE.fullmatch(name):
            table = {"from": inline[1], "to": inline[2], "step": inline[3] or 1}
            return _numbers(name, Range.model_validate(table)), frozenset()
        if name not in self.lists:
            raise KwsError(f"the list {{{name}}} is not under `lists:` in a sentence file")
        if (found := self.lists[name]).wildcard:
            raise KwsError(
                f"the list {{{name}}} is a wildcard, and a device hears only listed words: "
                "give it `values:`"
            )
        if found.range and not found.values:
            return _numbers(name, found.range), frozenset()
        keys = frozenset(key for entry in found.values for key in entry.context)
        required = {key: each for key, each in self.block.requires_context.items() if key in keys}
        allowed = [
            entry
            for entry in found.values
            if check_required_context(required, entry.context)
            and check_excluded_context(self.block.excludes_context, entry.context)
        ]
        forms = (form for entry in allowed for form in self._forms(name, entry))
        if not (values := tuple(islice(forms, MAX_VALUES + 1))):
            raise KwsError(f"the list {{{name}}} has no values{' in this context' * bool(keys)}")
        if len(values) > MAX_VALUES:
            raise KwsError(f"the list {{{name}}} can be said in more than {MAX_VALUES:,} ways")
        return values, keys

    def _forms(self, name: str, entry: Entry) -> Iterator[tuple[str, Value]]:
        forms: Iterable[str] = [entry.said]
        if is_template(entry.said) or len(entry.said) > MAX_CHARACTERS:
            said = self.resolve(_parsed(entry.said))
            if said.fills:
                raise KwsError(f"a value of the list {{{name}}} holds a list: use a <rule>")
            forms = sample_expression(said.expression)
        for text in (" ".join(each.split()) for each in forms):
            yield text, text if entry.out is None else entry.out


def of_block(label: str, block: Block, shared: Scope) -> Iterator[Template]:
    resolver = _Resolver(shared, block)
    for text in block.sentences:
        try:
            expression, fills, context = resolver.resolve(_parsed(text))
            for key, wanted in block.requires_context.items():
                if key not in context or (isinstance(wanted, dict) and wanted.get("slot")):
                    raise KwsError(
                        f"`requires_context` asks for {key!r}, which a device does not know: "
                        "remove it, and check that in the application"
                    )
        except RecursionError:
            raise KwsError(f"{text!r:.80} is nested too deeply") from None
        except KwsError as error:
            raise KwsError(f"in {text!r:.80}, {error}") from None
        yield Template(label, text, expression, fills, tuple(block.slots.items()))


def texts(expression: Expression) -> Iterator[str]:
    """The pieces of text in a template and in its lists."""
    if isinstance(expression, TextChunk):
        yield expression.text
    elif isinstance(expression, Fill):
        yield from (text for text, _ in expression.values)
    elif isinstance(expression, Group):
        yield from (text for item in expression.items for text in texts(item))


def of_phrase(text: str) -> Template:
    return Template(text, text, TextChunk(text))
