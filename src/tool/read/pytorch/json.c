#include "tool/read/pytorch/json.h"

#include "shared/base/hash.h"
#include "shared/base/pattern.h"
#include "tool/base/units.h"
#include "tool/read/common/decimal.h"
#include "tool/read/common/gpu_log.h"
#include "tool/read/common/json_keys.h"
#include "tool/read/pytorch/keys.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>

// The profiler writes its JSON by hand, and some releases leave `inf`, `N/A`, a bare backslash or
// a quote in it. After such a fault the text is searched for the next event, and parsed from there.
struct event_search {
    char recent[24];  // the last bytes that were not white space
    unsigned allowed; // "ts" keys that may pass without a loss: the damaged event's own
    bool is_lossy;
};

struct json_parser {
    yajl_handle yajl; // NULL while searching
    gt_pytorch_sink *sink;
    void *context;
    struct gt_pytorch_header *header;

    enum gt_pytorch_place place, outer_places[GT_IMPORT_DEPTH_MAX];
    size_t depth;
    const struct gt_pytorch_key *key; // of the value that comes next
    int shape_field, shape_end;
    struct gt_pytorch_text *list; // that is being read
    struct gt_pytorch_event event;

    unsigned hints;
    int list_count; // of events; more than one where traces were joined with `cat`
    bool has_events, has_phases, events_are_closed, is_too_deep, has_token;
    struct event_search search;
    uint64_t first_fault_offset;
};

static void set_text(struct gt_pytorch_text *target, const char *text, size_t size_bytes) {
    target->count = 0;
    GT_RESERVE(target, size_bytes + 1);
    memcpy(target->items, text, size_bytes);
    target->items[target->count = size_bytes] = '\0';
}

static void add_to_list(struct gt_pytorch_text *list, const char *text, size_t size_bytes,
                        char end) {
    GT_RESERVE(list, size_bytes + 2);
    memcpy(list->items + list->count, text, size_bytes);
    list->count += size_bytes;
    list->items[list->count++] = end;
    list->items[list->count] = '\0';
}

static void begin_event(struct gt_pytorch_event *event) {
    event->phase = 0;
    event->category = GT_PYTORCH_UNSTATED;
    set_text(&event->name, "", 0);
    set_text(&event->given_name, "", 0);
    set_text(&event->rank_label, "", 0);
    for (int argument = 0; argument < GT_PYTORCH_ARGUMENT_COUNT; argument++)
        event->arguments[argument].count = 0;
    for (int field = 0; field < GT_PYTORCH_FIELD_COUNT; field++)
        event->fields[field] = GT_UNKNOWN;
}

// TraceLens merges ranks under new pids, and keeps each event's rank and pid among its arguments.
static void take_rank_argument(struct gt_pytorch_event *event) {
    int64_t *fields = event->fields;
    if (fields[GT_PYTORCH_RANK] < 0 || fields[GT_PYTORCH_OWN_PID] == GT_UNKNOWN)
        return;
    char label[32];
    snprintf(label, sizeof label, "rank%" PRId64, fields[GT_PYTORCH_RANK]);
    set_text(&event->rank_label, label, strlen(label));
    fields[GT_PYTORCH_PID] = fields[GT_PYTORCH_OWN_PID];
}

static void end_event(struct json_parser *parser) {
    struct gt_pytorch_event *event = &parser->event;
    take_rank_argument(event);
    parser->has_phases |= event->phase != 0;
    if (event->phase == 'X' && event->category > GT_PYTORCH_UNUSED)
        parser->hints |= GT_HINT_PYTORCH;
    parser->sink(parser->context, event);
}

