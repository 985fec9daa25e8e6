"""The options of a run. Each is declared here or in its benchmark's folder, and nowhere else: see options.py.

`Settings` decide a run's requests and scores. They are stored in its journal, so they never hold an API key.
`RunOptions` decide only how the requests are sent.
"""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from msgspec import Struct, structs

from goldcall.dialogues import STEP_LIMIT, AgentInfo, Mode, read_text

from .options import BenchmarkOptions, Option, Prices, Trait, build_options, option, option_fields
from .request_options import check_headers, check_params

OptionsT = TypeVar("OptionsT", bound=BenchmarkOptions)

MAX_REPEATS = 1000
RECORDED = "recorded"
"""Stands for the model in an imported run, so that the word is shown wherever its score is."""
DEFAULTS_WITH_SYSTEM = {"format": "native", "examples": 0, "search": "off"}
_MAX_SYSTEM_BYTES = 2**22
_ALWAYS_STORED = """
    suite data apis groups only limit search search_model mode max_steps model api_base format examples constrain
    temperature max_tokens method judge judge_api_base rounds reference strategy tries max_depth max_requests
    simulator simulator_api_base cache_dir tools_dir real_server down seed open_domain edit_arguments offer
    group_size prompts field in_context domain_descriptions sequences similarity similarity_model clock retrieve repeats
"""
"""The keys of release 0.1.0's journals, in their order. This list never grows."""

# The sections of `goldcall --help`, and the functions that declare an option in each.
SUITE_SECTION = "What to run"
MODEL_SECTION = "The model and its prompt"
BATCH_SECTION = "With --batch"
REQUESTS_SECTION = "Sending a batch's requests"
BACKTRACKING_SECTION = "Giving up and trying again (any suite, free-running)"
_suite = partial(option, section=SUITE_SECTION)
_model = partial(option, section=MODEL_SECTION)
_requests = partial(option, section=REQUESTS_SECTION, traits=Trait.NOT_FOR_FUNCTIONS)
_backtracking = partial(option, section=BACKTRACKING_SECTION)
_own_apis = partial(option, section="For your own APIs")
_role = partial(option, section="Other models", metavar="MODEL", complete="model", traits=Trait.MODEL_ROLE)
_role_server = partial(option, section="Other models", metavar="URL", traits=Trait.ADDRESS)


