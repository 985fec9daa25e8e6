"""The options of a run. Each is declared here or in its benchmark's folder, and nowhere else: see options.py.

`Settings` decide a run's requests and scores. They are stored in its journal, so they never hold an API key.
`RunOptions` decide only how the requests are sent.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from msgspec import Struct, structs

from goldcall.dialogues import STEP_LIMIT, AgentInfo, Mode, read_text

from .options import BenchmarkOptions, Option, OptionField, Prices, Trait, build_options, option_fields
from .request_options import check_headers, check_params

MAX_REPEATS = 1000
RECORDED = "recorded"
"""Stands for the model in an imported run, so that the word is shown wherever its score is."""
_MAX_SYSTEM_BYTES = 2**22
DEFAULTS_WITH_SYSTEM = {"format": "native", "examples": 0, "search": "off"}

# The sections of `goldcall --help`.
SUITE_SECTION = "What to run"
MODEL_SECTION = "The model and its prompt"
ROLES_SECTION = "Other models"
BATCH_SECTION = "With --batch"
REQUESTS_SECTION = "Sending a batch's requests"
BACKTRACKING_SECTION = "Giving up and trying again (any suite, free-running)"
CUSTOM_APIS_SECTION = "For your own APIs"

OptionsT = TypeVar("OptionsT", bound=BenchmarkOptions)


class Settings(Struct, frozen=True, kw_only=True):
    """The core options, in the order in which a journal stores them, and the benchmarks' own."""

    suite: Annotated[
        str,
        Option(
            "A suite's name, or the path of your own dialogues.",
            metavar="NAME",
            complete="suite",
            traits=Trait.MAY_MOVE,
            section=SUITE_SECTION,
            common=True,
        ),
    ] = "starter"
    data: Annotated[
        str | None,
        Option(
            "A benchmark's files. Default: where `data fetch` put them.",
            metavar="DIR",
            traits=Trait.PATH | Trait.MAY_CHANGE,
            section=SUITE_SECTION,
        ),
    ] = None
    apis: Annotated[
        str | tuple[str, ...] | None,
        Option(
            "Your own APIs: Python, tool definitions, OpenAPI, an MCP server's URL, or 'mcp:COMMAND'; may be repeated.",
            metavar="SOURCE",
            complete="file",
            traits=Trait.LOADS_CODE | Trait.MAY_MOVE,
            section=SUITE_SECTION,
            common=True,
        ),
    ] = None
    allow_live: Annotated[
        bool,
        Option(
            "Call MCP servers and live tools without asking first.",
            traits=Trait.NOT_STORED,
            section=CUSTOM_APIS_SECTION,
        ),
    ] = False
    reset: Annotated[
        str | None,
        Option(
            "A live tool, or a shell command, that resets the server before each dialogue.",
            metavar="COMMAND",
            traits=Trait.LOADS_CODE | Trait.MAY_CHANGE,
            section=CUSTOM_APIS_SECTION,
        ),
    ] = None
    record: Annotated[
        str | None,
        Option(
            "Write a batch's live tools and their results to this file, which --apis replays with no server.",
            metavar="FILE",
            traits=Trait.NOT_STORED,
            section=CUSTOM_APIS_SECTION,
        ),
    ] = None
    groups: Annotated[
        tuple[str, ...],
        Option("Only this group; may be repeated.", flag="--group", metavar="NAME", section=SUITE_SECTION),
    ] = ()
    only: Annotated[
        tuple[str, ...],
        Option("Only dialogues whose id matches; may be repeated.", metavar="GLOB", section=SUITE_SECTION),
    ] = ()
    limit: Annotated[
        int | None,
        Option("A fixed, evenly spread sample of N dialogues.", metavar="N", min=1, section=SUITE_SECTION, common=True),
    ] = None
    search: Annotated[
        Literal["bm25", "embeddings", "off"],
        Option(
            "The retriever behind API Search; default {default}. With off, the model is given the gold APIs.",
            traits=Trait.SHAPES_DIALOGUES,
            section=SUITE_SECTION,
        ),
    ] = "bm25"
    search_model: Annotated[
        str | None,
        Option(
            "The embedding model. Default: the one that API-Bank uses.",
            metavar="NAME",
            traits=Trait.LOADS_CODE | Trait.SHAPES_DIALOGUES,
            section=SUITE_SECTION,
        ),
    ] = None
    mode: Annotated[
        Mode,
        Option(
            "teacher: each step sees the gold history. free: the model sees its own earlier calls. "
            "Default: free; with --batch, the suite's own protocol.",
            section=MODEL_SECTION,
        ),
    ] = "teacher"
    max_steps: Annotated[
        int,
        Option("Free-running steps for one user turn; default {default}.", metavar="N", min=1, section=MODEL_SECTION),
    ] = STEP_LIMIT
    model: Annotated[
        str,
        Option(
            "Any litellm name, local, local/NAME_OR_FOLDER, recording or gold.",
            metavar="NAME",
            complete="model",
            section=MODEL_SECTION,
            common=True,
        ),
    ] = "local"
    agent: Annotated[
        str | None,
        Option(
            "Test your own agent, with its own loop, in place of a model.",
            metavar="FILE.py:NAME",
            complete="file",
            traits=Trait.LOADS_CODE | Trait.MAY_MOVE,
            section=SUITE_SECTION,
            common=True,
        ),
    ] = None
    api_base: Annotated[
        str | None,
        Option(
            "A server of your own; it needs no key.",
            metavar="URL",
            traits=Trait.ADDRESS,
            section=MODEL_SECTION,
            common=True,
        ),
    ] = None
    format: Annotated[
        str,
        Option(
            "react (the default), bracket, json, native, paper, a saved format or a template file.",
            metavar="NAME",
            complete="format",
            section=MODEL_SECTION,
            common=True,
        ),
    ] = "react"
    system: Annotated[
        str | None,
        Option(
            "Your whole system prompt. Nothing is added to it; the defaults become native, free and 0 examples.",
            metavar="FILE",
            complete="file",
            traits=Trait.PATH | Trait.MAY_MOVE,
            section=MODEL_SECTION,
            common=True,
        ),
    ] = None
    examples: Annotated[
        int, Option("Few-shot examples in a prompt; default {default}.", metavar="N", min=0, section=MODEL_SECTION)
    ] = 1
    constrain: Annotated[
        bool,
        Option(
            "Constrain a local model's output to the tools' schemas.",
            traits=Trait.NOT_FOR_FUNCTIONS,
            section=MODEL_SECTION,
        ),
    ] = False
    temperature: Annotated[
        float, Option("Default 0.", metavar="T", min=0, max=2, traits=Trait.NOT_FOR_FUNCTIONS, section=MODEL_SECTION)
    ] = 0.0
    max_tokens: Annotated[
        int | None,
        Option("The longest reply.", metavar="N", min=1, traits=Trait.NOT_FOR_FUNCTIONS, section=MODEL_SECTION),
    ] = None
    params: Annotated[
        dict[str, Any],
        Option(
            "Send this with each request, as top_p=0.9; may be repeated. VALUE is JSON or text; null leaves KEY out.",
            flag="--param",
            metavar="KEY=VALUE",
            check=check_params,
            traits=Trait.NOT_FOR_FUNCTIONS,
            section=MODEL_SECTION,
        ),
    ] = {}
    headers: Annotated[
        dict[str, str],
        Option(
            "An HTTP header for the model's server; may be repeated. It is never stored.",
            flag="--header",
            metavar="NAME=VALUE",
            check=check_headers,
            traits=Trait.NOT_STORED | Trait.NOT_FOR_FUNCTIONS,
            section=MODEL_SECTION,
        ),
    ] = {}
    method: Annotated[
        str | None,
        Option(
            "Score your own dialogues as a benchmark does.", metavar="NAME", complete="method", section=SUITE_SECTION
        ),
    ] = None
    judge: Annotated[
        str | None,
        Option(
            "The model that settles uncertain free text, and grades answers.",
            metavar="MODEL",
            complete="model",
            traits=Trait.MODEL_ROLE | Trait.REVIEW | Trait.MAY_CHANGE,
            section=ROLES_SECTION,
        ),
    ] = None
    judge_api_base: Annotated[
        str | None,
        Option(
            "The judge's server. Default: --api-base; '' for its provider.",
            metavar="URL",
            traits=Trait.ADDRESS | Trait.MAY_CHANGE,
            section=ROLES_SECTION,
        ),
    ] = None
    user: Annotated[
        str | None,
        Option(
            "The model that plays the user, from a dialogue's goal or its user turns. It is always free-running.",
            metavar="MODEL",
            complete="model",
            traits=Trait.MODEL_ROLE,
            section=ROLES_SECTION,
        ),
    ] = None
    user_api_base: Annotated[
        str | None,
        Option(
            "The user's server. Default: --api-base; '' for its provider.",
            metavar="URL",
            traits=Trait.ADDRESS,
            section=ROLES_SECTION,
        ),
    ] = None
    strategy: Annotated[
        Literal["react", "dfs"] | None,
        Option("Let the model give up. react then starts over; dfs backtracks (DFSDT).", section=BACKTRACKING_SECTION),
    ] = None
    tries: Annotated[
        int | None,
        Option("react's attempts (default 1), or dfs's width (2).", metavar="N", min=1, section=BACKTRACKING_SECTION),
    ] = None
    max_depth: Annotated[
        int | None,
        Option("Of a branch: text counts 1, a call 2; default 50.", metavar="N", min=1, section=BACKTRACKING_SECTION),
    ] = None
    max_requests: Annotated[
        int | None, Option("For one depth-first search; default 200.", metavar="N", min=1, section=BACKTRACKING_SECTION)
    ] = None
    simulator: Annotated[
        str | None,
        Option(
            "The model that answers calls which are in neither the gold dialogue nor the cache.",
            metavar="MODEL",
            complete="model",
            traits=Trait.MODEL_ROLE | Trait.SUITE_SPECIFIC,
            section=CUSTOM_APIS_SECTION,
        ),
    ] = None
    simulator_api_base: Annotated[
        str | None,
        Option(
            "The simulator's server. Default: --api-base; '' for its provider.",
            metavar="URL",
            traits=Trait.ADDRESS,
            section=CUSTOM_APIS_SECTION,
        ),
    ] = None
    cache_dir: Annotated[
        str | None,
        Option(
            "The APIs' cached responses. Default: under GOLDCALL_HOME.",
            metavar="DIR",
            traits=Trait.PATH | Trait.SUITE_SPECIFIC,
            section=CUSTOM_APIS_SECTION,
        ),
    ] = None
    seed: Annotated[
        int,
        Option(
            "Seeds a suite's random choices, such as its groups of tools; default {default}.",
            metavar="N",
            traits=Trait.SUITE_SPECIFIC | Trait.SHAPES_DIALOGUES,
            section=SUITE_SECTION,
        ),
    ] = 0
    edit_arguments: Annotated[
        bool, Option("Send a second request to correct each call's arguments.", section=MODEL_SECTION)
    ] = False
    clock: Annotated[
        str | None,
        Option(
            "For a suite whose tools have a clock: the time, as 'YYYY-MM-DD HH:MM'. Default: now.",
            metavar="TIME",
            traits=Trait.SUITE_SPECIFIC | Trait.SHAPES_DIALOGUES,
            section=SUITE_SECTION,
        ),
    ] = None
    repeats: Annotated[
        int,
        Option(
            "Run everything N times, and add pass@N and pass^N.",
            metavar="N",
            min=1,
            max=MAX_REPEATS,
            section=BATCH_SECTION,
        ),
    ] = 1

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
        limit = (
            {} if self.max_tokens is None or "max_completion_tokens" in self.params else {"max_tokens": self.max_tokens}
        )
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

        An option that a suite has added since 0.1.0 is left out while it has its default. Installing or removing
        that suite then makes no difference to the runs of other suites. So are the newer core options.
        """
        fields = setting_fields()
        core = option_fields(Settings).keys() - {"agent", "system", "params", "reset", "user", "user_api_base"}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in self.to_flat().items()
            if not fields[name].has(Trait.NOT_STORED)
            and (name in core or fields[name].option.stored_after or value != fields[name].default)
        }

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


LEVEL = OptionField(
    name="level",
    type=tuple[int, ...],
    default=(),
    option=Option("Only this level; may be repeated.", metavar="N", section=SUITE_SECTION),
)
"""`--level N` is short for `--group level-N`."""

ROLES = tuple(name for name, field in option_fields(Settings).items() if field.has(Trait.MODEL_ROLE))
"""The roles that a model can have in a run, besides the agent's."""


