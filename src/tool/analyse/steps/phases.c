// Finds which kinds of step are prefill and which decode.
#include "tool/analyse/steps/clusters.h"

#include <math.h>
#include <string.h>

// The cluster with long runs that most often follows this one, or NULL.
static struct gt_cluster *follower_of(struct gt_sorter *sorter, const struct gt_cluster *cluster) {
    struct gt_cluster *best = NULL;
    for (uint32_t i = 0, most = 0; i < sorter->count; i++)
        if (cluster->followers[i] > most) {
            best = &sorter->clusters[i];
            most = cluster->followers[i];
        }
    return best;
}

const struct gt_cluster *gt_last_cluster(const struct gt_sorter *sorter) {
    bool is_cut = sorter->sequence->process->goes_on && sorter->steps->count > 1;
    return &sorter->clusters[(GT_LAST(sorter->steps) - is_cut)->kind];
}

bool gt_comes_first(const struct gt_sorter *sorter, const struct gt_cluster *cluster) {
    size_t index = (size_t)(cluster - sorter->clusters);
    const struct gt_step *step = sorter->steps->items;
    while (step->kind != index && step < GT_LAST(sorter->steps) &&
           !gt_has_long_runs(&sorter->clusters[step->kind]))
        step++;
    return step->kind == index && !gt_has_long_runs(cluster);
}

// The first cluster of a run that ends otherwise opens each request, where one that ends it, such
// as the check of a draft, closes each.
static bool opens_run(const struct gt_sorter *sorter, const struct gt_cluster *cluster) {
    return gt_comes_first(sorter, cluster) && gt_has_long_runs(gt_last_cluster(sorter));
}

struct contrast {  // of two steps, kernel by kernel
    double common; // the share of their dispatches that have the same names, whatever their sizes
    double log_ratio; // of the first one's blocks to the other's, in those kernels
    double log_size;  // the same, in all of their kernels
    double depth;     // the first one's dispatches over the other's
};

static struct contrast compare(const struct gt_sequence *sequence, struct gt_span a,
                               struct gt_span b) {
    struct sums {
        double count, log_blocks;
    }(*sums)[2] = gt_alloc(sequence->site_count, sizeof *sums);
    double sizes[2] = {0}, log_sums[2] = {0}, ratio_sum = 0;
    for (int side = 0; side < 2; side++) {
        for (uint32_t at = side ? b.first : a.first; at < (side ? b.end : a.end); at++) {
            if (gt_is_wait(sequence, at))
                continue;
            struct sums *sum = &sums[gt_key_at(sequence, GT_BY_NAME, at)][side];
            sum->count++;
            sum->log_blocks += sequence->log_blocks[sequence->items.items[at]];
            log_sums[side] += sequence->log_blocks[sequence->items.items[at]];
            sizes[side]++;
        }
    }
    struct contrast result = {.depth = sizes[0] / fmax(sizes[1], 1),
                              .log_size = log_sums[0] / fmax(sizes[0], 1) -
                                          log_sums[1] / fmax(sizes[1], 1)};
    for (uint32_t key = 0; key < sequence->site_count; key++) {
        const struct sums *sum = sums[key];
        if (!sum[0].count || !sum[1].count)
            continue;
        double share = fmin(sum[0].count / sizes[0], sum[1].count / sizes[1]);
        result.common += share;
        ratio_sum += share * (sum[0].log_blocks / sum[0].count - sum[1].log_blocks / sum[1].count);
    }
    result.log_ratio = result.common > 0 ? ratio_sum / result.common : 0;
    free(sums);
    return result;
}

static bool is_training(const struct gt_sequence *sequence, struct gt_span span) {
    static const char *const words[] = {"backward", "bwd", "wgrad"};
    for (uint32_t at = span.first; at < span.end; at++) {
        const char *name = gt_is_wait(sequence, at) ? "" : gt_name_at(sequence, at);
        for (size_t i = 0; i < GT_COUNT_OF(words); i++)
            if (strcasestr(name, words[i]))
                return true;
    }
    return false;
}

static bool may_decode(const struct gt_sorter *sorter, const struct gt_cluster *prefill,
                       const struct gt_cluster *decode) {
    const struct gt_sequence *sequence = sorter->sequence;
    return (sorter->steps->marker ||
            (gt_is_model(sequence, prefill->example) && gt_is_model(sequence, decode->example))) &&
           !is_training(sequence, decode->example);
}

