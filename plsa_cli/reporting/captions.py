"""How results were made, in the words of a paper's caption."""

from collections.abc import Container, Iterable

from plsa_cli.experiment.results import DataSummary, Evaluation, Result


def counted(counts: Iterable[int]) -> str:
    """One number, or the range over the splits."""
    low, high = min(counts := list(counts)), max(counts)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _share(fraction: float) -> str:
    return f"{100 * fraction:.4g}%"


def of_split(evaluation: Evaluation) -> str:
    data, split = evaluation.data, evaluation.config.get("split", {})
    rows = data.kind
    match data.protocol:
        case "random":
            return f"A random {_share(split['fraction'])} of the {rows} is held out."
        case "leave-one-out":
            return f"One random {rows[:-1]} per user is held out."
        case "k-fold":
            return f"Each of {split['folds']} folds is held out in turn."
        case "last-n":
            return f"Each user's last {split['n']} {rows} are held out."
        case "date":
            known = ", and known users alone are scored" * split["known_users_only"]
            return f"The {rows} from {split['cutoff']} on are held out{known}."
        case "new-users":
            given = _share(split["given"]) if 0 < split["given"] < 1 else f"{split['given']:g}"
            return (
                f"A random {_share(split['fraction'])} of the users is held out. Each is folded in from {given} of "
                f"their {rows}, and scored on the rest."
            )
    return ""


def of_threshold(evaluation: Evaluation) -> str:
    threshold = evaluation.data.filter.get("min_rating")
    return "" if threshold is None else f"Ratings from {threshold:g} up are kept, as events."


def of_core(evaluation: Evaluation) -> str:
    core = evaluation.data.filter.get("core")
    return f"The data is cut to its {core}-core." if core else ""


PROTOCOL = of_threshold, of_core, of_split
"""Each gives a sentence that says nothing particular to the data set."""


def scope(data: DataSummary, of: str = "") -> str:
    splits, first, last = len(data.splits), data.seeds[0], data.seeds[-1]
    seeds = f"seed {first}" if first == last else f"seeds {first} to {last}"
    if splits == 1:
        return f"One {data.protocol} split{of} ({seeds})"
    if data.tests_one_set:
        return f"Means over {splits} fits to one {data.protocol} split{of} ({seeds})"
    return f"Means over {splits} {data.protocol} splits{of} ({seeds})"


def per_split(data: DataSummary) -> str:
    return "" if data.tests_one_set else " per split"


def count_of(data: DataSummary, field: str) -> str:
    return counted(getattr(split, field) for split in data.splits)


def test_size(data: DataSummary) -> str:
    return f"{count_of(data, 'test_ratings')} test {data.kind}{per_split(data)}"


def left_out(data: DataSummary) -> list[str]:
    """What the protocol would have tested, and is not scored."""
    reasons = {
        "tuned_on": "that the tuner scored",
        "set_aside": "of unknown users" if data.protocol == "date" else "of items with no training rating",
        "trained_on": "that the model was trained on",
    }
    return [
        f"{count_of(data, field)} more {reason}"
        for field, reason in reasons.items()
        if any(getattr(split, field) for split in data.splits)
    ]


def method(evaluation: Evaluation) -> list[str]:
    data = evaluation.data
    notes = [
        f"{scope(data, f' of {data.name}')}, {test_size(data)}. Intervals resample users.",
        *(sentence(evaluation) for sentence in PROTOCOL),
    ]
    if others := left_out(data):
        notes.append(f"Not scored{per_split(data)}: {', and '.join(others)}.")
    return list(filter(None, [*notes, fallback(data)]))


def fallback(data: DataSummary) -> str:
    if not (data.unknown_users or data.unknown_items):
        return ""
    return (
        f"Scored by fallback{per_split(data)}: {count_of(data, 'unknown_users')} test {data.kind} of users and "
        f"{count_of(data, 'unknown_items')} of items with no training {data.kind[:-1]}."
    )


def relevance(evaluation: Evaluation) -> str:
    assert evaluation.ranking
    threshold = evaluation.ranking.threshold
    return (
        "Every test event is relevant."
        if threshold is None
        else f"Test ratings from {threshold:g} up are relevant."
    )


def tuning(results: Iterable[Result], tested_on: Container[str]) -> list[str]:
    records = [(result.name, result.tuning) for result in results]
    tuned = [record for _, record in records if record and record.space]
    if not tuned:
        return []
    budgets = {record.budget for record in tuned}
    effort = f"{counted(record.tried for record in tuned)} settings tried per model"
    if len(budgets) == 1 and (budget := tuned[0].budget):
        effort = f"a budget of {budget} trials per model"
        if any(record.tried < budget for record in tuned):
            effort += ", though a small space has fewer settings to try"
    metrics = " or ".join(dict.fromkeys(record.metric for record in tuned))
    elsewhere = ", ".join(
        dict.fromkeys(record.dataset for record in tuned if record.dataset not in tested_on)
    )
    data = f"the validation data of {elsewhere}, another source" if elsewhere else "validation data"
    others = ", ".join(dict.fromkeys(name for name, record in records if not (record and record.space)))
    return [f"Tuned for {metrics} on {data}, with {effort}." + f" Not tuned: {others}." * bool(others)]


def remarks(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(f"{result.name}: {remark}" for result in results for remark in result.remarks))


def luck_of_fits(data: DataSummary) -> str:
    if (repeats := len(set(data.seeds))) > 1:
        return f"The test counts the variation between users and between the fits of {repeats} repeats."
    return (
        "With one repeat, the test is about these fitted models only: another seed may give another answer."
    )
