"""The data sets that have a name, and what is known about each."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from plsa_cli.data.catalogue import eachmovie, gowalla
from plsa_cli.data.io import netflix

_GROUPLENS = "https://files.grouplens.org/datasets/movielens"
_CREDIT = "Credit GroupLens: Harper and Konstan, The MovieLens Datasets: History and Context (2015)."
_RESEARCH = f"For research only; no commercial use or redistribution without permission. {_CREDIT}"
_NON_COMMERCIAL = f"No commercial use without permission. {_CREDIT}"


@dataclass(frozen=True, kw_only=True)
class DataSet:
    name: str
    terms: str
    scale: tuple[float, float] | None
    """None for events."""
    ratings: tuple[str, ...]
    """The names that its ratings file goes by, in lower case. It is stored under the first."""
    titles: str | None = None
    members: tuple[str, ...] = ()
    """Official folds and the like, read as `name/member`."""
    packages: tuple[str, ...] = ()
    """What its archive or folder may be called, besides its name."""
    url: str | None = None
    sha256: tuple[str, ...] = ()
    """Of the ratings file, so that a repacked copy passes: the publisher's, and with other line ends."""
    archive_sha256: str | None = None
    size: int | None = None
    """Distinct pairs in a full copy, where no checksum tells."""
    standard_test: str | None = None
    """The member that is tested on, unless a protocol is named."""
    tidy: Callable[[Path], None] | None = None
    """Brings the files of a fresh copy into one form."""

    def is_ratings(self, file: str) -> bool:
        return any(fnmatchcase(file.lower(), pattern) for pattern in self.ratings)

    @property
    def in_parts(self) -> bool:
        return "*" in self.ratings[0]

    @property
    def ratings_file(self) -> str:
        return self.ratings[0].replace("*", "1")

    def stored_name(self, path: PurePosixPath) -> str | None:
        """The name under which a file of a copy is kept, if it is."""
        file = path.name.lower()
        if self.tidy:  # A repository has other sets' files of the same names.
            if path.parent.parent.name == "Data" and path.parent.name != self.name:
                return None
            file = file.replace(".txt", ".csv")
            if file in self.members:
                return file
        if self.is_ratings(file):
            return file if self.in_parts else self.ratings_file
        if self.titles and file in (self.titles, self.titles.replace(".csv", ".txt")):
            return self.titles
        return file if file in (*self.members, "readme", "readme.txt", "readme.html", "license") else None


def _large_movielens(name: str, archive_sha256: str, sha256: tuple[str, ...] = ()) -> DataSet:
    return DataSet(
        name=name,
        terms=_NON_COMMERCIAL if name == "ml-latest-small" else _RESEARCH,
        scale=(0.5, 5.0),
        ratings=("ratings.csv",),
        titles="movies.csv",
        url=f"{_GROUPLENS}/{name}.zip",
        sha256=sha256,
        archive_sha256=archive_sha256,
    )


_SETS = [
    DataSet(
        name="ml-100k",
        terms=_RESEARCH,
        scale=(1.0, 5.0),
        ratings=("u.data",),
        titles="u.item",
        members=tuple(f"u{fold}.{part}" for fold in "12345ab" for part in ("base", "test")),
        url=f"{_GROUPLENS}/ml-100k.zip",
        sha256=("06416e597f82b7342361e41163890c81036900f418ad91315590814211dca490",),
    ),
    DataSet(
        name="ml-1m",
        terms=_RESEARCH,
        scale=(1.0, 5.0),
        ratings=("ratings.dat",),
        titles="movies.dat",
        packages=("movielens",),
        url=f"{_GROUPLENS}/ml-1m.zip",
        sha256=("506d64ca44484487c11dc2d9a28de5c54948213e6b96285e298afe28d6ea4e0f",),
    ),
    DataSet(
        name="ml-10m",
        terms=_RESEARCH,
        scale=(0.5, 5.0),
        ratings=("ratings.dat",),
        titles="movies.dat",
        packages=("ml-10M100K",),
        url=f"{_GROUPLENS}/ml-10m.zip",
        archive_sha256="813c411ccb6122564edfe752e7f80c4dcc5aa25fa94c93622f6877a7ba252862",
    ),
    _large_movielens("ml-20m", "96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3"),
    _large_movielens("ml-25m", "8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa"),
    _large_movielens("ml-32m", "e4a68655d7386b8f95f2f2424b2ff975dfdd15ffd59e0d864a14dca43e99d6ee"),
    _large_movielens(
        "ml-latest-small",
        "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
        sha256=(
            "aa289ca83157595d0df6aea1be6a4ded676ddc4385472e8313a8ed9805352646",
            "80da8b3393dae325bbba5a31f291a6ba55d8d4f4396de3c456f2c1635b1b70e8",
        ),
    ),
    DataSet(
        name="movietweetings",
        terms="MIT licence. Credit Simon Dooms, MovieTweetings.",
        scale=(0.0, 10.0),
        ratings=("ratings.dat",),
        titles="movies.dat",
        packages=("movietweetings-100k",),
        sha256=("c0dd868c2632d10002ebc928ddc5345f33adeaa59eca52c2941c26a2c5e36fd6",),
    ),
    DataSet(
        name="gowalla",
        terms="For research. Credit Cho, Myers and Leskovec (2011); the split is that of NGCF and LightGCN.",
        scale=None,
        ratings=(gowalla.WHOLE, gowalla.TRAIN, "train.txt"),
        members=(gowalla.TRAIN, gowalla.TEST),
        packages=("Data/gowalla",),
        size=1_027_370,
        standard_test=gowalla.TEST,
        tidy=gowalla.tidy,
    ),
    DataSet(
        name="eachmovie",
        terms="For non-commercial research only. Credit Digital Equipment Corporation.",
        scale=eachmovie.SCALE,
        ratings=("eachmovie.txt", "vote.txt", "eachmovie_triple", "rec-eachmovie.edges"),
        packages=("eachmoviedata", "rec-eachmovie"),
        size=2_811_718,
    ),
    DataSet(
        name="netflix",
        terms="Netflix's terms are in the README of your copy: research only, and no redistribution.",
        scale=(1.0, 5.0),
        ratings=netflix.RATINGS_FILES,
        titles="movie_titles.csv",
        members=("probe.txt", "qualifying.txt"),
        packages=("nf_prize_dataset", "download", "netflix-prize-data"),
        size=100_480_507,
    ),
]

CATALOGUE = {data_set.name: data_set for data_set in _SETS}
CATALOGUE |= {"movielens": CATALOGUE["ml-1m"], "movietweetings-100k": CATALOGUE["movietweetings"]}
