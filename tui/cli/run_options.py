"""The options of `goldcall` itself, by section, so that one suite's do not bury those that every run takes."""

from goldcall.dialogues import STEP_LIMIT
from goldcall.settings import ROLES

from .completion import FILES, MODELS, RUNS, offering
from .kinds import POSITIVE, Number, OneOf, Option, Prices
from .options import API_BASE, CONDUCT, EXAMPLES, JSON, MODE, SAMPLE, folder_option, format_option, suite_options

_GRID = "With --batch, several make a grid."
BATCH = [
    Option("--run", metavar="NAME", shell_complete=RUNS, help="The run's name. The same command again resumes it."),
    Option("--repeats", type=POSITIVE, metavar="N", help="Ask everything N times, and add pass@N and pass^N."),
    *CONDUCT,
    *(Option(f"--{role}-price", type=Prices(), metavar="IN,OUT", help=f"The {role}'s.") for role in ROLES),
    Option("--dry-run", is_flag=True, help="Print the requests' number, tokens and cost, and send none."),
    Option("--fail-under", type=Number(0, 1), metavar="X", help="Exit 1 if the headline score is below X."),
    JSON,
]
SECTIONS = {
    "What to run": [
        *suite_options(),
        *SAMPLE,
        Option(
            "--method",
            metavar="NAME",
            shell_complete=offering(lambda: ("multiapi", "ctooleval")),
            help="Score your own dialogues as multiapi or ctooleval does.",
        ),
        Option("--seed", type=int, metavar="N", help="Deals MultiAPI's groups; draws --down and a judge's order."),
    ],
    "Who answers, and how": [
        Option(
            "--model",
            multiple=True,
            metavar="NAME",
            shell_complete=MODELS,
            help=f"Any litellm name, local, local/NAME_OR_FOLDER, or gold. {_GRID}",
        ),
        API_BASE,
        format_option(_GRID, multiple=True, default=["react"]),
        EXAMPLES,
        Option("--constrain", is_flag=True, help="Hold a local model's output to the APIs' schemas."),
        Option("--edit-arguments", is_flag=True, help="Ask a second time, to correct each call's arguments."),
        Option(
            "--mode",
            type=MODE,
            help="teacher: each step sees the gold history. free: the model lives with its own calls. "
            "Default: free; with --batch, the suite's own protocol.",
        ),
        Option(
            "--max-steps",
            type=POSITIVE,
            metavar="N",
            help=f"Free-running steps for one user turn; default {STEP_LIMIT}.",
        ),
        Option("--temperature", type=Number(0, 2), metavar="T", help="Default 0."),
        Option("--max-tokens", type=POSITIVE, metavar="N", help="The longest answer."),
    ],
    "With --batch": BATCH,
    "Giving up and trying again (any suite, free-running)": [
        Option(
            "--strategy",
            type=OneOf("react", "dfs"),
            help="Let the model give up. react then starts afresh; dfs backtracks (DFSDT).",
        ),
        Option("--tries", type=POSITIVE, metavar="N", help="react's attempts (default 1), or dfs's width (2)."),
        Option("--max-depth", type=POSITIVE, metavar="N", help="Of a branch: text counts 1, a call 2; default 50."),
        Option("--max-requests", type=POSITIVE, metavar="N", help="For one depth-first search; default 200."),
    ],
    "For your own APIs (all but --allow-live for stabletoolbench too)": [
        Option("--allow-live", is_flag=True, help="Make calls to MCP servers and live tools without asking."),
        Option(
            "--simulator",
            metavar="MODEL",
            shell_complete=MODELS,
            help="The model that answers calls which gold and the cache lack.",
        ),
        Option("--simulator-api-base", metavar="URL", help="Its server. Default: --api-base; '' for none."),
        folder_option("--cache-dir", help="The APIs' cached replies. Default: under GOLDCALL_HOME."),
    ],
    "Only for multiapi, multiapi-style and --method multiapi": [
        Option(
            "--offer",
            type=OneOf("groups", "search"),
            help="A seeded group of functions (the default), or API Search over the whole catalogue.",
        ),
        Option("--group-size", type=POSITIVE, metavar="N", help="The most functions in a group; default 25."),
        Option("--in-context", is_flag=True, help="Add a sample instruction and call for each domain."),
        Option("--domain-descriptions", is_flag=True, help="Say in the prompt what each domain does."),
        Option("--sequences", is_flag=True, help="Run the two-step tasks, scored per step."),
        Option("--similarity", is_flag=True, help="Also score concept arguments by embeddings (an extra)."),
        Option("--similarity-model", metavar="NAME", help="Its embedding model. Default: all-MiniLM-L6-v2."),
        Option("--prompts", metavar="FILE", shell_complete=FILES, help="Prompts to use in place of the suite's."),
        Option("--field", multiple=True, metavar="ROLE=FIELD", help="Name a field of that file; may be repeated."),
    ],
    "Only for ctooleval-style and --method ctooleval": [
        Option("--clock", metavar="TIME", help="The apps' clock, as 'YYYY-MM-DD HH:MM'. Default: now."),
        Option("--retrieve", type=POSITIVE, metavar="K", help="How many search hits are offered; default 5."),
    ],
    "Only for stabletoolbench, ctooleval-style and --method ctooleval": [
        Option("--judge", metavar="MODEL", shell_complete=MODELS, help="The model that grades answers."),
        Option("--judge-api-base", metavar="URL", help="Its server. Default: --api-base; '' for none."),
    ],
    "Only for stabletoolbench": [
        Option("--rounds", type=POSITIVE, metavar="N", help="How often the judge grades each answer; default 3."),
        Option(
            "--reference",
            metavar="RUN",
            shell_complete=RUNS,
            help="A judged run to compute the win rate (SoWR) against.",
        ),
        folder_option("--tools-dir", help="The web APIs' documentation, for the simulator."),
        Option("--real-server", metavar="URL", help="A ToolBench server to ask before the simulator."),
        Option("--down", type=Number(0, 1), metavar="SHARE", help="Make this share of the web APIs fail."),
        Option("--open-domain", is_flag=True, help="Offer the 5 web APIs that search finds, not the query's own."),
    ],
}
