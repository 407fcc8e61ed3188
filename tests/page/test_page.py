"""The page's summaries, tables and source view, and what it makes of odd traces."""

import functools
import json
import re
from pathlib import Path

import pytest
from export.scripted import HOSTILE_NAMES, Script, decode_loop, hostile_trace
from harness import program, record, report, shared
from page.browsing import expect
from profiles import Profile, on_gpus, unknown_device


def test_the_page_says_what_the_report_says(show):
    trace = decode_loop().save()
    viewer, summary = show("report", trace), report(trace)
    expect(viewer("#verdict")).to_contain_text(summary["verdict"]["summary"])
    expect(viewer(".pace .headline")).to_have_text("100 µs")
    expect(viewer("#verdict .parts")).to_contain_text("GPU busy 21.0 µs 21.0%")
    titles = [change["title"] for change in summary["verdict"]["changes"]]
    assert titles and viewer(".changes h3").all_text_contents() == titles
    assert viewer(".tile b").all_text_contents() == ["3", "3", "1", "1", "1", "21.0 µs"]
    assert viewer.column("#ranges", 1) == ["forward"]
    assert viewer.column("#waits", 1) == ["synchronize"]
    assert str(trace.parent) not in viewer.path.read_text()

    with viewer.page.expect_download() as saving:
        viewer("footer button").click()
    assert json.loads(Path(saving.value.path()).read_text()) == summary


def test_the_kernel_table_sorts_searches_and_opens(show):
    script = decode_loop()
    script.kernel("attend", registers=128, shared_bytes=0, local_bytes=288, spill_instructions=278)
    viewer = show("report", script.save())
    assert viewer.column("#kernels", 1) == ["project", "attendspills", "embed"]
    viewer("#kernels th button:text-is('Total')").dblclick()
    assert viewer.column("#kernels", 3) == ["40.0 µs", "70.0 µs", "100 µs"]
    for _ in ("descending", "ascending"):
        viewer("#kernels th button:text-is('Registers')").click()
        assert viewer.column("#kernels", 8) == ["128", "unknown", "unknown"]

    viewer("#kernels input").fill("ATT")
    assert viewer.column("#kernels", 1) == ["attendspills"]
    viewer("#kernels .first button").press("Enter")
    for text in ("278 instructions", "288 B", "264 x 1 x 1", "25.0%, limited by registers"):
        expect(viewer("#kernels .opened")).to_contain_text(text)
    viewer("#kernels input").fill("absent")
    expect(viewer("#kernels")).to_contain_text("Nothing matches")


def test_the_source_view_is_hottest_where_the_samples_are(show):
    source = Path("attend.cu").resolve()
    source.write_text("".join(f"line {n}; // </script><b>\n" for n in range(1, 60)))
    script = decode_loop(sampled=True)
    script.sample("attend", 0x10, source, 5, 100, reason="wait")
    script.sample("attend", 0x20, source, 40, 900, is_spill=True)
    script.sample("embed", 0x30, "gone.cu", 7, 50)
    viewer = show("report", script.save())
    hottest = viewer("#source .hottest")
    expect(hottest.locator(".code")).to_have_text("line 40; // </script><b>")
    expect(hottest).to_contain_text(re.compile(r"90\.0%.*1 spill.*memory"))
    shades = viewer("#source .line").evaluate_all(
        "(lines) => lines.map((line) => Number(line.style.getPropertyValue('--heat')))"
    )
    assert [shade for shade in shades if shade] == [pytest.approx(0.164, abs=0.01), 1]
    viewer("#source select").select_option(label="embed")
    expect(viewer("#source")).to_contain_text(re.compile(r"gone\.cu.*missing"))


def test_ranks_each_have_a_row(show):
    traces = [decode_loop().save(f"{rank}.gtraw", pid=50 + rank, rank=rank) for rank in range(3)]
    viewer = show("report", *traces)
    assert viewer.column("#processes", 1) == [f"rank {n} · synthetic · host" for n in range(3)]
    assert viewer.column("#processes", 2) == ["30"] * 3


def test_a_run_with_no_steps_is_not_spoken_of_in_steps(show):
    profile = Profile()
    profile.launch("fill")
    profile.now += 12_700_000
    for name in "abcdefgh":
        profile.inside("cpu_op", "aten::addmm", functools.partial(profile.launch, name))
    profile.wait()
    viewer = show("report", profile.write())
    expect(viewer(".pace")).to_contain_text("after 12.7 s of start-up")
    expect(viewer("#operators")).to_contain_text("aten::addmm")
    assert "a step" not in "".join(viewer("#operators, #waits").all_text_contents())


def test_a_diff_names_the_outcome_and_the_kernels(show):
    eager = decode_loop(steps=30).save("eager.gtraw")
    fused = decode_loop(steps=40, kernels=["fused"], step_ns=25_000).save("fused.gtraw")
    viewer = show("diff", eager, fused)
    expect(viewer("#verdict h2")).to_have_text("B is 4.00\u00d7 faster")
    expect(viewer(".tile").first).to_contain_text("3 → 1")
    assert dict(zip(viewer.column("#kernels", 1), viewer.column("#kernels", 2))) == {
        "embed": "removed",
        "attend": "removed",
        "project": "removed",
        "fused": "added",
    }
    expect(viewer("#warnings")).to_contain_text("in common")
    expect(show("diff", eager, eager)("#verdict h2")).to_have_text("No significant change in time")


