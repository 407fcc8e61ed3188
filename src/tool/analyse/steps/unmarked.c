// Steps where the program has no marks of gputally's: chooses between a framework's marks and the
// loop in the work, and gives each step its calls and waits.
#include "tool/analyse/steps/stages.h"
#include "tool/base/map.h"

#include <inttypes.h>

static bool dispatches(const struct gt_process *process, uint32_t call) {
    for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++)
        if (gt_site_of_work(process, &process->works.items[i])->kind != GT_WORK_COPY &&
            gt_site_of_work(process, &process->works.items[i])->kind != GT_WORK_FILL)
            return true;
    return false;
}

// Threads with loops of their own interleave by chance, so that only each one's work repeats. If
// they do, returns the one with the most launches; otherwise GT_NONE.
static uint32_t leading_thread(const struct gt_process *process, struct gt_call_range calls) {
    size_t count = process->threads.count;
    struct share {
        size_t calls, waits, rounds,
            interrupted; // the last are rounds that another such thread broke into
        bool is_open, is_interrupted;
    } *shares = gt_alloc(count + 1, sizeof *shares);
    size_t wait = gt_wait_from(process, process->calls.items[calls.first].start_ns), latest = count;
    for (uint32_t call = calls.first; count > 1 && call < calls.end; call++) {
        const struct gt_call *made = &process->calls.items[call];
        for (; wait < process->waits.count && process->waits.items[wait].start_ns < made->start_ns;
             wait++) {
            struct share *own = &shares[GT_MIN(process->waits.items[wait].thread, count)];
            own->waits++;
            own->rounds += own->is_open;
            own->interrupted += own->is_open && own->is_interrupted;
            own->is_open = own->is_interrupted = false;
        }
        size_t thread = GT_MIN(gt_site_of_call(process, made)->thread, count);
        shares[latest].is_interrupted |=
            shares[latest].is_open && thread != latest && shares[thread].waits > 1;
        if (!dispatches(process, call)) // IREE uploads on one thread and launches on another
            continue;
        shares[thread].calls++;
        shares[thread].is_open = true;
        latest = thread;
    }
    uint32_t leader = GT_NONE;
    for (uint32_t i = 0; i < count; i++)
        if (shares[i].rounds > 1 && (leader == GT_NONE || shares[i].calls > shares[leader].calls))
            leader = i;
    if (leader != GT_NONE && 4 * shares[leader].interrupted <= shares[leader].rounds)
        leader = GT_NONE;
    free(shares);
    return leader;
}

struct boundary {
    uint32_t call, wait;
};

// A step ends with the last wait before the next dispatch. No step begins inside a call.
static struct boundary boundary_at(const struct gt_sequence *sequence, uint32_t at) {
    const struct gt_process *process = sequence->process;
    struct gt_call_range calls = sequence->calls;
    at += at < sequence->items.count && gt_is_wait(sequence, at);
    uint32_t first = calls.first; // after the last call that dispatches before `at`
    if (at)
        first = gt_call_of_item(sequence, at - 1 - gt_is_wait(sequence, at - 1)) + 1;
    at = gt_span_of_calls(sequence, first, first).first;
    at += at < sequence->items.count && gt_is_wait(sequence, at);
    uint32_t next = at < sequence->items.count ? gt_call_of_item(sequence, at) : calls.end;
    if (next == process->calls.count)
        return (struct boundary){next, (uint32_t)process->waits.count};
    uint32_t wait = gt_wait_from(process, process->calls.items[next].start_ns);
    uint32_t call = wait ? gt_call_from(process, process->waits.items[wait - 1].start_ns + 1) : 0;
    return (struct boundary){call >= first ? GT_MIN(call, next) : at ? next : first, wait};
}

static void add_step(struct gt_steps *steps, const struct gt_sequence *sequence,
                     struct gt_span span, const struct gt_mark *mark) {
    struct boundary first = boundary_at(sequence, span.first),
                    end = boundary_at(sequence, span.end);
    if (first.call < end.call && (!steps->count || first.call >= GT_LAST(steps)->end_call))
        GT_PUSH(steps, (struct gt_step){.mark_ns = mark ? mark->start_ns : GT_UNKNOWN,
                                        .first_call = first.call,
                                        .end_call = end.call,
                                        .first_wait = first.wait,
                                        .end_wait = end.wait,
                                        .mark = mark ? mark->name : 0});
}

// Where nothing repeats, a round with most of the dispatches is the loop, and the rest is warm-up.
static void take_run_as_step(const struct gt_sequence *sequence, struct gt_steps *steps) {
    struct gt_span whole = {0, (uint32_t)sequence->items.count}, chosen = whole;
    uint64_t size = gt_dispatches_in(sequence, whole);
    for (struct gt_span round = {0}; round.end < whole.end; round.first = round.end) {
        while (++round.end < whole.end && !gt_is_wait(sequence, round.end - 1))
            continue;
        if (4 * (uint64_t)gt_dispatches_in(sequence, round) >= 3 * size)
            chosen = round;
    }
    add_step(steps, sequence, chosen, NULL);
    if (!steps->count)
        GT_PUSH(steps, (struct gt_step){.mark_ns = GT_UNKNOWN,
                                        .first_call = sequence->calls.first,
                                        .end_call = sequence->calls.end,
                                        .end_wait = (uint32_t)sequence->process->waits.count});
    steps->source = GT_STEPS_RUN;
}

