#include "tool/analyse/offers.h"

#include "shared/metal/names.h"
#include "tool/analyse/fusion.h"
#include "tool/base/text.h"
#include "tool/model/names.h"

#include <math.h>
#include <string.h>

// A sampler and its stopping rules take no more waits than this; any more depend on the data.
enum { MOST_CLOSING_WAITS = 7 };

// Fewer dispatches take less time to encode than a commit does.
enum { LEAST_WORTH_TWO_COMMITS = 32 };

// Idle time below this share of a step is not worth playing the step again for.
static const double LEAST_IDLE = 0.002;

// A line stands for its function or activity where it has this share of that time.
static const double MOST_OF_IT = 0.6;

static void offer(struct gt_adviser *adviser, struct gt_offer new) {
    uint32_t place = gt_intern(&adviser->titles, new.title, strlen(new.title));
    if (place == adviser->offers.count) {
        GT_PUSH(&adviser->offers, new);
        return;
    }
    struct gt_offer *sum = &adviser->offers.items[place];
    sum->kernel = new.kernel;
    sum->is_one_commit &= new.is_one_commit;
    sum->stack = sum->stack ? sum->stack : new.stack;
    // A share of the roof in one kind of step does not speak for another, nor one kernel's for its
    // namesake.
    sum->tally = sum->tally == new.tally ? sum->tally : NULL;
    sum->roofline = sum->tally ? &sum->tally->roofline : NULL;
    sum->saving_ns += new.saving_ns;
    sum->count += new.count;
    sum->time_ns =
        new.time_ns + (new.form == GT_OFFER_HOST ? 0 : sum->time_ns); // that one is a sum already
    free(new.title);
}

static double per_step(const struct gt_adviser *adviser, uint64_t count) {
    return (double)count / (double)adviser->selection->count;
}

// What playing the steps again gives for a change; or else the idle time that is blamed on it.
static double saving_of(const struct gt_adviser *adviser, struct gt_what_if change,
                        double idle_ns) {
    if (idle_ns < LEAST_IDLE * (double)adviser->split->wall_ns * adviser->idle_scale)
        return idle_ns;
    double saving_ns = gt_replay_saving_ns(adviser->replay, &change);
    return isnan(saving_ns) ? idle_ns : saving_ns * adviser->step_count;
}

static void append_place(char **title, const struct gt_adviser *adviser, const char *lead,
                         gt_stack stack) {
    char *place = gt_wait_place_text(adviser->report->trace, 0, stack);
    gt_append(title, "%s%s", *place ? lead : "", place);
    free(place);
}

static bool is_one_commit(const struct gt_adviser *adviser) {
    const struct gt_process *process = adviser->analysis->result->process;
    const struct gt_selection *selection = adviser->selection;
    return gt_process_traits(process)->encodes_each_commit &&
           selection->summary->median[GT_COMMITS] == 1 &&
           selection->summary->median[GT_DISPATCHES] >= LEAST_WORTH_TWO_COMMITS &&
           !(process->calls.items[selection->median_step->first_call].flags & GT_CALL_GRAPH);
}

// The longest of a group's waits names it.
static void offer_waits(struct gt_adviser *adviser) {
    const struct gt_trace *trace = adviser->report->trace;
    struct gt_map places = {0};
    GT_VEC(struct gt_offer) groups = {0};
    GT_RESERVE(&groups, 1);
    GT_EACH (wait, &adviser->report->waits) {
        uint64_t key = GT_WAIT_KEY(trace, wait),
                 count = gt_map_get(&adviser->selection->wait_counts, key);
        double refill_ns =
            (double)gt_map_get(&adviser->split->refill_ns, key) * adviser->idle_scale;
        if (!count && refill_ns <= 0)
            continue;
        uint64_t *place =
            gt_map_at(&places, gt_wait_group(trace, wait->name, wait->caller, wait->stack));
        if (!*place) {
            char *where = gt_wait_place_text(trace, wait->caller, wait->stack);
            GT_PUSH(&groups, (struct gt_offer){
                                 GT_OFFER_WAIT,
                                 gt_format("Avoid or overlap %s%s%s",
                                           wait->name ? gt_text_of(trace, wait->name) : "the wait",
                                           where, wait->is_inferred ? " (an inferred wait)" : ""),
                                 .stack = wait->stack, .is_one_commit = is_one_commit(adviser)});
            *place = groups.count;
            free(where);
        }
        groups.items[*place - 1].count += per_step(adviser, count) * adviser->step_count;
        groups.items[*place - 1].time_ns += refill_ns;
    }
    for (size_t i = 0; i < places.capacity; i++) {
        struct gt_offer *group =
            places.slots[i].used ? &groups.items[places.slots[i].value - 1] : NULL;
        if (group)
            group->saving_ns = saving_of(adviser, (struct gt_what_if){.waits = places.slots[i].key},
                                         group->time_ns);
    }
    GT_EACH (group, &groups)
        offer(adviser, *group);
    GT_VEC_FREE(&groups);
    gt_map_free(&places);
}

