"""Typed text in other languages: how it is read, and the models that `new` makes of it."""

import json
import re
import subprocess
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gru_kws
from gru_kws.creating import typed
from gru_kws.data import audio
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.evaluation.calibrator import lowest_threshold
from gru_kws.fixed import graph
from gru_kws.fixed.grammar import RIVAL
from gru_kws.fixed.settings import Decoder
from gru_kws.language import base, espeak, ipa, languages
from gru_kws.language.pronunciation import PHONEMES
from gru_kws.model.recipe import Recipe, parse_recipe
from gru_kws.phrases import lexicon, sentences

FACTS = tomllib.loads(Path(base.__file__).with_name("languages.toml").read_text(encoding="utf-8"))


def compiled(code, *say, rivals=(), **own):
    recipe = typed.settle_language(typed.with_language(Recipe(), code), [], None)
    text = typed.Typed.read(say, [], recipe.language)
    table = recipe.model_dump(exclude_unset=True) | {"words": say, "rivals": dict(rivals)}
    return typed.compile_recipe(table, text.phrases, text.intents, own, listed=rivals).recipe


def heard(model, code, text, folder):
    """What each of five synthesized voices gives, with any wake window open."""
    engine, found = open_engine("host", model).with_window_open(), []
    for voice in ("m1", "m3", "f2", "f3", "f4"):
        options = ["-v", f"{code}+{voice}", "-s", "150", "-w", folder / "said.wav"]
        subprocess.run(["espeak-ng", *options, text], check=True)
        events = engine.run(np.pad(audio.read(folder / "said.wav"), 24_000)).events
        found.append([(event.word, event.slots) for event in events])
    return found


def sentence_file(folder, language, text):
    table = {"language": language, "intents": {"Türöffner */": {"data": [{"sentences": [text]}]}}}
    (path := folder / f"{language}.yaml").write_text(json.dumps(table))
    return path


@pytest.mark.parametrize(
    ("code", "text", "readings"),
    [
        ("de", "Tür 21", ["tür ein und zwanzig"]),
        ("de", "Einundzwanzig", ["ein und zwanzig"]),
        ("de", "-2,5", ["minus zwei komma fünf"]),
        ("de", "2.000", ["zwei tausend"]),
        ("de", "07", ["null sieben"]),
        ("fr", "L’entrée 21 %", ["l' entrée vingt et un %", "l' entrée vingt et une %"]),
        ("fr-be", "70", ["septante"]),
        ("es", "¡21!", ["veintiuno", "veintiún", "veintiuna"]),
        ("tr", "IŞIK İyi", ["ışık iyi"]),
        ("hi", "बत्ती जलाओ", ["बत्ती जलाओ"]),
        ("ar", "٧", ["سبعة"]),
        ("zh", "开灯２５", ["开 灯 二 十 五"]),
        ("ja", "ストップ", ["ス トッ プ"]),
        ("lt", "0", ["nulis"]),
        ("la", "lux 25", ["lux 25"]),
    ],
)
def test_text_is_read_in_its_language(code, text, readings):
    assert [" ".join(each) for each in languages.of(code).readings(text)] == readings


@pytest.mark.parametrize(
    ("code", "word", "sound"),
    [
        ("de", "küche", "K UW SH AH"),
        ("de", "durch", "D UH SH"),
        ("es", "luz", "L UW S"),
        ("fr", "les", "L EY Z"),
        ("fr", "maison", "M EH Z OW N"),
        ("ru", "в", "F"),
        ("zh", "调", "T Y AW"),
        ("ja", "きっ", "K IY"),
    ],
)
def test_a_word_has_the_sound_that_an_english_ear_hears(code, word, sound):
    assert tuple(sound.split()) in lexicon.sounds(languages.of(code).pronunciations([word])[word])


