#include "tool/read/pytorch/matmuls.h"

#include "tool/model/matmul_kernels.h"

#include <string.h>

enum { RANK_LIMIT = 8, NO_ADDEND = -1 };

// Each follows the rules of torch.matmul for its operands, which are two inputs in a row.
static const struct product {
    const char *name;
    int first_operand, addend; // among its inputs
    bool transposes_b;
    bool chooses_result_type; // by an input that the trace does not spell
} products[] = {
    {"aten::mm", .addend = NO_ADDEND},
    {"aten::bmm", .addend = NO_ADDEND},
    {"aten::mv", .addend = NO_ADDEND},
    {"aten::matmul", .addend = NO_ADDEND},
    {"aten::addmm", .first_operand = 1},
    {"aten::addmm_", .first_operand = 1},
    {"aten::_addmm_activation", .first_operand = 1},
    {"aten::addmv", .first_operand = 1},
    {"aten::addmv_", .first_operand = 1},
    {"aten::baddbmm", .first_operand = 1},
    {"aten::baddbmm_", .first_operand = 1},
    {"aten::linear", .addend = 2, .transposes_b = true},
    {"aten::_int_mm", .addend = NO_ADDEND},
    {"aten::_scaled_mm", .addend = NO_ADDEND, .chooses_result_type = true},
};

struct tensor {
    size_t rank;
    uint64_t sizes[RANK_LIMIT];
};

// The text from item `index` of a list on; "" where there is none.
static const char *item_of(const struct gt_pytorch_text *list, char separator, int index) {
    const char *at = list->count ? list->items : "";
    for (; at && index; index--)
        if ((at = strchr(at, separator)))
            at++;
    return at ? at : "";
}

// Its rank is 0 where it is no tensor, or cannot be read.
static struct tensor tensor_of(const struct gt_pytorch_text *list, int index) {
    struct tensor tensor = {0};
    char *end;
    for (const char *at = item_of(list, ';', index); *at != ';'; at = end + 1) {
        unsigned long long size = strtoull(at, &end, 10);
        if (end == at || *end != ',' || size > UINT32_MAX || tensor.rank == RANK_LIMIT)
            return (struct tensor){0};
        tensor.sizes[tensor.rank++] = size;
    }
    return tensor;
}

static enum gt_element type_of(const struct gt_pytorch_event *event, int index) {
    static const struct {
        const char *prefix;
        enum gt_element type;
    } types[] = {{"float,", GT_ELEMENT_F32},        {"double,", GT_ELEMENT_F64},
                 {"c10::Half,", GT_ELEMENT_F16},    {"c10::BFloat16,", GT_ELEMENT_BF16},
                 {"c10::Float8_", GT_ELEMENT_F8},   {"signed char,", GT_ELEMENT_I8},
                 {"unsigned char,", GT_ELEMENT_I8}, {"int,", GT_ELEMENT_I32}};
    const char *name = item_of(&event->arguments[GT_PYTORCH_TYPES], ',', index);
    for (size_t i = 0; i < GT_COUNT_OF(types); i++)
        if (strncmp(name, types[i].prefix, strlen(types[i].prefix)) == 0)
            return types[i].type;
    return GT_ELEMENT_UNKNOWN;
}

// The product of all but the last `less` sizes. One with a stride of 0 is stored only once.
static uint64_t stored_count(const struct gt_pytorch_event *event, int index, size_t less) {
    struct tensor tensor = tensor_of(&event->arguments[GT_PYTORCH_DIMENSIONS], index);
    struct tensor strides = tensor_of(&event->arguments[GT_PYTORCH_STRIDES], index);
    uint64_t count = tensor.rank > 0;
    for (size_t i = 0; i + less < tensor.rank; i++)
        count *= strides.rank == tensor.rank && !strides.sizes[i] ? 1 : tensor.sizes[i];
    return count;
}

// Counting back from the last, which is 1; a missing size is 1, as in broadcasting.
static uint64_t size_from_end(const struct tensor *tensor, size_t place) {
    return place <= tensor->rank ? tensor->sizes[tensor->rank - place] : 1;
}

