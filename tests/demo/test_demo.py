"""The demo page, as a colleague gets it: a file that is opened in a real browser.

Unless a test says otherwise, the browser has a phone's screen.
"""

import base64
import io
import json
from dataclasses import replace
from itertools import pairwise

import av
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect
from scipy import signal

import gru_kws
import timer
from browser import DESKTOP, PHONE, chromium, firefox, on_both_screens, tabs
from gru_kws.data import audio
from gru_kws.demo import write_demo
from gru_kws.engines import open_engine
from gru_kws.fixed.detector import ONE, adjust
from gru_kws.targets import demo
from speakers import needs_voices
from spoken import renamed
from taught import lesson_audio, talk, untaught_model

pytestmark = pytest.mark.slow

# The demo recording says "yes", "down", "right" and "no".
WAKE, COMMAND = "</script><!--", '<b id=x>开灯 & {{1}} "'

# Holds back the answer to the browser's question until `allow()`, and notes each track given out.
WATCH_MICROPHONE = """() => {
  const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  const allowed = new Promise((resolve) => (window.allow = resolve));
  window.tracks = [];
  navigator.mediaDevices.getUserMedia = async (wanted) => {
    const stream = await allowed.then(() => ask(wanted));
    tracks.push(...stream.getTracks());
    return stream;
  };
}"""


def page_of(model, tmp_path_factory):
    write_demo(model, path := tmp_path_factory.mktemp("demo") / "demo.html")
    return path


@pytest.fixture(scope="module")
def heard(shipped):
    """What the host hears in the demo recording."""
    trace = open_engine("host", shipped).run(np.concatenate([demo.recording(), audio.TAIL]))
    assert [event.word for event in trace.events] == ["yes", "down", "right", "no"]
    return trace


@pytest.fixture(scope="module")
def plain(shipped, tmp_path_factory):
    return page_of(shipped, tmp_path_factory)


@pytest.fixture(scope="module")
def waking(shipped, tmp_path_factory):
    model = renamed(shipped, {"down": WAKE, "right": COMMAND})
    recipe = model.recipe.model_copy(update={"wake": WAKE})
    return page_of(replace(model, recipe=recipe), tmp_path_factory)


@pytest.fixture(scope="module")
def browser():
    """Its microphone plays the demo recording for ever, to a page that has permission."""
    microphone = f"--use-file-for-fake-audio-capture={demo.PATH}"
    with chromium("--use-fake-device-for-media-stream", microphone) as launched:
        yield launched


@pytest.fixture
def open_page(browser):
    with tabs(browser) as open_tab:

        def open_page(*arguments, **options):
            page = open_tab(*arguments, **options)
            expect(page.locator("#status")).to_have_text("Ready")
            return page

        yield open_page


def finish(page):
    """The words of the events. On a slow machine the recording may end before it is skipped."""
    expect(page.locator("#status")).not_to_have_text("Opening…")
    page.evaluate("byId('skip').click()")
    expect(page.locator("#status")).to_have_text("Finished")
    return page.locator(".event bdi").all_text_contents()[::-1]


def play(page, path=demo.PATH):
    page.set_input_files("#file", path)
    return finish(page)


def hear(page, pcm):
    """Gives the page samples as a microphone would, with no clock, and leaves it listening."""
    run = """(text) => start("Listening", (run) => {
      (window.take = run.take)(new Int16Array(fromBase64(text).buffer));
    })"""
    page.evaluate(run, base64.b64encode(pcm).decode())


def loud_recording(folder, name="loud.wav", subtype="PCM_16", gains=(1,)):
    pcm = demo.recording() * (40_000 / np.abs(demo.recording()).max())
    channels = np.stack([audio.to_pcm(pcm * gain) for gain in gains], axis=1)
    soundfile.write(folder / name, channels, 16_000, subtype)
    return folder / name


def lines(events):
    """As the page lists them."""
    return [f"{each.time:.2f} s{each.word}{each.score / ONE:.2f}" for each in events[::-1]]


def test_webassembly_equals_the_host_bit_for_bit(plain, open_page, heard):
    run = """text => {
      const [scores, events] = [[], []];
      spotter.process(new Int16Array(fromBase64(text).buffer), ({ event }) => {
        scores.push([...spotter.scores]);
        if (event) events.push([spotter.samples, event.label]);
      });
      return JSON.stringify([scores, events]);
    }"""
    pcm = np.concatenate([demo.recording(), audio.TAIL])
    scores, events = json.loads(open_page(plain).evaluate(run, base64.b64encode(pcm).decode()))
    assert scores == heard.scores.tolist()
    assert events == [[event.sample, event.label] for event in heard.events]