// The stack of the wait that comes most often.
static gt_stack commonest_wait(const struct gt_adviser *adviser) {
    uint64_t key = gt_map_largest(&adviser->selection->wait_counts).key;
    GT_EACH (wait, &adviser->report->waits)
        if (GT_WAIT_KEY(adviser->report->trace, wait) == key)
            return wait->stack;
    return 0;
}

// The stack that calls the model in the middle of a step.
static gt_stack model_call(const struct gt_trace *trace, const struct gt_process *process,
                           const struct gt_step *step) {
    const struct gt_call *middle = &process->calls.items[(step->first_call + step->end_call) / 2];
    gt_stack stack = gt_site_of_call(process, middle)->stack, outside = 0;
    while (gt_facts_of(trace, stack)->module)
        outside = stack = gt_frame_of(trace, gt_facts_of(trace, stack)->module)->parent;
    return outside;
}

struct launches {            // of one step
    int64_t count, unbroken; // outside graphs; the most with no wait between them
    size_t work_count, replayed_count;
};

static struct launches count_launches(const struct gt_process *process,
                                      const struct gt_step *step) {
    struct launches launches = {0};
    int64_t unbroken = 0;
    for (uint32_t i = step->first_call, wait = step->first_wait; i < step->end_call; i++) {
        const struct gt_call *call = &process->calls.items[i];
        size_t size = gt_first_work(process, i + 1) - call->first_work;
        for (; wait < step->end_wait && process->waits.items[wait].start_ns < call->start_ns;
             wait++)
            unbroken = 0;
        bool is_launch = gt_site_of_call(process, call)->kind == GT_CALL_COMMIT &&
                         !(call->flags & GT_CALL_GRAPH && gt_process_traits(process)->graph_name);
        launches.count += is_launch;
        unbroken += is_launch;
        launches.unbroken = GT_MAX(launches.unbroken, unbroken);
        launches.work_count += size;
        launches.replayed_count += call->flags & GT_CALL_GRAPH ? size : 0;
    }
    return launches;
}

