#include "tool/launch/session.h"

#include "shared/base/clock.h"
#include "shared/format/control.h"
#include "shared/format/hints.h"
#include "shared/format/settings.h"
#include "tool/base/file.h"
#include "tool/base/processes.h"
#include "tool/base/terminal.h"
#include "tool/launch/child.h"
#include "tool/launch/diagnose.h"
#include "tool/launch/environment.h"
#include "tool/launch/helpers.h"
#include "tool/launch/pm_process.h"
#include "tool/launch/quote.h"
#include "tool/launch/signals.h"
#include "tool/read/native/folder.h"
#include "tool/read/native/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// How long to wait for processes that outlive the program. Helpers leave soon after their parent;
// a daemon never does.
enum { IDLE_GRACE_MS = 1000, GPU_GRACE_MS = 5000, POLL_MS = 20 };

int gt_session_open(struct gt_session *session, const struct gt_launch *launch,
                    struct gt_launch_result *result, struct gt_error *error) {
    *session = (struct gt_session){
        .launch = launch, .result = result, .command = gt_shell_words(launch->program)};
    *result = (struct gt_launch_result){0};
    gt_signals_hold();
    int outcome = gt_child_find(launch->program[0], &session->program_path, error);
    if (outcome < 0)
        result->status = GT_STATUS_CANNOT_START;
    return outcome;
}

// Saves the command line, for the report in case the launcher is killed.
static void write_command(const struct gt_session *session) {
    char *path = gt_format("%s/" GT_COMMAND_FILE, session->folder);
    struct gt_output output;
    if (gt_output_open(&output, path, GT_MODE_PRIVATE, NULL) == 0) {
        fputs(session->command, output.stream);
        gt_output_commit(&output, NULL);
    }
    free(path);
}

// With these, a process has its counters even if the disk is full by the time that it starts.
static void keep_spare_headers(const struct gt_session *session, bool are_wanted) {
    static const char zeros[GT_LIVE_BYTES];
    for (int i = 0; i < GT_SPARE_HEADER_COUNT; i++) {
        char *path = gt_format("%s/" GT_SPARE_HEADER "%d", session->folder, i);
        int file = are_wanted ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
        if (file < 0 || write(file, zeros, sizeof zeros) != sizeof zeros)
            unlink(path);
        if (file >= 0)
            close(file);
        free(path);
    }
}

static void survey(struct gt_session *session) {
    struct gt_folder_entries entries;
    gt_folder_list(session->folder, &entries, NULL);
    session->process_count = entries.list.count;
    session->running_count = 0;
    memset(session->counters, 0, sizeof session->counters);
    memset(session->losses, 0, sizeof session->losses);
    uint64_t flags = 0;
    GT_EACH (found, &entries.list) {
        const struct gt_process_info *info = &found->info;
        session->running_count += info->pid != session->run.pid && gt_raw_process_is_running(info);
        flags |= info->flags;
        for (int counter = 0; counter < GT_COUNTER_COUNT; counter++) {
            session->counters[counter] += (int64_t)info->counters[counter];
            session->result->has_work |= info->counters[counter] != 0;
        }
        for (int loss = 0; loss < GT_LOSS_KIND_COUNT; loss++)
            session->losses[loss] += info->losses[loss];
    }
    session->loss_causes = (uint32_t)flags >> GT_RECORDING_CAUSE_SHIFT;
    if (flags & GT_RECORDING_COUNTS_LATE)
        session->counters[GT_DISPATCHES] = GT_UNKNOWN;
    if (flags & GT_RECORDING_WAITS_UNKNOWN)
        session->counters[GT_WAITS] = session->counters[GT_WAIT_POINTS] = GT_UNKNOWN;
    gt_folder_entries_free(&entries);
}

static bool has_orphans(const struct gt_session *session) {
    char *inherited = gt_format(GT_ENV_FOLDER "=%s", session->folder);
    bool has_any = gt_orphans_remain(inherited, gt_helpers());
    free(inherited);
    return has_any;
}

// Returns whether any is left.
static bool wait_for_survivors(struct gt_session *session) {
    bool has_announced = session->launch->is_quiet;
    gt_signals_take_stop(); // clear those that were meant for the program
    for (;;) {
        bool has_survivors = has_orphans(session);
        survey(session);
        if (!has_survivors && !session->running_count)
            return false;
        gt_strays_watch(&session->strays);
        gt_folding_watch(&session->folding);
        uint64_t waited_ms = (gt_now_ns() - session->run.end_ns) / 1000000;
        if (gt_signals_take_stop() ||
            (!session->launch->waits_for_children &&
             waited_ms >= (session->running_count ? GPU_GRACE_MS : IDLE_GRACE_MS)))
            return true;
        if (!has_announced && waited_ms >= IDLE_GRACE_MS) {
            gt_say("the program has ended; waiting for the processes that it left running "
                   "(Ctrl-C stops waiting)");
            has_announced = true;
        }
        gt_signals_pause(POLL_MS);
    }
}

