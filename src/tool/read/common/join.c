#include "tool/read/common/join.h"

#include "shared/waits/poll.h"
#include "shared/waits/staging.h"
#include "tool/base/sort.h"
#include "tool/model/build.h"

#include <string.h>

enum { STALL_LEAST_NS = 20000 }; // far longer than a wait on finished work takes
enum { BLOCKING_LEAST_LAUNCHES = 8 };

struct api_call {
    int64_t start_ns, duration_ns;
    uint32_t correlation, thread;
    gt_str name;
    enum gt_call_role role;
    enum gt_range_kind range_kind;
    bool is_driver;
};

// A summary of all the work with one correlation id.
struct issued_work {
    int64_t start_ns, end_ns;
    uint64_t pageable_bytes; // that it copies from pageable memory to the device
    size_t first, end;       // its places in `order`
    bool has_kernel, is_fill, stays_on_device, always_blocks;
};

// Polls with no other call between them.
struct spin {
    struct api_call first;
    int64_t previous_start_ns, last_start_ns, end_ns;
    uint32_t poll_count;
};

struct thread_state {
    int64_t work_end_ns; // of the work that this thread issued last
    struct spin spin;
};

struct join {
    const struct gt_trace *trace;
    struct gt_process *process;
    const struct gt_api_site *sites;
    uint32_t *order;  // the works' indexes, by correlation id
    uint32_t *owners; // for each work, its call; or GT_NONE
    struct thread_state *threads;
    int64_t work_end_ns; // of all work issued so far
    unsigned open_captures;
    struct gt_join_result result;
};

static struct api_call expanded(const struct join *join, const struct gt_call *call) {
    const struct gt_api_site *site = &join->sites[call->site];
    return (struct api_call){.start_ns = call->start_ns,
                             .duration_ns = (int64_t)call->duration_ns,
                             .correlation = call->first_work,
                             .thread = site->thread,
                             .name = site->name,
                             .role = site->meaning.role,
                             .range_kind = site->meaning.range_kind,
                             .is_driver = site->meaning.is_driver};
}

static uint32_t *order_by_correlation(const struct gt_process *process) {
    int64_t *keys = gt_alloc(process->works.count, sizeof *keys);
    for (size_t i = 0; i < process->works.count; i++)
        keys[i] = process->works.items[i].call;
    uint32_t *order = gt_order_by_leading_time(keys, process->works.count, sizeof *keys);
    free(keys);
    return order;
}

static void clear_owners(struct join *join) {
    for (size_t i = 0; i < join->process->works.count; i++)
        join->owners[i] = GT_NONE;
}

static const struct gt_work *work_at(const struct join *join, size_t place) {
    return &join->process->works.items[join->order[place]];
}

// The place in `order` of the first work with that id; or GT_NONE.
static uint32_t find_work(const struct join *join, uint32_t correlation) {
    size_t low = 0, count = join->process->works.count;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (work_at(join, middle)->call < correlation)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_found =
        correlation != GT_NONE && low < count && work_at(join, low)->call == correlation;
    return is_found ? (uint32_t)low : GT_NONE;
}

static bool is_owned(const struct join *join, uint32_t place) {
    return join->owners[join->order[place]] != GT_NONE;
}

static struct issued_work sum_up(const struct join *join, uint32_t first) {
    struct issued_work issued = {
        .start_ns = INT64_MAX, .end_ns = GT_UNKNOWN, .first = first, .end = first};
    for (; issued.end < join->process->works.count &&
           work_at(join, issued.end)->call == work_at(join, first)->call;
         issued.end++) {
        const struct gt_work *work = work_at(join, issued.end);
        const struct gt_work_site *site = gt_site_of_work(join->process, work);
        issued.has_kernel |= site->kind == GT_WORK_KERNEL || site->kind == GT_WORK_BATCH;
        issued.is_fill = site->kind == GT_WORK_FILL;
        if (site->kind == GT_WORK_COPY) { // named as in "Memcpy DtoH (Device -> Pageable)"
            const char *name = gt_text_of(join->trace, site->name);
            issued.stays_on_device = strstr(name, "DtoD") || strstr(name, "PtoP");
            issued.always_blocks = strstr(name, "-> Pageable") || strstr(name, "HtoH");
            if (strstr(name, "(Pageable ->"))
                issued.pageable_bytes = site->size_bytes;
        }
        if (gt_work_is_timed(work)) {
            issued.start_ns = GT_MIN(issued.start_ns, work->start_ns);
            issued.end_ns = GT_MAX(issued.end_ns, gt_work_end_ns(work));
        }
    }
    return issued;
}

static int64_t end_of(const struct api_call *call) {
    return call->start_ns + call->duration_ns;
}

