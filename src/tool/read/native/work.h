// Joins one process's calls with their work items and GPU spans.
#pragma once

#include "tool/read/native/correlations.h"
#include "tool/read/native/definitions.h"
#include "tool/read/native/matcher.h"

// A kernel of a call that computes a product. Which of them do so shows once they have their times.
struct gt_matmul_work {
    uint64_t matmul, part; // as in gt_rec_work
    uint32_t work, declared_site;
};

struct gt_work_joiner {
    struct gt_definitions *definitions;
    struct gt_correlations correlations;
    struct gt_matcher matcher;
    uint32_t call;    // the current thread's latest, or GT_NONE
    uint32_t queue;   // of that call
    gt_stack stack;   // likewise
    bool takes_spans; // spans have begun, so no more calls will come
    bool has_untimed_commits;
    size_t declared_count; // work items that calls declared; set with `takes_spans`
    GT_VEC(struct gt_matmul_work) matmul_works;
    int64_t latest_span_ns;
    int64_t extra_kernel_count; // spans of kernels that no call declared
};

void gt_join_call(struct gt_work_joiner *joiner, const struct gt_rec_call *call, uint32_t thread,
                  int64_t time_ns);

// `time_ns` is the thread's latest, for work whose call was lost.
void gt_join_work(struct gt_work_joiner *joiner, const struct gt_rec_work *work, uint32_t thread,
                  int64_t time_ns);

void gt_join_span(struct gt_work_joiner *joiner, const struct gt_rec_span *span);

// Work whose GPU times were expected and never arrived.
struct gt_pending_work {
    int64_t count, first_call_ns;
};

// Frees the joiner's tables.
struct gt_pending_work gt_join_finish(struct gt_work_joiner *joiner);
