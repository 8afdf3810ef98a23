"""The generated component under ESPHome itself, whose pins need an environment of its own."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

import gru_kws
from gru_kws.files import cache_folder
from models import random_model
from speakers import needs_voices, said, with_pauses
from spoken import ODD_WORDS, heard

PROJECT = Path(__file__).parent / "projects/esphome"
ESPHOME = cache_folder("esphome") / "bin/esphome"
SENTENCES = """
language: en
intents:
  SetTimer: {data: [{sentences: ["set a timer for {minutes} minutes"]}]}
  LightsOn: {data: [{sentences: ["turn on the {room} lights"]}]}
lists:
  minutes: {range: {from: 1, to: 12}}
  room: {values: [kitchen, bedroom]}
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not ESPHOME.exists(), reason="needs ESPHome: run scripts/setup test"),
]


def esphome(*arguments):
    done = subprocess.run([ESPHOME, *arguments], capture_output=True, text=True, timeout=900)
    return done.returncode, done.stdout + done.stderr


def generated(config):
    status, printed = esphome("compile", "--only-generate", config)
    assert status == 0, printed
    return next(config.parent.glob(".esphome/build/*/src"))


def test_the_example_is_valid_for_an_esp32_and_a_wrong_one_is_named(tmp_path):
    gru_kws.generate(random_model(words=ODD_WORDS), tmp_path / "words", prefix="lamp")
    example = tmp_path / "words/examples/esphome/lamp_microphone.yaml"
    config = yaml.safe_load(example.read_text())
    config["lamp_spotter"]["on_command"] += [
        {"command": word, "then": [{"lamp_spotter.start": None}]} for word in ODD_WORDS[:7]
    ]
    example.write_text(yaml.safe_dump(config))
    source = generated(example)
    labels = re.findall(r"add_command_trigger\((\d+),", (source / "main.cpp").read_text())
    assert list(map(int, labels)) == [0, *range(2, 9)]
    needs = yaml.safe_load((source / "idf_component.yml").read_text())["dependencies"]
    assert needs["words"] == {"path": str(tmp_path / "words")}

    config["lamp_spotter"]["on_command"][1]["command"] = "turn of"
    example.write_text(yaml.safe_dump(config))
    status, printed = esphome("config", example)
    assert status and "did you mean 'turn on'" in printed


@needs_voices
def test_its_triggers_get_the_wake_phrase_the_commands_and_their_slots(cli, tmp_path):
    project = shutil.copytree(PROJECT, tmp_path / "project")
    (tmp_path / "sentences.yaml").write_text(SENTENCES)
    made = "--wake", "hey computer", "--say", "good night", "--out", tmp_path / "model"
    assert cli("new", "--sentences", tmp_path / "sentences.yaml", *made).status == 0
    model = gru_kws.load(tmp_path / "model")
    gru_kws.generate(model, project / "words", prefix="lamp")

    source, library = generated(project / "host.yaml"), project / "words/src"
    # As one unit, ESPHome's files compile many times faster. Two of their private names clash.
    (tmp_path / "whole.cpp").write_text(
        "".join(
            f'#define TAG TAG_{n}\n#define BASE64_CHARS CHARS_{n}\n#include "{path}"\n'
            "#undef TAG\n#undef BASE64_CHARS\n"
            for n, path in enumerate(sorted(source.glob("esphome/**/*.cpp")))
        )
    )
    flags = ["-std=gnu++20", "-DUSE_HOST", f"-I{source}", f"-I{library}"]
    subprocess.run(["cc", "-c", *library.glob("*.c")], cwd=tmp_path, check=True)
    units = "whole.cpp", source / "main.cpp", *tmp_path.glob("*.o")
    subprocess.run(["g++", *flags, *units], cwd=tmp_path, check=True)

    texts = ["hey computer", "set a timer for ten minutes", "turn on the kitchen lights"]
    texts += ["good night", "hey computer"]
    pcm = np.pad(with_pauses([said(text) for text in texts], 1.5)[0], (16_000, 0))
    assert len(heard(model, pcm)) == len(texts)

    def printed(stall):
        variables = os.environ | {"STALL": str(stall), "HOME": str(tmp_path)}
        program = tmp_path / "a.out"
        return subprocess.check_output(program, input=pcm.tobytes(), env=variables, timeout=600)

    assert printed(20).decode().splitlines() == [
        "wake hey computer",
        *("any SetTimer", "timer 10 0"),
        *("any LightsOn", "lights kitchen -1"),
        "any good night",
    ]
    assert printed(40) == printed(20)  # the queue overflows, and it goes on