class Settings(Struct, frozen=True, kw_only=True):
    """The core options, and the benchmarks' own."""

    suite: str = _suite(
        "starter",
        "A suite's name, or the path of your own dialogues.",
        metavar="NAME",
        complete="suite",
        traits=Trait.MAY_MOVE,
        common=True,
    )
    data: str | None = _suite(
        None,
        "A benchmark's files. Default: where `data fetch` put them.",
        metavar="DIR",
        traits=Trait.PATH | Trait.MAY_CHANGE,
    )
    apis: str | tuple[str, ...] | None = _suite(
        None,
        "Your own APIs: Python, tool definitions, OpenAPI, an MCP server's URL, or 'mcp:COMMAND'; may be repeated.",
        metavar="SOURCE",
        complete="file",
        traits=Trait.LOADS_CODE | Trait.MAY_MOVE,
        common=True,
    )
    allow_live: bool = _own_apis(False, "Call MCP servers and live tools without asking.", traits=Trait.NOT_STORED)
    reset: str | None = _own_apis(
        None,
        "A live tool, or a shell command, that resets the server before each dialogue.",
        metavar="COMMAND",
        traits=Trait.LOADS_CODE | Trait.MAY_CHANGE,
    )
    record: str | None = _own_apis(
        None,
        "Write a batch's live tools and their results to this file, which --apis replays with no server.",
        metavar="FILE",
        traits=Trait.NOT_STORED,
    )
    groups: tuple[str, ...] = _suite((), "Only this group or tag; may be repeated.", flag="--group", metavar="NAME")
    only: tuple[str, ...] = _suite((), "Only dialogues whose id matches; may be repeated.", metavar="GLOB")
    limit: int | None = _suite(None, "A fixed, evenly spread sample of N dialogues.", min=1, common=True)
    search: Literal["bm25", "embeddings", "off"] = _suite(
        "bm25",
        "The retriever behind API Search; default {default}. With off, the model is given the gold APIs.",
        traits=Trait.SHAPES_DIALOGUES,
    )
    search_model: str | None = _suite(
        None,
        "The model for --search embeddings. Default: the one that API-Bank uses.",
        metavar="NAME",
        traits=Trait.LOADS_CODE | Trait.SHAPES_DIALOGUES,
    )
    agent: str | None = _suite(
        None,
        "Test your own agent, with its own loop, in place of a model.",
        metavar="FILE.py:NAME",
        complete="file",
        traits=Trait.LOADS_CODE | Trait.MAY_MOVE,
        common=True,
    )
    method: str | None = _suite(
        None, "Score your own dialogues as a benchmark does.", metavar="NAME", complete="method"
    )
    seed: int = _suite(
        0,
        "Seeds a suite's random choices, such as its groups of tools; default {default}.",
        traits=Trait.SUITE_SPECIFIC | Trait.SHAPES_DIALOGUES,
    )
    clock: str | None = _suite(
        None,
        "For a suite whose tools have a clock: the time, as 'YYYY-MM-DD HH:MM'. Default: now.",
        metavar="TIME",
        traits=Trait.SUITE_SPECIFIC | Trait.SHAPES_DIALOGUES,
    )

    mode: Mode = _model(
        "teacher",
        "teacher: each step sees the gold history. free: the model sees its own earlier calls. "
        "Default: free; with --batch, the suite's own protocol.",
    )
    max_steps: int = _model(STEP_LIMIT, "Free-running steps for one user turn; default {default}.", min=1)
    model: str = _model(
        "local",
        "Any litellm name, local, local/NAME_OR_FOLDER, recording or gold.",
        metavar="NAME",
        complete="model",
        common=True,
    )
    api_base: str | None = _model(
        None, "A server of your own; it needs no key.", metavar="URL", traits=Trait.ADDRESS, common=True
    )
    format: str = _model(
        "react",
        "react (the default), bracket, json, native, paper, a saved format or a template file.",
        metavar="NAME",
        complete="format",
        common=True,
    )
    system: str | None = _model(
        None,
        "Your whole system prompt. Nothing is added to it; the defaults become native, free and 0 examples.",
        metavar="FILE",
        traits=Trait.PATH | Trait.MAY_MOVE,
        common=True,
    )
    examples: int = _model(1, "Few-shot examples in a prompt; default {default}.", min=0)
    constrain: bool = _model(
        False, "Constrain a local model's output to the tools' schemas.", traits=Trait.NOT_FOR_FUNCTIONS
    )
    temperature: float = _model(
        0.0, "The sampling temperature; default 0.", metavar="T", min=0, max=2, traits=Trait.NOT_FOR_FUNCTIONS
    )
    max_tokens: int | None = _model(None, "The longest reply, in tokens.", min=1, traits=Trait.NOT_FOR_FUNCTIONS)
    params: dict[str, Any] = _model(
        {},
        "Send this with each request, as top_p=0.9; may be repeated. VALUE is JSON or text; null leaves KEY out.",
        flag="--param",
        metavar="KEY=VALUE",
        check=check_params,
        traits=Trait.NOT_FOR_FUNCTIONS,
    )
    headers: dict[str, str] = _model(
        {},
        "An HTTP header for the model's server; may be repeated. It is never stored.",
        flag="--header",
        metavar="NAME=VALUE",
        check=check_headers,
        traits=Trait.NOT_STORED | Trait.NOT_FOR_FUNCTIONS,
    )
    edit_arguments: bool = _model(False, "Send a second request to correct each call's arguments.")

    judge: str | None = _role(
        None,
        "The model that settles uncertain free text, and grades answers.",
        traits=Trait.MODEL_ROLE | Trait.REVIEW | Trait.MAY_CHANGE,
    )
    judge_api_base: str | None = _role_server(
        None, "The judge's server. Default: --api-base; '' for its provider.", traits=Trait.ADDRESS | Trait.MAY_CHANGE
    )
    user: str | None = _role(
        None, "The model that plays the user, from a dialogue's goal or its user turns. It is always free-running."
    )
    user_api_base: str | None = _role_server(None, "The user's server. Default: --api-base; '' for its provider.")
    simulator: str | None = _own_apis(
        None,
        "The model that answers calls which are in neither the gold dialogue nor the cache.",
        metavar="MODEL",
        complete="model",
        traits=Trait.MODEL_ROLE | Trait.SUITE_SPECIFIC,
    )
    simulator_api_base: str | None = _own_apis(
        None, "The simulator's server. Default: --api-base; '' for its provider.", metavar="URL", traits=Trait.ADDRESS
    )
    cache_dir: str | None = _own_apis(
        None,
        "The APIs' cached responses. Default: under GOLDCALL_HOME.",
        metavar="DIR",
        traits=Trait.PATH | Trait.SUITE_SPECIFIC,
    )

    strategy: Literal["react", "dfs"] | None = _backtracking(
        None, "Let the model give up. react then starts over; dfs backtracks (DFSDT)."
    )
    tries: int | None = _backtracking(None, "react's attempts (default 1), or dfs's width (2).", min=1)
    max_depth: int | None = _backtracking(None, "A branch's depth: text counts 1, a call 2; default 50.", min=1)
    max_requests: int | None = _backtracking(None, "Requests in one depth-first search; default 200.", min=1)

    repeats: int = option(
        1, "Run everything N times, and add pass@N and pass^N.", min=1, max=MAX_REPEATS, section=BATCH_SECTION
    )

    servers: dict[str, Any] | None = None
    """For a stored run: the tools that its MCP servers listed, so that the servers need not be started."""
    loaded_agent: Any = None
    """The `LoadedAgent`, if the user named it in this process: see own_agent.py."""
    agent_info: AgentInfo | None = None
    """What that agent shows of itself, or what a stored run kept of it."""
    system_text: str | None = None
    """The text of `system`, once it has been read or restored from a run. The file may have changed since."""
    benchmark_options: tuple[BenchmarkOptions, ...] = ()
    """Only those that differ from their defaults, so that equal settings compare equal. Set them with `replace`."""

    @property
    def sampling(self) -> dict[str, Any]:
        """The settings of each request to the model under test. None leaves one out, even if the format sets it."""
        has_limit = self.max_tokens is not None and "max_completion_tokens" not in self.params
        limit = {"max_tokens": self.max_tokens} if has_limit else {}
        return {"temperature": self.temperature} | limit | self.params

    def read_system(self) -> str | None:
        """The user's own system prompt, if there is one."""
        if not self.system:
            return None
        return read_text(Path(self.system), _MAX_SYSTEM_BYTES) if self.system_text is None else self.system_text

    def of(self, struct: type[OptionsT]) -> OptionsT:
        """One benchmark's options."""
        for options in self.benchmark_options:
            if isinstance(options, struct):
                return options
        return struct()

    def replace(self, **changes: Any) -> Self:
        """A copy with other values for any fields, core or a benchmark's. The values are not validated."""
        core = {name: changes.pop(name) for name in self.__struct_fields__ if name in changes}
        if "system" in core:
            core.setdefault("system_text", None)
        if "agent" in core:
            core = {"loaded_agent": None, "agent_info": None} | core
        if changes:
            changed = []
            for struct in benchmark_option_structs():
                its_changes = {name: changes.pop(name) for name in struct.__struct_fields__ if name in changes}
                changed.append(structs.replace(self.of(struct), **its_changes))
            core["benchmark_options"] = tuple(options for options in changed if options != type(options)())
        if changes:
            raise TypeError(f"There is no setting {min(changes)}.")
        return structs.replace(self, **core)

    def to_flat(self) -> dict[str, Any]:
        """Every option's value by name, every benchmark's included."""
        values = structs.asdict(self)
        for options in self.benchmark_options:
            values |= structs.asdict(options)
        return {name: values.get(name, field.default) for name, field in setting_fields().items()}

    def to_stored(self) -> dict[str, Any]:
        """The part of `to_flat` that goes in a journal's header, as JSON values.

        An option that is newer than 0.1.0 is left out while it has its default, so adding one changes no other run.
        """
        values = self.to_flat()
        stored = {name: values[name] for name in _ALWAYS_STORED.split()}
        for name, field in setting_fields().items():
            if values[name] != field.default and not field.has(Trait.NOT_STORED):
                stored[name] = values[name]
        return {name: list(value) if isinstance(value, tuple) else value for name, value in stored.items()}

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> Self:
        """The inverse of `to_flat` and `to_stored`. It ignores unknown names, and raises ValueError for a bad value."""
        fields = setting_fields()
        return cls().replace(**{name: fields[name].convert(value) for name, value in values.items() if name in fields})

    @classmethod
    def from_options(cls, values: Mapping[str, Any]) -> Self:
        """The settings among a command's options, where None means the default and `level` is short for a group."""
        given = {name: values[name] for name in setting_fields() if values.get(name) is not None}
        groups = {*given.get("groups", ()), *(f"level-{level}" for level in values.get(LEVEL.name) or ())}
        defaults = {**suite_defaults(given.get("suite", "")), **(DEFAULTS_WITH_SYSTEM if given.get("system") else {})}
        settings = cls().replace(**defaults | given | {"groups": tuple(sorted(groups))})
        return settings.replace(system_text=settings.read_system())

    def suite_specific(self) -> list[str]:
        """The names of the options that are set here, and that only some suites use."""
        fields, core = setting_fields(), option_fields(Settings)
        return [
            name
            for name, value in self.to_flat().items()
            if value not in (fields[name].default, "") and (name not in core or fields[name].has(Trait.SUITE_SPECIFIC))
        ]