def test_a_loud_16_khz_recording_gives_the_samples_and_events_of_detect(
    plain, open_page, shipped, tmp_path
):
    page = open_page(plain)
    for path in (
        loud_recording(tmp_path),
        loud_recording(tmp_path, "loud.flac"),
        loud_recording(tmp_path, "8-bit.wav", "PCM_U8"),
        loud_recording(tmp_path, "24-bit.wav", "PCM_24"),
        loud_recording(tmp_path, "stereo.wav", gains=(1, 0.7)),
        loud_recording(tmp_path, "opposed.wav", gains=(1, -0.9)),
    ):
        play(page, path)
        samples = json.loads(page.evaluate("JSON.stringify([...recording.samples])"))
        assert np.array_equal(samples, np.concatenate([audio.read(path), audio.TAIL])), path.name
        events = gru_kws.detect(shipped, path)
        assert page.locator(".event").all_text_contents() == lines(events) != []


def test_firefox_gives_the_same_events_and_takes_the_microphone(plain, shipped, tmp_path):
    def wait_until(condition):
        poll = f"const poll = () => ({condition}) ? arguments[0]() : setTimeout(poll, 50); poll();"
        send("ExecuteAsyncScript", script=poll, args=[])

    def find(selector):
        (element,) = send("FindElement", using="css selector", value=selector).values()
        return element

    def wait_for_status(status):
        wait_until(f"document.querySelector('#status').textContent === '{status}'")

    path = loud_recording(tmp_path)
    with firefox(tmp_path / "profile") as send:
        send("Navigate", url=plain.as_uri())
        wait_for_status("Ready")
        send("ElementSendKeys", id=find("#file"), text=str(path))
        wait_for_status("Finished")
        listed = "return [...document.querySelectorAll('.event')].map((each) => each.textContent)"
        assert send("ExecuteScript", script=listed, args=[]) == lines(gru_kws.detect(shipped, path))
        send("ElementClick", id=find("#microphone"))
        wait_for_status("Listening")


def test_the_microphone_is_heard_even_if_the_context_starts_suspended(plain, open_page):
    """The recording repeats, so a machine that loses some of it only takes longer."""
    page = open_page(plain, permissions=["microphone"])
    page.evaluate("""() => {
      window.AudioContext = class extends AudioContext {
        constructor() { super(); this.suspend(); }
      };
    }""")
    page.click("#microphone")
    expect(page.locator(".event").first).to_be_attached()
    taken = page.evaluate("current.context.suspend().then(() => spotter.samples)")
    page.wait_for_function(f"() => spotter.samples > {taken + 8000}")


def test_the_path_from_the_microphone_gives_every_word(plain, open_page, heard):
    """An offline context runs the page's worklet and resampler at 48 kHz, with no clock."""
    page = open_page(plain, permissions=["microphone"])
    run = """async () => {
      const context = new OfflineAudioContext(1, 7 * 48000, 48000);
      const buffer = await context.decodeAudioData(fromBase64(data.example).buffer);
      const speaker = new AudioBufferSourceNode(context, { buffer });
      context.createMediaStreamSource = () => speaker;
      await start("Listening", (run) => openMicrophone({ ...run, context }));
      speaker.start();
      await context.startRendering();
    }"""
    page.evaluate(run)
    expect(page.locator(".event bdi")).to_have_text([event.word for event in heard.events[::-1]])


@pytest.mark.parametrize(
    "steps",
    [
        "byId('stop').click(); allow();",
        "byId('example').click(); allow();",
        "allow(); await listening(); byId('stop').click();",
        "allow(); await listening(); byId('example').click();",
        "allow(); await listening(); dispatchEvent(new Event('pagehide'));",
        "window.AudioWorkletNode = undefined; allow();",
    ],
)
def test_the_microphone_is_released_in_every_path(plain, open_page, steps):
    page = open_page(plain, permissions=["microphone"])
    page.evaluate(WATCH_MICROPHONE)
    page.click("#microphone")
    page.evaluate(f"""async () => {{
      const listening = async () => {{
        while (byId("status").textContent !== "Listening") await new Promise(requestAnimationFrame);
      }};
      {steps}
    }}""")
    page.wait_for_function("() => tracks.length && tracks.every((t) => t.readyState === 'ended')")


def test_with_the_microphone_refused_it_says_so_and_a_recording_works(plain, open_page, heard):
    page = open_page(plain, permissions=[])
    page.click("#microphone")
    expect(page.locator("#problem")).to_contain_text("The microphone was refused")
    assert play(page) == [event.word for event in heard.events]
    expect(page.locator("#problem")).to_be_empty()


