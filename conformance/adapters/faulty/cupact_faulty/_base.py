"""What the faulty implementations that need an interpreter share."""

from cupact_adapters.python import Cupact  # type: ignore[import-not-found]


# Its package has that name only once it is built.
class Faulty(Cupact):  # type: ignore[misc]
    """cupact's Python module. A subclass makes one mistake, and gives its name and its words."""

    fault: tuple[str, str]

    def describe(self) -> dict[str, str]:
        name, mistake = self.fault
        return {**super().describe(), "name": f"faulty/{name}", "mistake": mistake}
