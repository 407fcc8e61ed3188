#include "tool/capture/request.h"

#include "shared/base/clock.h"
#include "shared/format/settings.h"
#include "tool/base/file.h"
#include "tool/base/processes.h"
#include "tool/base/terminal.h"
#include "tool/capture/claim.h"
#include "tool/capture/follow.h"
#include "tool/launch/ceilings.h"
#include "tool/launch/environment.h"
#include "tool/read/native/enrich.h"
#include "tool/read/native/folder.h"
#include "tool/read/native/pack.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#define SECOND_NS UINT64_C(1000000000)
#define STOP_TIMEOUT_NS (10 * SECOND_NS) // longer than the program waits for its last GPU times

enum { POLL_NS = 5000000, SEARCH_POLL_NS = 100000000 };
enum { WATCH_BYTES = 64 << 20 }; // the ring in which a program with no recording awaits a slow step

struct capture_client {
    const struct gt_request *request;
    struct gt_request_result *result;
    struct gt_running_list list;
    GT_VEC(struct gt_follower) followers; // one for each program
    char *folder;                         // where each process writes its part
    uint64_t start_ns;
    size_t main_weight; // the works of the busiest process with steps, which a report describes
    bool has_said_waiting, wants_ceilings;
    struct gt_error *error;
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal_number) {
    (void)signal_number;
    is_interrupted = true;
}

static int pause_for(struct capture_client *client, long duration_ns, const char *awaited) {
    nanosleep(&(struct timespec){.tv_nsec = duration_ns}, NULL);
    uint64_t elapsed_ns = gt_now_ns() - client->start_ns, timeout_s = client->request->timeout_s;
    if (is_interrupted)
        return gt_fail(client->error, EINTR, "interrupted; nothing was captured");
    if (timeout_s && elapsed_ns / SECOND_NS >= timeout_s)
        return gt_fail(client->error, ETIMEDOUT,
                       "gave up after %" PRIu64 " s of waiting for %s; give the program some work",
                       timeout_s, awaited);
    if (elapsed_ns > 2 * SECOND_NS && !client->has_said_waiting) {
        gt_say("waiting for %s; Ctrl-C stops", awaited);
        client->has_said_waiting = true;
    }
    return 0;
}

static int check_single(const struct gt_running_list *list, struct gt_error *error) {
    const struct gt_running *first = list->programs.items;
    GT_EACH (program, &list->programs)
        if (program->root_pid != first->root_pid)
            return gt_fail(error, EINVAL,
                           "more than one program is running under gputally, such as %d (%.64s) "
                           "and %d (%.64s); give the PID of one",
                           (int)first->pid, first->header->program, (int)program->pid,
                           program->header->program);
    return 0;
}

// Retries briefly when it finds nothing, since a launcher that has just started has no program yet.
static int find_programs(struct capture_client *client) {
    pid_t pid = client->request->pid;
    for (;;) {
        int result = gt_running_find(pid, &client->list, client->error);
        if (result < 0 || client->list.programs.count)
            return result < 0 ? result : check_single(&client->list, client->error);
        if (!client->list.unstarted_count && gt_now_ns() - client->start_ns > SECOND_NS / 2)
            break;
        result = pause_for(client, SEARCH_POLL_NS, "the program's first GPU call");
        if (result < 0)
            return result;
    }
    const char *fix = "start it with 'gputally record --on-demand -- PROGRAM'";
    return pid ? gt_fail(client->error, ESRCH, "process %d is not running under gputally; %s",
                         (int)pid, fix)
               : gt_fail(client->error, ESRCH, "no program of yours is running under gputally; %s",
                         fix);
}

// Makes the folder beside the trace: that disk is likely to have room, and the program may have a
// private /tmp.
static int make_folder(struct capture_client *client, const struct gt_output *output) {
    char *beside = output->temporary_path ? gt_format("%s.parts-XXXXXX", output->path) : NULL;
    if (beside && mkdtemp(beside))
        client->folder = realpath(beside, NULL);
    free(beside);
    if (!client->folder)
        client->folder = gt_temporary_folder(client->error);
    return client->folder ? 0 : -EIO;
}

static struct gt_control *control_of(const struct gt_follower *follower) {
    return gt_control_of(follower->program->header);
}

