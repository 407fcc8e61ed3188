add_library(simulation STATIC simulation.c)
target_link_libraries(simulation PUBLIC gt_analyse)
gt_unit_tests(simulation)
