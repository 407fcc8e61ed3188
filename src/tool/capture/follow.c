#include "tool/capture/follow.h"

#include "shared/base/clock.h"

#include <unistd.h>

// With no dispatch for this long, the program's last step is taken to be over.
#define IDLE_NS UINT64_C(500000000)
#define SETTLED_NS UINT64_C(1000000000)
#define SLOW_READ_PERIOD_NS UINT64_C(100000000)

enum {
    NEIGHBOUR_COUNT = 10, // on either side of a slow step
    RECENT_STEP_COUNT = 128,
    SETTLED_WAIT_COUNT = 512,
    REST_FACTOR = 3, // after a reading, so as to leave the processor to the program
};

static struct gt_control *control_of(const struct gt_follower *follower) {
    return gt_control_of(follower->program->header);
}

// As of the latest look at the counters, since the reading after it may take long.
static bool is_idle(const struct gt_follower *follower) {
    return follower->looked_ns - follower->active_ns > IDLE_NS;
}

static const char *live_source(struct gt_follower *follower) {
    return follower->program->recording ? gt_hold_path(&follower->hold, follower->window.since_ns)
                                        : follower->part_path;
}

// A program with a recording copies the capture out of it at the stop, which a killed or stuck one
// never reaches.
static bool is_handed_over(const struct gt_follower *follower) {
    enum gt_request_kind kind = follower->request->kind;
    return kind != GT_REQUEST_SLOW && kind != GT_REQUEST_LAST &&
           (!follower->program->recording || !control_of(follower)->start_ns ||
            access(follower->part_path, F_OK) == 0);
}

const char *gt_follower_source(struct gt_follower *follower) {
    return is_handed_over(follower) ? follower->part_path : live_source(follower);
}

// `round_count` is from before the part was read, since the program runs on meanwhile.
static bool has_enough_steps(const struct gt_follower *follower, const struct gt_capture_part *part,
                             uint64_t round_count) {
    const struct gt_step *last = gt_capture_part_step(part, follower->request->step_count);
    if (!last || part->steps.source == GT_STEPS_MARKS) // the program counts those itself
        return false;
    if (is_idle(follower))
        return true;
    // In a program that has just begun, the first layers look like a loop of their own.
    const struct gt_control *control = control_of(follower);
    bool knows_period = follower->program->header->counters[GT_WAIT_POINTS] >= SETTLED_WAIT_COUNT ||
                        gt_now_ns() - control->start_ns > SETTLED_NS;
    if (!round_count) // it has not waited yet, and perhaps never does
        return gt_now_ns() - control->start_ns > SETTLED_NS &&
               part->steps.numbered_count > follower->request->step_count + GT_LOOP_MIN_COUNT;
    return knows_period && last != GT_LAST(&part->steps) &&
           round_count >= GT_LOOP_MIN_COUNT * control->round_period;
}

static const struct gt_step *slow_step_of(const struct gt_follower *follower,
                                          const struct gt_capture_part *part) {
    GT_EACH (step, &part->steps)
        if ((uint64_t)step->end_ns > follower->slow_start_ns)
            return step;
    return NULL;
}

// Keeps the window to the latest steps until a slow one has come.
static bool has_slow_step(struct gt_follower *follower, const struct gt_capture_part *part) {
    const struct gt_steps *steps = &part->steps;
    if (!follower->slow_start_ns) {
        struct gt_capture_outlier slow =
            gt_capture_part_find_slow(part, follower->request->factor, is_idle(follower));
        if (slow.step) {
            follower->slow_start_ns = (uint64_t)slow.step->start_ns;
            follower->slow_ns = slow.wall_ns;
            follower->usual_ns = slow.usual_ns;
        } else if (steps->count > RECENT_STEP_COUNT) {
            follower->window.since_ns =
                gt_capture_part_since_ns(part, &steps->items[steps->count - RECENT_STEP_COUNT]);
        }
    }
    const struct gt_step *step = follower->slow_start_ns ? slow_step_of(follower, part) : NULL;
    return step && (is_idle(follower) || GT_LAST(steps) - step > NEIGHBOUR_COUNT);
}

static bool is_worth_reading(const struct gt_follower *follower) {
    const struct gt_request *request = follower->request;
    const struct gt_control *control = control_of(follower);
    bool has_news = follower->dispatches != follower->read_dispatches ||
                    is_idle(follower) != follower->was_read_idle;
    return has_news && control->start_ns && gt_now_ns() >= follower->next_read_ns &&
           request->kind != GT_REQUEST_SECONDS;
}

