import functools
import json
from dataclasses import replace

import numpy as np
import pytest

import gru_kws
from gru_kws.creating.new import new_model, notes, phrases_of
from gru_kws.data.corpus import Recording
from gru_kws.errors import KwsError
from gru_kws.evaluation import stored
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.fixed import detector, frontend
from gru_kws.language.pronunciation import PHONEMES
from gru_kws.model import background
from gru_kws.model.folder import BACKGROUND, load, phoneme_base, save
from gru_kws.model.training_settings import Training
from gru_kws.phrases import lexicon
from gru_kws.targets import demo
from logits import phonemes
from models import phrase_model, random_model

HOURS = 200 * 500 * 0.04 / 3600
STEADY = np.zeros((200, 500), np.int16)


def babble(seed, rows=200):
    """Logits of made-up talk: a random phoneme in every other step, with the others near it."""
    rng = np.random.default_rng(seed)
    logits = rng.integers(-6000, 0, (rows, 500, 44), np.int16)
    logits[..., 0], logits[:, ::2, 4] = 3000, 600
    return logits


@functools.cache
def base():
    model = random_model(recipe=phrase_model(0).recipe)
    packed = background.pack({"speech": background.Outputs.of_logits(babble(0), STEADY, [])})
    return replace(model, background=packed, card="# Base\n\n## Credits\n\nSome talkers.\n")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    save(base(), folder)
    return folder


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Lights on!", ("L AY T S | AA/AO N",)),
        ("brighter eighteen", ("B R AY T/D ER | EY T IY N",)),
        ("fan 2", ("F AE N | T UW",)),
        ("family room", ("F AE M AH L IY | R UW M", "F AE M L IY | R UW M")),
    ],
)
def test_a_phrase_is_said_as_in_the_dictionary(text, said):
    assert lexicon.pronunciations(text) == said


def test_keywords_that_sound_the_same_are_refused_by_name():
    lexicon.refuse_homophones(["two", "three", "metal", "medal", "开灯", "zzyxq", "?", "!"])
    with pytest.raises(KwsError, match="'two' and 'too' sound the same"):
        lexicon.refuse_homophones(["two", "three", "too"])


@pytest.mark.slow
def test_the_shipped_base_is_the_one_that_hears_the_phrases_best(shipped):
    assert gru_kws.new(["Yes", "stop"]).tflite == shipped.tflite
    assert gru_kws.new(["yes", "lights on"]).tflite == load(phoneme_base()).tflite != shipped.tflite


def test_the_command_writes_a_model_that_keeps_the_texts_as_typed(cli, saved, tmp_path):
    phrases = "--wake", "Hey, Kirrix!", "--say", "lights on", "Yes", "--say", "no", "no more"
    done = cli("new", "--from", saved, *phrases, "--out", tmp_path)
    assert done.status == 0
    assert "L AY T S | AA/AO N" in done.out and "lacks 'kirrix'" in done.out
    model = load(tmp_path)
    assert model.words == ("Hey, Kirrix!", "lights on", "Yes", "no", "no more")
    assert (model.wake, model.trained_words) == ("Hey, Kirrix!", ("Yes", "no"))
    assert set(model.words) - set(model.recipe.pronunciations) == {"Yes"}
    assert not model.metrics_are_stale and model.credits == "Some talkers."
    assert not (tmp_path / BACKGROUND).exists()


