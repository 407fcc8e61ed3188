// Cuts a sequence into steps: first at the main loop's landmarks, then what those leave between
// them, such as a prefill, an encoder or another loop.
#include "tool/analyse/steps/loop.h"

#include "tool/base/map.h"

enum { DEPTH_LIMIT = 4, SET_UP_PASSES = 8, SLACK = 64 };

struct cutter {
    struct gt_sequence *sequence;
    struct gt_spans *steps;
    struct gt_loop main;
    struct gt_span example; // the first step that lay between two of a loop's
    struct gt_span ending;  // what follows the main loop's last step
};

// Goes from `from` towards `limit`, and returns the place up to which the dispatches are most like
// those of `part`. That is after a wait or at the limit, unless `is_free`.
static uint32_t find_edge(struct gt_sequence *sequence, uint32_t from, uint32_t limit,
                          struct gt_span part, bool is_free) {
    int64_t size = gt_bag_add(sequence, GT_BY_NAME, part, 1).size, score = 0;
    int64_t wait_score = INT64_MIN, free_score = INT64_MIN, matched = 0;
    uint32_t at = from, wait_edge = limit, free_edge = from;
    bool is_forward = from < limit;
    for (;; at += is_forward ? 1 : -1) {
        if ((at == limit || (at && gt_is_wait(sequence, at - 1))) && score > wait_score) {
            wait_score = score;
            wait_edge = at;
        }
        if (score > free_score && 2 * matched >= size) {
            free_score = score;
            free_edge = at;
        }
        if (at == limit || (wait_score > INT64_MIN && score < wait_score - size - SLACK))
            break;
        uint32_t key = gt_key_at(sequence, GT_BY_NAME, at - !is_forward);
        if (key == GT_NONE)
            continue;
        matched += sequence->bag[key] > 0;
        score += sequence->bag[key]-- > 0 ? 1 : -1;
    }
    gt_bag_add(sequence, GT_BY_NAME, (struct gt_span){GT_MIN(from, at), GT_MAX(from, at)}, 1);
    gt_bag_add(sequence, GT_BY_NAME, part, -1);
    return is_free && free_score > wait_score + 2 ? free_edge : wait_edge;
}

// Where a landmark lies near its step's edge, the edge needs no wait to show it.
static uint32_t edge_of(struct gt_sequence *sequence, const struct gt_loop *loop, uint32_t from,
                        uint32_t limit, struct gt_span part) {
    bool is_free = !loop->ends_in_wait || 4 * gt_span_length(part) <= loop->size;
    uint32_t edge = find_edge(sequence, from, limit, part, is_free);
    if (!loop->ends_in_wait && edge == limit && from > limit && gt_span_length(part) == 0)
        edge = from;
    return edge + (edge < GT_MAX(from, limit) && gt_is_wait(sequence, edge));
}

static void add_names(const struct gt_sequence *sequence, struct gt_span span,
                      struct gt_map *names) {
    for (uint32_t at = span.first; at < span.end; at++)
        if (!gt_is_wait(sequence, at))
            gt_map_at(names, gt_symbol_at(sequence, at));
}

// Whether a rest only repeats a small loop of a model's head or tail, as a sampler does for each
// sequence of a larger batch.
static bool is_more_of(const struct gt_sequence *sequence, const struct gt_loop *loop,
                       struct gt_span part, struct gt_span rest) {
    if (!loop->is_model || !gt_span_length(rest) || !gt_span_length(part))
        return false;
    struct gt_map own = {0}, known = {0};
    add_names(sequence, rest, &own);
    add_names(sequence, part, &known);
    size_t part_count = known.count;
    add_names(sequence, rest, &known);
    bool is_known = known.count == part_count;
    add_names(sequence, loop->typical, &known);
    bool is_more = is_known && 2 * own.count <= known.count;
    gt_map_free(&own);
    gt_map_free(&known);
    return is_more;
}

