import harness
import pytest
from metal.standins import COMMAND

METAL_SETTINGS = ("STANDIN_METAL", "MTL_DEBUG_LAYER", "MTL_CAPTURE_ENABLED")


@pytest.fixture(autouse=True)
def metal_command(monkeypatch):
    """Makes the harness run the command whose library has the Metal probe."""
    if not COMMAND.exists():
        pytest.skip("the stand-in Metal classes need Linux, gobjc and libblocksruntime-dev")
    monkeypatch.setattr(harness, "GPUTALLY", COMMAND)
    for name in METAL_SETTINGS:
        monkeypatch.delenv(name, raising=False)