// A graph is no use where there is one already, and cannot hold a wait for a value.
static void offer_batching(struct gt_adviser *adviser) {
    const struct gt_process_report *result = adviser->analysis->result;
    const struct gt_process *process = result->process;
    const struct gt_kind *kind = &result->steps.kinds.items[adviser->selection->median_step->kind];
    const char *graph = gt_process_traits(process)->graph_name;
    struct launches launches = count_launches(process, adviser->selection->median_step);
    int64_t wait_count = adviser->selection->summary->median[GT_WAIT_POINTS];
    double idle_ns = (double)adviser->split->short_idle_ns * adviser->idle_scale;
    struct gt_what_if change = {.launches = true};
    if (launches.count < 4 || launches.count / 2 < wait_count)
        return;
    struct gt_offer new = {GT_OFFER_BATCH, .count = (double)launches.count * adviser->step_count};
    if (graph && 2 * launches.replayed_count >= launches.work_count) {
        new.form = GT_OFFER_EAGER;
        new.title = gt_strdup("Trim the eager launches around the model");
    } else if (graph &&
               (4 * launches.unbroken < 3 * launches.count || wait_count > MOST_CLOSING_WAITS)) {
        new.form = GT_OFFER_SYNCS;
        new.title = gt_strdup("Remove the waits in the middle of the step, and then replay it");
        new.count = (double)wait_count * adviser->step_count;
        new.stack = commonest_wait(adviser);
        change.inner_waits = true;
    } else if (graph && kind->phase == GT_PHASE_PREFILL) { // no graph fits every prompt
        new.form = GT_OFFER_FEWER;
        new.title = gt_strdup("Launch fewer kernels");
    } else {
        new.title = graph ? gt_format("Replay the launches as a %s", graph)
                          : gt_strdup("Submit the work in fewer, larger batches");
        new.stack = model_call(adviser->report->trace, process, adviser->selection->median_step);
    }
    new.saving_ns = new.time_ns = saving_of(adviser, change, idle_ns);
    if (adviser->split == &adviser->selection->whole_split && result->kinds.count > 1)
        gt_append(&new.title, ", in %s", gt_brief(kind->label).text);
    offer(adviser, new);
}

static void offer_host_code(struct gt_adviser *adviser) {
    const struct gt_map *pauses = &adviser->split->long_idle_ns;
    double sum_ns = 0;
    for (size_t i = 0; i < pauses->capacity; i++) {
        double idle_ns = (double)pauses->slots[i].value * adviser->idle_scale;
        sum_ns += idle_ns;
        if (pauses->slots[i].used)
            *gt_map_at(&adviser->pauses_ns, pauses->slots[i].key) += (uint64_t)gt_whole_ns(idle_ns);
    }
    if (!gt_process_traits(adviser->analysis->result->process)->graph_name) // encoding counts too
        sum_ns = fmax(sum_ns, (double)adviser->split->parts_ns[GT_PART_HOST] * adviser->idle_scale);
    struct gt_map_slot longest = gt_map_largest(&adviser->pauses_ns);
    offer(adviser,
          (struct gt_offer){
              GT_OFFER_HOST, gt_strdup("Shorten the host's own work, or overlap it with the GPU's"),
              longest.key ? gt_short_name_of(adviser->report, (gt_str)longest.key) : NULL,
              .saving_ns = saving_of(adviser, (struct gt_what_if){.other_code = true}, sum_ns),
              .time_ns = (double)longest.value});
}

// The stack with most idle time among those whose key has most; and that key's time.
static struct gt_map_slot find_longest(const struct gt_adviser *adviser,
                                       uint64_t (*key_of)(const struct gt_trace *, gt_stack),
                                       uint64_t function) {
    const struct gt_trace *trace = adviser->report->trace;
    const struct gt_map *code_ns = &adviser->split->code_ns;
    struct gt_map sums_ns = {0}, stacks = {0};
    for (const struct gt_map_slot *slot = code_ns->slots;
         code_ns->count && slot < code_ns->slots + code_ns->capacity; slot++) {
        if (!slot->used || (function && gt_function_key(trace, (gt_stack)slot->key) != function))
            continue;
        uint64_t key = key_of(trace, (gt_stack)slot->key), *best = gt_map_at(&stacks, key);
        *best = gt_map_get(code_ns, *best) > slot->value ? *best : slot->key;
        *gt_map_at(&sums_ns, key) += slot->value;
    }
    struct gt_map_slot longest = gt_map_largest(&sums_ns);
    longest.key = gt_map_get(&stacks, longest.key);
    gt_map_free(&sums_ns);
    gt_map_free(&stacks);
    return longest;
}

// The part of a stack up to the frame at which its activity begins.
static gt_stack entry_of(const struct gt_trace *trace, gt_stack stack) {
    enum gt_activity activity = gt_facts_of(trace, stack)->activity;
    while (activity && gt_facts_of(trace, gt_frame_of(trace, stack)->parent)->activity == activity)
        stack = gt_frame_of(trace, stack)->parent;
    return stack;
}

static uint64_t entry_line_key(const struct gt_trace *trace, gt_stack stack) {
    return gt_line_key(trace, entry_of(trace, stack));
}

