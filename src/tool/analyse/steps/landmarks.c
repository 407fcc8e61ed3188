#include "tool/analyse/steps/landmarks.h"

#include "shared/base/hash.h"
#include "tool/base/map.h"
#include "tool/base/sort.h"

enum { LEAST_TRIALS = 12, LEAST_REPEATS = 8, LEAST_MEMBERS = 3 };
enum { GAP_SAMPLES = 63, TYPICAL_SAMPLES = 15, HASHED_ITEMS = 256, FAMILY_LIMIT = 256 };

// A feature is an item's symbol, and in its high half either nothing or what precedes the item.
static gt_feature in_context(const struct gt_sequence *sequence, uint32_t at) {
    uint32_t before = at, context;
    if (gt_is_wait(sequence, at)) {
        while (before && !gt_is_wait(sequence, before - 1))
            before--;
        context = at - before;
    } else {
        before -= at && gt_is_wait(sequence, at - 1);
        context = before ? gt_symbol_at(sequence, before - 1) + 1 : GT_NONE;
    }
    return (uint64_t)context << 32 | gt_symbol_at(sequence, at);
}

bool gt_feature_is_at(const struct gt_sequence *sequence, gt_feature feature, uint32_t at) {
    return (uint32_t)feature == gt_symbol_at(sequence, at) &&
           (!(feature >> 32) || feature == in_context(sequence, at));
}

// A fixed stride could fall in step with the program.
static uint32_t sample_index(uint32_t count, uint32_t sample, uint32_t sample_count) {
    uint32_t first = (uint32_t)((uint64_t)count * sample / sample_count);
    uint32_t end = (uint32_t)((uint64_t)count * (sample + 1) / sample_count);
    return first + (uint32_t)(gt_hash_u64(sample + 1) % GT_MAX(end - first, 1U));
}

struct gt_span gt_sample_iteration(const struct gt_family *family, uint32_t sample,
                                   uint32_t sample_count) {
    const uint32_t *place = family->places + sample_index(family->count - 1, sample, sample_count);
    return (struct gt_span){place[0], place[1]};
}

uint32_t gt_places_in(const struct gt_family *family, struct gt_span span) {
    return (uint32_t)(gt_count_below(family->places, family->count, span.end) -
                      gt_count_below(family->places, family->count, span.first));
}

static int compare_words(const void *a, const void *b) {
    return GT_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

// Returns whether most gaps are within a factor of two of the median.
static bool measure_gaps(struct gt_landmark *landmark) {
    const uint32_t *places = landmark->places;
    uint32_t gap_count = landmark->count - 1, even_count = 0;
    uint32_t sample_count = GT_MIN(gap_count, (uint32_t)GAP_SAMPLES);
    uint64_t gaps[GAP_SAMPLES];
    for (uint32_t i = 0; i < sample_count; i++) {
        uint32_t index = sample_index(gap_count, i, sample_count);
        gaps[i] = (uint64_t)(places[index + 1] - places[index]) << 32 | places[index];
    }
    qsort(gaps, sample_count, sizeof *gaps, compare_words);
    landmark->gap = (uint32_t)(gaps[(sample_count - 1) / 2] >> 32);
    landmark->typical = (uint32_t)gaps[(sample_count - 1) / 2];
    for (uint32_t i = 0; i < gap_count; i++) {
        uint32_t gap = places[i + 1] - places[i];
        bool is_even = gap <= 2 * landmark->gap && 2 * gap >= landmark->gap;
        even_count += is_even;
        landmark->covered += is_even ? gap : 0;
    }
    return 5 * (uint64_t)even_count >= 3 * (uint64_t)gap_count;
}

// Lists each feature's places, with a counting sort.
static void place_features(const struct gt_sequence *sequence, struct gt_span window,
                           struct gt_landmarks *landmarks) {
    size_t count = 2 * (size_t)gt_span_length(window);
    uint32_t *numbers = gt_alloc(count, sizeof *numbers);
    struct gt_map known = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t at = window.first + (uint32_t)(i / 2);
        gt_feature feature = i % 2 ? in_context(sequence, at) : gt_symbol_at(sequence, at);
        uint64_t *number = gt_map_at(&known, feature);
        if (!*number) {
            GT_PUSH(&landmarks->members, (struct gt_landmark){.feature = feature});
            *number = landmarks->members.count;
        }
        landmarks->members.items[numbers[i] = (uint32_t)*number - 1].count++;
    }
    uint32_t *end = landmarks->places = gt_alloc(count, sizeof *end);
    GT_EACH (landmark, &landmarks->members)
        landmark->places = end += landmark->count;
    for (size_t i = count; i-- > 0;) {
        struct gt_landmark *landmark = &landmarks->members.items[numbers[i]];
        landmarks->places[--landmark->places - landmarks->places] =
            window.first + (uint32_t)(i / 2);
    }
    gt_map_free(&known);
    free(numbers);
}

