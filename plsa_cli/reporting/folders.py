"""Writing a run's results to a folder."""

import glob
import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from plsa_cli.experiment.config import files as config_files
from plsa_cli.experiment.config.datasets import file_name, file_names, together
from plsa_cli.experiment.config.overrides import Overrides, config_path, is_given
from plsa_cli.experiment.folder import DETAILS, FIGURES, PAGE, TUNING_FIGURES, ResultsFolder
from plsa_cli.experiment.results import Evaluation
from plsa_cli.experiment.several import Evaluations, Tunings
from plsa_cli.experiment.tune.tuning import Tuning
from plsa_cli.experiment.versions import versions
from plsa_cli.reporting import tables
from plsa_cli.reporting.across import tables_across
from plsa_cli.reporting.formats import Picture, ResultTable, as_csv, as_latex, as_markdown, spreadsheet_text

_MOST_IN_PAIRS = 20
"""With more models, the page sets only the best against the others."""


def _as_json(values: dict[str, Any]) -> str:
    return json.dumps(values, indent=2, allow_nan=False) + "\n"


def _software() -> str:
    return ", ".join(f"{name} {version}" for name, version in versions().items())


def _write_tables(
    folder: ResultsFolder, tables: list[ResultTable], for_paper: list[ResultTable], run: Any, made: str
) -> None:
    """`run` is an evaluation, or several."""
    indented = "".join(f"    {line}\n" for line in config_files.as_yaml(run.config).splitlines())
    provenance = ["## How this was made", f"{made} Made with {_software()}, from:", indented]
    folder.write("table.md", "\n\n".join([*map(as_markdown, tables), *provenance]))
    # A paper may take in the tables of several runs, so each label starts with its run's title.
    names = (
        table.title if table.title.startswith(run.title) else f"{run.title} {table.title}"
        for table in for_paper
    )
    labels = (re.sub("[^a-z0-9]+", "-", name.lower()).strip("-") or "results" for name in names)
    folder.write("table.tex", "\n".join(map(as_latex, for_paper, labels)))
    folder.write("results.json", _as_json(run.to_dict()))
    if "trained" in run.config:
        folder.remove(["rerun.yaml"], "an earlier run's config")
    else:
        folder.write("rerun.yaml", config_files.as_file(run.config, folder.path))


def _rows_of(evaluation: Evaluation) -> pd.DataFrame:
    data = evaluation.data
    return evaluation.to_frame().assign(
        settings=[json.dumps(result.settings) for result in evaluation.results],
        dataset=data.name,
        caveat=data.caveat,
        protocol=data.protocol,
        seeds=" ".join(map(str, dict.fromkeys(data.seeds))),
        checksum=data.checksum,
        versions=_software(),
        uses_times=pd.Series([result.uses_times for result in evaluation.results], dtype=object),
    )


def write_evaluation(evaluation: Evaluation, folder: ResultsFolder, page: bool, details: bool = True) -> None:
    every_table = (
        tables.summary_tables(evaluation)
        + tables.tuning_records(evaluation)
        + tables.support_tables(evaluation)
    )
    made = f"Data checksum `{evaluation.data.checksum}`."
    _write_tables(folder, every_table, tables.summary_tables(evaluation, compact=True), evaluation, made)
    folder.write("table.csv", as_csv(_rows_of(evaluation)))
    if details:
        for name, rows in zip(
            DETAILS, (evaluation.user_scores(), evaluation.test_predictions()), strict=True
        ):
            folder.write_csv(name, rows.assign(model=rows.model.map(spreadsheet_text)))
    else:
        folder.remove(DETAILS, "an earlier run's scores and predictions")
    if page:
        _write_page(evaluation, folder)
    else:
        folder.remove(PAGE, "an earlier run's page")


def write_evaluations(evaluations: Evaluations, folder: ResultsFolder, page: bool) -> None:
    """Each data set has its own results in a folder below."""
    across, names = tables_across(evaluations), file_names(evaluations.by_dataset)
    made = f"Data checksums and each data set's own tables are in the folders {', '.join(names.values())}."
    _write_tables(folder, across, across, evaluations, made)
    rows = evaluations.stacked(lambda part: _rows_of(part).rename(columns={"dataset": "source"}))
    folder.write("table.csv", as_csv(rows))
    folder.remove([*DETAILS, *PAGE[bool(page) :]], "an earlier run's files")
    if page:
        sections: dict[str, Sequence[ResultTable | Picture]] = {"All data sets": across}
        for label, part in evaluations.by_dataset.items():
            ladder = Picture(
                f"each model on {label}", (folder.path / names[label] / "ladder.png").read_bytes()
            )
            sections[f"On {label}"] = [ladder, *tables.comparison_tables(part), *tables.tuning_records(part)]
        facts = {f"Checksum of {label}": part.data.checksum for label, part in evaluations.by_dataset.items()}
        _write_html(evaluations, folder, sections, facts)


