// One run of a program, from an empty folder to a recording that is ready to read.
#pragma once

#include "tool/launch/folding.h"
#include "tool/launch/launch.h"
#include "tool/launch/neighbours.h"
#include "tool/launch/strays.h"
#include "tool/read/native/sink.h"

struct gt_session {
    const struct gt_launch *launch;
    struct gt_launch_result *result;
    char *program_path, *command;
    char *folder; // the caller makes it, and the session frees the text
    struct gt_run_info run;
    struct gt_neighbour_watch *neighbours; // or NULL
    struct gt_folding folding;

    size_t process_count, running_count;
    int64_t counters[GT_COUNTER_COUNT]; // GT_UNKNOWN where only a report can tell, or none can
    uint32_t loss_causes;
    struct gt_strays strays;
    uint64_t losses[GT_LOSS_KIND_COUNT];
    char *empty_cause; // where no GPU work was seen
    enum gt_note_kind empty_kind;
};

// Finds the program. Signals are held from here until `close`, which must follow either way.
int gt_session_open(struct gt_session *session, const struct gt_launch *launch,
                    struct gt_launch_result *result, struct gt_error *error);

// Runs the program to its end, and waits a while for what it leaves running.
int gt_session_run(struct gt_session *session, struct gt_error *error);

int gt_session_read(const struct gt_session *session, struct gt_sink *sink, struct gt_error *error);

// Gives the sink each process's totals, and none of its records.
void gt_session_read_totals(const struct gt_session *session, struct gt_sink *sink);

void gt_session_close(struct gt_session *session, bool keeps_folder);