static bool is_gone(const struct gt_running *program) {
    return program->header->flags & GT_RECORDING_ENDED || !gt_pid_is_alive(program->pid);
}

// An exit answers the request, with no stop, some time before the process is gone.
static bool was_ended_by_exit(const struct gt_follower *follower) {
    const struct gt_control *control = control_of(follower);
    return !follower->has_enough && control->start_ns && !control->stop_ns &&
           (control->state == GT_CONTROL_DONE || is_gone(follower->program));
}

static void ask(struct gt_follower *follower) {
    const struct gt_request *request = follower->request;
    follower->is_asked = true;
    follower->lost_before = follower->program->header->losses[GT_LOSS_RECORDS];
    follower->window.since_ns = gt_now_ns();
    gt_hold_update(&follower->hold, follower->window.since_ns);
    gt_claim_ask(follower->program, follower->part_path,
                 request->kind == GT_REQUEST_STEPS ? request->step_count : 0,
                 request->kind == GT_REQUEST_SLOW ? WATCH_BYTES : 0);
}

struct progress {
    size_t unstarted_count, running_count, done_count;
};

static struct progress advance(struct capture_client *client) {
    struct progress progress = {0};
    GT_EACH (follower, &client->followers) {
        const struct gt_control *control = control_of(follower);
        if (follower->is_asked)
            gt_hold_update(&follower->hold, follower->window.since_ns);
        if (is_gone(follower->program) || (follower->is_asked && was_ended_by_exit(follower)))
            continue;
        if (control->state == GT_CONTROL_IDLE)
            ask(follower);
        uint32_t state = control->state;
        if (state == GT_CONTROL_RUNNING)
            gt_follower_look(follower);
        if (follower->has_enough)
            gt_claim_stop(follower->program);
        if (follower->has_enough || state == GT_CONTROL_DONE)
            progress.done_count++;
        else if (state == GT_CONTROL_RUNNING)
            progress.running_count++;
        else
            progress.unstarted_count++;
    }
    return progress;
}

// Waits for the captures. A process that has not started one a second after another has finished is
// treated as idle, as a job's parent process usually is. One process's slow step does for all.
static int await_work(struct capture_client *client) {
    static const char *const awaited[] = {[GT_REQUEST_STEPS] = "the program's next steps",
                                          [GT_REQUEST_SECONDS] = "the time to pass",
                                          [GT_REQUEST_SLOW] = "a slow step"};
    const struct gt_request *request = client->request;
    for (uint64_t start_ns = gt_now_ns(), first_done_ns = 0;;) {
        struct progress progress = advance(client);
        uint64_t now_ns = gt_now_ns();
        if (progress.done_count && !first_done_ns)
            first_done_ns = now_ns;
        bool is_in_grace_period = !first_done_ns || now_ns - first_done_ns < SECOND_NS;
        if (!progress.running_count && !(progress.unstarted_count && is_in_grace_period)) {
            client->result->shortfall = first_done_ns ? GT_SHORTFALL_NONE : GT_SHORTFALL_ENDED;
            return 0;
        }
        if ((request->kind == GT_REQUEST_SLOW && first_done_ns) ||
            (request->kind == GT_REQUEST_SECONDS && now_ns - start_ns >= request->duration_ns))
            return 0;
        int result = pause_for(client, POLL_NS, awaited[request->kind]);
        if (result < 0)
            return result;
    }
}

// A second Ctrl-C ends the wait for the last GPU times.
static void stop_all(struct capture_client *client) {
    GT_EACH (follower, &client->followers) {
        follower->is_asked &=
            !gt_control_move(control_of(follower), GT_CONTROL_ASKED, GT_CONTROL_IDLE);
        gt_claim_stop(follower->program);
    }
    is_interrupted = false;
    uint64_t deadline_ns = gt_now_ns() + STOP_TIMEOUT_NS;
    GT_EACH (follower, &client->followers)
        while (control_of(follower)->state == GT_CONTROL_RUNNING && !is_gone(follower->program) &&
               !is_interrupted && gt_now_ns() < deadline_ns)
            nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
}

