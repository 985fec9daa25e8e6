"""GBNF grammars for llama.cpp. All that one admits is read as calls that fit their schemas, or as a reply."""

from .turns import grammar_for, has_grammar

__all__ = ["grammar_for", "has_grammar"]
