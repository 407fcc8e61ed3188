// Scenarios with known counts, on the driver API.
#include "gputally.h"
#include "pipelined.h"
#include "scenario.h"

#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANG_S = 30, CROWD = 64 };

static CUevent event_after(CUstream stream) {
    CUevent event;
    CU(cuEventCreate, &event, 0);
    CU(cuEventRecord, event, stream);
    return event;
}

static void tokens(void) {
    for (int token = 0; token < 10; token++) {
        nvtxRangePushA("token");
        for (int layer = 0; layer < 3; layer++)
            launch(tick, 0, NULL);
        nvtxRangePushW(L"größe");
        launch(tock, 300000, NULL);
        nvtxRangePop();
        drain(NULL);
        nvtxRangePop();
    }
}

static void launches(void) {
    if (try_launch(tick, 4096, 0, NULL) == CUDA_SUCCESS)
        exit(98);
    CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, new_stream(), NULL, 0};
    CU(cuLaunchKernelEx, &config, tock, (void *[]){&(uint64_t){0}}, NULL);
    CU(cuCtxSynchronize, );
}

// For the stand-in, which loads anything.
static void reloads(void) {
    static const char image[64] = "no code";
    for (int i = 0; i < 3; i++) {
        CUmodule module;
        CUfunction kernel;
        CU(cuModuleLoadData, &module, image);
        CU(cuModuleGetFunction, &kernel, module, i == 1 ? "tock" : "tick");
        launch(kernel, 0, NULL);
        drain(NULL);
        CU(cuModuleUnload, module);
    }
}

static CUgraph captured(CUstream stream, CUfunction kernel, int count) {
    CUgraph graph;
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int i = 0; i < count; i++)
        launch(kernel, 0, stream);
    CU(cuMemsetD32Async, memory, 0, 1024, stream);
    CU(cuStreamEndCapture, stream, &graph);
    return graph;
}

static void graphs(void) {
    CUstream stream = new_stream();
    CUgraph graph = captured(stream, tick, 5), outer = captured(stream, tick, 1);
    CUgraphExec replay, nested;
    CUgraphNode node;
    CU(cuGraphInstantiateWithFlags, &replay, graph, 0);
    for (int i = 0; i < 4; i++)
        CU(cuGraphLaunch, replay, stream); // 20 ticks
    CU(cuGraphExecUpdate, replay, captured(stream, tock, 5), &(CUgraphExecUpdateResultInfo){0});
    CU(cuGraphLaunch, replay, stream); // 5 tocks
    CU(cuGraphGetNodes, graph, &node, &(size_t){1});
    CU(cuGraphNodeSetEnabled, replay, node, 0);
    CU(cuGraphLaunch, replay, stream); // 4 tocks
    CU(cuGraphAddChildGraphNode, &node, outer, NULL, 0, captured(stream, tock, 2));
    CU(cuGraphInstantiateWithFlags, &nested, outer, 0);
    CU(cuGraphLaunch, nested, stream); // 1 tick and 2 tocks
    captured(stream, tick, 7);         // never launched
    drain(stream);
}

static void launch_grid(unsigned blocks, CUstream stream) {
    CU(cuLaunchKernel, tick, blocks, 1, 1, 32, 1, 1, 0, stream, (void *[]){&(uint64_t){0}}, NULL);
}

// Grids of 1, 2, 3 ... blocks, and more of them than the probe has ids for. Every thousandth runs
// in a graph, which is updated to hold it.
static void grids(void) {
    CUstream stream = new_stream();
    CUgraphExec replay = NULL;
    for (unsigned blocks = 1; blocks <= 9000; blocks++) {
        if (blocks % 1000) {
            launch_grid(blocks, stream);
            continue;
        }
        CUgraph graph;
        CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
        launch_grid(blocks, stream);
        CU(cuStreamEndCapture, stream, &graph);
        if (replay)
            CU(cuGraphExecUpdate, replay, graph, &(CUgraphExecUpdateResultInfo){0});
        else
            CU(cuGraphInstantiateWithFlags, &replay, graph, 0);
        CU(cuGraphLaunch, replay, stream);
    }
    drain(stream);
}

// The graph exists before any capture of a later round begins, and after it ends.
static void replays(void) {
    CUstream stream = new_stream();
    CUgraphExec replay;
    CU(cuGraphInstantiateWithFlags, &replay, captured(stream, tick, 5), 0);
    for (int token = 0; token < 6; token++) {
        CU(cuGraphLaunch, replay, stream);
        drain(stream);
    }
}

