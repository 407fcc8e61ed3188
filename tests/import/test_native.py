"""Native traces, as the one loader finds them."""

from pathlib import Path

from harness import program, record, report


def record_rank(rank, pause_us):
    script = f"repeat 6 [ step launch matmul sleep_us {pause_us} sync ]"
    path = f"job/node{rank}/trace.gtally"
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return record(program("scripted"), *script.split(), trace=path, env={"RANK": rank})


def test_the_traces_of_several_machines_are_one_report():
    record_rank(0, 1)  # which the next one leaves as trace.gtally.old
    for rank, pause_us in enumerate((1, 100_000, 1)):
        record_rank(rank, pause_us)
    summary = report("job")
    assert [process["rank"] for process in summary["processes"]] == [0, 1, 2]
    assert summary["counters"]["dispatches"] == 18
    assert summary["straggler"]["rank"] == 1