class RunOptions(Struct, frozen=True, kw_only=True):
    """How a run's requests are sent. None of this changes a request or a score, so all of it may change on resume."""

    concurrency: int = option(8, "Requests at once; default {default}.", min=1, section=REQUESTS_SECTION)
    timeout: float = _requests(
        600.0, "The time for one attempt at a request; default {default:g}.", metavar="SECONDS", min=0, min_open=True
    )
    retries: int = _requests(10, "Retries after a transient error; default {default}.", min=0, max=1000)
    transport: Literal["auto", "litellm"] = _model(
        "auto",
        "auto, the default, sends to an OpenAI-compatible --api-base directly, and all else through litellm.",
        traits=Trait.NOT_FOR_FUNCTIONS,
    )
    cache: bool = _requests(
        False, "Reuse replies across runs. Off by default, since a server's weights can change.", negatable=True
    )
    scheduler: str | None = _requests(
        None, "Send requests from a Dask cluster; local starts one here.", metavar="ADDRESS"
    )
    max_cost: float | None = _requests(
        None, "Stop once this much is spent, counting what was spent before a resume.", metavar="USD", min=0
    )
    price: Prices | None = _requests(None, "US dollars for a million tokens, in place of litellm's price.", min=0)
    role_prices: dict[str, Prices] = {}
    """The same for the other models, by role."""

    @classmethod
    def from_options(cls, values: Mapping[str, Any]) -> Self:
        """The run options among a command's options, where None means the default."""
        prices = {role: price for role in ROLES if (price := values.get(f"{role}_price"))}
        if values.get("agent") and not values.get("concurrency"):  # its tools may share their state
            values = {**values, "concurrency": 1}
        return structs.replace(build_options(cls, values), role_prices=prices)


