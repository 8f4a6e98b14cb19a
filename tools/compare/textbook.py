"""Times the textbook's forms: column solves, a weather model's kernels, integrators and staggered grids."""

from model import columns, forms, job, weather

JOBS = columns.JOBS | weather.JOBS | forms.JOBS

if __name__ == "__main__":
    job.run_all(__doc__, JOBS)
