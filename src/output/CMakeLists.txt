gt_part(output gt_analyse gt_inspect)
