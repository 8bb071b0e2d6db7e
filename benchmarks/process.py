"""Format shell commands, and measure them as whole processes."""

import os
import shlex
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path


class CommandError(Exception):
    """A measured command failed."""


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float  # wall-clock time
    megabytes: float  # peak resident memory of the largest process


def format_command(*arguments: object) -> str:
    return shlex.join(map(str, arguments))


def format_bearpipe_command(*arguments: object) -> str:
    return format_command(Path(sysconfig.get_path("scripts"), "bearpipe"), *arguments)


def format_pipeline(
    *commands: str, input_path: Path | str = os.devnull, output_path: Path | str = os.devnull
) -> str:
    return f"{{ {' | '.join(commands)}; }} < {format_command(input_path)} > {format_command(output_path)}"


def measure_script(script: str, **environment: str) -> ResourceUsage:
    """Run `script` with the extra `environment` variables. Raise `CommandError` if it fails."""
    launcher_path = Path(__file__).with_name("measure_usage.py")
    command = [sys.executable, "-I", "-S", launcher_path, format_pipeline(script)]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if result.returncode:
        raise CommandError(f"{script}\n{result.stderr[-2000:]}")
    seconds, kilobytes = result.stdout.split()
    return ResourceUsage(float(seconds), int(kilobytes) * 1024 / 1e6)
