#include "guest/probes/metal/samples.h"

#include "shared/base/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define ENV_ENCODER_TIMES "GPUTALLY_METAL_ENCODER_TIMES" // 0 turns them off

enum {
    SLOTS_PER_BUFFER = 2048,
    BUFFER_LIMIT = 16, // half of what a device allows, which leaves the program its share
    SAMPLER_LIMIT = 4,
    SHORTEST_CALIBRATION_NS = 1000,
};

struct gt_metal_sampler {
    id device;
    const char *why_none;
    struct gt_metal_clocks first;
    struct gt_metal_slot *buffers[BUFFER_LIMIT], *free_slots;
    size_t buffer_count;
    bool is_full;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Metal's host timestamp is the more exact, but is used only where it proves to be on our clock.
static struct gt_metal_clocks read_clocks(id device) {
    struct gt_metal_clocks pair = {0};
    uint64_t before_ns = gt_now_ns();
    GT_SEND(device, SAMPLE_CLOCKS, GT_ARG(&pair.host_ns), GT_ARG(&pair.ticks));
    uint64_t after_ns = gt_now_ns();
    if (pair.host_ns < before_ns || pair.host_ns > after_ns)
        pair.host_ns = before_ns + (after_ns - before_ns) / 2;
    return pair;
}

static id timestamp_counters(id device) {
    id sets = GT_GET(device, COUNTER_SETS);
    for (uintptr_t i = 0; i < GT_SEND(sets, COUNT, 0); i++) {
        id set = (id)GT_SEND(sets, OBJECT_AT, i);
        const char *name = gt_objc_text(GT_GET(set, NAME));
        if (name && strcmp(name, "timestamp") == 0) // MTLCommonCounterSetTimestamp
            return set;
    }
    return NULL;
}

static id new_sample_buffer(id device) {
    void *pool = gt_objc_pool_begin();
    id counters = timestamp_counters(device), samples = NULL, error = NULL;
    id descriptor = GT_GET(objc_getClass("MTLCounterSampleBufferDescriptor"), NEW);
    if (counters && descriptor) {
        GT_SEND(descriptor, SET_COUNTER_SET, GT_ARG(counters));
        GT_SEND(descriptor, SET_STORAGE_MODE, GT_METAL_STORAGE_SHARED);
        GT_SEND(descriptor, SET_SAMPLE_COUNT, 2 * SLOTS_PER_BUFFER);
        samples = (id)GT_SEND(device, NEW_SAMPLE_BUFFER, GT_ARG(descriptor), GT_ARG(&error));
    }
    GT_SEND(descriptor, RELEASE, 0);
    gt_objc_pool_end(pool);
    return samples;
}

// With the lock held, and no slot free.
static bool add_buffer(struct gt_metal_sampler *sampler) {
    struct gt_metal_slot *slots = sampler->is_full ? NULL : calloc(SLOTS_PER_BUFFER, sizeof *slots);
    id samples = slots ? new_sample_buffer(sampler->device) : NULL;
    if (!samples) {
        free(slots);
        sampler->is_full = true;
        return false;
    }
    for (uint32_t i = 0; i < SLOTS_PER_BUFFER; i++)
        slots[i] = (struct gt_metal_slot){.next = i + 1 < SLOTS_PER_BUFFER ? &slots[i + 1] : NULL,
                                          .samples = samples,
                                          .first_sample = 2 * i,
                                          .sampler = sampler};
    sampler->free_slots = sampler->buffers[sampler->buffer_count++] = slots;
    sampler->is_full = sampler->buffer_count == BUFFER_LIMIT;
    return true;
}

static void set_up(struct gt_metal_sampler *sampler, id device) {
    const char *choice = getenv(ENV_ENCODER_TIMES);
    sampler->device = device;
    sampler->first = read_clocks(device);
    if (choice && strcmp(choice, "0") == 0)
        sampler->why_none = ENV_ENCODER_TIMES " is 0";
    else if (!GT_IS_YES(GT_SEND(device, SUPPORTS_SAMPLING, GT_METAL_SAMPLING_AT_STAGE_BOUNDARY)))
        sampler->why_none = "this GPU has no timestamp counters at the ends of an encoder";
    else if (!add_buffer(sampler))
        sampler->why_none = "Metal refused a buffer for timestamp counters";
}

// With the lock held.
static struct gt_metal_sampler *sampler_of(id device) {
    static struct gt_metal_sampler samplers[SAMPLER_LIMIT];
    for (size_t i = 0; device && i < SAMPLER_LIMIT; i++) {
        if (!samplers[i].device)
            set_up(&samplers[i], device);
        if (samplers[i].device == device)
            return &samplers[i];
    }
    return NULL;
}

const char *gt_metal_why_no_samples(id device) {
    pthread_mutex_lock(&lock);
    const struct gt_metal_sampler *sampler = sampler_of(device);
    pthread_mutex_unlock(&lock);
    return sampler ? sampler->why_none : "the program uses more devices than gputally can sample";
}

struct gt_metal_slot *gt_metal_slot_take(id device) {
    struct gt_metal_slot *slot = NULL;
    pthread_mutex_lock(&lock);
    struct gt_metal_sampler *sampler = sampler_of(device);
    if (sampler && !sampler->why_none && (sampler->free_slots || add_buffer(sampler))) {
        slot = sampler->free_slots;
        sampler->free_slots = slot->next;
        slot->next = NULL;
        slot->subject = slot->position = 0;
    }
    pthread_mutex_unlock(&lock);
    return slot;
}

void gt_metal_slots_release(struct gt_metal_slot *first) {
    if (!first)
        return;
    struct gt_metal_slot *last = first;
    while (last->next)
        last = last->next;
    pthread_mutex_lock(&lock);
    last->next = first->sampler->free_slots;
    first->sampler->free_slots = first;
    pthread_mutex_unlock(&lock);
}

// The length of a tick is not documented; two readings of both clocks give it.
bool gt_metal_clocks_read(const struct gt_metal_slot *slot, struct gt_metal_clocks *clocks) {
    struct gt_metal_clocks first = slot->sampler->first, now = read_clocks(slot->sampler->device);
    if (now.ticks <= first.ticks || now.host_ns - first.host_ns < SHORTEST_CALIBRATION_NS)
        return false;
    now.tick_ns = (double)(now.host_ns - first.host_ns) / (double)(now.ticks - first.ticks);
    *clocks = now;
    return true;
}

// A sync waits for this, so neighbours are fetched in one call: gpt-oss has 243 encoders a commit.
void gt_metal_slots_resolve(struct gt_metal_slot *first) {
    void *pool = gt_objc_pool_begin();
    while (first) {
        size_t count = 1;
        while (first[count - 1].next == &first[count] && first[count].samples == first->samples)
            count++;
        id data = (id)GT_SEND(first->samples, RESOLVE, first->first_sample, 2 * count);
        bool is_whole = GT_SEND(data, LENGTH, 0) >= count * sizeof first->ticks;
        const char *bytes = (const char *)GT_GET(data, BYTES);
        for (size_t i = 0; i < count; i++)
            if (is_whole)
                memcpy(first[i].ticks, bytes + i * sizeof first->ticks, sizeof first->ticks);
            else
                first[i].ticks[0] = 0;
        first = first[count - 1].next;
    }
    gt_objc_pool_end(pool);
}

bool gt_metal_slot_read(struct gt_metal_slot *slot, const struct gt_metal_clocks *clocks,
                        uint64_t *start_ns, uint64_t *duration_ns) {
    const uint64_t *ticks = slot->ticks;
    // An empty encoder is never sampled: it leaves zeros, MTLCounterErrorValue, or the times of the
    // slot's last encoder.
    if (ticks[0] < slot->sampler->first.ticks || ticks[0] <= slot->last_ticks ||
        ticks[1] < ticks[0] || ticks[1] > clocks->ticks)
        return false;
    slot->last_ticks = ticks[0];
    *start_ns = clocks->host_ns - (uint64_t)((double)(clocks->ticks - ticks[0]) * clocks->tick_ns);
    *duration_ns = (uint64_t)((double)(ticks[1] - ticks[0]) * clocks->tick_ns + 0.5);
    return true;
}