def test_the_tables_hold_only_the_networks_phonemes_and_words_that_are_read_as_typed():
    for table in (ipa._TABLE, *(each.get("heard_as", "") for each in FACTS.values())):
        assert set(re.findall("[A-Z]+", str(list(ipa._parsed(table).values())))) <= set(PHONEMES)
    for code, facts in FACTS.items():
        language = languages.of(code)
        for word in [*facts.get("said_as", ()), *language.function_words]:
            assert language.words(word) == [word], code


@pytest.mark.slow
@pytest.mark.parametrize("code", FACTS)
def test_each_opposite_of_a_table_is_found_and_can_be_said(code):
    language = languages.of({"zh": "cmn", "no": "nb"}.get(code, code))
    words = {
        w for each in language.facts.negations for w in language.words(re.sub("{.*}", "", each))
    }
    for pair in language.facts.opposites.split():
        assert pair.count("*") in (0, 2), pair
        sides = [side.rstrip("*").replace("_", " ") for side in pair.split("/")]
        first, second = (" ".join(language.words(side)) for side in sides)
        assert second in language.opposites(first) and first in language.opposites(second), pair
        language.require_readable(" ".join(sides))
        words.update(first.split(), second.split())
    assert words and all(language.pronunciations(words).values())


def near_misses(recipe):
    """Each run of words that the decoder follows only to fire nothing."""
    grammar = recipe.grammar
    ends = {ending.state for ending in grammar.endings}

    def paths(state, words, missed):
        yield from [" ".join(words)] * (missed and state in ends)
        for arc in (arc for arc in grammar.arcs if arc.source == state):
            word = grammar.words[arc.word].text
            yield from paths(arc.target, [*words, word], missed or arc.slot == RIVAL)

    return set(paths(0, [], False))


@pytest.mark.parametrize(
    ("code", "command", "rivals"),
    [
        ("cs", "zapněte topení", ["vypněte topení", "ne zapněte topení"]),
        ("sv", "sätt på fläkten", ["stäng av fläkten", "sätt inte på fläkten"]),
        ("de", "Licht an", ["licht aus", "licht nicht an", "licht an nicht"]),
        ("tr", "kapıyı aç", ["kapıyı kapat", "kapıyı aç ma"]),
        ("ja", "でんきをつけて", ["で ん き を け し て", "で ん き を つ け な い で"]),
    ],
)
def test_a_stem_a_run_of_words_and_a_negation_inside_the_command_make_rivals(code, command, rivals):
    assert set(rivals) <= near_misses(compiled(code, command))


def test_a_language_with_no_table_needs_listed_rivals_for_commands_but_not_for_a_wake_phrase():
    with pytest.raises(KwsError, match="--rival WORD=OTHER"):
        compiled("la", "aperi portam")
    listed = {"Aperi": ("claude", "noli aperire")}
    recipe = compiled("la", "aperi portam", rivals=listed)
    assert near_misses(recipe) == {"claude portam", "noli aperire portam"}
    assert tomllib.loads(recipe.to_toml())["rivals"] == {"Aperi": ["claude", "noli aperire"]}
    table = {"words": ["ave lucerna"], "wake": "ave lucerna", "synthesis": {"language": "la"}}
    assert typed.compile_recipe(table, table["words"], sentences.Sentences(), {}).recipe.decodes


