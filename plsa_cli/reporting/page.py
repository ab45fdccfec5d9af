"""One HTML page for a run, with nothing to fetch."""

import base64
from collections.abc import Mapping, Sequence

import jinja2

from plsa_cli.reporting.formats import Picture, ResultTable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    trim_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters["base64"] = lambda image: base64.b64encode(image).decode()


def as_page(
    title: str,
    sections: Mapping[str, Sequence[ResultTable | Picture]],
    command: str,
    config: str,
    facts: Mapping[str, str],
) -> str:
    """Sections hold tables and pictures. `command`, `config` and `facts` say how to run it again."""
    return _TEMPLATES.get_template("page.html").render(
        title=title, sections=sections, command=command, config=config, facts=facts
    )
