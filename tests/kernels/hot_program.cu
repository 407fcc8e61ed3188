// Kernels with known hot lines, stall reasons and occupancy, for a real GPU.
#include <cuda.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <unistd.h>

#define CHECK(call) check((int)(call), __LINE__)

static void check(int result, int line) {
    if (result) {
        fprintf(stderr, "line %d: CUDA error %d\n", line, result);
        exit(99);
    }
}

enum { BLOCKS = 1056, THREADS = 256, FLOATS = 64 << 20 };

static float *data;

extern "C" __global__ void planted(float *x, int rounds) {
    float value = x[threadIdx.x];
    for (int round = 0; round < rounds; round++) {
        value = value * 0.5f + 1.f;
        value = __sinf(__expf(__cosf(__logf(__sinf(__expf(value)) + 2.f)))); // PLANTED LINE
        value = value * value - 0.25f;
    }
    x[threadIdx.x] = value;
}

extern "C" __global__ void memory_bound(float *x) {
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < FLOATS; i += gridDim.x * THREADS)
        x[i] += 1.f;
}

extern "C" __global__ void arithmetic_bound(float *x, int rounds) {
    double a = x[threadIdx.x], b = a + 1, c = a + 2, d = a + 3;
#pragma unroll 16
    for (int round = 0; round < rounds; round++)
        a = a * a + 1, b = b * b + 1, c = c * c + 1, d = d * d + 1;
    x[threadIdx.x] = (float)(a + b + c + d);
}

extern "C" __global__ void chained(float *x, int rounds) {
    float value = x[threadIdx.x];
#pragma unroll 64
    for (int round = 0; round < rounds; round++)
        value = value * value + 1.f;
    x[threadIdx.x] = value;
}

__device__ __noinline__ float called(float value, int rounds) {
    for (int round = 0; round < rounds; round++)
        value = __sinf(__expf(value)); // CALLED LINE
    return value;
}

extern "C" __global__ void calling(float *x, int rounds) {
    x[threadIdx.x] = called(x[threadIdx.x], rounds) / x[0];
}

template <int LIVE, int SHARED> __global__ void sized(float *x, int rounds) {
    __shared__ float tile[SHARED];
    float live[LIVE];
    tile[threadIdx.x % SHARED] = x[0];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < LIVE; i++)
        live[i] = x[threadIdx.x + i * 1024];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < LIVE; i++)
            live[i] = live[i] * live[(i + 1) % LIVE] + 2.f;
    }
#pragma unroll
    for (int i = 0; i < LIVE; i++)
        x[threadIdx.x + i * 1024] = live[i] + tile[rounds % SHARED];
}

extern "C" __global__ void __launch_bounds__(1024, 2) spilling(float *x, int rounds) {
    float live[48];
#pragma unroll
    for (int i = 0; i < 48; i++)
        live[i] = x[threadIdx.x + i * 1024];
    while (rounds--) {
#pragma unroll
        for (int i = 0; i < 48; i++)
            x[i] = live[i] *= live[(i + 5) % 48];
    }
}

// Launches each shape that fits, and prints what the driver's calculator says of it.
template <int LIVE, int SHARED> static void print_occupancy() {
    auto kernel = sized<LIVE, SHARED>;
    CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000));
    for (int threads : {1, 32, 33, 64, 96, 128, 200, 256, 384, 640, 1024}) {
        for (int dynamic_bytes : {0, 1000, 6272, 22300, 50000}) {
            int blocks;
            CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads,
                                                                dynamic_bytes));
            if (!blocks)
                continue;
            kernel<<<2, threads, dynamic_bytes>>>(data, 1);
            printf("%d %d %d %d %d\n", LIVE, SHARED, threads, dynamic_bytes, blocks);
        }
    }
}

static void occupancy(char **) {
    print_occupancy<2, 1>();
    print_occupancy<30, 1000>();
    print_occupancy<60, 1>();
    print_occupancy<90, 5000>();
    print_occupancy<150, 1>();
}

static void stalls(char **) {
    memory_bound<<<BLOCKS, THREADS>>>(data);
    arithmetic_bound<<<BLOCKS, THREADS>>>(data, 100000);
    chained<<<132, 128>>>(data, 1000000);
}

