// Chooses the windows in which the launcher samples hardware counters (shared/format/pm_board.h).
// Call these only under --roofline, after a launch has been recorded and with no lock held.
#pragma once

#include "shared/format/records.h"

#include <cuda.h>

void gt_cuda_pm_kernel_launched(const struct gt_rec_call *call, CUstream stream, uint32_t kernel,
                                const struct gt_rec_shape *shape);
void gt_cuda_pm_graph_launched(const struct gt_rec_call *call, CUstream stream, CUgraphExec graph);

void gt_cuda_pm_forked(void);
