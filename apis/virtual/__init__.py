"""StableToolBench's virtual API server: a response cache, a simulator model and an HTTP front end."""
