// Loops nest: experts in a layer, layers in a pass, passes in a request. A model's depth is fixed,
// so what comes a fixed number of times in an outer loop is mostly a part of that one. The steps
// are the iterations of the innermost loop that is part of none.
#include "tool/analyse/steps/loop.h"

#include "tool/analyse/fingerprint.h"
#include "tool/analyse/totals.h"
#include "tool/base/map.h"
#include "tool/base/sort.h"

enum {
    SAMPLES = 16,
    // So few iterations in an outer loop are its halves or micro-batches.
    FEW = GT_LOOP_MIN_COUNT - 1,
    BLOCK_LIMIT = 16,   // a model has fewer groups of layers than this
    LAYER_LIMIT = 128,  // and no more layers than this
    LONG_LAYER = 512,   // in items
    SET_UP_PASSES = 8,  // an autotuner repeats itself no more often
    CREDIBLE = 8,       // so many landmarks in step with one another are no accident
    LEAST_COVERAGE = 64 // a loop with less than 1/this of the best one's items is a detail
};

// A family, and what its typical iteration holds.
struct level {
    const struct gt_family *family;
    uint32_t wait_count;
    uint64_t dropped_count;   // of its iterations, which a ring has counted as steps
    bool has_layers, is_deep; // two of them; more
    bool has_graph, waits_repeat;
    bool is_part;
    struct gt_doubt doubt;
};

struct search {
    struct gt_sequence *sequence;
    struct gt_span window;
    GT_VEC(struct level) levels; // the innermost first
};

// The stages of a convolutional network repeat one another's kernels, each on other grids. Passes
// mostly keep theirs from one to the next, and have more than a kernel or two of their own.
static bool are_stages(struct gt_sequence *sequence, const struct gt_family *family) {
    if (family->kernel_count >= FEW || family->count <= FEW)
        return false;
    uint32_t sample_count = GT_MIN(family->count - 2, (uint32_t)SAMPLES), unlike = 0;
    for (uint32_t i = 0; i < sample_count; i++) {
        const uint32_t *place = family->places + (uint64_t)i * (family->count - 2) / sample_count;
        struct gt_span one = {place[0], place[1]}, next = {place[1], place[2]};
        unlike += gt_similarity(sequence, GT_BY_SHAPE, one, next) < 0.3;
    }
    return 8 * unlike >= 7 * sample_count;
}

static uint64_t count_dropped(const struct gt_sequence *sequence, struct gt_span iteration) {
    const struct gt_totals *earlier = sequence->process->earlier;
    if (!earlier || !earlier->kinds.count)
        return 0;
    struct gt_step step = {.first_call = gt_call_of_item(sequence, iteration.first),
                           .end_call = gt_call_of_item(sequence, iteration.end)};
    struct gt_map fingerprint = gt_fingerprint_of(sequence->trace, sequence->process, &step);
    const struct gt_kind_total *total =
        gt_find_total(sequence->trace, earlier, (struct gt_kind_look){.fingerprint = &fingerprint});
    gt_map_free(&fingerprint);
    // Where a source cannot tell dispatches, every loop has the same empty fingerprint.
    bool is_known = total && total->fingerprint.count && total->sums.flags & GT_KIND_IN_LOOP;
    return is_known ? total->sums.count : 0;
}

static struct level describe(struct gt_sequence *sequence, const struct gt_family *family) {
    struct gt_span typical = family->typical;
    struct level level = {.family = family,
                          .dropped_count = count_dropped(sequence, typical),
                          .has_layers = gt_has_layers(sequence, typical)};
    level.is_deep = level.has_layers && gt_repeated_share(sequence, typical, 2) >= 0.2;
    GT_VEC(uint32_t) waits = {0};
    for (uint32_t at = typical.first; at < typical.end && waits.count < LAYER_LIMIT; at++) {
        if (!gt_is_wait(sequence, at))
            continue;
        uint32_t earlier = 0;
        GT_EACH (wait, &waits)
            earlier += *wait == gt_symbol_at(sequence, at);
        level.waits_repeat |= earlier >= FEW;
        GT_PUSH(&waits, gt_symbol_at(sequence, at));
    }
    GT_VEC_FREE(&waits);
    // A model's last layer has the pass's wait, and may be as long as the others. Of two layers
    // that is every other one, so neighbours are sampled together.
    uint32_t pair_count = GT_MIN(family->count / 2, (uint32_t)SAMPLES), seen = 0, waiting = 0;
    for (uint32_t i = 0; i < pair_count; i++) {
        uint32_t first = (uint32_t)((uint64_t)i * (family->count - 1) / pair_count);
        for (uint32_t at = first; at < first + 2 && at + 1 < family->count; at++, seen++)
            waiting += gt_hash_of_waits(sequence, (struct gt_span){family->places[at],
                                                                   family->places[at + 1]}) != 0;
    }
    level.wait_count =
        8 * waiting < 5 * seen ? 0 : family->gap - gt_dispatches_in(sequence, typical);
    level.has_graph = gt_has_graph(sequence, typical);
    // No step begins inside a call.
    level.is_part =
        gt_call_of_item(sequence, typical.first) == gt_call_of_item(sequence, typical.end) ||
        (!level.wait_count && !level.has_graph &&
         (sequence->has_races || are_stages(sequence, family)));
    return level;
}

