from support.stored import suites_read_once  # noqa: F401
