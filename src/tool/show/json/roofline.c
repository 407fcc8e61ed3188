#include "tool/show/json/roofline.h"

#include <math.h>

void gt_json_roofline(struct gt_json *json, const struct gt_roofline *roofline) {
    gt_json_string(json, "basis", gt_roof_basis_name(roofline->basis));
    gt_json_int(json, "bytes", gt_whole_ns(roofline->bytes));
    gt_json_int(json, "flops", gt_whole_ns(roofline->flops));
    gt_json_double(json, "roofline_share", roofline->share);
    gt_json_string(json, "limit", gt_bottleneck_name(roofline->bottleneck));
    if (!roofline->basis)
        return;
    gt_json_double(json, "gb_per_s", roofline->bytes_per_ns);
    gt_json_double(json, "tflop_per_s", roofline->flops_per_ns / 1000);
    gt_json_double(json, "tensor_activity", roofline->tensor_activity);
    gt_json_double(json, "instruction_activity", roofline->instruction_activity);
    gt_json_bool(json, "bytes_at_most", roofline->is_bound);
    gt_json_bool(json, "share_at_most", roofline->is_share_bound);
    gt_json_bool(json, "at_roof", roofline->is_at_roof);
    gt_json_double(json, "basis_coverage", roofline->coverage);
}

void gt_json_floor(struct gt_json *json, const struct gt_floor *floor) {
    if (!floor->basis) {
        gt_json_null(json, "floor");
        return;
    }
    gt_json_begin_object(json, "floor");
    gt_json_string(json, "basis", gt_roof_basis_name(floor->basis));
    gt_json_int(json, "bytes", gt_whole_ns(floor->bytes));
    gt_json_int(json, "worst_bytes", floor->most_bytes);
    gt_json_bool(json, "bytes_at_most", floor->is_bound);
    gt_json_int(json, "flops", gt_whole_ns(floor->flops));
    gt_json_int(json, "floor_ns", gt_whole_ns(floor->floor_ns));
    gt_json_double(json, "basis_coverage", floor->coverage);
    gt_json_double(json, "time_coverage", floor->time_coverage);
    gt_json_string(json, "summary", floor->summary);
    gt_json_end_object(json);
}

static double measured(double ceiling) {
    return ceiling > 0 ? ceiling : NAN;
}

void gt_json_ceilings(struct gt_json *json, const struct gt_ceilings *ceilings) {
    if (!ceilings->bytes_per_ns) {
        gt_json_null(json, "ceilings");
        return;
    }
    gt_json_begin_object(json, "ceilings");
    gt_json_double(json, "gb_per_s", ceilings->bytes_per_ns);
    gt_json_double(json, "f32_tflop_per_s", measured(ceilings->flops_per_ns[GT_PEAK_F32]) / 1000);
    gt_json_double(json, "matrix_tflop_per_s",
                   measured(ceilings->flops_per_ns[GT_PEAK_MATRIX]) / 1000);
    gt_json_int(json, "measured_unix_s", ceilings->measured_unix_s);
    gt_json_bool(json, "borrowed", ceilings->is_borrowed);
    gt_json_end_object(json);
}

void gt_json_shapes(struct gt_json *json, const struct gt_report *report) {
    gt_json_begin_array(json, "shapes");
    GT_EACH (shape, &report->shapes) {
        gt_json_begin_object(json, NULL);
        gt_json_string(json, "kernel", shape->kernel->short_name);
        gt_json_string(json, "shape", shape->name);
        gt_json_int(json, "count", shape->count);
        gt_json_int(json, "mean_ns", gt_whole_ns(shape->mean_ns));
        gt_json_bool(json, "estimated", shape->estimated_count > 0);
        gt_json_double(json, "share", shape->time_share);
        gt_json_roofline(json, &shape->roofline);
        gt_json_int(json, "least_bytes", gt_whole_ns(shape->least_bytes));
        gt_json_int(json, "sampled_count", shape->sampled_count);
        gt_json_int(json, "floor_ns", gt_whole_ns(shape->floor_ns));
        gt_json_bool(json, "exceeds_memory_roof", shape->exceeds_roof);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}
