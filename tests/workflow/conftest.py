import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

ROOT_DIRECTORY = Path(__file__).resolve().parents[2]
COPIED_DIRECTORIES = ["rules", "scripts", "config", "profiles", "envs", "mvcpipe"]
CONFIG_FILES = ["mine.yaml", "tiny.yaml"]  # the example of docs/extending.md, then the tests' overrides


class Checkout:
    """A copy of the project, in which tests may edit sources and run the workflow."""

    def __init__(self, directory):
        self.directory = directory

    def copy_to(self, directory):
        return Checkout(shutil.copytree(self.directory, directory))

    def build_command(self, *arguments):
        return [sys.executable, "-m", "snakemake", *arguments, "--cores", "2", "--configfile", *CONFIG_FILES]

    def run_workflow(self, *arguments, expect_failure=False, allow_tracebacks=False, **environment):
        environment = os.environ | {"MVCPIPE_MIRROR": ""} | environment
        process = subprocess.run(
            self.build_command(*arguments),
            cwd=self.directory,
            env=environment,
            text=True,
            capture_output=True,
        )
        output = process.stdout + process.stderr
        assert bool(process.returncode) == expect_failure, output
        assert allow_tracebacks or "Traceback" not in output, output
        return output

    def count_pending_jobs(self, *arguments, **environment):
        """Count the jobs of a dry run by rule. Jobs of the rule `fit` are counted by method."""
        output = self.run_workflow("-n", *arguments, **environment)
        jobs = re.findall(r"^(?:local)?rule (\w+):\n(?:    .*\n)*?    output: (.*)", output, re.MULTILINE)
        return Counter(output_path.split("/")[3] if rule == "fit" else rule for rule, output_path in jobs)

    def replace_text(self, relative_path, old_text, new_text):
        content = (self.directory / relative_path).read_text()
        assert old_text in content
        (self.directory / relative_path).write_text(content.replace(old_text, new_text, 1))

    def append_text(self, relative_path, text):
        with (self.directory / relative_path).open("a") as file:
            file.write(text)


@pytest.fixture(scope="session")
def create_checkout(tmp_path_factory, blobs):
    def copy_project():
        directory = tmp_path_factory.mktemp("checkout")
        for name in COPIED_DIRECTORIES:
            shutil.copytree(ROOT_DIRECTORY / name, directory / name)
        shutil.copy(ROOT_DIRECTORY / "Snakefile", directory)
        shutil.copy(Path(__file__).with_name("tiny.yaml"), directory)
        page_text = (ROOT_DIRECTORY / "docs" / "extending.md").read_text()
        for language, file_name in {"python": "mine.py", "yaml": "mine.yaml"}.items():
            (directory / file_name).write_text(
                re.search(rf"```{language}\n(.*?)```", page_text, re.DOTALL)[1]
            )
        views, classes = blobs()
        np.savez(directory / "mine.npz", first=views[0], second=views[1], labels=classes)
        return Checkout(directory)

    return copy_project
