import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gru_kws.language import english


def said(text, **options):
    return [" ".join(reading) for reading in english.readings(text, **options)]


@pytest.mark.parametrize(
    ("text", "usual", "others"),
    [
        ("call 911", "call nine hundred eleven", "call nine one one, call nine eleven"),
        ("room 101", "room one hundred one", "room one oh one, room a hundred and one"),
        ("1610", "one thousand six hundred ten", "sixteen ten, one six one oh"),
        ("101.1", "one hundred one point one", "one oh one point one"),
        ("1999", "one thousand nine hundred ninety nine", "nineteen ninety nine"),
        ("2024", "two thousand twenty four", "twenty twenty four, two thousand and twenty four"),
        ("1905", "one thousand nine hundred five", "nineteen oh five"),
        ("1500", "one thousand five hundred", "fifteen hundred"),
        ("150", "one hundred fifty", "a hundred and fifty, one fifty"),
        ("007", "zero zero seven", "oh oh seven"),
        ("80s", "eighties", ""),
        ("the '90's", "the nineties", ""),
        ("1980s", "nineteen eighties", ""),
        ("2000s", "two thousands", ""),
        ("7:00 AM", "seven a m", "seven o'clock a m"),
        ("7p.m.", "seven p m", ""),
        ("6:30", "six thirty", "half past six"),
        ("12:45", "twelve forty five", "quarter to one"),
        ("19:00", "nineteen o'clock", "nineteen hundred"),
        ("1/2", "one half", "a half, half"),
        ("3/4", "three quarters", "three fourths"),
        ("2/3", "two thirds", ""),
        ("1½ cups", "one and a half cups", ""),
        ("2 1/4", "two and a quarter", ""),
        ("24/7", "twenty four seven", ""),
        (".5", "point five", "zero point five, a half"),
        ("20.5", "twenty point five", "twenty and a half"),
        ("-4", "minus four", "negative four"),
        ("No. 5", "number five", ""),
        ("no 5", "no five", ""),
        ("#1", "number one", ""),
        ("$5", "five dollars", ""),
        ("$1", "one dollar", "a dollar"),
        ("£2.50", "two pounds and fifty pence", "two fifty, two pounds fifty"),
        ("€0.01", "one cent", ""),
        ("volume -", "volume minus", ""),
        ("volume +", "volume plus", ""),
        ("lights - hall", "lights hall", ""),
        ("20°C", "twenty degrees celsius", "twenty degrees"),
        ("5 min", "five minutes", "five minute"),
        ("1kg", "one kilogram", ""),
        ("min", "min", ""),
        ("Dr. Who", "doctor who", ""),
        ("AUX", "aux", "a u x"),
        ("CO2", "co two", "c o two"),
        ("call IT", "call it", "call i t"),
        ("UPS", "ups", "u p s"),
        ("charge the EV", "charge the ev", "charge the e v"),
        ("SOS", "sos", "s o s"),
    ],
)
def test_text_has_its_usual_readings(text, usual, others):
    assert said(text)[0] == usual == " ".join(english.words(text))
    assert set(filter(None, others.split(", "))) <= set(said(text))


def test_what_has_one_reading_gets_no_other():
    assert said("15") == ["fifteen"]
    assert said("KITCHEN FAN ON") == ["kitchen fan on"]
    assert "one twenty" not in said("120", codes=False) + said("1,020")


def test_signs_that_are_not_read_are_named():
    assert english.dropped_signs("A/C on ~ 50%, please! 🙂") == ["/", "~", "🙂"]


def test_the_readings_of_many_numbers_are_limited():
    assert 1 < len(said("101 " * 40)) <= english.MAX_READINGS


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"0129 .,:/-$#°½'sA", "th", "pm", "kg", "9" * 13]), max_size=9))
def test_any_mix_of_figures_and_signs_becomes_plain_words(pieces):
    for reading in english.readings("".join(pieces)):
        assert all(word.replace("'", "").isalpha() and word.islower() for word in reading)
