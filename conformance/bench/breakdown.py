"""Where one figure goes. It is read from contestants that each do a little more than the last."""

from record import ADDRESSES, BARE, BORROWED, FLOOR, FROM_C, OTHER_BUILD, PEAK, Run
from tables import number

# Each contestant, with what it pays for above the one before it.
_LADDER = {
    BARE: "the driver",
    FLOOR: "a call from Python that releases the GIL",
    FROM_C: "the runtime",
    ADDRESSES: "checking and packing the arguments",
    BORROWED: "reading the arrays and their stream",
}


def sentence(run: Run, title: str, name: str, step: str) -> str:
    outcome = run["contests"][title]
    figures, unit = outcome["figures"][step], "MiB" if step == PEAK else outcome["unit"]
    rungs = {rung: cost for rung, cost in _LADDER.items() if rung in figures}
    last = "keeping the arrays" if BORROWED in rungs else "Python" if FROM_C in rungs else "cupact"
    if rungs and BARE not in rungs:
        rungs[next(iter(rungs))] = "the work itself"
    # Overheads are taken round by round, so they are steadier than differences of medians.
    levels = [figures[rung].get("overhead", 0) for rung in [*rungs, name]]
    costs = [*rungs.values(), last][1:]
    parts = [f"{number(figures[rung]['median'])} for {rungs[rung]}" for rung in list(rungs)[:1]]
    parts += [
        f"{number(high - low, '+')} for {cost}"
        for cost, low, high in zip(costs, levels, levels[1:], strict=False)
    ]
    text = f"{title}{', ' if step else ''}{step} ({name}): {number(figures[name]['median'])} {unit}"
    text += f". That is {', '.join(parts)}." if parts else "."
    if twin := figures.get(name + OTHER_BUILD):
        text += f" The other build takes {number(twin['median'])} {unit}."
    return text