static bool read_matmul(const struct product *product, const struct gt_pytorch_event *event,
                        struct gt_rec_matmul *matmul) {
    int first = product->first_operand;
    struct tensor a = tensor_of(&event->arguments[GT_PYTORCH_DIMENSIONS], first);
    struct tensor b = tensor_of(&event->arguments[GT_PYTORCH_DIMENSIONS], first + 1);
    bool ends_in_k = product->transposes_b || b.rank == 1;
    *matmul = (struct gt_rec_matmul){.batch = 1,
                                     .m = size_from_end(&a, 2),
                                     .n = size_from_end(&b, ends_in_k ? 2 : 1),
                                     .k = size_from_end(&a, 1),
                                     .a_type = type_of(event, first),
                                     .b_type = type_of(event, first + 1)};
    for (size_t place = 3; place <= GT_MAX(a.rank, b.rank); place++)
        matmul->batch *= GT_MAX(size_from_end(&a, place), size_from_end(&b, place));
    if (matmul->batch > 1)
        matmul->flags = (stored_count(event, first, 2) == 1 ? GT_MATMUL_SHARES_A : 0) |
                        (stored_count(event, first + 1, 2) == 1 ? GT_MATMUL_SHARES_B : 0);
    if (product->addend != NO_ADDEND)
        matmul->addend_count = stored_count(event, product->addend, 0);
    matmul->result_type = product->chooses_result_type      ? GT_ELEMENT_UNKNOWN
                          : matmul->a_type == GT_ELEMENT_I8 ? GT_ELEMENT_I32
                                                            : matmul->a_type;
    // Complex numbers, and packed ones, have other counts of FLOPs.
    return a.rank && b.rank && matmul->a_type && matmul->b_type &&
           matmul->k == size_from_end(&b, ends_in_k ? 1 : 2);
}

void gt_matmuls_take(struct gt_matmul_operators *operators, const struct gt_pytorch_event *event,
                     uint32_t thread) {
    int64_t start_ns = event->fields[GT_PYTORCH_START_NS];
    struct gt_matmul_operator found = {start_ns, start_ns + event->fields[GT_PYTORCH_DURATION_NS],
                                       .thread = thread};
    for (size_t i = 0; event->arguments[GT_PYTORCH_DIMENSIONS].count && i < GT_COUNT_OF(products);
         i++)
        if (strcmp(event->name.items, products[i].name) == 0 &&
            read_matmul(&products[i], event, &found.matmul))
            GT_PUSH(operators, found);
}

// Another operator inside a product casts or copies for it, or does it on other operands, as for a
// tensor subclass that holds quantized weights.
static bool is_in_inner_operator(const struct gt_process *process,
                                 const struct gt_matmul_operator *product, int64_t time_ns) {
    for (size_t i = gt_range_from(process, product->start_ns);
         i < process->ranges.count && process->ranges.items[i].start_ns <= time_ns; i++) {
        struct gt_range range = gt_range_of(process, &process->ranges.items[i]);
        if (range.kind == GT_RANGE_OPERATOR && range.thread == product->thread &&
            range.duration_ns < product->end_ns - product->start_ns &&
            time_ns < range.start_ns + range.duration_ns)
            return true;
    }
    return false;
}

static void find_kernels(struct gt_process *process, const struct gt_matmul_operator *product,
                         struct gt_launched *kernels) {
    kernels->count = 0;
    for (size_t call = gt_call_from(process, product->start_ns);
         call < process->calls.count && process->calls.items[call].start_ns < product->end_ns;
         call++) {
        const struct gt_call_site *caller = gt_site_of_call(process, &process->calls.items[call]);
        if (caller->thread != product->thread || caller->kind != GT_CALL_COMMIT ||
            is_in_inner_operator(process, product, process->calls.items[call].start_ns))
            continue;
        for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++)
            GT_PUSH(kernels, &process->works.items[i]);
    }
}

// By thread, then by start, with the outer one first.
static int compare_operators(const void *first, const void *second) {
    const struct gt_matmul_operator *a = first, *b = second;
    return a->thread != b->thread       ? GT_ORDER(a->thread, b->thread)
           : a->start_ns != b->start_ns ? GT_ORDER(a->start_ns, b->start_ns)
                                        : GT_ORDER(b->end_ns, a->end_ns);
}

// Of nested products, such as linear around addmm, the innermost has the operands that were used.
void gt_matmuls_apply(struct gt_matmul_operators *operators, struct gt_trace *trace,
                      struct gt_process *process) {
    struct gt_launched kernels = {0};
    GT_SORT(operators, compare_operators);
    GT_EACH (each, operators) {
        if (each != GT_LAST(operators) && each[1].thread == each->thread &&
            each[1].start_ns < each->end_ns)
            continue;
        find_kernels(process, each, &kernels);
        gt_give_matmul(trace, process, &(struct gt_matmuls){&each->matmul, 1, 1}, &kernels);
    }
    GT_VEC_FREE(&kernels);
}
