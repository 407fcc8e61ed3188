// The object that stands for an encoder which is to be split. Its class is made at run time, with
// the methods of the real class whose effect can be carried into another encoder. Any other message
// is forwarded, and before it goes the kept calls are sent, so that encoder runs as written.
#include "guest/probes/metal/hook.h"
#include "guest/probes/metal/split.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct proxy {
    id encoder, buffer;                 // retained; the second until it keeps no more calls
    struct gt_metal_contents *contents; // NULL from then on
    struct gt_metal_commands commands;
};

static _Atomic ptrdiff_t state_offset; // the same in each class, and set before any has an object

static struct proxy **state_of(id self) {
    return (struct proxy **)((char *)self + state_offset);
}

static void stop_keeping(struct proxy *proxy) {
    proxy->contents = NULL;
    gt_metal_commands_free(&proxy->commands);
    GT_SEND(proxy->buffer, RELEASE, 0);
    proxy->buffer = NULL;
}

static void give_up(struct proxy *proxy, const char *cause, const char *detail) {
    if (!proxy->contents)
        return;
    GT_ENSURE_STACK(give_up, (proxy, cause, detail));
    char text[256];
    snprintf(text, sizeof text, "%s%s", cause, detail);
    gt_metal_note_unsplit(text);
    gt_metal_depth++;
    gt_metal_commands_send(&proxy->commands, proxy->encoder);
    proxy->contents->is_encoder_deferred = false;
    stop_keeping(proxy);
    gt_metal_depth--;
}

static void keep(id self, struct gt_metal_command command) {
    struct proxy *proxy = *state_of(self);
    command.first_dispatch = proxy->contents ? proxy->contents->count : 0;
    if (proxy->contents && gt_metal_commands_add(&proxy->commands, &command))
        return;
    give_up(proxy, "memory ran out", "");
    gt_metal_command_send(&command, proxy->encoder);
}

// ---- Methods whose arguments all go in integer registers. A spare register does no harm. ----

// The selector, its role, how many objects come first, its index, and the bytes to copy.
#define PLAIN_METHODS(X)                                                                           \
    X(SET_PIPELINE, PIPELINE, 1, 0, 0)                                                             \
    X(SET_MEMORY, BUFFER, 1, third, 0)                                                             \
    X(SET_MEMORY_STRIDED, BUFFER, 1, fourth, 0)                                                    \
    X(SET_BYTES, BUFFER, 0, third, second)                                                         \
    X(SET_BYTES_STRIDED, BUFFER, 0, fourth, second)                                                \
    X(SET_VISIBLE_TABLE, BUFFER, 1, second, 0)                                                     \
    X(SET_INTERSECTION_TABLE, BUFFER, 1, second, 0)                                                \
    X(SET_STRUCTURE, BUFFER, 1, second, 0)                                                         \
    X(SET_OFFSET, OFFSET, 0, second, 0)                                                            \
    X(SET_OFFSET_STRIDED, STRIDE, 0, third, 0)                                                     \
    X(SET_TEXTURE, TEXTURE, 1, second, 0)                                                          \
    X(SET_SAMPLER, SAMPLER, 1, second, 0)                                                          \
    X(SET_SHARED_BYTES, SHARED_BYTES, 0, second, 0)                                                \
    X(SET_IMAGEBLOCK, IMAGEBLOCK, 0, 0, 0)                                                         \
    X(SET_STAGE_IN_INDIRECT, STAGE_IN, 1, 0, 0)                                                    \
    X(USE_RESOURCE, USE, 1, second, 0)                                                             \
    X(USE_HEAP, USE, 1, 0, 0)                                                                      \
    X(PUSH_GROUP, PUSH, 1, 0, 0)                                                                   \
    X(POP_GROUP, POP, 0, 0, 0)                                                                     \
    X(SIGNPOST, SIGNPOST, 1, 0, 0)                                                                 \
    X(EXECUTE_RANGE, EXECUTE, 1, 0, 0)                                                             \
    X(EXECUTE_INDIRECT, EXECUTE, 2, 0, 0)                                                          \
    X(BARRIER, BARRIER, 0, 0, 0)                                                                   \
    X(WAIT_FOR_FENCE, WAIT, 1, 0, 0)                                                               \
    X(UPDATE_FENCE, UPDATE, 1, 0, 0)

#define DEFINE_PLAIN(name, role, object_count, index, copied_bytes)                                \
    static void method_##name(id self, SEL command, uintptr_t first, uintptr_t second,             \
                              uintptr_t third, uintptr_t fourth) {                                 \
        (void)command;                                                                             \
        keep(self,                                                                                 \
             (struct gt_metal_command){GT_SEL_##name, GT_METAL_##role, index, object_count,        \
                                       copied_bytes, .words = {first, second, third, fourth}});    \
    }
PLAIN_METHODS(DEFINE_PLAIN)

