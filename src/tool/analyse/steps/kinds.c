// Sorts steps into kinds. Nothing here depends on the length of the run or the order of its
// requests, but for which kind comes first. What a ring has dropped counts towards that, and
// towards which steps are rare.
#include "tool/analyse/steps/clusters.h"

#include "shared/base/hash.h"
#include "tool/analyse/fingerprint.h"
#include "tool/analyse/totals.h"
#include "tool/base/map.h"

#include <math.h>
#include <string.h>

enum { READABLE_KINDS = 8 };

static const double SAME_LOOP = 0.7;

static uint32_t label_of(struct gt_sorter *sorter, struct gt_map *known, gt_str mark) {
    uint64_t *number = gt_map_at(known, mark);
    if (!*number) {
        enum gt_phase phase;
        char *label = gt_label_of_mark(gt_text_of(sorter->sequence->trace, mark), &phase);
        // Marks that each have a name of their own say nothing of kinds.
        bool has_room = sorter->labels.entries.count < GT_KIND_LIMIT / 2;
        *number = 1 + gt_intern(&sorter->labels, label, has_room ? strlen(label) : 0);
        if (*number > sorter->phases.count)
            GT_PUSH(&sorter->phases, phase);
        free(label);
    }
    return (uint32_t)*number - 1;
}

// Hashes are of names and not of keys, whose numbers depend on what ran first.
static void find_variants(struct gt_sorter *sorter) {
    struct gt_sequence *sequence = sorter->sequence;
    const struct gt_process *process = sequence->process;
    uint64_t *hashes = gt_alloc(sequence->site_count, sizeof *hashes);
    for (uint32_t i = 0; i < sequence->site_count; i++) {
        gt_str name = gt_name_of_site(process, gt_intern_data(&process->work_sites, i));
        hashes[i] = gt_hash_u64(sequence->trace->strings.entries.items[name].hash +
                                ((uint64_t)ceilf(sequence->log_blocks[i]) << 32));
    }
    struct gt_map places = {0}, labels = {0};
    label_of(sorter, &labels, 0);
    GT_EACH (step, sorter->steps) {
        struct gt_variant variant = {.example = gt_span_of_step(sequence, step),
                                     .step = step,
                                     .label = label_of(sorter, &labels, step->mark),
                                     .cluster = GT_NONE};
        double log_blocks = 0, size = 0;
        for (uint32_t at = variant.example.first; at < variant.example.end; at++) {
            if (gt_is_wait(sequence, at))
                continue;
            variant.hash += hashes[sequence->items.items[at]];
            log_blocks += sequence->log_blocks[sequence->items.items[at]];
            size++;
        }
        step->log_blocks = (float)(log_blocks / fmax(size, 1));
        uint64_t *place = gt_map_at(&places, variant.hash + variant.label);
        if (!*place) {
            GT_PUSH(&sorter->variants, variant);
            *place = sorter->variants.count;
        }
        // The example is from the later half of them, well away from warm-up.
        struct gt_variant *known = &sorter->variants.items[*place - 1];
        known->example = known->count & (known->count + 1) ? known->example : variant.example;
        known->count++;

        sorter->variant_of_step[step - sorter->steps->items] = (uint32_t)*place - 1;
    }
    gt_map_free(&places);
    gt_map_free(&labels);
    free(hashes);
}

// The most frequent variant that no cluster holds yet; where clusters run short, only one whose
// label has none.
static struct gt_variant *next_leader(struct gt_sorter *sorter, double least) {
    struct gt_variant *leader = NULL;
    bool has_room = sorter->count < GT_KIND_LIMIT / 2;
    GT_EACH (variant, &sorter->variants)
        if ((variant->cluster == GT_NONE || (has_room && variant->similarity < least)) &&
            (!leader || variant->count > leader->count ||
             (variant->count == leader->count && variant->hash < leader->hash)))
            leader = variant;
    return leader;
}

