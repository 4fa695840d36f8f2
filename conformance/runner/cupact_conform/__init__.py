"""Runs the conformance suite against one implementation: see `cupact-conform --help`."""