// It leaves without waiting, and one kernel runs only inside a graph.
static void lines(char **) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    calling<<<BLOCKS, THREADS, 0, stream>>>(data, 2000);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&replay, graph, 0));
    CHECK(cudaGraphLaunch(replay, stream));
    planted<<<BLOCKS, THREADS, 0, stream>>>(data, 2000);
    exit(0);
}

// Three rounds, each with a kernel of its own.
static void phases(char **) {
    memory_bound<<<BLOCKS, THREADS>>>(data);
    CHECK(cudaDeviceSynchronize());
    planted<<<BLOCKS, THREADS>>>(data, 2000);
    CHECK(cudaDeviceSynchronize());
    arithmetic_bound<<<BLOCKS, THREADS>>>(data, 2000);
}

// Loads every file before it runs any: as libraries where they begin with "+".
static void twins(char **paths) {
    CUfunction functions[8];
    int count = 0, rounds = 100;
    for (; paths[count] && count < 8; count++) {
        CUmodule module;
        CUlibrary library;
        if (*paths[count] == '+') {
            std::ifstream in(paths[count] + 1, std::ios::binary);
            std::string image(std::istreambuf_iterator<char>(in), {});
            CHECK(cuLibraryLoadData(&library, image.data(), 0, 0, 0, 0, 0, 0));
            CHECK(cuLibraryGetKernel((CUkernel *)&functions[count], library, "twin"));
        } else {
            CHECK(cuModuleLoad(&module, paths[count]));
            CHECK(cuModuleGetFunction(&functions[count], module, "twin"));
        }
    }
    void *parameters[] = {&data, &rounds};
    for (int i = 0; i < count; i++)
        for (int repeat = 0; repeat <= i; repeat++)
            CHECK(cuLaunchKernel(functions[i], 132, 1, 1, 1024, 1, 1, 0, 0, parameters, 0));
}

// Loads the first file, and only then any code that it runs.
static void late(char **paths) {
    CUmodule first;
    CHECK(cuModuleLoad(&first, paths[0]));
    spilling<<<1, 1024>>>(data, 1);
    twins(paths + 1);
}

static void reset(char **) {
    for (int context = 0; context < 2; context++) {
        planted<<<BLOCKS, THREADS>>>(data, 2000);
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaDeviceReset());
        CHECK(cudaMalloc(&data, 4096));
    }
}

// GPU-bound for the given number of rounds. Prints the milliseconds that they took.
static void steady(char **words) {
    auto start = std::chrono::steady_clock::now();
    for (int round = -1; round < atoi(words[0]); round++) {
        if (!round)
            start = std::chrono::steady_clock::now();
        planted<<<BLOCKS, THREADS>>>(data, 2000);
        memory_bound<<<BLOCKS, THREADS>>>(data);
        arithmetic_bound<<<BLOCKS, THREADS>>>(data, 2000);
        CHECK(cudaDeviceSynchronize());
    }
    std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    printf("%f\n", took.count());
}

// Keeps its context until its stdin ends.
static void holding(char **) {
    planted<<<BLOCKS, THREADS>>>(data, 2000);
    CHECK(cudaDeviceSynchronize());
    puts("holding");
    fflush(stdout);
    getchar();
}

static void killed(char **words) {
    steady(words);
    usleep(500000);
    raise(SIGKILL);
}

int main(int, char **words) {
    const struct {
        std::string name;
        void (*run)(char **);
    } scenarios[] = {{"occupancy", occupancy}, {"stalls", stalls}, {"lines", lines},
                     {"phases", phases},       {"twins", twins},   {"reset", reset},
                     {"steady", steady},       {"killed", killed}, {"late", late},
                     {"holding", holding}};
    for (const auto &scenario : scenarios) {
        if (!words[1] || scenario.name != words[1])
            continue;
        CHECK(cudaMalloc(&data, FLOATS * sizeof *data));
        scenario.run(words + 2);
        CHECK(cudaGetLastError());
        CHECK(cudaDeviceSynchronize());
        return 0;
    }
    fputs("usage: hot_program SCENARIO [WORD...]\n", stderr);
    return 2;
}
