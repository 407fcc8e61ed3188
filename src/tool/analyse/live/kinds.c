// Gives each kind of step that a window has its row, which it keeps from one window to the next.
#include "tool/analyse/fingerprint.h"
#include "tool/analyse/live/stages.h"

#include <math.h>
#include <string.h>

struct example {
    const struct gt_trace *trace;
    const struct gt_process *process;
    const struct gt_step *step;
};

static bool has_same_marks(const struct gt_live_kind *a, const struct gt_live_kind *b) {
    return a->label && a->is_marked == b->is_marked &&
           (!a->is_marked || strcmp(a->label, b->label) == 0);
}

// Where prefill and decode run the same kernels, decode is the likelier.
static struct gt_live_kind *most_like(struct gt_live *live, const struct gt_live_kind *seen,
                                      bool by_shape) {
    struct gt_live_kind *best = NULL;
    double most = by_shape ? GT_SAME_KIND : GT_SAME_KERNELS;
    for (struct gt_live_kind *kind = live->kinds; kind < live->kinds + GT_LIVE_KIND_LIMIT; kind++) {
        if (!has_same_marks(kind, seen))
            continue;
        double share = by_shape ? gt_shape_similarity(&kind->shapes, &seen->shapes)
                                : gt_kernel_similarity(&kind->shapes, &seen->shapes);
        if (share > most || (share == most && (!best || best->phase == GT_PHASE_PREFILL))) {
            best = kind;
            most = share;
        }
    }
    return best;
}

static struct gt_live_kind *kind_named(struct gt_live *live, const char *name) {
    for (struct gt_live_kind *kind = live->kinds; kind < live->kinds + GT_LIVE_KIND_LIMIT; kind++)
        if (kind->row.name && strcmp(kind->row.name, name) == 0)
            return kind;
    return NULL;
}

// The smallest grid that a namesake lacks, and if possible one of a layer. It is often the batch.
static double distinct_grid(const struct example *example, const struct gt_live_kind *seen,
                            const struct gt_live_kind *namesake) {
    double blocks = 0, least = INFINITY;
    const struct gt_process *process = example->process;
    size_t end = gt_first_work(process, example->step->end_call);
    for (size_t i = gt_first_work(process, example->step->first_call); i < end; i++) {
        const struct gt_work_site *site = gt_site_of_work(process, &process->works.items[i]);
        if (site->kind != GT_WORK_KERNEL)
            continue;
        uint64_t key = gt_shape_key(example->trace, process, site);
        if (!site->grid[0] || gt_map_get(&namesake->shapes, key))
            continue;
        double rank = gt_blocks_of(site) + (gt_map_get(&seen->shapes, key) > 1 ? 0 : 0x1p40);
        blocks = rank < least ? gt_blocks_of(site) : blocks;
        least = fmin(least, rank);
    }
    return blocks;
}

static char *unique_name(struct gt_live *live, const struct example *example,
                         const struct gt_live_kind *seen) {
    const struct gt_live_kind *namesake = kind_named(live, seen->row.name);
    double blocks = namesake ? distinct_grid(example, seen, namesake) : 0;
    char *stem =
        blocks ? gt_format("%s grid=%.0f", seen->label, blocks) : gt_strdup(seen->row.name);
    char *name = gt_strdup(stem);
    for (unsigned number = 2; kind_named(live, name) || strcmp(name, GT_OTHER_NAME) == 0;
         number++) {
        free(name);
        name = gt_format("%s (%u)", stem, number);
    }
    free(stem);
    return name;
}

static void replace(char **text, char *with) {
    free(*text);
    *text = with;
}

// A window with no prefill in it has no evidence of decode either, so a new size of known work
// takes that work's label.
static void borrow_label(struct gt_live *live, struct gt_live_kind *seen) {
    const struct gt_live_kind *like =
        seen->phase || seen->is_marked ? NULL : most_like(live, seen, false);
    if (!like || !like->phase)
        return;
    seen->phase = like->phase;
    replace(&seen->label, gt_strdup(like->label));
    replace(&seen->row.name, gt_strdup(like->label));
}

// Prompts of all lengths make one kind.
static struct gt_live_kind *known_prefill(struct gt_live *live, const struct gt_live_kind *seen) {
    for (struct gt_live_kind *kind = live->kinds; kind < live->kinds + GT_LIVE_KIND_LIMIT; kind++)
        if (seen->phase == GT_PHASE_PREFILL && kind->phase == GT_PHASE_PREFILL &&
            has_same_marks(kind, seen))
            return kind;
    return NULL;
}

static struct gt_live_kind *add_kind(struct gt_live *live, const struct example *example,
                                     struct gt_live_kind *seen) {
    size_t row =
        gt_live_free_row(&live->kinds->row, sizeof *live->kinds, GT_LIVE_KIND_LIMIT, live->now_ns);
    struct gt_live_kind *kind = &live->kinds[row];
    if (row == GT_LIVE_KIND_LIMIT - 1) {
        replace(&kind->row.name, gt_strdup(GT_OTHER_NAME));
        return kind;
    }
    gt_live_kind_free(kind);
    replace(&seen->row.name, unique_name(live, example, seen));
    *kind = *seen;
    *seen = (struct gt_live_kind){0};
    return kind;
}

// A server may try a pass before any prompt. That must not take the name of the real ones, so it
// gets a row that nothing else matches.
static bool is_trial_pass(const struct gt_live *live, const struct gt_kind *kind,
                          const struct example *example) {
    return !live->kinds->row.name && example->process->start_ns <= live->start_ns &&
           kind->phase == GT_PHASE_DECODE && kind->count == 1 && !example->step->mark;
}

uint8_t gt_live_match_kind(struct gt_live *live, const struct gt_trace *trace,
                           const struct gt_process_report *result, const struct gt_step *step) {
    const struct gt_kind *found = &result->steps.kinds.items[step->kind];
    struct example example = {trace, result->process, gt_typical_step(&result->steps, step)};
    if (is_trial_pass(live, found, &example)) {
        live->kinds->row =
            (struct gt_live_row){.name = gt_strdup("start-up"), .last_ns = live->now_ns};
        return 0;
    }
    struct gt_live_kind seen = {.row.name = gt_live_name(found->name),
                                .phase = found->phase,
                                .label = gt_live_name(found->label),
                                .is_marked = example.step->mark != 0,
                                .shapes = gt_fingerprint_of(trace, result->process, example.step)};
    struct gt_live_kind *kind = known_prefill(live, &seen);
    kind = kind ? kind : most_like(live, &seen, true);
    if (!kind) {
        borrow_label(live, &seen);
        kind = known_prefill(live, &seen);
    }
    if (!kind) {
        kind = add_kind(live, &example, &seen);
    } else if (seen.phase && !kind->phase) { // the one time that a name changes
        replace(&kind->row.name, unique_name(live, &example, &seen));
        replace(&kind->label, gt_strdup(seen.label));
        kind->phase = seen.phase;
    }
    kind->row.last_ns = live->now_ns;
    gt_live_kind_free(&seen);
    return (uint8_t)(kind - live->kinds);
}

void gt_live_kind_free(struct gt_live_kind *kind) {
    free(kind->row.name);
    free(kind->label);
    gt_map_free(&kind->shapes);
    *kind = (struct gt_live_kind){0};
}
