"""A language other than English: how its text is read, and how the network hears its words."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from gru_kws.errors import KwsError
from gru_kws.language import english, espeak, numbers
from gru_kws.language.base import UNSPACED, Language, primary
from gru_kws.language.english import Reading
from gru_kws.language.ipa import Ear, nearest
from gru_kws.language.pronunciation import MAX_LETTERS

SIGNS = "%°&+"
"""Those that espeak-ng names in many languages."""
_MOST_VARIANTS = 4
_LENGTH_MARKS = "っッー"
_TOKEN = re.compile(
    r"(?P<number>(?:(?<![\w-])-)?(?:\d{1,3}(?:[.,]\d{3})+(?![\d.,]\d*\d)|\d+(?:[.,]\d+)?))"
    rf"|(?P<unspaced>(?![{_LENGTH_MARKS}・])[{UNSPACED}][ぁぃぅぇぉゃゅょァィゥェォャュョ{_LENGTH_MARKS}]*)"
    rf"|(?P<word>[^\W\d_{UNSPACED}]+(?:['-][^\W\d_{UNSPACED}]+)*'?)|(?P<sign>[{SIGNS}])"
)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,]\d{3})+")
_REPLACEMENTS = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc`\u00b4", "'") | {"\u2212": "-"})


def _tokens(text: str) -> Iterator[tuple[str, str]]:
    """The kind and the text of each. Python takes a vowel mark for no letter, so one stands in."""
    letters = "".join("a" if unicodedata.category(c)[0] == "M" else c for c in text)
    for found in _TOKEN.finditer(letters):
        yield str(found.lastgroup), text[found.start() : found.end()]


def _plain(text: str) -> str:
    if re.search("[¼-¾⅐-⅞]", text):
        raise KwsError(f"{text!r:.60} has a fraction: type its words")
    plain = unicodedata.normalize("NFKC", text.translate(_REPLACEMENTS))
    return "".join(each for each in plain if unicodedata.category(each) != "Cf")


def _scripts(text: str) -> set[str]:
    letters = (each for each in text if each.isalpha() and unicodedata.category(each) != "Lm")
    return {unicodedata.name(letter, "?").split()[0] for letter in letters}


class Foreign(Language):
    """Reading needs no espeak-ng, so that a model can be evaluated without it. Sounds do."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self._ear = Ear(self.facts.heard_as)
        self._sounds: dict[str, tuple[str, ...]] = {}
        self._number = lru_cache(maxsize=1 << 15)(self._read_number)

    def _split(self, word: str) -> Reading:
        """In lower case. An elided word, as in "l'eau", stands alone, as a list may follow it."""
        if primary(self.code) in ("tr", "az"):
            word = word.replace("I", "\u0131").replace("İ", "i")
        first, apostrophe, rest = word.lower().partition("'")
        if first + apostrophe in self.facts.said_as:
            return first + apostrophe, *(self._split(rest) if rest else ())
        return (word.lower().rstrip("'"),)

    def _read_number(self, typed: str, codes: bool) -> list[Reading]:
        """Where the CLDR has no words for it, the digits are one word, which espeak-ng reads."""
        digits = re.sub(r"\d", lambda digit: str(int(digit[0])), typed)
        digits = re.sub("[.,]", "" if _THOUSANDS.fullmatch(digits) else ".", digits)
        if re.fullmatch(r"0\d+", digits):
            return [tuple(word for digit in digits for word in self.words(digit))]
        spellings = numbers.spellings(digits, self.code, inflected=codes)
        said = ([w for _, token in _tokens(text) for w in self._split(token)] for text in spellings)
        return [*map(tuple, said)] or [(digits,)]

    @cached_property
    def _compound_numbers(self) -> dict[str, Reading]:
        """Typed out as "einundzwanzig", a number has the words that it has in a range."""
        readings = (each for number in range(101) for each in self._number(str(number), True))
        return {"".join(each): each for each in readings}

    def choices(self, text: str, codes: bool = True) -> list[list[Reading]]:
        plain, found = _plain(text), []
        spelled = english.abbreviations(plain)
        for kind, token in _tokens(plain):
            if kind == "number":
                found.append(self._number(token, codes))
            else:
                said = self._compound_numbers.get(token.lower().replace("-", ""))
                found.append([said or self._split(token)])
                found[-1] += [tuple(token.lower())] * (token in spelled)
        return found

    def dropped_signs(self, text: str) -> list[str]:
        signs = (each for each in _plain(text) if unicodedata.category(each)[0] == "S")
        return [sign for sign in dict.fromkeys(signs) if sign not in SIGNS]

    @cached_property
    def _own_scripts(self) -> set[str]:
        """That of its numbers, if they are known. Any language may borrow Latin letters."""
        own = set(self.facts.scripts) or _scripts("".join(self.words("7")))
        return own and own | {"LATIN"}

    def require_readable(self, text: str, overruled: Iterable[str] = ()) -> None:
        """espeak-ng would say the names of the letters of another script."""
        for word in (word for word in self.words(text) if word not in overruled):
            if len(word) > MAX_LETTERS:
                raise KwsError(f"{word!r:.80} is not one word of at most {MAX_LETTERS} letters")
            if word in SIGNS and not espeak.has_word_for(word, self.code):
                raise KwsError(f"{word!r} has no known word in {self.code!r}: type its word")
            known = word in self.facts.said_as or not self._own_scripts
            if not (known or _scripts(word) <= self._own_scripts):
                scripts = " or ".join(sorted(map(str.title, self._own_scripts))).replace(
                    "Cjk", "Han"
                )
                raise KwsError(
                    f"{word!r} cannot be read in the language {self.code!r}, which is typed in "
                    f"{scripts} letters: type it so, or check --language"
                )

    def pronunciations(self, words: Iterable[str]) -> dict[str, tuple[str, ...]]:
        wanted = list(words)
        new = [word for word in dict.fromkeys(wanted) if word not in self._sounds]
        if new:
            said = espeak.ipa([word.rstrip(_LENGTH_MARKS) for word in new], self.code)
            for word, ipa in zip(new, said, strict=True):
                ways = self.facts.said_as.get(word, ipa).split(",")
                variants = dict.fromkeys(each for way in ways for each in self._ear.variants(way))
                if not variants:
                    raise KwsError(f"espeak-ng cannot say {word!r}: give it with --pronounce")
                if re.search(r"\d\d", word):  # a range may have thousands of these long words
                    variants = dict.fromkeys(map(nearest, variants))
                self._sounds[word] = tuple(variants)[:_MOST_VARIANTS]
        return {word: self._sounds[word] for word in wanted}
