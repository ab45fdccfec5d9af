"""A folder of results, in which plsa replaces only what it wrote itself."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from plsa_cli import files
from plsa_cli.data.io.writing import write_csv
from plsa_cli.errors import PlsaError
from plsa_cli.progress import log

TABLES = "table.md", "table.tex", "table.csv", "results.json", "rerun.yaml"
DETAILS = "user-scores.csv", "test-predictions.csv"
FIGURES = "ladder", "support", "curves", "objectives"
PAGE = "report.html", *(f"{figure}.{kind}" for figure in FIGURES for kind in ("png", "pdf"))
TUNING = "tuned.yaml", "tuning.json"
TUNING_FIGURES = "figure-1", "figure-2", "search"
SPLIT = "split.yaml", "repeat-*/train.csv", "repeat-*/validation.csv", "repeat-*/test.csv"

_SIGNS = {
    "table.tex": b"Intervals resample users.",
    "table.md": b"Data checksum",
    "user-scores.csv": b"model,split,user,test_ratings",
    "test-predictions.csv": b"model,split,user,item,rating,prediction",
    "report.html": b'content="plsa"',
}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ResultsFolder:
    """`.plsa/` holds an empty file named after the content of each file written, so that runs can share it."""

    def __init__(self, path: Path) -> None:
        self.path, self._marks = path, path / ".plsa"

    def summary(self, name: str) -> dict[str, Any] | None:
        """The content of results.json or tuning.json, if it is there and is ours."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            if (content := json.loads((self.path / name).read_bytes()))["versions"]["plsa"]:
                return content
        return None

    def _mark(self, digest: str) -> None:
        try:
            self._marks.mkdir(parents=True, exist_ok=True)
            (self._marks / digest).touch()
        except OSError as error:
            raise PlsaError(f"Cannot write {self.path}: {error.strerror}. Choose another place.") from error

    def _adopt_unmarked(self) -> None:
        """Version 0.1 left no marks. Its files are known by the summary that it wrote with them."""
        if self._marks.exists():
            return
        patterns = [*TABLES, *DETAILS, *PAGE] if self.summary("results.json") else []
        if self.summary("tuning.json"):
            patterns += [*TUNING, *(f"{kind}-*.png" for kind in TUNING_FIGURES)]
        if all(self._matching([pattern]) for pattern in SPLIT):
            patterns += SPLIT
        for file in self._matching(patterns):
            if file.name not in _SIGNS or _SIGNS[file.name] in file.read_bytes():
                self._mark(_digest(file))

    def _matching(self, patterns: Iterable[str]) -> list[Path]:
        return [file for pattern in patterns for file in sorted(self.path.glob(pattern))]

    def _is_ours(self, file: Path) -> bool:
        return file.is_file() and (not file.stat().st_size or (self._marks / _digest(file)).exists())

    def check(self, patterns: Iterable[str], inputs: Iterable[object] = ()) -> None:
        """Refuse, before the long work, if writing these files would lose anything."""
        files.check_writable(self.path)
        self._adopt_unmarked()
        for file in self._matching(patterns):
            files.check_not_input(file, inputs)
            if not self._is_ours(file):
                raise PlsaError(
                    f"Cannot write {file}: plsa did not write the file that is there, or it has been edited since. "
                    "Move it, or choose another --out."
                )

    def write(self, name: str, content: str | bytes) -> None:
        content = content.encode(errors="replace") if isinstance(content, str) else content
        self.check([name])
        self._mark(hashlib.sha256(content).hexdigest())
        files.write_bytes(self.path / name, content)

    def write_csv(self, name: str, frame: pd.DataFrame) -> None:
        write_csv(frame, self.path / name)
        self._mark(_digest(self.path / name))

    def write_config(self, name: str, text: str) -> None:
        """Results from an earlier config of that name must not pass for this one's."""
        file = self.path / name
        summary, run = self.summary("results.json"), json.loads(self._run("evaluate") or "[]")
        was_run = summary and ("tuned_on" in summary["config"] or run[:1] in ([], [str(file.resolve())]))
        if was_run and file.is_file() and file.read_text(encoding="utf-8") != text:
            self.remove([*TABLES, *DETAILS, *PAGE], f"the results of the earlier {name}")
        self.write(name, text)

    def remove(self, patterns: Iterable[str], what: str) -> None:
        if ours := list(filter(self._is_ours, self._matching(patterns))):
            log.info(f"Removed {what} from {self.path}.")
        for file in ours:
            file.unlink(missing_ok=True)

    @staticmethod
    def run_of(*sources: object) -> str:
        """Tells runs apart by their config and data, wherever those were named from."""
        return json.dumps(
            [
                str(Path(source).resolve() if files.exists(source) else source)
                for source in sources
                if isinstance(source, str | Path)
            ]
        )

    def _run(self, task: str) -> str | None:
        with suppress(OSError):
            return (self._marks / task).read_text(encoding="utf-8")
        return None

    def claim(self, task: str, run: str) -> None:
        """Record whose results are here."""
        files.write_text(self._marks / task, run)

    def is_free_for(self, task: str, run: str, dataset: str) -> bool:
        summary = self.summary("tuning.json" if task == "tune" else "results.json")
        if summary and self._run(task) is None:
            return summary.get("data", {}).get("name") == dataset
        return not summary or self._run(task) == run