// Old releases quote their ids or write "stream 7", and tools that merge traces add prefixes.
static int64_t id_of(const char *text, size_t size_bytes) {
    int64_t id = gt_decimal_scaled(text, size_bytes, 0);
    if (id != GT_UNKNOWN)
        return id;
    size_t start = size_bytes;
    while (start && text[start - 1] != ' ')
        start--;
    id = gt_decimal_scaled(text + start, size_bytes - start, 0);
    return id != GT_UNKNOWN ? id : (int64_t)(gt_hash_bytes(text, size_bytes, 0) >> 33);
}

// Splits a pid such as "[TP01] 4100" or "rank1_4100".
static void take_rank_label(struct gt_pytorch_event *event, const char *text, size_t size_bytes) {
    struct gt_pytorch_text *label = &event->rank_label;
    set_text(label, text, size_bytes);
    size_t length = gt_unnumbered_length(label->items), start = size_bytes;
    while (start > length && isdigit((unsigned char)text[start - 1]))
        start--;
    label->items[length] = '\0';
    bool is_label = start < size_bytes && strpbrk(label->items, "0123456789") &&
                    (*text == '[' || strcasestr(label->items, "rank"));
    label->count = is_label ? length : 0;
    if (is_label)
        event->fields[GT_PYTORCH_PID] = gt_decimal_scaled(text + start, size_bytes - start, 0);
}

static void take_header_value(struct gt_pytorch_header *header, const struct gt_pytorch_key *key,
                              const char *text, size_t size_bytes) {
    int64_t number = gt_decimal_scaled(text, size_bytes, 0);
    if (key->use == GT_USE_PROPERTY)
        GT_LAST(&header->devices)->properties[key->detail] = GT_MAX(number, 0);
    else if (key->use == GT_USE_DEVICE_NAME)
        snprintf(GT_LAST(&header->devices)->name, sizeof header->devices.items->name, "%.*s",
                 (int)size_bytes, text);
    else if (key->use == GT_USE_HOST)
        snprintf(header->host, sizeof header->host, "%.*s", (int)size_bytes, text);
    else if (key->use == GT_USE_BASE)
        header->base_ns = number;
    else if (key->use == GT_USE_RANK)
        header->rank = number;
    else if (key->use == GT_USE_WORLD_SIZE)
        header->world_size = number;
}

// Strings and numbers alike: each release quotes different numbers.
static int on_value(void *context, const char *text, size_t size_bytes) {
    struct json_parser *parser = context;
    struct gt_pytorch_event *event = &parser->event;
    const struct gt_pytorch_key *key = parser->key;
    parser->has_token = true;
    if (!key) {
        if (parser->place == GT_IN_SHAPE && parser->shape_field < parser->shape_end)
            event->fields[parser->shape_field++] = gt_decimal_scaled(text, size_bytes, 0);
        else if (parser->place == GT_IN_LIST || parser->place == GT_IN_INNER_LIST)
            add_to_list(parser->list, text, size_bytes, ',');
        return true;
    }
    parser->key = NULL;
    switch (key->use) {
    case GT_USE_FIELD:
    case GT_USE_TIME:
        event->fields[key->detail] =
            gt_decimal_scaled(text, size_bytes, key->use == GT_USE_TIME ? 3 : 0);
        break;
    case GT_USE_ID:
        event->fields[key->detail] = id_of(text, size_bytes);
        if (key->detail == GT_PYTORCH_PID && size_bytes && !isdigit((unsigned char)*text))
            take_rank_label(event, text, size_bytes);
        break;
    case GT_USE_PHASE:
        event->phase = size_bytes ? *text : 0;
        break;
    case GT_USE_CATEGORY:
        event->category = gt_pytorch_category_of(text, size_bytes);
        break;
    case GT_USE_NAME:
        set_text(&event->name, text, size_bytes);
        break;
    case GT_USE_EXPORTER:
        if (size_bytes >= strlen("gputally") && memcmp(text, "gputally", strlen("gputally")) == 0)
            parser->hints |= GT_HINT_EXPORT;
        break;
    case GT_USE_TEXT:
        set_text(&event->arguments[key->detail], text, size_bytes);
        break;
    case GT_USE_GIVEN_NAME:
        set_text(&event->given_name, text, size_bytes);
        break;
    default:
        take_header_value(parser->header, key, text, size_bytes);
    }
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t size_bytes) {
    return on_value(context, (const char *)text, size_bytes);
}

