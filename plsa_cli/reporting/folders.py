"""Writing a run's results to a folder."""

import json
import re
from pathlib import Path
from typing import Any

from plsa_cli.experiment import config_files
from plsa_cli.experiment.results import Evaluation, versions
from plsa_cli.experiment.tuning import Tuning
from plsa_cli.files import replacing, write_text
from plsa_cli.reporting.formats import as_csv, as_markdown
from plsa_cli.reporting.tables import evaluation_tables


def as_json(values: dict[str, Any]) -> str:
    return json.dumps(values, indent=2, allow_nan=False)


def file_name(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "model"


def _write_figures(figures: dict[str, bytes], folder: Path) -> None:
    for name, image in figures.items():
        with replacing(folder / f"{name}.png") as scratch:
            scratch.write_bytes(image)


def write_evaluation(evaluation: Evaluation, folder: Path) -> None:
    data, software = evaluation.data, ", ".join(f"{name} {version}" for name, version in versions().items())
    config = "".join(f"    {line}\n" for line in config_files.as_yaml(evaluation.config).splitlines())
    provenance = (
        f"## How this was made\n\nData checksum `{data.checksum}`. Made with {software}, from:\n\n{config}"
    )
    write_text(
        folder / "table.md", "\n\n".join([*map(as_markdown, evaluation_tables(evaluation)), provenance])
    )
    write_text(folder / "results.json", as_json(evaluation.to_dict()) + "\n")
    rows = evaluation.to_frame().assign(
        settings=[json.dumps(result.settings) for result in evaluation.results],
        dataset=data.name,
        caveat=data.caveat,
        protocol=data.protocol,
        seeds=" ".join(map(str, dict.fromkeys(data.seeds))),
        checksum=data.checksum,
        versions=software,
    )
    write_text(folder / "table.csv", as_csv(rows))
    if "models" in evaluation.config:
        config_files.write(evaluation.config, folder / "rerun.yaml")
    from plsa_cli.reporting.figures import ladder

    _write_figures({"ladder": ladder(evaluation)}, folder)


def write_tuning(tuning: Tuning, folder: Path) -> None:
    from plsa_cli.reporting.figures import tuning_figures

    tuning.write_config(folder)
    write_text(folder / "tuning.json", as_json(tuning.to_dict()) + "\n")
    figures = {
        f"{kind}-{file_name(name)}": image
        for name, search in tuning.searches.items()
        for kind, image in tuning_figures(name, search)
    }
    _write_figures(figures, folder)
