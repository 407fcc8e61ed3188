#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Values { float values[]; };
layout(push_constant) uniform Push { uint turns; };

void main() {
    float value = values[gl_LocalInvocationID.x];
    for (uint i = 0; i < turns; i++)
        value = sin(value) + 0.5;
    values[gl_LocalInvocationID.x] = value;
}
