"""A real model on this computer's CPU.

The application uses `model`, and `find.is_downloaded`. The rest runs in a child process, whose entry point is `worker`.
"""