@pytest.mark.slow
def test_the_option_adds_to_the_rivals_that_a_recipe_or_a_base_has_for_the_word(cli, tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text('[rivals]\narm = ["test"]\n')
    given = "--say", "arm the alarm", "--recipe", recipe, "--rival", "arm=check"
    assert cli("new", *given, "--out", tmp_path / "model").status == 0
    made = gru_kws.load(tmp_path / "model").recipe
    assert {"test the alarm", "check the alarm"} <= near_misses(made)

    own = parse_recipe({"rivals": {"arm": ["reset"]}}, "the test")
    merged = gru_kws.load(tmp_path / "model").settings_under(own)
    assert merged["rivals"] == {"arm": ("test", "check", "reset")}


@pytest.mark.slow
def test_a_misspelt_rival_is_named_unless_its_sound_is_given(cli, tmp_path):
    given = "new", "--say", "arm the alarm", "--rival", "arm=tset", "--out", tmp_path / "model"
    assert "lacks 'tset'" in cli(*given).out
    done = cli(*given, "--pronounce", "tset=T S EH T")
    assert done.status == 0 and "lacks" not in done.out


@pytest.mark.slow
def test_in_c_a_listed_rival_fires_nothing(cli, tmp_path):
    rivals = "--rival", "aperi=claude", "--rival", "aperi=noli aperire", "--rival", "auge=minue"
    say = "--language", "la", "--wake", "ave lucerna", "--say", "aperi fenestram", "auge calorem"
    assert cli("new", *say, *rivals, "--out", tmp_path / "model").status == 0
    model = gru_kws.load(tmp_path / "model")
    texts = "aperi fenestram", "claude fenestram", "noli aperire fenestram"
    assert [any(heard(model, "la", text, tmp_path)) for text in texts] == [True, False, False]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(["de", "ru", "zh", "ja", "ar"]), st.text(max_size=12))
def test_any_text_is_refused_in_a_line_or_gets_pronunciations_that_a_recipe_takes(code, text):
    try:
        said = lexicon.pronunciations(text, language=languages.of(code))
    except KwsError as error:
        assert "\n" not in str(error)
    else:
        assert parse_recipe({"pronunciations": {"x": said}}, "").pronunciations["x"] == said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "template", "meanings"),
    [
        ("de", "timer {1..99:n} minute[n]", {"Timer eine Minute": 1, "Timer neunzehn Minuten": 19}),
        ("fr", "(mets|règle) l'heure à {1..99:n}", {"mets l'heure à quatre-vingt-une": 81}),
        ("ru", "на {1..60:n} минут[у|ы]", {"на двадцать одну минуту": 21, "на две минуты": 2}),
        (
            "zh",
            "(定时|计时){1..99:n}分钟",
            {"定时两分钟": 2, "计时四十分钟": 40, "定时十四分钟": 14},
        ),
        ("ja", "タイマー{1..60:n}分", {"タイマー25分": 25}),
        ("eu", "bolumena {1..9:n}", {"bolumena 7": 7}),
    ],
)
def test_a_range_has_each_form_of_its_numbers_and_no_two_sound_alike(code, template, meanings):
    recipe = compiled(code, template)
    assert len(graph.of_settings(recipe).arcs) < 2500
    for text, number in meanings.items():
        assert sentences.parse(recipe.grammar, text, recipe.language) == (template, {"n": number})


def test_words_that_differ_only_in_a_choice_of_phonemes_are_kept_apart():
    said = compiled("es", "la casa", "la gasa").pronunciations
    assert [said[each][0].split("|")[1].split()[0] for each in said] == ["K", "G"]
    with pytest.raises(KwsError, match="sound the same"):
        compiled("de", "das Meer", "das mehr")


def test_a_pronunciation_overrules_that_of_a_word_and_of_a_phrase():
    own = {"Tür": ("T UW R",), "Licht an": ("L IH K T AA N",)}
    recipe = compiled("de", "Tür auf", "Licht an", "(die|eine) Tür zu", **own)
    assert recipe.pronunciations["Tür auf"][0].startswith("T UW R |")
    assert recipe.pronunciations["Licht an"] == own["Licht an"]
    assert ("tür", own["Tür"], False) in recipe.grammar.words


def test_a_short_phrase_must_fit_better_than_in_english_and_a_long_one_may_fit_worse():
    short, long = "Tim", "Tim Tim Tim Tim Tim Tim"
    english, german = (compiled(code, short, long) for code in ("en", "de"))
    assert lowest_threshold(german, short) > lowest_threshold(english, short)
    assert lowest_threshold(german, long) < lowest_threshold(english, long)


