// Libraries that are really compiled, their reflection, and their dispatches: see
// shaders/shaders.h.
#include "shaders/shaders.h"
#include "inside.h"

#include <stdlib.h>
#include <string.h>

// A function constant or a binding.
@interface Reflected : Resource {
  @public
    NSUInteger _index, _type, _access, _bufferDataSize;
    BOOL _required;
}
@property NSUInteger index;
@property NSUInteger type;
@property NSUInteger access;
@property NSUInteger bufferDataSize;
@property BOOL required;
- (BOOL)isUsed;
@end

// A dictionary of constants, or a pipeline's reflection.
@interface Reflection : NSArray
- (NSArray *)allValues;
- (NSArray *)bindings;
@end

@interface ShaderFunction : Resource {
  @public
    const struct shader_module *_module;
    const struct shader_kernel *_kernel;
    bool _isSpecialised;
}
- (NSUInteger)functionType;
- (Reflection *)functionConstantsDictionary;
@end

@interface ShaderLibrary : Library {
  @public
    char *_path;
    const struct shader_module *_module;
}
- (NSArray *)functionNames;
@end

// A pipeline, and for one dispatch a copy of it with what was bound.
@interface ShaderPipeline : Pipeline {
  @public
    struct shader_launch _launch;
    NSArray *_bound;
}
@end

// Every dispatch asks, and looking the class up would take most of its time in a benchmark.
static bool is_a(id object, const char *class) {
    return strcmp(object_getClassName(object), class) == 0;
}

static Reflected *add_reflected(Reflection *list, const char *name, unsigned index, unsigned type) {
    Reflected *item = [[Reflected new] autorelease];
    [item setName:string("%s", name)];
    item->_index = index;
    item->_type = type;
    [list addObject:item];
    return item;
}

Library *new_shader_library(Resource *owner, NSString *source, NSError **error) {
    if (has_trait("matrixless") && strstr([source bytes], "simdgroup_multiply"))
        return refuse(error, "error: this GPU has no SIMD-group matrices");
    char *messages, *path = shader_compile([source bytes], &messages);
    if (!path) {
        refuse(error, messages);
        free(messages);
        return nil;
    }
    ShaderLibrary *library = new_resource(objc_getClass("ShaderLibrary"), owner);
    library->_path = path;
    library->_module = shader_load(path, NULL, 0);
    return library;
}

Pipeline *new_shader_pipeline(Resource *given) {
    if (!is_a(given, "ShaderFunction"))
        return nil;
    ShaderFunction *function = (ShaderFunction *)given;
    require(function->_isSpecialised || !function->_kernel->constants->name,
            "a function with constants is specialised before it makes a pipeline");
    ShaderPipeline *pipeline = new_resource(objc_getClass("ShaderPipeline"), function);
    pipeline->_launch.module = function->_module;
    pipeline->_launch.kernel = function->_kernel;
    return pipeline;
}

id reflection_of(Pipeline *pipeline) {
    if (!is_a(pipeline, "ShaderPipeline"))
        return nil;
    Reflection *list = [[Reflection new] autorelease];
    const struct shader_kernel *kernel = ((ShaderPipeline *)pipeline)->_launch.kernel;
    for (const struct shader_binding *binding = kernel->bindings; binding->name; binding++) {
        Reflected *item = add_reflected(list, binding->name, binding->index, binding->source);
        item->_access = binding->is_writable;
        item->_bufferDataSize = binding->element_bytes;
    }
    return list;
}

static void bind_to_launch(ShaderPipeline *dispatch, const struct encoder_state *state,
                           const struct shader_binding *binding) {
    unsigned index = binding->index;
    require(index < SHADER_SLOTS, "an index is within its table");
    if (binding->source == SHADER_THREADGROUP) {
        require(state->shared_bytes[index], "a kernel's threadgroup memory has a length");
        dispatch->_launch.threadgroup_bytes[index] = state->shared_bytes[index];
        return;
    }
    id object = state->buffers[index].object;
    require(object, "each buffer of a kernel is bound");
    bool is_bytes = is_a(object, "NSData");
    char *start = is_bytes ? (char *)[object bytes] : [object contents];
    size_t length = is_bytes ? [(NSData *)object length] : ((Memory *)object)->_length;
    size_t offset = state->buffers[index].offset;
    dispatch->_launch.buffers[index] =
        (struct shader_span){start + offset, length - offset, offset};
    [dispatch->_bound addObject:object];
}

