#include "tool/read/native/pm_files.h"

#include "shared/format/pm_board.h"
#include "tool/base/memory.h"
#include "tool/read/native/raw.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static FILE *open_in(const char *folder, const char *name) {
    char *path = gt_format("%s/%s", folder, name);
    int file = gt_raw_open(path, NULL);
    free(path);
    return file < 0 ? NULL : fdopen(file, "r");
}

void gt_pm_add_samples(const char *folder, const struct gt_process_info *info,
                       struct gt_sink *sink) {
    FILE *in = open_in(folder, GT_PM_SAMPLES_FILE);
    if (!in)
        return;
    for (struct gt_pm_stored_sample stored; fread(&stored, sizeof stored, 1, in) == 1;)
        if (stored.pid == info->pid && stored.sample.time_ns >= info->start_ns &&
            (!info->end_ns || stored.sample.time_ns <= info->end_ns))
            sink->record(sink,
                         &(struct gt_wide_record){.type = GT_REC_PM_SAMPLE,
                                                  .field_count = GT_FIELD_COUNT(stored.sample),
                                                  .fields = (uint64_t *)&stored.sample});
    fclose(in);
}

void gt_pm_add_note(const char *folder, struct gt_sink *sink) {
    struct gt_pm_board board;
    FILE *in = open_in(folder, GT_PM_BOARD_FILE), *samples = open_in(folder, GT_PM_SAMPLES_FILE);
    if (in && fread(&board, sizeof board, 1, in) == 1 && board.is_wanted &&
        (*board.trouble || !samples))
        gt_sink_note(sink, GT_NOTE_INFO, "%s: %.*s",
                     samples ? "some hardware counters are missing"
                             : "no hardware counters, so only cuBLAS's kernels have bytes",
                     (int)sizeof board.trouble,
                     *board.trouble ? board.trouble
                                    : "they are sampled once timed work repeats, and it did not "
                                      "repeat for long enough; time more steps");
    if (in)
        fclose(in);
    if (samples)
        fclose(samples);
}
