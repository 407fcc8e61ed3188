gt_part(import $<TARGET_NAME_IF_EXISTS:gt_trace> gt_model PkgConfig::zlib PkgConfig::yajl PkgConfig::expat)
