#include "tool/launch/signals.h"

#include "tool/launch/helpers.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Long enough for a sender that signals a job's processes one by one to reach them all.
enum { SENTINEL_WAIT_MS = 50 };
enum { ARRIVAL_LIMIT = 1024 }; // between two calls of `forward`

static sigset_t caught, inherited_mask, pause_mask;
static struct sigaction inherited[NSIG];

// Written by the handler, which runs only inside `pause` and `take_pending`.
static struct arrival {
    int number;
    bool is_from_terminal, has_value;
    union sigval value;
} arrivals[ARRIVAL_LIMIT];
static volatile sig_atomic_t arrival_count;

static int stop_request; // the last signal that would have stopped gputally, until it is continued
static bool is_program_stopped;

// A server takes a second SIGINT as an order to quit at once, so it must not get one from its
// group and another from us. No system call says how a signal was addressed. The sentinel is an
// idle `cat` in the same group: a signal that also killed it was not sent to gputally alone.
static struct {
    pid_t pid; // 0 where there is none
    int input, fatal_signal;
} sentinel;

static bool is_stop(int number) {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool kills_by_default(int number) {
#ifdef __APPLE__
    if (number == SIGINFO || number == SIGIO)
        return false;
#endif
    return !is_stop(number) && number != SIGCONT && number != SIGWINCH && number != SIGURG;
}

// Real-time signals queue, and any other merges with one that is pending.
static bool merges(int number) {
    enum { STANDARD_LIMIT = 32 };
    for (int i = 0; number < STANDARD_LIMIT && i < arrival_count; i++)
        if (arrivals[i].number == number)
            return true;
    return false;
}

// A failed write raises SIGPIPE or SIGXFSZ as if gputally had sent it to itself.
static void note_arrival(int number, siginfo_t *info, void *context) {
    (void)context;
    bool is_sent = info->si_code == SI_USER || info->si_code == SI_QUEUE;
    if (number == SIGCHLD ? !is_sent : info->si_pid == getpid())
        return;
    if (arrival_count < ARRIVAL_LIMIT && !merges(number))
        arrivals[arrival_count++] =
            (struct arrival){number, !info->si_pid, info->si_code == SI_QUEUE, info->si_value};
}

// A fault in gputally itself still ends it, since its signal is then blocked.
void gt_signals_hold(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited_mask);
    struct sigaction action = {
        .sa_sigaction = note_arrival, .sa_mask = all, .sa_flags = SA_SIGINFO};
    pause_mask = inherited_mask;
    sigemptyset(&caught);
    arrival_count = stop_request = is_program_stopped = 0;
    for (int number = 1; number < NSIG; number++) {
        if (sigaction(number, &action, &inherited[number]) == 0) {
            sigaddset(&caught, number);
            sigdelset(&pause_mask, number);
        }
    }
}

void gt_signals_restore(void) {
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&caught, number) == 1)
            sigaction(number, &inherited[number], NULL);
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
}

void gt_signals_release(void) {
    sigprocmask(SIG_SETMASK, &pause_mask, NULL); // deliver pending signals to our handler
    gt_signals_restore();
}

// A pselect that has no time to wait need not run the handlers, and on macOS it does not.
static void take_pending(void) {
    sigset_t held;
    sigprocmask(SIG_SETMASK, &pause_mask, &held);
    sigprocmask(SIG_SETMASK, &held, NULL);
}

void gt_signals_pause(unsigned timeout_ms) {
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    pselect(0, NULL, NULL, NULL, &timeout, &pause_mask);
}

static _Noreturn void become_sentinel(int input) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    dup2(input, STDIN_FILENO);
    int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    for (int number = 1; number < NSIG; number++)
        signal(number, is_stop(number) ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &pause_mask, NULL);
    execve("/bin/cat", (char *[]){"cat", NULL}, (char *[]){NULL});
    _exit(1);
}