// Prints the peak memory after each tenth of a long run.
static void endures(void) {
    CUstream stream = new_stream();
    CUgraphExec replay;
    CU(cuGraphInstantiateWithFlags, &replay, captured(stream, tick, 24), 0);
    for (int token = 1; token <= 60000; token++) {
        CU(cuGraphLaunch, replay, stream);
        launch(tock, 0, stream);
        drain(stream);
        struct rusage usage;
        if (token % 6000 == 0 && getrusage(RUSAGE_SELF, &usage) == 0)
            printf("%ld\n", usage.ru_maxrss);
    }
}

static void events(void) {
    launch(tick, SLOW_NS, NULL);
    CUevent event = event_after(NULL);
    CU(cuEventSynchronize, event); // a wait
    CU(cuEventSynchronize, event); // nothing
    launch(tick, 0, NULL);
    event = event_after(NULL);
    usleep(SLOW_NS / 1000);
    CU(cuEventSynchronize, event); // a wait point
}

static void polls(void) {
    launch(tick, SLOW_NS, NULL);
    CUevent event = event_after(NULL);
    while (DRIVER(cuEventQuery)(event) == CUDA_ERROR_NOT_READY) { // a wait
    }
    launch(tick, 0, NULL);
    CUevent older = event_after(NULL);
    launch(tick, 0, NULL);
    usleep(SLOW_NS / 1000);
    CU(cuEventQuery, older); // older work: nothing
    CU(cuStreamQuery, NULL); // a wait point
    CU(cuStreamQuery, NULL); // nothing
}

static void older_polls(void) {
    launch(tick, SLOW_NS, NULL);
    CUevent older = event_after(NULL);
    launch(tick, 0, NULL);
    while (DRIVER(cuEventQuery)(older) == CUDA_ERROR_NOT_READY) { // a spin, and so a wait
    }
    launch(tick, SLOW_NS, NULL);
    older = event_after(NULL);
    launch(tick, 0, NULL);
    for (int i = 0; i < 4; i++)
        DRIVER(cuEventQuery)(older);
    while (DRIVER(cuEventQuery)(older) == CUDA_ERROR_NOT_READY) // too few and too slow for a spin
        usleep(SLOW_NS / 1000 / 4);
}

static void sleepy_polls(void) {
    launch(tick, SLOW_NS, NULL);
    while (DRIVER(cuStreamQuery)(NULL) == CUDA_ERROR_NOT_READY)
        usleep(SLOW_NS / 1000 / 10);
}

static void copies(void) {
    char pageable[64];
    launch(tick, SLOW_NS, NULL);
    CU(cuMemcpyDtoHAsync, pinned, memory, 64, NULL);   // nothing
    CU(cuMemcpyDtoHAsync, pageable, memory, 64, NULL); // a wait
    CU(cuMemcpyDtoH, pageable, memory, 64);            // a wait point
    launch(tick, SLOW_NS, NULL);
    CU(cuMemcpyDtoH, pinned, memory, 64); // a wait
}

static void *work_on_own_stream(void *unused) {
    CU(cuCtxSetCurrent, context);
    CUstream stream = new_stream();
    for (int i = 0; i < 500; i++)
        launch(tick, 0, stream);
    drain(stream);
    return unused;
}