// ---- Methods with structures or floats ----

#define DEFINE_DISPATCH(name)                                                                      \
    static void method_##name(id self, SEL command, struct gt_metal_size grid,                     \
                              struct gt_metal_size block) {                                        \
        (void)command;                                                                             \
        keep(self,                                                                                 \
             (struct gt_metal_command){GT_SEL_##name, GT_METAL_DISPATCH, .sizes = {grid, block}}); \
    }
DEFINE_DISPATCH(DISPATCH_GROUPS)
DEFINE_DISPATCH(DISPATCH_THREADS)

static void method_DISPATCH_INDIRECT(id self, SEL command, id sizes, uint64_t offset,
                                     struct gt_metal_size block) {
    (void)command;
    keep(self,
         (struct gt_metal_command){GT_SEL_DISPATCH_INDIRECT, GT_METAL_DISPATCH, .object_count = 1,
                                   .words = {GT_ARG(sizes), offset}, .sizes = {block}});
}

static void method_SET_STAGE_IN(id self, SEL command, struct gt_metal_region region) {
    (void)command;
    keep(self, (struct gt_metal_command){GT_SEL_SET_STAGE_IN, GT_METAL_STAGE_IN, .region = region});
}

static void method_SET_SAMPLER_CLAMPED(id self, SEL command, uintptr_t sampler, float least,
                                       float most, uint64_t index) {
    (void)command;
    keep(self, (struct gt_metal_command){GT_SEL_SET_SAMPLER_CLAMPED, GT_METAL_SAMPLER, index, 1,
                                         .words = {sampler, index}, .clamps = {least, most}});
}

// ---- Methods for many objects, which are kept one by one ----

#define DEFINE_RANGE(name, single)                                                                 \
    static void method_##name(id self, SEL command, const uintptr_t *objects,                      \
                              struct gt_metal_range range) {                                       \
        for (uint64_t i = 0; i < range.length; i++)                                                \
            method_##single(self, command, objects[i], range.location + i, 0, 0);                  \
    }
DEFINE_RANGE(SET_VISIBLE_TABLES, SET_VISIBLE_TABLE)
DEFINE_RANGE(SET_INTERSECTION_TABLES, SET_INTERSECTION_TABLE)
DEFINE_RANGE(SET_TEXTURES, SET_TEXTURE)
DEFINE_RANGE(SET_SAMPLERS, SET_SAMPLER)

static void method_SET_MEMORIES(id self, SEL command, const uintptr_t *buffers,
                                const uint64_t *offsets, struct gt_metal_range range) {
    for (uint64_t i = 0; i < range.length; i++)
        method_SET_MEMORY(self, command, buffers[i], offsets[i], range.location + i, 0);
}

static void method_SET_MEMORIES_STRIDED(id self, SEL command, const uintptr_t *buffers,
                                        const uint64_t *offsets, const uint64_t *strides,
                                        struct gt_metal_range range) {
    for (uint64_t i = 0; i < range.length; i++)
        method_SET_MEMORY_STRIDED(self, command, buffers[i], offsets[i], strides[i],
                                  range.location + i);
}

static void method_SET_SAMPLERS_CLAMPED(id self, SEL command, const uintptr_t *samplers,
                                        const float *least, const float *most,
                                        struct gt_metal_range range) {
    for (uint64_t i = 0; i < range.length; i++)
        method_SET_SAMPLER_CLAMPED(self, command, samplers[i], least[i], most[i],
                                   range.location + i);
}

static void method_USE_RESOURCES(id self, SEL command, const uintptr_t *resources, uint64_t count,
                                 uint64_t usage) {
    for (uint64_t i = 0; i < count; i++)
        method_USE_RESOURCE(self, command, resources[i], usage, 0, 0);
}

static void method_USE_HEAPS(id self, SEL command, const uintptr_t *heaps, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        method_USE_HEAP(self, command, heaps[i], 0, 0, 0);
}

static void method_BARRIER_ON_RESOURCES(id self, SEL command, const uintptr_t *resources,
                                        uint64_t count) {
    (void)command;
    for (uint64_t i = 0; i < count; i++)
        keep(self, (struct gt_metal_command){GT_SEL_BARRIER_ON_RESOURCES, GT_METAL_BARRIER,
                                             .object_count = 1, .words = {resources[i]}});
}

// ---- The rest ----

// These encode nothing, so they go straight to the encoder.
#define DIRECT_METHODS(X) X(LABEL) X(SET_LABEL) X(DEVICE) X(DISPATCH_TYPE) X(RESPONDS) X(CONFORMS)
#define DEFINE_DIRECT(name)                                                                        \
    static uintptr_t method_##name(id self, SEL command, uintptr_t argument) {                     \
        (void)command;                                                                             \
        return GT_SEND((*state_of(self))->encoder, name, argument);                                \
    }
