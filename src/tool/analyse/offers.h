// The changes that might be suggested, before the best are chosen. Private to analyse/.
#pragma once

#include "tool/analyse/what_if.h"

enum gt_offer_form {
    GT_OFFER_WAIT,
    GT_OFFER_SYNCS,
    GT_OFFER_BATCH,
    GT_OFFER_FEWER,
    GT_OFFER_EAGER,
    GT_OFFER_HOST,
    GT_OFFER_CODE, // the host's work in one place
    GT_OFFER_FUSE,
    GT_OFFER_WORK,
    GT_OFFER_COPY,
    GT_OFFER_ALLOCATION,
    GT_OFFER_LOADING,
    GT_OFFER_SPLIT,
};

// One suggestion, summed over the kinds to which it applies.
struct gt_offer {
    enum gt_offer_form form;
    char *title;
    const char *kernel;
    double saving_ns, count, time_ns; // the evidence: how often it comes, and what that takes
    gt_stack stack;
    const struct gt_roofline *roofline; // a kernel's, whose saving leaves out its floor; or NULL
    const struct gt_tally *tally;       // that kernel
    bool is_one_commit;                 // a wait's step is encoded whole before the GPU gets any
};

struct gt_adviser {
    const struct gt_report *report;
    const struct gt_analysis *analysis;
    GT_VEC(struct gt_offer) offers;
    struct gt_intern titles; // numbered as the offers are
    struct gt_map pauses_ns; // of all steps so far, by the work that follows

    // The steps in hand: how many they stand for, and what turns the split's times into theirs.
    const struct gt_selection *selection;
    const struct gt_split *split;
    double step_count, idle_scale, work_scale;
    struct gt_replay *replay;
};

// Adds the offers for the steps in hand.
void gt_offer_all(struct gt_adviser *adviser);
