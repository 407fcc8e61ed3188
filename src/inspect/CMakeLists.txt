gt_part(inspect $<TARGET_NAME_IF_EXISTS:gt_analyse> gt_binary gt_model)