static void explain_empty_run(struct gt_session *session, bool has_survivors) {
    if (session->strays.warnings.count || gt_folder_has_hint(session->folder, GT_HINT_UNRECORDED)) {
        session->empty_kind = GT_NOTE_INCOMPLETE;
        session->empty_cause =
            gt_strdup("no GPU work was seen: what used the GPU could not be recorded");
        return;
    }
    if (has_survivors) {
        session->empty_kind = GT_NOTE_INCOMPLETE;
        session->empty_cause =
            gt_strdup("no GPU work was seen before the program ended, and it left processes "
                      "running; to record them, add --wait");
        return;
    }
    struct gt_empty_run run = {session->program_path, session->folder, session->result->status,
                               session->process_count > 0};
    session->empty_cause = gt_diagnose_empty_run(&run, &session->empty_kind);
}

// Warns before the start, since a server may run for hours before anyone sees an empty trace. A
// program that cannot load the library does not get it preloaded, since the loader might abort.
static int make_environment(const struct gt_session *session, struct gt_environment *environment,
                            struct gt_error *error) {
    char *advice = gt_diagnose_program(session->program_path);
    if (advice)
        gt_say("%s", advice);
    int outcome =
        gt_environment_make(environment, session->launch, session->folder, !advice, error);
    free(advice);
    return outcome;
}

int gt_session_run(struct gt_session *session, struct gt_error *error) {
    struct gt_environment environment = {0};
    keep_spare_headers(session, true);
    write_command(session);
    int outcome = make_environment(session, &environment, error);
    struct gt_pm_process sampler = gt_pm_process_start(session->launch, session->folder);
    pid_t pid = 0;
    if (outcome == 0) {
        gt_folding_open(&session->folding, session->folder, environment.keep,
                        environment.is_keep_default);
        outcome = gt_child_start(session->launch, session->program_path, environment.entries.items,
                                 &pid, error);
        gt_folding_spare(&session->folding, pid);
        session->result->status = outcome < 0 ? GT_STATUS_CANNOT_START : 0;
    }
    bool has_survivors = false;
    if (outcome == 0) {
        session->result->has_run = true;
        session->neighbours = session->launch->is_count_only ? NULL : gt_neighbours_watch();
        gt_child_wait(session->launch, pid, &session->strays, &session->folding, session->result);
        gt_neighbours_stop(session->neighbours);
        session->run =
            (struct gt_run_info){session->command, session->result->status, pid, gt_now_ns()};
        has_survivors = wait_for_survivors(session);
        gt_pm_process_stop(&sampler);
        if (!gt_folding_finish(&session->folding) && !session->launch->is_quiet)
            gt_say("the process that folds the ring into totals hung, and was killed");
        keep_spare_headers(session, false);
        if (access(session->folder, F_OK) != 0)
            outcome = gt_fail(error, ENOENT,
                              "%s was removed while the program ran, and the recording with it; "
                              "record into a folder that the program leaves alone",
                              session->folder);
        else if (!session->result->has_work)
            explain_empty_run(session, has_survivors);
    }
    gt_pm_process_stop(&sampler);
    gt_environment_free(&environment, has_survivors);
    return outcome;
}

static void add_notes(const struct gt_session *session, struct gt_sink *sink) {
    GT_EACH (warning, &session->strays.warnings)
        sink->note(sink, GT_NOTE_INCOMPLETE, *warning);
    if (session->empty_cause)
        sink->note(sink, session->empty_kind, session->empty_cause);
}

int gt_session_read(const struct gt_session *session, struct gt_sink *sink,
                    struct gt_error *error) {
    int outcome =
        gt_folder_read(session->folder, &session->run, (struct gt_window){0}, sink, error);
    add_notes(session, sink);
    gt_neighbours_note(session->neighbours, session->folder, sink);
    return outcome;
}

void gt_session_read_totals(const struct gt_session *session, struct gt_sink *sink) {
    gt_folder_read_headers(session->folder, &session->run, sink);
    add_notes(session, sink);
}

void gt_session_close(struct gt_session *session, bool keeps_folder) {
    gt_folding_close(&session->folding);
    if (session->folder && !keeps_folder)
        gt_folder_remove(session->folder);
    gt_neighbours_free(session->neighbours);
    free(session->folder);
    free(session->program_path);
    free(session->command);
    free(session->empty_cause);
    gt_strays_free(&session->strays);
    gt_signals_release();
}
