// Fits what the user gives to what a shader declares.
#pragma once

#include "tool/bench/spirv/needs.h"
#include "tool/bench/workloads/user.h"

// Sets the variant's constants, and those that make the workgroup the size of `block`, which may be
// zeros. Works out a block that names the shader's constants.
int gt_spirv_set_constants(struct gt_spirv *module, struct gt_user_variant *variant,
                           struct gt_error *error);

// Works out a grid that names the shader's constants, or its workgroup's size.
int gt_spirv_size_grid(const struct gt_spirv *module, const struct gt_spirv_needs *needs,
                       struct gt_user_variant *variant, struct gt_error *error);

// Rewrites the dispatch's arguments as its buffers by binding, and then the push constants' bytes.
// Fills in the layout in `code`.
int gt_spirv_bind_arguments(struct gt_job *job, const struct gt_spirv_needs *needs,
                            struct gt_dispatch *dispatch, struct gt_kernel_code *code,
                            struct gt_error *error);
