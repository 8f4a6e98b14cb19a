"""Tables in Markdown, and a chart in SVG."""

import os

from latency import Table

# Every benchmark imports this module, and none of their figures may come from a quick plan.
os.environ["STENCILC_QUICK_START"] = "0"

OURS = "stencilc"


def _columns(table: Table) -> list[str]:
    return list(dict.fromkeys(name for row in table.values() for name in row))


def shown(number: float | None) -> str:
    return "" if number is None else f"{number:.0f}" if number >= 100 else f"{number:.3g}"


def _best_peer(row: dict[str, float]) -> tuple[float, str]:
    return max(((rate, name) for name, rate in row.items() if name != OURS), default=(0, ""))


def lines(rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def markdown(table: Table, ratios: bool) -> str:
    columns = _columns(table)
    rows = [["", *columns, *["stencilc / best peer"] * ratios], ["---"] + ["--:"] * (len(columns) + ratios)]
    for name, row in table.items():
        best, _ = _best_peer(row)
        ratio = [f"{row[OURS] / best:.2f}" if best else ""] * ratios
        rows.append([name, *(shown(row.get(column)) for column in columns), *ratio])
    return lines(rows)


def chart(table: Table, title: str) -> str:
    """A bar for each case: our rate over the best peer's. Bars past `longest` are cut."""
    left, unit, pitch, longest = 190, 70, 24, 6
    rows = {name: (row[OURS], *_best_peer(row)) for name, row in table.items() if len(row) > 1}
    height = pitch * (len(rows) + 2)
    parts = [
        f'<rect width="780" height="{height}" fill="white"/>',
        f'<text x="10" y="18" font-weight="bold">{title}</text>',
    ]
    for number, (name, (ours, best, peer)) in enumerate(rows.items()):
        top, length = pitch * number + 32, unit * min(ours / best, longest)
        parts += [
            f'<text x="{left - 8}" y="{top + 13}" text-anchor="end">{name}</text>',
            f'<rect x="{left}" y="{top}" width="{length:.0f}" height="17" fill="#2a6fb0"/>',
            f'<text x="{left + max(length, unit) + 6:.0f}" y="{top + 13}">'
            f"{ours / best:.2f} &#215; {peer}</text>",
        ]
    parts.append(f'<path d="M{left + unit} 26V{height - 12}" stroke="black" stroke-dasharray="3"/>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {height}" '
    head += 'font-family="sans-serif" font-size="13">'
    return "\n".join([head, *parts, "</svg>\n"])