void gt_signals_start_sentinel(void) {
    int ends[2];
    sentinel.fatal_signal = 0;
    if (sentinel.pid || pipe(ends) != 0)
        return;
    pid_t pid = gt_helper_fork();
    if (pid == 0) {
        close(ends[1]);
        become_sentinel(ends[0]);
    }
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return;
    }
    sentinel.pid = pid;
    sentinel.input = ends[1]; // it exits on EOF, however gputally ends
}

void gt_signals_leave_sentinel(void) {
    if (sentinel.pid)
        close(sentinel.input);
}

void gt_signals_child_ended(pid_t pid, int wait_status) {
    gt_helper_forget(pid);
    if (pid != sentinel.pid)
        return;
    if (sentinel.input >= 0)
        close(sentinel.input);
    sentinel.pid = 0;
    sentinel.fatal_signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
}

// Closes the sentinel's input instead of killing it, so that a pending signal shows in its status.
void gt_signals_stop_sentinel(void) {
    int wait_status = 0;
    if (!sentinel.pid)
        return;
    close(sentinel.input);
    sentinel.input = -1;
    kill(sentinel.pid, SIGCONT);
    waitpid(sentinel.pid, &wait_status, 0);
    gt_signals_child_ended(sentinel.pid, wait_status);
}

// The signal that reached the sentinel, or 0. A new sentinel takes its place.
static int query_sentinel(void) {
    int wait_status = 0;
    for (int waited_ms = 0; sentinel.pid && waited_ms < SENTINEL_WAIT_MS; waited_ms++) {
        if (waitpid(sentinel.pid, &wait_status, WNOHANG) > 0)
            gt_signals_child_ended(sentinel.pid, wait_status);
        else
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    gt_signals_stop_sentinel();
    int fatal_signal = sentinel.fatal_signal;
    gt_signals_start_sentinel();
    return fatal_signal;
}

// The shell that started gputally sees the job stop only if gputally does.
static void stop_with_program(void) {
    if (!stop_request || !is_program_stopped)
        return;
    int number = stop_request;
    struct sigaction own;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    stop_request = is_program_stopped = 0;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &own);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    sigaction(number, &own, NULL);
}

void gt_signals_program_stopped(void) {
    is_program_stopped = true;
    stop_with_program();
}

static void pass_on(pid_t program, const struct arrival *arrival) {
#ifndef __APPLE__
    if (arrival->has_value && sigqueue(program, arrival->number, arrival->value) == 0)
        return;
#endif
    kill(program, arrival->number);
}

// The sentinel cannot show a signal that does not kill. Those are harmless to repeat, and the
// terminal's are known to have gone to the whole group.
void gt_signals_forward(pid_t program) {
    if (!arrival_count && sentinel.fatal_signal) // only the sentinel got it
        gt_signals_start_sentinel();
    if (!arrival_count)
        return;
    bool is_any_fatal = false;
    for (int i = 0; i < arrival_count; i++)
        is_any_fatal |= kills_by_default(arrivals[i].number);
    int group_signal = is_any_fatal ? query_sentinel() : 0;
    if (is_any_fatal)
        take_pending(); // `timeout` signals its child and then its group: take both as one
    for (const struct arrival *arrival = arrivals; arrival < arrivals + arrival_count; arrival++) {
        int number = arrival->number;
        bool is_to_group =
            kills_by_default(number) ? number == group_signal : arrival->is_from_terminal;
        if (!is_to_group || getpgid(program) != getpgrp())
            pass_on(program, arrival);
        if (number == SIGCONT)
            stop_request = is_program_stopped = 0;
        else if (is_stop(number))
            stop_request = number;
    }
    arrival_count = 0;
    stop_with_program();
}

bool gt_signals_take_stop(void) {
    bool has_any = false;
    for (int i = 0; i < arrival_count; i++) {
        int number = arrivals[i].number;
        has_any |=
            (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) &&
            inherited[number].sa_handler != SIG_IGN;
    }
    arrival_count = 0;
    return has_any;
}