// The name of ranges that come `count` times and hold most of the work, or NULL.
static const char *ranges_numbering(const struct gt_sequence *sequence, size_t count) {
    const struct gt_process *process = sequence->process;
    struct gt_map counts = {0}, calls = {0};
    GT_EACH (stored, &process->ranges) {
        struct gt_range range = gt_range_of(process, stored);
        *gt_map_at(&counts, range.name) += range.kind == GT_RANGE_USER;
        *gt_map_at(&calls, range.name) +=
            gt_call_from(process, range.start_ns + range.duration_ns) -
            gt_call_from(process, range.start_ns);
    }
    const char *name = NULL;
    GT_EACH (stored, &process->ranges) {
        struct gt_range range = gt_range_of(process, stored);
        if (!name && gt_map_get(&counts, range.name) == count &&
            2 * gt_map_get(&calls, range.name) > process->calls.count)
            name = gt_text_of(sequence->trace, range.name);
    }
    gt_map_free(&counts);
    gt_map_free(&calls);
    return name;
}

static char *describe_doubt(const struct gt_sequence *sequence, const struct gt_steps *steps,
                            struct gt_doubt doubt) {
    char *reading =
        doubt.wholes ? gt_format("every %" PRIu32
                                 " steps may instead be one, with a wait in each of its layers",
                                 doubt.wholes)
        : steps->source == GT_STEPS_RUN
            ? gt_format("the run repeats some kernels %" PRIu32
                        " times, which may be steps or the layers of one",
                        doubt.parts)
            : gt_format("each step holds %" PRIu32 " passes, which may instead be the steps",
                        doubt.parts);
    const char *name = ranges_numbering(sequence, doubt.wholes ? steps->count / doubt.wholes
                                                               : steps->count * doubt.parts);
    char *text = name ? gt_format("%s; --step-marker '%s' takes that reading", reading, name)
                      : gt_format("%s; a range around each step, named by --step-marker, or "
                                  "gputally_step() settles it",
                                  reading);
    free(reading);
    return text;
}

// Some frameworks mark whatever they are given to run, which may be a layer or a whole generation.
static bool are_steps(const struct gt_passes *passes, const struct gt_spans *found,
                      const struct gt_loop *loop, struct gt_doubt doubt) {
    if (loop->is_model && found->count >= 4 * passes->spans.count)
        return false;
    if (found->count < 2 || passes->spans.count < 3 * found->count)
        return true;
    // The parts of a pass are unlike in size, as a head and a layer are; whole passes are not.
    struct gt_span step = found->items[found->count / 2];
    uint32_t least = UINT32_MAX, most = 0, count = 0;
    GT_EACH (pass, &passes->spans) {
        if (pass->first >= step.first && pass->first < step.end) {
            count++;
            least = GT_MIN(least, gt_span_length(*pass));
            most = GT_MAX(most, gt_span_length(*pass));
        }
    }
    bool is_other_reading = doubt.parts && count >= doubt.parts && 2 * count < 3 * doubt.parts;
    return most / 2 < least || is_other_reading;
}

void gt_cut_unmarked(struct gt_finder *finder) {
    struct gt_sequence *sequence = &finder->sequence, own;
    struct gt_steps *steps = finder->steps;
    struct gt_passes passes;
    struct gt_spans found = {0};
    struct gt_loop loop = {0};
    struct gt_doubt doubt = {0};
    if (gt_follows_marks(sequence->process)) { // all this is the rest of the last marked step
        take_run_as_step(sequence, steps);
        return;
    }
    gt_find_passes(sequence, &passes);
    uint32_t thread = passes.marker ? GT_NONE : leading_thread(sequence->process, sequence->calls);
    if (thread != GT_NONE)
        gt_sequence_init(sequence = &own, finder->sequence.trace, finder->sequence.process,
                         finder->sequence.calls, thread);
    if (!passes.marker || passes.may_be_partial)
        gt_cut_steps(sequence, &found, &loop, &doubt);
    if (passes.marker && are_steps(&passes, &found, &loop, doubt)) {
        steps->marker = passes.marker;
        for (size_t i = 0; i < passes.spans.count; i++)
            add_step(steps, sequence, passes.spans.items[i], &passes.marks.items[i]);
    } else {
        GT_EACH (span, &found)
            if (span->first || !sequence->calls.first) // or it may have begun before the window
                add_step(steps, sequence, *span, NULL);
    }
    steps->source = GT_STEPS_WORK;
    if (!steps->count)
        take_run_as_step(&finder->sequence, steps);
    if (!steps->marker && (doubt.parts || doubt.wholes))
        steps->doubt = describe_doubt(sequence, steps, doubt);
    if (thread != GT_NONE)
        gt_sequence_free(&own);
    GT_VEC_FREE(&found);
    GT_VEC_FREE(&passes.spans);
    GT_VEC_FREE(&passes.marks);
}
