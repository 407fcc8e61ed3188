"""Which change a report leads with."""

import pytest
from harness import report
from profiles import Profile


@pytest.mark.parametrize(
    ("matmul", "kinds"),
    [
        ("nvjet_sm90_hsh_128x256_64x4_2x1_v_bz_coopA_bias_TNN", ["wait", "kernel", "kernel"]),
        ("own_matmul", ["kernel", "wait", "kernel"]),
    ],
)
def test_a_wait_in_each_layer_outranks_a_hot_kernel_that_only_its_vendor_can_tune(matmul, kinds):
    profile = Profile()

    def step():
        for _ in range(24):
            for name, time_us in (matmul, 130), ("attention", 80), ("conv", 70):
                profile.launch(name, time_us)
            profile.wait()
            profile.now += 20

    verdict = report(profile.steps(6, step).write())["verdict"]
    assert verdict["bound"] == "gpu"
    assert [change["kind"] for change in verdict["changes"]] == kinds
