"""Pickles of released results name this package, so it keeps the module that they look for."""
