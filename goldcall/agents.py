"""From the names in the settings to a format, a model and an agent."""

import os
from dataclasses import dataclass
from pathlib import Path

from goldcall.agent import (
    BUILT_IN,
    FUNCTION_PREFIX,
    MAX_EXAMPLES,
    MAX_TEMPLATE_BYTES,
    Agent,
    Emit,
    Format,
    GoldModel,
    LocalModel,
    Model,
    ModelUnusable,
    Observation,
    ProviderModel,
    Template,
    built_in_template,
    from_template,
    has_grammar,
)
from goldcall.dialogues import Reply, Request, UserError, did_you_mean, read_text
from goldcall.store import models_folder, saved_formats

from .settings import Settings
from .strategies import plan_for
from .suites import Suite

FORMATS = (*BUILT_IN, "paper")


def make_agent(settings: Settings, suite: Suite, template: str = "", model: Model | None = None) -> Agent:
    """Nothing is loaded or downloaded until the model is first asked. `model` stands for the settings' own."""
    format = make_format(settings, suite, template)
    plan_for(settings, suite)
    if settings.constrain:
        _check_constrainable(settings.model, format, suite)
    asked = {"temperature": settings.temperature, "max_tokens": settings.max_tokens}
    sampling = {name: value for name, value in asked.items() if value is not None}
    if settings.edit_arguments and settings.format == "paper":
        raise UserError("--edit-arguments needs a prompt of its own, which --format paper cannot write.")
    model = model or make_model(settings, suite, format)
    return Agent(model, format, sampling, settings.constrain, settings.edit_arguments)


def _check_constrainable(model: str, format: Format, suite: Suite) -> None:
    if not is_local(model) and model != "gold":
        raise UserError(f"--constrain needs --model local or local/NAME: {model} cannot be given a grammar.")
    if (suite.name, format.name) == ("bfcl", "paper"):
        raise UserError("--constrain has no grammar for BFCL's list of calls. Use --format bracket, json or react.")
    if not has_grammar(format):
        raise UserError(
            f"--constrain needs a text format, such as react, bracket or json: {format.name} has no grammar."
        )


def make_format(settings: Settings, suite: Suite, template: str = "") -> Format:
    """`template` is text to use in place of what the format's name now leads to, as for a stored run."""
    name = settings.format
    if name == "paper":
        format = suite.paper_format()
        if settings.mode != "teacher":
            raise UserError("--format paper has a prompt only for each gold step, so it needs --mode teacher.")
        return format
    if settings.examples > MAX_EXAMPLES:
        raise UserError(f"--examples goes up to {MAX_EXAMPLES}.")
    wording = Template(template, name) if template else _template(name)
    return suite.adapted(from_template(name, wording, settings.examples, suite.quote_decimals))


def _template(name: str) -> Template:
    if name in BUILT_IN:
        return built_in_template(name)
    if not os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on too long a name)
        saved = saved_formats()
        if name in saved:
            return Template(saved[name], name)
        hint = did_you_mean(name, (*FORMATS, *saved))
        raise UserError(
            f"There is no format or template file called {name[:200]}.{hint} The formats are {', '.join(FORMATS)}."
        )
    return Template(read_text(Path(name), most=MAX_TEMPLATE_BYTES), name)


def make_model(settings: Settings, suite: Suite, format: Format) -> Model:
    if settings.model == "gold":
        if suite.finish:
            raise UserError(f"{suite.name} has no gold calls or answers for gold to write. --model local needs no key.")
        return GoldModel(suite.dialogues, format)
    return _Absent(settings.model) if settings.model.startswith(FUNCTION_PREFIX) else real_model(settings)


def real_model(settings: Settings) -> Model:
    """A local model or a provider's, not yet loaded."""
    name = settings.model
    return LocalModel(name, models_folder()) if is_local(name) else ProviderModel(name, settings.api_base)


@dataclass(frozen=True)
class _Absent:
    """A function's run can be opened and read anywhere, but only its own script can ask it."""

    name: str

    async def load(self, emit: Emit | None = None) -> None:
        pass

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        raise ModelUnusable(f"{self.name} is a function, which only goldcall.run can ask. Choose another model.")

    async def close(self) -> None:
        pass


def is_local(model: str) -> bool:
    return model == "local" or model.startswith("local/")
