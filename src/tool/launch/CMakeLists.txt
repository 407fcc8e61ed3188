gt_part(launch gt_fold gt_native gt_pm gt_macho gt_elf Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(gt_launch PRIVATE GT_BUILT_WITH_CUDA=$<BOOL:${GT_HAVE_CUDA}>
                                             GT_BUILT_WITH_VULKAN=$<BOOL:${GT_HAVE_VULKAN}>)
