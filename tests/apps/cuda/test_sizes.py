"""Offsets that wrap, the heap's size, and what a launch was too small to reach."""

import json

from tests.apps.cuda.programs import HERE, build, execute, library_folders, ptx_only


def test_verdicts_that_depend_on_a_size(tcsim):
    sizes = build(HERE / "sizes.cu", tcsim.folder / "sizes", ptx_only("sm_90"))
    for case, meant in (("wrap_below", 2050 << 20), ("wrap_inside", 4097 << 20)):
        execute(tcsim, "--report=report.json", "--", sizes, case, status=1)
        cause = json.loads((tcsim.folder / "report.json").read_text())["findings"][0]
        assert cause["rule"] == "out-of-bounds/wrapped-offset"
        assert cause["message"].endswith(f"not to byte {meant}")
    execute(tcsim, "--", sizes, "wrap", "fixed")
    execute(tcsim, "--", sizes, "heap")
    assert "no CTA took a second tile" in execute(tcsim, "--", sizes, "tiles")
    assert "second tile" not in execute(tcsim, "--sms=2", "--", sizes, "tiles")


def test_only_a_kernel_that_launches_another_is_refused(tcsim):
    source = tcsim.folder / "nested.cu"
    source.write_text("""__global__ void child() {}
        __global__ void parent() { child<<<1, 1>>>(); }
        int main(int argc, char**) { argc > 1 ? parent<<<1, 1>>>() : child<<<1, 1>>>(); }""")
    targets = "-gencode=arch=compute_90,code=[compute_90,sm_90]"
    nested = build(
        source, tcsim.folder / "nested", "-rdc=true", targets, "-lcudadevrt", link=library_folders()
    )
    execute(tcsim, "--", nested)
    assert "does not support dynamic parallelism" in execute(
        tcsim, "--", nested, "parent", status=3
    )