class RunOptions(Struct, frozen=True, kw_only=True):
    """How a run's requests are sent. None of this changes a request or a score, so all of it may change on resume."""

    concurrency: Annotated[int, Option("Requests at once; default {default}.", metavar="N", min=1)] = 8
    timeout: Annotated[
        float,
        Option(
            "For one attempt; default {default:g}.",
            metavar="SECONDS",
            min=0,
            min_open=True,
            traits=Trait.NOT_FOR_FUNCTIONS,
        ),
    ] = 600.0
    retries: Annotated[
        int,
        Option(
            "After a transient error; default {default}.", metavar="N", min=0, max=1000, traits=Trait.NOT_FOR_FUNCTIONS
        ),
    ] = 10
    transport: Annotated[
        Literal["auto", "litellm"],
        Option(
            "auto, the default, sends to an OpenAI-compatible --api-base directly, and all else through litellm.",
            traits=Trait.NOT_FOR_FUNCTIONS,
        ),
    ] = "auto"
    cache: Annotated[
        bool, Option("Reuse replies across runs; off by default.", negatable=True, traits=Trait.NOT_FOR_FUNCTIONS)
    ] = False
    scheduler: Annotated[
        str | None,
        Option(
            "Send requests from a Dask cluster; local starts one here.",
            metavar="ADDRESS",
            traits=Trait.NOT_FOR_FUNCTIONS,
        ),
    ] = None
    max_cost: Annotated[
        float | None,
        Option(
            "Stop once this much is spent, counting what was spent before a resume.",
            metavar="USD",
            min=0,
            traits=Trait.NOT_FOR_FUNCTIONS,
        ),
    ] = None
    price: Annotated[
        Prices | None,
        Option(
            "US dollars for a million tokens, in place of litellm's price.",
            metavar="IN,OUT",
            min=0,
            traits=Trait.NOT_FOR_FUNCTIONS,
        ),
    ] = None
    role_prices: dict[str, Prices] = {}
    """The same for the other models, by role."""

    @classmethod
    def from_options(cls, values: Mapping[str, Any]) -> Self:
        """The run options among a command's options, where None means the default."""
        prices = {role: price for role, field in ROLE_PRICES.items() if (price := values.get(field.name))}
        if values.get("agent") and not values.get("concurrency"):  # its tools may share their state
            values = {**values, "concurrency": 1}
        return structs.replace(build_options(cls, values), role_prices=prices)


