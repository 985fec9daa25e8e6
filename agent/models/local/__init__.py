"""A real model on this computer's CPU.

The application uses `model`. The other modules run in a child process, whose entry point is `worker`.
"""
