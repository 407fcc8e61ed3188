#include "tool/model/totals.h"

void gt_totals_free(struct gt_totals *totals) {
    GT_EACH (kind, &totals->kinds)
        gt_map_free(&kind->fingerprint);
    GT_VEC_FREE(&totals->works);
    GT_VEC_FREE(&totals->waits);
    GT_VEC_FREE(&totals->kinds);
}