def test_a_dropped_stereo_file_is_heard_even_if_its_channels_cancel(plain, open_page, heard):
    left = audio.to_pcm(signal.resample_poly(demo.recording() / 2, 3, 1))
    soundfile.write(content := io.BytesIO(), np.stack([left, -left], axis=1), 48_000, format="WAV")
    drop = """text => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([fromBase64(text)], "a.wav"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page = open_page(plain)
    page.evaluate(drop, base64.b64encode(content.getvalue()).decode())
    assert finish(page) == [event.word for event in heard.events]


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 48_000])
def test_the_resampler_keeps_speech_and_lets_nothing_fold_into_it(plain, open_page, rate):
    run = """([rate, hertz]) => {
      const tone = new Float32Array(rate).map((_, at) => Math.sin(2 * Math.PI * hertz * at / rate));
      const [resample, samples] = [resampler(rate), []];
      for (let at = 0; at < rate; at += 128) samples.push(...resample(tone.subarray(at, at + 128)));
      return JSON.stringify(samples);
    }"""
    page = open_page(plain)
    kept = np.array(json.loads(page.evaluate(run, [rate, 3000])))
    assert len(kept) == pytest.approx(16_000, abs=70)
    assert np.abs(kept - np.sin(2 * np.pi * 3000 * np.arange(len(kept)) / 16_000))[99:].max() < 0.01
    if rate > 20_000:
        assert np.abs(json.loads(page.evaluate(run, [rate, 9000]))[99:]).max() < 0.01


def write_silence(path, codec, seconds, **options):
    """Quickly, by repeating one packet."""
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 48_000, layout="mono", bit_rate=64_000)
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 48_000), np.int16), "s16", "mono")
        frame.sample_rate = 48_000
        one = stream.encode(frame)[-1]
        for at in range(0, seconds * 48_000, one.duration):
            packet = av.Packet(bytes(one))
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, one.time_base, at, at
            container.mux(packet)


def test_a_long_recording_is_refused_before_it_is_decoded(plain, open_page, tmp_path):
    write_silence(mp3 := tmp_path / "hours.mp3", "mp3", 60, write_xing="0", id3v2_version="0")
    mp3.write_bytes(mp3.read_bytes() * 180)
    assert mp3.stat().st_size == pytest.approx(86e6, rel=0.01)
    # As a browser records it, with no length in its header.
    write_silence(webm := tmp_path / "live.webm", "libopus", 31 * 60, live="1")
    write_silence(short := tmp_path / "short.webm", "libopus", 2, live="1")
    page = open_page(plain)
    assert play(page, short) == []
    page.evaluate("() => { BaseAudioContext.prototype.decodeAudioData = () => console.log('!'); }")
    for path in (mp3, webm):
        page.set_input_files("#file", path)
        expect(page.locator("#problem")).to_contain_text(f"{path.name} is over 30 minutes")
    page.set_input_files("#file", plain)
    expect(page.locator("#problem")).to_contain_text("demo.html is no recording")


def test_no_event_of_a_long_recording_is_dropped(plain, open_page, heard):
    """The hops are made up, since so many real events would take a quarter of an hour of audio."""
    page = open_page(plain)
    hear(page, demo.recording())
    page.evaluate("for (let n = 4; n < 631; n++) onHop({ event: { label: 2, score: 20000 } })")
    expect(page.locator(".event")).to_have_count(631)
    expect(page.locator("#count")).to_have_text("631")
    expect(page.locator(".event").last).to_have_text(lines(heard.events)[-1])


def test_replay_tries_another_sensitivity_and_says_what_fell_short(
    plain, open_page, shipped, heard
):
    page = open_page(plain)
    expect(page.locator("#replay")).to_be_disabled()
    assert len(play(page)) == 4
    page.fill("#sensitivity", "0")
    page.click("#replay")
    assert finish(page) == []
    assert page.locator(".unheard").all_text_contents()[::-1] == [
        f"{(scores.argmax() + 1) * 0.02:.2f} s{event.word}{scores.max() / ONE:.2f}"
        "Under its threshold of 1.00."
        for event in heard.events
        for scores in [heard.scores[:, event.label]]
    ]
    page.fill("#sensitivity", "80")
    page.evaluate("draw()")
    marks = page.locator(".word u").evaluate_all("all => all.map(u => parseFloat(u.style.left))")
    assert marks == pytest.approx(np.divide(adjust(shipped.fixed_thresholds, 80), 327.68), abs=0.01)


def test_a_window_that_was_opened_by_hand_stays_open_at_the_start(waking, open_page):
    page = open_page(waking)
    assert play(page) == [WAKE, COMMAND, "no"]
    page.click("#window")
    expect(page.locator("#window")).to_have_text("Wake window starts open")
    assert play(page) == ["yes", WAKE, COMMAND, "no"]
    page.click("#replay")
    assert finish(page) == ["yes", WAKE, COMMAND, "no"]
    assert {WAKE, COMMAND} < set(page.locator(".word bdi").all_text_contents())
    expect(page.locator("#x")).to_have_count(0)


@on_both_screens
def test_only_what_is_true_is_lit_and_a_closed_window_is_named(waking, open_page, viewport):
    page = open_page(waking, viewport)
    hear(page, demo.recording()[:28_000])
    expect(page.locator("#window")).to_have_text("Waiting for the wake phrase")
    expect(page.locator(".word.heard, .event")).to_have_count(0)
    for place in ("#latest", "#events"):
        expect(page.locator(place)).to_contain_text(f"The wake window was closed: say “{WAKE}”")
    hear(page, demo.recording()[:72_000])
    expect(page.locator(".word.heard")).to_have_text([COMMAND])
    expect(page.locator("#window")).to_have_text("Ready for a command")
    page.click("#stop")
    expect(page.locator("#window")).to_have_text("Wake window closed")
    expect(page.locator(".word.heard")).to_have_count(0)


@needs_voices
def test_a_sentence_shows_its_slots_and_other_speech_says_why_it_gave_nothing(
    open_page, tmp_path_factory
):
    page = open_page(page_of(timer.model(), tmp_path_factory))
    expect(page.locator("#sentences")).to_contain_text("turn on the oven")
    expect(page.locator("#sentences")).to_contain_text("timer for")
    hear(page, timer.recording())
    early, wake, command, opposite, other = page.locator("#events li").all_text_contents()[::-1]
    assert "dish: chicken · minutes: 12The wake window was closed" in early
    assert "hey computer" in wake and command.endswith(f"dish: {timer.DISH} · minutes: 25")
    assert "Not understood" in opposite and "Nothing in the model fitted" in other
    expect(page.locator(".event bdi")).to_have_text(["SetTimer", "hey computer"])
    expect(page.locator("#x")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


@pytest.fixture(scope="module", params=[2, 40])
def long_phrases(request, tmp_path_factory):
    things = ["lights", "fan", "heater", "radio", "pump"]
    rooms = ["living room", "kitchen", "garage", "upstairs bathroom"]
    phrases = [f"turn {to} the {r} {t}" for r in rooms for t in things for to in ("on", "off")]
    return page_of(gru_kws.new(phrases[1 : request.param], wake="hey computer"), tmp_path_factory)


def test_long_phrases_are_readable_and_move_nothing(long_phrases, open_page):
    events = """() => {
      for (let hop = 0; hop < HISTORY_HOPS; hop++) {
        const label = data.labels.length - 1 - (hop % 2);
        onHop(hop % 75 ? {} : { event: { label, score: 20000 } });
      }
      const [pen, spans] = [byId("history").getContext("2d"), []];
      pen.fillText = (text, x) => text && spans.push([x - pen.measureText(text).width, x]);
      draw();
      return spans;
    }"""
    for viewport in (PHONE, DESKTOP):
        page = open_page(long_phrases, viewport)
        places = [page.locator(each).bounding_box() for each in ("#stop", "#log")]
        hear(page, audio.TAIL)
        spans = page.evaluate(events)
        assert len(spans) >= 4
        assert all(left <= right for left, right in pairwise([0, *np.ravel(spans)]))
        assert [page.locator(each).bounding_box() for each in ("#stop", "#log")] == places
        expect(page.locator(".event").first).to_be_in_viewport(ratio=1)
        assert places[1]["y"] <= page.locator("#side").bounding_box()["y"]
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_the_command_replaces_only_its_own_page_and_names_what_is_missing(
    cli, plain, tmp_path, monkeypatch
):
    assert cli("demo", "--out", plain.with_name("second.html")).status == 0
    assert plain.with_name("second.html").read_bytes() == plain.read_bytes()
    (mine := tmp_path / "mine.html").write_text("mine")
    assert (cli("demo", "--out", mine).status, mine.read_text()) == (1, "mine")
    assert "such as demo.html" in cli("demo", "--out", tmp_path).err
    monkeypatch.setenv("PATH", "")
    assert "apt install clang lld" in cli("demo", "--out", plain).err


@needs_voices
def test_a_button_teaches_a_phrase_that_outlasts_a_restart(tmp_path_factory, open_page):
    page = open_page(page_of(untaught_model(), tmp_path_factory))
    hear(page, np.zeros(320, np.int16))
    page.get_by_role("button", name="<i>other").click()
    expect(page.locator("#latest")).to_contain_text("Say it three times")
    takes = base64.b64encode(lesson_audio("banana")).decode()
    page.evaluate("text => take(new Int16Array(fromBase64(text).buffer))", takes)
    expect(page.locator("#latest")).to_contain_text("Good. Learned.")
    hear(page, talk("open sesame", "banana")[0])
    assert page.locator(".event bdi").all_text_contents() == ["<i>other"]