@pytest.mark.parametrize("command", ["report", "diff"])
def test_hostile_names_stay_text(show, command):
    trace = hostile_trace()
    viewer = show(command, *[trace] * (2 if command == "diff" else 1))
    viewer("#kernels .first button").first.click()
    viewer.press(*"." * 2, "Enter")
    expect(viewer(".details h3 .name")).to_be_visible()
    assert "<b>hostile.gtraw" in viewer.page.title()
    assert viewer("img, main script").count() == 0 and viewer("script").count() == 4
    text = viewer("main").text_content()
    assert HOSTILE_NAMES[0].decode()[:20] in text
    assert "\\x1b[31m" in text and "\\xff" in text
    assert not re.search("[\x00-\x1f\u202e]", text)
    assert viewer.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_policy_stops_any_script_but_the_page_s_own(show):
    planted = "<script>document.body.dataset.ran = 1</script></body>"
    viewer = show(
        "report", decode_loop().save(), edit=lambda text: text.replace("</body>", planted)
    )
    assert viewer("body").get_attribute("data-ran") is None
    assert "Content Security Policy" in viewer.faults.pop()


def test_a_kind_that_a_ring_has_dropped_can_be_chosen(show):
    warm = "repeat 20 [ step_named warm launch w sleep_us 20000 sync ]"
    serve = "repeat 700 [ step_named serve repeat 100 [ launch a ] sync ]"
    trace = record(program("scripted"), *f"{warm} {serve}".split(), flags=["--keep", "1M"])
    viewer = show("report", trace)
    viewer("#run button:has-text('warm')").click()
    expect(viewer("#verdict")).to_contain_text("Only the totals of these steps were kept")
    viewer("#run button:has-text('serve')").click()
    expect(viewer(".tile b").first).to_have_text("100")


def test_gpus_go_by_the_files_numbers(show):
    viewer = show("report", on_gpus(0, 7).write())
    expect(viewer("body")).to_contain_text("GPU 7 · Test GPU")
    expect(viewer("#memory .table-grid")).to_contain_text("GPU 7 memory")


def test_work_that_cannot_be_read_is_not_called_none(show):
    expect(show("report", unknown_device().write())("#verdict h2")).to_have_text("No verdict")


def test_an_empty_trace_says_so(show):
    empty = Script().save("empty.gtraw")
    viewer = show("report", empty, status=None)
    expect(viewer("#verdict h2")).to_have_text("No GPU work was captured")
    assert viewer("canvas").count() == 0
    viewer = show("diff", empty, decode_loop().save(), status=None)
    expect(viewer("#verdict h2")).to_have_text("The times cannot be compared")
    expect(viewer("#timeline")).to_contain_text("empty.gtraw holds no GPU times")


def test_a_trace_with_no_times_keeps_its_counts(show):
    viewer = show("report", decode_loop(timed=False).save(), status=None)
    expect(viewer("#verdict h2")).to_have_text("No verdict")
    assert viewer(".tile b").all_text_contents() == ["3", "3", "1", "1", "1", "unknown"]
    expect(viewer("#timeline")).to_contain_text("holds no GPU times")
    assert viewer("#kernels th").all_text_contents() == ["Kernel", "Runs", "Runs a step"]


@pytest.mark.parametrize(
    "name", ["kineto/v100_resnet_ns.json.gz", "kineto/a100_alexnet.json.gz", "xctrace/m1-baseline"]
)
def test_real_traces_fit_a_phone(show, name):
    viewer = show("report", shared(f"traces/{name}"), status=None, width=380)
    viewer.press(".")
    expect(viewer.fact("Duration")).to_be_visible()
    assert viewer.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not re.search(r"NaN|undefined|\bnull\b|\[object", viewer("main").text_content())


def test_the_theme_follows_the_system_until_it_is_switched(show):
    viewer = show("report", decode_loop().save(), scheme="dark")

    def shades():
        viewer.wait_for_paint()
        return viewer("canvas.tracks").evaluate(
            """(canvas) => [
              Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]),
              canvas.getContext("2d").getImageData(2, 2, 1, 1).data[0],
            ]"""
        )

    assert max(shades()) < 50
    viewer(".masthead button").click()
    assert min(shades()) > 200


def test_steps_that_were_not_timed_do_not_pass_for_idle_ones(show):
    words = ["repeat", "12", "[", "step", "launch", "a", "sync", "]"]
    viewer = show("report", record(program("scripted"), *words, flags=["--every", "4"]))
    expect(viewer(".tile").last).to_contain_text("while timed")
    expect(viewer("main")).to_contain_text("the rest, or not timed")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["report", "diff"])
def test_very_many_kernel_names_keep_the_page_small(show, command):
    script = Script()
    stack = script.stack(("run.py", 9, "main"))
    for step in range(2):
        at, names = step * 10**9, (f'kernel_{i}_"],\\{"x" * 600}' for i in range(6000))
        works = [(name, at + 10_000 * (i + 1), 1000 + i) for i, name in enumerate(names)]
        script.mark(at)
        script.launch(at + 100, 500, *works, stack=stack)
        script.sync(at + 1000, 10**8)
    traces = [script.save("a"), script.save("b")][: 1 + (command == "diff")]
    viewer = show(command, *traces)
    assert viewer.path.stat().st_size < 15e6
    expect(viewer("#warnings")).to_contain_text("each table has only its first")
    expect(viewer("footer button")).to_have_count(0)
    if command == "report":
        assert viewer.column("#kernels", 1)[0].startswith("kernel_5999_")
        assert viewer(".tile b").first.text_content() == "6,000"