static int on_key(void *context, const unsigned char *text, size_t size_bytes) {
    struct json_parser *parser = context;
    parser->has_token = true;
    parser->key = gt_pytorch_key_of(parser->place, (const char *)text, size_bytes);
    if (parser->key && parser->key->use == GT_USE_HINT)
        parser->hints |= (unsigned)parser->key->detail;
    return true;
}

static enum gt_pytorch_place place_named(const struct json_parser *parser) {
    const struct gt_pytorch_key *key = parser->key;
    return key && key->use == GT_USE_PLACE ? (enum gt_pytorch_place)key->detail : GT_IN_UNUSED;
}

static int enter(struct json_parser *parser, enum gt_pytorch_place place) {
    parser->is_too_deep = parser->depth == GT_IMPORT_DEPTH_MAX;
    if (parser->is_too_deep)
        return false;
    parser->outer_places[parser->depth++] = parser->place;
    parser->place = place;
    parser->key = NULL;
    parser->has_token = true;
    return true;
}

static int on_object(void *context) {
    struct json_parser *parser = context;
    enum gt_pytorch_place named = place_named(parser);
    switch (parser->place) {
    case GT_IN_EVENTS:
        begin_event(&parser->event);
        return enter(parser, GT_IN_EVENT);
    case GT_IN_DOCUMENT:
        return enter(parser, GT_IN_ROOT);
    case GT_IN_DEVICES:
        GT_PUSH(&parser->header->devices, (struct gt_pytorch_device){0});
        return enter(parser, GT_IN_DEVICE);
    default:
        return enter(parser,
                     named == GT_IN_EVENTS || named == GT_IN_DEVICES ? GT_IN_UNUSED : named);
    }
}

static int on_array(void *context) {
    struct json_parser *parser = context;
    enum gt_pytorch_place named = place_named(parser);
    if (parser->place == GT_IN_DOCUMENT || named == GT_IN_EVENTS) {
        parser->has_events = true;
        parser->list_count++;
        parser->events_are_closed = false;
        return enter(parser, GT_IN_EVENTS);
    }
    if (parser->key && parser->key->use == GT_USE_SHAPE) {
        parser->shape_field = parser->key->detail;
        parser->shape_end = parser->shape_field + 3;
        return enter(parser, GT_IN_SHAPE);
    }
    if (parser->key && parser->key->use == GT_USE_LIST) {
        parser->list = &parser->event.arguments[parser->key->detail];
        return enter(parser, GT_IN_LIST);
    }
    if (parser->place == GT_IN_LIST)
        return enter(parser, GT_IN_INNER_LIST);
    return enter(parser, named == GT_IN_DEVICES ? named : GT_IN_UNUSED);
}

static int on_close(void *context) {
    struct json_parser *parser = context;
    if (parser->place == GT_IN_EVENT)
        end_event(parser);
    if (parser->place == GT_IN_INNER_LIST)
        add_to_list(parser->list, "", 0, ';');
    parser->events_are_closed |= parser->place == GT_IN_EVENTS;
    parser->place = parser->outer_places[--parser->depth];
    parser->key = NULL;
    return true;
}

static void start_parsing(struct json_parser *parser, const char *opening) {
    static const yajl_callbacks callbacks = {
        .yajl_number = on_value,
        .yajl_string = on_string,
        .yajl_map_key = on_key,
        .yajl_start_map = on_object,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    parser->yajl = yajl_alloc(&callbacks, NULL, parser);
    if (!parser->yajl)
        gt_out_of_memory();
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1); // names need not be UTF-8
    parser->place = GT_IN_DOCUMENT;
    parser->depth = 0;
    parser->key = NULL;
    yajl_parse(parser->yajl, (const unsigned char *)opening, strlen(opening));
}

