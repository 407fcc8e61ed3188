// The thread that plays the GPU. It runs command buffers in the order of their enqueueing.
#include "inside.h"
#include "shared/base/clock.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Buffer *line, **line_end = &line;
static unsigned blocked_count;
static uint64_t committed_count, finished_count;

// Its clock has another rate and origin than the host's.
uint64_t gpu_ticks_at(uint64_t host_ns) {
    return host_ns * 2 / 5 + 123456789;
}

static void announce(void) {
    pthread_mutex_lock(&lock);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void sleep_until(uint64_t host_ns) {
    while (gt_now_ns() < host_ns)
        nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
}

// A kernel with "count" in its name adds one to its memory's first word. Others only take time.
static void run_kernel(Pipeline *pipeline, Memory *memory) {
    if (memory && strstr(pipeline->_function, "count") && !has_trait("idle"))
        ++*(uint32_t *)memory->_contents;
}

static void signal_event(Event *event, uint64_t value) {
    for (NSUInteger i = 0; i < event->_listenerCount; i++)
        block_call_and_release(event->_listeners[i], event, (id)value);
    event->_listenerCount = 0;
    STORE(event->_value, value);
    announce();
}

static void run_commands(Buffer *buffer) {
    buffer->_startNs = gt_now_ns();
    uint64_t now_ns = buffer->_startNs + BUFFER_NS;
    uint64_t dispatch_ns = has_trait("heavy") ? 20 * DISPATCH_NS : DISPATCH_NS;
    for (NSUInteger i = 0; i < buffer->_count; i++) {
        const struct command *command = &buffer->_items[i];
        if (command->kind == DISPATCH) {
            if (!run_shader(command->subject, buffer))
                run_kernel(command->subject, command->memory);
            now_ns += dispatch_ns;
        } else if (command->kind == SAMPLE) {
            ((uint64_t *)[command->subject contents])[command->value] = gpu_ticks_at(now_ns);
        } else {
            sleep_until(now_ns);
            signal_event(command->subject, command->value);
        }
    }
    sleep_until(now_ns);
    buffer->_endNs = now_ns;
}

static Buffer *next_buffer(void) {
    pthread_mutex_lock(&lock);
    while (!line || LOAD(line->_status) != STATUS_COMMITTED ||
           (!blocked_count && has_trait("slow")))
        pthread_cond_wait(&changed, &lock);
    Buffer *buffer = line;
    line = buffer->_next;
    if (!line)
        line_end = &line;
    pthread_mutex_unlock(&lock);
    return buffer;
}

// Handlers run with no pool around them, so one that needs a pool must make it.
static void *serve(void *unused) {
    for (;;) {
        Buffer *buffer = next_buffer();
        run_commands(buffer);
        STORE(buffer->_status, STATUS_COMPLETED);
        for (NSUInteger i = 0; i < buffer->_handlerCount; i++)
            block_call_and_release(buffer->_handlers[i], buffer, nil);
        STORE(buffer->_hasRunHandlers, 1);
        [buffer release];
        ADD(finished_count, 1);
        announce();
    }
    return unused;
}

static void start(void) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, serve, NULL) == 0, "the GPU's thread did not start");
    pthread_detach(thread);
}

void gpu_enqueue(Buffer *buffer) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    require(LOAD(buffer->_status) == STATUS_NEW, "a command buffer is enqueued once");
    STORE(buffer->_status, STATUS_ENQUEUED);
    pthread_mutex_lock(&lock);
    *line_end = [buffer retain];
    line_end = &buffer->_next;
    pthread_mutex_unlock(&lock);
}

void gpu_commit(Buffer *buffer) {
    require(LOAD(buffer->_status) < STATUS_COMMITTED, "a command buffer is committed once");
    require(!buffer->_isEncoding, "a command buffer is committed with no encoder open");
    if (LOAD(buffer->_status) == STATUS_NEW)
        gpu_enqueue(buffer);
    capture_commands(buffer);
    ADD(committed_count, 1);
    STORE(buffer->_status, STATUS_COMMITTED);
    announce();
    if (has_trait("instant"))
        finish_gpu_work();
}

bool gpu_await(uint64_t *value, uint64_t least, uint64_t timeout_ms) {
    if (LOAD(*value) >= least || !timeout_ms)
        return LOAD(*value) >= least;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    uint64_t wait_ns = deadline.tv_nsec + (timeout_ms < 600000 ? timeout_ms : 600000) * 1000000;
    deadline = (struct timespec){deadline.tv_sec + wait_ns / 1000000000, wait_ns % 1000000000};
    pthread_mutex_lock(&lock);
    blocked_count++;
    pthread_cond_broadcast(&changed);
    while (LOAD(*value) < least && pthread_cond_timedwait(&changed, &lock, &deadline) == 0)
        continue;
    blocked_count--;
    pthread_mutex_unlock(&lock);
    return LOAD(*value) >= least;
}

void finish_gpu_work(void) {
    gpu_await(&finished_count, LOAD(committed_count), UINT64_MAX);
}