static bool has_last_kernel_of(struct gt_sequence *sequence, enum gt_key_kind by,
                               struct gt_span span, struct gt_span other) {
    if (gt_span_length(other) < 2)
        return true;
    other.first = other.end - 1 - gt_is_wait(sequence, other.end - 1);
    span.first = span.end - GT_MIN(gt_span_length(span), 3U);
    return gt_share_within(sequence, by, other, span) > 0;
}

// Where prompts come in chunks or answers are short, the runs tell nothing. Then prefill opens the
// run, with other kernels on far larger grids, and recurs no more often than decode.
static bool find_opening_prefill(struct gt_sorter *sorter) {
    struct gt_cluster *prefill = &sorter->clusters[sorter->steps->items->kind], *decode = prefill;
    for (struct gt_cluster *each = sorter->clusters; each < sorter->clusters + sorter->count;
         each++)
        decode =
            each != prefill && (decode == prefill || each->count > decode->count) ? each : decode;
    if (prefill->phase || decode->phase || decode->count < prefill->count ||
        (prefill->run_count < 2 && decode->count < 2 * prefill->count) ||
        gt_last_cluster(sorter)->count < decode->count || !may_decode(sorter, prefill, decode))
        return false;
    struct contrast comparison = compare(sorter->sequence, prefill->example, decode->example);
    if (comparison.common < 0.2 || comparison.common > 0.9 || comparison.log_ratio < 3 ||
        comparison.depth > 2 || comparison.depth < 0.5 ||
        !has_last_kernel_of(sorter->sequence, GT_BY_SHAPE, prefill->example, decode->example))
        return false;
    prefill->phase = GT_PHASE_PREFILL;
    prefill->is_interlude = true;
    decode->phase = GT_PHASE_DECODE;
    decode->is_interlude = false;
    return true;
}

// Prefill comes singly, and long runs of decode follow it. It is the same model on far more
// tokens, or else a model that opens each request, as an encoder does.
static bool is_prefill_for(struct gt_sorter *sorter, const struct gt_cluster *cluster,
                           const struct gt_cluster *decode) {
    struct gt_sequence *sequence = sorter->sequence;
    if (!may_decode(sorter, cluster, decode))
        return false;
    struct contrast comparison = compare(sequence, cluster->example, decode->example);
    double depth = comparison.depth;
    bool is_same_model = comparison.common >= 0.2, opens = opens_run(sorter, cluster);
    // One token and many take other kernels, where batches of two sizes need not.
    if (is_same_model && comparison.log_ratio >= 2 && depth <= 2 && depth >= 0.5)
        return opens || comparison.common < 0.99;
    if (!opens || comparison.log_size < -0.5 ||
        !(is_same_model || comparison.log_size >= 2 || !sequence->has_grids ||
          has_last_kernel_of(sequence, GT_BY_NAME, cluster->example, decode->example)))
        return false;
    return cluster->count > 1 ? comparison.log_ratio >= 1 || depth >= 1.5 || comparison.common < 0.5
                              : is_same_model && (comparison.log_ratio >= 2 || depth >= 1.5);
}

// Other programs use ggml too, so no pass is called prefill unless another is decode.
static void find_ggml_phases(struct gt_sorter *sorter) {
    uint32_t votes[GT_KIND_LIMIT][3] = {0};
    bool has_decode = false;
    GT_EACH (variant, &sorter->variants) {
        enum gt_phase phase = gt_phase_of_ggml_pass(sorter->sequence, variant->example);
        votes[variant->cluster][phase] += variant->count;
        has_decode |= phase == GT_PHASE_DECODE;
    }
    // Of a prompt's passes only the last has logits.
    for (uint32_t i = 0; has_decode && i < sorter->count; i++)
        sorter->clusters[i].phase =
            2 * votes[i][GT_PHASE_DECODE] > sorter->clusters[i].count           ? GT_PHASE_DECODE
            : GT_RARE * votes[i][GT_PHASE_PREFILL] >= sorter->clusters[i].count ? GT_PHASE_PREFILL
                                                                                : GT_PHASE_UNKNOWN;
}