static bool is_in_event(const struct json_parser *parser) {
    for (size_t i = 0; i < parser->depth; i++)
        if (parser->outer_places[i] == GT_IN_EVENT)
            return true;
    return parser->place == GT_IN_EVENT;
}

// Keeps the damaged event if it got as far as its times, as where the fault is in its arguments.
static void start_searching(struct json_parser *parser, uint64_t offset) {
    yajl_free(parser->yajl);
    parser->yajl = NULL;
    parser->search = (struct event_search){0};
    if (!parser->first_fault_offset)
        parser->first_fault_offset = offset;
    if (!is_in_event(parser))
        return;
    const struct gt_pytorch_event *event = &parser->event;
    bool has_start = event->fields[GT_PYTORCH_START_NS] != GT_UNKNOWN;
    bool is_counted = event->category >= GT_PYTORCH_CALL ||
                      strncmp(event->name.items, GT_STEP_PREFIX, strlen(GT_STEP_PREFIX)) == 0 ||
                      (event->category == GT_PYTORCH_UNSTATED && event->phase != 'M');
    bool is_whole = has_start && event->fields[GT_PYTORCH_DURATION_NS] != GT_UNKNOWN &&
                    event->name.count && event->category && event->phase;
    if (is_whole)
        end_event(parser);
    parser->search.allowed = !has_start;
    parser->search.is_lossy = is_counted && !is_whole;
}

static bool just_passed(const struct event_search *search, const char *text) {
    size_t size_bytes = strlen(text);
    return memcmp(search->recent + sizeof search->recent - size_bytes, text, size_bytes) == 0;
}

static void end_search(struct json_parser *parser) {
    if (parser->search.is_lossy)
        parser->header->lossy_faults++;
    else
        parser->header->harmless_faults++;
}

// Returns the number of bytes that it passed over.
static size_t search_for_event(struct json_parser *parser, const unsigned char *data,
                               size_t size_bytes) {
    static const struct {
        const char *sign, *opening;
    } starts[] = {
        {"},{\"ph\":", "{\"traceEvents\":[{\"ph\":"},
        {"},{\"name\":", "{\"traceEvents\":[{\"name\":"},
        {"},{\"args\":", "{\"traceEvents\":[{\"args\":"},
        {"\"traceEvents\":", "{\"traceEvents\":"},
        {"\"deviceProperties\":", "{\"deviceProperties\":"},
        {"\"distributedInfo\":", "{\"distributedInfo\":"},
        {"\"baseTimeNanoseconds\":", "{\"baseTimeNanoseconds\":"},
    };
    struct event_search *search = &parser->search;
    for (size_t at = 0; at < size_bytes; at++) {
        if (data[at] && strchr(" \t\r\n", data[at]))
            continue;
        memmove(search->recent, search->recent + 1, sizeof search->recent - 1);
        search->recent[sizeof search->recent - 1] = (char)data[at];
        search->is_lossy |= !data[at] && !parser->events_are_closed; // a hole in the file
        if (data[at] != ':')
            continue;
        if (just_passed(search, "\"ts\":") && !search->allowed--)
            search->is_lossy = true;
        for (size_t i = 0; i < GT_COUNT_OF(starts); i++) {
            if (just_passed(search, starts[i].sign)) {
                end_search(parser);
                int list_count = parser->list_count; // the resumed parser's prefix is not counted
                start_parsing(parser, starts[i].opening);
                parser->list_count = list_count;
                return at + 1;
            }
        }
    }
    return size_bytes;
}

