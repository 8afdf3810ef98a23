"""From espeak-ng's IPA to the English phonemes that the network hears in those sounds."""

import re
import unicodedata
from collections.abc import Mapping

_TABLE = """
    i IY/IH; ɪ IH; e EY/IH; ɛ ε EH/IH; æ AE; a AA/AH; ɑ AA/AE; ɒ AA; ɐ ʌ AH; ə ɘ AH/IH; ɜ AH/ER;
    ɚ ɝ ər ER; o OW/AO; ɔ AO/OW; u UW/UH; ʊ UH/OW; y ʉ UW/IY; ʏ UH/IH; ø ɵ ER/UH; œ ɞ ɶ UH/AH;
    ɨ ᵻ IH; ɯ UH/UW; ɤ AH/UH; i. ER/IH; i̪ IH/AH;
    ai aɪ aɨ ɑɪ æɪ AY; au aʊ ɑu ɑʊ AW/AA; ei eɪ ɛɪ ɜɪ EY; ou oʊ əʊ OW; oi oɪ ɔɪ ɔø ɔʏ OY/AY;
    ã ɑ̃ AA/AO, AA/AO N; ɐ̃ AH, AH N; ɛ̃ œ̃ AE/AH, AE/AH N; ɔ̃ õ OW/AO, OW/AO N;
    p P/B; b ɓ B/V; t ʈ T/D; d ɖ ɗ D/DH; k q K/G; ɡ g ɢ G/K; c K/CH; ɟ JH/G;
    ph pʰ P; th tʰ T; kh kʰ K; tʃ tɕ ts. tɕh ts.h tʂ ʧ CH; dʒ dʑ dʐ ʤ JH/ZH;
    ts tsh ʦ T S, S; pf P F, F;
    f ɸ F/V; v ʋ V/W; β B/V; θ TH/S; ð DH/D; s S; z Z/S; ʃ ʂ ɕ s. ɬ ç SH/S; ʒ ʑ r̝ ZH/JH; ʐ ZH/R;
    x χ X HH/K; ɣ G/HH; ʝ Y; h ɦ ħ HH;
    m ɱ M; n ɳ N; ɲ N Y, N; ŋ ɴ NG; l ɫ ɭ L; ʎ L Y, Y; w ʍ ɥ ɰ W; j Y;
    r ɾ ɽ R/D; ɹ ɻ R; ʁ ʀ R/HH; ʁ$ R/HH, 0
"""
"""After the symbols comes what they are heard as. `A/B` is either phoneme, the nearest first.
After a comma stands a second way to hear them, in which `0` is no sound. A symbol with a `$` counts
only where no vowel follows. One that is not here, such as a mark of tone or length, is not heard.

The pairs follow what the shipped networks give for real German and Arabic, which is often not the
nearest phoneme by its features: they tell a voiced sound from a voiceless one badly, for instance.
"""
_MOST_CHOICES = 7
"""In one word, since each doubles the sounds that must be told from those of other words."""
_VOWELS = "iɪeɛεæaɑɒɐʌəɘɜɚɝoɔuʊyʉʏøɵœɞɶɨᵻɯɤ"
_THIRD_TONE = re.compile(r"(?<=[^_\s\u02c8\u02cc])ɜ")
"""espeak-ng writes the digit 3 of a tone as the vowel that it stands for elsewhere."""
_MARKS = re.compile(r"[\u02c8\u02cc\u02d0\d\u0361-]")


def _parsed(table: str) -> dict[str, list[list[str]]]:
    found: dict[str, list[list[str]]] = {}
    for entry in filter(str.strip, unicodedata.normalize("NFD", table).split(";")):
        symbols, heard = re.split(r"(?<=\S) +(?=(?!X )[A-Z0])", entry.strip(), maxsplit=1)
        ways = [way.replace("0", "").split() for way in heard.split(",")]
        found |= dict.fromkeys(symbols.split(), ways)
    return found


class Ear:
    """Hears one language. Its `own` entries, written like the table's, come before those."""

    def __init__(self, own: str = "") -> None:
        self._table: Mapping[str, list[list[str]]] = _parsed(_TABLE) | _parsed(own)
        longest = sorted(self._table, key=len, reverse=True)
        self._symbol = re.compile("|".join(re.escape(each.rstrip("$")) for each in longest))

    def variants(self, ipa: str) -> list[str]:
        """As a recipe writes them: with each sound's first way, and with each one's last."""
        plain = unicodedata.normalize("NFD", _MARKS.sub("", _THIRD_TONE.sub("", ipa)))
        words = [self._sounds(word) for word in plain.split()]
        ways = ([[p for each in word for p in each[at]] for word in words] for at in (0, -1))
        found = map(_written, ways)
        return [each for each in dict.fromkeys(found) if each]

    def _sounds(self, word: str) -> list[list[list[str]]]:
        found = []
        for match in self._symbol.finditer(word):
            vowel_follows = re.match(f"[_ʲ]*[{_VOWELS}]", word[match.end() :])
            last = None if vowel_follows else self._table.get(f"{match[0]}$")
            found.append(last or self._table.get(match[0], [[]]))
        return found


def _written(words: list[list[str]]) -> str:
    """A doubled sound is heard once."""
    choices, written = 0, []
    for word in filter(None, words):
        kept = []
        for each in (each for at, each in enumerate(word) if not at or each != word[at - 1]):
            choices += "/" in each
            kept.append(each if choices <= _MOST_CHOICES else nearest(each))
        written.append(" ".join(kept))
    return " | ".join(written)


def nearest(pronunciation: str) -> str:
    """With only the first phoneme of each choice."""
    return re.sub("/[A-Z]+", "", pronunciation)
