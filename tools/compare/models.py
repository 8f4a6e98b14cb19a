"""Times what real models add to a stencil: sources, profiles, walls, layers, sums and complex numbers."""

import sys

import report
from model import additions, complex_fields, lattice, layers, sums, survey
from timing import Bench

import stencilc as sc

JOBS = additions.JOBS | {
    "sum": sums.sweep_with_sum,
    "cg": sums.conjugate_gradients,
    "fdtd": layers.fdtd,
    "strip_memory": layers.strip_memory,
    "shot": layers.shot,
    "survey": survey.survey,
    "complex": complex_fields.complex_fields,
    "cumulant": lattice.cumulant,
}


def main() -> None:
    bench = Bench(f"{__doc__} --filter chooses among the jobs: {', '.join(JOBS)}.")
    rows = [["", "stencilc", "Against", "", "Ratio"], ["---", "--:", "---", "--:", "--:"]]
    for name, job in JOBS.items():
        for row in job(bench) if bench.wants(name) else ():
            ratio = f"{row.ours / row.theirs:.2f}" if row.theirs else ""
            ours = f"{report.shown(row.ours)} {row.unit}"
            rows.append([row.name, ours, row.against, report.shown(row.theirs), ratio])
            print(*rows[-1], sep="; ", file=sys.stderr)
        if bench.gpu:
            bench.xp.get_default_memory_pool().free_all_blocks()
    print(f"On {sc.default_context().device_name(bench.target)}:\n")
    print(report.lines(rows), end="")


if __name__ == "__main__":
    main()