static bool is_model(const struct level *level) {
    return level->has_layers || level->has_graph;
}

// Two layers with no wait after them may be a pair of a model's, and not a model.
static bool may_be_layer(const struct level *level) {
    return !level->wait_count && !level->has_graph && !level->is_deep;
}

// How many iterations of `inner` nearly every iteration of `outer` holds; 0 where that varies.
static uint32_t fixed_count(const struct gt_family *inner, const struct gt_family *outer) {
    uint32_t count = gt_places_in(inner, outer->typical), missed = 0;
    uint32_t sample_count = GT_MIN(outer->count - 1, (uint32_t)SAMPLES);
    if (count < 2 || 2 * (uint64_t)count * outer->count < inner->count)
        return 0;
    for (uint32_t i = 0; i < sample_count && 4 * missed <= sample_count; i++)
        missed += gt_places_in(inner, gt_sample_iteration(outer, i, sample_count)) != count;
    return 4 * missed <= sample_count ? count : 0;
}

// Whether a span of three iterations has at most two copies of most of an iteration's kernels. It
// goes by kernels and not by dispatches, most of which may be a varying number of experts'.
static bool lacks_a_copy(struct gt_sequence *sequence, struct gt_span span, struct gt_span copy) {
    struct gt_map seen = {0};
    gt_bag_add(sequence, GT_BY_SHAPE, copy, 2);
    gt_bag_add(sequence, GT_BY_SHAPE, span, -1);
    size_t count = 0;
    for (uint32_t at = copy.first; at < copy.end; at++) {
        uint32_t key = gt_key_at(sequence, GT_BY_SHAPE, at);
        if (key != GT_NONE && !(*gt_map_at(&seen, key))++)
            count += sequence->bag[key] >= 0;
    }
    gt_bag_add(sequence, GT_BY_SHAPE, span, 1);
    gt_bag_add(sequence, GT_BY_SHAPE, copy, -2);
    bool lacks = 2 * count >= seen.count;
    gt_map_free(&seen);
    return lacks;
}

// Whether `inner` begins each iteration of `outer` with other kernels or grids, as a request begins
// with prefill.
static bool opens_differently(const struct search *search, const struct gt_family *inner,
                              const struct gt_family *outer) {
    struct gt_sequence *sequence = search->sequence;
    uint32_t sample_count = GT_MIN(outer->count - 1, (uint32_t)SAMPLES), differing = 0;
    for (uint32_t i = 0; i < sample_count; i++) {
        struct gt_span whole = gt_sample_iteration(outer, i, sample_count);
        size_t first = gt_count_below(inner->places, inner->count, whole.first);
        size_t next = gt_count_below(inner->places, inner->count, whole.end),
               middle = (first + next) / 2;
        if (next < first + 2 || next + 1 >= inner->count)
            continue;
        middle -= middle + 1 == next;
        if (!middle)
            continue;
        struct gt_span usual = {inner->places[middle], inner->places[middle + 1]};
        struct gt_span neighbour = {inner->places[middle - 1], inner->places[middle]};
        struct gt_span around = {inner->places[next - 2], inner->places[next + 1]};
        differing +=
            lacks_a_copy(sequence, around, usual) &&
            (next < first + 4 || gt_similarity(sequence, GT_BY_SHAPE, usual, neighbour) >= 0.7);
    }
    return 2 * differing > sample_count;
}

