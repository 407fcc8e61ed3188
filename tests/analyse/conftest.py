from functools import partial

import pytest
from profiles import Profile


@pytest.fixture
def write_profile():
    """Writes a PyTorch profiler trace with no marks. Each step launches `kernels`, a mapping of
    names to microseconds, and then waits in `.item()`."""

    def write(path, kernels, steps=10, host_us=10, rank=None, step_range="token"):
        profile = Profile(**({} if rank is None else {"distributedInfo": {"rank": rank}}))

        def token():
            for name, duration_us in kernels.items():
                profile.now += host_us
                profile.inside("cpu_op", "aten::op", partial(profile.launch, name, duration_us))
            profile.item()

        for step in range(steps):
            profile.inside("user_annotation", f"{step_range} {step}", token)
        return profile.write(path)

    return write
