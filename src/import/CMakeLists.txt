gt_part(import gt_trace gt_model PkgConfig::zlib PkgConfig::yajl PkgConfig::expat)
