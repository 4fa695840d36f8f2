"""One documented name of an interface, and how it is written as MyST."""

import re
from dataclasses import dataclass, field

_THREAD_MARK = re.compile(r"\[(concurrent|anywhere|exclusive|main thread)\]")


@dataclass
class Entry:
    directive: str
    name: str
    declaration: str
    text: str
    is_function: bool = False
    options: list[str] = field(default_factory=list)
    members: list["Entry"] = field(default_factory=list)

    def gaps(self) -> list[str]:
        """What a function, or any function inside, lacks."""
        found = [gap for member in self.members for gap in member.gaps()]
        if self.is_function and not _THREAD_MARK.sub("", self.text).strip():
            found.append(f"{self.name} has no description")
        if self.is_function and not _THREAD_MARK.search(self.text):
            found.append(f"{self.name} has no thread safety, such as [concurrent]")
        return found

    def markdown(self) -> str:
        body = "\n\n".join([with_marks(self.text), *(m.markdown() for m in self.members)])
        fence = "`" * (5 if self.members else 4)
        options = "".join(f"{option}\n" for option in self.options)
        return f"{fence}{{{self.directive}}} {self.declaration}\n{options}\n{body}\n{fence}"


@dataclass
class Interface:
    preface: str
    sections: dict[str, list[Entry]]
    section_notes: dict[str, str] = field(default_factory=dict)

    def gaps(self) -> list[str]:
        return [gap for part in self.sections.values() for entry in part for gap in entry.gaps()]

    def markdown(self) -> str:
        blocks = ["## Thread safety", with_marks(self.preface)]
        for title, entries in self.sections.items():
            blocks += [f"## {title}", self.section_notes.get(title, "")]
            blocks += [entry.markdown() for entry in entries]
        return "\n\n".join(blocks)


def with_marks(text: str) -> str:
    return _THREAD_MARK.sub(r'<a class="threads" href="#thread-safety">\1</a>', text)
