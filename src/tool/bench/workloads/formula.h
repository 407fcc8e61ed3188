// Arithmetic in a benchmark's sizes, such as N/(BX*ROWS): numbers as in 4K or 2.5e3, names,
// + - * / and parentheses.
#pragma once

#include "tool/base/vec.h"

#include <stdbool.h>
#include <stdint.h>

// A later name hides an earlier one.
typedef GT_VEC(struct gt_name {
    const char *name;
    double value;
}) gt_names;

// In a whole formula, division rounds up, as a grid must.
enum gt_formula_kind { GT_FORMULA_WHOLE, GT_FORMULA_REAL };

// Takes all of the text, and gives a finite value. `names` may be NULL.
bool gt_formula_value(const char *text, const gt_names *names, enum gt_formula_kind kind,
                      double *value);

// Up to three whole formulas with "x" between them, each at least 1; the rest are 1.
bool gt_formula_factors(const char *text, const gt_names *names, uint64_t factors[3]);

// The first word of such factors that is none of the names, as a new string; or NULL.
char *gt_formula_unknown_word(const char *text, const gt_names *names);
