#include "tool/analyse/steps/sequence.h"

#include "shared/base/hash.h"
#include "tool/base/map.h"

#include <math.h>

enum { RACE_SAMPLES = 1000 };
enum { LONGEST_RUN = 24, LARGEST_LAYER = 256, REPEAT_SEARCH_LIMIT = 1 << 13 };

static bool is_dispatch(const struct gt_process *process, const struct gt_work_site *site) {
    return site->kind == GT_WORK_KERNEL ||
           (process->totals[GT_DISPATCHES] == GT_UNKNOWN && site->kind >= GT_WORK_BATCH);
}

// Numbers keys from 0 as they come.
static uint32_t number_of(struct gt_map *numbers, uint64_t key) {
    uint64_t *number = gt_map_at(numbers, key);
    if (!*number)
        *number = numbers->count;
    return (uint32_t)*number - 1;
}

// Work that was recorded without its grid must not seem to differ from the rest for that. So a
// kernel's grids count only where all of them are known.
static void key_sites(struct gt_sequence *sequence) {
    const struct gt_process *process = sequence->process;
    uint32_t count = sequence->site_count, *names = sequence->keys[GT_BY_NAME];
    bool *lacks_grid = gt_alloc(count, sizeof *lacks_grid);
    bool *is_used = gt_alloc(count, sizeof *is_used); // a time may have replaced a site
    GT_EACH (work, &process->works)
        is_used[work->site] = true;
    struct gt_map numbers = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct gt_work_site *site = gt_intern_data(&process->work_sites, i);
        names[i] = sequence->keys[GT_BY_SHAPE][i] = GT_NONE;
        if (!is_dispatch(process, site))
            continue;
        names[i] = number_of(&numbers, gt_name_of_site(process, site));
        lacks_grid[names[i]] |= is_used[i] && !site->grid[0];
    }
    gt_map_free(&numbers);
    for (uint32_t i = 0; i < count; i++) {
        if (names[i] == GT_NONE)
            continue;
        if (!lacks_grid[names[i]])
            sequence->log_blocks[i] =
                (float)log2(gt_blocks_of(gt_intern_data(&process->work_sites, i)));
        sequence->has_grids |= !lacks_grid[names[i]];
        uint64_t size = (uint64_t)ceilf(sequence->log_blocks[i]);
        sequence->keys[GT_BY_SHAPE][i] = number_of(&numbers, size << 32 | names[i]);
    }
    gt_map_free(&numbers);
    free(lacks_grid);
    free(is_used);
}

// The threads that commit a round's dispatches.
struct crew {
    uint32_t first, last, call_count, switch_count;
};

static bool find_races(const struct gt_sequence *sequence) {
    const struct gt_process *process = sequence->process;
    const struct gt_call *calls = process->calls.items;
    struct crew crew = {0}, before = {0};
    size_t rounds = 0, shared = 0, changes = 0;
    uint32_t wait = gt_wait_from(process, calls[sequence->calls.first].start_ns);
    for (uint32_t call = sequence->calls.first;
         process->threads.count > 1 && call < sequence->calls.end && rounds < RACE_SAMPLES;
         call++) {
        const struct gt_call_site *site = gt_site_of_call(process, &calls[call]);
        if (site->kind == GT_CALL_COMMIT) {
            crew.first = crew.call_count++ ? crew.first : site->thread;
            crew.switch_count += crew.call_count > 1 && site->thread != crew.last;
            crew.last = site->thread;
        }
        int64_t until_ns = call + 1 < process->calls.count ? calls[call + 1].start_ns : INT64_MAX;
        bool ends_round = false;
        for (; wait < process->waits.count && process->waits.items[wait].start_ns < until_ns;
             wait++)
            ends_round = crew.call_count;
        if (!ends_round)
            continue;
        shared += 2 * crew.switch_count >= crew.call_count;
        changes += rounds++ && (crew.first != before.first || crew.last != before.last);
        before = crew;
        crew = (struct crew){0};
    }
    return changes && 2 * shared > rounds;
}

static uint32_t first_item_from(const struct gt_process *process, const struct gt_anchor *anchor,
                                uint32_t call) {
    return anchor->first_item +
           (uint32_t)(gt_first_work(process, call) - gt_first_work(process, anchor->call));
}

