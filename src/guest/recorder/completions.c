// Every atomic here is relaxed unless it says otherwise. The tables are lossy: a race or a
// collision costs one inferred wait, and nothing else.
#include "guest/recorder/completions.h"

#include "guest/recorder/live.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/writer.h"

#include <pthread.h>

enum {
    RECENT_COUNT = 1024,
    SLOT_BITS = 10,
    RELAY_LIMIT_NS = 250000000, // older news is not what a thread wakes another for
    PROMPT_NS = 2000000, // a watcher that is woken, or polls each millisecond, finds work in this
};

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

struct shared_completion {
    _Atomic uint64_t number; // stored last with release, and loaded first with acquire
    _Atomic uint64_t serial, time_ns;
    _Atomic bool is_counted;
};

static struct shared_completion recent[RECENT_COUNT];
static _Atomic uint64_t completion_count, completed_serial, announced_serial;
// The first of the hot data to be linked, so that all of it lies in one line.
_Alignas(GT_CACHE_LINE_BYTES) GT_HOT_DATA _Atomic uint64_t gt_no_work_count;
static _Atomic bool has_unseen_callbacks;

static struct wake {
    _Atomic uintptr_t object;
    struct shared_completion cause;
    _Atomic uint64_t time_ns;
    _Atomic uint64_t post_count; // of a semaphore: posts with a cause that no wait has taken
    _Atomic uintptr_t taker;     // the last thread to take it
} wakes[1 << SLOT_BITS];

static struct signal {
    _Atomic uint64_t object, value, serial;
    _Atomic uint64_t submitted_ns, unfinished_ns; // the latter is when it was last known to be
    _Atomic uint64_t seen_value;                  // by a watcher
    _Atomic bool is_pending, was_missed;
} signals[1 << SLOT_BITS];

// Holds the number of the completion that the thread relays. A thread-local variable would not do:
// its first use may allocate, and an allocator may be what is calling the hook.
static pthread_key_t relay_key;
static _Atomic bool has_key; // release and acquire publish the key

static size_t slot_of(uint64_t object) {
    return (size_t)(object * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS));
}

static struct gt_completion read_completion(struct shared_completion *shared) {
    uint64_t number = atomic_load_explicit(&shared->number, memory_order_acquire);
    return (struct gt_completion){number, LOAD(shared->serial), LOAD(shared->time_ns),
                                  LOAD(shared->is_counted)};
}

static void write_completion(struct shared_completion *shared, struct gt_completion completion) {
    STORE(shared->serial, completion.serial);
    STORE(shared->time_ns, completion.time_ns);
    STORE(shared->is_counted, completion.is_counted);
    atomic_store_explicit(&shared->number, completion.number, memory_order_release);
}

void gt_completion_relay(uint64_t number) {
    if (has_key)
        pthread_setspecific(relay_key, (void *)(uintptr_t)number);
}

static void complete(uint64_t serial, bool is_counted) {
    struct gt_completion completion = {++completion_count, serial, gt_now_ns(), is_counted};
    write_completion(&recent[completion.number % RECENT_COUNT], completion);
    gt_completion_relay(completion.number);
    if (!gt_wants(GT_WANT_INFERENCE))
        gt_wanted |= GT_WANT_INFERENCE;
}

uint64_t gt_latest_serial(void) {
    return gt_live_counter(GT_COMMITS) + LOAD(gt_no_work_count);
}

uint64_t gt_serial_for_no_work(void) {
    struct gt_writer *writer = gt_writer_get();
    uint64_t serial = gt_live_counter(GT_COMMITS) + ++gt_no_work_count;
    if (writer)
        writer->serial = serial;
    return serial;
}

void gt_callback_begin(uint64_t serial) {
    STORE(completed_serial, serial);
    complete(serial, false);
}

void gt_callback_end(void) {
    gt_completion_relay(0);
}

void gt_callback_unseen(void) {
    has_unseen_callbacks = true;
}

void gt_completion_awaited(void) {
    STORE(announced_serial, LOAD(completed_serial));
    complete(0, true);
}

void gt_signal_expect(uint64_t object, uint64_t value, uint64_t serial) {
    struct signal *signal = &signals[slot_of(object)];
    if (LOAD(signal->object) != object)
        STORE(signal->seen_value, 0);
    STORE(signal->object, object);
    STORE(signal->value, value);
    STORE(signal->serial, serial);
    uint64_t now_ns = gt_now_ns();
    STORE(signal->submitted_ns, now_ns);
    STORE(signal->unfinished_ns, now_ns);
    STORE(signal->was_missed, false);
    STORE(signal->is_pending, true);
}

uint64_t gt_signal_serial(uint64_t object, uint64_t value) {
    struct signal *signal = &signals[slot_of(object)];
    return LOAD(signal->object) == object && value >= LOAD(signal->value) ? LOAD(signal->serial)
                                                                          : 0;
}

