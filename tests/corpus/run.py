"""Builds CUTLASS's examples, and runs each under `exec` and, on a card, both kinds of `diff`.

It prints the table of docs/corpus.md. Binaries, logs and captures stay in the cache folder.
"""

import argparse
import json
import os
import re
import shutil
import string
import subprocess
import sys
import sysconfig
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PACKAGES = Path(sysconfig.get_path("purelib"))
SIZES = {
    "GEMM": "--m=256 --n=256 --k=256 --iterations=1",
    "GROUPS": "--m=128 --n=128 --k=256 --groups=3 --iterations=1",
    "CONV": "--n=1 --h=8 --w=8 --c=64 --k=64 --r=3 --s=3 --iterations=1 --ref-check",
}
NVCC_FLAGS = [
    "-std=c++17",
    "-O1",
    "-w",
    "-DNDEBUG",
    "-lineinfo",
    "--expt-relaxed-constexpr",
    "-lcuda",
]
# Some examples exit with 0 after a failed check, and some only print an error's norm.
FAILURE = re.compile(r"\b(failed|incorrect|miscompared)\b", re.IGNORECASE)
SUCCESS = re.compile(r"\b(pass|passed|successful)\b", re.IGNORECASE)
TIMED_OUT = 124
# These examples fail for reasons of their own, which docs/corpus.md explains.
FAULTY = {
    "13_fused_two_gemms_grouped_f16_sm80_rf",
    "37_gemm_layernorm",
    "41_fused_multihead_attention_fixed_seqlen",
    "41_fused_multihead_attention_variable_seqlen",
    "47_ampere_gemm_universal_streamk_broadcast",
    "86_blackwell_mixed_dtype",
}


@dataclass(frozen=True)
class Example:
    arch: str
    source: Path
    arguments: Sequence[str]

    @property
    def name(self) -> str:
        """The file's name, with the example's number before it."""
        number = self.source.parent.name.partition("_")[0]
        stem = self.source.stem
        return stem if stem.startswith(number) else f"{number}_{stem}"


def read_examples(cutlass: Path) -> list[Example]:
    examples = []
    for line in (HERE / "examples.txt").read_text().splitlines():
        if not line.startswith("#"):
            words = string.Template(line).safe_substitute(SIZES).split()
            arch, pattern, *arguments = (word.replace("$HERE", str(HERE)) for word in words)
            (source,) = (cutlass / "examples").glob(f"{pattern}.cu")
            examples.append(Example(arch, source, arguments))
    return examples