static void infer_phases(struct gt_sorter *sorter) {
    if (sorter->steps->marker && strstr(sorter->steps->marker, "ggml"))
        find_ggml_phases(sorter);
    struct gt_cluster *clusters = sorter->clusters, *end = clusters + sorter->count;
    bool is_sure[GT_KIND_LIMIT] = {0}, has_prefill = false;
    for (struct gt_cluster *cluster = clusters; cluster < end; cluster++) {
        struct gt_cluster *decode =
            cluster->count && !gt_has_long_runs(cluster) ? follower_of(sorter, cluster) : NULL;
        cluster->is_interlude = cluster->phase == GT_PHASE_PREFILL || (decode && !cluster->phase);
        if (decode && !cluster->phase && decode->phase != GT_PHASE_PREFILL &&
            is_prefill_for(sorter, cluster, decode)) {
            cluster->phase = GT_PHASE_PREFILL;
            decode->phase = GT_PHASE_DECODE;
            is_sure[cluster - clusters] = is_sure[decode - clusters] = has_prefill = true;
        }
    }
    bool is_by_opening = !has_prefill && find_opening_prefill(sorter);
    for (struct gt_cluster *cluster = clusters; is_by_opening && cluster < end; cluster++)
        has_prefill |= is_sure[cluster - clusters] = cluster->phase;
    // A short prompt or a passing batch size is what it is most like.
    for (struct gt_cluster *cluster = clusters; has_prefill && cluster < end; cluster++) {
        double best = 0.4;
        for (struct gt_cluster *sure = clusters;
             cluster->count && !is_sure[cluster - clusters] && sure < end; sure++) {
            if (!is_sure[sure - clusters] || sure->label != cluster->label ||
                (sure->phase == GT_PHASE_PREFILL && gt_has_long_runs(cluster)))
                continue;
            struct contrast comparison = compare(sorter->sequence, cluster->example, sure->example);
            if (comparison.common > best && comparison.depth <= 4 && comparison.depth >= 0.25) {
                best = comparison.common;
                cluster->phase = sure->phase;
                cluster->is_interlude = sure->phase == GT_PHASE_PREFILL;
            }
        }
    }
}

// Where another model often comes between them, as in speculative decoding, passes are not tokens.
static void doubt_phases(struct gt_sorter *sorter) {
    size_t other_count = 0;
    struct gt_cluster *end = sorter->clusters + sorter->count;
    const struct gt_cluster *last = gt_last_cluster(sorter);
    for (const struct gt_cluster *cluster = sorter->clusters; cluster < end; cluster++) {
        // No request ends in a prefill, but one ends in a deeper model's check of a draft.
        const struct gt_cluster *draft = follower_of(sorter, cluster);
        bool is_check = last->is_interlude && draft &&
                        gt_span_length(cluster->example) >= 2 * gt_span_length(draft->example);
        other_count += cluster->is_interlude && (!cluster->phase || is_check) ? cluster->count : 0;
    }
    for (struct gt_cluster *cluster = sorter->clusters; cluster < end; cluster++)
        if (GT_RARE * other_count >= sorter->steps->count)
            cluster->phase = sorter->phases.items[cluster->label];
}

// Prompts come in every length, and a kind for each would be too many to read.
static void merge_prefills(struct gt_sorter *sorter) {
    for (uint32_t label = 0; label < sorter->phases.count; label++) {
        uint32_t members[GT_KIND_LIMIT], count = 0;
        for (uint32_t i = 0; i < sorter->count; i++)
            if (sorter->clusters[i].count && sorter->clusters[i].label == label &&
                sorter->clusters[i].phase == GT_PHASE_PREFILL &&
                !gt_has_long_runs(&sorter->clusters[i]))
                members[count++] = i;
        for (uint32_t i = 1; i < count; i++)
            sorter->clusters[members[i]].into = members[0];
    }
}

void gt_find_phases(struct gt_sorter *sorter) {
    infer_phases(sorter);
    doubt_phases(sorter);
    merge_prefills(sorter);
}

// A prefill that ends as decode does gives a token; an encoder, or a prompt's early chunk, does
// not. Servers that name their prefills sample after every chunk, so there only the last counts.
void gt_find_first_tokens(struct gt_finder *finder) {
    struct gt_steps *steps = finder->steps;
    const struct gt_kind *kinds = steps->kinds.items;
    struct gt_span decode = {0};
    for (size_t i = 0; i < steps->kinds.count; i++)
        decode = kinds[i].phase == GT_PHASE_DECODE ? finder->kinds[i].example : decode;
    GT_EACH (step, steps) {
        if (kinds[step->kind].phase != GT_PHASE_PREFILL)
            continue;
        bool is_last = step == GT_LAST(steps) || kinds[step[1].kind].phase != GT_PHASE_PREFILL;
        bool is_named = kinds[step->kind].label;
        is_last |= steps->marker && strstr(steps->marker, "_new_"); // it names only first chunks
        step->gives_first_token =
            (is_last && (is_named || steps->marker)) ||
            (!is_named && has_last_kernel_of(&finder->sequence, GT_BY_NAME,
                                             gt_span_of_step(&finder->sequence, step), decode));
    }
}
