gt_part(budget gt_import gt_analyse gt_inspect)
