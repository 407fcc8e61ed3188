if(TARGET gt_qmm)
  add_executable(qmm_tune tune.c)
  target_link_libraries(qmm_tune PRIVATE gt_bench)
endif()
