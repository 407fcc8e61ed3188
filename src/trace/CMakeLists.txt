gt_part(trace gt_model gt_binary gt_macho PkgConfig::zstd PkgConfig::elf)
