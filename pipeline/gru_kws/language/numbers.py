"""The words of a number in a language other than English, by the rules of the Unicode CLDR."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import cache

from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import FormatOptions, RbnfError

from gru_kws.language.base import primary

_GENDER = "masculine|feminine|neuter|common|reale|alternate2|sinokorean|native|native-attributive"
_PLAIN = re.compile(f"spellout-(numbering|cardinal(-({_GENDER}))?)")
_INFLECTED = re.compile(f"spellout-cardinal-(n|r|({_GENDER})-(accusative|genitive))")
"""The cases that commands have: "für einen Tag", "на одну минуту", "до двадцати"."""
_LONGEST = 12


@cache
def _engine(code: str) -> RbnfEngine | None:
    known = {name.lower().replace("_", "-"): name for name in RbnfEngine.get_supported_languages()}
    for name in filter(None, map(known.get, (code, primary(code)))):
        with suppress(ValueError):  # it cannot parse the rules of a few languages
            return RbnfEngine.for_language(name)
    return None


def _spelled(engine: RbnfEngine, rules: str, number: int | Decimal) -> str:
    """A soft hyphen parts the words that are written as one, as in "einundzwanzig"."""
    options = FormatOptions.PRESERVE_SOFT_HYPENS
    text = engine.format_number(number, ruleset_names=[rules], options=options).text
    return " ".join(re.sub("[-\u00ad\u200b]", " ", text).split())


def _signed(engine: RbnfEngine, rules: str, digits: str) -> str:
    """The engine drops the decimals of a negative number, so its sign is put there by hand."""
    amount = digits.removeprefix("-")
    said = _spelled(engine, rules, Decimal(amount) if "." in amount else int(amount))
    if amount == digits:
        return said
    minus_two, two = (_spelled(engine, rules, number) for number in (-2, 2))
    return minus_two.replace(two, said) if two in minus_two and two != minus_two else ""


def spellings(digits: str, code: str, inflected: bool) -> list[str]:
    """Of "-12.5", in each gender, the usual one first. There are none where no rule is known."""
    if not (engine := _engine(code)) or len(digits) > _LONGEST:
        return []
    found = []
    for kind in (_PLAIN, _INFLECTED)[: 1 + inflected]:
        for rules in filter(kind.fullmatch, engine.rulesets):
            with suppress(RbnfError):
                found.append(_signed(engine, rules, digits))
    # The CLDR writes ERROR where a number has no such form.
    return [text for text in dict.fromkeys(found) if text and not re.search(r"\d|ERROR", text)]