// The activity, line or function in which the GPU idles longest.
static void offer_named_code(struct gt_adviser *adviser) {
    static const char *const titles[GT_ACTIVITY_COUNT] = {
        "Shorten the host code", "Avoid garbage collection in the loop",
        "Overlap data loading with the GPU's work", "Finish compiling before the loop"};
    const struct gt_trace *trace = adviser->report->trace;
    struct gt_map_slot whole = find_longest(adviser, gt_function_key, 0);
    if (!whole.used)
        return;
    uint64_t function = gt_function_key(trace, (gt_stack)whole.key);
    struct gt_map_slot line = find_longest(adviser, entry_line_key, function);
    gt_stack stack = entry_of(trace, (gt_stack)line.key);
    enum gt_activity activity = gt_facts_of(trace, stack)->activity;
    bool is_one_line = (double)line.value >= MOST_OF_IT * (double)whole.value;
    bool takes_whole = activity || !is_one_line;
    double idle_ns = (double)(takes_whole ? whole : line).value * adviser->idle_scale;
    struct gt_what_if change = {.code = takes_whole ? function : gt_cause_key(trace, stack)};
    struct gt_offer new = {GT_OFFER_CODE, gt_strdup(titles[activity]),
                           .saving_ns = saving_of(adviser, change, idle_ns), .time_ns = idle_ns,
                           .stack = stack};
    const struct gt_frame *place = gt_place_of(trace, stack);
    if (is_one_line)
        append_place(&new.title, adviser, activity ? "," : "", stack);
    else if (!activity)
        gt_append(&new.title, " in %s", gt_frame_function(trace, place));
    offer(adviser, new);
}

// Names the two calls that cost most, as cuMemFree and cuMemAlloc.
static void offer_driver_work(struct gt_adviser *adviser, enum gt_range_kind kind) {
    const struct gt_map *calls = &adviser->split->driver_ns;
    struct gt_map_slot first = {0}, second = {0};
    double sum_ns = 0;
    for (size_t i = 0; i < calls->capacity; i++) {
        struct gt_map_slot slot = calls->slots[i];
        if (!slot.used || slot.key >> 32 != kind)
            continue;
        sum_ns += (double)slot.value * adviser->idle_scale;
        second = slot.value > first.value ? first : slot.value > second.value ? slot : second;
        first = slot.value > first.value ? slot : first;
    }
    if (!first.used)
        return;
    const struct gt_trace *trace = adviser->report->trace;
    // In a fixed order, so that kinds of step which share the calls share the title.
    gt_str one = (gt_str)(second.used ? GT_MIN(first.key, second.key) : first.key);
    gt_str other = second.used ? (gt_str)GT_MAX(first.key, second.key) : 0;
    char *title = gt_format("%s, to avoid %s%s%s",
                            kind == GT_RANGE_ALLOCATION ? "Keep and reuse memory"
                                                        : "Load code once, at start-up",
                            gt_brief(gt_text_of(trace, one)).text, other ? " and " : "",
                            gt_brief(gt_text_of(trace, other)).text);
    gt_stack stack = gt_replay_driver_stack(adviser->replay, kind);
    append_place(&title, adviser, ",", stack);
    offer(adviser, (struct gt_offer){
                       kind == GT_RANGE_ALLOCATION ? GT_OFFER_ALLOCATION : GT_OFFER_LOADING, title,
                       .saving_ns = saving_of(adviser, (struct gt_what_if){.driver = kind}, sum_ns),
                       .time_ns = sum_ns, .stack = stack});
}

static void offer_fusion(struct gt_adviser *adviser) {
    struct gt_fusion fusion =
        gt_find_fusion(adviser->report->trace, adviser->analysis, adviser->selection->median_step);
    if (fusion.names)
        offer(adviser,
              (struct gt_offer){GT_OFFER_FUSE,
                                gt_format("Fuse a run of %s kernels: %s",
                                          gt_show_count((int64_t)fusion.length).text, fusion.names),
                                .saving_ns = (double)fusion.saving_ns * adviser->step_count,
                                .count = (double)fusion.count * adviser->step_count,
                                .time_ns = (double)fusion.kernel_ns / (double)fusion.length *
                                           adviser->step_count,
                                .stack = fusion.stack});
    free(fusion.names);
}

