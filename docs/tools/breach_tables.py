"""The confirmed breaches of MUSTs, as a Markdown section for each library."""

from collections.abc import Sequence

from cupact_conform.findings import Breach, Report, rate_of
from cupact_conform.spec import Rule

_HEAD = "| Rule | What happens | Cause | Evidence |\n|---|---|---|---|\n"


def markdown(reports: Sequence[Report], rules: Sequence[Rule]) -> str:
    sections = []
    for report in reports:
        musts = (rule for rule in rules if rule.level == "MUST")
        rows = [_row(report, rule, one) for rule in musts for one in report.confirmed(rule)]
        if rows:
            heading = f"### {report.label} {report.implementation['version']}"
            sections.append(f"{heading}\n\n{_HEAD}{''.join(rows)}")
    return "\n".join(sections)


def _row(report: Report, rule: Rule, breach: Breach) -> str:
    evidence = [f"`{breach.reproducer}`, on Python {breach.python}."]
    if breach.watch:
        evidence.append("The watch found it.")
    elif rate := rate_of(report, rule):
        evidence.append(f"Its case broke in {rate}.")
    if breach.upstream:
        evidence.append(f"[Upstream]({breach.upstream})")
    cells = f"[{rule.id}](#{rule.id.lower()})", breach.seen, breach.cause, " ".join(evidence)
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |\n"
