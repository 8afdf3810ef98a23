"""What the HTML pages share: their wording, and templates in which users' text stays text."""

import jinja2

DOUBT_REASONS = {
    "close call": "Not understood: another sentence fitted nearly as well.",
    "near miss": "Not understood: a similar sentence that is not in the model fitted better.",
    "more speech": "Not understood: the speech went on in a way that no sentence does.",
    "unclear word": "Not understood: one of its words was missing, or was not said clearly.",
}


def environment(package: str) -> jinja2.Environment:
    """For the `templates` folder of `package`."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
