// Every kernel sees the same two buffers, and is told where in them to work.
layout(local_size_x = 32) in;
layout(binding = 0) buffer Activations { float values[]; };
layout(binding = 1) readonly buffer Weights { uint weights[]; }; // four signed bytes each
layout(push_constant) uniform Arguments {
    uint from, to, weight_at, width, rows, position, adds;
};

const uint HEAD_WIDTH = 32;
