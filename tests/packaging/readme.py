"""Does what README.md says, in an environment that has Kiln. The text is read from the README."""

import re
import shutil
from pathlib import Path

from harness import BUILD, ROOT, write
from manual import BLOCK

# Enough of PyTorch to launch on the fake driver.
TORCH = """
import types

class Tensor:
    is_cuda, device = True, types.SimpleNamespace(index=0)
    def __init__(self, count, device):
        self.count = count
    def numel(self):
        return self.count
    def data_ptr(self):
        return 1 << 40

ones = zeros = Tensor
cuda = types.SimpleNamespace(is_initialized=lambda: True, current_stream=lambda device: 0)
"""
# It stands for a user's tests, and launches nothing.
PYTEST = """#!/usr/bin/env python
import ctypes

name = ctypes.create_string_buffer(100)
ctypes.CDLL("libcuda.so.1").cuDeviceGetName(name, len(name), 0)
print(name.value.decode())
"""
FAKE_GPU = {"LD_LIBRARY_PATH": BUILD / "fake-driver", "FAKE_CUDA_GPUS": "90:114"}


def blocks(language):
    found = BLOCK.findall((ROOT / "README.md").read_text())
    return [body.replace("\\\n", "") for _, its_language, body in found if its_language == language]


def commands():
    lines = (line.split("#")[0].strip() for block in blocks("sh") for line in block.splitlines())
    return [line for line in lines if line]


def run_commands(environment):
    for command in commands():
        if command == "./dev demo":
            # What it does once it has built.
            assert "compiles" in environment.run(ROOT / "scripts/demo.sh").stdout
        elif command.startswith("./dev "):
            assert f"\ndo_{command.split()[1]}()" in (ROOT / "dev").read_text()
        elif command.startswith("kiln run --as rtx-pro-6000 "):
            write("suite/pytest", PYTEST).chmod(0o755)
            script = f'PATH="$PWD/suite:$PATH" {command}'
            assert (
                "RTX PRO 6000" in environment.run("sh", "-c", script, env=FAKE_GPU, status=3).stdout
            )
        elif not command.startswith("pip install "):
            printed = environment.run("sh", "-c", command).stdout
            assert "train.py" not in command or "trained" in printed


def run_transcripts(environment):
    for block in blocks("console"):
        for transcript in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, expected = transcript.split("\n", 1)
            status = 1 if "error[" in expected else 0
            printed = environment.run("sh", "-c", f"{command} 2>&1", status=status).stdout
            # A transcript leaves out the lines that vary, such as the time taken.
            assert all(part in printed for part in expected.split("…\n"))


def run_examples(environment):
    fakes = write("fakes/torch.py", TORCH).parent.absolute()
    for number, example in enumerate(blocks("python")):
        log = Path(f"driver{number}.log").absolute()
        env = {**FAKE_GPU, "PYTHONPATH": fakes, "FAKE_CUDA_LOG": log}
        environment.run("python", "-c", example, env=env)
        assert "grid=" not in example or log.read_text().startswith("launch grid=")


def follow(environment):
    assert commands() and blocks("console") and blocks("python")
    shutil.copytree(ROOT / "kernels", "kernels")
    write("train.py", "print('trained')")
    # A wheel in name and form, with PTX that any GPU can load.
    ptx = "kiln compile kernels/histogram.cu -t sm_80 --emit ptx -o k.ptx"
    environment.run("sh", "-c", f"{ptx} && python -m zipfile -c vllm-1.0.whl k.ptx")
    for name in ("old.whl", "new.whl"):
        shutil.copy("vllm-1.0.whl", name)
    run_commands(environment)
    run_transcripts(environment)
    run_examples(environment)