void attach_launch(EncoderBase *encoder, MTLSize groups, MTLSize threads) {
    if (!is_a(encoder->_pipeline, "ShaderPipeline"))
        return;
    ShaderPipeline *pipeline = (ShaderPipeline *)encoder->_pipeline;
    ShaderPipeline *dispatch = new_resource(objc_getClass("ShaderPipeline"), pipeline);
    const struct shader_kernel *kernel = pipeline->_launch.kernel;
    memcpy(dispatch->_function, pipeline->_function, sizeof dispatch->_function);
    dispatch->_launch =
        (struct shader_launch){.module = pipeline->_launch.module,
                               .kernel = kernel,
                               .groups = {groups.width, groups.height, groups.depth},
                               .threads = {threads.width, threads.height, threads.depth}};
    dispatch->_bound = [NSArray new];
    size_t shared_bytes = *kernel->threadgroup_bytes;
    for (const struct shader_binding *binding = kernel->bindings; binding->name; binding++)
        bind_to_launch(dispatch, state_of(encoder), binding);
    for (unsigned i = 0; i < SHADER_SLOTS; i++)
        shared_bytes += dispatch->_launch.threadgroup_bytes[i];
    require(shared_bytes <= SHADER_MAX_THREADGROUP_BYTES, "threadgroup memory is at most 32 KiB");
    struct command *command = &encoder->_commands->_items[encoder->_commands->_count - 1];
    [command->subject release];
    command->subject = dispatch;
}

bool run_shader(Pipeline *pipeline, Buffer *buffer) {
    if (!is_a(pipeline, "ShaderPipeline"))
        return false;
    ShaderPipeline *dispatch = (ShaderPipeline *)pipeline;
    require(dispatch->_bound, "the stand-in runs shaders only in whole threadgroups");
    const char *fault = buffer->_fault || has_trait("idle") ? NULL : shader_run(&dispatch->_launch);
    if (fault)
        buffer->_fault = strdup(fault);
    return true;
}

// MTLDataType lists each scalar and then its vectors.
void add_constant_value(MTLFunctionConstantValues *values, const void *value, NSUInteger type,
                        NSUInteger index) {
    static const unsigned scalars[][2] = {{3, 4},  {16, 2}, {29, 4}, {33, 4}, {37, 2}, {41, 2},
                                          {45, 1}, {49, 1}, {53, 1}, {81, 8}, {85, 8}};
    struct shader_value *more = realloc(values->_items, (values->_count + 1) * sizeof *more);
    require(more, "out of memory");
    values->_items = more;
    struct shader_value *added = &more[values->_count++];
    *added = (struct shader_value){.index = index, .type = type};
    for (size_t i = 0; i < sizeof scalars / sizeof *scalars; i++)
        if (type - scalars[i][0] < 4)
            memcpy(added->bytes, value, (type - scalars[i][0] + 1) * scalars[i][1]);
}

static ShaderFunction *new_function(Resource *library, const struct shader_module *module,
                                    NSString *name) {
    require(name, "a function has a name");
    const struct shader_kernel *kernel = module->kernels;
    while (kernel->name && strcmp(kernel->name, [name bytes]) != 0)
        kernel++;
    if (!kernel->name)
        return nil;
    ShaderFunction *function = new_resource(objc_getClass("ShaderFunction"), library);
    [function setName:name];
    function->_module = module;
    function->_kernel = kernel;
    return function;
}

static bool are_enough(const MTLFunctionConstantValues *values,
                       const struct shader_kernel *kernel) {
    for (const struct shader_constant *constant = kernel->constants; constant->name; constant++) {
        size_t i = values->_count;
        while (i > 0 && values->_items[i - 1].index != constant->index)
            i--;
        if (i ? values->_items[i - 1].type != constant->type : constant->is_required)
            return false;
    }
    return true;
}

@implementation Reflected
@synthesize index = _index;
@synthesize type = _type;
@synthesize access = _access;
@synthesize bufferDataSize = _bufferDataSize;
@synthesize required = _required;
- (BOOL)isUsed {
    return YES;
}
@end

@implementation Reflection
- (NSArray *)allValues {
    return self;
}
- (NSArray *)bindings {
    return self;
}
@end

@implementation ShaderFunction
- (NSUInteger)functionType {
    return 3; // a kernel
}
- (Reflection *)functionConstantsDictionary {
    Reflection *list = [[Reflection new] autorelease];
    for (const struct shader_constant *each = _kernel->constants; each->name; each++)
        add_reflected(list, each->name, each->index, each->type)->_required = each->is_required;
    return list;
}
@end

@implementation ShaderLibrary
- (NSArray *)functionNames {
    NSArray *names = [[NSArray new] autorelease];
    for (const struct shader_kernel *kernel = _module->kernels; kernel->name; kernel++)
        [names addObject:string("%s", kernel->name)];
    return names;
}
- (Resource *)newFunctionWithName:(NSString *)name {
    return new_function(self, _module, name);
}
- (Resource *)newFunctionWithName:(NSString *)name
                   constantValues:(id)constants
                            error:(NSError **)error {
    MTLFunctionConstantValues *values = constants;
    ShaderFunction *function =
        new_function(self, shader_load(_path, values->_items, values->_count), name);
    if (function && are_enough(values, function->_kernel)) {
        function->_isSpecialised = true;
        return function;
    }
    [function release];
    return refuse(error, "there is no such function, or a constant is missing or of another type");
}
- (void)dealloc {
    free(_path);
    [super dealloc];
}
@end

@implementation ShaderPipeline
- (NSUInteger)maxTotalThreadsPerThreadgroup {
    return SHADER_MAX_THREADS;
}
- (NSUInteger)staticThreadgroupMemoryLength {
    return *_launch.kernel->threadgroup_bytes;
}
- (void)dealloc {
    [_bound release];
    [super dealloc];
}
@end
