"""Fixtures for batch runs against a scripted server."""

import pytest

from support.batching import Script, against
from support.server import Server


@pytest.fixture(scope="session")
def script(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GOLDCALL_HOME", str(tmp_path_factory.mktemp("script")))
        return Script()


@pytest.fixture
def server(script):
    with Server(script.middling) as server:
        yield server


@pytest.fixture
def batch(goldcall, server):
    return lambda *options: goldcall(*against(server, *options))


@pytest.fixture
def clean(goldcall, script):
    """The scores of a run that nothing disturbs."""

    def run(*options):
        with Server(script.middling) as server:
            ran = goldcall(*against(server, *options))
        assert 0 < ran.score("accuracy")["value"] < 1
        return ran.scored

    return run
