gt_unit_tests()
add_subdirectory(library)

if(TARGET gt_qmm)
  add_subdirectory(cuda)
endif()
