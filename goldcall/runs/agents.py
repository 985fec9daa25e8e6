"""Making a run's prompt format, model client and agent from its settings."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from goldcall.agent import (
    BUILT_IN,
    FUNCTION_PREFIX,
    MAX_TEMPLATE_BYTES,
    RECORDING,
    Emit,
    Format,
    GoldModel,
    LocalModel,
    Model,
    ModelAgent,
    ModelUnusable,
    Observation,
    OwnAgent,
    Price,
    RecordedModel,
    RewordedFormat,
    Template,
    built_in_template,
    from_template,
    has_grammar,
    public_url,
)
from goldcall.dialogues import Reply, Request, Tool, UserError, did_you_mean, read_text
from goldcall.store import saved_formats

from ..own_agent import require_agent, tests_own_agent
from ..settings import RECORDED, ROLES, RunOptions, Settings, is_local
from ..step import search_plan
from ..suite import Suite
from .client import ModelClient, Role

AGENT = "agent"
"""The role of the model under test. The other roles are named after their settings, such as `judge`."""
FORMATS = (*BUILT_IN, "paper")


def make_format(settings: Settings, suite: Suite, template: str = "") -> Format:
    """The format that the settings name. A stored run gives its own `template`, since the file may have changed."""
    name = settings.format
    if name == "paper":
        if settings.system:
            raise UserError("--format paper is a benchmark's own prompts, so it cannot take --system.")
        if suite.formats.paper is None:
            raise UserError(f"--format paper is a benchmark's own prompts, and {suite.name} has none.")
        format = suite.formats.paper()
        if settings.mode != "teacher":
            raise UserError("--format paper has a prompt only for each gold step, so it needs --mode teacher.")
        return format
    if template:
        wording = Template(template, name)
    else:
        wording = _find_template(name)
        wording.check_descriptions(list_tools(suite))
    system = settings.read_system()
    if system is not None:  # so that an attempt's format says which version of the prompt it was made with
        name += f"+system-{hashlib.sha256(system.encode(errors='replace')).hexdigest()[:6]}"
    format = suite.formats.adapt(from_template(name, wording, settings.examples, suite.formats.quote_decimals, system))
    return RewordedFormat(format, wording.descriptions) if wording.descriptions else format


def list_tools(suite: Suite) -> Iterator[Tool]:
    """Every definition in every toolset, so a name may come more than once."""
    return (api.tool for toolset in suite.dataset.toolsets.values() for api in toolset.apis.values())


def make_client(
    settings: Settings, suite: Suite, format: Format, options: RunOptions | None = None, model: Model | None = None
) -> ModelClient:
    """A client for the agent and the other roles. `model` is used in place of the one that the settings name."""
    options = options or RunOptions()
    model = model or _scripted_model(settings, suite, format)
    return ModelClient(run_roles(settings, options), options, {AGENT: model} if model else None)


def make_agent(
    settings: Settings, suite: Suite, format: Format, model: Model, options: RunOptions | None = None
) -> ModelAgent:
    """`model` is usually `client.model(AGENT)`. Settings that do not go together are refused."""
    search_plan(settings, suite.info)
    suite.dataset.check_agent(settings)
    if settings.user and settings.mode != "free":
        raise UserError("A simulated user answers the model's own replies, so --user needs --mode free.")
    if tests_own_agent(settings):
        return _make_own_agent(settings, format, model, options or RunOptions())
    if settings.constrain and not is_local(settings.model) and settings.model != "gold":
        raise UserError(f"--constrain needs --model local or local/NAME: {settings.model} cannot be given a grammar.")
    if settings.constrain and not has_grammar(format):
        raise UserError(
            f"--constrain needs a text format, such as react, bracket or json: {format.name} has no grammar."
        )
    if settings.edit_arguments and settings.format == "paper":
        raise UserError("--edit-arguments needs a prompt of its own, which --format paper cannot write.")
    if is_local(settings.model):
        LocalModel.check_params(settings.params)
    return ModelAgent(model, format, settings.sampling, settings.constrain, settings.edit_arguments)


def _make_own_agent(settings: Settings, format: Format, model: Model, options: RunOptions) -> OwnAgent:
    if settings.mode != "free" or format.name != "native" or settings.strategy or settings.edit_arguments:
        raise UserError(f"{settings.model} runs free with its own prompt and loop. Change those in its code.")
    price = options.price and Price(*options.price)
    return OwnAgent(model, format, load=partial(require_agent, settings), timeout=options.timeout, price=price)


def run_roles(settings: Settings, options: RunOptions) -> dict[str, Role]:
    """The agent, and each other role that the settings give a model."""
    cached = settings.model not in ("gold", RECORDING)
    agent = Role(
        model=settings.model,
        api_base=settings.api_base,
        price=options.price,
        cached=cached,
        constrain=settings.constrain,
        headers=settings.headers,
    )
    roles, server = {AGENT: agent}, identify_server(settings.model, settings.api_base)
    for name in ROLES:
        if not (model := getattr(settings, name)):
            continue
        if model == "gold":
            raise UserError(f"gold only writes gold turns, so it cannot be the {name}.")
        if model == RECORDING:
            raise UserError(f"A recording only replays an agent's turns, so it cannot be the {name}.")
        address = getattr(settings, f"{name}_api_base")
        address = settings.api_base if address is None else address or None
        roles[name] = Role(
            model=model,
            api_base=address,
            price=options.role_prices.get(name) or (options.price if model == settings.model else None),
            price_flag=f"--{name}-price IN,OUT",
            cached=cached and name != "simulator",  # the virtual server has its own cache, which keeps no failures
            constrain=settings.constrain,
            headers=settings.headers if identify_server(model, address) == server else {},
        )
    return roles


def identify_server(model: str, api_base: str | None) -> str:
    """The address, or else the provider. `--header` is for one server, and may hold its key."""
    return public_url(api_base).rstrip("/") if api_base else model.partition("/")[0]


def _find_template(name: str) -> Template:
    if name in BUILT_IN:
        return built_in_template(name)
    if os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on too long a name)
        return Template(read_text(Path(name), MAX_TEMPLATE_BYTES), name)
    saved = saved_formats()
    if name not in saved:
        hint = did_you_mean(name, (*FORMATS, *saved))
        raise UserError(
            f"There is no format or template file called {name[:200]}.{hint} The formats are {', '.join(FORMATS)}."
        )
    return Template(saved[name], name)


def _scripted_model(settings: Settings, suite: Suite, format: Format) -> Model | None:
    if settings.model == "gold":
        if suite.info.finish:
            raise UserError(f"{suite.name} has no gold calls or answers for gold to write. --model local needs no key.")
        return GoldModel(suite.dialogues, format)
    if settings.model == RECORDING:
        return RecordedModel(make_format(Settings(), suite), Settings().sampling)
    if settings.model == RECORDED:
        return _MissingModel(RECORDED, "stands for imported conversations, and cannot take a step")
    is_function = settings.model.startswith(FUNCTION_PREFIX) or tests_own_agent(settings)
    return _MissingModel(settings.model, "is a function, which only goldcall.run can call") if is_function else None


@dataclass(frozen=True)
class _MissingModel:
    """The model of a run that opens anywhere, although what took its steps is not at hand."""

    name: str
    cause: str

    async def load(self, emit: Emit | None = None) -> None:
        pass

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        raise ModelUnusable(f"{self.name} {self.cause}. Choose another model.")

    async def close(self) -> None:
        pass
