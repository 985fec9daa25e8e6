"""Settings, and the options that they are declared with."""

import json

import pytest

from goldcall.agent import ProviderConfig
from goldcall.options import BenchmarkOptions, Trait, option
from goldcall.settings import RunOptions, Settings, benchmark_option_structs, option_names, review_basis, score_basis
from goldcall.suites.multiapi import MultiApiOptions
from support import ROOT, make_settings


class BoardOptions(BenchmarkOptions, frozen=True):
    rows: int = option(3, "Rows.", min=1)


@pytest.fixture
def added_suite(monkeypatch):
    structs = [*dict.fromkeys([*benchmark_option_structs(), BoardOptions])]
    monkeypatch.setattr("goldcall.settings.benchmark_option_structs", lambda: structs)


def released_keys():
    journal = next((ROOT / "tests" / "released" / "0.1.0").rglob("runs/*.jsonl"))
    header = json.loads(journal.read_text(encoding="utf-8").partition("\n")[0])
    return [key for key in header["settings"] if key != "endpoint"]


def test_the_stored_keys_and_their_order_are_those_of_the_first_release():
    assert list(Settings().to_stored()) == released_keys()


def test_settings_survive_being_stored():
    settings = make_settings(limit=2, groups=("a",), field=("x=y",), rounds=2, down=0.5, retrieve=3)
    assert Settings.from_flat(json.loads(json.dumps(settings.to_stored()))) == settings


def test_a_benchmarks_options_are_read_by_their_struct():
    settings = make_settings(group_size=5, limit=1)
    assert settings.of(MultiApiOptions) == MultiApiOptions(group_size=5)
    assert settings.replace(group_size=None) == Settings(limit=1)
    with pytest.raises(TypeError, match="no setting group_sise"):
        settings.replace(group_sise=1)


def test_an_added_suites_option_is_stored_only_when_it_is_set(added_suite):
    assert list(Settings().to_stored()) == released_keys()
    assert make_settings(rows=4).to_stored()["rows"] == 4
    assert make_settings(rows=4, judge="j", seed=1, limit=1).suite_specific() == ["seed", "rows"]


@pytest.mark.parametrize("stored", [{"limit": 0}, {"limit": "1"}, {"down": 2}, {"offer": "all"}, {"repeats": 1001}])
def test_a_bad_stored_value_is_refused_by_name(stored):
    with pytest.raises(ValueError, match=next(iter(stored))):
        Settings.from_flat(stored)


def test_the_keys_of_stored_reviews_and_scores_are_as_released():
    judged = make_settings(judge="j", rounds=2, reference="other")
    assert review_basis(judged) == score_basis(judged) == "judge=j rounds=2 reference=other"
    assert score_basis(Settings()) == ""
    assert score_basis(make_settings(similarity=True)) == " similarity=True"
    assert score_basis(make_settings(judge="j", similarity=True, similarity_model="m")) == "judge=j similarity=m"


def test_traits_cover_the_benchmarks_options():
    assert option_names(Trait.ADDRESS) == [
        "api_base",
        "judge_api_base",
        "user_api_base",
        "simulator_api_base",
        "real_server",
    ]
    assert option_names(Trait.LOADS_CODE) == ["apis", "reset", "search_model", "agent", "similarity_model"]


def test_the_default_retries_are_the_providers():
    assert RunOptions().retries == ProviderConfig("m").retries