static void order_by_start(const struct join *join) {
    struct gt_call *calls = join->process->calls.items;
    size_t count = join->process->calls.count;
    gt_sort_by_leading_time(calls, count, sizeof *calls);
    // With times in whole microseconds a driver call can share the start of its runtime call.
    for (size_t i = 1; i < count; i++) {
        if (calls[i - 1].start_ns == calls[i].start_ns &&
            join->sites[calls[i - 1].site].meaning.is_driver &&
            !join->sites[calls[i].site].meaning.is_driver &&
            calls[i - 1].duration_ns <= calls[i].duration_ns) {
            struct gt_call outer = calls[i];
            calls[i] = calls[i - 1];
            calls[i - 1] = outer;
        }
    }
}

// Whether `call` is the same act as the runtime call before it on its thread: the driver call that
// that one made, or a second record of it, which Nsight Systems writes to hold a backtrace. Their
// work may quote either, so `runtime_call` may take this one's id.
static bool merge_into(const struct join *join, const struct api_call *call,
                       struct gt_call *runtime_call) {
    struct api_call outer = expanded(join, runtime_call);
    bool has_same_id = call->correlation == outer.correlation;
    if (!call->is_driver)
        return has_same_id && call->correlation != GT_NONE && call->role == outer.role &&
               call->start_ns < end_of(&outer);
    if (end_of(call) > end_of(&outer))
        return false;
    bool has_own_work = !has_same_id && find_work(join, call->correlation) != GT_NONE;
    bool has_own_range =
        gt_is_driver_range(call->range_kind) && !gt_is_driver_range(outer.range_kind);
    if ((call->role == GT_ROLE_OTHER || call->role == outer.role) && !has_own_work &&
        !has_own_range)
        return true;
    if (call->role != outer.role || find_work(join, outer.correlation) != GT_NONE)
        return false;
    runtime_call->first_work = call->correlation;
    return true;
}

static void drop_inner_calls(const struct join *join) {
    struct gt_process *process = join->process;
    struct gt_call **outers = gt_alloc(process->threads.count, sizeof *outers);
    size_t kept = 0;
    GT_EACH (logged, &process->calls) {
        struct api_call call = expanded(join, logged);
        if (outers[call.thread] && merge_into(join, &call, outers[call.thread]))
            continue;
        process->calls.items[kept] = *logged;
        if (!call.is_driver)
            outers[call.thread] = &process->calls.items[kept];
        kept++;
    }
    process->calls.count = kept;
    free(outers);
}

static void add_wait(struct join *join, const struct api_call *call, int64_t end_ns,
                     unsigned flags) {
    GT_PUSH(&join->process->waits, (struct gt_wait){.start_ns = call->start_ns,
                                                    .duration_ns = end_ns - call->start_ns,
                                                    .flags = flags,
                                                    .thread = call->thread,
                                                    .queue = GT_NONE,
                                                    .name = call->name});
}

// The trace does not say what was waited for, so the GPU's own times decide.
static unsigned stall_flag(const struct join *join, const struct api_call *call) {
    bool was_busy = join->work_end_ns > call->start_ns;
    bool has_stalled = call->duration_ns >= STALL_LEAST_NS || join->work_end_ns <= end_of(call);
    return was_busy && has_stalled ? GT_WAIT_STALLED : 0;
}

// A trace does not hold CUDA_LAUNCH_BLOCKING, so this goes by its effect: the work of nearly every
// launch lies inside the call. A slow launch can outlast a tiny kernel, so one must be long.
static bool launches_block(struct join *join) {
    size_t count = 0, blocked_count = 0;
    bool has_long_one = false;
    GT_EACH (logged, &join->process->calls) {
        struct api_call call = expanded(join, logged);
        uint32_t first = call.role == GT_ROLE_LAUNCH || call.role == GT_ROLE_GRAPH_LAUNCH
                             ? find_work(join, call.correlation)
                             : GT_NONE;
        if (first == GT_NONE || is_owned(join, first))
            continue;
        join->owners[join->order[first]] = 0; // so that an id that repeats is summed once
        struct issued_work issued = sum_up(join, first);
        if (issued.end_ns == GT_UNKNOWN)
            continue;
        bool is_inside = issued.start_ns >= call.start_ns && issued.end_ns <= end_of(&call);
        count++;
        blocked_count += is_inside;
        has_long_one |= is_inside && issued.end_ns - issued.start_ns >= STALL_LEAST_NS;
    }
    clear_owners(join);
    return has_long_one && count >= BLOCKING_LEAST_LAUNCHES && blocked_count >= count - count / 50;
}

