"""How much input goldcall takes. docs/limits.md states these figures, and a test holds it to them."""

MAX_FILE_BYTES = 256 * 2**20
"""Of a file that is read whole. Journals are read line by line, and have no limit."""
MAX_REPLY = 1_000_000
"""Characters in a model's reply. A longer one is a wrong step."""
MAX_DEPTH = 50
"""Of lists and objects inside one another, in a file or in a call."""
MAX_CALLS = 32
"""In one answer. More is a model caught in a loop, and every later step would have to replay them all."""