static bool holds_copies(struct gt_sequence *sequence, struct gt_span span, struct gt_span copy,
                         uint32_t count) {
    int64_t size = gt_bag_add(sequence, GT_BY_NAME, copy, (int)count).size;
    int64_t shared = gt_bag_match(sequence, GT_BY_NAME, span).shared;
    gt_bag_add(sequence, GT_BY_NAME, copy, -(int)count);
    return shared == size * count;
}

static bool has_even_gaps(const struct gt_family *inner, struct gt_span span) {
    size_t i = gt_count_below(inner->places, inner->count, span.first);
    for (i -= i > 0; i + 1 < inner->count && inner->places[i] < span.end; i++)
        if (inner->places[i + 1] - inner->places[i] != inner->gap)
            return false;
    return true;
}

// Whether a few layered iterations make one pass or one optimizer step. They may instead be passes
// that alternate between kernels, as the parity of a KV cache's length makes them.
static bool has_halves(const struct search *search, const struct level *inner,
                       const struct level *outer) {
    if (inner->wait_count)
        return outer->family->kernel_count > inner->family->kernel_count &&
               !opens_differently(search, inner->family, outer->family);
    return outer->wait_count ||
           outer->family->kernel_count >= GT_MIN(inner->family->kernel_count, (uint32_t)FEW);
}

// An iteration that waits again and again is a layer that waits for each expert, or a pass that
// waits in each layer. Around layers lie an embedding, a head and a sampler: several kernels, and
// less work than another layer. A long iteration of a fixed length is seldom a layer.
static bool is_layer_of_experts(const struct level *inner, const struct level *outer,
                                uint32_t count) {
    const struct gt_family *in = inner->family, *out = outer->family;
    uint32_t sample_count = GT_MIN(in->count - 1, (uint32_t)SAMPLES), even = 0;
    for (uint32_t i = 0; i < sample_count; i++)
        even += gt_span_length(gt_sample_iteration(in, i, sample_count)) == in->gap;
    if (2 * even > sample_count && in->gap > LONG_LAYER)
        return out->kernel_count > 2 * in->kernel_count;
    return out->kernel_count > in->kernel_count ||
           (out->kernel_count >= GT_MAX(in->kernel_count / 2, (uint32_t)FEW) &&
            out->gap < (count + 1) * in->gap);
}

// What looks like a model's layers may be a shallow model's passes between regular chores, such as
// shifting a full KV cache. Those are too many, or go on for longer before the first chore.
static bool may_be_passes(const struct level *inner, const struct gt_family *outer,
                          uint32_t count) {
    uint32_t lead_count = gt_places_in(inner->family, (struct gt_span){0, outer->places[0]});
    return inner->has_layers || count > LAYER_LIMIT || 2 * lead_count > 3 * count;
}

// Whether an inner loop that comes `count` times in each iteration of an outer one is a part of
// it, as layers are of a pass, and not a loop of its own, as tokens are in a request.
static bool is_part_of(const struct search *search, struct level *inner, struct level *outer,
                       uint32_t count) {
    const struct gt_family *in = inner->family, *out = outer->family;
    uint64_t outer_count = out->count + outer->dropped_count;
    if (may_be_layer(inner))
        return true;
    if (count <= FEW) {
        bool is_part = outer_count >= FEW && !has_even_gaps(in, out->typical) &&
                       (!inner->has_layers || has_halves(search, inner, outer));
        if (is_part && inner->has_layers && in->kernel_count >= out->kernel_count)
            outer->doubt.parts = count;
        return is_part;
    }
    if (inner->wait_count && inner->waits_repeat)
        return outer_count > FEW && is_layer_of_experts(inner, outer, count) &&
               !opens_differently(search, in, out);
    // A group of layers has fewer kernels to itself than the embedding, head and sampler around it.
    if (inner->is_deep)
        return !inner->wait_count &&
               (5 * count * in->gap < 3 * out->gap ||
                (count < BLOCK_LIMIT && out->kernel_count > 2 * in->kernel_count));
    if (!inner->wait_count) // a graph for each layer, or for each step
        return true;
    // A wait in each layer, or a simple loop.
    uint32_t copies = count + holds_copies(search->sequence, out->typical, in->typical, count + 1);
    uint32_t rest = out->gap - GT_MIN(out->gap, copies * in->gap);
    if ((outer->wait_count <= copies * inner->wait_count &&
         out->kernel_count <= in->kernel_count) ||
        rest >= GT_MAX(3 * in->gap, in->gap + 12) || opens_differently(search, in, out))
        return false;
    if (outer_count > FEW || !in->has_wait) { // the latter where the wait is in mid-layer
        if (may_be_passes(inner, out, count))
            outer->doubt.parts = count;
        return true;
    }
    inner->doubt.wholes = count;
    return false;
}