static int check_answers(const struct capture_client *client) {
    GT_EACH (follower, &client->followers) {
        const struct gt_control *control = control_of(follower);
        int code = control->state == GT_CONTROL_DONE ? -control->result : 0;
        int pid = (int)follower->program->pid;
        if (code == EALREADY)
            return gt_fail(client->error, EBUSY,
                           "process %d is making a capture of its own; try again after it", pid);
        if (code == ETIMEDOUT)
            return gt_fail(
                client->error, code,
                "process %d dropped the capture while this command was stopped; ask again", pid);
        if (code > 0)
            return gt_fail(client->error, code,
                           "process %d cannot write into %s: %s; choose another folder with -o",
                           pid, client->folder, strerror(code));
    }
    return 0;
}

static void count_part(struct capture_client *client, const struct gt_follower *follower,
                       const struct gt_capture_part *part) {
    struct gt_request_result *result = client->result;
    uint64_t step_count = part->steps.numbered_count;
    bool counts_steps = client->request->kind == GT_REQUEST_STEPS;
    size_t weight = part->steps.source == GT_STEPS_RUN ? 0 : part->process->works.count;
    if (!result->process_count++ ||
        (counts_steps ? step_count < result->step_count : weight > client->main_weight))
        result->step_count = step_count;
    client->main_weight = GT_MAX(client->main_weight, weight);
    if (counts_steps && !result->shortfall && was_ended_by_exit(follower))
        result->shortfall = GT_SHORTFALL_ENDED;
    result->covered_ns =
        GT_MAX(result->covered_ns, part->process->end_ns - part->process->start_ns);
    if (follower->slow_ns > result->slow_ns) {
        result->slow_ns = follower->slow_ns;
        result->usual_ns = follower->usual_ns;
    }
}

static void note_losses(struct capture_client *client, const struct gt_follower *follower,
                        const struct gt_capture_part *part) {
    const struct gt_recording_header *header = follower->program->header;
    uint64_t lost_count = header->losses[GT_LOSS_RECORDS];
    if (client->request->kind == GT_REQUEST_LAST ? !lost_count || part->process
                                                 : lost_count == follower->lost_before)
        return;
    client->result->shortfall = GT_SHORTFALL_LOST;
    client->result->loss_causes |= header->flags >> GT_RECORDING_CAUSE_SHIFT;
}

static void pack(struct capture_client *client, FILE *out) {
    char *command = gt_format("%.255s", client->list.programs.items->header->program);
    struct gt_sink *packer = gt_packer_new(out, NULL);
    struct gt_sink *adder = gt_ceilings_sink_new(packer, true, false); // in use: it never measures
    struct gt_sink *enricher = gt_enricher_new(NULL, client->wants_ceilings ? adder : packer);
    packer->run(packer, &(struct gt_run_info){.command = command, .status = GT_UNKNOWN});
    GT_EACH (follower, &client->followers) {
        if (!follower->is_asked)
            continue;
        struct gt_capture_part part;
        gt_follower_cut(follower, &part);
        if (part.process) {
            gt_capture_part_free(&part);
            gt_capture_part_read(gt_follower_source(follower), follower->window, enricher, &part);
        }
        if (part.process)
            count_part(client, follower, &part);
        note_losses(client, follower, &part);
        gt_capture_part_free(&part);
        free(follower->window.marks);
    }
    gt_enricher_free(enricher);
    gt_ceilings_sink_free(adder);
    gt_packer_finish(packer);
    free(command);
}

// `waited` is what ended the wait, whose message stands unless there is a better one.
static int explain_empty(const struct capture_client *client, int waited) {
    const struct gt_request *request = client->request;
    if (client->result->shortfall == GT_SHORTFALL_LOST) {
        char *causes = gt_loss_causes_text(client->result->loss_causes);
        gt_fail(client->error, ENODATA,
                "nothing was captured: the program's records are lost to %s%s", causes,
                client->result->loss_causes & 1U << GT_CAUSE_MAX_SIZE
                    ? "; start it with --keep instead, which makes room by dropping the oldest"
                    : "");
        free(causes);
        return -ENODATA;
    }
    if (waited < 0)
        return waited;
    if (client->result->shortfall == GT_SHORTFALL_ENDED || request->kind == GT_REQUEST_STEPS ||
        request->kind == GT_REQUEST_SLOW)
        return gt_fail(client->error, ENODATA, "the program ended before any step was captured");
    return gt_fail(client->error, ENODATA,
                   "nothing was captured: the GPU was given no work in %s%s",
                   request->kind == GT_REQUEST_LAST ? "the last " : "",
                   gt_show_duration((int64_t)request->duration_ns).text);
}

