// One program for every GPU API, which knows nothing of gputally:
//
//     guest plain | coroutine | pthread_exit
//     guest LOOP SOURCE CHANNEL
//
// In the second form it launches ten times, and learns of each completion from the SOURCE, through
// one of channels.c. The LOOP says how far it runs ahead.
#include "channels.h"
#include "gpu.h"

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { TOKEN_COUNT = 10, COROUTINE_BYTES = 8 << 10, GUARD_BYTES = 1 << 20, PAUSE_US = 200 };
enum { LOAD_US = 5000, SLOW_POLL_US = 10000, LONG_KERNEL_NS = 50000000 };

static const struct channel *channel;
static const char *source;
static _Atomic size_t launched_count, awaited_count, announced_count;
static bool is_held = true;
bool gpu_uses_other_callback;
uint64_t gpu_kernel_ns;

void must(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s failed\n", what);
        exit(1);
    }
}

static bool is_asleep(const char *thread) {
    char path[300], state = 'S';
    snprintf(path, sizeof path, "/proc/self/task/%s/stat", thread);
    FILE *file = fopen(path, "r");
    if (file) {
        must(fscanf(file, "%*d (%*[^)]) %c", &state) <= 1, "fscanf");
        fclose(file);
    }
    return state == 'S';
}

static bool are_others_asleep(void) {
    DIR *threads = opendir("/proc/self/task");
    must(threads, "opendir");
    bool are_all = true;
    for (const struct dirent *thread; are_all && (thread = readdir(threads));)
        are_all = thread->d_name[0] == '.' || atol(thread->d_name) == syscall(SYS_gettid) ||
                  is_asleep(thread->d_name);
    closedir(threads);
    return are_all;
}

// Holds a completion back until the program sleeps for it, however busy the machine is.
static void hold(void *number) {
    while (is_held && (awaited_count < (size_t)number || !are_others_asleep()))
        usleep(PAUSE_US);
}

static void announce(void *unused) {
    (void)unused;
    channel->announce();
    announced_count++;
}

// A poller polls, a waiter blocks, and a stranger never asks the GPU.
static void *watch(void *unused) {
    for (size_t number = 1; number <= TOKEN_COUNT; number++) {
        while (launched_count < number)
            usleep(PAUSE_US);
        hold((void *)number);
        if (strcmp(source, "waiter") == 0)
            gpu_wait(number);
        while (strstr(source, "poller") && !gpu_poll(number))
            usleep(gpu_kernel_ns ? SLOW_POLL_US : PAUSE_US);
        announce(NULL);
    }
    return unused;
}

// As PyTorch's does, it asks which of its buffers the GPU has finished with.
static void *load(void *unused) {
    for (size_t number = 1; number <= TOKEN_COUNT; number++) {
        hold((void *)number);
        usleep(LOAD_US);
        gpu_poll(2 * number - 1);
        announce(NULL);
    }
    return unused;
}

__attribute__((noinline)) static void read_token(size_t number) {
    awaited_count = number;
    channel->await(number);
    __asm__ volatile(""); // no tail call, so that this function shows as the caller
}

// each: reads each token. last: reads only the last. throttled: has at most three in flight.
// slow: reads each token once it is ready.
static void decode(const char *loop) {
    gpu_uses_other_callback = strcmp(source, "other_callback") == 0;
    gpu_kernel_ns = strcmp(source, "slow_poller") == 0 ? LONG_KERNEL_NS : 0;
    bool uses_callbacks = strstr(source, "callback"), is_slow = strcmp(loop, "slow") == 0;
    size_t ahead_count = strcmp(loop, "last") == 0   ? TOKEN_COUNT
                         : strcmp(loop, "throttled") ? 0
                                                     : 2;
    is_held = !is_slow;
    pthread_t watcher;
    must(uses_callbacks || pthread_create(&watcher, NULL, watch, NULL) == 0, "pthread_create");
    for (size_t number = 1; number <= TOKEN_COUNT; number++) {
        struct callback callbacks[] = {{hold, (void *)number}, {announce, NULL}};
        gpu_launch(number, callbacks, uses_callbacks ? 2 : 0);
        launched_count = number;
        while (is_slow && announced_count < number)
            usleep(PAUSE_US);
        if (number > ahead_count)
            read_token(number - ahead_count);
    }
    read_token(TOKEN_COUNT);
    if (!uses_callbacks)
        pthread_join(watcher, NULL);
    while (!uses_callbacks && strcmp(source, "stranger") == 0 && !gpu_poll(TOKEN_COUNT))
        usleep(PAUSE_US);
}

// Sleeps for its next batch, and never for the GPU until the end.
static void train(void) {
    pthread_t loader;
    must(pthread_create(&loader, NULL, load, NULL) == 0, "pthread_create");
    for (size_t number = 1; number <= TOKEN_COUNT; number++) {
        gpu_launch(2 * number - 1, NULL, 0);
        gpu_launch(2 * number, NULL, 0);
        read_token(number);
    }
    pthread_join(loader, NULL);
    gpu_wait((size_t)2 * TOKEN_COUNT);
}

static void launch_and_wait(void) {
    for (size_t number = 1; number <= TOKEN_COUNT; number++) {
        gpu_launch(number, NULL, 0);
        gpu_wait(number);
    }
}

static void run_as_coroutine(void (*run)(void)) {
    static ucontext_t outer, inner;
    char *memory = mmap(NULL, GUARD_BYTES + COROUTINE_BYTES + GUARD_BYTES, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(mprotect(memory + GUARD_BYTES, COROUTINE_BYTES, PROT_READ | PROT_WRITE) == 0, "mprotect");
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = memory + GUARD_BYTES, .ss_size = COROUTINE_BYTES};
    inner.uc_link = &outer;
    makecontext(&inner, run, 0);
    swapcontext(&outer, &inner);
}

static void decode_each(void) {
    decode("each");
}

int main(int count, char **words) {
    must(count == 2 || count == 4, "parsing the arguments");
    gpu_open();
    channels_open();
    if (count == 4) {
        source = words[2];
        for (channel = channels; channel->name && strcmp(channel->name, words[3]) != 0;)
            channel++;
        must(channel->name, "finding the channel");
    }
    if (strcmp(words[1], "coroutine") == 0)
        run_as_coroutine(count == 4 ? decode_each : launch_and_wait);
    else if (strcmp(words[1], "train") == 0)
        train();
    else if (count == 4)
        decode(words[1]);
    else
        launch_and_wait();
    gpu_close();
    puts("done");
    if (strcmp(words[1], "pthread_exit") == 0)
        pthread_exit(NULL);
    return 0;
}