static struct gt_rec_kind_total recall(const struct gt_sorter *sorter,
                                       const struct gt_variant *variant) {
    const struct gt_sequence *sequence = sorter->sequence;
    if (!sequence->process->earlier)
        return (struct gt_rec_kind_total){0};
    struct gt_map fingerprint =
        gt_fingerprint_of(sequence->trace, sequence->process, variant->step);
    const struct gt_kind_total *total = gt_find_total(
        sequence->trace, sequence->process->earlier,
        (struct gt_kind_look){.label = gt_intern_data(&sorter->labels, variant->label),
                              .phase = sorter->phases.items[variant->label],
                              .is_marked = variant->step->mark,
                              .fingerprint = &fingerprint});
    gt_map_free(&fingerprint);
    return total ? total->sums : (struct gt_rec_kind_total){0};
}

// Each variant joins the leader that it is most like.
static void find_clusters(struct gt_sorter *sorter, double least) {
    struct gt_sequence *sequence = sorter->sequence;
    GT_EACH (variant, &sorter->variants)
        variant->cluster = GT_NONE;
    sorter->count = 0;
    for (struct gt_variant *leader; (leader = next_leader(sorter, least)); sorter->count++) {
        sorter->clusters[sorter->count] =
            (struct gt_cluster){.example = leader->example,
                                .label = leader->label,
                                .into = sorter->count,
                                .earlier = recall(sorter, leader),
                                .phase = sorter->phases.items[leader->label]};
        int64_t size = gt_bag_add(sequence, GT_BY_SHAPE, leader->example, 1).size;
        GT_EACH (variant, &sorter->variants) {
            if (variant->label != leader->label ||
                (variant->cluster != GT_NONE && variant->similarity > 0.9))
                continue;
            struct gt_overlap overlap = gt_bag_match(sequence, GT_BY_SHAPE, variant->example);
            double similarity =
                variant == leader
                    ? 1
                    : (double)overlap.shared / (double)GT_MAX(GT_MAX(overlap.size, size), 1);
            if (variant->cluster == GT_NONE || similarity > variant->similarity) {
                variant->cluster = sorter->count;
                variant->similarity = similarity;
            }
        }
        gt_bag_add(sequence, GT_BY_SHAPE, leader->example, -1);
    }
}

// Gives each step its cluster, and each cluster its runs.
static void count_runs(struct gt_sorter *sorter) {
    for (struct gt_cluster *cluster = sorter->clusters; cluster < sorter->clusters + sorter->count;
         cluster++) {
        cluster->count = cluster->run_count = 0;
        memset(cluster->followers, 0, sizeof cluster->followers);
    }
    GT_EACH (step, sorter->steps) {
        uint32_t index =
            sorter->variants.items[sorter->variant_of_step[step - sorter->steps->items]].cluster;
        step->oddity = sorter->clusters[index].is_odd ? (uint8_t)(index + 1) : 0;
        step->comes_first = sorter->clusters[index].comes_first;
        while (sorter->clusters[index].into != index)
            index = sorter->clusters[index].into;
        step->kind = (uint8_t)index;
        sorter->clusters[index].count++;
        bool is_first = step == sorter->steps->items;
        sorter->clusters[index].run_count += is_first || step[-1].kind != index;
    }
    uint32_t next = GT_NONE;
    for (size_t i = sorter->steps->count; i-- > 0;) {
        struct gt_cluster *cluster = &sorter->clusters[sorter->steps->items[i].kind];
        if (gt_has_long_runs(cluster))
            next = sorter->steps->items[i].kind;
        else if (next != GT_NONE)
            cluster->followers[next]++;
    }
}

static void merge_odd_steps(struct gt_sorter *sorter) {
    const struct gt_process *process = sorter->sequence->process;
    bool resumes = process->earlier && gt_resumes_steps(process);
    const struct gt_cluster *last = gt_last_cluster(sorter);
    sorter->steps->ends_in_loop = gt_has_long_runs(last) || last->earlier.flags & GT_KIND_IN_LOOP;
    for (struct gt_cluster *odd = sorter->clusters; odd < sorter->clusters + sorter->count; odd++) {
        odd->comes_first = resumes
                               ? odd->earlier.flags & GT_KIND_CAME_FIRST && !gt_has_long_runs(odd)
                               : gt_comes_first(sorter, odd);
        bool opens_run = odd->comes_first && sorter->steps->ends_in_loop;
        for (uint32_t i = 0; i < sorter->count && odd->count; i++) {
            const struct gt_cluster *usual = &sorter->clusters[i];
            if (usual->label == odd->label &&
                gt_is_rare(odd->count + odd->earlier.count, opens_run,
                           usual->count + usual->earlier.count) &&
                gt_share_within(sorter->sequence, GT_BY_SHAPE, usual->example, odd->example) >=
                    GT_ALL_OF_KIND) {
                odd->into = i;
                odd->is_odd = true;
                break;
            }
        }
    }
}

