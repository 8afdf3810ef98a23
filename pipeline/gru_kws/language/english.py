"""Text normalization: from English as it is typed to the words that are said."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import product

from unicode_rbnf import RbnfEngine

from gru_kws.errors import KwsError

Reading = tuple[str, ...]

MAX_READINGS = 64
NAME_ITS_LANGUAGE = "so its sound is not known: name its language, as in --language de"
_LONGEST_ABBREVIATION = 5
# The Latin letters and apostrophes that Unicode does not decompose.
_REPLACEMENTS = str.maketrans({
    "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "ß": "ss", "Æ": "Ae", "Œ": "Oe", "Ø": "O", "Ł": "L",
    "\u2018": "'", "\u2019": "'", "\u02bc": "'", "`": "'", "\u2212": "-", "\u2044": "/",
})  # fmt: skip
_SIGNS = {
    "&": ["and"], "%": ["percent"], "+": ["plus"], "@": ["at"], "=": ["equals"], "-": ["minus"],
    "#": ["pound", "hash"], "*": ["star"], "°": ["degrees"],
    "°c": ["degrees celsius", "degrees c", "degrees"],
    "°f": ["degrees fahrenheit", "degrees f", "degrees"],
}  # fmt: skip
_CURRENCIES = {"$": ("dollar", "cent", "cents"), "€": ("euro", "cent", "cents"),
               "£": ("pound", "penny", "pence")}  # fmt: skip
_UNITS = {
    "sec": "second", "min": "minute", "hr": "hour", "mm": "millimeter", "cm": "centimeter",
    "km": "kilometer", "ft": "foot", "mg": "milligram", "kg": "kilogram", "oz": "ounce",
    "lb": "pound", "ml": "milliliter", "tsp": "teaspoon", "tbsp": "tablespoon",
}  # fmt: skip
_SHORTENED = {"dr": ["doctor", "drive"], "st": ["street", "saint"], "vs": ["versus"],
              "vol": ["volume"], "ave": ["avenue"], "rd": ["road"]}  # fmt: skip
_PAST_THE_HOUR = {15: "quarter past", 30: "half past"}
_PUNCTUATION = ".,;:!?'\"()-_\u201c\u201d\u201e\u2010\u2013\u2014"
_WHOLE = r"\d{1,3}(?:,\d{3})+(?!\d)|\d+"
_TOKEN = re.compile(
    r"(?P<numero>(?:\bno\.|#) ?(?=\d))"
    r"|(?<=\d) ?(?P<half_day>[ap])\.?m\b"
    rf"|(?<=\d) ?(?P<unit>{'|'.join(_UNITS)})s?\b"
    rf"|(?P<shortened>{'|'.join(_SHORTENED)})\.(?!\w)"
    r"|(?P<word>[a-z]+(?:'[a-z]+)*)"
    r"|(?P<hour>\d\d?):(?P<minute>\d\d)(?!\d)"
    rf"|(?P<currency>[$€£]) ?(?P<amount>{_WHOLE})(?:\.(?P<cents>\d\d?)(?!\d))?"
    r"|(?P<decade>(?:[12]\d\d|[1-9])0)'?s\b"
    r"|(?P<minus>(?<!\S)-)?(?:"
    r"(?:(?P<mixed>\d{1,3}) +)?(?<![\d/])(?P<above>[1-9])/(?P<below>[2-9]|10|16)(?![\d/])"
    rf"|(?:(?P<whole>{_WHOLE})|(?<![\w.])(?=\.\d))"
    r"(?:\.(?P<decimals>\d+)|(?P<ordinal>st|nd|rd|th)\b)?)"
    r"|(?P<sign>°[cf]\b|[&%+@=°#*]|(?<!\S)-(?=\s*$))"
    r"|(?P<dash>(?<!\S)-(?!\S))",
    re.IGNORECASE,
)


def words(text: str) -> list[str]:
    """The usual reading of `text`: in lower case, without accents, signs or figures."""
    return [word for choice in choices(text) for word in choice[0]]


def readings(text: str, codes: bool = True) -> list[Reading]:
    """The ways to read `text` aloud, the usual one first, and at most MAX_READINGS."""
    return list(dict.fromkeys(said for _, said in best_joined(choices(text, codes), MAX_READINGS)))


def best_joined(parts: Sequence[Sequence[Reading]], most: int) -> list[tuple[int, Reading]]:
    """Ways to join one of each part's choices, with a rank: how far down their lists they are."""
    ranked: list[tuple[int, Reading]] = [(0, ())]
    for part in parts:
        joined = [
            (rank + place, start + each)
            for rank, start in ranked
            for place, each in enumerate(part)
        ]
        ranked = sorted(joined, key=lambda each: each[0])[:most]
    return ranked


