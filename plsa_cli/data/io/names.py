"""The names that people give to columns."""

import re
from collections.abc import Sequence

Tiers = list[list[str]]
"""A name of an earlier tier wins over a later one. Two names of one tier are rivals."""

_ID_ENDINGS = "id", "", "idx", "index"
_USERS = "customer cust client reviewer person member rater viewer voter visitor listener student buyer"
_ITEMS = (
    "movie product film book anime business game song track joke recipe "
    "hotel restaurant show video article app course beer wine place venue"
)
_OWNERS = "", "user", "customer", "client", "buyer"
_CODES = ["iid", "asin", "isbn", "sku"]
_OTHER_CODES = ["parentasin", "const", "stockcode"]
_COUNTS = [
    "count",
    "counts",
    "quantity",
    "qty",
    "plays",
    "playcount",
    "listencount",
    "listens",
    "views",
    "clicks",
    "visits",
    "purchases",
]
_RATINGS = "rating", "ratings", "stars", "score"
_WHOSE = "", "user", "my", "your", "review", "star", "customer", "book", "movie", "item", "product"
_PREDICTED = "prediction", "predicted", "pred", "estimate", "estimated", "est"


def _ids(nouns: str) -> list[str]:
    return [noun + ending for noun in nouns.split() for ending in _ID_ENDINGS]


def _joined(starts: Sequence[str], ends: Sequence[str]) -> list[str]:
    return [start + end for start in starts for end in ends]


_USUAL: dict[str, Tiers] = {
    "user": [_ids("user"), _ids(_USERS), ["uid"], ["username"], _joined(_OWNERS, ["email", "emailaddress"])],
    "item": [
        _ids("item"),
        _ids(_ITEMS),
        _CODES,
        _OTHER_CODES,
        [*_ids("artist"), "title", "movietitle", "booktitle"],
    ],
    "rating": [[*_joined(_WHOSE, _RATINGS), "overall"], ["vote", "value"]],
    "prediction": [[*_joined(_PREDICTED, ["", "s", "rating", "score"]), "yhat", "ypred", "rhat"]],
    "count": [_COUNTS],
    "time": [
        [
            "timestamp",
            "time",
            "datetime",
            "date",
            "ts",
            "unixreviewtime",
            "ratedat",
            "daterated",
            "createdat",
            "orderdate",
            "purchasedate",
            "invoicedate",
            "eventtime",
        ]
    ],
    "title": [["title"], ["name", *_joined(["item", "movie", "book", "product"], ["title", "name"])]],
}
_ID = re.compile(r"(^|[\W_])(?i:id)(:\w+)?$|[a-z](Id|ID)$")
_ROW_ID = re.compile(r"(row|review|rating|order|transaction|session|event|comment)id")
_ROW_NUMBER = re.compile(r"|index|unnamed|level0")
_AVERAGE = re.compile(r"(average|avg\.?|mean|median)( (rating|score|stars))?", re.IGNORECASE)
_SUMMARY = re.compile(
    rf"(grand |sub)?totals?|sum|summe|gesamt|count|votes|all|{_AVERAGE.pattern}", re.IGNORECASE
)
_PERSON = re.compile(
    rf"who|name|login|(user|guest|account|full|{'|'.join(_USERS.split())})(name|number|no|code)?"
)
_NO_RATING = re.compile(
    r"price|amount|cost|revenue|discount|year|^age$|zip|postcode|latitude|longitude|(order|invoice)(no|num)"
)
_TIME_WORD = re.compile(r"dat[eu]|time|when|day|ed(at|on)?$")
_OTHER_DATES = re.compile(r"release|publi|birth")
_RATING_WORD = re.compile(r"rating|stars")
_ABOUT_RATINGS = re.compile(r"av[ge]|mean|count|^n|num|total|date|time|year|id$|pred|imdb|text|old|prev")


def plain(name: str) -> str:
    """A name without its case, punctuation, or a type as in `user_id:token`."""
    return re.sub(r": ?\w+$|\(.*\)|[\W_]", "", name.casefold())


def named(role: str, header: Sequence[str]) -> list[int]:
    """The columns with the likeliest names of a role. `movieId` wins over `movie`, but not over `bookId`."""
    names = [plain(name) for name in header]
    for tier in _USUAL[role]:
        found = [name for name in tier if name in names]
        if role in ("user", "item"):
            by_noun = {re.sub("(id|idx|index)$", "", name): name for name in reversed(found)}
            found = [name for name in found if name in by_noun.values()]
        if found:
            return [column for name in found for column in range(len(names)) if names[column] == name]
    return []


def is_id(name: str) -> bool:
    return bool(_ID.search(name.strip())) and not _ROW_ID.fullmatch(plain(name))


def is_summary(label: str) -> bool:
    return bool(_SUMMARY.fullmatch(label.rstrip(": ")))


def is_average(label: str) -> bool:
    return bool(_AVERAGE.fullmatch(label.rstrip(": ")))


def may_be_user(name: str) -> bool:
    return bool(_PERSON.fullmatch(plain(name)))


def has_time_word(name: str) -> bool:
    return bool(_TIME_WORD.search(plain(name)))


def is_other_date(name: str) -> bool:
    """Not that of the row's event, as `Release date` is not."""
    return bool(_OTHER_DATES.search(plain(name)))


def is_row_number(name: str) -> bool:
    """As pandas heads its index."""
    return bool(_ROW_NUMBER.fullmatch(plain(name)))


def is_no_rating(name: str) -> bool:
    """Whether its name rules that out, whatever numbers it holds."""
    return is_row_number(name) or bool(_NO_RATING.search(plain(name))) or bool(_ID.search(name))


def may_be_rating(name: str) -> bool:
    """As `given_rating` may, and `rating_count` or `avg_rating` may not."""
    return bool(_RATING_WORD.search(plain(name))) and not _ABOUT_RATINGS.search(plain(name))


def count_known(cells: Sequence[str], given: Sequence[str] = ()) -> int:
    """How many of these cells read as names of columns."""
    known = {column for role in _USUAL for column in named(role, cells)}
    given = [name.casefold() for name in given]
    return len(known | {at for at, cell in enumerate(cells) if is_id(cell) or cell.casefold() in given})


def is_header_of_rows(header: Sequence[str]) -> bool:
    """Whether it names a user and an item, as no matrix's does."""
    return bool(named("user", header) and named("item", header))


def heads_ids(corner: str) -> bool:
    """Whether the first cell of a matrix says that ids are below it."""
    return is_row_number(corner) or is_id(corner) or any(named(role, [corner]) for role in ("user", "item"))


def is_description(name: str) -> bool:
    """Whether a column such as `title` or `artist` may only describe an item that another column identifies."""
    return (
        plain(name) != "item"
        and plain(name) not in _CODES + _OTHER_CODES
        and not plain(name).endswith(("id", "idx", "index"))
    )
