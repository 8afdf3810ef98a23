import pytest

from gru_kws.errors import KwsError
from gru_kws.phrases import lexicon


@pytest.mark.parametrize(
    ("text", "usual"),
    [
        ("lights on", "L AY T S | AA/AO N"),
        ("set a timer", "S EH T | ~ AH/EY | T AY M ER"),
        ("plan a", "P L AE N | AH/EY"),
        ("AUX", "AA/AO K S"),
    ],
)
def test_words_are_apart_and_weak_ones_are_marked(text, usual):
    assert lexicon.pronunciations(text)[0] == usual


def test_each_reading_has_a_pronunciation():
    found = lexicon.pronunciations("call 911")
    assert "K AO L | N AY N | W AH N | W AH N" in found
    assert any(said.startswith("K AO L | N AY N | IH/IY L EH V") for said in found)
    assert len(lexicon.pronunciations("101 202")) == lexicon.MAX_VARIANTS


def test_a_word_can_be_overruled_or_kept_strong():
    said = lexicon.pronunciations("the café", (), {"Café": ("K AE F",)})
    assert said == ("DH AH/IY | K AE F",)


@pytest.mark.parametrize(
    ("text", "message"), [("?!", "no word"), ("Küche", "not English"), ("lamp " * 17, "too long")]
)
def test_what_cannot_be_said_is_refused(text, message):
    with pytest.raises(KwsError, match=message):
        lexicon.pronunciations(text)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("hey zorblax", "lacks 'zorblax'"),
        ("lights on, lights off", "One phrase, to be said as a whole: 'lights on, lights off'"),
        ("up/down", "Not read aloud: '/'"),
        ("call IT", "letter by letter: 'IT'"),
    ],
)
def test_surprises_get_a_note(text, note):
    (only,) = lexicon.notes(["stop", text])
    assert note in only


def test_plain_text_gets_no_note():
    assert lexicon.notes(["Stop!", "1,000 steps", "hey zorblax"], {"Zorblax": ("Z AO R",)}) == []
