"""The report, as a reader gets it: in a real browser, with a phone's screen by default."""

import base64
import io
import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

import timer
from browser import DESKTOP, PHONE, chromium, tabs
from gru_kws.cli import main
from gru_kws.cost import profile
from gru_kws.data import audio, corpus
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.model.folder import save
from gru_kws.report import figures as report_figures
from gru_kws.report import write_report
from gru_kws.report.timeline import network_lanes
from gru_kws.targets import demo
from models import phrase_model
from speakers import needs_voices, said
from spoken import renamed

pytestmark = pytest.mark.slow

# Users' text, with every character that means something in HTML, in a script or in a template.
WORD, FILE = '<b id=x>开灯 & {{1}} "', "<img id=x> '$1'.wav"
SCRIPT_WORD = "</script><!--"


def said_yes():
    """The demo recording says "yes", "down", "right" and "no", in 1.5 s each."""
    return demo.recording()[:24_000]


@pytest.fixture(scope="module")
def report(tmp_path_factory, shipped, data):
    """Ten clips each of "yes" (renamed) and "no", and three mislabelled ones."""
    folder = tmp_path_factory.mktemp("report")
    save(renamed(shipped, {"yes": WORD, "up": SCRIPT_WORD}), folder / "m")
    held_out = corpus.only(corpus.clips(data / "speech_commands"), "validation")
    for word, label, count in (
        ("yes", WORD, 10),
        ("no", "no", 10),
        ("go", "no", 1),
        ("yes", "x", 1),
    ):
        (folder / "clips" / label).mkdir(parents=True, exist_ok=True)
        for number, clip in enumerate([c for c in held_out if c.word == word][:count]):
            shutil.copy(clip.source, folder / "clips" / label / f"{word}{number} {FILE}")
    (folder / "clips/left").mkdir()
    audio.write(folder / "clips/left/late.wav", np.pad(said_yes(), (100_000, 30_000)))
    for kind in ("speech", "noise"):
        (folder / kind).mkdir()
        shutil.copy(demo.PATH, folder / kind / FILE)
    options = {"model": "m", "clips": "clips", "speech": "speech", "noise": "noise"}
    options["recording"] = f"speech/{FILE}"
    arguments = [f"--{name}={folder / path}" for name, path in options.items()]
    assert main(["report", *arguments, f"--out={folder}"]) == 0
    figures = json.loads((folder / "report.json").read_text())
    return SimpleNamespace(folder=folder, figures=figures, arguments=arguments)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_page(browser):
    with tabs(browser) as open_tab:
        yield lambda folder, *viewport: open_tab(folder / "report.html", *viewport)


