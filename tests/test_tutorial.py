"""The commands of docs/tutorial.md, in order, with a virtual microphone and a short recipe."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gru_kws
from gru_kws.data import audio
from gru_kws.targets import flash
from speakers import SMALL, needs_voices, said, with_pauses

TUTORIAL = (Path(__file__).parents[1] / "docs/tutorial.md").read_text()
COMMANDS = [
    shlex.split(line)[line.startswith("gru-kws") :]
    for block in re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)
    for line in block.splitlines()
]


@needs_voices
@pytest.mark.slow
def test_the_tutorial(listen_to, cli, tmp_path, monkeypatch, offline):
    def speak(command, words):
        pcm = np.pad(with_pauses(words, 0.8)[0], audio.SAMPLE_RATE)
        return listen_to(pcm, *command[1:]).stdout

    def run(*command):
        done = cli(*command)
        assert done.status == 0, done.err
        return done

    def events_of(command):
        return re.findall(r" s  (.+)  \(", run(*command).out)

    monkeypatch.chdir(tmp_path)
    new, synthesize, in_qemu, listen, record, train, tuned, put_on_board, generate = COMMANDS

    Path("timer.yaml").write_text(re.search(r"```yaml\n(.*?)```", TUTORIAL, re.S)[1])
    run(*new)
    subprocess.run(synthesize, check=True)
    assert events_of(in_qemu) == ["hey chef", "SetTimer  minutes=25"]
    order = "hey chef, set a timer for 12 minutes"
    assert "SetTimer  minutes=12" in speak(listen, [said(order, take) for take in (0, 1)])

    takes = [said("hey chef", take) for take in range(10)]
    speak(record, takes)
    saved = sorted(Path("my_words/hey chef").iterdir())
    assert len(saved) == len(takes)
    # A microphone never gives the same samples twice, so training gets the takes as they were said.
    for number, (path, take) in enumerate(zip(saved, takes, strict=True)):
        assert len(audio.read(path)) >= len(take)
        path.unlink()
        audio.write(path.with_name(f"20270101-120000-{number:03}.wav"), with_pauses([take], 0.3)[0])
    Path("small.toml").write_text(SMALL.format(steps=240) + "commands = 12\n")
    found = re.search(r"hey chef: (\d+) takes", run(*train, "--recipe", "small.toml").err)
    assert int(found[1]) == 10
    model = gru_kws.load("my_model")
    assert model.words == ("hey chef", "cancel", "SetTimer")

    assert events_of(tuned) == events_of(in_qemu)
    heard = run("detect", "my_words", "--model", "my_model").out
    assert heard.count("hey chef") >= 2 * 7  # each line names the folder too
    texts = "cancel", "good morning", "hey chef", "yes", "start a timer for 40 minutes"
    events = gru_kws.detect(model, with_pauses([said(text, 10) for text in texts])[0])
    assert [(e.word, e.slots) for e in events] == [("hey chef", {}), ("SetTimer", {"minutes": 40})]

    drive = tmp_path / "media/XIAO-SENSE"
    drive.mkdir(parents=True)
    info = "Board-ID: Seeed_XIAO_nRF52840_Sense\nSoftDevice: S140 version 7.3.0\n"
    (drive / "INFO_UF2.TXT").write_text(info)
    monkeypatch.setattr(flash, "DRIVES", (f"{tmp_path}/media/*",))
    monkeypatch.setattr(flash.list_ports, "comports", list)
    run(*put_on_board)
    assert b"SetTimer" in next(drive.glob("*.uf2")).read_bytes()
    run(*generate)
    assert "hey chef" in Path("kws/README.md").read_text()
    constants = Path("kws/src/kws_config.h").read_text()
    assert all(f"#define {name} " in constants for name in re.findall(r"KWS_\w+", TUTORIAL))
