// The files that a command line names: the traces to read, and the outputs that must not overwrite
// them.
#pragma once

#include "tool/cli/command.h"

struct gt_paths {
    char *const *items;
    size_t count; // 0 where there are none, after printing an error
};

// The operands, or else the trace that `record` writes by default.
struct gt_paths gt_traces_to_read(const struct gt_arguments *arguments);

// Prints an error and returns false if the file that `option` names is an operand or a trace. That
// happens when `--html` is mistaken for a switch, or one .json for another, and a trace can be hard
// to record again.
bool gt_option_may_write(const struct gt_arguments *arguments, const char *option);

// The same, for a command that reads more than its operands. Only a compiler knows which headers it
// will read, so any other file is spared too, unless it is empty or a page by its name or contents.
bool gt_option_may_write_page(const struct gt_arguments *arguments, const char *option,
                              struct gt_paths other_inputs);
