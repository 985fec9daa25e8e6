import pytest

from goldcall.suites import api_bank, starter

_LOADED = {}


@pytest.fixture(autouse=True)
def suites_read_once(monkeypatch):
    """Every command here opens its suite, and reading the files again would take most of these tests' time."""
    for module in (api_bank, starter):

        def load(settings, read=module.load):
            key = (read, settings.data)
            return _LOADED[key] if key in _LOADED else _LOADED.setdefault(key, read(settings))

        monkeypatch.setattr(module, "load", load)
