// Drives the recorder as a program on a GPU would, following the script in its arguments:
//
//     scripted repeat 16 [ launch matmul launch softmax sync ] fork [ launch copy _exit ]
//
// `words` below lists what a script can say. A block in brackets follows repeat N, threads N,
// processes N, fork and before_fork.
#include "gputally.h"
#include "guest/recorder/recorder.h"
#include "scripted_probe.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void run(char **script);

static unsigned long number(const char *text) {
    return strtoul(text, NULL, 10);
}

static void wait_with(unsigned flags, const char *name, void (*finish)(struct gt_rec_wait *)) {
    struct gt_rec_wait wait = {.name = gt_string(name), .flags = flags};
    gt_wait_begin(&wait);
    finish(&wait);
}

static void hang(struct gt_rec_wait *wait) {
    (void)wait;
    puts("hanging");
    for (;;)
        pause();
}

static void *run_thread(void *script) {
    run(script);
    return NULL;
}

static void run_threads(unsigned long count, char **script) {
    pthread_t threads[256];
    for (unsigned long i = 0; i < count; i++)
        if (i == sizeof threads / sizeof *threads ||
            pthread_create(&threads[i], NULL, run_thread, script))
            abort();
    for (unsigned long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void run_children(unsigned long count, char **script) {
    if (!count)
        return;
    pid_t child = fork();
    if (child == 0) {
        run(script);
        exit(0);
    }
    run_children(count - 1, script);
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || status)
        abort();
}

static char **script_before_fork;

static void prepare_to_fork(void) {
    if (script_before_fork)
        run(script_before_fork);
}

// Ahead of the recorder's, as a linked library's is, so its handler runs after the recorder's.
__attribute__((constructor(101))) static void handle_forks(void) {
    pthread_atfork(prepare_to_fork, NULL, NULL);
}

static void print_counters(void) {
    struct gputally_counters now = GPUTALLY_COUNTERS_INIT;
    gputally_counters_read(&now);
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", now.dispatches,
           now.commits, now.syncs, now.waits, now.wait_points);
}

static void print_peak_memory(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
    usage.ru_maxrss /= 1024; // bytes there, and KiB elsewhere
#endif
    printf("%ld\n", usage.ru_maxrss);
}

static void with_unique_name(void (*act)(const char *)) {
    static _Atomic uint64_t count;
    char name[128];
    snprintf(name, sizeof name, "request %0100" PRIu64, ++count);
    act(name);
}

// Handle 0 is a new one each time.
static void allocate(uint64_t handle, uint64_t size_bytes) {
    static _Atomic uint64_t last_handle = 1000;
    gt_record_allocation((struct gt_rec_allocation){.handle = handle ? handle : ++last_handle,
                                                    .size_bytes = size_bytes});
}

static void name_thread(const char *name) {
#ifdef __APPLE__
    pthread_setname_np(name);
#else
    pthread_setname_np(pthread_self(), name);
#endif
}

static void close_descriptors(void) {
    for (int file = STDERR_FILENO + 1; file < 1024; file++)
        close(file);
}

static void use_up_descriptors(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){STDERR_FILENO + 1, STDERR_FILENO + 1});
}

static void repeat(unsigned long count, char **script) {
    while (count--)
        run(script);
}

static void exit_now(int signal_number) {
    (void)signal_number;
    exit(0); // NOLINT(bugprone-signal-handler): unsafe, and common in real programs
}

static void exit_after_us(unsigned long delay_us) {
    signal(SIGALRM, exit_now);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = (suseconds_t)delay_us}, NULL);
}

static void checked(int result) {
    if (result)
        abort();
}

