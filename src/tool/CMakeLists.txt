# The command and the kernel libraries. The benchmark harness asks whether the matmul is built.
foreach(folder base model pm launch read analyse fold capture show watch budget binaries devices
        matmul bench doctor cli)
  add_subdirectory(${folder})
endforeach()