def counted(words: Counter[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in words.most_common())


def layout_verdicts(report: Any) -> Counter[str]:
    """Counts the kernels by the worst verdict on any of their products."""
    worst: dict[str, str] = {}
    for level in ("proved", "unknown", "suspected"):
        worst |= {p["kernel"]: level for p in report.get("products", []) if p["verdict"] == level}
    return Counter(worst.values())


def own_check(status: int, output: str, report: Any) -> str:
    if status == TIMED_OUT:
        return "timed out"
    if "unsupported" in report:
        return "unsupported"
    if report.get("status") != 0 or not report["launches"] or FAILURE.search(output):
        return "fails"
    return "passes" if SUCCESS.search(output) else "has none"


class Corpus:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options

    def binary(self, example: Example) -> Path:
        return Path(self.options.cache, "bin", example.name)

    def folder(self, example: Example) -> Path:
        return Path(self.options.cache, "runs", example.name)

    def build(self, example: Example) -> bool:
        binary = self.binary(example)
        if binary.exists():
            return True
        binary.parent.mkdir(parents=True, exist_ok=True)
        virtual = example.arch.replace("sm_", "compute_")
        folders = ["include", "tools/util/include", "examples/common", example.source.parent]
        command: list[str | Path] = [
            "nvcc",
            *NVCC_FLAGS,
            *(f"-I{self.options.cutlass / folder}" for folder in folders),
            f"-gencode=arch={virtual},code={virtual}",
            # GCC 12 confuses C<16> with C<16u>, and so loses the kernel.
            *(["-ccbin=clang++"] if example.arch == "sm_120a" else []),
            example.source,
            "-o",
            binary,
        ]
        with binary.with_suffix(".log").open("w") as log:
            return subprocess.run(command, stdout=log, stderr=log).returncode == 0

    def tcsim(self, example: Example, step: str, *arguments: object) -> tuple[int, str, Any]:
        """Runs one tcsim command. Returns its status, the program's output, and the report."""
        folder = self.folder(example)
        command = [self.options.tcsim, arguments[0], f"--report={step}.json", *arguments[1:]]
        done = subprocess.run(
            ["timeout", "--kill-after=5", self.options.timeout, *map(str, command)],
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
        )
        (folder / f"{step}.log").write_text(done.stdout + done.stderr)
        report = folder / f"{step}.json"
        return (
            done.returncode,
            done.stdout,
            json.loads(report.read_text()) if report.exists() else {},
        )

    def verdicts(self, example: Example, step: str, *arguments: object) -> str:
        status, _, report = self.tcsim(example, step, "diff", *arguments)
        if status == TIMED_OUT or "cases" not in report:
            return "timed out" if status == TIMED_OUT else f"status {status}"
        if report.get("launches") == 0:
            return "no launch"
        verdicts = Counter(case["verdict"] for case in report["cases"] if "verdict" in case)
        verdicts.update(
            case["status"]
            for case in report["cases"]
            if "verdict" not in case and case["name"] != "program"
        )
        verdicts["skipped"] = report.get("skipped", 0)
        return counted(+verdicts)

    def row(self, example: Example) -> list[str]:
        if not self.build(example):
            return [example.name, example.arch, "does not build", "", "", "", "", ""]
        shutil.rmtree(self.folder(example), ignore_errors=True)
        self.folder(example).mkdir(parents=True)
        program = ["--", self.binary(example), *example.arguments]
        # Use few SMs: examples fill their inputs with a chip-sized grid, which would dominate.
        flags = [f"--arch={example.arch}", "--sms=8", "--capture=captures", "--max-captures=1000"]
        status, output, report = self.tcsim(example, "exec", "exec", *flags, *program)
        check = own_check(status, output, report)
        errors = Counter(
            finding["kind"]
            for finding in report.get("findings", [])
            if finding["severity"] == "error"
        )
        row = [example.name, example.arch, check, str(report.get("launches", "")), counted(errors)]
        row.append(counted(layout_verdicts(report)))
        if example.arch not in self.options.card:
            return [*row, "", ""]
        return [
            *row,
            self.verdicts(example, "captured", "captures"),
            self.verdicts(example, "live", *program),
        ]


def chips_of_card() -> list[str]:
    """The chips whose examples this machine's GPU can run."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader"]
    number = subprocess.run(query, capture_output=True, text=True).stdout.strip().replace(".", "")
    return ["sm_80", f"sm_{number}", f"sm_{number}a"] if number.isdigit() else []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=["*"], help="patterns for names or chips")
    parser.add_argument("--tcsim", type=os.path.abspath, default="build/bin/tcsim")
    parser.add_argument("--cutlass", type=Path, default=PACKAGES / "cutlass_library/source")
    parser.add_argument("--cache", type=os.path.abspath, default="build/corpus")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", default="600", help="seconds for one command")
    options = parser.parse_args()
    options.card = chips_of_card()
    examples = [
        example
        for example in read_examples(options.cutlass)
        if any(fnmatch(example.name, only) or example.arch == only for only in options.only)
    ]
    columns = "Launches | Errors | Layouts | `diff` of captures | `diff --`"
    print(f"| Example | Chip | Its own check | {columns} |")
    print("|---|---|---|---|---|---|---|---|")
    checks: Counter[str] = Counter()
    all_well = True
    with ThreadPoolExecutor(options.jobs) as pool:
        for row in pool.map(Corpus(options).row, examples):
            print(f"| {' | '.join(row)} |", flush=True)
            name, _, check, _, _, _, *diffs = row
            checks[check] += 1
            agrees = all(re.fullmatch(r"(\d+ same|no launch)?", verdicts) for verdicts in diffs)
            all_well &= name in FAULTY or (check in {"passes", "has none"} and agrees)
    print(f"\nTheir own checks: {counted(checks)}.")
    return 0 if all_well else 1


if __name__ == "__main__":
    sys.exit(main())