static void on_threads(int count, void *(*work)(void *)) {
    pthread_t workers[CROWD];
    for (int i = 0; i < count; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(workers[i], NULL);
}

static void threads(void) {
    on_threads(8, work_on_own_stream);
}

static void *use_everything(void *unused) {
    CU(cuCtxSetCurrent, context);
    CUstream stream = new_stream();
    CUgraphExec replay;
    CU(cuGraphInstantiateWithFlags, &replay, captured(stream, tick, 2), 0);
    for (int i = 0; i < 10; i++) {
        nvtxRangePushA("token");
        launch(tock, 0, stream);
        CU(cuGraphLaunch, replay, stream);
        CUevent event = event_after(stream);
        CU(cuEventSynchronize, event);
        CU(cuEventDestroy, event);
        nvtxRangePop();
    }
    return unused;
}

static void crowd(void) {
    nvtxMarkA("start"); // NVTX sets itself up with no lock that a sanitizer can see
    on_threads(CROWD, use_everything);
}

static void devices(void) {
    tokens();
    use_device(1);
    tokens();
}

static void forks(void) {
    tokens();
    pid_t child = fork();
    if (child == 0)
        exit(0);
    waitpid(child, NULL, 0);
    tokens();
}

static void *record_forever(void *event) {
    CU(cuCtxSetCurrent, context);
    while (DRIVER(cuEventRecord)(event, NULL) == CUDA_SUCCESS)
        continue;
    return NULL;
}

// A child frees what it inherited, as a garbage collector does. The driver only refuses.
static void forks_while_busy(void) {
    CUevent event = event_after(NULL);
    pthread_t recorder;
    pthread_create(&recorder, NULL, record_forever, event);
    for (int i = 0; i < 300; i++) {
        int status;
        if (fork() == 0) {
            alarm(HANG_S);
            DRIVER(cuEventDestroy)(event);
            _exit(0);
        }
        if (wait(&status) < 0 || status)
            exit(96);
    }
    tokens();
}

static void exit_now(int signal_number) {
    (void)signal_number;
    exit(0); // NOLINT(bugprone-signal-handler): unsafe, and common in real programs
}

static void exits_on_signal(void) {
    signal(SIGUSR1, exit_now);
    alarm(HANG_S);
    tokens();
    exit(96);
}

static void killed(void) {
    tokens();
    sleep(2);
    raise(SIGKILL);
}

static void serves(void) {
    tokens();
    puts("ready");
    fflush(stdout);
    for (;;)
        tokens();
}

static void launch_long_step(CUstream stream) {
    launch(tick, PIPELINED_STEP_NS / 4, stream);
    launch(tock, PIPELINED_STEP_NS - PIPELINED_STEP_NS / 4, stream);
}

static void run_pipelined(CUstream stream, CUgraphExec replay) {
    CUevent earlier = NULL;
    for (int step = 0; begins_step(step); step++) {
        if (replay)
            CU(cuGraphLaunch, replay, stream);
        else
            launch_long_step(stream);
        CUevent latest = event_after(stream);
        if (earlier)
            CU(cuEventSynchronize, earlier);
        earlier = latest;
    }
    drain(stream);
}

static void pipelined(void) {
    run_pipelined(new_stream(), NULL);
}

static void pipelined_graph(void) {
    CUstream stream = new_stream();
    CUgraph graph;
    CUgraphExec replay;
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    launch_long_step(stream);
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphInstantiateWithFlags, &replay, graph, 0);
    run_pipelined(stream, replay);
}

static void leaves_work_running(void) {
    launch(tock, SLOW_NS / 4, NULL);
}

static void ignore_callback(void) {}

static void takes_cupti(void) {
    tokens();
    const char *path = getenv("GPUTALLY_CUPTI");
    void *cupti = dlopen(path ? path : "libcupti.so", RTLD_NOW), *subscriber;
    int (*subscribe)(void **, void (*)(void), void *) = dlsym(cupti, "cuptiSubscribe");
    check(subscribe(&subscriber, ignore_callback, NULL), __LINE__);
    tokens();
}

static void print_counters(const char *moment) {
    struct gputally_counters counters = {.size = sizeof counters};
    gputally_counters_read(&counters);
    printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", moment, counters.dispatches,
           counters.commits, counters.syncs, counters.waits);
}

static void asks_what_was_missed(void) {
    replays();
    for (int i = 0; i < 2; i++, gputally_counters_reset()) {
        struct gputally_counters counters = {.size = sizeof counters};
        gputally_counters_read(&counters);
        printf("%" PRIu64 "\n", counters.uncounted);
    }
}

static void counts_itself(void) {
    launch(tick, SLOW_NS, NULL);
    CUevent event = event_after(NULL);
    CU(cuEventSynchronize, event);
    print_counters("waited");
    CU(cuEventSynchronize, event);
    print_counters("again");
    CU(cuCtxSynchronize, );
    print_counters("synchronized");
    gputally_counters_reset();
    print_counters("reset");
    check(gputally_capture_start("first.gtally"), __LINE__);
    tokens();
    check(gputally_capture_stop(), __LINE__);
    tokens();
    check(gputally_capture_start("second.gtally"), __LINE__);
    graphs();
    check(gputally_capture_stop(), __LINE__);
}

int main(int count, char **words) {
    static const struct scenario scenarios[] = {
        SCENARIO(tokens),          SCENARIO(launches),
        SCENARIO(reloads),         SCENARIO(graphs),
        SCENARIO(replays),         SCENARIO(grids),
        SCENARIO(events),          SCENARIO(polls),
        SCENARIO(older_polls),     SCENARIO(sleepy_polls),
        SCENARIO(copies),          SCENARIO(threads),
        SCENARIO(crowd),           SCENARIO(devices),
        SCENARIO(forks),           SCENARIO(forks_while_busy),
        SCENARIO(exits_on_signal), SCENARIO(killed),
        SCENARIO(takes_cupti),     SCENARIO(leaves_work_running),
        SCENARIO(counts_itself),   SCENARIO(serves),
        SCENARIO(pipelined),       SCENARIO(pipelined_graph),
        SCENARIO(endures),         SCENARIO(asks_what_was_missed)};
    if (getenv("ATTACH"))
        check(gputally_attach(), __LINE__);
    return run_scenario(words[count > 1], scenarios, sizeof scenarios / sizeof *scenarios);
}
