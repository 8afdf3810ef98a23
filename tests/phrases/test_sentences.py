import time
from collections import Counter
from pathlib import Path

import hassil
import numpy as np
import pytest
import yaml
from hassil.sample import sample_intents
from hypothesis import given, settings
from hypothesis import strategies as st

from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import RIVAL, Slot
from gru_kws.language import english
from gru_kws.phrases import lexicon, sentences
from gru_kws.phrases.sentences import confusable, grammar, of_templates, parse, rivals_of, sample

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def of(*templates, phrases=()):
    return grammar(of_templates(templates) + rivals_of(phrases))


def real(made):
    """Every sentence with its slots, read straight from the tables."""
    assert all(arc.source < arc.target for arc in made.arcs)
    leaving, found = {}, {}
    for arc in (arc for arc in made.arcs if arc.slot != RIVAL):
        leaving.setdefault(arc.source, []).append(arc)
    waiting = [(0, (), Counter())]
    for state, words, codes in waiting:
        for ending in (each for each in made.endings if each.state == state):
            total = (codes + Counter(dict(ending.fixed))).items()
            found[" ".join(words)] = {made.slots[k].name: made.slots[k].value(v) for k, v in total}
        for arc in leaving.get(state, ()):
            added = codes + Counter({arc.slot: arc.addend})
            waiting.append((arc.target, (*words, made.words[arc.word].text), added))
    return found


def is_rival(made, text):
    reached = {(0, False)}
    for word in text.split():
        reached = {
            (arc.target, missed or arc.slot == RIVAL)
            for state, missed in reached
            for arc in made.arcs
            if arc.source == state and made.words[arc.word].text == word
        }
    return any((ending.state, True) in reached for ending in made.endings)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (path := tmp_path / "said.yaml").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return sentences.read(path)

    return read


def file(sentence, rest="", block=""):
    return f"intents:\n  Do:\n    data:\n      - sentences: ['{sentence}']\n        {block}\n{rest}"


@pytest.mark.parametrize(
    ("template", "texts"),
    [
        ("(cancel|abort)", "cancel, abort"),
        ("[the] light[s]", "light, lights, the light, the lights"),
        ("(un|)lock[ it]", "lock, unlock, lock it, unlock it"),
        ("(red;[big])", "red, red big, big red"),
        ("wi-fi (+|-)", "wi fi plus, wi fi minus"),
        ("(at 7:00 AM|No. 5)", "at seven a m, at seven o'clock a m, number five"),
        ("{1..2}[ ]%", "one percent, two percent"),
        ("{1..2}(-| )minute", "one minute, two minute"),
    ],
)
def test_a_template_has_its_sentences(template, texts):
    assert set(real(of(template))) == set(texts.split(", "))


def test_ranges_give_numbers():
    made = of("{1..60} minutes", "from {-20..20,5} to {100..400:top}")
    assert [parse(made, f"{n} minutes")[1] for n in range(1, 61)] == [
        {"number": n} for n in range(1, 61)
    ]
    assert parse(made, "from minus fifteen to three fifty")[1] == {"number": -15, "top": 350}
    assert parse(made, "from 0 to a hundred and one")[1] == {"number": 0, "top": 101}
    assert parse(made, "from 3 to 100") is None
    assert parse(of("{1..2} by {1..2}"), "one by two")[1] == {"number": 1, "number_2": 2}


def test_readings_as_a_code_give_way_where_they_would_be_ambiguous():
    made = of("oven [to] {1..300}")
    assert parse(made, "oven to twenty")[1] == {"number": 20}
    assert parse(made, "oven two twenty") is None
    assert parse(made, "oven 220")[1] == {"number": 220}


def test_fractions_and_multipliers(read):
    lists = """lists:
      heat: {range: {from: 19, to: 21, fractions: halves}}
      back: {range: {from: 1, to: 3, multiplier: -0.1}}"""
    made = grammar(read(file("(heat {heat}|back {back})", lists)))
    assert made.slots == (Slot("heat", (), 38, 2), Slot("back", (), -3, 10))
    assert parse(made, "heat twenty and a half")[1] == {"heat": 20.5}
    assert parse(made, "heat 21.5") is None
    assert parse(made, "back three")[1] == {"back": -0.3}


