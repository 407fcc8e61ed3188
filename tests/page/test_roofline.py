"""The roofline's card, its plots and its tracks."""

from export.scripted import HOSTILE_NAMES
from roofline.made import BF16, Kernel, made

GEMM = Kernel("gemm", 1500, matmul=(4096, 4096, 4096, BF16))
SCAN = Kernel("scan", 500, bound=10**8)


def tooltip_of_largest_dot(view, canvas):
    """Looks for the one dot by its colour, which is the only one that is no grey."""
    canvas.scroll_into_view_if_needed()
    x, y = canvas.evaluate("""(canvas) => {
      const {data, width} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const coloured = (i) => data[i + 3] > 200 && Math.abs(data[i] - data[i + 2]) > 60;
      let i = 0;
      while (i < data.length && !coloured(i)) i += 4;
      return [(i / 4) % width, Math.floor(i / 4 / width)];
    }""")
    canvas.hover(position={"x": x, "y": y + 4})
    return view(".tooltip").inner_text()


def test_the_card_has_the_floor_a_dot_for_each_shape_and_their_table(show):
    view = show("report", made(GEMM, SCAN))
    assert "A step moves at most 191 MiB" in view("#roofline").inner_text()
    assert "Only less work will help" in view("#verdict").inner_text()
    assert view.column("#roofline", 9) == ["91.6%", "≤20.0%"]
    assert view.column("#roofline", 10) == ["arithmetic", "unknown"]
    first, second = (tooltip_of_largest_dot(view, each) for each in view("#roofline canvas").all())
    assert first.startswith("gemm") and "91.6 TFLOP/s" in first
    assert second.startswith("scan") and "≤200 GB/s" in second
    start_ns, end_ns = view.view()
    assert any(
        text.startswith("bytes, at most") for text in view.tooltips_at((start_ns + end_ns) / 2)
    )


def test_counters_have_no_value_outside_their_windows(show):
    view = show("report", made(Kernel("k", 1000, counted=10**8), sampled=[1, 4]))
    view("#timeline button:text-is('All')").click()
    readings = [
        [text for text in view.tooltips_at(step * 1_002_000) if text.startswith("sampled DRAM")]
        for step in (1.5, 3, 4.5)
    ]
    assert readings == [["sampled DRAM 100 GB/s"], [], ["sampled DRAM 100 GB/s"]]


def test_it_needs_no_ceilings_and_keeps_names_as_text(show):
    view = show("report", made(GEMM._replace(name=HOSTILE_NAMES[1]), rates=None))
    assert view("#roofline canvas").count() == 1
    assert view("#roofline img").count() == 0
    assert show("report", made(Kernel("plain", 10)))("#roofline").count() == 0


def test_a_diff_has_bytes(show):
    view = show("diff", made(SCAN, SCAN, name="a"), made(SCAN, name="b"))
    assert "191 MiB → 95.4 MiB" in view("#counters").inner_text()
    assert "≤95.4 MiB" in view("#kernels").inner_text()