def _write_html(run: Any, folder: ResultsFolder, sections: Mapping[str, Any], facts: dict[str, str]) -> None:
    from plsa_cli.reporting.page import as_page

    trained = [word for key in ("trained", "test") for word in (f"--{key}", run.config.get(key))]
    command = shlex.join(
        ["plsa", "evaluate", *(trained if trained[1] else [str(folder.path / "rerun.yaml")])]
    )
    config = config_files.as_yaml(run.config)
    folder.write(
        "report.html", as_page(run.title, sections, command, config, facts | {"Software": _software()})
    )


def _write_pictures(folder: ResultsFolder, pictures: Mapping[str, Picture], earlier: Iterable[str]) -> None:
    files = {
        f"{name}.{kind}": getattr(own, kind) for name, own in pictures.items() for kind in ("png", "pdf")
    }
    folder.remove(map(glob.escape, set(earlier) - files.keys()), "an earlier run's figures")
    for name, content in files.items():
        folder.write(name, content)


def _tuning_pictures(evaluation: Evaluation) -> list[Picture]:
    """The figures that `tune` left beside the config."""
    if "tuned_on" not in evaluation.config:
        return []
    folder = Path(evaluation.config["tuned_on"]).parent
    names = file_names(result.name for result in evaluation.results)
    paths = (
        (label, folder / f"{kind}-{name}.png") for label, name in names.items() for kind in TUNING_FIGURES
    )
    return [Picture(f"the tuning of {label}", path.read_bytes()) for label, path in paths if path.is_file()]


def _write_page(evaluation: Evaluation, folder: ResultsFolder) -> None:
    from plsa_cli.reporting import figures

    drawings = figures.error_by_support, figures.learning_curves, figures.objectives
    drawn = [figures.ladder(evaluation)], *(draw(evaluation) for draw in drawings)
    ladder, support, curves, objectives = drawn
    sections = {
        "Accuracy": [*tables.score_tables(evaluation), *ladder],
        "Top-N lists": tables.ranking_tables(evaluation),
        "Learning curves": curves,
        "Paired comparisons": tables.comparison_tables(
            evaluation, every_pair=len(evaluation.results) <= _MOST_IN_PAIRS
        ),
        "Uncertainty": tables.uncertainty_tables(evaluation),
        "Error by support": [*support, *tables.support_tables(evaluation)],
        "Convergence": objectives,
        "Tuning": [*tables.tuning_records(evaluation), *_tuning_pictures(evaluation)],
        "Time": [tables.time_table(evaluation)],
    }
    _write_pictures(folder, {name: own[0] for name, own in zip(FIGURES, drawn, strict=True) if own}, PAGE[1:])
    _write_html(evaluation, folder, sections, {"Data checksum": evaluation.data.checksum})


def write_tuning(tuning: Tuning, folder: ResultsFolder) -> dict[str, Any]:
    """Returns the tuned config as it was written."""
    from plsa_cli.reporting.figures import tuning_figures

    pictures: dict[str, Picture] = {}
    for label, name in file_names(tuning.searches).items():
        drawn = tuning_figures(label, tuning.searches[label], f"Validation {tuning.target.label}")
        pictures |= {f"{kind}-{name}": own for kind, own in zip(TUNING_FIGURES, drawn, strict=True) if own}
    config = tuning.write_config(folder)
    folder.write("tuning.json", _as_json(tuning.to_dict()))
    _write_pictures(
        folder, pictures, (path.name for kind in TUNING_FIGURES for path in folder.path.glob(f"{kind}-*.p??"))
    )
    return config


def write_tunings(tunings: Tunings, configs: Mapping[str, dict[str, Any]], folder: ResultsFolder) -> None:
    """`configs` are those that were written for each data set."""
    folder.write_config("tuned.yaml", config_files.as_file(together(tunings.title, configs), folder.path))
    folder.write("tuning.json", _as_json(tunings.to_dict()))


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
        flags = {key for key, value in overrides.items() if is_given(value) and value not in ({}, False)}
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
    datasets = (overrides.get("set") or {}).get("datasets")
    return ResultsFolder.run_of(path, *_other_data(path, overrides).values(), datasets and str(datasets))
