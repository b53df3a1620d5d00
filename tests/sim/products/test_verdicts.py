"""Each product is proved, suspected or unknown, in any cluster and for packed operands too."""

import json

import pytest

from tests.sim.products.tiled import Fault, tiled
from tests.support.launch import ROOT

TRACES = ROOT / "traces/kernels"


def run(tcsim, launch, status):
    return tcsim.report("run", launch.save(tcsim.folder / "launch"), status=status)


def verdicts(report):
    return [product["verdict"] for product in report["products"]]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"depth": 80},
        {"depth": 1040},
        {"rows": 65},
        {"fault": Fault.outer_ctas_idle},
        {"kernel": "quantised"},
        {"kernel": "quantised", "packing": 1},
    ],
    ids=str,
)
def test_a_right_product_is_proved(tcsim, options):
    report = run(tcsim, tiled(**options), 0)
    assert (verdicts(report), report["findings"]) == (["proved"], [])


@pytest.mark.parametrize("options", [{"kernel": "shuffled"}, {"kernel": "quantised", "packing": 2}])
def test_an_unknown_product_names_its_hop_and_is_no_finding(tcsim, options):
    report = run(tcsim, tiled(**options), 0)
    assert (verdicts(report), report["findings"]) == (["unknown"], [])
    assert "cannot fit the " in report["products"][0]["reason"]
    assert "unknown: cannot fit the " in tcsim("explain", "launch")


@pytest.mark.parametrize(
    ("fault", "rule", "says"),
    [
        (Fault.half_of_the_rows, "layout/unused", "row 16 of A, and that row of D is stored with"),
        (Fault.half_of_each_tile, "layout/unused", "k = 32 is fetched for both"),
        (Fault.last_tile_left_out, "layout/unused", "k = 128 is fetched for both"),
        (Fault.stale_end_of_k, "layout/operand", "the sum takes this product twice"),
        (Fault.edge_tile_unswizzled, "layout/operand", "A[65,0] reads A[65,8]"),
        (Fault.register_of_a_twice, "layout/operand", "A[8,0] reads A[0,8]"),
        (Fault.register_of_b_twice, "layout/operand", "registers 0 and 1 of B's operand list"),
        (Fault.register_of_c_twice, "layout/operand", "C[0,1] is D[0,0] of the MMA before"),
        (Fault.cleared_in_each_tile, "layout/dropped-sum", "128 values of k before the stored"),
        (Fault.accumulator_twice, "layout/joined-sums", "two MMAs name the same accumulator"),
    ],
)
def test_a_fault_is_suspected(tcsim, fault, rule, says):
    report = run(tcsim, tiled(fault, depth=144), 1)
    assert verdicts(report) == ["suspected"]
    (finding,) = report["findings"]
    assert finding["rule"] == rule
    assert says in finding["message"] + finding["help"]


@pytest.mark.parametrize("packing", [0, 1])
def test_an_unpacked_tile_that_lacks_its_swizzle_gets_the_fix(tcsim, packing):
    launch = tiled(Fault.unpacked_tile_unswizzled, "quantised", packing=packing)
    (finding,) = run(tcsim, launch, 1)["findings"]
    assert "swizzled by Swizzle<3,4,3>" in finding["help"]


@pytest.mark.parametrize("fault", [Fault.low_nibbles_twice, Fault.one_nibble_twice])
def test_a_field_that_is_unpacked_twice_is_suspected(tcsim, fault):
    (finding,) = run(tcsim, tiled(fault, "quantised"), 1)["findings"]
    assert "unpacked twice, and another never" in finding["help"]


def test_a_persistent_kernel_must_clear_its_sums_between_tiles(tcsim):
    right, wrong = tiled(), tiled(Fault.not_cleared_between_tiles)
    right.grid = wrong.grid = (1, 1, 1)
    assert verdicts(run(tcsim, right, 0)) == ["proved"]
    (finding,) = run(tcsim, wrong, 1)["findings"]
    assert "32 rows and 0 columns further on" in finding["message"]
    assert finding["help"] == "clear the accumulator before each output tile"


def test_a_sum_that_ends_early_is_found_where_all_clusters_are_alike(tcsim):
    (finding,) = run(tcsim, tiled(Fault.last_tile_left_out, rows=64), 1)["findings"]
    assert finding["rule"] == "layout/unused"


def test_a_finding_in_the_last_cluster_names_that_cluster(tcsim):
    (finding,) = run(tcsim, tiled(Fault.edge_tile_unswizzled), 1)["findings"]
    assert {tuple(site["cta"]) for site in finding["sites"]} == {(2, 0, 0)}


def test_clusters_that_run_no_mma_are_not_taken_for_the_kernel(tcsim):
    idle = tiled(Fault.outer_ctas_idle, rows=32)
    idle.grid = (1, 1, 1)
    text = tcsim("explain", idle.save(tcsim.folder / "idle"))
    assert "does not reach the kernel's MMAs" in text
    assert "no tensor-core instruction" not in text


def maps_of_a(tcsim, launch):
    (product,) = json.loads(tcsim("explain", launch, "--json"))["products"]
    return [hop["map"] for hop in product["operands"][0]["way"] if "map" in hop]


def test_each_hop_has_its_own_map(tcsim):
    right = maps_of_a(tcsim, tiled().save(tcsim.folder / "right"))
    assert right == ["(m,k) -> Sw<3,3,3> o (32,64):(64,1)", "(m,k) -> Sw<3,3,3> o (16,16):(64,1)"]
    wrong = maps_of_a(tcsim, tiled(Fault.edge_tile_unswizzled).save(tcsim.folder / "wrong"))
    assert wrong == ["(m,k) -> (16,64):(64,1)", right[1]]


def test_the_maps_of_a_tensor_copy_and_a_descriptor_are_cutlass_s_atom(tcsim):
    for hop in maps_of_a(tcsim, TRACES / "specialised_fp16"):
        layout = hop.partition("-> ")[2]
        assert layout.startswith("Sw<3,3,3> o (")
        assert layout.endswith(":(64,1)")
        tcsim("layout", layout)