static struct gt_completion relayed_completion(void) {
    uint64_t number = has_key ? (uintptr_t)pthread_getspecific(relay_key) : 0;
    if (!number)
        return (struct gt_completion){0};
    struct gt_completion completion = read_completion(&recent[number % RECENT_COUNT]);
    if (completion.number != number || gt_now_ns() - completion.time_ns > RELAY_LIMIT_NS)
        return (struct gt_completion){0};
    // A relay that is busy takes the next completion from its queue with no wake-up to show it.
    uint64_t latest_serial = LOAD(completed_serial);
    completion.serial = latest_serial > completion.serial ? latest_serial : completion.serial;
    return completion;
}

// Old work may have ended long before it is found. A data loader asks after it, to reuse a buffer,
// and then wakes a thread that was waiting for the batch. A watcher comes soon, keeps up its pace,
// or finds several at once.
static bool is_news(struct signal *signal) {
    uint64_t now_ns = gt_now_ns(), unfinished_ns = LOAD(signal->unfinished_ns);
    uint64_t watched_ns = unfinished_ns - LOAD(signal->submitted_ns);
    return LOAD(signal->serial) >= gt_latest_serial() ||
           now_ns - unfinished_ns < PROMPT_NS + 2 * watched_ns ||
           now_ns - relayed_completion().time_ns < PROMPT_NS;
}

void gt_signal_polled(uint64_t object, bool is_signalled, uint64_t value) {
    struct signal *signal = &signals[slot_of(object)];
    if (LOAD(signal->object) != object || !LOAD(signal->is_pending))
        return;
    const struct gt_writer *writer = gt_writer_peek();
    if (writer && writer->serial)
        return;
    bool has_advanced = is_signalled && value != LOAD(signal->seen_value);
    if (has_advanced)
        STORE(signal->seen_value, value);
    if (!is_signalled || value < LOAD(signal->value)) {
        STORE(signal->was_missed, true);
        STORE(signal->unfinished_ns, gt_now_ns());
        if (has_advanced)
            complete(0, false);
        return;
    }
    STORE(signal->is_pending, false);
    if (LOAD(signal->was_missed)) // a watchdog that passes by later was not waiting for it
        STORE(completed_serial, LOAD(signal->serial));
    if (is_news(signal))
        complete(LOAD(signal->serial), false);
    else
        gt_completion_relay(0);
}

static struct wake *claim_wake(const void *object) {
    struct wake *wake = &wakes[slot_of((uintptr_t)object)];
    if (LOAD(wake->object) != (uintptr_t)object) {
        STORE(wake->time_ns, 0);
        STORE(wake->post_count, 0);
        STORE(wake->taker, 0);
        STORE(wake->object, (uintptr_t)object);
    }
    return wake;
}

void gt_wake(const void *object, enum gt_sleep_kind kind) {
    if (!gt_wants(GT_WANT_INFERENCE))
        return;
    struct gt_completion cause = relayed_completion();
    struct wake *wake = &wakes[slot_of((uintptr_t)object)];
    bool is_known_semaphore = kind == GT_SLEEP_SEMAPHORE && LOAD(wake->object) == (uintptr_t)object;
    // A semaphore that its taker posts is a lock, as Python's are.
    if (!cause.number || (is_known_semaphore && LOAD(wake->taker) == (uintptr_t)pthread_self())) {
        if (is_known_semaphore)
            STORE(wake->post_count, 0);
        return;
    }
    claim_wake(object);
    write_completion(&wake->cause, cause);
    STORE(wake->time_ns, gt_now_ns());
    wake->post_count += kind == GT_SLEEP_SEMAPHORE;
    if (!cause.is_counted)
        STORE(announced_serial, cause.serial);
}

struct gt_completion gt_completion_behind(const void *object, enum gt_sleep_kind kind,
                                          uint64_t start_ns) {
    struct wake *wake = &wakes[slot_of((uintptr_t)object)];
    bool is_caused = LOAD(wake->object) == (uintptr_t)object && LOAD(wake->time_ns) >= start_ns;
    if (kind == GT_SLEEP_SEMAPHORE) {
        STORE(claim_wake(object)->taker, (uintptr_t)pthread_self());
        uint64_t count = LOAD(wake->post_count);
        while (count && !atomic_compare_exchange_weak(&wake->post_count, &count, count - 1))
            continue;
        is_caused = count;
    }
    return is_caused ? read_completion(&wake->cause) : (struct gt_completion){0};
}

uint64_t gt_completed_serial(void) {
    return LOAD(completed_serial);
}

uint64_t gt_announced_serial(void) {
    return LOAD(announced_serial);
}

bool gt_has_unseen_callbacks(void) {
    return has_unseen_callbacks;
}

void gt_completions_set_up(void) {
    has_key = pthread_key_create(&relay_key, NULL) == 0;
}

// The child counts its commits from 0 again.
void gt_completions_forked(void) {
    completed_serial = announced_serial = gt_no_work_count = 0;
    has_unseen_callbacks = false;
    gt_completion_relay(0);
}