// What lies between two steps, given what lies between their landmarks.
static struct gt_span find_rest(struct gt_sequence *sequence, const struct gt_loop *loop,
                                struct gt_span between, bool has_tail, bool has_head) {
    struct gt_span rest = between;
    if (loop->is_racy) {
        while (has_tail && rest.first < rest.end && !gt_is_wait(sequence, rest.first - 1))
            rest.first++;
        while (has_head && rest.end > rest.first && !gt_is_wait(sequence, rest.end - 1))
            rest.end--;
        return rest;
    }
    // The shorter part is the surer, and bounds the search for the other.
    bool head_first = gt_span_length(loop->head) < gt_span_length(loop->tail);
    if (has_head && head_first)
        rest.end = edge_of(sequence, loop, rest.end, rest.first, loop->head);
    if (has_tail)
        rest.first = edge_of(sequence, loop, rest.first, rest.end, loop->tail);
    if (has_head && !head_first)
        rest.end = edge_of(sequence, loop, rest.end, rest.first, loop->head);
    if (has_tail && has_head && is_more_of(sequence, loop, loop->tail, rest))
        rest.first = rest.end;
    else if (has_tail && has_head && is_more_of(sequence, loop, loop->head, rest))
        rest.end = rest.first;
    return rest;
}

static void cut_span(struct cutter *cutter, struct gt_span span, unsigned depth);

// Whether a rest ends as the start-up did. Then it sets a request up, and is no part of a step.
static bool ends_like_start_up(const struct cutter *cutter, struct gt_span rest) {
    uint32_t first = cutter->steps->count ? cutter->steps->items->first : 0;
    return first && gt_symbol_at(cutter->sequence, first - 1) ==
                        gt_symbol_at(cutter->sequence, rest.end - 1);
}

// A run ends as a request does. So a rest that begins like the run's ending, as with a diffusion
// model's decoder, closes one request up to the returned place, and then opens the next.
static uint32_t end_of_request(const struct cutter *cutter, struct gt_span rest) {
    struct gt_sequence *sequence = cutter->sequence;
    if (!gt_span_length(cutter->ending))
        return rest.first;
    uint32_t edge = find_edge(sequence, rest.first, rest.end, cutter->ending, true);
    edge += edge < rest.end && gt_is_wait(sequence, edge);
    struct gt_span closing = {rest.first, edge}, opening = {edge, rest.end};
    return gt_similarity(sequence, GT_BY_NAME, closing, cutter->ending) >= 0.8 &&
                   gt_has_layers(sequence, closing) && gt_has_layers(sequence, opening) &&
                   gt_similarity(sequence, GT_BY_NAME, closing, opening) < 0.5 &&
                   gt_share_within(sequence, GT_BY_NAME, closing, cutter->main.typical) < 0.8
               ? edge
               : rest.first;
}

// A rest between two steps holds more steps, is one, or is an odd extra of the next.
static uint32_t cut_rest(struct cutter *cutter, const struct gt_loop *loop, struct gt_span rest,
                         unsigned depth) {
    uint32_t size = gt_span_length(rest);
    if (!size)
        return rest.end;
    bool is_set_up = ends_like_start_up(cutter, rest);
    if (size * (is_set_up ? 4 : 2) <= loop->size && !gt_has_layers(cutter->sequence, rest))
        return is_set_up ? rest.end : rest.first;
    size_t count = cutter->steps->count;
    cut_span(cutter, rest, depth + 1);
    if (cutter->steps->count == count) {
        uint32_t edge = depth ? rest.first : end_of_request(cutter, rest);
        if (edge > rest.first)
            GT_PUSH(cutter->steps, (struct gt_span){rest.first, edge});
        rest.first = edge;
        GT_PUSH(cutter->steps, rest);
        if (!cutter->example.end)
            cutter->example = rest;
    }
    return rest.end;
}