def test_the_language_is_the_recipes_or_else_the_files_or_else_the_bases(tmp_path):
    def settled(recipe, *codes, base=None):
        files = [sentence_file(tmp_path, code, "an") for code in codes]
        return typed.settle_language(recipe, files, base)

    german = SimpleNamespace(recipe=compiled("de", "Licht an"))
    assert settled(Recipe(), "pt_BR").synthesis.language == "pt-br"
    assert settled(typed.with_language(Recipe(), "de-CH"), "de").synthesis.language == "de-ch"
    assert settled(Recipe(), base=german).synthesis.language == "de"
    assert settled(Recipe(), "en").model_dump() == Recipe().model_dump()
    assert "word_cost" in settled(Recipe(), "en", base=german).decoder.model_fields_set
    own = settled(Recipe(decoder=Decoder(word_cost=2.0)), "fr").decoder
    assert (own.word_cost, own.least_margin) == (2.0, typed.FOREIGN_DECODER["least_margin"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--say", "Tür auf"], "--language"),
        (["--say", "an", "--language", "zz"], "no language 'zz'"),
        (["--say", "an", "--language", "de -w x"], "not the code of a language"),
        (["--say", "電気", "--language", "ja"], "Hiragana or Katakana"),
        (["--say", "свет", "--language", "de"], "Latin letters"),
        (["--say", "音量 5 %", "--language", "zh"], "type its word"),
        (["--say", "½ Liter", "--language", "de"], "type its words"),
        (["--say", "aperi portam", "--language", "la"], "no opposites are known"),
        (["--say", "arm the alarm", "--rival", "arm"], "--rival takes WORD=OTHER"),
        (["--say", "arm the alarm", "--rival", "arms=test"], "'arms' has a rival, but is in no"),
        (["--say", "arm the alarm", "--rival", "=test"], "--rival takes WORD=OTHER"),
        (["--say", "arm the alarm", "--rival", "arm=test,check"], "each its own --rival"),
        (["--say", "arm the alarm", "--rival", "arm=(test|check)"], "each its own --rival"),
        (["--say", "aperi portam", "--language", "la", "--rival", "aperi=Aperi"], "its own rival"),
        (["--say", "stop", "--rival", "stop=top"], "or a trained word"),
        (["--say", "arm the alarm", "--rival", "arm=?"], "holds no word"),
        (["--say", "arm the alarm", "--rival", "arm=Tür"], "--language"),
        (["--say", "arm the alarm", "--rival", "arm=" + "no " * 30], "at most 60 characters"),
        (["--sentences", "fr.yaml", "--language", "de"], "'de' and 'fr'"),
    ],
)
def test_what_cannot_be_read_is_refused(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(sentence_file(tmp_path, "fr", "allume").parent)
    done = cli("new", "--out", "model", *arguments)
    assert done.status and message in done.err and done.err.count("\n") == 1


def test_without_espeak_the_message_names_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(KwsError, match="apt install espeak-ng"):
        espeak.ipa(["Licht"], "de")


@pytest.mark.slow
def test_the_c_of_a_german_model_understands_a_number_and_ignores_an_opposite(tmp_path):
    file = sentence_file(tmp_path, "de", "stelle die Heizung auf {10..30,5:wärme} Grad")
    lamp = "schalte die Lampe in der Küche ein"
    gru_kws.save(gru_kws.new([lamp], sentences=file), tmp_path / "model")
    model = gru_kws.load(tmp_path / "model")

    for text, meaning in (
        ("stelle die Heizung auf 25 Grad", ("Türöffner */", {"wärme": 25})),
        (lamp, (lamp, {})),
    ):
        found = heard(model, "de", text, tmp_path)
        assert any(found) and all(each in ([], [meaning]) for each in found)
    assert not any(heard(model, "de", "schalte die Lampe in der Küche aus", tmp_path))


@pytest.mark.slow
def test_in_c_a_turkish_opposite_or_a_negation_at_the_end_fires_nothing(tmp_path):
    model = gru_kws.new("sıcaklığı artır", wake="merhaba lamba", language="tr")
    texts = "sıcaklığı artır", "sıcaklığı azalt", "sıcaklığı artırma"
    assert [any(heard(model, "tr", text, tmp_path)) for text in texts] == [True, False, False]
