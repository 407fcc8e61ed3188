// Clusters of steps on their way to becoming kinds.
#pragma once

#include "tool/analyse/fingerprint.h"
#include "tool/analyse/steps/stages.h"

struct gt_variant { // steps with one label and exactly the same work
    uint64_t hash;
    struct gt_span example;
    const struct gt_step *step; // the first
    uint32_t label, count, cluster;
    double similarity; // to that cluster's example
};

struct gt_cluster {
    struct gt_span example;
    uint32_t label, count, into;      // `into` is its own index until it is merged
    struct gt_rec_kind_total earlier; // what a ring has dropped of it
    enum gt_phase phase;
    uint32_t run_count;                // unbroken runs of its steps
    uint32_t followers[GT_KIND_LIMIT]; // how often each cluster with long runs is the next such
    bool is_interlude, comes_first, is_odd;
};

struct gt_sorter {
    struct gt_sequence *sequence;
    struct gt_steps *steps;
    struct gt_intern labels;      // the first is ""
    GT_VEC(enum gt_phase) phases; // of each label
    GT_VEC(struct gt_variant) variants;
    uint32_t *variant_of_step;
    struct gt_cluster clusters[GT_KIND_LIMIT];
    uint32_t count;
};

static inline bool gt_has_long_runs(const struct gt_cluster *cluster) {
    return 2 * (uint64_t)cluster->count > 5 * (uint64_t)cluster->run_count;
}

// Whether a cluster has short runs, the first of which precedes any long one.
bool gt_comes_first(const struct gt_sorter *sorter, const struct gt_cluster *cluster);

// That of the last step, but for one that the end of a reading has cut.
const struct gt_cluster *gt_last_cluster(const struct gt_sorter *sorter);

// Gives clusters their phases, and points `into` of all short runs of prefill at one.
void gt_find_phases(struct gt_sorter *sorter);

// Once the kinds are made.
void gt_find_first_tokens(struct gt_finder *finder);
