"""Slots and loaded phrase tables, as a C application sees them under sanitizers."""

import struct
import zlib
from collections import namedtuple
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gru_kws.codegen.vocabulary import phrase_table
from logits import phonemes, scripted_program, spikes
from models import phrase_model, typed_model

pytestmark = pytest.mark.slow

HOME = Path(__file__).with_name("home.yaml")
LOADED, DAMAGED, FOR_ANOTHER_MODEL, TOO_LARGE, MISALIGNED = range(5)
UNKNOWN, WAKE, ON, OFF, SET_HEAT, DIM, SEEK, LABEL_COUNT = range(1, 9)
Heard = namedtuple("Heard", "text own_text label slots degrees room")


def model(*say, wake=None, files=(), **sections):
    return typed_model(*say, wake=wake, files=files, decoder={"prominence_cost": 0.0}, **sections)


def own():
    return model("lights on", "lights off", wake="hey lamp", files=[HOME])


def script(*parts):
    """Of texts, and of pauses in seconds."""
    said = [phonemes(p) + " ." * 15 if isinstance(p, str) else ". " * int(25 * p) for p in parts]
    return spikes(" ".join(said), words=2)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Gives what kws_load_phrases returned for each table, and the events after the last."""
    program = scripted_program(own(), tmp_path_factory.mktemp("library"), "load_phrases.c")

    def run(*tables, said=("hey lamp", "lights on"), offset=0, switched=0, hops_of_each=0):
        logits = script(*said)
        hops = [hops_of_each] * (len(tables) - 1) + [2 * len(logits)]
        given = b"".join(
            struct.pack("<3Ii", len(table), offset, count, switched) + table
            for table, count in zip(tables, hops, strict=True)
        )
        parts = program(given, logits).decode(errors="replace").split("result ")[1:]
        rows = [] if hops_of_each else [line.split("\t") for line in parts[-1].splitlines()[1:]]
        events = [Heard(a, b, int(c), d, int(e), int(f)) for a, b, c, d, e, f in rows]
        return [int(part[0]) for part in parts], events

    return run


@pytest.fixture
def heard(load):
    def run(*said, of=None, **options):
        results, events = load(phrase_table(of) if of else b"", said=said, **options)
        assert results == [LOADED]
        return events

    return run


def texts(events):
    return [event.text for event in events]


@pytest.mark.parametrize("loaded", [False, True])
@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("heating twenty one degrees", (SET_HEAT, "degrees=210e-1;", 210, 0)),
        ("heating nineteen point five degrees", (SET_HEAT, "degrees=195e-1;", 195, 0)),
        ("heating minus four degrees", (SET_HEAT, "degrees=-40e-1;", -40, 0)),
        ("heating zero degrees", (SET_HEAT, "degrees=0e-1;", 0, 0)),
        ("go back seven", (SEEK, "back=-7e-2;", 999, 0)),
        ("dim the kitchen lamp", (DIM, "room=kitchen;", 999, 1)),
        ("dim the living room lamp", (DIM, "room=living room;", 999, 2)),
        ("dim the cellar lamp", (DIM, 'room=*/ "Küche" ??/ %s\\;', 999, 0)),
        ("dim lamp", (DIM, "", 999, 0)),
        ("please lights off", (OFF, "", 999, 0)),
    ],
)
def test_an_event_has_its_slots(heard, said, expected, loaded):
    assert [event[2:] for event in heard("hey lamp", said, of=loaded and own())][1:] == [expected]


def test_speech_that_gives_no_command_is_an_event_if_the_application_asks(heard):
    talk = "what a wonderful morning"
    said = talk, 2, "hey lamp", 0.7, talk, 0.7, "lights on", 9, talk, 2
    assert [event.label for event in heard(*said)] == [WAKE, ON]
    assert [event.label for event in heard(*said, switched=UNKNOWN)] == [WAKE, UNKNOWN, ON]
    out_of_range = heard("hey lamp", "heating ninety degrees", 2, switched=UNKNOWN)
    assert texts(out_of_range) == ["hey lamp", "_unknown_"]


def test_a_phrase_that_is_switched_off_gives_no_other(heard):
    said = "hey lamp", "lights on", "lights off"
    assert texts(heard(*said, switched=-ON)) == ["hey lamp", "lights off"]


def test_a_constant_names_the_same_phrase_in_a_table_of_another_order(heard):
    events = heard("lights on", "lights off", of=model("brighter", "lights off", "lights on"))
    assert [event[:3] for event in events] == [
        ("lights on", "lights on", ON),
        ("lights off", "lights off", OFF),
    ]


def test_new_phrases_get_new_labels_that_are_inside_the_librarys_texts(heard):
    say = [f"channel {number}" for number in range(21, 37)]
    events = heard(say[0], say[-1], of=model(*say))
    assert [event[:3] for event in events] == [
        (say[0], "_loaded_", LABEL_COUNT),
        (say[-1], "_loaded_", LABEL_COUNT + 15),
    ]


def test_the_constants_of_slots_keep_their_meaning_or_match_nothing(heard, tmp_path):
    (other := tmp_path / "other.yaml").write_text(
        "intents: {Open: {data: [{sentences: ['open {room} {1..9:degrees}']}]}}\n"
        "lists: {room: {values: [garage, living room, kitchen]}}"
    )
    events = heard("open kitchen five", "open garage two", of=model(files=[other]))
    # The library's degrees are tenths, and these are not.
    assert [(e.slots, e.degrees, e.room) for e in events] == [
        ("room=kitchen;degrees=5e-0;", 999, 1),
        ("room=garage;degrees=2e-0;", 999, 0),
    ]


def test_a_table_brings_its_wake_phrase_and_its_window(heard):
    longer = model("lights on", wake="hey chef", detector={"wake_window_ms": 20_000})
    assert texts(heard("hey lamp", 17, "lights on")) == ["hey lamp"]
    assert texts(heard("hey chef", 17, "lights on", of=longer)) == ["hey chef", "lights on"]
    assert texts(heard("hey chef", 21, "lights on", of=longer)) == ["hey chef"]


def test_a_command_that_has_begun_holds_the_window_open(heard):
    sentence = "heating twenty seven point five degrees"
    assert texts(heard("hey lamp", 3.5, sentence)) == ["hey lamp", "SetHeat"]
    assert texts(heard("hey lamp", 5, sentence)) == ["hey lamp"]


def test_commands_keep_the_window_open_only_up_to_its_longest(heard):
    seconds = len(script("lights on", 1)) / 25 - 1.2
    events = heard("hey lamp", *["lights on", 1] * 20)
    assert len(events) - 1 == pytest.approx(30 / seconds, abs=1.5)


def test_a_table_may_be_padded_and_null_brings_back_the_librarys_own(load):
    table = phrase_table(model("lights on"))
    assert texts(load(table + b"\xff" * 99)[1]) == ["lights on"]
    assert texts(load(table, b"")[1]) == ["hey lamp", "lights on"]


def test_a_table_that_is_refused_changes_nothing(load):
    table, usual = phrase_table(model("lights off", "go")), load(b"")[1]
    flipped = [table[:i] + bytes([table[i] ^ 1]) + table[i + 1 :] for i in range(len(table))]
    cut = [table[:size] for size in range(1, len(table), 7)]
    assert load(*flipped, *cut) == ([DAMAGED] * len(flipped + cut), usual)
    assert load(phrase_table(model("go", base=phrase_model(0, 1)))) == ([FOR_ANOTHER_MODEL], usual)
    assert load(phrase_table(model(*(f"take {n}" for n in range(21, 38))))) == ([TOO_LARGE], usual)
    assert load(phrase_table(model("go {1..2} {1..2} {1..2} {1..2}"))) == ([TOO_LARGE], usual)
    assert load(table, offset=1) == ([MISALIGNED], usual)


def test_a_right_checksum_lets_no_wrong_index_through(load, tmp_path):
    """Each byte is changed in turn, and whatever loads must listen without a fault."""
    (small := tmp_path / "small.yaml").write_text(
        "intents: {Go: {data: [{sentences: ['{room} {1..2:n}']}]}}\n"
        "lists: {room: {values: [hall, den]}}"
    )
    full = model(files=[small], wake="go")
    grammar = full.recipe.grammar
    plain = replace(grammar, arcs=tuple(a for a in grammar.arcs if a.slot < 2), skip_words=())
    body = phrase_table(replace(full, recipe=full.recipe.model_copy(update={"grammar": plain})))[
        12:
    ]
    rng = np.random.default_rng(0)
    bodies = [
        body[:i] + bytes([byte]) + body[i + 1 :]
        for i in range(16, len(body))
        for byte in (0xFF, rng.integers(0, 6))
    ] + [body[:size] for size in range(len(body))]
    tables = [b"KWP2" + struct.pack("<2I", len(each), zlib.crc32(each)) + each for each in bodies]
    results, _ = load(*tables, said=("go den two",), hops_of_each=32)
    assert results.count(DAMAGED) > len(body) and results.count(LOADED) > len(body) / 4


def test_commands_load_beside_a_wake_network_that_was_tuned_again(tmp_path):
    def two(wake_model, *say):
        return model(*say, files=[HOME], wake_model=wake_model)

    first = model(wake="hey lamp")
    retuned = model(wake="hey lamp", base=phrase_model(0, 1), threshold=0.9)
    program = scripted_program(two(retuned, "stop"), tmp_path, "load_phrases.c")
    others = two(first, "go"), two(model(wake="hey chef"), "go"), model("go", wake="hey lamp")
    tables = [struct.pack("<4I", len(t), 0, 50, 0) + t for t in map(phrase_table, others)]
    results = program(b"".join(tables), script("go")).split()[1::2]
    assert list(map(int, results)) == [LOADED, FOR_ANOTHER_MODEL, FOR_ANOTHER_MODEL]
