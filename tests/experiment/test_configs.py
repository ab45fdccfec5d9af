"""Whatever stands in a config, the outcome is a config or a message."""

from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from plsa_cli.data.splits import SplitSettings
from plsa_cli.errors import PlsaError
from plsa_cli.experiment.config import files as config_files
from plsa_cli.experiment.config.overrides import configure, starts_of
from plsa_cli.experiment.config.schema import Config

WORDS = st.sampled_from(
    [
        *Config.model_fields,
        *SplitSettings.model_fields,
        "model",
        "datasets",
        "core",
        "members",
        "blend",
        "pop",
        "plsa",
        "preset",
        "paper",
        "states",
        "search",
        "k",
        "rmse",
        "predictions",
        "",
        "a.b",
    ]
)
SCALARS = (
    WORDS
    | st.integers(-2, 2**70)
    | st.floats()
    | st.booleans()
    | st.none()
    | st.dates()
    | st.binary(max_size=2)
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCALARS, inner, max_size=3),
    max_leaves=8,
)


def configured(path, overrides, models=()):
    return [configure(start, models) for start in starts_of(path, overrides).by_dataset.values()]


def assert_round_trip(config, path):
    path.write_text(config_files.as_file(config.recorded(), path.parent))
    assert configured(path, {})[0].entries() == config.entries()


@settings(max_examples=800)
@given(
    st.dictionaries(st.sampled_from([*Config.model_fields, "datasets"]), VALUES, max_size=2),
    st.dictionaries(st.lists(WORDS, min_size=1, max_size=3).map(".".join), VALUES, max_size=2),
)
def test_any_values(tmp_path_factory, values, changes):
    path = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    path.write_text(
        yaml.safe_dump({"dataset": "simulated", "models": ["plsa", "blend"]} | values, sort_keys=False)
    )
    try:
        config, *_ = configured(path, {"set": changes}, ["pop"])
    except PlsaError as refusal:
        assert str(refusal).endswith((".", "?"))
    else:
        assert_round_trip(config, path)


@settings(max_examples=300)
@given(st.text("ab1:-[]{},&*!|>?'\"%.\n <=~", max_size=20) | st.binary(max_size=8))
def test_any_text(text):
    with suppress(PlsaError):
        parsed = config_files.parse_yaml(text, "text")
        assert config_files.parse_yaml(config_files.as_yaml({"a": parsed}), "again") == {"a": parsed}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "models: {no: pop, off: pop, 0.10: pop, 0.1: pop}",
            {"models": dict.fromkeys(["no", "off", "0.10", "0.1"], "pop")},
        ),
        ("split: {seed: 010}", {"split": {"seed": 10}}),
        ("{title: no, dataset: 2024.10}", {"title": "no", "dataset": "2024.10"}),
        ("A: {flag: no, rate: 1e-3, when: 1:30}", {"A": {"flag": False, "rate": 0.001, "when": "1:30"}}),
    ],
)
def test_yaml_means_what_was_typed(text, expected):
    assert config_files.parse_yaml(text, "text") == expected
    assert config_files.parse_yaml(config_files.as_yaml(expected), "text") == expected


@pytest.mark.parametrize("name", config_files.shipped_configs())
def test_shipped_configs_are_valid(tmp_path, name):
    for config in configured(name, {}):
        assert_round_trip(config, tmp_path / "again.yaml")