static void list_items(struct gt_sequence *sequence, uint32_t thread) {
    const struct gt_process *process = sequence->process;
    const struct gt_call *calls = process->calls.items;
    const struct gt_wait *waits = process->waits.items;
    struct gt_map endings = {0};
    uint32_t round = 0, wait = gt_wait_from(process, calls[sequence->calls.first].start_ns);
    GT_PUSH(&sequence->anchors, (struct gt_anchor){sequence->calls.first, 0});
    for (uint32_t call = sequence->calls.first; call < sequence->calls.end; call++) {
        if (thread == GT_NONE || gt_site_of_call(process, &calls[call])->thread == thread)
            for (size_t i = calls[call].first_work; i < gt_first_work(process, call + 1); i++)
                if (sequence->keys[GT_BY_NAME][process->works.items[i].site] != GT_NONE)
                    sequence->items.items[sequence->items.count++] = process->works.items[i].site;
        int64_t until_ns = call + 1 < process->calls.count ? calls[call + 1].start_ns : INT64_MAX;
        for (; wait < process->waits.count && waits[wait].start_ns < until_ns; wait++) {
            uint32_t end = (uint32_t)sequence->items.count;
            if (round == end || (thread != GT_NONE && waits[wait].thread != thread))
                continue;
            uint32_t ending[] = {waits[wait].name, waits[wait].caller,
                                 gt_symbol_at(sequence, round), gt_symbol_at(sequence, end - 1)};
            size_t size = sequence->has_races ? sizeof ending / 2 : sizeof ending;
            uint32_t number = number_of(&endings, gt_hash_bytes(ending, size, 0));
            sequence->items.items[sequence->items.count++] = sequence->site_count + number;
            round = end + 1;
        }
        struct gt_anchor next = {call + 1, (uint32_t)sequence->items.count};
        if (next.first_item != first_item_from(process, GT_LAST(&sequence->anchors), next.call))
            GT_PUSH(&sequence->anchors, next);
    }
    gt_map_free(&endings);
}

void gt_sequence_init(struct gt_sequence *sequence, const struct gt_trace *trace,
                      const struct gt_process *process, struct gt_call_range calls,
                      uint32_t thread) {
    uint32_t count = (uint32_t)process->work_sites.entries.count;
    *sequence = (struct gt_sequence){
        .trace = trace,
        .process = process,
        .calls = calls,
        .site_count = count,
        .keys = {gt_alloc(count, sizeof(uint32_t)), gt_alloc(count, sizeof(uint32_t))},
        .log_blocks = gt_alloc(count, sizeof(float)),
        .bag = gt_alloc(count, sizeof(int32_t)),
    };
    size_t work_count = gt_first_work(process, calls.end) - gt_first_work(process, calls.first);
    GT_RESERVE(&sequence->items, work_count + GT_MIN(work_count, process->waits.count));
    key_sites(sequence);
    sequence->has_races = thread == GT_NONE && find_races(sequence);
    list_items(sequence, thread);
}

void gt_sequence_free(struct gt_sequence *sequence) {
    GT_VEC_FREE(&sequence->items);
    GT_VEC_FREE(&sequence->anchors);
    free(sequence->keys[GT_BY_NAME]);
    free(sequence->keys[GT_BY_SHAPE]);
    free(sequence->log_blocks);
    free(sequence->bag);
}

const char *gt_name_at(const struct gt_sequence *sequence, uint32_t at) {
    const struct gt_work_site *site =
        gt_intern_data(&sequence->process->work_sites, sequence->items.items[at]);
    return gt_text_of(sequence->trace, gt_name_of_site(sequence->process, site));
}

// The last anchor that is beyond neither the call nor the item.
static const struct gt_anchor *anchor_at(const struct gt_sequence *sequence, uint32_t call,
                                         uint32_t item) {
    const struct gt_anchor *found = sequence->anchors.items;
    for (size_t count = sequence->anchors.count, half; (half = count / 2); count -= half)
        if (found[half].call <= call && found[half].first_item <= item)
            found += half;
    return found;
}

struct gt_span gt_span_of_calls(const struct gt_sequence *sequence, uint32_t first, uint32_t end) {
    return (struct gt_span){
        first_item_from(sequence->process, anchor_at(sequence, first, GT_NONE), first),
        first_item_from(sequence->process, anchor_at(sequence, end, GT_NONE), end)};
}

uint32_t gt_call_of_item(const struct gt_sequence *sequence, uint32_t at) {
    const struct gt_anchor *anchor = anchor_at(sequence, sequence->calls.end - 1, at);
    uint32_t call = anchor->call;
    uint32_t end = anchor == GT_LAST(&sequence->anchors) ? sequence->calls.end : anchor[1].call;
    for (uint32_t count = end - call, half; (half = count / 2); count -= half)
        if (first_item_from(sequence->process, anchor, call + half) <= at)
            call += half;
    return call;
}

