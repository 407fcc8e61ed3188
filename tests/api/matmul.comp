#version 450

const uint SIDE = 64;

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) buffer Matrices { float a[SIDE * SIDE], b[SIDE * SIDE], c[SIDE * SIDE]; };

void main() {
    uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    float sum = 0;
    for (uint k = 0; k < SIDE; k++)
        sum += a[row * SIDE + k] * b[k * SIDE + column];
    c[row * SIDE + column] = sum;
}