// What lies among a model's layers is part of the pass, however often it comes.
static void mark_parts_within(struct search *search, const struct gt_family *layers,
                              const struct gt_family *passes) {
    GT_EACH (level, &search->levels) {
        const struct gt_family *family = level->family;
        if (level->is_part || 2 * family->gap > 3 * layers->gap ||
            (level->has_layers && family->member_count > layers->member_count))
            continue;
        uint32_t sample_count = GT_MIN(family->count - 1, (uint32_t)SAMPLES), inside = 0;
        for (uint32_t i = 0; i < sample_count; i++) {
            uint32_t place = gt_sample_iteration(family, i, sample_count).end;
            size_t next = gt_count_below(layers->places, layers->count, place);
            inside += next && next < layers->count && place + passes->gap >= passes->places[0] &&
                      place < passes->places[passes->count - 1] + passes->gap &&
                      !gt_places_in(
                          passes, (struct gt_span){layers->places[next - 1], layers->places[next]});
        }
        level->is_part = 2 * inside >= sample_count;
    }
}

static void mark_parts(struct search *search) {
    GT_EACH (inner, &search->levels) {
        for (struct level *outer = inner + 1; outer <= GT_LAST(&search->levels); outer++) {
            uint32_t count = fixed_count(inner->family, outer->family);
            if (count && is_part_of(search, inner, outer, count)) {
                inner->is_part = true;
                if (count > FEW || !inner->has_layers)
                    mark_parts_within(search, inner->family, outer->family);
                break;
            }
        }
    }
}

// Whether its iterations resemble one another, and are more than a chance repeat.
static bool is_loop(const struct search *search, const struct level *level) {
    const struct gt_family *family = level->family;
    uint32_t length = gt_span_length(search->window), last = family->places[family->count - 1];
    if (level->dropped_count) // so what is left of it may be any small part of the window
        return true;
    // It may be the layers of a single pass, unless no embedding or head lies around them.
    if (may_be_layer(level) &&
        (!level->has_layers ||
         gt_dispatches_in(search->sequence, search->window) > family->count * family->gap))
        return family->count > LAYER_LIMIT && family->gap > 2 && 4 * family->covered >= 3 * length;
    if (!is_model(level)) {
        for (uint32_t i = family->count - 1;
             i && family->places[i] - family->places[i - 1] > 2 * family->gap; i--)
            last = family->places[i - 1];
        if (search->window.end - last > 2 * family->covered + family->gap ||
            (family->count <= FEW + 1 && 5 * family->covered < length))
            return false;
    }
    if (family->count == 2) {
        struct gt_span before = {family->places[0] - GT_MIN(family->places[0], family->gap),
                                 family->places[0]};
        struct gt_span after = {last, GT_MIN(last + family->gap, search->window.end)};
        return gt_share_within(search->sequence, GT_BY_NAME, family->typical, before) +
                   gt_share_within(search->sequence, GT_BY_NAME, family->typical, after) >=
               0.8;
    }
    uint32_t sample_count = GT_MIN(family->count - 1, (uint32_t)SAMPLES), alike = 0;
    for (uint32_t i = 0; i < sample_count; i++)
        alike += gt_similarity(search->sequence, GT_BY_NAME, family->typical,
                               gt_sample_iteration(family, i, sample_count)) >= 0.4;
    return alike > 1 && 2 * alike >= sample_count;
}

static bool holds(const struct gt_family *outer, const struct gt_family *inner) {
    uint32_t holding = 0;
    for (uint32_t i = 0; 2 * inner->gap <= outer->gap && i + 1 < outer->count; i++)
        holding +=
            gt_places_in(inner, (struct gt_span){outer->places[i], outer->places[i + 1]}) > 1;
    return 3 * holding >= outer->count - 1;
}

