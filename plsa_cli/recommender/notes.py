"""What a user should hear about the ids and ratings that they gave to a model."""

from plsa_cli.arrays import Array
from plsa_cli.data.ids import positions, unknown_among
from plsa_cli.data.ratings import Ratings
from plsa_cli.errors import PlsaError
from plsa_cli.models.index import Query
from plsa_cli.models.model import Model
from plsa_cli.progress import log
from plsa_cli.recommender.labels import Labels


def on_pairs(model: Model, query: Query) -> None:
    users, items = model.index.count_unknown(query)
    if users or items:
        log.warning(f"Scored by fallback: {users:,} with an unknown user and {items:,} with an unknown item.")


def refuse_left_behind(model: Model, unknown: Array) -> None:
    """A model for newcomers has no histories of the trained users, and would list what those have rated."""
    raters = model.index.rater_ids
    if model.index.serves_newcomers:
        for user in unknown[positions(unknown, raters) < len(raters)][:1]:
            raise PlsaError(
                f"The user '{user}' is not in the newcomers' ratings. Ask without those, or take them in with update."
            )


def on_users(model: Model, users: Labels, unknown: Array) -> None:
    if len(unknown):
        refuse_left_behind(model, unknown)
        log.warning(
            f"Unknown users: {len(unknown):,}, such as '{unknown[0]}'. They get a typical user's list."
            f"{users.hint_for(unknown[0])}"
        )


def on_newcomers(model: Model, users: Labels, items: Labels, ratings: Ratings, is_basket: bool) -> None:
    """A basket may well hold only items that are newer than the model."""
    index = model.index
    _, unknown = index.count_unknown(model.locate(ratings))
    if unknown == len(ratings) and not is_basket:
        raise PlsaError(
            f"The model knows none of the items in {ratings.name}, such as '{ratings.item_ids[0]}'. Its own ids "
            f"look like '{index.item_ids[0]}'. If those are in another column, give --columns."
        )
    if unknown:
        first = unknown_among(ratings.item_ids, index.item_ids)[0]
        log.warning(
            f"{ratings.name}: left out the ratings of unknown items ({unknown:,}), such as '{first}'."
            f"{'' if is_basket else items.hint_for(first)}"
        )
    new_users = unknown_among(ratings.user_ids, index.user_ids)
    if twin := next(filter(users.finder.lookalike_of, new_users), None):
        log.warning(f"{ratings.name}: '{twin}' is taken for a new user.{users.hint_for(twin)}")
    if known := len(ratings.user_ids) - len(new_users):
        log.info(
            f"{ratings.name}: added to the histories of known users ({known:,}). `plsa update` keeps that."
        )


def check_new_ids(users: Labels, items: Labels, ratings: Ratings) -> None:
    """Before an update: a spreadsheet drops leading zeros, and such ids would stay in the model for good."""
    for role, ids, known in ("user", ratings.user_ids, users), ("item", ratings.item_ids, items):
        unknown = unknown_among(ids, known.texts)
        twins = {text: twin for text in unknown if (twin := known.finder.lookalike_of(text))}
        stripped = [text for text, twin in twins.items() if len(text) < len(twin)]
        if stripped and not any(text.startswith("0") and len(text) > 1 for text in ids):
            raise PlsaError(
                f"{ratings.name} has the {role} '{stripped[0]}' where the model has '{twins[stripped[0]]}', so its ids "
                "seem to have lost their leading zeros. Export them as text. If they are other ids, train again."
            )
        for text, twin in list(twins.items())[:1]:
            log.warning(f"{ratings.name}: '{text}' is taken for a new {role}, beside '{twin}'.")


def on_id_type(side: str, before: Labels, after: Labels) -> None:
    added = after.texts[len(before.texts) :]
    if len(added) and before.ids.dtype != object and after.ids.dtype == object:
        odd = next((text for text in added if not text.isdecimal()), added[0])
        log.warning(
            f"The new {side} '{odd}' is no plain whole number, so in Python every {side} now comes back as text."
        )


def on_update(before: Model, after: Model, ratings: Ratings) -> None:
    old, new = before.index, after.index
    if after is before:
        log.warning(f"The model already holds all of {ratings.name}, or later ratings of the same pairs.")
        return
    if new.n_items - old.n_items == len(ratings.item_ids) >= 10:
        log.warning(
            f"None of the items in {ratings.name} was known. Their ids look like '{ratings.item_ids[0]}', and the "
            f"model's like '{old.item_ids[0]}'."
        )
    repeats = new.training.updated - old.training.updated - (len(new.rated_items) - len(old.rated_items))
    if repeats and old.rated_times is None and old.has_times:
        rule = "their counts add up" if old.training.events else "this file wins"
        log.warning(
            f"The model already had {repeats:,} of these pairs. It holds no times, so whatever the dates, {rule}."
        )
    if after.is_due_for_a_fit:
        log.warning(
            f"Updates have added or changed {new.training.updated:,} of the model's {len(new.rated_items):,} rows. "
            "A new fit is due: run `plsa train` on all of them."
        )
