"""Times what real models add to a stencil: sources, profiles, walls, layers, sums and complex numbers."""

from model import additions, complex_fields, job, lattice, layers, sums, survey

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

if __name__ == "__main__":
    job.run_all(__doc__, JOBS)
