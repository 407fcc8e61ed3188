gt_part(analyse gt_model)