static uint32_t kind_count_of(const struct gt_sorter *sorter) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < sorter->count; i++)
        count += sorter->clusters[i].count > 0;
    return count;
}

// Steps that the program marked alike are one loop, whatever they do.
static void make_kinds(struct gt_sorter *sorter, struct gt_finder *finder) {
    struct gt_steps *steps = sorter->steps;
    const struct gt_cluster *clusters = sorter->clusters, *main = NULL;
    for (const struct gt_cluster *cluster = clusters; cluster < clusters + sorter->count; cluster++)
        if (!main || (cluster->count && cluster->is_interlude != main->is_interlude
                          ? main->is_interlude
                          : cluster->count > main->count))
            main = cluster;
    uint8_t kind_of[GT_KIND_LIMIT] = {0};
    for (const struct gt_cluster *cluster = clusters; cluster < clusters + sorter->count;
         cluster++) {
        if (!cluster->count)
            continue;
        // Where sizes change from each step to the next, one operation goes by many kernels' names.
        bool is_alike =
            steps->source == GT_STEPS_MARKS ||
            gt_similarity(sorter->sequence, GT_BY_NAME, cluster->example, main->example) >=
                (gt_has_long_runs(main) || main->phase ? SAME_LOOP : SAME_LOOP / 2);
        finder->kinds[kind_of[cluster - clusters] = (uint8_t)steps->kinds.count] =
            (struct gt_kind_traits){.example = cluster->example,
                                    .is_interlude = cluster->is_interlude,
                                    .is_in_loop =
                                        cluster == main || (is_alike && !cluster->is_interlude &&
                                                            cluster->label == main->label)};
        const char *label = gt_intern_data(&sorter->labels, cluster->label);
        GT_PUSH(&steps->kinds, (struct gt_kind){.label = *label ? gt_strdup(label) : NULL,
                                                .phase = cluster->phase,
                                                .count = cluster->count});
    }
    GT_EACH (step, steps) {
        struct gt_kind *kind = &steps->kinds.items[step->kind = kind_of[step->kind]];
        kind->log_blocks += step->log_blocks / (double)kind->count;
        steps->batches_continuously |= step != steps->items && step[-1].kind != step->kind &&
                                       kind->phase == GT_PHASE_DECODE &&
                                       steps->kinds.items[step[-1].kind].phase == GT_PHASE_DECODE;
    }
}

void gt_sort_into_kinds(struct gt_finder *finder) {
    struct gt_sorter *sorter = gt_alloc(1, sizeof *sorter);
    sorter->sequence = &finder->sequence;
    sorter->steps = finder->steps;
    sorter->variant_of_step = gt_alloc(finder->steps->count, sizeof(uint32_t));
    find_variants(sorter);
    for (int tries = 0; !tries || (tries < 3 && kind_count_of(sorter) > READABLE_KINDS); tries++) {
        find_clusters(sorter,
                      (sorter->sequence->has_grids ? GT_SAME_KIND : GT_SAME_KERNELS) / (1 + tries));
        count_runs(sorter);
        merge_odd_steps(sorter);
        count_runs(sorter);
        gt_find_phases(sorter);
        // The steps that followed it may all have been dropped.
        for (struct gt_cluster *each = sorter->clusters; each < sorter->clusters + sorter->count;
             each++)
            each->is_interlude |= each->comes_first && each->earlier.count &&
                                  !(each->earlier.flags & GT_KIND_IN_LOOP);
        count_runs(sorter);
    }
    make_kinds(sorter, finder);
    gt_find_first_tokens(finder);
    gt_intern_free(&sorter->labels);
    GT_VEC_FREE(&sorter->phases);
    GT_VEC_FREE(&sorter->variants);
    free(sorter->variant_of_step);
    free(sorter);
}