// Whether a batch in the median step has passes or kernels with times of their own.
static bool are_batches_parted(const struct gt_adviser *adviser) {
    const struct gt_process *process = adviser->analysis->result->process;
    const struct gt_step *step = adviser->selection->median_step;
    for (uint32_t call = step->first_call; call < step->end_call; call++) {
        size_t timed_count = 0;
        for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++)
            timed_count += gt_work_is_timed(&process->works.items[i]);
        if (timed_count > 1 && gt_has_timed_batch(process, call))
            return true;
    }
    return false;
}

// Instruments numbers such an encoder within its command buffer.
static bool is_unlabelled(const struct gt_tally *tally) {
    static const char *const names[] = {GT_UNLABELLED_PASS, GT_UNLABELLED_BATCH,
                                        "Compute Command "};
    for (size_t i = 0; tally->kind >= GT_WORK_BATCH && i < GT_COUNT_OF(names); i++)
        if (strncmp(tally->name, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

static void offer_hot_work(struct gt_adviser *adviser, const struct gt_step_tallies *rows) {
    const struct gt_verdict *verdict = adviser->selection->verdict;
    // Faster GPU work shortens a step only by the time for which the host is held up by the GPU.
    double most_ns = INFINITY;
    if (verdict->bound == GT_BOUND_HOST &&
        adviser->analysis->result->counters[GT_WAITS] != GT_UNKNOWN)
        most_ns = (double)verdict->wall_ns * (double)adviser->split->stalled_ns /
                  (double)adviser->split->wall_ns;
    bool skips_batches = are_batches_parted(adviser); // they hold their parts' time again
    GT_EACH (row, rows) {
        const struct gt_tally *tally = row->tally;
        if (row->step_ns <= 0 || (skips_batches && tally->kind == GT_WORK_BATCH))
            continue;
        bool is_copy = tally->kind == GT_WORK_COPY || tally->kind == GT_WORK_FILL;
        const char *verb = is_copy                         ? "Avoid or shrink"
                           : gt_is_collective(tally->name) ? "Overlap or shrink"
                                                           : "Speed up";
        const struct gt_origin *origin = gt_origin_of(adviser->report->profile, tally);
        double step_ns = (double)row->step_ns * adviser->work_scale;
        double floor_ns = fmax(row->floor_ns, 0) * adviser->work_scale;
        double headroom_ns = fmax(step_ns - floor_ns, 0);
        struct gt_offer new = {GT_OFFER_SPLIT,
                               .saving_ns = fmin(headroom_ns, most_ns) * adviser->step_count,
                               row->count_per_step * adviser->step_count,
                               step_ns * adviser->step_count, origin ? origin->stack : 0};
        if (is_unlabelled(tally)) {
            new.title = gt_strdup("Find the slow kernels, and speed those up");
        } else {
            new.form = is_copy ? GT_OFFER_COPY : GT_OFFER_WORK;
            new.title = gt_format("%s %s", verb, gt_brief(tally->short_name).text);
            new.kernel = tally->short_name;
            new.roofline = &row->roofline;
            new.tally = tally;
        }
        offer(adviser, new);
    }
}

void gt_offer_all(struct gt_adviser *adviser) {
    adviser->replay = gt_replay_new(adviser->report->trace, adviser->analysis, adviser->selection,
                                    adviser->split == &adviser->selection->whole_split);
    offer_waits(adviser);
    offer_batching(adviser);
    offer_host_code(adviser);
    offer_named_code(adviser);
    offer_driver_work(adviser, GT_RANGE_ALLOCATION);
    offer_driver_work(adviser, GT_RANGE_LOADING);
    offer_fusion(adviser);
    offer_hot_work(adviser, adviser->selection->kernels);
    offer_hot_work(adviser, adviser->selection->other_work);
    gt_replay_free(adviser->replay);
}
