gt_part(trace gt_model gt_binary PkgConfig::zstd PkgConfig::elf)