static int compare_landmarks(const void *first, const void *second) {
    const struct gt_landmark *a = first, *b = second;
    return a->count != b->count ? GT_ORDER(a->count, b->count)
           : a->gap != b->gap   ? GT_ORDER(a->gap, b->gap)
                                : GT_ORDER(a->feature, b->feature);
}

static int compare_weights(const void *first, const void *second) {
    const struct gt_family *a = first, *b = second;
    return GT_ORDER((uint64_t)b->covered * b->member_count, (uint64_t)a->covered * a->member_count);
}

static int compare_gaps(const void *first, const void *second) {
    const struct gt_family *a = first, *b = second;
    return a->gap != b->gap ? GT_ORDER(a->gap, b->gap) : GT_ORDER(a->first_member, b->first_member);
}

// Two landmarks of one loop alternate.
static bool is_member(const struct gt_family *family, const struct gt_landmark *landmark) {
    if (landmark->count != family->count)
        return false;
    bool is_later = landmark->places[0] >= family->places[0];
    const uint32_t *early = is_later ? family->places : landmark->places;
    const uint32_t *late = is_later ? landmark->places : family->places;
    for (uint32_t i = 0; i + 1 < family->count; i++)
        if (late[i] < early[i] || late[i] >= early[i + 1])
            return false;
    return true;
}

static void add_family(const struct gt_sequence *sequence, struct gt_landmarks *landmarks,
                       uint32_t first) {
    struct gt_landmark *members = landmarks->members.items, leader = members[first];
    struct gt_family family = {.places = leader.places,
                               .count = leader.count,
                               .gap = leader.gap,
                               .covered = leader.covered,
                               .first_member = first,
                               .typical = {leader.typical, leader.typical + leader.gap}};
    size_t end = GT_MIN(landmarks->members.count, (size_t)first + FAMILY_LIMIT);
    for (size_t i = first; i < end && members[i].count == leader.count; i++) {
        struct gt_landmark member = members[i];
        if (!is_member(&family, &member))
            continue;
        members[i] = members[first + family.member_count];
        members[first + family.member_count++] = member;
        family.has_wait |= (uint32_t)member.feature >= sequence->site_count;
        family.kernel_count += member.feature < sequence->site_count;
    }
    GT_PUSH(&landmarks->families, family);
}

static bool is_stronger(const struct gt_family *a, const struct gt_family *b) {
    return a->kernel_count != b->kernel_count ? a->kernel_count > b->kernel_count
           : a->kernel_count && a->member_count != b->member_count
               ? a->member_count > b->member_count
           : a->count != b->count ? a->count > b->count
                                  : a->first_member < b->first_member;
}

// A loop has several families, since some of its landmarks also come elsewhere, or skip an
// iteration. The one with the most kernels is the least likely to, and stands for them all.
static void keep_one_for_each_loop(const struct gt_sequence *sequence,
                                   struct gt_landmarks *landmarks) {
    bool is_lesser[FAMILY_LIMIT] = {0};
    GT_EACH (a, &landmarks->families) {
        GT_EACH (b, &landmarks->families)
            is_lesser[a - landmarks->families.items] |=
                is_stronger(b, a) && 4 * GT_MAX(a->gap, b->gap) <= 5 * GT_MIN(a->gap, b->gap) &&
                10 * ((uint64_t)b->covered + b->gap) >= 9 * (uint64_t)a->covered &&
                gt_places_in(b, a->typical) == 1 &&
                (!a->has_wait || gt_hash_of_waits(sequence, b->typical));
    }
    size_t kept = 0;
    for (size_t i = 0; i < landmarks->families.count; i++)
        if (!is_lesser[i])
            landmarks->families.items[kept++] = landmarks->families.items[i];
    landmarks->families.count = kept;
}

