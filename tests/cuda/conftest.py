import pytest
from harness import BUILD, program

STANDIN = BUILD / "tests/lib/standin"


@pytest.fixture
def standin(monkeypatch):
    """Puts the stand-in driver and CUPTI, which are test doubles, in place of the real ones."""
    program("cuda_dynamic")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(STANDIN))
    monkeypatch.setenv("GPUTALLY_CUPTI", str(STANDIN / "libcupti.so"))


@pytest.fixture(params=["standin", pytest.param("gpu", marks=pytest.mark.gpu)])
def driver(request):
    """Runs the test twice: on the stand-ins, and on a GPU where there is one."""
    if request.param == "standin":
        request.getfixturevalue("standin")
    return request.param
