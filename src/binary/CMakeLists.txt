gt_part(binary gt_base PkgConfig::elf PkgConfig::zstd Threads::Threads)

# The CUDA probe reads the same figures from each module that the program loads.
if(GT_HAVE_CUDA)
  target_sources(gputally_library PRIVATE figures.c)
endif()