void gt_follower_look(struct gt_follower *follower) {
    const struct gt_recording_header *header = follower->program->header;
    uint64_t start_ns = gt_now_ns(), dispatches = header->counters[GT_DISPATCHES];
    if (dispatches != follower->dispatches || !follower->active_ns)
        follower->active_ns = start_ns;
    follower->looked_ns = start_ns;
    follower->dispatches = dispatches;
    follower->has_enough |= header->losses[GT_LOSS_RECORDS] != follower->lost_before;
    // A library that gives no start is an older one, of which only the rounds can be counted.
    follower->has_enough |= follower->request->kind == GT_REQUEST_STEPS &&
                            control_of(follower)->steps_done >= follower->request->step_count &&
                            !control_of(follower)->start_ns;
    if (follower->has_enough || !is_worth_reading(follower))
        return;
    follower->read_dispatches = dispatches;
    follower->was_read_idle = is_idle(follower);
    follower->window.since_ns = GT_MAX(follower->window.since_ns, control_of(follower)->start_ns);
    uint64_t round_count = control_of(follower)->steps_done;
    struct gt_capture_part part;
    gt_capture_part_read(live_source(follower), follower->window, NULL, &part);
    bool awaits_slow = follower->request->kind == GT_REQUEST_SLOW;
    if (part.process)
        follower->has_enough = awaits_slow ? has_slow_step(follower, &part)
                                           : has_enough_steps(follower, &part, round_count);
    gt_capture_part_free(&part);
    uint64_t end_ns = gt_now_ns();
    follower->next_read_ns =
        end_ns + GT_MAX(REST_FACTOR * (end_ns - start_ns), awaits_slow ? SLOW_READ_PERIOD_NS : 0);
}

struct step_range {
    const struct gt_step *first, *last; // NULL for the part's own beginning, or end
};

static struct step_range choose(const struct gt_follower *follower,
                                const struct gt_capture_part *part) {
    const struct gt_steps *steps = &part->steps;
    const struct gt_request *request = follower->request;
    struct step_range range = {0};
    if (request->kind == GT_REQUEST_LAST || steps->count < 2)
        return range;
    const struct gt_step *last = GT_LAST(steps);
    const struct gt_step *slow = follower->slow_start_ns ? slow_step_of(follower, part) : NULL;
    if (slow) {
        range.first = slow - GT_MIN(slow - steps->items, NEIGHBOUR_COUNT);
        range.last = last - slow > NEIGHBOUR_COUNT ? slow + NEIGHBOUR_COUNT : NULL;
    } else if (request->kind == GT_REQUEST_STEPS) {
        range.last = gt_capture_part_step(part, request->step_count);
    }
    // A capture that is stopped by the clock ends with a round, which may be in mid-step.
    if (!range.last && steps->rounds_per_step > 1 &&
        last->end_wait - last->first_wait < last[-1].end_wait - last[-1].first_wait)
        range.last = last - 1;
    if (range.last == last && last->end_call == part->process->calls.count)
        range.last = NULL;
    return range;
}

static void mark_steps(struct gt_window *window, const struct gt_capture_part *part,
                       struct step_range range) {
    const struct gt_step *first = range.first ? range.first : part->steps.items;
    // The capture may have begun in mid-step.
    while (first < range.last && !first->number &&
           part->steps.kinds.items[first->kind].phase != GT_PHASE_PREFILL)
        first++;
    uint64_t *marks = gt_alloc((size_t)(range.last - first) + 1, sizeof *marks);
    for (const struct gt_step *step = first; step <= range.last; step++)
        marks[window->mark_count++] = gt_capture_part_since_ns(part, step);
    window->marks = marks;
}

void gt_follower_cut(struct gt_follower *follower, struct gt_capture_part *part) {
    struct gt_window *window = &follower->window;
    if (is_handed_over(follower)) {
        window->since_ns = 0;
    } else if (follower->request->kind != GT_REQUEST_LAST) {
        window->since_ns = GT_MAX(window->since_ns, control_of(follower)->start_ns);
        window->until_ns = control_of(follower)->stop_ns;
    }
    struct gt_capture_part whole;
    gt_capture_part_read(gt_follower_source(follower), *window, NULL, &whole);
    struct step_range range = whole.process ? choose(follower, &whole) : (struct step_range){0};
    if (!range.first && !range.last) {
        *part = whole;
        return;
    }
    if (range.first)
        window->since_ns = gt_capture_part_since_ns(&whole, range.first);
    if (range.last)
        window->until_ns = gt_capture_part_until_ns(&whole, range.last);
    gt_capture_part_read(gt_follower_source(follower), *window, NULL, part);
    // One or two steps by themselves may read as many layers, or as none. Marks settle that.
    if (follower->request->kind == GT_REQUEST_STEPS && range.last &&
        whole.steps.source != GT_STEPS_MARKS && part->steps.numbered_count != range.last->number) {
        mark_steps(window, &whole, range);
        gt_capture_part_free(part);
        gt_capture_part_read(gt_follower_source(follower), *window, NULL, part);
    }
    gt_capture_part_free(&whole);
}
