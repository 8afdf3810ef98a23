"""`gru-kws train`: what it takes on, what it refuses, and small runs to a working model."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gru_kws
from gru_kws.creating import cascade
from gru_kws.data import audio, download, public
from gru_kws.data.public import SETS
from gru_kws.errors import KwsError
from gru_kws.fixed.settings import Network
from gru_kws.model import folder
from gru_kws.model.recipe import Recipe
from gru_kws.model.training_settings import Training
from gru_kws.training import thresholds
from gru_kws.training.corpus.recordings import read_validation
from gru_kws.training.job import Folders
from gru_kws.training.planning.one_network import plan
from gru_kws.training.planning.settings import FINE_TUNING, FOR_WAKE_PHRASE
from gru_kws.training.planning.two_networks import plan_both
from gru_kws.training.synthesis import voices
from models import typed_model
from speakers import SMALL, needs_voices, said, with_pauses

pytestmark = [needs_voices, pytest.mark.usefixtures("offline")]


@pytest.fixture
def words(tmp_path):
    for word in ("Banana", "sheep"):
        (tmp_path / "words" / word).mkdir(parents=True)
        pcm, _ = with_pauses([said(word, take) for take in range(6)])
        audio.write(tmp_path / "words" / word / "takes.wav", pcm)
    return tmp_path / "words"


def without_espeak(monkeypatch):
    monkeypatch.setattr(voices, "shutil", SimpleNamespace(which=lambda program: None))


def heard(model, *texts):
    pcm, _ = with_pauses([said(text, 7) for text in texts], 2)
    return [event.word for event in gru_kws.detect(gru_kws.load(model), pcm)]


def test_folders_and_phrases_are_added_to_the_words_of_the_base(words, shipped):
    job = plan(Recipe(), Folders(words), say=["hey lamp", "YES"], base=shipped)
    assert job.recipe.words == (*shipped.words, "Banana", "sheep", "hey lamp")
    assert set(job.vocabulary.kept) == set(shipped.words)
    assert set(job.recipe.pronunciations) == {"Banana", "hey lamp"}
    assert job.recipe.training.steps == FINE_TUNING["training"]["steps"]
    assert job.recipe.credits == shipped.recipe.credits
    assert job.recipe.budget.accuracy is None


def test_a_list_of_words_replaces_them(words, shipped):
    recipe = Recipe(training=Training(steps=7))
    job = plan(recipe, Folders(words), words=[" banana", "stop"], base=shipped)
    assert (job.recipe.words, job.vocabulary.kept) == (("Banana", "stop"), ("stop",))
    assert job.recipe.training.steps == 7
    assert job.recipe.training.learning_rate == FINE_TUNING["training"]["learning_rate"]


def test_with_no_base_it_starts_from_the_shipped_network_unless_the_recipe_has_its_own(words):
    job = plan(Recipe(), Folders(words), wake="hey lamp")
    assert job.base.id == gru_kws.load(folder.phoneme_base()).id
    assert plan(Recipe(), Folders(words), words=["sheep"]).base.id == gru_kws.load("default").id
    assert (job.recipe.words, job.recipe.wake) == (("Banana", "sheep", "hey lamp"), "hey lamp")
    assert not plan(Recipe(network=Network(units=9)), Folders(words)).base


@pytest.mark.slow
def test_a_wake_phrase_stays_while_it_is_among_the_words():
    base = gru_kws.new(["lights on", "stop"], wake="hey lamp")
    job = plan(Recipe(), Folders(), words=["Hey lamp", "stop"], say=["brighter", "yes"], base=base)
    assert (job.recipe.wake, job.vocabulary.taught) == ("hey lamp", ("brighter",))
    assert not plan(Recipe(), Folders(), words=["stop"], say=["brighter"], base=base).recipe.wake


def test_a_wake_phrase_alone_has_small_to_itself(shipped):
    small = gru_kws.load("small")
    plain, named = (
        plan(Recipe(), Folders(), wake="hey lamp", words=words, base=small)
        for words in ([], ["hey lamp"])
    )
    assert plain.recipe == named.recipe
    assert plain.recipe.training.steps == FOR_WAKE_PHRASE["training"]["steps"]
    for more in ({"base": small, "say": ["lamp"]}, {"base": shipped}):
        assert "yes" in plan(Recipe(), Folders(), wake="hey lamp", **more).recipe.words


def test_a_folder_that_the_dictionary_lacks_gets_an_output_and_a_recipe_overrules(words):
    (words / "Banana").rename(words / "lichtaus")
    recipe = Recipe(pronunciations={"Hey Kiri": ("HH EY K IY R IY",)})
    job = plan(recipe, Folders(words), say=["hey kiri"])
    assert job.vocabulary.decoded == {"hey kiri": "HH EY K IY R IY"}
    assert '"hey kiri" is said HH EY K IY R IY' in job.describe()
    assert plan(Recipe(), Folders(words)).base.id == gru_kws.load("default").id
    assert "lichtaus" in plan(Recipe(), Folders(words), wake="Lichtaus").vocabulary.decoded


def guessed(recipe=None, **options):
    job = plan(recipe or Recipe(), Folders(), **options)
    return dict(zip(job.recipe.words, thresholds.priors(job), strict=True))


@pytest.mark.slow
def test_before_it_is_measured_each_phrase_has_a_threshold_of_its_own():
    wake, command = gru_kws.new(["lights on"], wake="hey lamp").thresholds
    got = guessed(say=["lights on", "lamp"], wake="hey lamp")
    assert wake < got["hey lamp"] < 2 * wake
    assert (got["lights on"], got["lamp"]) == (command, thresholds.COMMAND)
    assert guessed(say=["lights on"], wake="rob") == {"lights on": command, "rob": 0.7}
    assert guessed(say=["and then"])["and then"] == 0.45 > 2 * guessed(wake="snowboy")["snowboy"]
    among_many = guessed(say=["hey lamp"], base=gru_kws.load())["hey lamp"]
    assert among_many > guessed(say=["hey lamp"], words=["yes"], base=gru_kws.load())["hey lamp"]
    careless = Recipe.model_validate({"decoder": {"lead_in_cost": 0.0, "prominence_cost": 0.0}})
    assert guessed(careless, say=["hey lamp"])["hey lamp"] > got["hey lamp"]


@pytest.mark.slow
def test_a_word_keeps_its_threshold_only_in_the_same_role(shipped):
    base = gru_kws.new(["lights on", "stop"], wake="hey lamp")
    got = guessed(wake="stop", base=base)
    assert (got["lights on"], got["stop"]) == (base.thresholds[1], thresholds.WORD)
    got = guessed(Recipe(pronunciations={"yes": ("Y EH S",)}), say=["lamp"], base=shipped)
    assert got["yes"] != shipped.thresholds[0]
    assert got["no"] == shipped.thresholds[1]


@pytest.fixture
def sets(tmp_path, monkeypatch):
    """A folder as `download` fills it, with a recording or two in each public set."""
    monkeypatch.setattr(public, "SETS", SETS)
    monkeypatch.setenv(download.OWN_FOLDER, str(root := tmp_path / "public"))
    for entry in sum(SETS.values(), ()):
        own = root / download.sources()[entry.partition("/")[0]].archives[0].folder
        for split in ("train", "validation"):
            (own / split).mkdir(parents=True)
            audio.write(own / split / "a.wav", said("good morning"))
    return root


def test_a_user_with_no_speech_gets_the_public_sets(words, sets):
    job = plan(Recipe(), Folders(words, music=[words / "Banana"]), wake="hey lamp")
    sizes = [(len(job.data[k].train), len(job.data[k].validation)) for k in ("speech", "noise")]
    assert sizes == [(2, 3), (3, 3)]
    assert str(sets) not in job.data["music"].title
    assert job.recipe.budget.everyday_alarms_per_hour == 1


def test_only_the_users_own_sounds_are_decoded_before_training(words, sets):
    (damaged := sets / "everyday/effects/validation/a.wav").write_bytes(b"RIFF")
    assert read_validation(plan(Recipe(), Folders(words), wake="hey lamp")).noise
    with pytest.raises(KwsError, match=r"a\.wav is not a readable"):
        read_validation(plan(Recipe(), Folders(words, noise=[damaged.parents[1]]), wake="hey lamp"))


@pytest.mark.parametrize(("lost", "option"), [("speech", "speech"), ("everyday/effects", "noise")])
def test_without_a_public_set_it_stops_and_names_the_ways_out(cli, words, sets, lost, option):
    shutil.rmtree(sets / lost)
    done = cli("train", words, "--out", sets / "model")
    assert (done.status, done.err.count("\n"), (sets / "model").exists()) == (1, 1, False)
    assert all(text in done.err for text in (lost, f"--{option}", "set GRU_KWS_DATASETS"))
    assert plan(Recipe(), Folders(words, **{option: [words / "Banana"]}))


@pytest.mark.slow
def test_a_wrong_argument_is_refused_before_the_training_libraries_load():
    script = (
        "import sys; from gru_kws.cli import main; main(['train', 'nowhere', '--out', 'none']);"
        "print({'tensorflow', 'numba', 'onnxruntime'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("set()\n", "gru-kws: nowhere is not a folder\n")


def test_the_model_to_start_from_is_never_replaced(cli, words, tmp_path, shipped):
    folder.save(shipped, tmp_path / "m")
    done = cli("train", words, "--from", tmp_path / "m", "--out", tmp_path / "m")
    assert "would be replaced" in done.err
    assert "holds a trained model" in cli("new", "--say", "hey lamp", "--out", tmp_path / "m").err
    assert gru_kws.load(tmp_path / "m").id == shipped.id
    assert "holds a trained" in cli("train", words, "--out", folder.locate("default")).err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a folder"),
        (["nowhere"], "nowhere is not a folder"),
        (["words/sheep"], "needs a folder for each word"),
        (["words", "--words", "shep"], "no clips of 'shep'; the nearest is 'sheep'"),
        (["words", "--speech", "nowhere"], "nowhere is not a folder"),
        (["words", "--from", "words"], "not a model folder"),
        (["words", "--from", "default", "--recipe", "wide.toml"], "network.units must stay 128"),
        (["--say", " "], "cannot hold"),
        (["--say", "hey zorbix", "--say", "hey zorbicks"], "sound the same"),
        (["words", "--recipe", "stored.toml"], "need network.phonemes = true"),
        (["--wake", "hey (lamp|light)"], "must be one plain phrase"),
        (["--say", "two", "--say", "too"], "'two' and 'too'"),
        (["words", "--recipe", "hop.toml", "--teacher", "default"], "the teacher's [front_end]"),
        (["--say", "开灯", "--from", "default"], "--language"),
        (["--say", "it goes on and on for much longer than any command does"], "too long"),
        (["words", "--out", "."], "README.md is not part of an earlier model"),
    ],
)
def test_bad_input_gets_one_line(cli, words, monkeypatch, arguments, message):
    monkeypatch.chdir(words.parent)
    (words.parent / "wide.toml").write_text("[network]\nunits = 200")
    (words.parent / "small.toml").write_text(SMALL.format(steps=1))
    (words.parent / "stored.toml").write_text("[network]\n[training]\nstore_outputs = true")
    (words.parent / "hop.toml").write_text("[front_end]\nhop = 160")
    (words.parent / "README.md").write_text("mine")
    done = cli("train", "--out", "model", "--recipe", "small.toml", *arguments)
    assert done.status == 1
    assert message in done.err.splitlines()[-1]
    assert not (words.parent / "model").exists()
    assert (words.parent / "README.md").read_text() == "mine"


@pytest.mark.slow
def test_a_word_with_no_clips_and_a_broken_file_are_named(cli, words, tmp_path):
    (words / "lamp").mkdir()
    audio.write(words / "lamp/silent.wav", np.zeros(16_000, np.int16))
    assert "no usable clips of 'lamp'" in cli("train", words, "--out", tmp_path / "model").err
    (words / "lamp/cut.wav").write_bytes((words / "sheep/takes.wav").read_bytes()[:20])
    assert "cut.wav" in cli("train", words, "--out", tmp_path / "model").err


def test_broken_validation_speech_is_named_before_training(cli, words, tmp_path):
    (tmp_path / "talk").mkdir()
    (tmp_path / "talk/empty.wav").touch()
    done = cli("train", words, "--speech", tmp_path / "talk", "--out", tmp_path / "model")
    assert "empty.wav" in done.err.splitlines()[-1]
    assert "Training" not in done.err


def test_fine_tuning_needs_a_synthesizer(cli, words, tmp_path, monkeypatch):
    without_espeak(monkeypatch)
    done = cli("train", words, "--from", "default", "--out", tmp_path / "model")
    assert "install espeak-ng" in done.err


@pytest.mark.slow
def test_a_model_of_another_shape_learns_from_nothing(cli, words, tmp_path):
    recipe = SMALL.format(steps=400).replace("batch = 8", "batch = 8\nlearning_rate = 0.01")
    recipe += "[network]\nlayers = 1\nunits = 61\n[front_end]\nhop = 480\ncoefficients = 13\n"
    (tmp_path / "recipe.toml").write_text(recipe)
    (tmp_path / "talk").mkdir()
    for take in range(5):
        talk = said("we walked along the river until the evening came", take)
        audio.write(tmp_path / f"talk/{take}.wav", with_pauses([talk])[0])
    out = tmp_path / "model"
    options = ["--recipe", tmp_path / "recipe.toml", "--speech", tmp_path / "talk"]
    done = cli("train", words, *options, "--out", out)
    assert done.status == 0, done.err
    assert "sheep: 6 takes in 1 files" in done.err
    assert heard(out, "sheep", "window", "banana") == ["sheep", "Banana"]
    assert "too little speech to support a budget" in (out / folder.CARD).read_text()
    assert json.loads((out / folder.METRICS).read_text())["false_alarms_per_hour"] == 0
    assert gru_kws.load(out).thresholds == (0.7, 0.7)


@pytest.mark.slow
def test_one_step_runs_with_reset_after_and_without_a_synthesizer(
    cli, words, tmp_path, monkeypatch
):
    without_espeak(monkeypatch)
    shape = "[network]\nlayers = 3\nunits = 5\nreset_after = true\n[front_end]\nhop = 160\n"
    (tmp_path / "recipe.toml").write_text(SMALL.format(steps=1) + shape)
    (tmp_path / "talk").mkdir()
    audio.write(tmp_path / "talk/pause.wav", np.zeros(600 * audio.SAMPLE_RATE, np.int16))
    options = ["--recipe", tmp_path / "recipe.toml", "--speech", tmp_path / "talk"]
    done = cli("train", words, *options, "--out", tmp_path / "model")
    assert done.status == 0, done.err
    assert "the budget is 3" in done.err
    layers = gru_kws.load(tmp_path / "model").floating.layers
    assert [layer.reset_after for layer in layers] == [True] * 3


@pytest.mark.slow
def test_added_words_are_heard_and_stay_through_a_second_fine_tuning(cli, words, tmp_path, shipped):
    (tmp_path / "recipe.toml").write_text(SMALL.format(steps=300))
    options = ["--recipe", tmp_path / "recipe.toml"]
    done = cli("train", words, "--from", "default", *options, "--out", tmp_path / "model")
    assert done.status == 0, done.err
    said_words = ["yes", "sheep", "window", "stop", "banana"]
    assert heard(tmp_path / "model", *said_words) == ["yes", "sheep", "stop", "Banana"]
    assert gru_kws.load(tmp_path / "model").thresholds[:10] == shipped.thresholds

    options += ["--from", tmp_path / "model", "--say", "good night"]
    done = cli("train", *options, "--out", tmp_path / "again")
    assert done.status == 0, done.err
    expected = ["yes", "sheep", "stop", "Banana", "good night"]
    assert heard(tmp_path / "again", *said_words, "good night") == expected
    assert "| sheep | kept from the first model" in (tmp_path / "again" / folder.CARD).read_text()


def test_phrases_that_are_kept_keep_their_near_misses():
    base = typed_model("unlock the door", base=gru_kws.load(folder.phoneme_base()))
    job = plan(Recipe(), Folders(), say=["brighter"], base=base)
    assert "lock" in [word.text for word in job.recipe.grammar.words]


def test_each_of_two_networks_gets_the_pronunciations_of_its_own_words(shipped):
    recipe = Recipe(pronunciations={"kiri": "K IY R IY", "lamp": "L AA M P"})
    given = {"words": ["yes"], "say": ["lamp brighter"], "wake": "hey kiri", "base": shipped}
    jobs = plan_both(recipe, Folders(), **given, teacher=None, sentences=(), wake_model=None)
    assert [job.recipe.words for job in jobs] == [("yes", "lamp brighter"), ("hey kiri",)]
    assert "L AA M P" in jobs[0].recipe.pronunciations["lamp brighter"][0]
    assert jobs[1].recipe.pronunciations["hey kiri"] == ("HH EY | K IY R IY",)


def test_a_wake_model_must_agree_with_the_wake_phrase_and_the_sentences(shipped):
    lamp = typed_model("hey lamp", base=shipped)
    given = {"words": (), "base": shipped, "teacher": None, "sentences": (), "wake_model": lamp}
    with pytest.raises(KwsError, match="hears 'hey lamp', so leave out --wake"):
        plan_both(Recipe(), Folders(), say=["brighter"], wake="alexa", **given)
    with pytest.raises(KwsError, match="a sentence holds the wake phrase"):
        plan_both(Recipe(), Folders(), say=["(hey|the) lamp off"], wake=None, **given)


@pytest.mark.slow
def test_a_model_is_tuned_on_its_sentences(cli, tmp_path):
    (tmp_path / "recipe.toml").write_text(SMALL.format(steps=3) + "commands = 12")
    (tmp_path / "fan.yaml").write_text(
        "intents: {Fan: {data: [{sentences: ['set the fan to level {1..5:speed}']}]}}"
    )
    options = "--recipe", tmp_path / "recipe.toml", "--sentences", tmp_path / "fan.yaml"
    done = cli("train", *options, "--out", tmp_path / "model")
    assert done.status == 0, done.err
    pcm, _ = with_pauses([said("set the fan to level three", 7)])
    events = gru_kws.detect(gru_kws.load(tmp_path / "model"), pcm)
    assert [(event.word, event.slots) for event in events] == [("Fan", {"speed": 3})]


@pytest.mark.slow
def test_beside_a_large_network_the_wake_phrase_gets_its_own(cli, tmp_path, monkeypatch, shipped):
    monkeypatch.setattr(cascade, "ALWAYS_ON_WEIGHTS", shipped.network.macs - 1)
    (tmp_path / "recipe.toml").write_text(SMALL.format(steps=3))
    options = "--recipe", tmp_path / "recipe.toml", "--from", "default", "--words", "yes,stop"
    out = tmp_path / "model"
    done = cli("train", *options, "--wake", "hello computer", "--out", out)
    assert done.status == 0, done.err
    model = gru_kws.load(out)
    assert model.wake_model.recipe.network == gru_kws.load("small").recipe.network
    assert not model.metrics_are_stale
    assert heard(out, "yes", "hello computer", "stop") == ["hello computer", "stop"]
    assert "holds a trained model" in cli("new", "--say", "hey lamp", "--out", out).err
