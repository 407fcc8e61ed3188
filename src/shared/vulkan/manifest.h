// Where the layer's manifest lies, and the variables that steer the layer.
#pragma once

// The first is beside the library and serves as an XDG data folder. The second is inside it.
#define GT_LAYER_DATA_FOLDER "gputally"
#define GT_LAYER_MANIFEST_FOLDER "vulkan/implicit_layer.d"

#define GT_ENV_VULKAN_DISABLE "GPUTALLY_VULKAN_DISABLE" // set: the loader leaves the layer out
#define GT_ENV_VULKAN_ISOLATE "GPUTALLY_VULKAN_ISOLATE" // 1: timed work runs one piece at a time
#define GT_ENV_VULKAN_SHADERS "GPUTALLY_VULKAN_SHADERS" // a folder where SPIR-V is saved and named

// llama.cpp names its pipelines and labels its work where the first is set, to any value. The
// launcher sets the second with it, where the user has not asked for them.
#define GT_ENV_GGML_NAMES "GGML_VK_DEBUG_MARKERS"
#define GT_ENV_OWNS_GGML_NAMES "GPUTALLY_OWNS_GGML_NAMES"
