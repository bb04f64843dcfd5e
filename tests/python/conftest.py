"""Runs Python programs that import the package of the build under test."""

import sys
import textwrap

import pytest

from compat.reports import calls, load
from package.user_builds import PROFILE


class Python:
    def __init__(self, run):
        self._run = run
        self.profile = run.folder / "profile.json"
        libraries = run.build.folder / "lib"
        self.env = {"PYTHONPATH": f"{libraries}/python:{libraries}", "PYTHONDEVMODE": 1}

    def command(self, text):
        script = self._run.folder / "script.py"
        script.write_text("import ranklap\n" + textwrap.dedent(text))
        return sys.executable, script

    def __call__(self, text, *arguments, config=PROFILE, **options):
        return self._run(*self.command(text), *arguments, config=config, env=self.env, **options)

    def calls(self):
        return calls(self.profile)

    def problems(self):
        return [problem["kind"] for problem in load(self.profile)["problems"]]


@pytest.fixture
def python(run):
    """python(text) runs a script after `import ranklap`, and calls() then reads its profile."""
    return Python(run)
