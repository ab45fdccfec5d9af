import json

import pytest
from click.testing import CliRunner

from plsa_cli.cli import plsa
from plsa_cli.progress import log


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in an empty folder and check its exit code. With --json, return what it printed."""
    monkeypatch.chdir(tmp_path)
    for attribute in "handlers", "propagate":
        monkeypatch.setattr(log, attribute, getattr(log, attribute))

    def invoke(command, code=0):
        result = CliRunner().invoke(plsa, command, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in command and code == 0 else result

    level = log.level
    yield invoke
    log.setLevel(level)
