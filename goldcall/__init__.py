"""goldcall: a step debugger and scorer for tool-using language models."""

from pathlib import Path

__version__ = "0.1.0"

# In a checkout, agent/, apis/, dialogues/, store/ and tui/ lie beside this folder; in a wheel, inside it.
_here = Path(__file__).parent
if not (_here / "agent" / "__init__.py").exists():
    __path__.append(str(_here.parent))