DIRECT_METHODS(DEFINE_DIRECT)

static id method_FORWARDING_TARGET(id self, SEL command, SEL message) {
    (void)command;
    struct proxy *proxy = *state_of(self);
    give_up(proxy, "gputally cannot carry into a new encoder the effect of ", sel_getName(message));
    return proxy->encoder;
}

static void method_END_ENCODING(id self, SEL command) {
    (void)command;
    struct proxy *proxy = *state_of(self);
    if (!proxy->contents) {
        GT_SEND(proxy->encoder, END_ENCODING, 0);
        return;
    }
    gt_metal_depth++;
    gt_metal_split(proxy->contents, proxy->buffer, proxy->encoder, &proxy->commands);
    gt_metal_depth--;
    gt_metal_contents_close_encoder(proxy->contents);
    stop_keeping(proxy);
}

static void method_DEALLOC(id self, SEL command) {
    struct proxy *proxy = *state_of(self);
    GT_SEND(proxy->encoder, RELEASE, 0);
    stop_keeping(proxy);
    free(proxy);
    Method inherited = class_getInstanceMethod(objc_getClass("NSObject"), command);
    ((void (*)(id, SEL))method_getImplementation(inherited))(self, command);
}

// clang-format off
#define ENTRY(name) {GT_SEL_##name, (IMP)method_##name},
#define PLAIN_ENTRY(name, ...) ENTRY(name)
static const struct {
    enum gt_selector selector;
    IMP implementation;
} methods[] = {
    PLAIN_METHODS(PLAIN_ENTRY) DIRECT_METHODS(ENTRY)
    ENTRY(DISPATCH_GROUPS) ENTRY(DISPATCH_THREADS) ENTRY(DISPATCH_INDIRECT)
    ENTRY(SET_STAGE_IN) ENTRY(SET_SAMPLER_CLAMPED) ENTRY(SET_SAMPLERS_CLAMPED)
    ENTRY(SET_VISIBLE_TABLES) ENTRY(SET_INTERSECTION_TABLES) ENTRY(SET_TEXTURES) ENTRY(SET_SAMPLERS)
    ENTRY(SET_MEMORIES) ENTRY(SET_MEMORIES_STRIDED) ENTRY(USE_RESOURCES) ENTRY(USE_HEAPS)
    ENTRY(BARRIER_ON_RESOURCES) ENTRY(FORWARDING_TARGET) ENTRY(END_ENCODING) ENTRY(DEALLOC)
};
// clang-format on

// NULL where the real class lacks the method, or has another signature for it.
static const char *encoding_in(Class real, enum gt_selector selector) {
    Method method = class_getInstanceMethod(real, gt_selector(selector));
    const char *encoding = method ? method_getTypeEncoding(method) : NULL;
    return gt_metal_signature_matches(encoding, gt_selector_signature(selector)) ? encoding : NULL;
}

static Class make_class(const char *name, Class real) {
    // A proxy that could not replay or forward its calls would lose them.
    static const enum gt_selector needed[] = {GT_SEL_END_ENCODING,      GT_SEL_UPDATE_FENCE,
                                              GT_SEL_WAIT_FOR_FENCE,    GT_SEL_DISPATCH_TYPE,
                                              GT_SEL_FORWARDING_TARGET, GT_SEL_RESPONDS};
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        if (!encoding_in(real, needed[i]))
            return NULL;
    Class class = objc_allocateClassPair(objc_getClass("NSObject"), name, 0);
    if (!class || !class_addIvar(class, "state", sizeof(void *), 3, "^v"))
        return NULL;
    objc_registerClassPair(class);
    state_offset = ivar_getOffset(class_getInstanceVariable(class, "state"));
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        const char *encoding = encoding_in(real, methods[i].selector);
        if (encoding)
            class_addMethod(class, gt_selector(methods[i].selector), methods[i].implementation,
                            encoding);
    }
    return class;
}

static Class proxy_class_for(Class real) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char name[256];
    snprintf(name, sizeof name, "GputallyProxyFor%s", class_getName(real));
    pthread_mutex_lock(&lock);
    Class class = objc_getClass(name);
    class = class ? class : make_class(name, real);
    pthread_mutex_unlock(&lock);
    return class;
}

id gt_metal_proxy(struct gt_metal_contents *contents, id buffer, id encoder) {
    struct proxy *proxy = malloc(sizeof *proxy);
    id self = proxy ? GT_GET(proxy_class_for(gt_objc_class_of(encoder)), NEW) : NULL;
    if (!self) {
        free(proxy);
        return NULL;
    }
    *proxy = (struct proxy){GT_GET(encoder, RETAIN), GT_GET(buffer, RETAIN), contents, {0}};
    *state_of(self) = proxy;
    contents->is_encoder_deferred = true;
    return GT_GET(self, AUTORELEASE);
}