def test_the_user_overrules_a_pronunciation(cli, saved, tmp_path):
    said = "--pronounce", "hey  kiri=hh ey1 k ih1 r iy0", "--pronounce", "hey  kiri=EY K IY R IY"
    done = cli("new", "--from", saved, "--say", "Hey Kiri", *said, "--out", tmp_path, "--json")
    (phrase,) = json.loads(done.out)["phrases"]
    assert phrase["pronunciations"] == ["HH EY K IH R IY", "EY K IY R IY"]
    assert phrase["guessed_words"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--say, --sentences, --takes or --wake"),
        (["--say", "two", "too"], "'two' and 'too' sound the same"),
        (["--say", "no", "know"], "sound the same"),
        (["--say", "开灯"], "--language"),
        (["--say", "tür öffnen"], "--language"),
        (["--say", "?!"], "holds no word"),
        (["--say", "a\nb"], "cannot hold"),
        (["--say", "light " * 30], "64 phonemes"),
        (["--say", *map(str, range(201))], "at most 200"),
        (["--say", "lamp", "--pronounce", "lamp=L A M P"], "'A', which is not one phoneme"),
        (["--say", "lamp", "--pronounce", "lump=L AH M P"], "not one of the phrases"),
        (["--say", "lamp", "--pronounce", "L AE M P"], "TEXT=PHONEMES"),
        (["--say", "lamp", "--false-alarms", "0"], "greater than 0"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, saved, tmp_path, arguments, message):
    done = cli("new", "--from", saved, *arguments, "--out", tmp_path / "out")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert message in done.err
    assert not (tmp_path / "out").exists()


def test_the_base_is_never_replaced(cli, saved):
    assert cli("new", "--from", saved, "--say", "lamp", "--out", saved).status == 1
    assert load(saved).id == base().id


def test_a_base_without_phonemes_is_refused():
    with pytest.raises(KwsError, match="no phoneme outputs"):
        gru_kws.new("lamp", base=random_model())


@pytest.mark.slow
def test_the_expected_false_alarms_come_true_on_other_talk(tmp_path):
    # With the checks of each word, this babble would give too few events to count.
    recipe = (
        "[budget]\nfalse_alarms_per_hour = 150\n[decoder]\nword_cost = 15.0\nleast_margin = 0.0"
    )
    (tmp_path / "recipe.toml").write_text(recipe)
    texts = "hey lamp", "brighter", "open sesame", "kitchen fan"
    model = gru_kws.new(texts, base=base(), recipe=tmp_path / "recipe.toml")
    assert len(set(model.thresholds)) == len(texts)
    expected = sum(phrase.false_alarms_per_hour for phrase in phrases_of(model))
    scores = detector.scores(babble(1), model.recipe, model.trained_words, STEADY).reshape(-1, 6)
    found = len(detector.find_events(scores, model.fixed_thresholds, model.recipe)) / HOURS
    assert expected <= 150
    assert expected / 1.5 < found < expected * 1.5


@pytest.mark.slow
def test_commands_are_readier_behind_a_wake_phrase_and_short_phrases_are_named():
    alone, woken = (new_model(base(), ["brighter"], wake) for wake in (None, "hey lamp"))
    assert woken.thresholds[1] < alone.thresholds[0]
    weak = [note for note in notes(new_model(base(), ["at", "open sesame"])) if "short" in note]
    assert len(weak) == 1 and "'at'" in weak[0] and "sesame" not in weak[0]


def test_talk_that_holds_the_phrase_does_not_raise_its_threshold():
    logits = babble(0, rows=50)
    outputs = [5 + PHONEMES.index(p) for p in phonemes("hey lamp").split()]
    logits[:20, np.arange(101, 113, 2), outputs] = 3000

    def threshold(text):
        transcripts = [(row * 500, row * 500 + 500, text) for row in range(50)]
        packed = background.pack(
            {"speech": background.Outputs.of_logits(logits, STEADY[:50], transcripts)}
        )
        return new_model(replace(base(), background=packed), ["hey lamp"]).thresholds[0]

    assert threshold("HEY, LAMP OIL") < threshold("HELLO")


def trained_with(model, **settings):
    return replace(model, recipe=model.recipe.model_copy(update={"training": Training(**settings)}))


def test_a_teachers_outputs_stand_in_only_for_a_network_that_stayed_near_it(monkeypatch):
    monkeypatch.setattr(stored, "ROW_STEPS", 40)
    teacher, little = base(), EvaluationSet(speech=[Recording(demo.recording())])
    near, free = (
        stored.with_background(trained_with(teacher, distillation_weight=weight), little, teacher)
        for weight in (1.0, 0.0)
    )
    assert new_model(near, ["hey lamp"]).thresholds == new_model(teacher, ["hey lamp"]).thresholds
    with pytest.raises(KwsError, match="more speech to validate on"):
        new_model(free, ["hey lamp"])


def test_the_stored_outputs_are_the_networks(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "ROW_STEPS", 40)
    monkeypatch.setattr(stored, "_ROWS_AT_ONCE", 1)
    pcm, model = demo.recording()[:80_000], trained_with(phrase_model(1), store_outputs=True)
    speech = [Recording(pcm[:32_000]), Recording(pcm[32_000:], text="words")]
    save(stored.with_background(model, EvaluationSet(speech=speech)), tmp_path)
    (sound,) = background.unpack(load(tmp_path).background, 44).values()
    assert (sound.steps, sound.transcripts) == (120, [[50, 125, "words"]])
    features = frontend.features(pcm[25_600:51_200], model.recipe.front_end)
    assert sound.levels[1].tolist() == (features[:, 0] >> 7).reshape(40, 2).max(axis=1).tolist()
    logits = model.network.run(features.reshape(40, -1))[0][:, 4:].astype(int)
    under, kept = logits.max(axis=1, keepdims=True) - logits, -sound.logits()[1, :, 4:]
    assert np.abs(kept - under)[under < 1400].max() <= 256
    assert kept[under >= 1400].min() >= 1150


@pytest.mark.slow
def test_the_bases_own_words_keep_their_thresholds(shipped):
    before = dict(zip(shipped.words, shipped.thresholds, strict=True))
    for words in (["yes", "no", "stop", "go"], shipped.words):
        got = gru_kws.new(words).thresholds
        assert got == pytest.approx([before[word] for word in words], abs=0.08)


@pytest.mark.slow
def test_many_commands_do_not_raise_the_threshold_of_one():
    many = [f"{what} {n}" for what in ("volume", "set a timer for") for n in range(1, 73)]
    alone, among = (gru_kws.new(["stop", *more], wake="hey chef") for more in ([], many))
    assert among.thresholds[1] < alone.thresholds[1] + 0.05


@pytest.mark.slow
def test_a_note_names_the_budget_that_set_a_threshold():
    told = str(notes(gru_kws.new("and then")))
    assert "false_alarms_per_hour, on speech, set the threshold of 'and then'" in told