ROLE_PRICES = {
    role: OptionField(
        name=f"{role}_price",
        type=Prices | None,
        default=None,
        option=Option(f"The same for the {role}.", metavar="IN,OUT", min=0),
    )
    for role in ROLES
}
"""By role, the option that fills `RunOptions.role_prices`."""


@cache
def benchmark_option_structs() -> Iterable[type[BenchmarkOptions]]:
    from .suites import benchmarks  # late, because the suites import this module

    return list(dict.fromkeys(benchmark.options for benchmark in benchmarks().values() if benchmark.options))


def suite_defaults(suite: str) -> Mapping[str, Any]:
    """The settings for which a benchmark's protocol has defaults of its own."""
    from .suites import benchmarks  # late, because the suites import this module

    return benchmarks()[suite].defaults if suite in benchmarks() else {}


def setting_fields() -> dict[str, OptionField]:
    """Every option of `Settings` by name, every benchmark's included, in the order in which a journal stores them."""
    added = [field for struct in benchmark_option_structs() for field in option_fields(struct).values()]
    ordered = []
    for core in option_fields(Settings).values():
        ordered += [core, *(field for field in added if field.option.stored_after == core.name)]
    ordered += [field for field in added if not field.option.stored_after]
    return _by_name(ordered)


def run_fields() -> dict[str, OptionField]:
    """Every option of a run by name: the settings, `level`, and the run options."""
    return _by_name([*setting_fields().values(), LEVEL, *option_fields(RunOptions).values(), *ROLE_PRICES.values()])


def _by_name(fields: Iterable[OptionField]) -> dict[str, OptionField]:
    by_name: dict[str, OptionField] = {}
    flags = set()
    for field in fields:
        if field.name in by_name or field.flag in flags:
            raise TypeError(f"The option {field.flag} is declared twice. Give the new benchmark's another name.")
        by_name[field.name] = field
        flags.add(field.flag)
    return by_name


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
