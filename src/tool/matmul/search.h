// The plans worth trying for the wgmma kernel, and a model of their times.
#pragma once

#include "tool/matmul/plan.h"

enum { GT_QMM_MAX_PLANS = 256 };

// Fills `plans` with at least one, and returns how many.
uint32_t gt_qmm_list_plans(const struct gt_qmm_chip *chip, const struct gt_qmm_arguments *problem,
                           struct gt_qmm_plan plans[GT_QMM_MAX_PLANS]);

double gt_qmm_estimate_ns(const struct gt_qmm_chip *chip, const struct gt_qmm_arguments *problem,
                          const struct gt_qmm_plan *plan);