// Each word, how many arguments it takes (a block counts as one), and what it does with them.
#define WORDS(WORD)                                                                                \
    WORD(launch, 1, scripted_launch(argument[0]))                                                  \
    WORD(submit, 2, scripted_submit(argument[0], number(argument[1])))                             \
    WORD(sync, 0, wait_with(GT_WAIT_SYNC, "scriptedSync", gt_wait_end))                            \
    WORD(wait, 0, wait_with(GT_WAIT_STALLED, "scriptedWait", gt_wait_end))                         \
    WORD(wait_finished, 0, wait_with(0, "scriptedWait", gt_wait_end))                              \
    WORD(wait_failed, 0, wait_with(GT_WAIT_SYNC, "scriptedSync", gt_wait_cancel))                  \
    WORD(hang, 0, wait_with(GT_WAIT_SYNC, "scriptedSync", hang))                                   \
    WORD(poll, 0, gt_wait_polled(gt_string("scriptedPoll"), 0, gt_now_ns()))                       \
    WORD(note, 1, gt_note(GT_NOTE_INFO, "%s", argument[0]))                                        \
    WORD(range, 1, gt_range_stop(gt_range_start(argument[0])))                                     \
    WORD(push_unique, 0, with_unique_name(gt_range_push))                                          \
    WORD(push, 1, gputally_range_push(argument[0]))                                                \
    WORD(pop, 0, gputally_range_pop())                                                             \
    WORD(step, 0, gputally_step())                                                                 \
    WORD(step_named, 1, gputally_step_named(argument[0]))                                          \
    WORD(step_unique, 0, with_unique_name(gputally_step_named))                                    \
    WORD(step_in_submit, 0, gt_mark_step_in_submit(0))                                             \
    WORD(allocate, 2, allocate(number(argument[0]), number(argument[1])))                          \
    WORD(release, 1, gt_record_release(number(argument[0])))                                       \
    WORD(launch_unique, 0, with_unique_name(scripted_launch))                                      \
    WORD(attach, 0, checked(gputally_attach()))                                                    \
    WORD(counters, 0, print_counters())                                                            \
    WORD(reset, 0, gputally_counters_reset())                                                      \
    WORD(start, 1, printf("%d\n", gputally_capture_start(argument[0])))                            \
    WORD(stop, 0, printf("%d\n", gputally_capture_stop()))                                         \
    WORD(hooks, 0, scripted_show_hooks())                                                          \
    WORD(say, 1, puts(argument[0]))                                                                \
    WORD(pid, 0, printf("%d\n", (int)getpid()))                                                    \
    WORD(memory, 0, print_peak_memory())                                                           \
    WORD(read, 0, getchar() == EOF ? exit(0) : (void)0)                                            \
    WORD(sleep_us, 1, usleep(number(argument[0])))                                                 \
    WORD(name, 1, name_thread(argument[0]))                                                        \
    WORD(chdir, 1, checked(chdir(argument[0])))                                                    \
    WORD(remove, 1, checked(remove(argument[0])))                                                  \
    WORD(close, 0, close_descriptors())                                                            \
    WORD(no_descriptors, 0, use_up_descriptors())                                                  \
    WORD(repeat, 2, repeat(number(argument[0]), argument + 2))                                     \
    WORD(threads, 2, run_threads(number(argument[0]), argument + 2))                               \
    WORD(fork, 1, run_children(1, argument + 1))                                                   \
    WORD(processes, 2, run_children(number(argument[0]), argument + 2))                            \
    WORD(before_fork, 1, script_before_fork = argument + 1)                                        \
    WORD(exec, 0, checked(execvp(argument[0], argument)))                                          \
    WORD(_exit, 0, _exit(0))                                                                       \
    WORD(alarm_us, 1, exit_after_us(number(argument[0])))                                          \
    WORD(kill, 0, raise(SIGKILL))

#define DEFINE_ACTION(name, count, action)                                                         \
    static void do_##name(char **argument) {                                                       \
        (void)argument;                                                                            \
        (action);                                                                                  \
    }
WORDS(DEFINE_ACTION)

#define LIST_WORD(name, count, action) {#name, count, do_##name},
static const struct word {
    const char *name;
    int argument_count;
    void (*act)(char **arguments);
} words[] = {WORDS(LIST_WORD){0}};

static char **after_argument(char **at) {
    int depth = 0;
    do {
        if (!*at)
            exit(2);
        depth += (strcmp(*at, "[") == 0) - (strcmp(*at, "]") == 0);
        at++;
    } while (depth > 0);
    return at;
}

static void run(char **script) {
    while (*script && strcmp(*script, "]") != 0) {
        const struct word *word = words;
        while (word->name && strcmp(word->name, *script) != 0)
            word++;
        if (!word->name) {
            fprintf(stderr, "scripted: unknown word '%s'\n", *script);
            exit(2);
        }
        char **arguments = ++script;
        for (int i = 0; i < word->argument_count; i++)
            script = after_argument(script);
        word->act(arguments);
    }
}

int main(int count, char **script) {
    (void)count;
    setvbuf(stdout, NULL, _IOLBF, 0);
    run(script + 1);
    return 0;
}
