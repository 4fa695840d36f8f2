"""The built-in adapters for Python libraries. `some_name.py` is `--adapter some-name`."""
