from support.batch_fixtures import batch, clean, script, server  # noqa: F401
from support.stored import suites_read_once  # noqa: F401