static void add_poll(struct spin *spin, const struct api_call *call) {
    if (!spin->poll_count++)
        spin->first = *call;
    spin->previous_start_ns = spin->last_start_ns;
    spin->last_start_ns = call->start_ns;
    spin->end_ns = end_of(call);
}

// The trace holds neither a poll's object nor its result. Where a run of polls stops as the
// thread's latest work ends, that work is taken for the object, and every poll but the last for a
// miss.
static void end_spin(struct join *join, struct thread_state *thread) {
    const struct spin *spin = &thread->spin;
    bool ends_with_work = spin->poll_count && thread->work_end_ns > spin->first.start_ns &&
                          thread->work_end_ns <= spin->end_ns &&
                          thread->work_end_ns + STALL_LEAST_NS >= spin->previous_start_ns;
    struct gt_spin misses = {.miss_count = spin->poll_count - 1};
    if (ends_with_work && gt_poll_classify(GT_POLL_INFERRED_LATEST, &misses, 0).is_wait_point)
        add_wait(join, &spin->first, spin->end_ns, GT_WAIT_POLLED | GT_WAIT_STALLED);
    thread->spin.poll_count = 0;
}

static void add_call(struct join *join, const struct api_call *call, enum gt_call_kind kind,
                     const struct issued_work *issued) {
    struct gt_call_site site = {.kind = kind, .thread = call->thread, .name = call->name};
    unsigned flags = GT_CALL_HOST_TIMED | (issued ? GT_CALL_GPU_TIMED : 0) |
                     (call->role == GT_ROLE_GRAPH_LAUNCH ? GT_CALL_GRAPH : 0);
    // As in the probe, the time of a launch that blocks is its wait's.
    bool blocks = join->result.launches_block && kind == GT_CALL_COMMIT;
    uint32_t index = gt_process_add_call(join->process, &site, call->start_ns,
                                         blocks ? 0 : call->duration_ns, flags);
    if (blocks)
        add_wait(join, call, end_of(call), GT_WAIT_STALLED);
    join->process->calls.items[index].first_work = call->correlation; // for latest_issue_ns
    if (!issued)
        return;
    for (size_t place = issued->first; place < issued->end; place++)
        join->owners[join->order[place]] = index;
    join->threads[call->thread].work_end_ns = issued->end_ns;
    join->work_end_ns = GT_MAX(join->work_end_ns, issued->end_ns);
}

static void add_launch(struct join *join, const struct api_call *call,
                       const struct issued_work *issued) {
    if (!issued && join->open_captures)
        return; // it only built a graph
    if (issued) {
        join->result.lost_launches += join->result.late_launches;
        join->result.late_launches = 0;
    } else {
        join->result.late_launches++;
    }
    add_call(join, call, GT_CALL_COMMIT, issued);
}

// An "asynchronous" copy may block all the same.
static void add_transfer_wait(struct join *join, const struct api_call *call,
                              const struct issued_work *issued) {
    if (issued->always_blocks) {
        add_wait(join, call, end_of(call), stall_flag(join, call));
    } else if (gt_copy_is_staged(issued->pageable_bytes)) {
        bool was_held_up =
            gt_staging_was_held_up(issued->pageable_bytes, (uint64_t)call->duration_ns);
        add_wait(join, call, end_of(call), was_held_up ? stall_flag(join, call) : 0);
    } else if (join->result.launches_block && (issued->stays_on_device || issued->is_fill)) {
        add_wait(join, call, end_of(call), GT_WAIT_STALLED);
    }
}

static void take_call(struct join *join, const struct api_call *call) {
    struct thread_state *thread = &join->threads[call->thread];
    if (call->role == GT_ROLE_POLL) {
        add_poll(&thread->spin, call);
        return;
    }
    end_spin(join, thread);
    bool is_long = call->duration_ns >= GT_DRIVER_RANGE_LEAST_NS;
    if (gt_is_driver_range(call->range_kind) && is_long)
        gt_process_add_range(join->process,
                             (struct gt_range){call->start_ns, call->duration_ns, call->thread,
                                               call->name, call->range_kind, 0});
    uint32_t first = find_work(join, call->correlation);
    if (first != GT_NONE && is_owned(join, first))
        return; // the same call under a second name
    struct issued_work summary = first == GT_NONE ? (struct issued_work){0} : sum_up(join, first);
    const struct issued_work *issued = first == GT_NONE ? NULL : &summary;
    switch (call->role) {
    case GT_ROLE_LAUNCH:
    case GT_ROLE_GRAPH_LAUNCH:
        add_launch(join, call, issued);
        return;
    case GT_ROLE_SYNC:
        add_wait(join, call, end_of(call), GT_WAIT_SYNC | GT_WAIT_STALLED);
        break;
    case GT_ROLE_EVENT_WAIT:
    case GT_ROLE_BLOCKING_COPY:
        if (!issued || !issued->stays_on_device)
            add_wait(join, call, end_of(call), stall_flag(join, call));
        break;
    case GT_ROLE_TRANSFER:
        if (issued)
            add_transfer_wait(join, call, issued);
        break;
    case GT_ROLE_FREE:
        if (is_long) // cudaFree(0), with which libraries start CUDA, frees nothing
            add_wait(join, call, end_of(call), stall_flag(join, call));
        break;
    case GT_ROLE_BEGIN_CAPTURE:
        join->open_captures++;
        break;
    case GT_ROLE_END_CAPTURE:
        join->open_captures -= join->open_captures > 0;
        break;
    default:
        break;
    }
    if (issued && issued->has_kernel && call->role == GT_ROLE_OTHER)
        add_launch(join, call, issued);
    else if (issued)
        add_call(join, call, GT_CALL_TRANSFER, issued);
}