// Whether an outer loop's iteration has layers in the longest gap that an inner loop leaves in it.
static bool has_layers_beside(const struct search *search, const struct gt_family *outer,
                              const struct gt_family *inner) {
    struct gt_span longest = {0};
    size_t i = gt_count_below(inner->places, inner->count, outer->typical.first);
    for (i -= i > 0; i + 1 < inner->count && inner->places[i] < outer->typical.end; i++)
        if (inner->places[i + 1] - inner->places[i] > gt_span_length(longest))
            longest = (struct gt_span){inner->places[i], inner->places[i + 1]};
    return gt_has_layers(search->sequence, longest);
}

// Leaves the innermost loops. A small loop beside a model's layers, such as a sampler that runs for
// each sequence of a batch, gives way to the pass that holds it.
static void keep_innermost(struct search *search) {
    size_t kept = 0;
    GT_EACH (level, &search->levels) {
        if (level->is_part || !is_loop(search, level))
            continue;
        bool is_innermost = true;
        for (struct level *inner = search->levels.items; inner < search->levels.items + kept;
             inner++)
            is_innermost &= !holds(level->family, inner->family) ||
                            (inner->family->kernel_count <= 1 &&
                             level->family->member_count >
                                 GT_MAX(4 * inner->family->member_count, (uint32_t)CREDIBLE)) ||
                            (level->has_layers && !is_model(inner) &&
                             has_layers_beside(search, level->family, inner->family));
        if (is_innermost)
            search->levels.items[kept++] = *level;
    }
    search->levels.count = kept;
}

static uint32_t last_place(const struct level *level) {
    return level->family->places[level->family->count - 1];
}

static uint64_t coverage_of(const struct level *level) {
    return level->family->covered + level->dropped_count * level->family->gap;
}

static uint64_t weight_of(const struct level *level) {
    return coverage_of(level) *
           GT_MIN(level->family->member_count, is_model(level) ? CREDIBLE : 1U);
}

// A model comes first. Set-up has simple loops too, so among those the latest does, unless its
// iterations are tiny beside an earlier one's.
static const struct level *choose_level(const struct search *search) {
    const struct level *best = NULL, *latest = NULL;
    uint32_t largest_gap = 0;
    GT_EACH (level, &search->levels) {
        if (!best || (is_model(level) != is_model(best) ? is_model(level)
                                                        : weight_of(level) > weight_of(best)))
            best = level;
        if (level->family->count > SET_UP_PASSES)
            largest_gap = GT_MAX(largest_gap, level->family->gap);
    }
    GT_EACH (level, &search->levels)
        if (best && !is_model(best) && level->family->count > FEW &&
            4 * level->family->gap >= largest_gap &&
            LEAST_COVERAGE * coverage_of(level) >= coverage_of(best) &&
            level->family->typical.first > last_place(best) &&
            (!latest || coverage_of(level) > coverage_of(latest)))
            latest = level;
    return latest ? latest : best;
}

bool gt_loop_find(struct gt_sequence *sequence, struct gt_span span, struct gt_loop *loop,
                  struct gt_doubt *doubt) {
    struct search search = {.sequence = sequence,
                            .window = {span.first, span.first + GT_MIN(gt_span_length(span),
                                                                       (uint32_t)GT_LOOP_WINDOW)}};
    struct gt_landmarks landmarks;
    gt_landmarks_find(sequence, search.window, &landmarks);
    GT_EACH (family, &landmarks.families)
        GT_PUSH(&search.levels, describe(sequence, family));

    mark_parts(&search);
    *doubt = (struct gt_doubt){0};
    GT_EACH (level, &search.levels)
        if (!level->is_part && level->family->count > FEW &&
            2 * level->family->covered > gt_span_length(search.window))
            doubt->parts = GT_MAX(doubt->parts, level->family->count);
    keep_innermost(&search);
    const struct level *level = choose_level(&search);
    if (level) {
        *doubt = level->doubt;
        *loop = (struct gt_loop){.typical = level->family->typical,
                                 .has_graph = level->has_graph,
                                 .ends_in_wait = level->wait_count,
                                 .waits_repeat = level->waits_repeat,
                                 .is_racy = level->wait_count == 1 && sequence->has_races,
                                 .count = level->family->count,
                                 .size = level->family->gap,
                                 .is_model = is_model(level)};
        gt_place_boundary(sequence, span, &landmarks, level->family, loop);
    }
    GT_VEC_FREE(&search.levels);
    gt_landmarks_free(&landmarks);
    return level;
}