uint32_t gt_dispatches_in(const struct gt_sequence *sequence, struct gt_span span) {
    uint32_t count = 0;
    for (uint32_t at = span.first; at < span.end; at++)
        count += !gt_is_wait(sequence, at);
    return count;
}

struct gt_overlap gt_bag_add(struct gt_sequence *sequence, enum gt_key_kind by, struct gt_span span,
                             int sign) {
    struct gt_overlap overlap = {0};
    for (uint32_t at = span.first; at < span.end; at++) {
        uint32_t key = gt_key_at(sequence, by, at);
        if (key == GT_NONE)
            continue;
        overlap.size++;
        overlap.shared += sequence->bag[key] > 0;
        sequence->bag[key] += sign;
    }
    return overlap;
}

struct gt_overlap gt_bag_match(struct gt_sequence *sequence, enum gt_key_kind by,
                               struct gt_span span) {
    struct gt_overlap overlap = gt_bag_add(sequence, by, span, -1);
    gt_bag_add(sequence, by, span, 1);
    return overlap;
}

double gt_share_within(struct gt_sequence *sequence, enum gt_key_kind by, struct gt_span span,
                       struct gt_span other) {
    gt_bag_add(sequence, by, other, 1);
    struct gt_overlap overlap = gt_bag_match(sequence, by, span);
    gt_bag_add(sequence, by, other, -1);
    return overlap.size ? (double)overlap.shared / (double)overlap.size : 0;
}

double gt_similarity(struct gt_sequence *sequence, enum gt_key_kind by, struct gt_span a,
                     struct gt_span b) {
    return gt_dispatches_in(sequence, a) > gt_dispatches_in(sequence, b)
               ? gt_share_within(sequence, by, a, b)
               : gt_share_within(sequence, by, b, a);
}

static bool has_three_kernels(const uint32_t *run, uint32_t length) {
    uint32_t second = run[0];
    for (uint32_t i = 1; i < length; i++) {
        if (run[i] != run[0] && second != run[0] && run[i] != second)
            return true;
        second = run[i] == run[0] ? second : run[i];
    }
    return false;
}

// A layer repeats its norms, so in a span that could be one, a run must be a good part of it. A run
// has three kernels or more, since loading and autotuning repeat one or two.
double gt_repeated_share(const struct gt_sequence *sequence, struct gt_span span, unsigned times) {
    span.end = span.first + GT_MIN(gt_span_length(span), (uint32_t)REPEAT_SEARCH_LIMIT);
    uint32_t count = gt_dispatches_in(sequence, span);
    uint32_t length =
        count > LARGEST_LAYER ? 4 : GT_MIN(GT_MAX(count / 5, 3U), (uint32_t)LONGEST_RUN);
    uint32_t run[LONGEST_RUN] = {0}, size = 0, repeated = 0, counted_until = 0;
    struct gt_map seen = {0};
    for (uint32_t at = span.first; at < span.end; at++) {
        if (gt_is_wait(sequence, at))
            continue;
        memmove(run + 1, run, (length - 1) * sizeof *run);
        run[0] = gt_symbol_at(sequence, at);
        if (++size >= length && has_three_kernels(run, length) &&
            (*gt_map_at(&seen, gt_hash_bytes(run, length * sizeof *run, 0)))++ >= times) {
            repeated += GT_MIN(size - counted_until, length);
            counted_until = size;
        }
    }
    gt_map_free(&seen);
    return size ? (double)repeated / size : 0;
}

uint64_t gt_hash_of_waits(const struct gt_sequence *sequence, struct gt_span span) {
    uint64_t hash = 0;
    for (uint32_t at = span.first; at < span.end; at++)
        hash = gt_is_wait(sequence, at) ? gt_hash_u64(hash + gt_symbol_at(sequence, at)) : hash;
    return hash;
}

bool gt_has_graph(const struct gt_sequence *sequence, struct gt_span span) {
    // A call that holds half of the span holds one of its quarter points.
    for (uint32_t at = span.first; at < span.end; at += GT_MAX(gt_span_length(span) / 4, 1U)) {
        uint32_t call = gt_call_of_item(sequence, at);
        struct gt_span launched = gt_span_of_calls(sequence, call, call + 1);
        if ((sequence->process->calls.items[call].flags & GT_CALL_GRAPH) &&
            2 * gt_span_length(launched) >= gt_span_length(span))
            return true;
    }
    return false;
}