struct logged_calls { // what bounds the launches that a trace lacks
    size_t count;     // of those that the model keeps, which come first in its table
    uint32_t first_correlation;
    int64_t first_ns;
};

// Correlation ids rise with time, so they bound when an unseen launch was made. The usual case is
// work that was queued before profiling began, which must not fall into the first step.
static int64_t latest_issue_ns(const struct gt_call *calls, struct logged_calls logged,
                               uint32_t correlation) {
    if (!correlation || correlation == GT_NONE || logged.first_ns == INT64_MAX)
        return INT64_MAX;
    if (correlation <= logged.first_correlation && logged.first_correlation != GT_NONE)
        return logged.first_ns - 1;
    size_t low = 0;
    for (size_t high = logged.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (calls[middle].first_work < correlation || calls[middle].first_work == GT_NONE)
            low = middle + 1;
        else
            high = middle;
    }
    return low == logged.count ? INT64_MAX : calls[low].start_ns - 1;
}

static void assign_calls(struct join *join, struct logged_calls logged) {
    static const struct gt_call_site unseen = {.kind = GT_CALL_UNSEEN, .thread = GT_NONE};
    struct gt_process *process = join->process;
    GT_EACH (mark, &process->marks)
        logged.first_ns = GT_MIN(logged.first_ns, mark->start_ns);
    int64_t previous_ns = GT_UNKNOWN; // where work with neither a launch nor a time goes
    GT_EACH (work, &process->works)
        previous_ns = previous_ns == GT_UNKNOWN ? work->start_ns : previous_ns;
    previous_ns = previous_ns == GT_UNKNOWN ? 0 : previous_ns;
    for (size_t i = 0; i < process->works.count; i++) {
        struct gt_work *work = &process->works.items[i];
        uint32_t correlation = work->call;
        previous_ns = gt_work_is_timed(work) ? work->start_ns : previous_ns;
        work->call = join->owners[i];
        if (work->call != GT_NONE)
            continue;
        join->result.unlaunched_kernels += gt_site_of_work(process, work)->kind == GT_WORK_KERNEL;
        int64_t issue_ns = latest_issue_ns(process->calls.items, logged, correlation);
        work->call = gt_process_add_call(process, &unseen, GT_MIN(previous_ns, issue_ns), 0, 0);
    }
}

// Each logged call becomes at most one of the model's, so the table is rewritten from its start.
static struct logged_calls take_calls(struct join *join) {
    struct gt_process *process = join->process;
    size_t count = process->calls.count;
    struct logged_calls logged = {.first_correlation =
                                      count ? process->calls.items->first_work : GT_NONE,
                                  .first_ns = count ? process->start_ns : INT64_MAX};
    process->calls.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct api_call call = expanded(join, &process->calls.items[i]);
        take_call(join, &call);
    }
    for (size_t i = 0; i < process->threads.count; i++)
        end_spin(join, &join->threads[i]);
    logged.count = process->calls.count;
    return logged;
}

struct gt_join_result gt_join_calls(const struct gt_trace *trace, struct gt_process *process,
                                    const struct gt_api_site *sites) {
    struct join join = {
        .trace = trace, .process = process, .sites = sites, .work_end_ns = GT_UNKNOWN};
    join.threads = gt_alloc(process->threads.count, sizeof *join.threads);
    for (size_t i = 0; i < process->threads.count; i++)
        join.threads[i].work_end_ns = GT_UNKNOWN;
    order_by_start(&join);
    join.order = order_by_correlation(process);
    join.owners = gt_alloc(process->works.count, sizeof *join.owners);
    clear_owners(&join);
    drop_inner_calls(&join);
    join.result.launches_block = launches_block(&join);
    assign_calls(&join, take_calls(&join));
    free(join.threads);
    free(join.order);
    free(join.owners);
    return join.result;
}
