"""Python and the command line replace the same folders, and spare the same."""

from dataclasses import replace

import pytest

import gru_kws
from gru_kws.model import folder


def contents(place):
    return {path.name: path.read_bytes() for path in place.iterdir()}


@pytest.fixture(scope="module")
def typed():
    return gru_kws.new("yes")


@pytest.fixture
def trained(tmp_path, shipped):
    folder.save(shipped, tmp_path / "trained", retrained=True)
    return tmp_path / "trained"


def test_no_other_model_replaces_a_trained_one(trained, typed, shipped, cli):
    before = contents(trained)
    assert typed.tflite == shipped.tflite  # the same weights do not make it the same model
    for other in typed, gru_kws.load("small"):
        with pytest.raises(gru_kws.KwsError, match="holds a trained model") as refusal:
            gru_kws.save(other, trained)
    assert cli("new", "--say", "yes", "--out", trained).err == f"gru-kws: {refusal.value}\n"
    assert contents(trained) == before


def test_a_trained_model_gives_way_to_its_own_settings_and_to_training(trained, shipped):
    stricter = replace(shipped, thresholds=(0.99,) * len(shipped.words))
    gru_kws.save(stricter, trained)
    assert gru_kws.load(trained).id == stricter.id
    folder.save(small := gru_kws.load("small"), trained, retrained=True)
    assert gru_kws.load(trained).id == small.id


@pytest.mark.parametrize("name", folder.SHIPPED)
def test_training_spares_every_shipped_model(name):
    with pytest.raises(gru_kws.KwsError, match="choose another output folder"):
        folder.check_save(folder.locate(name), retrained=True)


@pytest.mark.slow
def test_a_typed_model_is_replaced_until_it_is_edited(tmp_path, typed, cli):
    gru_kws.save(typed, out := tmp_path / "typed")
    assert cli("new", "--say", "no", "--out", out).status == 0
    gru_kws.save(typed, out)
    (out / "README.md").write_text("my notes")
    with pytest.raises(gru_kws.KwsError, match="was edited since") as refusal:
        gru_kws.save(typed, out)
    assert cli("new", "--say", "no", "--out", out).err == f"gru-kws: {refusal.value}\n"


def test_a_library_never_replaces_a_model(trained, shipped, cli):
    before = contents(trained)
    with pytest.raises(gru_kws.KwsError, match=r"README\.md") as refusal:
        gru_kws.generate(shipped, trained)
    assert cli("generate", "--out", trained).err == f"gru-kws: {refusal.value}\n"
    assert contents(trained) == before
