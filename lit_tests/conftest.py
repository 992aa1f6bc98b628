"""Makes each lit file one pytest item."""

import os
import subprocess
import sys
import tempfile

import pytest


def pytest_collect_file(file_path, parent):
    return LitFile.from_parent(parent, path=file_path) if file_path.suffix == ".mlir" else None


class LitFile(pytest.File):
    def collect(self):
        yield LitItem.from_parent(self, name=self.path.stem)


class LitItem(pytest.Item):
    def runtest(self):
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-c", "import lit.main; lit.main.main()", "-v", self.path]
            environment = os.environ | {"LIT_SCRATCH": scratch}
            run = subprocess.run(command, env=environment, capture_output=True, text=True)
        if run.returncode or "PASS:" not in run.stdout:
            pytest.fail(run.stdout + run.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name