def choices(text: str, codes: bool = True) -> list[list[Reading]]:
    """For each word, number or sign of `text`, its readings, the usual one first.

    Without `codes`, 911 is only an amount, and neither "nine one one" nor "nine eleven".
    """
    plain = _plain(text)
    spelled = abbreviations(plain)
    return [
        [tuple(each.split()) for each in dict.fromkeys(_said(token, spelled, codes))]
        for token in _TOKEN.finditer(plain)
    ]


def abbreviations(text: str) -> list[str]:
    """Short words in capitals, unless a long one shows that all of `text` is typed so."""
    found = re.findall(r"(?<![A-Za-z'])[A-Z]{2,}(?![A-Za-z'])", text)
    short = [word for word in found if len(word) <= _LONGEST_ABBREVIATION]
    return [] if text.isupper() and short != found else short


def dropped_signs(text: str) -> list[str]:
    """The signs of `text` that are neither read aloud nor punctuation."""
    rest = "".join(_TOKEN.sub("", _plain(text)).split())
    return [sign for sign in dict.fromkeys(rest) if sign not in _PUNCTUATION]


def _plain(text: str) -> str:
    apart = re.sub("(?=[¼-¾⅐-⅞])", " ", text.replace("\u00b4", "'").replace("№", "#"))
    plain = "".join(
        character
        for character in unicodedata.normalize("NFKD", apart).translate(_REPLACEMENTS)
        if unicodedata.category(character) not in ("Mn", "Cf")  # accents and invisible marks
    )
    if any(character.isalnum() and not character.isascii() for character in plain):
        raise KwsError(f"{text!r} is not in English letters, {NAME_ITS_LANGUAGE}")
    return plain


def _said(token: re.Match[str], spelled: Sequence[str], codes: bool) -> Sequence[str]:
    if word := token["word"]:
        return [word.lower(), " ".join(word.lower())] if word in spelled else [word.lower()]
    if token["numero"]:
        return ["number"]
    if token["half_day"]:
        return [f"{token['half_day'].lower()} m"]
    if token["unit"]:
        unit = _UNITS[token["unit"].lower()]
        forms = ["feet" if unit == "foot" else f"{unit}s", unit]
        after_one = re.search(r"(?<![\d.,])1$", token.string[: token.start()])
        return forms[1:] if after_one else forms
    if token["shortened"]:
        return _SHORTENED[token["shortened"].lower()]
    if token["sign"]:
        return _SIGNS[token["sign"].lower()]
    if token["dash"]:
        return ["", "minus"]
    if token["hour"]:
        half_day = re.match(r" ?[ap]\.?m\b", token.string[token.end() :], re.IGNORECASE)
        return _time(int(token["hour"]), int(token["minute"]), bool(half_day))
    if token["currency"]:
        return _money(token["amount"], token["cents"] or "0", *_CURRENCIES[token["currency"]])
    if token["decade"]:
        year = _in_pairs(token["decade"]) or _cardinal(int(token["decade"]))
        return [re.sub("y$", "ie", year) + "s"]
    return _joined(["minus", "negative"] if token["minus"] else [""], _unsigned(token, codes))


def _unsigned(token: re.Match[str], codes: bool) -> list[str]:
    if token["above"]:
        return _fraction(token["mixed"], int(token["above"]), int(token["below"]))
    whole, decimals = token["whole"] or "0", token["decimals"]
    if token["ordinal"] and len(whole) <= 12:
        return [_spelled_out(int(whole.replace(",", "")), "spellout-ordinal")]
    said = list(_whole(whole, codes))
    if not decimals:
        return said
    if whole == "0":
        said = ["zero", ""] if token["whole"] else ["", "zero"]
    halves = _fraction(whole if whole != "0" else None, 1, 2) if decimals == "5" else []
    return _joined(said, ["point"], _digit_by_digit(decimals)) + halves