@pytest.fixture(scope="module", params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def page(request, browser, report):
    """The page of `report`, which its tests share."""
    with tabs(browser) as open_tab:
        yield open_tab(report.folder / "report.html", request.param)


def sound_of(player):
    content = base64.b64decode(player.get_attribute("src").partition(",")[2])
    return soundfile.read(io.BytesIO(content), dtype="int16", frames=60 * 16_000)[0]


def test_the_page_shows_the_figures_of_the_json_and_of_evaluate(report, page, cli):
    figures = report.figures
    evaluated = json.loads(cli("evaluate", *report.arguments[:-1], "--json").out)
    assert evaluated["details"] == figures["details"]
    low, high = figures["details"]["hit_rate"]["interval"]
    expect(page.locator("#hit_rate")).to_contain_text(f"{figures['hit_rate']:.1%}")
    expect(page.locator("#hit_rate")).to_contain_text(f"{low:.1%} to {high:.1%}")
    cells = page.locator("#confusion td[class]").all_text_contents()
    assert [int(cell or 0) for cell in cells] == np.ravel(figures["confusion"]).tolist()
    assert np.trace(figures["confusion"]) / 23 == figures["accuracy"]
    verdicts = page.locator("#budgets .verdict").all_text_contents()
    assert verdicts == [check["verdict"] for check in figures["budgets"]]
    by_name = {check["name"]: check["verdict"] for check in figures["budgets"]}
    assert (verdicts[0], by_name["false_alarms_per_hour"]) == ("pass", "fail")
    assert by_name["accuracy"] != "pass"
    expect(page.locator("#rooms")).to_contain_text("talker 15 dB SNR")
    expect(page.locator(".note")).to_contain_text("stale")
    expect(page.locator("#cost")).to_contain_text(f"{figures['cost']['cycles']:,}")
    expect(page.locator("#engines tr")).to_have_count(4)
    expect(page.locator("#robustness svg")).to_have_count(4)
    (chosen,) = (point for point in figures["trade_off"] if point["chosen"])
    for name in ("hit_rate", "wrong_rate", "false_accept_rate", "false_alarms_per_hour"):
        assert chosen[name] == figures["details"][name]
    assert sum(each["hits"] for each in figures["delays"]) == chosen["hit_rate"]["count"]
    expect(page.locator("#engines .column")).to_have_count(len(figures["delays"]))


def test_users_text_stays_text_and_no_path_is_given_away(report, page):
    expect(page.locator("#x")).to_have_count(0)
    assert {WORD, SCRIPT_WORD} < set(page.locator(".words bdi").all_text_contents())
    expect(page.locator("#mistakes")).to_contain_text(f"no/go0 {FILE}")
    expect(page.locator("#peaks")).to_contain_text(WORD)
    assert str(report.folder) not in page.content() + json.dumps(report.figures)


def test_each_words_misses_can_be_played_weakest_first_and_all_are_in_the_json(report, page):
    mistakes, details = report.figures["mistakes"], report.figures["details"]
    assert len(mistakes["misses"]) == details["hit_rate"]["total"] - details["hit_rate"]["count"]
    assert len(mistakes["false_alarms"]) == details["false_alarms_per_hour"]["count"] == 4
    (mislabelled,) = (each for each in mistakes["misses"] if each["file"] == f"no/go0 {FILE}")
    assert mislabelled["heard"] == ["go"] and "“go”" in mislabelled["reason"]
    assert [each["heard"] for each in mistakes["false_accepts"]] == [[WORD]]
    rates = report.figures["hit_rate_by_word"]
    weak = sorted((word for word in rates if rates[word] < 1), key=rates.get)
    expect(page.locator("#misses summary b")).to_have_text(weak)
    assert weak[0] == "left" and "no" in weak
    expect(page.locator("#misses")).to_contain_text(f"for want of clips: {SCRIPT_WORD}, down")
    page.click("h1")  # browsers play nothing before the reader has touched the page
    play = "all => Promise.all(all.map(sound => sound.play().then(() => sound.duration)))"
    seconds = page.locator("#mistakes audio").evaluate_all(play)
    assert len(seconds) == sum(map(len, mistakes.values()))
    assert all(0.5 < each <= 4 for each in seconds)


def test_a_miss_that_starts_late_in_its_clip_plays_the_word(page):
    late = page.locator(".mistake", has_text="Said left")
    assert said_yes()[5000:12_000].tobytes() in sound_of(late.locator("audio")).tobytes()


def test_a_miss_that_is_heard_alone_is_explained_by_what_came_before_it(
    shipped, cli, tmp_path, no_arm_tools, open_page
):
    """With a long hold-off, the first word of a stream keeps the second from firing."""
    detector = shipped.recipe.detector.model_copy(update={"hold_off_ms": 4000})
    recipe = shipped.recipe.model_copy(update={"detector": detector})
    save(replace(shipped, recipe=recipe), tmp_path / "m")
    clips = {"yes": said_yes()[2000:18_000], "down": demo.recording()[26_000:42_000]}
    for word, pcm in clips.items():
        (tmp_path / "clips" / word).mkdir(parents=True)
        audio.write(tmp_path / "clips" / word / "a.wav", pcm)
    arguments = ["--model", tmp_path / "m", "--clips", tmp_path / "clips", "--out", tmp_path]
    arguments += ["--recording", tmp_path / "clips/yes/a.wav", "--json"]
    figures = json.loads(cli("report", *arguments).out)
    (miss,) = figures["mistakes"]["misses"]
    assert (miss["file"], miss["before"], miss["heard_alone"]) == ("yes/a.wav", "down/a.wav", True)
    page = open_page(tmp_path)
    expect(page.locator("#peaks .heard b")).to_have_text(["yes"])
    for text in ("too soon after the word before it", "Alone, from a fresh state", "down/a.wav"):
        expect(page.locator("#in-stream")).to_contain_text(text)
    stream = np.concatenate([np.pad(clips["down"], (0, 16_000)), np.pad(clips["yes"], (0, 8000))])
    assert np.array_equal(sound_of(page.locator("#in-stream audio")), stream)


def test_a_sensitivity_shows_every_rate_with_the_verdict_of_evaluate(report, page, cli):
    evaluated = cli("evaluate", *report.arguments[:-1], "--sensitivity=82", "--json").out
    checks = {check["name"]: check for check in json.loads(evaluated)["budgets"]}
    (point,) = (each for each in report.figures["trade_off"] if each["sensitivity"] == 82)
    assert point["budgets"] == [
        check
        for name, check in checks.items()
        if name != "accuracy" and check["measured"] is not None
    ]
    noise = checks["noise_alarms_per_hour"]
    page.fill("#sensitivity", "50")
    page.locator("#definitions summary").focus()
    for _ in range(5):  # the focus also stops at each card that scrolls
        if not page.evaluate("document.activeElement.id === 'sensitivity'"):
            page.keyboard.press("Tab")
    for _ in range(16):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#setting")).to_have_text("82")
    expect(page.locator("#broken")).to_contain_text("alarms in noise")
    shown = f"{noise['measured']:,.1f} per hour"
    chart = page.locator("#trade-off figure", has_text="Alarms in noise")
    expect(chart.locator("p")).to_have_text(f"{shown} budget {noise['limit']:,.1f} per hour")
    expect(chart.locator(".verdict")).to_have_text("fail")
    titles = page.locator("#trade-off figure h3").all_text_contents()
    assert {"Wrong commands", "Alarms in speech", "Alarms in all everyday sound"} < set(titles)
    page.click("#trade-off summary")
    expect(page.locator("#rates tr.chosen")).to_contain_text(f"{shown} fail")


def test_each_dot_gives_its_own_value(report, page):
    chart = page.locator("#trade-off figure").first
    chart.evaluate("chart => chart.scrollIntoView({ block: 'center' })")
    tip = "([x, y]) => document.elementFromPoint(x, y).parentNode.firstElementChild.textContent"
    for point in report.figures["trade_off"][21:28]:
        at, rate = point["sensitivity"], f"{point['hit_rate']['value']:.1%}"
        box = chart.locator(f"[data-at='{at}'] circle").bounding_box()
        centre = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
        assert page.evaluate(tip, centre) == f"sensitivity {at}: {rate}"
        page.mouse.click(*centre)
        expect(page.locator("#setting")).to_have_text(str(at))
        expect(chart.locator("output")).to_have_text(rate)


def test_the_curves_start_from_the_headline_or_name_the_difference(
    report, open_page, cli, tmp_path, no_arm_tools, monkeypatch
):
    assert report.figures["curves"]["clean"] == report.figures["details"]["hit_rate"]
    page, headline = open_page(report.folder), f"{report.figures['hit_rate']:.1%}"
    expect(page.locator("#robustness")).to_contain_text(f"clean hit rate is {headline}")
    expect(page.locator("#definitions")).to_contain_text("of those that reach 0.2")
    monkeypatch.setattr(report_figures, "SAMPLE_CLIPS", 3)
    assert cli("report", *report.arguments[:2], "--out", tmp_path).status == 0
    page = open_page(tmp_path)
    expect(page.locator("#robustness")).to_contain_text("a sample of 3 keyword clips")
    expect(page.locator("#robustness")).to_contain_text(f"where the headline has {headline}")
    expect(page.locator("#engines")).to_contain_text("differs from the headline's")


def test_every_verdict_is_on_the_screen(page):
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    hidden = """all => all.filter(each =>
        each.getBoundingClientRect().right > each.closest(".card").getBoundingClientRect().right)"""
    assert page.locator(".verdict").evaluate_all(hidden) == []


def test_the_reader_steps_through_a_recording(report, page, open_page, shipped):
    page = open_page(report.folder, page.viewport_size)  # a fresh one, with nothing in focus
    first, *_, last = report.figures["recording"]["peaks"]
    expect(page.locator("#now")).to_contain_text(f"{first['time']:.2f} s")
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    page.click("#forward")
    page.press("#frame", "ArrowRight")
    expect(page.locator("#now")).to_contain_text(f"{first['time'] + 0.06:.2f} s")
    page.click("#network summary")
    expect(page.locator(".lane")).to_have_count(3 + 4 * len(shipped.floating.layers))
    page.locator(".plot").last.click()
    middle = int(page.get_attribute("#frame", "max")) / 2
    assert int(page.input_value("#frame")) == pytest.approx(middle, abs=2)
    page.locator("#peaks button").last.click()
    expect(page.locator("#now")).to_contain_text(f"{last['time']:.2f} s")
    page.click("#play")
    expect(page.locator("#frame")).to_have_value(page.get_attribute("#frame", "max"))
    colours = """all => all.map(c =>
        new Set(c.getContext("2d").getImageData(0, 0, c.width, c.height).data).size)"""
    assert min(page.locator("canvas").evaluate_all(colours)) > 20


def test_each_peak_has_its_reason_and_the_wake_window_is_drawn(
    shipped, cli, tmp_path, no_arm_tools, open_page
):
    """The demo recording, for a model that "down" wakes for a second, and that is deaf to "no"."""
    detector = shipped.recipe.detector.model_copy(update={"wake_window_ms": 1000})
    recipe = shipped.recipe.model_copy(update={"detector": detector, "wake": "down"})
    thresholds = dict(zip(shipped.words, shipped.thresholds, strict=True)) | {"no": 0.9999}
    model = replace(shipped, recipe=recipe, thresholds=tuple(thresholds.values()))
    save(model, tmp_path / "m")
    arguments = ["--model", tmp_path / "m", "--recording", demo.PATH, "--out", tmp_path]
    assert "“down” had not been heard" in cli("report", *arguments).out
    trace = open_engine("host", model).run(demo.recording())
    (wake,) = trace.events
    page = open_page(tmp_path)
    for word, reason in {
        "yes": "The wake window was closed: “down” had not been heard.",
        "down": "Heard. It opens the wake window.",
        "right": f"The wake window had closed at {wake.time + 1:.2f} s",
        "no": "Under its threshold of 1.00: a sensitivity of 5",
    }.items():
        line = page.locator("#peaks li", has=page.get_by_text(word, exact=True))
        score = trace.scores[:, model.labels.index(word)].max() / 32768
        threshold = model.fixed_thresholds[model.words.index(word)] / 32768
        expect(line).to_contain_text(f"score {score:.2f}, threshold {threshold:.2f}")
        expect(line).to_contain_text(reason)
    expect(page.locator("#peaks li").first).to_be_in_viewport()
    painted = """async canvas => {
      await new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame));
      const row = canvas.getContext("2d").getImageData(0, 1, canvas.width, 1).data;
      const solid = row.filter((_, at) => at % 4 === 3);
      return [solid.indexOf(255) / canvas.width, solid.lastIndexOf(255) / canvas.width];
    }"""
    seconds = (len(demo.recording()) + len(audio.TAIL)) / 16_000
    drawn = seconds * np.array(page.locator("#window").evaluate(painted))
    assert drawn == pytest.approx([wake.time, wake.time + 1], abs=0.06)


@needs_voices
def test_sentences_show_their_slots_and_their_doubts(tmp_path, no_arm_tools, open_page):
    audio.write(tmp_path / "said.wav", timer.recording())
    labels = [("SetTimer", {"dish": "chicken", "minutes": count}) for count in (12, 40)]
    clips = [
        corpus.Recording(said(timer.SAID[0], take=4), intent, slots=slots)
        for intent, slots in [*labels, ("Heat", {})]
    ]
    figures = write_report(timer.model(), EvaluationSet(clips), tmp_path, tmp_path / "said.wav")
    heard = [(p["word"], p["slots"]) for p in figures["recording"]["peaks"] if p["heard"]]
    assert heard == [("hey computer", {}), ("SetTimer", {"dish": timer.DISH, "minutes": 25})]
    page = open_page(tmp_path)
    lines = page.locator("#peaks li")
    expect(lines.filter(has_text="minutes: 12")).to_contain_text("The wake window was closed")
    expect(lines.filter(has_text=f"dish: {timer.DISH}")).to_contain_text("Heard.")
    expect(lines.last).to_contain_text("Not understood")
    expect(page.locator("#misses .slot")).to_contain_text(["minutes: 40", "minutes: 12"])
    expect(page.locator("#misses .reason")).to_contain_text(["“SetTimer” won", "other slots"])
    expect(page.locator("#words")).to_contain_text("SetTimer50.0%")
    expect(page.locator("#robustness svg, #engines svg")).to_have_count(5)
    expect(page.locator("#x")).to_have_count(0)


@pytest.mark.parametrize("two_frames", [False, True])
def test_the_states_shown_are_those_of_the_c(shipped, two_frames):
    model = phrase_model(2) if two_frames else shipped
    engine, pcm = open_engine("host", model), np.pad(demo.recording(), (32_000, 0))
    trace = engine.run(pcm)
    lanes = [lane for lane in network_lanes(model, trace) if "state" in lane["title"]]
    levels = [
        np.frombuffer(base64.b64decode(e["bytes"]), "u1").reshape(-1, e["rows"]) for e in lanes
    ]
    assert not trace.awake.all()
    assert np.abs(np.hstack(levels) / 127.5 - 1 - trace.states / 2**28)[trace.awake].mean() < 0.02


@pytest.fixture
def no_arm_tools(monkeypatch):
    def no_compiler(model):
        raise KwsError("arm-none-eabi-gcc is missing")

    monkeypatch.setattr(profile, "of_model", no_compiler)


def test_without_data_or_arm_tools_it_says_what_is_missing(cli, tmp_path, no_arm_tools, open_page):
    figures = json.loads(cli("report", "--out", tmp_path, "--json").out)
    assert figures == json.loads((tmp_path / "report.json").read_text())
    assert {check["verdict"] for check in figures["budgets"]} == {"not checked"}
    notes = open_page(tmp_path).locator(".note")
    expect(notes).to_contain_text(["--clips", "--speech", "arm-none-eabi-gcc"])


@pytest.mark.parametrize(("option", "file"), [("--clips", "yes/a.wav"), ("--speech", "a.wav")])
def test_a_single_short_silent_file_still_gives_a_page(cli, tmp_path, no_arm_tools, option, file):
    (path := tmp_path / "in" / file).parent.mkdir(parents=True)
    audio.write(path, np.zeros(400, np.int16))
    result = cli(
        "report", option, tmp_path / "in", "--recording", path, "--out", tmp_path, "--json"
    )
    assert json.loads(result.out)["data"] == {option[2:]: {"files": 1, "split": "all"}}
    assert "NaN" not in result.out
    assert "pass" not in {check["verdict"] for check in json.loads(result.out)["budgets"]}


def test_a_model_with_a_wake_phrase_and_two_frames_per_step_needs_no_litert(
    cli, tmp_path, no_arm_tools, open_page, monkeypatch
):
    model = phrase_model(2)
    save(
        replace(model, recipe=model.recipe.model_copy(update={"wake": "phrase 0"})), tmp_path / "m"
    )
    for word, pcm in zip(model.words, np.array_split(demo.recording(), 3), strict=True):
        (tmp_path / "clips" / word).mkdir(parents=True)
        audio.write(tmp_path / "clips" / word / "a.wav", pcm)
    monkeypatch.setattr("gru_kws.report.figures.find_spec", lambda name: None)
    folders = {"model": tmp_path / "m", "clips": tmp_path / "clips", "speech": demo.PATH}
    assert cli("report", *(f"--{k}={v}" for k, v in folders.items()), "--out", tmp_path).status == 0
    page = open_page(tmp_path)
    expect(page.locator("#rooms")).to_contain_text("wake, then command")
    expect(page.locator("#engines tr")).to_have_count(3)
    expect(page.locator(".lane")).to_have_count(4 + 4)


def test_clips_that_hold_none_of_the_words_are_refused_as_by_evaluate(cli, tmp_path):
    (tmp_path / "clips/x").mkdir(parents=True)
    audio.write(tmp_path / "clips/x/a.wav", said_yes())
    result = cli("report", "--clips", tmp_path / "clips", "--out", tmp_path / "out")
    assert result.status == 1 and "none of the clips is of a word" in result.err
    assert result.err == cli("evaluate", "--clips", tmp_path / "clips").err
    assert not (tmp_path / "out").exists()


def test_bad_input_is_refused_and_nothing_is_lost(cli, tmp_path):
    audio.write(long := tmp_path / "long.wav", np.zeros(31 * 16_000, np.int16))
    assert "over 30 s" in cli("report", "--recording", long, "--out", tmp_path).err
    (mine := tmp_path / "report.html").write_text("mine")
    assert "choose another output folder" in cli("report", "--out", tmp_path).err
    assert "names a folder" in cli("report", "--out", mine).err
    assert mine.read_text() == "mine"
