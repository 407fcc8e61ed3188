#include "tool/show/tables/schema.h"

// clang-format off
#define FIELD(name, member) \
    {name, _Generic(((struct gt_row *)0)->member, int64_t: GT_FIELD_INTEGER, bool: GT_FIELD_FLAG, \
                    const char *: GT_FIELD_TEXT), offsetof(struct gt_row, member)}
#define SAME(member) FIELD(#member, member)
#define DETAIL(member) FIELD(#member, details.member)

#define WHEN SAME(start_ns), SAME(duration_ns), SAME(step_index), DETAIL(step), DETAIL(step_kind)
#define WHERE SAME(stack_id), DETAIL(file), DETAIL(line), SAME(function), SAME(module)
#define COUNTERS \
    FIELD("dispatches", counters[GT_DISPATCHES]), FIELD("commits", counters[GT_COMMITS]), \
    FIELD("syncs", counters[GT_SYNCS]), FIELD("waits", counters[GT_WAITS]), \
    FIELD("wait_points", counters[GT_WAIT_POINTS])

const struct gt_field gt_work_fields[] = {
    SAME(run_id), FIELD("kind", details.category), SAME(name), FIELD("short_name", details.name),
    WHEN, SAME(gpu_ns), FIELD("estimated", is_estimated), DETAIL(launch),
    SAME(device), SAME(device_index), SAME(device_number), SAME(queue), DETAIL(label),
    FIELD("grid_x", grid[0]), FIELD("grid_y", grid[1]), FIELD("grid_z", grid[2]),
    FIELD("block_x", block[0]), FIELD("block_y", block[1]), FIELD("block_z", block[2]),
    DETAIL(dynamic_shared_bytes), DETAIL(size_bytes), WHERE, {0}};

const struct gt_field gt_call_fields[] = {
    SAME(run_id), FIELD("kind", details.category), DETAIL(name), WHEN, SAME(thread),
    DETAIL(launch), DETAIL(work_count), FIELD("replay", is_replay), WHERE, {0}};

const struct gt_field gt_wait_fields[] = {
    SAME(run_id), DETAIL(name), WHEN, SAME(thread), DETAIL(state), DETAIL(caller), SAME(queue),
    WHERE, {0}};

const struct gt_field gt_range_fields[] = {
    SAME(run_id), FIELD("kind", details.category), DETAIL(name), WHEN, SAME(thread), WHERE, {0}};

const struct gt_field gt_step_fields[] = {
    SAME(run_id), WHEN, SAME(phase),
    FIELD("whole", is_whole), FIELD("steady", is_steady), FIELD("timed", is_timed),
    SAME(wall_ns), SAME(busy_ns), SAME(gpu_bound_ns), COUNTERS, {0}};

const struct gt_field gt_stack_fields[] = {
    SAME(run_id), SAME(stack_id), SAME(parent_id), SAME(depth), FIELD("kind", details.category),
    DETAIL(file), DETAIL(line), SAME(function), SAME(module), SAME(module_class),
    FIELD("framework", is_framework), SAME(activity), {0}};

const struct gt_field gt_tag_fields[] = {
    SAME(run_id), FIELD("key", tag.key), FIELD("value", tag.value), {0}};

const struct gt_field gt_run_fields[] = {
    SAME(run_id), SAME(job_id), FIELD("main", is_main), SAME(host), SAME(pid), SAME(rank),
    SAME(program), SAME(command), SAME(exit_status), SAME(source), SAME(api), SAME(device),
    {"started_at", GT_FIELD_TIME, offsetof(struct gt_row, started_at_us)}, SAME(origin_unix_ns),
    SAME(start_ns), SAME(duration_ns), FIELD("complete", is_complete), COUNTERS,
    SAME(timed_dispatches), SAME(kernel_ns), SAME(busy_ns), SAME(bound),
    FIELD("gputally_version", version), {0}};
// clang-format on
