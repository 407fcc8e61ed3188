#include "guest/recorder/interval.h"

#include "guest/recorder/config.h"
#include "guest/recorder/period.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/timing.h"

enum { NOTICE_STEP_COUNT = 2 }; // in which the probes prepare

static _Atomic uint64_t first_step, end_step; // of the capture that is planned or running; or 0
static uint64_t due_ns;
static bool counted_marks;

void gt_interval_reset(void) {
    first_step = end_step = due_ns = 0;
}

// A step may begin anywhere in a round, so it takes twice its rounds to be sure of a whole one.
void gt_interval_follow(uint64_t step, bool counts_marks) {
    if (!gt_config.every_ns)
        return;
    if (first_step && (counts_marks != counted_marks || step >= end_step))
        first_step = 0;
    counted_marks = counts_marks;
    uint64_t now_ns = gt_now_ns();
    if (!due_ns)
        due_ns = now_ns + gt_config.every_ns;
    if (!first_step && now_ns >= due_ns) {
        due_ns += ((now_ns - due_ns) / gt_config.every_ns + 1) * gt_config.every_ns;
        first_step = end_step = step + NOTICE_STEP_COUNT;
    }
    uint64_t end = first_step + (counts_marks ? 1 : 2 * gt_period_round_count(step));
    if (first_step && end > end_step)
        end_step = end;
}

bool gt_interval_has(uint64_t step) {
    return first_step && step >= first_step && step < end_step;
}

void gt_interval_end(void) {
    static const char text[] =
        "no step was timed: the program ended before the first interval "
        "of --every and two more steps had passed; shorten it, or run longer";
    if (gt_timing_was_ever_on())
        return;
    gt_note(GT_NOTE_NO_TIMES, "%s", text);
    if (!gt_config.folder)
        gt_warn("%s", text);
}
