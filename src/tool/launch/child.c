#include "tool/launch/child.h"

#include "shared/base/clock.h"
#include "tool/base/processes.h"
#include "tool/launch/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_STATUS = 128 };

// Returns 0 or an errno.
static int check_runnable(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) == 0 ? 0 : EACCES;
}

static int search_path(const char *name, char **path) {
    const char *folders = getenv("PATH");
    int code = ENOENT;
    for (const char *at = folders ? folders : "/usr/bin:/bin"; *name; at++) {
        size_t length = strcspn(at, ":");
        char *candidate = gt_format("%.*s/%s", length ? (int)length : 1, length ? at : ".", name);
        int problem = check_runnable(candidate);
        if (!problem) {
            *path = candidate;
            return 0;
        }
        if (problem == EACCES && access(candidate, F_OK) == 0)
            code = EACCES;
        free(candidate);
        at += length;
        if (!*at)
            break;
    }
    return code;
}

static const char *fix_for_missing(const char *name) {
    if (strchr(name, '='))
        return "set variables before 'gputally'"; // on macOS, `env` would remove the probes
    if (strchr(name, ' '))
        return "gputally runs no shell, so give each argument as a word of its own";
    if (strchr(name, '/'))
        return "check its path";
    return access(name, F_OK) == 0 ? "to run the one in this folder, put ./ before its name"
                                   : "check its name and PATH";
}

int gt_child_find(const char *name, char **path, struct gt_error *error) {
    bool is_path = strchr(name, '/');
    int code = is_path ? check_runnable(name) : search_path(name, path);
    if (code == 0 && is_path)
        *path = gt_strdup(name);
    if (code == 0)
        return 0;
    if (code == ENOENT)
        return gt_fail(error, code, "cannot start '%s': not found; %s", name,
                       fix_for_missing(name));
    return gt_fail(error, code, "cannot start '%s': %s; %s", name, strerror(code),
                   code == EACCES ? "make it executable, or name its interpreter first"
                                  : "give the path of a program");
}

static void redirect_output(enum gt_program_output output) {
    if (output == GT_OUTPUT_DISCARDED)
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    if (output != GT_OUTPUT_UNTOUCHED)
        dup2(STDERR_FILENO, STDOUT_FILENO);
}

static int cannot_start(const char *name, int code, struct gt_error *error) {
    if (code == ENOENT)
        return gt_fail(error, code,
                       "cannot start '%s': its interpreter is missing; check its #! line", name);
    return gt_fail(error, code, "cannot start '%s': %s%s", name, strerror(code),
                   code == ENOEXEC ? "; a script needs a #! line, and a binary this machine's kind "
                                     "of processor"
                                   : "");
}

int gt_child_start(const struct gt_launch *launch, const char *path, char *const *environment,
                   pid_t *pid, struct gt_error *error) {
    gt_orphans_expect();
    // A socket pair. The parent uses it to let the child exec; the child sends back exec's errno,
    // or closes it on success.
    int report[2], code = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, report) != 0)
        return cannot_start(launch->program[0], errno, error);
    fcntl(report[0], F_SETFD, FD_CLOEXEC);
    fcntl(report[1], F_SETFD, FD_CLOEXEC);
    *pid = fork();
    if (*pid == 0) {
        // Hold the child back until the sentinel exists. Before that, a signal to the process group
        // would also be forwarded, and arrive twice.
        close(report[0]);
        if (read(report[1], &code, sizeof code) < 0)
            _exit(GT_STATUS_CANNOT_START);
        redirect_output(launch->program_output);
        gt_signals_restore();
        execve(path, launch->program, environment);
        code = errno;
        _exit(write(report[1], &code, sizeof code) < 0 ? 1 : GT_STATUS_CANNOT_START);
    }
    if (*pid < 0)
        code = errno;
    close(report[1]);
    if (*pid > 0)
        gt_signals_start_sentinel();
    shutdown(report[0], SHUT_WR);
    if (*pid > 0 && read(report[0], &code, sizeof code) > 0)
        waitpid(*pid, NULL, 0);
    close(report[0]);
    if (code == 0)
        return 0;
    gt_signals_stop_sentinel();
    return cannot_start(launch->program[0], code, error);
}

// Collects the children that have ended. Returns whether `program` is among them.
static bool reap(pid_t program, int *status) {
    int wait_status;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG | WUNTRACED)) > 0;) {
        if (WIFSTOPPED(wait_status)) {
            if (pid == program)
                gt_signals_program_stopped();
            continue;
        }
        if (pid == program) {
            *status = WIFSIGNALED(wait_status) ? SIGNAL_STATUS + WTERMSIG(wait_status)
                                               : WEXITSTATUS(wait_status);
            return true;
        }
        gt_signals_child_ended(pid, wait_status);
    }
    return false;
}

void gt_child_wait(const struct gt_launch *launch, pid_t pid, struct gt_strays *strays,
                   struct gt_folding *folding, struct gt_launch_result *result) {
    uint64_t deadline_ns = gt_now_ns() + launch->timeout_s * UINT64_C(1000000000);
    for (;;) {
        // Forwarding may sleep and consume a SIGCHLD, so it must come before the check for ended
        // children.
        gt_signals_forward(pid);
        if (reap(pid, &result->status))
            break;
        if (launch->timeout_s && gt_now_ns() >= deadline_ns) {
            result->has_timed_out = true;
            kill(pid, SIGKILL);
        }
        gt_folding_watch(folding);
        gt_signals_pause(gt_strays_watch(strays));
    }
    gt_signals_stop_sentinel();
}
