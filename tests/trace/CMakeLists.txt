add_library(gt_synthetic STATIC synthetic.c)
target_link_libraries(gt_synthetic PUBLIC gt_base)
gt_unit_tests(gt_synthetic)
