"""The labels that are no keyword, and when two labels are the same."""

import re
import unicodedata
from functools import lru_cache

from gru_kws.language import english

SILENCE, UNKNOWN = "_silence_", "_unknown_"
"""Labels 0 and 1 of every audio model. The words follow."""
_TOKEN = re.compile(r"\w+(?:'\w+)*")
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff])")  # Thai, Lao, kana, Han
_READ_ALOUD = re.compile(r"[\d&%+@=]")


def word_key(word: str) -> str:
    """What two spellings of one word share, whatever their case, accent encoding or spacing."""
    plain = unicodedata.normalize("NFKC", word).casefold().replace("\u2019", "'")
    return plain if plain in (SILENCE, UNKNOWN) else " ".join(plain.replace("_", " ").split())


@lru_cache(maxsize=1 << 14)
def spoken(text: str) -> str:
    """What two texts share if they are said alike: no punctuation, and numbers in English words."""
    pieces = [
        " ".join(english.words(piece)) if piece.isascii() and _READ_ALOUD.search(piece) else piece
        for piece in _UNSPACED.sub(r" \1 ", word_key(text)).split()
    ]
    return " ".join(_TOKEN.findall(" ".join(pieces))) or text


@lru_cache(maxsize=1 << 10)
def readings(phrase: str) -> tuple[str, ...]:
    """`spoken`, and the phrase's other readings in English: "call 911" is "call nine one one"."""
    others = english.readings(phrase) if phrase.isascii() and _READ_ALOUD.search(phrase) else ()
    return tuple(dict.fromkeys([spoken(phrase), *(" ".join(each) for each in others if each)]))


def nfc(name: str) -> str:
    """A file's name as it is typed, since macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)