// Start-up may end in a step, such as the first prefill, and teardown begin with one. It resembles
// one from the middle of the run, or else is a nearby round with layers.
static struct gt_span find_outer_step(const struct cutter *cutter, const struct gt_loop *loop,
                                      struct gt_span rest, bool is_leading, bool takes_round) {
    struct gt_sequence *sequence = cutter->sequence;
    uint32_t from = is_leading ? rest.end : rest.first, limit = is_leading ? rest.first : rest.end;
    const struct gt_span examples[] = {cutter->example, loop->typical};
    int example_count = loop == &cutter->main ? 1 : 2;
    for (int i = cutter->example.end ? 0 : 1; i < example_count; i++) {
        uint32_t edge = find_edge(sequence, from, limit, examples[i], true);
        struct gt_span step = {GT_MIN(from, edge), GT_MAX(from, edge)};
        if (gt_similarity(sequence, GT_BY_NAME, step, examples[i]) >= (i ? 0.9 : 0.5))
            return step;
    }
    for (uint32_t at = from;
         takes_round && at != limit && GT_MAX(at, from) - GT_MIN(at, from) < cutter->main.size;) {
        uint32_t near = at;
        do
            at += is_leading ? -1 : 1;
        while (at != limit && !gt_is_wait(sequence, at - 1));
        struct gt_span round = {GT_MIN(at, near), GT_MAX(at, near)};
        // Loading goes layer by layer too, but is long and has none of a step's kernels.
        if (gt_has_layers(sequence, round) &&
            (2 * gt_span_length(round) <= 5 * loop->size ||
             gt_share_within(sequence, GT_BY_NAME, loop->typical, round) >= 0.2))
            return (struct gt_span){GT_MIN(at, from), GT_MAX(at, from)};
    }
    return (struct gt_span){from, from};
}

// Adds what is found before a loop's first step or after its last.
static void cut_outer_rest(struct cutter *cutter, const struct gt_loop *loop, struct gt_span rest,
                           bool is_leading, bool takes_round, unsigned depth) {
    size_t count = cutter->steps->count;
    cut_span(cutter, rest, depth + 1);
    struct gt_span step = find_outer_step(cutter, loop, rest, is_leading, takes_round);
    if (cutter->steps->count == count && gt_span_length(step))
        GT_PUSH(cutter->steps, step);
}

static struct gt_span find_ending(struct gt_sequence *sequence, const struct gt_loop *loop,
                                  struct gt_span span) {
    uint32_t closed = span.end;
    while (closed > span.first && !gt_feature_is_at(sequence, loop->closing, closed - 1))
        closed--;
    return find_rest(sequence, loop, (struct gt_span){closed, span.end}, true, false);
}

// A kill can leave so little of a step that it would be a kind of its own.
static bool is_fragment(const struct gt_sequence *sequence, const struct gt_loop *loop,
                        struct gt_span step) {
    return loop->ends_in_wait && !sequence->process->goes_on && step.end == sequence->items.count &&
           !gt_is_wait(sequence, step.end - 1) && 3 * gt_span_length(step) < 2 * loop->size;
}

