"""`gru-kws train` on text in other languages."""

import json

import numpy as np
import pytest

import gru_kws
from gru_kws.creating.new import new_model
from gru_kws.creating.typed import with_language
from gru_kws.data import audio
from gru_kws.errors import KwsError
from gru_kws.model.recipe import Recipe, parse_recipe
from gru_kws.training.corpus.cache import open_cache
from gru_kws.training.job import Folders
from gru_kws.training.planning.one_network import plan
from gru_kws.training.planning.settings import FINE_TUNING
from gru_kws.training.planning.two_networks import plan_both
from gru_kws.training.synthesis import speech, texts
from speakers import needs_voices

pytestmark = [needs_voices, pytest.mark.usefixtures("offline")]


@pytest.fixture
def folders(tmp_path):
    """With speech of its own, a job downloads nothing."""
    (tmp_path / "speech").mkdir()
    pcm = np.random.default_rng(0).integers(-999, 999, 32_000, np.int16)
    audio.write(tmp_path / "speech/talk.wav", pcm)
    return Folders(speech=[tmp_path / "speech"])


@pytest.fixture
def french(tmp_path):
    intents = {"Timer": {"data": [{"sentences": ["minuteur {1..2:n} heure[s]"]}]}}
    (path := tmp_path / "fr.yaml").write_text(json.dumps({"language": "fr", "intents": intents}))
    return [path]


@pytest.mark.slow
def test_rivals_go_to_the_network_of_the_commands_and_stay_with_those_of_a_base(folders):
    rivals = {"aperi": ("claude",), "auge": ("minue",)}
    recipe = with_language(parse_recipe({"rivals": rivals}, ""), "la")
    say, wake = ["aperi portam", "auge calorem"], "ave lucerna"
    others = {"words": (), "teacher": None, "sentences": (), "wake_model": None}
    jobs = plan_both(recipe, folders, say=say, wake=wake, base=gru_kws.load("large"), **others)
    assert [job.recipe.rivals for job in jobs] == [rivals, {}]

    base = new_model(None, say, wake, recipe)
    job = plan(Recipe(), folders, words=[wake, say[0]], say=["aperi fenestram"], base=base)
    assert job.recipe.rivals == {"aperi": ("claude",)}
    assert "claude" in {word.text for word in job.recipe.grammar.words}


def test_the_decoder_takes_a_long_phrase_and_a_short_word_gets_an_output(folders):
    job = plan(with_language(Recipe(), "ru"), folders, say=["включи свет", "да"])
    assert job.vocabulary.outputs == ("да",)
    assert job.vocabulary.decoded["включи свет"].endswith("S V EY T")
    assert job.recipe.training.steps == FINE_TUNING["training"]["steps"]


@pytest.mark.parametrize(
    ("code", "text", "message"),
    [
        ("en", "Tür auf", "as in --language de"),
        ("de", "да", "cannot be read in the language 'de'"),
        ("xx", "hallo", "espeak-ng has no language 'xx'"),
    ],
)
def test_text_that_cannot_be_read_is_refused_before_any_download(capsys, code, text, message):
    with pytest.raises(KwsError, match=message):
        plan(with_language(Recipe(), code), Folders(), say=[text])
    assert not capsys.readouterr().err


@pytest.mark.parametrize("own", [{"Tür": ["T UW R"]}, {"Tür auf": ["T UW R | AW F"]}])
def test_a_pronunciation_stands_in_for_the_language(folders, own):
    job = plan(parse_recipe({"pronunciations": own}, ""), folders, say=["Tür auf"])
    assert "T UW R" in job.recipe.pronunciations["Tür auf"][0]


def test_both_networks_get_the_language_of_the_sentences(folders, french):
    given = {"words": (), "say": (), "teacher": None, "wake_model": None, "sentences": french}
    jobs = plan_both(Recipe(), folders, wake="salut maison", base=gru_kws.load("large"), **given)
    assert [job.recipe.synthesis.language for job in jobs] == ["fr", "fr"]
    assert jobs[1].vocabulary.decoded == {"salut maison": "S AA L UW M EH Z OW"}
    assert jobs[0].recipe.training.steps < jobs[1].recipe.training.steps


def test_each_synthesized_sentence_has_the_phonemes_that_the_decoder_listens_for(folders, french):
    counts = {"commands": 6, "other_words": 2, "sentences": 2}
    job = plan(parse_recipe({"synthesis": counts}, ""), folders, sentences=french)
    with open_cache(job.recipe.front_end) as cache:
        made = speech.synthesize(job, speech.choose_voices(job), cache)
    said = [word for segment in made.commands for word in segment.words]
    assert len(said) == 6 and all(word.end - word.start > 50 for word in said)
    endings = {word.phonemes.removeprefix("M IY N UW T UH R ") for word in said}
    assert endings == {"AE UH R", "UW N UH R", "D ER UH R"}


def test_a_near_miss_stays_in_the_script_of_its_word():
    missed = texts.near_misses("свет", 20, False, np.random.default_rng(0))
    assert len(set(missed)) > 5 and set("".join(missed)) <= set("свет")