static int take_future(struct capture_client *client, FILE *out) {
    struct gt_claims *claims;
    int result = gt_claims_take(&client->list, &claims, client->error), waited = 0;
    if (result == 0) {
        waited = await_work(client);
        if (waited < 0)
            client->result->shortfall =
                waited == -EINTR ? GT_SHORTFALL_INTERRUPTED : GT_SHORTFALL_TIMED_OUT;
        stop_all(client);
        result = check_answers(client);
    }
    if (result == 0)
        pack(client, out);
    gt_claims_release(claims);
    return result || client->result->process_count ? result : explain_empty(client, waited);
}

// It only reads, so any number may do it at once, and during another capture.
static int take_past(struct capture_client *client, FILE *out) {
    uint64_t now_ns = gt_now_ns();
    bool has_recording = false;
    GT_EACH (follower, &client->followers) {
        has_recording |= follower->is_asked = follower->program->recording;
        follower->window.since_ns = now_ns - GT_MIN(now_ns - 1, client->request->duration_ns);
        follower->window.until_ns = INT64_MAX; // up to the moment at which it is read
    }
    if (!has_recording)
        return gt_fail(client->error, EINVAL,
                       "process %d keeps no recording of its past; start it with 'gputally record "
                       "--keep 5m -- PROGRAM'",
                       (int)client->list.programs.items->pid);
    pack(client, out);
    return client->result->process_count ? 0 : explain_empty(client, 0);
}

// Its ancestors are asked too, since a worker that sets its title overwrites its environment.
static bool runs_with_roofline(pid_t pid) {
    enum { ANCESTOR_MAX_COUNT = 16 };
    struct gt_pid_status status;
    for (int i = 0; i < ANCESTOR_MAX_COUNT && gt_pid_status(pid, &status); i++) {
        if (gt_pid_started_with(pid, GT_ENV_ROOFLINE "=1"))
            return true;
        pid = status.parent;
    }
    return false;
}

static int take(struct capture_client *client, FILE *out) {
    bool is_past = client->request->kind == GT_REQUEST_LAST;
    GT_EACH (program, &client->list.programs)
        GT_PUSH(&client->followers,
                (struct gt_follower){.request = client->request,
                                     .program = program,
                                     .part_path = gt_format("%s/%d" GT_RECORDING_SUFFIX,
                                                            client->folder, (int)program->pid),
                                     .window.is_capture = !is_past});
    GT_EACH (follower, &client->followers) {
        gt_hold_open(&follower->hold, follower->program, client->folder);
        client->wants_ceilings |= runs_with_roofline(follower->program->pid);
    }
    int result = is_past ? take_past(client, out) : take_future(client, out);
    GT_EACH (follower, &client->followers) {
        gt_hold_close(&follower->hold);
        free(follower->part_path);
    }
    GT_VEC_FREE(&client->followers);
    return result;
}

static int capture_into(struct capture_client *client, const char *path) {
    struct gt_output output;
    int result = gt_output_open(&output, path, GT_MODE_PRIVATE, client->error);
    if (result < 0)
        return result;
    result = make_folder(client, &output);
    if (result == 0)
        result = take(client, output.stream);
    if (client->folder)
        gt_folder_remove(client->folder);
    free(client->folder);
    if (result == 0)
        return gt_output_commit(&output, client->error);
    gt_output_discard(&output);
    return result;
}

int gt_request_capture(const struct gt_request *request, struct gt_request_result *answers,
                       struct gt_error *error) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < GT_COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART},
                  NULL);
    *answers = (struct gt_request_result){0};
    struct capture_client client = {
        .request = request, .result = answers, .start_ns = gt_now_ns(), .error = error};
    int result = find_programs(&client);
    if (result == 0) {
        pid_t pid = request->pid ? request->pid : client.list.programs.items->pid;
        char *path =
            request->path ? gt_strdup(request->path) : gt_format("gputally-%d.gtally", (int)pid);
        result = capture_into(&client, path);
        if (result == 0)
            answers->path = path;
        else
            free(path);
    }
    gt_running_list_free(&client.list);
    return result;
}
