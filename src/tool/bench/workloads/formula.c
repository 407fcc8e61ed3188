#include "tool/bench/workloads/formula.h"

#include "shared/base/parse.h"
#include "tool/base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MAX_DEPTH = 32 };

// A mistake gives NAN, which every operation passes on.
struct parser {
    const char *at;
    const gt_names *names;
    enum gt_formula_kind kind;
    int depth;
    const char *unknown; // the first word that is no name
};

static bool take(struct parser *parser, char sign) {
    parser->at += strspn(parser->at, " \t");
    bool is_there = *parser->at == sign;
    parser->at += is_there;
    return is_there;
}

static double read_number(struct parser *parser) {
    const char *start = parser->at, *end = start + strspn(start, "0123456789.");
    char *number_end;
    if (*end == 'e' || *end == 'E') {
        double value = strtod(start, &number_end);
        parser->at = number_end;
        return value;
    }
    size_t unit_length = strspn(end, " KkMmGgTtIiBb");
    char *text = gt_format("%.*s", (int)(end - start + unit_length), start);
    double value = strtod(text, &number_end);
    uint64_t size;
    if (number_end[strspn(number_end, " ")])
        value = gt_parse_size(text, &size) ? (double)size : NAN;
    free(text);
    parser->at = end + unit_length;
    return value;
}

static bool is_in_word(char letter) {
    return isalnum((unsigned char)letter) || letter == '_';
}

// The longest name that fits, so that NxN needs no blanks.
static double read_name(struct parser *parser) {
    struct gt_name found = {"", NAN};
    for (size_t i = 0; parser->names && i < parser->names->count; i++) {
        struct gt_name each = parser->names->items[i];
        if (gt_text_starts_with(parser->at, each.name) && strlen(each.name) >= strlen(found.name))
            found = each;
    }
    char next = parser->at[strlen(found.name)];
    if (!parser->unknown && is_in_word(next) && !(*found.name && next == 'x'))
        parser->unknown = parser->at;
    parser->at += strlen(found.name);
    return found.value;
}

static double read_sum(struct parser *parser);

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH
static double read_operand(struct parser *parser) {
    if (!take(parser, '('))
        return *parser->at >= '0' && *parser->at <= '9' ? read_number(parser) : read_name(parser);
    double value = ++parser->depth > MAX_DEPTH ? NAN : read_sum(parser);
    parser->depth--;
    return take(parser, ')') ? value : NAN;
}

static double read_product(struct parser *parser) {
    double value = read_operand(parser);
    for (bool divides; (divides = take(parser, '/')) || take(parser, '*');) {
        double operand = read_operand(parser);
        if (!divides)
            value *= operand;
        else if (operand == 0)
            value = NAN;
        else
            value = parser->kind == GT_FORMULA_WHOLE ? ceil(value / operand) : value / operand;
    }
    return value;
}

static double read_sum(struct parser *parser) {
    double value = read_product(parser);
    for (bool adds; (adds = take(parser, '+')) || take(parser, '-');)
        value += (adds ? 1 : -1) * read_product(parser);
    return value;
}
// NOLINTEND(misc-no-recursion)

bool gt_formula_value(const char *text, const gt_names *names, enum gt_formula_kind kind,
                      double *value) {
    struct parser parser = {.at = text, .names = names, .kind = kind};
    *value = read_sum(&parser);
    return isfinite(*value) && !*parser.at;
}

bool gt_formula_factors(const char *text, const gt_names *names, uint64_t factors[3]) {
    struct parser parser = {.at = text, .names = names, .kind = GT_FORMULA_WHOLE};
    for (int i = 0; i < 3; i++) {
        double value = i == 0 || take(&parser, 'x') ? read_sum(&parser) : 1;
        if (!(value >= 1 && value <= 0x1p53) || value != floor(value))
            return false;
        factors[i] = (uint64_t)value;
    }
    return !*parser.at;
}

char *gt_formula_unknown_word(const char *text, const gt_names *names) {
    struct parser parser = {.at = text, .names = names};
    do
        read_sum(&parser);
    while (!parser.unknown && take(&parser, 'x'));
    const char *word = parser.unknown;
    if (!word)
        return NULL;
    int length = 1; // an x before a capital or a digit parts two factors
    while (is_in_word(word[length]) &&
           !(word[length] == 'x' && (isupper((unsigned char)word[length + 1]) ||
                                     isdigit((unsigned char)word[length + 1]))))
        length++;
    return gt_format("%.*s", length, word);
}
