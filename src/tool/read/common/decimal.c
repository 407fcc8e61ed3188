#include "tool/read/common/decimal.h"

#include "tool/base/memory.h"
#include "tool/base/units.h"

#include <stdbool.h>

enum { EXPONENT_MAX = 400, SAFE_DIGITS = 18 }; // so many cannot pass VALUE_MAX
#define VALUE_MAX ((UINT64_C(1) << 62) - 1)

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static const char *skip_digits(const char *at, const char *end) {
    while (at < end && is_digit(*at))
        at++;
    return at;
}

static bool read_exponent(const char *at, const char *end, int *exponent) {
    if (*at != 'e' && *at != 'E')
        return false;
    bool is_negative = ++at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    if (at == end || skip_digits(at, end) != end)
        return false;
    for (; at < end && *exponent < EXPONENT_MAX; at++)
        *exponent = *exponent * 10 + (*at - '0');
    *exponent = is_negative ? -*exponent : *exponent;
    return true;
}

int64_t gt_decimal_scaled(const char *text, size_t size_bytes, int scale) {
    const char *end = text + size_bytes;
    bool is_negative = size_bytes && *text == '-';
    const char *at = text + is_negative, *point = skip_digits(at, end);
    const char *last = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
    int exponent = 0;
    if (point == at || (last < end && !read_exponent(last, end, &exponent)))
        return GT_UNKNOWN;

    uint64_t value = 0;
    ptrdiff_t whole_digits = point - at + exponent + scale;
    // Most of the digits need none of the checks below, and a trace is mostly numbers.
    ptrdiff_t plain_digits = GT_MAX(GT_MIN(GT_MIN(whole_digits, point - at), SAFE_DIGITS), 0);
    for (const char *plain_end = at + plain_digits; at < plain_end; at++)
        value = value * 10 + (uint64_t)(*at - '0');
    for (whole_digits -= plain_digits; whole_digits > 0; whole_digits--) {
        at += at == point && at < last;
        if (value > VALUE_MAX / 10)
            return GT_UNKNOWN;
        value = value * 10 + (at < last ? (uint64_t)(*at++ - '0') : 0);
    }
    at += at == point && at < last;
    value += whole_digits == 0 && at < last && *at >= '5';
    if (value > VALUE_MAX)
        return GT_UNKNOWN;
    return is_negative ? -(int64_t)value : (int64_t)value;
}
