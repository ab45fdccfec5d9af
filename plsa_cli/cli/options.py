"""Options that several commands share."""

from collections.abc import Callable
from functools import partial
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
    from plsa_cli.experiment.config.files import parse_value

    values = {}
    for key, equals, value in (assignment.partition("=") for assignment in assignments):
        if not equals:
            raise PlsaError(f"--set {key}: write it as KEY=VALUE, such as states=16.")
        values[key.strip()] = parse_value(key.strip(), value)
    return values


def _joined(_: click.Context, __: click.Parameter, parts: tuple[str, ...]) -> str | None:
    return ",".join(parts) or None


def _file_or_ids(
    _: click.Context, __: click.Parameter, given: tuple[str, ...]
) -> str | tuple[str, ...] | None:
    if len(given) > 1 and any(Path(one).is_file() for one in given):
        raise click.BadParameter("give one file, or else an item's id each time.")
    return given if len(given) > 1 else next(iter(given), None)


class _OutPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(value, param, ctx) if value else self.fail("it is empty.", param, ctx)


OUT = _OutPath(path_type=Path)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
jobs = click.option("--jobs", type=click.IntRange(1), metavar="N", help="Use at most this many cores.")
columns = click.option(
    "--columns",
    multiple=True,
    callback=_joined,
    metavar="ROLES",
    help="The columns' roles: item,user,rating or user=Customer,rating=Stars.",
)
encoding = click.option("--encoding", metavar="NAME", help="Of the files that are not UTF-8, such as cp1251.")
reading = _together(
    columns,
    click.option("--scale", metavar="LOW,HIGH", help="The lowest and highest possible rating."),
    click.option(
        "--missing", multiple=True, metavar="VALUE", help='Values that mean "not rated", such as 99.'
    ),
    click.option(
        "--layout", type=click.Choice(["rows", "matrix"]), help="matrix: a row per user, a column per item."
    ),
    encoding,
)
items = click.option("--items", type=click.Path(), help="A file of item ids and titles.")
rows_out = click.option("--out", type=OUT, help="Write the CSV to this file.")
_item_set = partial(click.option, multiple=True, type=click.Path(), metavar="FILE|ID", callback=_file_or_ids)
listing = _together(
    click.option(
        "--top", default=10, show_default=True, type=click.IntRange(1), metavar="N", help="Items per list."
    ),
    click.option(
        "--min-ratings",
        default=1,
        type=click.IntRange(1),
        metavar="N",
        help="Leave out items with fewer ratings.",
    ),
    _item_set("--exclude", help="Items never to list."),
    _item_set("--candidates", help="The only items to list."),
)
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
    reading,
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
        "--protocol",
        metavar="NAME",
        help="random (the default), leave-one-out, k-fold, last-n, date or new-users.",
    ),
    click.option("--repeats", type=int, metavar="N", help="How many times to split."),
)
running = _together(
    click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster."),
    click.option("--reuse", is_flag=True, help="Reuse the finished trials of your own classes too."),
)
results_folder = click.option("--out", type=OUT, help="The folder for results.  [default: under results/]")