def _whole(typed: str, codes: bool) -> Iterator[str]:
    digits = typed.replace(",", "")
    if len(digits) > 12 or (digits[0] == "0" and len(digits) > 1):
        yield from _digit_by_digit(digits)
        return
    number = int(digits)
    amounts = [_cardinal(number)]
    if number > 100 and (rest := number % 100):
        amounts.append(f"{_cardinal(number - rest)} and {_cardinal(rest)}")
    yield amounts[0]
    if codes and digits == typed and len(digits) > 2:
        yield from filter(None, [_in_pairs(digits)])
        if number % 100:
            yield from _digit_by_digit(digits)
    yield from amounts[1:]
    yield from (re.sub("^one(?= [htmb])", "a", amount) for amount in amounts)


def _in_pairs(digits: str) -> str:
    """As years and rooms are said: "nineteen oh five", "three fifty". Or nothing."""
    head, rest = divmod(int(digits), 100)
    if not 1 <= head <= 99 or (not rest and not head % 10):
        return ""
    return f"{_cardinal(head)} {_two_digits(rest) if rest else 'hundred'}"


def _two_digits(number: int) -> str:
    return "oh " * (number < 10) + _cardinal(number)


def _digit_by_digit(digits: str) -> list[str]:
    said = " ".join(_cardinal(int(digit)) for digit in digits)
    return [said, said.replace("zero", "oh")]


def _time(hour: int, minute: int, half_day: bool) -> list[str]:
    said = _cardinal(hour)
    if not minute:
        forms = [f"{said} o'clock", said]
        return forms[::-1] if half_day else forms + [f"{said} hundred"] * (hour > 12)
    forms = [f"{said} {_two_digits(minute)}"]
    if minute in _PAST_THE_HOUR and 1 <= hour <= 12:
        forms.append(f"{_PAST_THE_HOUR[minute]} {said}")
    if minute == 45 and 1 <= hour <= 12:
        forms.append(f"quarter to {_cardinal(hour % 12 + 1)}")
    return forms


def _fraction(whole: str | None, above: int, below: int) -> list[str]:
    names = {2: ["half"], 4: ["quarter", "fourth"]}.get(below)
    names = names or [_spelled_out(below, "spellout-ordinal")]
    if above >= below:
        return [f"{_cardinal(int(whole)) if whole else ''} {_cardinal(above)} {_cardinal(below)}"]
    if above > 1:
        parts = [f"{_cardinal(above)} {name}s" for name in names]
    else:
        counts = ["an" if below == 8 else "a", "one"]
        parts = _joined(counts if whole else counts[::-1], names)
    if whole:
        return _joined(list(_whole(whole, codes=False)), ["and"], parts)
    return parts + ["half", "half a"] * (below == 2)


def _money(amount: str, decimals: str, unit: str, cent: str, cents: str) -> list[str]:
    whole = list(_whole(amount, codes=False))
    units = _joined(whole, [unit if amount == "1" else f"{unit}s"])
    units += [f"a {unit}"] * (amount == "1")
    if not (small := int(decimals.ljust(2, "0"))):
        return units
    change = f"{_cardinal(small)} {cent if small == 1 else cents}"
    if amount == "0":
        return [change]
    return _joined(units, [f"and {change}", change]) + _joined(units + whole, [_two_digits(small)])


def _joined(*parts: Sequence[str]) -> list[str]:
    return [" ".join(each) for each in product(*parts)]


def _cardinal(number: int) -> str:
    return _spelled_out(number, "spellout-cardinal")


@lru_cache(maxsize=4096)
def _spelled_out(number: int, rules: str) -> str:
    return _engine().format_number(number, ruleset_names=[rules]).text.replace("-", " ")


@cache
def _engine() -> RbnfEngine:
    return RbnfEngine.for_language("en")
