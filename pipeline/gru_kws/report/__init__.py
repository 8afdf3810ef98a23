"""A page that shows how a model behaves, and the same figures as JSON."""

import json
from pathlib import Path

from gru_kws import files
from gru_kws.cost import profile
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.measures import evaluate_set, measure
from gru_kws.model.model import Model
from gru_kws.report import figures, mistakes, page, timeline
from gru_kws.targets import demo

PAGE, FIGURES = "report.html", "report.json"


def write_report(
    model: Model, data: EvaluationSet, out: Path, recording: Path | None = None
) -> figures.Json:
    """Measure the generated C with the model's own settings, and write both files into `out`."""
    model.require_audio("report")
    if out.suffix in (".html", ".json") and not out.is_dir():
        raise KwsError(
            f"--out names a folder, which gets {PAGE} and {FIGURES}: try {out.with_suffix('')}"
        )
    files.check_output(out, "report", (PAGE, FIGURES))
    pcm = timeline.read_recording(recording or demo.PATH)
    engine = open_engine("host", model)
    # Recordings get the checks of `evaluate`, but a page with none still has much to show.
    evaluation = (evaluate_set if data.to_json() else measure)(engine, data)
    try:
        measured, problem = profile.of_model(model), {}
    except KwsError as error:  # the rest is worth having without the Arm tools
        measured, problem = None, {"cost_problem": str(error)}
    wrong = mistakes.find(engine, evaluation)
    shown = timeline.timeline(engine, recording.name if recording else None, pcm)
    found = figures.gather(engine, evaluation, measured) | problem
    found["mistakes"] = {kind: [each.to_json() for each in some] for kind, some in wrong.items()}
    found["recording"] = shown.to_json()
    html = page.render(model, found, wrong, shown)
    with files.output_folder(out, "report") as stage:
        (stage / PAGE).write_text(html, encoding="utf-8", errors="replace", newline="\n")
        (stage / FIGURES).write_text(json.dumps(found, indent=1) + "\n", encoding="utf-8")
    return found
