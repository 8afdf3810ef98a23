import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gru_kws.errors import KwsError
from gru_kws.language.pronunciation import PHONEMES, dictionary, pronunciations, words


def test_the_phonemes_are_those_of_the_dictionary():
    used = {sound for variants in dictionary().values() for said in variants for sound in said}
    assert tuple(sorted(used)) == PHONEMES
    assert len(PHONEMES) == 39


def test_variants_that_differ_only_in_stress_are_one():
    assert pronunciations("the") == (("DH", "AH"), ("DH", "IY"))
    assert pronunciations("two") == pronunciations("too")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("  Hey, Lamp!", "hey lamp"),
        ("lights_off wi-fi", "lights off wi fi"),
        ("\ufeffdon\u2019t 'stop'", "don't stop"),
        ("Caf\u00e9 cafe\u0301 Straße", "cafe cafe strasse"),
        ("0 13 40 99 101", "zero thirteen forty ninety nine one hundred one"),
        ("1,200 1,2", "one thousand two hundred one two"),
        ("2000000 007", "two million zero zero seven"),
        ("1st 22nd 30th 12th 4th", "first twenty second thirtieth twelfth fourth"),
        ("-3.5° zone-2 50%", "minus three point five degrees zone two fifty percent"),
        ("7:05 7:30 7:00", "seven oh five seven thirty seven o'clock"),
        ("R2D2 & mp3", "r two d two and mp three"),
        ("?!", ""),
    ],
)
def test_text_becomes_the_words_that_are_said(text, said):
    assert words(text) == said.split()


@pytest.mark.parametrize("text", ["привет", "hey 小爱", "مرحبا", "lamp ٣"])
def test_other_scripts_need_their_language(text):
    with pytest.raises(KwsError, match="--language"):
        words(text)


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("thermostat's", "TH ER M AH S T AE T S"),
        ("alexas", "AH L EH K S AH Z"),
        ("microwaving", "M AY K R AH W EY V IH NG"),
        ("toggled", "T AA G AH L D"),
        ("kitchenlamp", "K IH CH AH N L AE M P"),
        ("zorblax", "Z AO R B L AE K S"),
        ("unmute", "AH N M Y UW T"),
        ("pwm", "P IY D AH B AH L Y UW EH M"),
    ],
)
def test_words_that_the_dictionary_lacks(word, said):
    assert pronunciations(word) == (tuple(said.split()),)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(st.characters(max_codepoint=0x17F), max_size=20))
def test_whatever_is_accepted_can_be_said(text):
    try:
        found = words(text)
    except KwsError:
        return
    for word in found:
        assert all(said and set(said) <= set(PHONEMES) for said in pronunciations(word))


@pytest.mark.parametrize("word", ["", "two words", "Lamp", "z" * 65])
def test_what_is_no_word_is_refused(word):
    with pytest.raises(KwsError, match="not one word"):
        pronunciations(word)
