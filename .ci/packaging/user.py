"""A new user in an empty folder, with a git repository of the tree as it is now."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
EXAMPLES = CHECKOUT / "docs/examples"
NVCC = Path(os.environ["CUPACT_TEST_NVCC"]).resolve()


class User:
    def __init__(self, folder):
        self.folder = folder
        self.repository = folder / "cupact.git"
        self.run("git", "init", "--bare", "--initial-branch=main", self.repository)
        git = ["git", "--git-dir", self.repository, "--work-tree", CHECKOUT]
        self.run(*git, "-c", f"core.excludesFile={CHECKOUT}/.git/info/exclude", "add", "--all")
        author = "-c", "user.name=User", "-c", "user.email=user@example.org"
        self.run(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "--message=The tree")
        self.run(NVCC, "-ptx", EXAMPLES / "saxpy.cu", "-o", "saxpy.ptx")
        shutil.copytree(HERE / "consumer", folder / "consumer")
        shutil.copy(EXAMPLES / "launch.c", folder / "consumer")

    def run(self, *command, status=0, **variables):
        """Gives all that the command printed."""
        hidden = "PYTHONPATH", "LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH", "CUDAToolkit_ROOT"
        inherited = {name: value for name, value in os.environ.items() if name not in hidden}
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=inherited | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def clone(self):
        self.run("git", "clone", self.repository, "a clone")
        return self.folder / "a clone"

    def build_consumer(self, *options):
        self.run("cmake", "-S", "consumer", "-B", "build", *options)
        self.run("cmake", "--build", "build", "--parallel", str(os.cpu_count()))
        return self.folder / "build"

    def dynamic_section(self, binary):
        return self.run("readelf", "--dynamic", binary)

    def assert_suite_passes(self, conform, *arguments):
        self.run(conform, *arguments, "--driver", "model", "--strict", "--json", "report.json")
        results = json.loads((self.folder / "report.json").read_text())["results"]
        others = {one["id"] for one in results if one["verdict"] not in ("pass", "not-applicable")}
        # These need a free-threaded interpreter, or PyTorch.
        assert results and others <= {"HOST-5.1", "HOST-5.2", "PACK-9.7"}, others

    def assert_watch_finds(self, watch):
        holds_gil = (
            "import ctypes; c=ctypes.PyDLL('libcuda.so.1'); c.cuInit(0); c.cuCtxSynchronize()"
        )
        output = self.run(watch, "--driver", "model", sys.executable, "-c", holds_gil, status=1)
        assert "HOST-1" in output and "<string>:1" in output

    def assert_launches(self, program, linkage, *library_folders):
        assert ("libcupact.so" in self.dynamic_section(program)) == (linkage == "shared")
        path = ":".join(map(str, library_folders))
        assert self.run(program, "saxpy.ptx", LD_LIBRARY_PATH=path) == "y[7] = 21\n"
