"""Times whole processes, for the benchmarks beside this file."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parent.parent
PATTERN = PROJECT / "target/dist/pattern"
REFERENCE_RENDER = PROJECT / "tests/patterns/reference_render.py"
EXAMPLES = [PROJECT / path for path in ("charts/storefront", "examples/policies/quota", "examples/helmfile")]
QUIET = {**os.environ, "PATTERN_OFFLINE": "1", "HELMFILE_UPGRADE_NOTICE_DISABLED": "1"}


class Timing(NamedTuple):
    milliseconds: float
    output: bytes


def run_once(command: list[str], folder: Path, *, keeps_output: bool = True, statuses: tuple[int, ...] = (0,)) -> Timing:
    start = time.perf_counter()
    sink = subprocess.PIPE if keeps_output else subprocess.DEVNULL
    done = subprocess.run(command, cwd=folder, env=QUIET, stdout=sink, stderr=subprocess.PIPE, check=False)
    milliseconds = (time.perf_counter() - start) * 1000
    if done.returncode not in statuses:
        sys.exit(f"`{' '.join(command)}` failed in {folder}:\n{done.stderr.decode(errors='replace')}")
    return Timing(milliseconds, done.stdout or b"")


def run_in_turn(
    commands: list[list[str]], folder: Path, runs: int, *, keeps_output: bool = True, statuses: tuple[int, ...] = (0,)
) -> list[Timing]:
    """Each command's median. They take turns, so that a busy spell of the machine slows all alike."""
    rounds = [[run_once(command, folder, keeps_output=keeps_output, statuses=statuses) for command in commands] for _ in range(runs)]
    return [Timing(statistics.median(one.milliseconds for one in own), own[0].output) for own in zip(*rounds)]


def commit(folder: Path) -> None:
    """Makes the folder a git repository, with all its files in one commit."""
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "commit.gpgSign=false"]
    for arguments in (["init"], ["add", "--all"], [*identity, "commit", "--message", "Start"]):
        subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=True)


def peak_mebibytes(command: list[str], folder: Path) -> float:
    """By GNU time, since a child of Python would start with Python's own peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        run_once(["time", "--format=%M", f"--output={report.name}", *command], folder, keeps_output=False)
        return int(report.read()) / 1024


def commands(folder: Path, mirrors: list[str]) -> tuple[str, list[str], list[str]]:
    """The reference's name and command, and our arguments."""
    if (folder / "values-global.yaml").exists():
        flags = [f"--mirror={mirror}" for mirror in mirrors]
        return "script around helm", [sys.executable, str(REFERENCE_RENDER), *flags], ["render", *flags]
    if (folder / "Chart.yaml").exists():
        return "helm", ["helm", "template", "release", "."], ["template", "release", "."]
    if (folder / "kustomization.yaml").exists():
        return "kustomize", ["kustomize", "build"], ["kustomize"]
    if any(folder.glob("helmfile*")):
        return "helmfile", ["helmfile", "--skip-deps", "template"], ["helmfile", "--skip-deps", "template"]
    sys.exit(f"{folder} is no chart, kustomization, helmfile or Validated Pattern")
