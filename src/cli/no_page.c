// Stands in until src/page has its code.
#include "page/page.h"

void gt_write_report_page(FILE *out, const struct gt_report *report, const char *name) {
    (void)report;
    gt_write_diff_page(out, NULL, name, name);
}

void gt_write_diff_page(FILE *out, const struct gt_diff *diff, const char *a_name,
                        const char *b_name) {
    (void)diff, (void)a_name, (void)b_name;
    fputs("This build has no page.\n", out);
}