// A prefill may be as long as a token, so the typical iteration is the commonest of that length.
static void choose_typical(const struct gt_sequence *sequence, struct gt_family *family) {
    uint32_t sample_count = GT_MIN(family->count - 1, (uint32_t)TYPICAL_SAMPLES), most = 1;
    uint64_t hashes[TYPICAL_SAMPLES] = {0};
    for (uint32_t i = 0; i < sample_count; i++) {
        // From both ends inwards, so that the middle has the last word.
        struct gt_span span =
            gt_sample_iteration(family, i % 2 ? sample_count - 1 - i / 2 : i / 2, sample_count);
        if (gt_span_length(span) != family->gap)
            continue;
        for (uint32_t at = span.first; at < GT_MIN(span.end, span.first + HASHED_ITEMS); at++)
            hashes[i] = gt_hash_u64(hashes[i] + gt_key_at(sequence, GT_BY_SHAPE, at) + 1);
        uint32_t count = 0;
        for (uint32_t j = 0; j <= i; j++)
            count += hashes[j] == hashes[i];
        if (count > most) {
            most = count;
            family->typical = span;
        }
    }
}

// Whether what follows two items is mostly not what followed them the last time.
static bool is_disordered(const struct gt_sequence *sequence, struct gt_span window) {
    struct gt_map successors = {0};
    uint32_t trials = 0, hits = 0;
    for (uint32_t at = window.first; at + 2 < window.end; at++) {
        uint64_t *next = gt_map_at(&successors, (uint64_t)gt_symbol_at(sequence, at) << 32 |
                                                    gt_symbol_at(sequence, at + 1));
        trials += *next != 0;
        hits += *next == gt_symbol_at(sequence, at + 2) + 1;
        *next = gt_symbol_at(sequence, at + 2) + 1;
    }
    gt_map_free(&successors);
    return trials >= LEAST_TRIALS && 3 * hits < trials;
}

// In disordered work some features come at even gaps by chance. They do not come often at exactly
// one gap, or in step with others.
static void drop_accidents(struct gt_landmarks *landmarks) {
    size_t kept = 0;
    GT_EACH (family, &landmarks->families) {
        uint32_t exact = 0;
        for (uint32_t i = 0; i + 1 < family->count; i++)
            exact += family->places[i + 1] - family->places[i] == family->gap;
        if (family->count > LEAST_REPEATS &&
            (family->member_count >= LEAST_MEMBERS || 4 * exact >= 3 * family->count))
            landmarks->families.items[kept++] = *family;
    }
    landmarks->families.count = kept;
}

void gt_landmarks_find(const struct gt_sequence *sequence, struct gt_span window,
                       struct gt_landmarks *landmarks) {
    *landmarks = (struct gt_landmarks){0};
    place_features(sequence, window, landmarks);
    size_t kept = 0;
    GT_EACH (landmark, &landmarks->members)
        if (landmark->count > 1 && measure_gaps(landmark))
            landmarks->members.items[kept++] = *landmark;
    landmarks->members.count = kept;
    GT_SORT(&landmarks->members, compare_landmarks);
    for (uint32_t first = 0; first < kept; first += GT_LAST(&landmarks->families)->member_count)
        add_family(sequence, landmarks, first);
    if (is_disordered(sequence, window))
        drop_accidents(landmarks);
    GT_SORT(&landmarks->families, compare_weights);
    landmarks->families.count = GT_MIN(landmarks->families.count, (size_t)FAMILY_LIMIT);
    keep_one_for_each_loop(sequence, landmarks);
    GT_SORT(&landmarks->families, compare_gaps);
    GT_EACH (family, &landmarks->families)
        choose_typical(sequence, family);
}

void gt_landmarks_free(struct gt_landmarks *landmarks) {
    GT_VEC_FREE(&landmarks->families);
    GT_VEC_FREE(&landmarks->members);
    free(landmarks->places);
}
