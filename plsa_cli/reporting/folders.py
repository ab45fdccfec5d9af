"""Writing a run's results to a folder."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plsa_cli.experiment import config_files
from plsa_cli.experiment.results import Evaluation, versions
from plsa_cli.experiment.tuning import Tuning
from plsa_cli.files import write_bytes, write_text
from plsa_cli.reporting import tables
from plsa_cli.reporting.formats import Table, as_csv, as_latex, as_markdown

EVALUATION_FILES = (
    "table.md",
    "table.tex",
    "table.csv",
    "results.json",
    "rerun.yaml",
    "report.html",
    "ladder.png",
)
TUNING_FILES = "tuned.yaml", "tuning.json"
_PAGE_MARK = b'<meta name="generator" content="plsa">'
_TUNING_FIGURES = "figure-1", "figure-2", "search"


def _write_json(path: Path, values: dict[str, Any]) -> None:
    write_text(path, json.dumps(values, indent=2, allow_nan=False) + "\n")


def file_name(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "model"


def _software() -> str:
    return ", ".join(f"{name} {version}" for name, version in versions().items())


def write_evaluation(evaluation: Evaluation, folder: Path, page: bool) -> None:
    data, config = evaluation.data, config_files.as_yaml(evaluation.config)
    indented = "".join(f"    {line}\n" for line in config.splitlines())
    provenance = [
        "## How this was made",
        f"Data checksum `{data.checksum}`. Made with {_software()}, from:",
        indented,
    ]
    every_table = [*tables.summary_tables(evaluation), *tables.support_tables(evaluation)]
    write_text(folder / "table.md", "\n\n".join([*map(as_markdown, every_table), *provenance]))
    write_text(
        folder / "table.tex", "\n".join(map(as_latex, tables.summary_tables(evaluation, compact=True)))
    )
    _write_json(folder / "results.json", evaluation.to_dict())
    rows = evaluation.to_frame().assign(
        settings=[json.dumps(result.settings) for result in evaluation.results],
        dataset=data.name,
        caveat=data.caveat,
        protocol=data.protocol,
        seeds=" ".join(map(str, dict.fromkeys(data.seeds))),
        checksum=data.checksum,
        versions=_software(),
    )
    write_text(folder / "table.csv", as_csv(rows))
    if "trained" not in evaluation.config:
        config_files.write(evaluation.config, folder / "rerun.yaml")
    if page:
        _write_page(evaluation, folder, config)
    elif (folder / "report.html").is_file() and _PAGE_MARK in (folder / "report.html").read_bytes():
        (folder / "report.html").unlink()  # An earlier run's must not pass for this one's.
        (folder / "ladder.png").unlink(missing_ok=True)


def _tuning_images(evaluation: Evaluation) -> list[bytes]:
    """The figures that `tune` left beside the config."""
    if "tuned_on" not in evaluation.config:
        return []
    folder = Path(evaluation.config["tuned_on"]).parent
    paths = (
        folder / f"{kind}-{file_name(result.name)}.png"
        for result in evaluation.results
        for kind in _TUNING_FIGURES
    )
    return [path.read_bytes() for path in paths if path.is_file()]


def _write_page(evaluation: Evaluation, folder: Path, config: str) -> None:
    from plsa_cli.reporting import figures
    from plsa_cli.reporting.page import as_page

    ladder = figures.ladder(evaluation)
    sections: dict[str, Sequence[Table | bytes]] = {
        "Accuracy": [tables.scores_table(evaluation), ladder],
        "Top-N lists": tables.ranking_tables(evaluation),
        "Paired comparisons": tables.comparison_tables(evaluation, every_pair=True),
        "Error by support": [figures.error_by_support(evaluation), *tables.support_tables(evaluation)],
        "Learning curves": figures.learning_curves(evaluation),
        "Tuning": _tuning_images(evaluation),
        "Time": [tables.time_table(evaluation)],
    }
    trained = [word for key in ("trained", "test") for word in (f"--{key}", evaluation.config.get(key))]
    command = shlex.join(["plsa", "evaluate", *(trained if trained[1] else [str(folder / "rerun.yaml")])])
    facts = {"Data checksum": evaluation.data.checksum, "Software": _software()}
    write_bytes(folder / "ladder.png", ladder)
    write_text(folder / "report.html", as_page(evaluation.title, sections, command, config, facts))


def write_tuning(tuning: Tuning, folder: Path) -> None:
    from plsa_cli.reporting.figures import tuning_figures

    tuning.write_config(folder)
    _write_json(folder / "tuning.json", tuning.to_dict())
    for name, search in tuning.searches.items():
        for kind, image in zip(_TUNING_FIGURES, tuning_figures(name, search), strict=True):
            path = folder / f"{kind}-{file_name(name)}.png"
            write_bytes(path, image) if image else path.unlink(missing_ok=True)
