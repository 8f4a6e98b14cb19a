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
    compiled = {Path(unit["file"]) for unit in json.loads((build / "compile_commands.json").read_text())}
    # A unit that CMake wrote includes the files of one folder. Those of a target are checked together, since
    # most of the time goes to the headers that they share.
    targets = {unit.parent for unit in compiled if unit.parent.name == "Unity"}
    units = [sorted(unit for unit in compiled if unit.parent == target) for target in sorted(targets)]
    units += [[unit] for unit in sorted(compiled & tracked)]

    def passes(files: list[Path]) -> bool:
        command = ["clang-tidy-19", "--quiet", "--config-file=.clang-tidy", "-p", str(build), str(files[0])]
        command += [f"--extra-arg=--include={file}" for file in files[1:]]
        done = subprocess.run(command, capture_output=True, text=True)
        print(done.stdout if done.returncode else "", end="", flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(jobs) as pool:
        failures = list(pool.map(passes, units)).count(False)
    print(f"clang-tidy: {len(units)} units, {failures} with findings")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
