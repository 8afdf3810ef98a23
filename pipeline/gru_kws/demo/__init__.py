"""One HTML page that runs a model in a browser, on the microphone or on a file."""

import base64
from pathlib import Path

import numpy as np

from gru_kws import files, pages
from gru_kws.data import audio
from gru_kws.demo.webassembly import compile_model
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.fixed.detector import DEFAULT_SENSITIVITY, DOUBTS, FIRST_WORD
from gru_kws.model.model import Model
from gru_kws.phrases import paths
from gru_kws.targets import demo

_SENTENCES_EACH = 3


def _sentences(model: Model) -> dict[str, list[str]]:
    """A few of each intent, whose name does not say what to say."""
    grammar, language = model.recipe.grammar, model.recipe.language
    found: dict[str, list[str]] = {word: [] for word in model.words}
    drawn = paths.sample(grammar, 4 * _SENTENCES_EACH * len(found), np.random.default_rng(0))
    for text in dict.fromkeys(drawn):
        parsed = paths.parse(grammar, text, language)
        if parsed and parsed[0] not in model.recipe.pronunciations:
            found[parsed[0]].append(language.written(text.split()))
    return {word: texts[:_SENTENCES_EACH] for word, texts in found.items() if texts}


def render(model: Model) -> str:
    module, example = compile_model(model), demo.recording()
    has_example = bool(open_engine("reference", model).run(example).events)
    environment = pages.environment("gru_kws.demo")
    return environment.get_template("page.html.j2").render(
        model=model,
        sentences=_sentences(model),
        sensitivity=DEFAULT_SENSITIVITY,
        data={
            "labels": model.labels,
            "firstWord": FIRST_WORD,
            "wake": model.wake,
            "needsWake": [model.recipe.needs_wake(label) for label in model.labels],
            "doubts": [doubt and pages.DOUBT_REASONS[doubt] for doubt in DOUBTS],
            "tail": len(audio.TAIL),
            "hop": model.recipe.front_end.hop,
            "module": base64.b64encode(module).decode(),
            "example": base64.b64encode(audio.to_wav(example)).decode() if has_example else None,
        },
    )


def write_demo(model: Model, out: Path) -> None:
    model.require_audio("demo")
    if out.is_dir() or out.suffix.lower() not in (".html", ".htm"):
        raise KwsError(f"--out names the page to write, such as demo.html, and not {out}")
    kind = f"demo-{out.name}"  # so that one page never replaces or removes another beside it
    files.check_output(out.parent, kind, [out.name])
    page = render(model)
    with files.output_folder(out.parent, kind) as stage:
        (stage / out.name).write_text(page, encoding="utf-8")