static void cut_at_landmarks(struct cutter *cutter, const struct gt_loop *loop, struct gt_span span,
                             unsigned depth) {
    struct gt_sequence *sequence = cutter->sequence;
    uint32_t opened = GT_NONE, closed = GT_NONE, start = 0;
    struct gt_span leading = {span.first, span.first};
    struct gt_span trailing = find_ending(sequence, loop, span);
    // A live reading may end anywhere in a round, which does not show how a request ends.
    if (!depth && (!sequence->process->goes_on || gt_is_wait(sequence, span.end - 1)))
        cutter->ending = trailing;
    size_t first = cutter->steps->count;
    // What follows a ring's totals begins between two steps, and has no start-up.
    bool resumes = !depth && gt_begins_between_steps(sequence->process);
    for (uint32_t at = span.first; at < span.end; at++) {
        if (opened == GT_NONE && gt_feature_is_at(sequence, loop->opening, at))
            opened = at;
        if (!gt_feature_is_at(sequence, loop->closing, at))
            continue;
        bool is_first = closed == GT_NONE;
        if (is_first && opened == GT_NONE) // the window began inside this step
            continue;
        struct gt_span between = {is_first ? span.first : closed, opened == GT_NONE ? at : opened};
        struct gt_span rest = find_rest(sequence, loop, between, !is_first, true);
        // Until a simple loop has begun, an autotuner may run its kernels too.
        bool is_tuning = !loop->is_model && cutter->steps->count == first &&
                         gt_span_length(rest) > 4 * loop->size;
        if (!resumes && (is_first || is_tuning)) {
            leading.end = rest.end;
            start = rest.end;
        } else {
            if (!is_first)
                GT_PUSH(cutter->steps, (struct gt_span){start, rest.first});
            start = cut_rest(cutter, loop, rest, depth);
        }
        opened = GT_NONE;
        closed = at + 1;
    }
    if (closed == GT_NONE)
        return;
    struct gt_span last = {start, trailing.first};
    if (cutter->steps->count == first || !is_fragment(sequence, loop, last))
        GT_PUSH(cutter->steps, last);
    // A first step that is unlike the others is the prefill, so that what precedes it is set-up.
    cut_outer_rest(
        cutter, loop, leading, true,
        gt_similarity(sequence, GT_BY_SHAPE, cutter->steps->items[first], loop->typical) >= 0.6,
        depth);
    if (opened == GT_NONE) // or the window ends inside a step
        cut_outer_rest(cutter, loop, trailing, false, true, depth);
}

// Far smaller iterations are mostly loading, or a pass's own blocks. A few before the main loop are
// an autotuner's.
static bool is_worth_steps(const struct gt_loop *loop, const struct gt_loop *main,
                           bool is_earlier) {
    if (loop->waits_repeat && 3 * loop->size < 2 * main->size)
        return false;
    if (loop->is_model && (loop->ends_in_wait || loop->has_graph))
        return true;
    if (4 * loop->size <= main->size)
        return false;
    return loop->is_model ||
           (loop->ends_in_wait &&
            !(is_earlier && (main->is_model ||
                             (loop->count <= SET_UP_PASSES && main->count >= 4 * loop->count))));
}

static void cut_span(struct cutter *cutter, struct gt_span span, unsigned depth) {
    struct gt_loop loop;
    struct gt_doubt doubt;
    if (depth < DEPTH_LIMIT && gt_loop_find(cutter->sequence, span, &loop, &doubt) &&
        is_worth_steps(&loop, &cutter->main, !span.first))
        cut_at_landmarks(cutter, &loop, span, depth);
}

static int compare_spans(const void *a, const void *b) {
    return GT_ORDER(((const struct gt_span *)a)->first, ((const struct gt_span *)b)->first);
}

void gt_cut_steps(struct gt_sequence *sequence, struct gt_spans *steps, struct gt_loop *main,
                  struct gt_doubt *doubt) {
    struct cutter cutter = {.sequence = sequence, .steps = steps};
    struct gt_span whole = {0, (uint32_t)sequence->items.count};
    // Start-up may fill whole windows, with no loop or with a simple one.
    for (uint32_t first = 0; first < whole.end; first += GT_LOOP_WINDOW) {
        // The last window is as long as any, or a step's own layers could be all that it shows.
        struct gt_span span = {
            GT_MIN(first, whole.end - GT_MIN(whole.end, (uint32_t)GT_LOOP_WINDOW)), whole.end};
        struct gt_loop loop;
        struct gt_doubt its_doubt;
        bool is_found = gt_loop_find(sequence, span, &loop, &its_doubt);
        if (is_found || !first)
            *doubt = its_doubt;
        if (is_found)
            cutter.main = loop;
        if (is_found && (loop.is_model || first))
            break;
    }
    if (cutter.main.count)
        cut_at_landmarks(&cutter, &cutter.main, whole, 0);
    GT_SORT(steps, compare_spans);
    *main = cutter.main;
}
