"""Writing a run's results to a folder."""

import glob
import json
import re
import shlex
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from plsa_cli.experiment.config import files as config_files
from plsa_cli.experiment.config.overrides import Overrides, config_path, is_given
from plsa_cli.experiment.folder import PAGE, TUNING_FIGURES, ResultsFolder
from plsa_cli.experiment.results import Evaluation, versions
from plsa_cli.experiment.tune.tuning import Tuning
from plsa_cli.reporting import tables
from plsa_cli.reporting.formats import ResultTable, as_csv, as_latex, as_markdown


def _as_json(values: dict[str, Any]) -> str:
    return json.dumps(values, indent=2, allow_nan=False) + "\n"


def file_name(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "model"


def _software() -> str:
    return ", ".join(f"{name} {version}" for name, version in versions().items())


def write_evaluation(evaluation: Evaluation, folder: ResultsFolder, page: bool) -> None:
    data, config = evaluation.data, config_files.as_yaml(evaluation.config)
    indented = "".join(f"    {line}\n" for line in config.splitlines())
    provenance = [
        "## How this was made",
        f"Data checksum `{data.checksum}`. Made with {_software()}, from:",
        indented,
    ]
    every_table = [*tables.summary_tables(evaluation), *tables.support_tables(evaluation)]
    folder.write("table.md", "\n\n".join([*map(as_markdown, every_table), *provenance]))
    folder.write("table.tex", "\n".join(map(as_latex, tables.summary_tables(evaluation, compact=True))))
    folder.write("results.json", _as_json(evaluation.to_dict()))
    rows = evaluation.to_frame().assign(
        settings=[json.dumps(result.settings) for result in evaluation.results],
        dataset=data.name,
        caveat=data.caveat,
        protocol=data.protocol,
        seeds=" ".join(map(str, dict.fromkeys(data.seeds))),
        checksum=data.checksum,
        versions=_software(),
    )
    folder.write("table.csv", as_csv(rows))
    if "trained" in evaluation.config:
        folder.remove(["rerun.yaml"], "an earlier run's config")
    else:
        folder.write("rerun.yaml", config_files.as_file(evaluation.config, folder.path))
    if page:
        _write_page(evaluation, folder, config)
    else:
        folder.remove(PAGE, "an earlier run's page")


def _tuning_images(evaluation: Evaluation) -> list[bytes]:
    """The figures that `tune` left beside the config."""
    if "tuned_on" not in evaluation.config:
        return []
    folder = Path(evaluation.config["tuned_on"]).parent
    paths = (
        folder / f"{kind}-{file_name(result.name)}.png"
        for result in evaluation.results
        for kind in TUNING_FIGURES
    )
    return [path.read_bytes() for path in paths if path.is_file()]


def _write_page(evaluation: Evaluation, folder: ResultsFolder, config: str) -> None:
    from plsa_cli.reporting import figures
    from plsa_cli.reporting.page import as_page

    ladder = figures.ladder(evaluation)
    sections: dict[str, Sequence[ResultTable | bytes]] = {
        "Accuracy": [*tables.score_tables(evaluation), ladder],
        "Top-N lists": tables.ranking_tables(evaluation),
        "Uncertainty": tables.uncertainty_tables(evaluation),
        "Paired comparisons": tables.comparison_tables(evaluation, every_pair=True),
        "Error by support": [*figures.error_by_support(evaluation), *tables.support_tables(evaluation)],
        "Learning curves": figures.learning_curves(evaluation),
        "Tuning": _tuning_images(evaluation),
        "Time": [tables.time_table(evaluation)],
    }
    trained = [word for key in ("trained", "test") for word in (f"--{key}", evaluation.config.get(key))]
    command = shlex.join(
        ["plsa", "evaluate", *(trained if trained[1] else [str(folder.path / "rerun.yaml")])]
    )
    facts = {"Data checksum": evaluation.data.checksum, "Software": _software()}
    folder.write("ladder.png", ladder)
    folder.write("report.html", as_page(evaluation.title, sections, command, config, facts))


def write_tuning(tuning: Tuning, folder: ResultsFolder) -> None:
    from plsa_cli.reporting.figures import tuning_figures

    images = {
        f"{kind}-{file_name(name)}.png": image
        for name, search in tuning.searches.items()
        for kind, image in zip(
            TUNING_FIGURES, tuning_figures(name, search, f"Validation {tuning.target.label}"), strict=True
        )
        if image
    }
    tuning.write_config(folder)
    folder.write("tuning.json", _as_json(tuning.to_dict()))
    earlier = {path.name for kind in TUNING_FIGURES for path in folder.path.glob(f"{kind}-*.png")}
    folder.remove(map(glob.escape, earlier - images.keys()), "an earlier run's figures")
    for name, image in images.items():
        folder.write(name, image)


def default_folder(task: str, config: str | None, **overrides: Unpack[Overrides]) -> Path:
    """Named after the config or the ratings, and numbered if another run's results are there."""
    path = config_path(config, overrides)
    values = config_files.read(path) if path else {}
    dataset = str(overrides.get("dataset") or values.get("dataset") or "run")
    name = file_name(path.stem if path else Path(dataset).name.split(".")[0])
    if path is None or task != "evaluate":
        name += f"-{task}"
    elif path.stem in ("tuned", "split") and not _other_data(path, overrides):
        return path.parent
    elif values.get("published"):  # The plain name is kept for the table as it was published.
        flags = {key for key, value in overrides.items() if is_given(value) and value != {}}
        if _other_data(path, overrides) or flags - {"dataset", "jobs", "reuse", "scheduler"}:
            name += "-changed"
    run = run_of(config, overrides)
    folders = (ResultsFolder(Path("results", name + f"-{number}" * (number > 1))) for number in count(1))
    return next(folder.path for folder in folders if folder.is_free_for(task, run, dataset))


def _other_data(config: Path | None, overrides: Overrides) -> dict[str, Any]:
    """The data that flags put in place of the config's."""
    own = config_files.read(config) if config else {}
    given: dict[str, Any] = {key: overrides.get(key) for key in ("dataset", "test")}
    run = ResultsFolder.run_of
    return {key: data for key, data in given.items() if data is not None and run(data) != run(own.get(key))}


def run_of(config: str | Path | None, overrides: Overrides) -> str:
    path = config_path(config, overrides)
    return ResultsFolder.run_of(path, *_other_data(path, overrides).values())
