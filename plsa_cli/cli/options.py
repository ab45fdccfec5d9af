"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from plsa_cli.errors import PlsaError
from plsa_cli.models.registry import MODELS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*options: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _assignments(_: click.Context, __: click.Parameter, assignments: tuple[str, ...]) -> dict[str, Any]:
    if not assignments:
        return {}
    from plsa_cli.experiment.config_files import parse_yaml

    values = {}
    for key, equals, value in (assignment.partition("=") for assignment in assignments):
        if not equals:
            raise PlsaError(f"--set {key}: write it as KEY=VALUE, such as states=16.")
        values[key.strip()] = parse_yaml(value, f"--set {key}")
    return values


class _OutPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(value, param, ctx) if value else self.fail("it is empty.", param, ctx)


OUT = _OutPath(path_type=Path)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
jobs = click.option("--jobs", type=click.IntRange(1), metavar="N", help="Use at most this many cores.")
columns = click.option(
    "--columns", metavar="ROLES", help="The columns' roles: item,user,rating or user=Customer,rating=Stars."
)
items = click.option("--items", type=click.Path(), help="A file of item ids and titles.")
model = click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    shell_complete=lambda _, __, typed: [name for name in MODELS if name.startswith(typed)],
    help=f"A label in the config, module:Class, or one of: {', '.join(MODELS)}.",
)
config = _together(
    click.argument("config", required=False, type=click.Path()),
    click.option(
        "--dataset",
        type=click.Path(),
        metavar="NAME|PATH",
        help="A ratings file, a known set, or `simulated`.",
    ),
    columns,
    click.option("--scale", metavar="LOW,HIGH", help="The lowest and highest possible rating."),
    click.option(
        "--set",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_assignments,
        help="Change a setting or a config key.",
    ),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="Fixes all randomness.  [default: 0]"),
    jobs,
    as_json,
)
splitting = _together(
    click.option("--test", type=click.Path(), help="Test on these ratings, and draw no test set."),
    click.option(
        "--protocol", metavar="NAME", help="random (the default), leave-one-out, k-fold, last-n or date."
    ),
    click.option("--repeats", type=int, metavar="N", help="How many times to split."),
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster.")
results_folder = click.option("--out", type=OUT, help="The folder for results.  [default: under results/]")


def default_folder(task: str, config: str | None, overrides: Any) -> Path:
    """A config's results go under its name. Other runs go elsewhere, so that they do not replace them."""
    from plsa_cli.experiment.overrides import config_path
    from plsa_cli.reporting.folders import file_name

    path = config_path(config, overrides)
    if path and task == "evaluate" and path.stem in ("tuned", "split"):
        return path.parent
    name = file_name(path.stem if path else Path(overrides.get("dataset") or "run").name.split(".")[0])
    return Path("results", name if path and task == "evaluate" else f"{name}-{task}")
