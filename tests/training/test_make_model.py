"""What `make model` runs, on a little of the real audio and with the shipped recipes cut down."""

import runpy
import shutil
import sys

import pytest
import tomli_w

import gru_kws
from gru_kws.data.folders import LeftOut
from gru_kws.data.transcripts import read
from gru_kws.files import shipped
from gru_kws.model.recipe import read_recipe
from speakers import needs_voices

SCRIPTS = shipped("models").parent / "scripts"
CUT_DOWN = {
    "network": {"layers": 1, "units": 16},
    "training": {"steps": 2, "batch": 4, "scene_seconds": 4.0},
    "synthesis": {"piper_voices": [], "takes": 0, "near_misses": 0, "other_words": 8},
}


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    names = runpy.run_path(str(SCRIPTS / "make-model"))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["make-model", *map(str, arguments)])
        names["main"]()

    return names | {"run": run}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_a_missing_set_stops_it(script, tmp_path):
    (tmp_path / "more_speech/train/speechocean762").mkdir(parents=True)
    with pytest.raises(SystemExit, match=r"238 recordings of esc10, .*voice, an4, .*allow-missing"):
        script["run"](tmp_path, "--out", tmp_path / "models")
    assert not (tmp_path / "models").exists()


def test_only_listed_recordings_are_taken_from_the_published_archives(script, tmp_path):
    first = {
        path.stem: path.read_text().split()[-1]
        for path in shipped("datasets").glob("lists/shipped/*.txt")
    }
    clip, noise = f"{first['speech-commands']}.wav", f"train/{first['esc10']}-41.wav"
    speech = [f"train/1/2/{first['librispeech-dev']}.flac", "train/1/2/1-2.trans.txt"]
    touch(tmp_path / "speech_commands_v1", clip)
    touch(tmp_path / "speech_commands", clip, "yes/other_nohash_0.wav")
    touch(tmp_path / "speech", *speech, "train/1/2/1-2-3.flac")
    touch(tmp_path / "noise", noise, "train/1-1-A-41.wav")
    assert script["prepare"](tmp_path) == script["prepare"](tmp_path)
    for folder, names in {
        "all_commands": [clip],
        "listed_speech": speech,
        "listed_noise": [noise],
    }.items():
        assert set((tmp_path / folder).rglob("*.*")) == {tmp_path / folder / n for n in names}


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("an4.transcription", '<s> "Go" on </s> (a-1)\n<s> NO </s> (b)\n'),
        ("old.csv", 'filename,text\na/1.wav,"""Go"" on"\nb.wav,no\n'),
        ("new.tsv", 'id\tpath\tsentence\n7\ta-1.wav\t"Go" on\n8\tb.wav\tno\n'),
    ],
)
def test_a_corpus_s_own_table_becomes_a_transcript(script, tmp_path, name, table):
    touch(folder := tmp_path / "more_speech/train/corpus", "a-1.wav")
    (folder / name).write_text(table)
    script["prepare"](tmp_path)
    assert [path.read_text() for path in folder.glob("*.trans.txt")] == ['a-1.wav "Go" on\n']


def test_untranscribed_speech_gets_the_recognizer_s_transcripts(script, tmp_path):
    transcripts = sorted(shipped("datasets").glob("transcripts/*"))
    assert transcripts
    for transcript in transcripts:
        name = transcript.name.removesuffix(".trans.txt")
        listed = (shipped("datasets") / f"lists/shipped/{name}.tsv").read_text().split()
        said = dict(line.split(" ", 1) for line in transcript.read_text("utf-8").splitlines())
        assert said.keys() <= set(listed)
        touch(folder := tmp_path / "more_speech/train" / name, first := min(said))
        script["prepare"](tmp_path)
        texts, _ = read([*folder.iterdir()], [folder / first], LeftOut())
        assert texts == {folder / first: said[first]}


def test_a_middle_stage_runs_where_there_is_a_recipe_and_small_learns_from_large(script, tmp_path):
    touch(tmp_path / "pretraining", "small-continued.toml", "large-continued.toml")
    earlier = {name: options for name, (_, options) in script["stages"](tmp_path).items()}
    assert earlier["small-continued"] == {"--from": "small-pretrained", "--teacher": "large"}
    assert earlier["large-continued"] == {"--from": "large-pretrained"}
    assert earlier["small"] == {"--from": "small-continued"}
    assert earlier["phonemes"] == {"--from": "phonemes-pretrained"}


@pytest.mark.slow
@needs_voices
def test_a_model_is_made_from_end_to_end(script, data, tmp_path, offline, capfd):
    """`small` goes through every kind of stage, since its teachers are trained first."""
    words = gru_kws.load().words
    wanted = {f"speech_commands/{word}": 3 for word in (*words, "bed")}
    for folder, count in (
        wanted | {"noise/train": 2, "speech/train": 2, "speech/validation": 8}
    ).items():
        (tmp_path / folder).mkdir(parents=True)
        files = sorted((data / folder).rglob("*.*"))
        for path in [*files[:count], *(path for path in files if path.suffix == ".txt")]:
            shutil.copy(path, tmp_path / folder)
    for recipe, _ in script["stages"](shipped("models")).values():
        table = read_recipe(recipe).model_dump(exclude_unset=True)
        table |= {name: table[name] | some for name, some in CUT_DOWN.items() if name in table}
        touch(tmp_path / "recipes", place := recipe.relative_to(shipped("models")))
        (tmp_path / "recipes" / place).write_text(tomli_w.dumps(table), encoding="utf-8")

    out = tmp_path / "models"
    command = tmp_path, "small", "--allow-missing", "--recipes", tmp_path / "recipes", "--out", out
    script["run"](*command)
    assert "the models will differ" in capfd.readouterr().err
    made = gru_kws.load(out / "small")
    assert made.words == words
    assert made.background
    assert gru_kws.load(out / "default-pretrained").words == words
    script["run"](*command)
    assert "Wrote" not in capfd.readouterr().out