def test_lists_rules_and_fixed_slots(read):
    said = read("""
language: en-GB
skip_words: [could you, thanks]
intents:
  Switch:
    data:
      - sentences: ["<turn> {state} [the] {name} [in the {room:area}]"]
        slots: {area: here, urgent: true}
        requires_context: {domain: light}
      - sentences: ["{state} {@room}"]
        lists: {state: {values: [{in: "(kill|cut)", out: off}]}}
        response: ignored
  Level:
    data:
      - sentences: ["<turn> {level}"]
        expansion_rules: {turn: dim}
expansion_rules: {turn: (turn|switch)}
lists:
  state: {values: [on, off]}
  room: {values: ["(hall|porch)"]}
  level: {values: [5, {in: max, out: 100}]}
  name:
    values:
      - {in: "lamp[s]", out: light.desk, context: {domain: light}}
      - {in: fan, context: {domain: fan}}
""")
    made = grammar(said + of_templates(["(stop|halt)"]))
    assert (said.labels, said.code) == (("Switch", "Level"), "en-gb")
    slots = {"state": "on", "name": "light.desk", "area": "here", "urgent": True}
    assert parse(made, "Could you turn on the lamps? Thanks!") == ("Switch", slots)
    assert parse(made, "switch on lamp in the porch")[1] == slots | {"area": "porch"}
    assert parse(made, "cut hall") == ("Switch", {"state": "off"})
    assert parse(made, "dim max") == ("Level", {"level": 100})
    assert parse(made, "halt") == ("(stop|halt)", {})
    for text in ("turn on the fan", "turn max", "please halt", "thanks", "", "开灯"):
        assert parse(made, text) is None
    assert Slot("level", lowest=5) in made.slots


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows(read, encoding):
    content = file("don\u2019t go").replace("\n", "\r\n").encode(encoding)
    assert parse(grammar(read(content)), "please don't go") == ("Do", {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (file("play {song}", "lists: {song: {wildcard: true}}"), "{song} is a wildcard"),
        (file("open {name}"), "{name} is not under `lists:`"),
        (file("<turn> on"), "<turn> is not under"),
        (file("<a>", "expansion_rules: {a: go <b>, b: '[<a>]'}"), "<a> refers to itself"),
        (file("{a}", "lists: {a: {values: ['x {a}']}}"), "{a} refers to itself"),
        (file("{a}", "lists: {a: {values: ['x {1..3}']}}"), "{a} holds a list"),
        (file("{a}", "lists: {a: {values: []}}"), "{a} has no values"),
        (file("go {a}", "lists: {a: {values: ['[far]']}}"), "no word to be said"),
        (file("go", block="requires_context: {area: {slot: true}}"), "asks for 'area'"),
        (file("{1..3:n} [and {1..3:n}]"), "'n' is filled twice"),
        (file("{a}", "lists: {a: {values: [1, max]}}"), "both numbers and 'max'"),
        (file("{a}", "lists: {a: {values: [1, 100000]}}"), "too far apart"),
        (file("{a}", "lists: {a: {values: [{in: x, out: 1}, {in: X, out: 2}]}}"), "both 1 and 2"),
        (file("{a}", "lists: {a: {values: [right, write]}}"), r"'right' \(.*'write' \(.* the same"),
        (file("{1..30:a} [{1..9:b}]"), "'twenty .*sound the same"),
        (file("[lights] [on]"), "nothing has to be said"),
        (file("{1..3}rd"), "'rd' touches a list"),
        (file("{9..3}"), "lowest number to its highest"),
        (file("{1..999999999}"), "more than 10,001 numbers"),
        (file("(on|off"), "brackets"),
        (file("on]"), "brackets"),
        (file("(" * 900 + "on" + ")" * 900), "nested too deeply"),
        (file("go " * 101), "more than 100 words"),
        (file("go " * 1500), "more than 100 words"),
        (file("(a;b;c;d;e;f;g;h;i)"), "at most 8 parts"),
        (file(" ".join(f"{{1..2:s{n}}}" for n in range(32))), "32 slots"),
        (file("Küche an"), "not English"),
        (file("an", "language: Deutsch"), "not the code of a language"),
        (file("go", block="slot: {a: 1}"), "Do.data.1.slot is not a field"),
        (file("go", block="slots: {a: [1, 2]}"), "slots.a must be one text"),
        (file("go", "intents: {}"), "line 6: 'intents' comes twice"),
        ("intents:\n  Do:\n    data:\n      - sentences:\n        - [a] b", "line 5.*quotes"),
        ("intents:\n  Do:\n    data:\n      - sentences:\n        - {name}", "put it in quotes"),
        ("", "no `intents:`"),
        (b"\xff\x00\xfe", "not YAML"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_what_cannot_work_is_refused_by_name(read, content, message):
    with pytest.raises(KwsError, match=message.replace("{", r"\{")) as refusal:
        grammar(read(content))
    assert "\n" not in str(refusal.value)


def test_a_sentence_may_not_sound_like_a_phrase():
    with pytest.raises(KwsError, match=r"'go too'.*'go two'|'go two'.*'go too'"):
        of("go {1..3}", phrases=["go too"])


def test_an_intent_may_not_be_named_as_a_phrase(read):
    with pytest.raises(KwsError, match="'Do' is both an intent and a phrase"):
        grammar(read(file("go")) + rivals_of(["Do"]))


@pytest.mark.slow
def test_a_graph_that_explodes_is_refused(read):
    rules = {f"r{n}": f"<r{n + 1}> <r{n + 1}>" for n in range(40)} | {"r40": "[go]"}
    with pytest.raises(KwsError, match="too many"):
        grammar(read(file("<r0>", yaml.dump({"expansion_rules": rules}))))


@pytest.mark.parametrize(
    ("templates", "phrases", "near_misses"),
    [
        (["turn on [the] light"], [], "turn off light, don't turn on light, do not turn on light"),
        ([], ["turn on the kitchen lights"], "turn off the kitchen lights"),
        ([], ["unlock the door", "mute", "arm it"], "lock the door, unmute, disarm it"),
        (["(lights|fan) on", "lights off"], [], "fan off"),
        (["{1..60} minutes"], [], "ninety minutes, sixty one minutes, a hundred minutes"),
        (["heat {10..30,10}"], [], "heat zero, heat fifteen, heat twenty one, heat minus ten"),
        ([], ["wait 19 minutes", "wait 20 minutes"], "wait ninety minutes"),
        (["set a timer for {1..9}"], ["cancel"], "cancel a timer for two, don't cancel"),
    ],
)
def test_near_misses_are_rivals(templates, phrases, near_misses):
    made = of(*templates, phrases=phrases)
    for text in near_misses.split(", "):
        assert is_rival(made, text)
        assert parse(made, text) is None
    assert real(made) == real(of(*templates))
    assert {ending.label for ending in made.endings} == {*templates, *phrases}


@pytest.mark.parametrize(
    ("templates", "phrases", "text"),
    [
        (["(lights|fan) on"], ["lights off"], "lights off"),
        (["(stop|don't stop)"], [], "don't stop"),
        (["wait {1..3}", "wait (for|ate)"], [], "wait four"),
        (["[turn] left", "turn write"], [], "turn right"),
        (["(set up|setdown)"], [], "set down"),
        (["set a timer", "cancel the timer"], [], "cancel a timer"),
        (["{1..9} minutes"], ["ninety minutes"], "ninety minutes"),
    ],
)
def test_no_rival_sounds_like_a_sentence(templates, phrases, text):
    assert not is_rival(of(*templates, phrases=phrases), text)


@pytest.mark.parametrize(
    ("templates", "weak"),
    [
        (["set [a|the] timer for {1..9} minutes"], "a for the"),
        (["plan a now", "plan b now"], ""),
        (["go to bed", "go for bed", "make the bed"], "the"),
        (["call the doctor", "call doctor"], ""),
        (["what for"], ""),
        (["brew [a] [{1..2}] coffee"], "a"),
    ],
)
def test_a_function_word_is_weak_unless_a_meaning_rests_on_it(templates, weak):
    made = of(*templates)
    used = {word for text in real(made) for word in text.split()}
    assert sorted(w.text for w in made.words if w.weak and w.text in used) == weak.split()


def test_a_word_can_be_overruled():
    made = grammar(of_templates(["(hey|hi) zorblax"]), {"Zorblax": ("Z AO R",)})
    assert {word.text: word.pronunciations for word in made.words}["zorblax"] == ("Z AO R",)


def test_notes_speak_of_whole_words():
    said = of_templates(["(un|)lock zorblax[es]", "[the] UPS ~"]) + rivals_of(["up, down"])
    guessed, whole, signs, short = sentences.notes(said, grammar(said))
    assert "lacks 'zorblax', 'zorblaxes'," in guessed
    assert ("'up, down'" in whole, "'~'" in signs, "'UPS'" in short) == (True, True, True)


def test_confusable_pairs_are_named_with_a_rewording():
    phrases = ["mute", "unmute", "lights on", "lights off", "night mode"]
    made = of("wait {1..60} minutes", "(light|right) it", phrases=phrases)
    mute, lights, numbers = confusable(made, {p: lexicon.pronunciations(p) for p in phrases})
    assert mute.startswith("'mute' and 'unmute' will often be confused")
    assert lights.endswith("Reword them with 'start' and 'stop'.")
    assert "fifteen/fifty, forty/fourteen, sixteen/sixty, thirteen/thirty." in numbers
    assert confusable(of(), {"开灯": ("K AY",), "关灯": ("G AY",)})[0].startswith(
        "'关灯' and '开灯'"
    )


def test_the_coffee_grammar_is_small_and_is_sampled_evenly():
    made = grammar(sentences.read(BENCHMARKS / "coffee.yaml"))
    assert sum(len(made.words[arc.word].pronunciations[0].split()) for arc in made.arcs) < 1100
    texts = sample(made, 100, np.random.default_rng(0))
    assert texts == sample(made, 100, np.random.default_rng(0))
    intents = hassil.Intents.from_files([BENCHMARKS / "coffee.yaml"])
    for text in texts[:20]:
        found = hassil.recognize(text, intents)
        assert parse(made, text) == ("orderDrink", {k: v.value for k, v in found.entities.items()})
    uses = Counter(word for text in texts for word in text.split())
    rare = {word.text for word in made.words if uses[word.text] < 5}
    assert rare == {"dislike", "do", "don't", "not", "unlike", "without"}


@pytest.mark.slow
def test_the_other_benchmarks():
    timer = grammar(sentences.read(BENCHMARKS / "timer.yaml"))
    assert parse(timer, "set a timer for 25 minutes") == ("SetTimer", {"minutes": 25})
    an4 = grammar(sentences.read(BENCHMARKS / "an4.yaml"))
    for text, number in [("TWO NINE EIGHT ONE", 2981), ("ONE SEVENTY SIX", 176), ("SIX OH", 60)]:
        assert parse(an4, f"ENTER {text}") == ("enter", {"number": number})


def test_a_million_sentences_are_not_listed():
    of("{1..2}")  # loads the dictionary
    start = time.process_time()
    made = of("mix {0..99:red} red {0..99:green} green {0..99:blue} blue")
    assert time.process_time() - start < 2
    assert len(made.arcs) < 500
    assert parse(made, "mix 99 red 0 green 42 blue")[1] == {"red": 99, "green": 0, "blue": 42}


_WORDS = st.sampled_from(["lamp", "fan", "on", "off", "the", "door[s]", "[un]lock", "<rule>"])
_PARTS = st.recursive(
    _WORDS | st.sampled_from(["{color}", "{color:shade}", "{count}", "{level}"]),
    lambda parts: st.one_of(
        parts.map("[{}]".format),
        *(st.tuples(parts, parts).map(f"({{0[0]}}{sign}{{0[1]}})".format) for sign in " |;"),
    ),
    max_leaves=3,
)


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(_PARTS, _WORDS, _PARTS).map(" ".join), min_size=1, max_size=2))
def test_sentences_and_their_meanings_are_those_of_hassil(tmp_path_factory, templates):
    colors = ["red", "dark red", "dark", {"in": "[sky] blue", "out": "azure"}]
    table = {
        "language": "en",
        "intents": {f"I{n}": {"data": [{"sentences": [t]}]} for n, t in enumerate(templates)},
        "lists": {
            "color": {"values": colors},
            "count": {"range": {"from": 1, "to": 2}},
            "level": {"range": {"from": 19, "to": 21}},
        },
        "expansion_rules": {"rule": "(up|far down)"},
    }
    (path := tmp_path_factory.getbasetemp() / "generated.yaml").write_text(yaml.dump(table))
    intents = hassil.Intents.from_dict(table)

    def meanings(text):
        return [
            (found.intent.name, {name: each.value for name, each in found.entities.items()})
            for found in hassil.recognize_all(text, intents)
        ]

    try:
        made = grammar(sentences.read(path))
    except KwsError as error:
        if "filled twice" not in str(error):
            first, *others = meanings(str(error).split("'")[1])
            assert any(other != first for other in others)
        return
    texts = {" ".join(english.words(text)) for _, text in sample_intents(intents)}
    assert set(ours := real(made)) == texts
    for text in sorted(texts)[:: 1 + len(texts) // 10]:
        assert parse(made, text)[1] == ours[text]
        assert meanings(text)
        assert all(meaning == parse(made, text) for meaning in meanings(text))
        assert not is_rival(made, text)
