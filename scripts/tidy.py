#!/usr/bin/env python3
"""Runs clang-tidy on every source file of a build. Usage: tidy.py BUILD JOBS"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main(build: Path, jobs: int) -> int:
    tracked = {
        Path(name).resolve() for name in subprocess.check_output(["git", "ls-files"], text=True).splitlines()
    }
    files = {
        Path(unit["file"]) for unit in json.loads((build / "compile_commands.json").read_text())
    } & tracked

    def passes(file: Path) -> bool:
        done = subprocess.run(["clang-tidy-19", "--quiet", "-p", build, file], capture_output=True, text=True)
        print(done.stdout if done.returncode else "", end="", flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(jobs) as pool:
        failures = list(pool.map(passes, sorted(files))).count(False)
    print(f"clang-tidy: {len(files)} files, {failures} with findings")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
