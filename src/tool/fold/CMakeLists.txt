gt_part(fold gt_native gt_analyse)
target_sources(gt_fold PRIVATE ${PROJECT_SOURCE_DIR}/src/shared/ring/survey.c)
