"""The faulty implementations that need an interpreter. `host_5.py` is `faulty/HOST-5`."""
