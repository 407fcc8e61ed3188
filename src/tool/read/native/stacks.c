#include "tool/model/stacks.h"

#include "tool/read/native/definitions.h"

#include <string.h>

enum { NATIVE_MAX_FRAMES = 128 };

static struct gt_stack_entry *find_entry(const struct gt_stack_reader *reader, uint64_t id) {
    uint64_t place = id ? gt_map_get(&reader->entry_of_id, id) : 0;
    return place ? &reader->entries.items[place - 1] : NULL;
}

static void add_entry(struct gt_stack_reader *reader, struct gt_rec_stack record) {
    GT_PUSH(&reader->entries,
            (struct gt_stack_entry){.record = record, .first_address = reader->addresses.count});
    *gt_map_at(&reader->entry_of_id, record.id) = reader->entries.count;
}

static void take_frame(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    struct gt_stack_reader *reader = &definitions->stacks;
    GT_WIDE_AS(gt_rec_frame, frame, wide);
    if (!reader->entries.count || GT_LAST(&reader->entries)->record.id != frame.stack)
        add_entry(reader, (struct gt_rec_stack){
                              .id = frame.stack, .kind = GT_FRAME_NATIVE, .native = frame.stack});
    if (GT_LAST(&reader->entries)->address_count == NATIVE_MAX_FRAMES)
        return;
    GT_LAST(&reader->entries)->address_count++;
    GT_PUSH(&reader->addresses,
            (struct gt_address){gt_string_of_id(definitions, frame.module), frame.offset});
}

static void take_symbol(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_symbol, symbol, wide);
    symbol.module = gt_string_of_id(definitions, symbol.module);
    symbol.file = gt_string_of_id(definitions, symbol.file);
    gt_native_frames_take(
        &definitions->stacks.native, symbol,
        gt_trace_text_sized(definitions->trace, (const char *)wide->bytes, wide->size_bytes));
}

void gt_stacks_take(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    if (wide->type == GT_REC_FRAME) {
        take_frame(definitions, wide);
    } else if (wide->type == GT_REC_SYMBOL) {
        take_symbol(definitions, wide);
    } else {
        GT_WIDE_AS(gt_rec_stack, record, wide);
        add_entry(&definitions->stacks, record);
    }
}

void gt_stacks_free(struct gt_stack_reader *reader) {
    gt_map_free(&reader->entry_of_id);
    gt_native_frames_free(&reader->native);
    GT_VEC_FREE(&reader->entries);
    GT_VEC_FREE(&reader->addresses);
}

// The entry that has the addresses of a stack's native part; or NULL.
static struct gt_stack_entry *native_part(const struct gt_stack_reader *reader, uint64_t id) {
    const struct gt_stack_entry *entry = find_entry(reader, id);
    struct gt_stack_entry *native = entry ? find_entry(reader, entry->record.native) : NULL;
    return native && native->address_count ? native : NULL;
}

gt_str gt_caller_of_stack(struct gt_definitions *definitions, uint64_t id) {
    struct gt_stack_reader *reader = &definitions->stacks;
    struct gt_stack_entry *native = native_part(reader, id);
    if (!native || native->has_caller)
        return native ? native->caller : 0;
    native->caller =
        gt_native_caller(&reader->native, definitions->trace,
                         &reader->addresses.items[native->first_address], native->address_count);
    native->has_caller = true;
    return native->caller;
}

// Code that a framework generates is the framework's. So is a function of its own that it rebuilds
// with other globals, and so with no package. tinygrad does both with its rewrite rules.
static bool is_made_by_framework(const char *package, const char *file) {
    for (const char *slash = file; !*package && (slash = strchr(slash, '/'));)
        if (gt_python_is_framework("", ++slash))
            return true;
    return strcmp(file, "<string>") == 0;
}

static gt_stack add_frames(struct gt_definitions *definitions, const struct gt_rec_stack *record,
                           gt_stack parent) {
    struct gt_trace *trace = definitions->trace;
    if (record->kind == GT_FRAME_NATIVE) {
        struct gt_stack_reader *reader = &definitions->stacks;
        const struct gt_stack_entry *native = native_part(reader, record->id);
        return native ? gt_native_stack(&reader->native, trace,
                                        &reader->addresses.items[native->first_address],
                                        native->address_count, parent)
                      : parent;
    }
    if (record->kind != GT_FRAME_PYTHON && record->kind != GT_FRAME_COLLECTION)
        return parent;
    struct gt_frame frame = {.parent = parent,
                             .kind = (uint32_t)record->kind,
                             .function = gt_string_of_id(definitions, record->function),
                             .file = gt_string_of_id(definitions, record->file),
                             .line = gt_clamp_u32(record->line),
                             .module_class = gt_string_of_id(definitions, record->module_class),
                             .module_name = gt_string_of_id(definitions, record->module_name)};
    if (frame.kind == GT_FRAME_COLLECTION)
        frame.function = gt_trace_text(trace, gt_activity_label(GT_ACTIVITY_COLLECTION));
    const char *package = gt_text_of(trace, gt_string_of_id(definitions, record->package));
    const char *file = gt_text_of(trace, frame.file);
    frame.is_framework =
        gt_python_is_framework(package, file) ||
        (gt_frame_of(trace, parent)->is_framework && is_made_by_framework(package, file));
    return gt_trace_add_frame(trace, &frame);
}

gt_stack gt_stack_of_id(struct gt_definitions *definitions, uint64_t id) {
    struct gt_stack_entry *entry = find_entry(&definitions->stacks, id);
    if (!entry || entry->is_resolved)
        return entry ? entry->stack : 0;
    // Marking each on the way out ends a cycle, which only a damaged file has.
    GT_VEC(struct gt_stack_entry *) pending = {0};
    for (; entry && !entry->is_resolved;
         entry = find_entry(&definitions->stacks, entry->record.parent)) {
        entry->is_resolved = true;
        GT_PUSH(&pending, entry);
    }
    gt_stack stack = entry ? entry->stack : 0;
    for (; pending.count; pending.count--) {
        entry = *GT_LAST(&pending);
        stack = entry->stack = add_frames(definitions, &entry->record, stack);
    }
    GT_VEC_FREE(&pending);
    return stack;
}