static void parse_block(struct json_parser *parser, const struct gt_input *input) {
    for (size_t at = 0; at < input->size_bytes && !parser->is_too_deep;) {
        size_t left = input->size_bytes - at;
        if (!parser->yajl) {
            at += search_for_event(parser, input->data + at, left);
            continue;
        }
        if (yajl_parse(parser->yajl, input->data + at, left) == yajl_status_ok)
            return;
        at += GT_MIN(yajl_get_bytes_consumed(parser->yajl), left);
        start_searching(parser, input->offset + at + 1);
    }
}

static int parse_blocks(struct json_parser *parser, struct gt_input *input,
                        struct gt_error *error) {
    uint64_t tokenless_bytes = 0;
    while (input->size_bytes) {
        parser->has_token = false;
        parse_block(parser, input);
        if (parser->is_too_deep)
            return gt_json_fail_on_depth(input, error);
        tokenless_bytes = parser->has_token ? 0 : tokenless_bytes + input->size_bytes;
        if (tokenless_bytes > GT_IMPORT_TOKEN_MAX_BYTES && !parser->yajl) {
            parser->search.is_lossy = true;
            break;
        }
        if (tokenless_bytes > GT_IMPORT_TOKEN_MAX_BYTES)
            return gt_json_fail_on_length(input, error);
        int result = gt_input_next(input, error);
        if (result)
            return result;
    }
    if (!parser->yajl)
        end_search(parser);
    parser->header->is_cut_short = !parser->events_are_closed || (parser->yajl && parser->depth);
    return 0;
}

static int check_kind(const struct json_parser *parser, const char *name, struct gt_error *error) {
    bool is_cut_short = parser->yajl && parser->depth;
    bool is_pytorch = (parser->hints & (GT_HINT_PYTORCH | GT_HINT_EXPORT)) == GT_HINT_PYTORCH;
    if (is_pytorch && parser->list_count > 1)
        return gt_fail(error, EINVAL,
                       "%s holds %d traces, one after another; give each as a file of its own",
                       name, parser->list_count);
    if (is_pytorch && (parser->has_events || is_cut_short))
        return 0;
    const char *kind = gt_pytorch_describe_hints(parser->hints);
    if (kind)
        return gt_fail(error, ENOEXEC, "%s is %s", name, kind);
    if (parser->has_phases)
        return gt_fail(error, ENOEXEC,
                       "%s is a Chrome trace that torch.profiler did not write; from JAX or "
                       "TensorFlow give the .xplane.pb beside it, and otherwise open it in "
                       "Perfetto, or record the program with `gputally record`",
                       name);
    if (parser->first_fault_offset)
        return gt_fail(error, ENOEXEC, "%s is not a trace: it stops being JSON at byte %" PRIu64,
                       name, parser->first_fault_offset - 1);
    if (is_cut_short)
        return gt_fail(error, ENODATA, "%s is JSON that is cut short before any profiler event",
                       name);
    return gt_fail(error, ENOEXEC,
                   "%s is JSON with no profiler events; give the file that torch.profiler's "
                   "export_chrome_trace wrote",
                   name);
}

int gt_pytorch_parse(struct gt_input *input, gt_pytorch_sink *sink, void *context,
                     struct gt_pytorch_header *header, struct gt_error *error) {
    *header = (struct gt_pytorch_header){
        .base_ns = GT_UNKNOWN, .rank = GT_UNKNOWN, .world_size = GT_UNKNOWN};
    struct json_parser parser = {.sink = sink, .context = context, .header = header};
    start_parsing(&parser, "");
    int result = parse_blocks(&parser, input, error);
    if (!result)
        result = check_kind(&parser, input->name, error);
    if (parser.yajl)
        yajl_free(parser.yajl);
    GT_VEC_FREE(&parser.event.name);
    GT_VEC_FREE(&parser.event.given_name);
    GT_VEC_FREE(&parser.event.rank_label);
    for (int argument = 0; argument < GT_PYTORCH_ARGUMENT_COUNT; argument++)
        GT_VEC_FREE(&parser.event.arguments[argument]);
    return result;
}