class _Shorthands(Struct):
    """The options that `from_options` folds into `Settings.groups` and `RunOptions.role_prices`."""

    level: tuple[int, ...] = _suite((), "Short for --group level-N; may be repeated.")
    judge_price: Prices | None = option(None, "The judge's --price.", min=0, section=REQUESTS_SECTION)
    user_price: Prices | None = option(None, "The simulated user's --price.", min=0, section=REQUESTS_SECTION)
    simulator_price: Prices | None = option(None, "The simulator's --price.", min=0, section=REQUESTS_SECTION)


LEVEL = option_fields(_Shorthands)["level"]
ROLES = tuple(name for name, field in option_fields(Settings).items() if field.has(Trait.MODEL_ROLE))
"""The roles that a model can have in a run, besides the agent's."""


@cache
def benchmark_option_structs() -> Iterable[type[BenchmarkOptions]]:
    from .suites import benchmarks  # late, because the suites import this module

    return list(dict.fromkeys(benchmark.options for benchmark in benchmarks().values() if benchmark.options))


def suite_defaults(suite: str) -> Mapping[str, Any]:
    """The settings for which a benchmark's protocol has defaults of its own."""
    from .suites import benchmarks  # late, because the suites import this module

    return benchmarks()[suite].defaults if suite in benchmarks() else {}


def setting_fields() -> Mapping[str, Option]:
    """Every option of `Settings` by name, every benchmark's included."""
    return option_fields(Settings, *benchmark_option_structs())


def run_fields() -> Mapping[str, Option]:
    """Every option of a run by name: the settings, the run options and the shorthands."""
    return option_fields(Settings, *benchmark_option_structs(), RunOptions, _Shorthands)


def option_names(trait: Trait) -> list[str]:
    """The names of the settings that have a trait, every benchmark's included."""
    return [name for name, field in setting_fields().items() if field.has(trait)]


def review_basis(settings: Settings) -> str:
    """The key stored with a review, which is reused only under settings that have the same key."""
    return " ".join(
        f"{name}={value}"
        for options in (settings, *settings.benchmark_options)
        for name, field in option_fields(type(options)).items()
        if field.has(Trait.REVIEW) and (value := getattr(options, name)) and value != field.default
    )


def score_basis(settings: Settings) -> str:
    """The key stored with sample scores, which are reused only under settings that have the same key."""
    keys = (options.score_key() for options in settings.benchmark_options)
    return " ".join([review_basis(settings), *filter(None, keys)])


def is_free(model: str) -> bool:
    """Whether a model runs in this process, with no provider to pay."""
    return model in ("gold", "local", "recording", RECORDED) or model.startswith(("local/", "python/", "agent/"))


def is_local(model: str) -> bool:
    return model == "local" or model.startswith("local/")
