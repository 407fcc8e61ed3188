// A library that links the stand-in cuBLAS. Each call's kernel is named for what it tries.
#include "cuda/scenario.h"
#include "standin_cublas.h"

#include <library_types.h>

enum { COMPUTE_16F = 64, COMPUTE_32F = 68, TRANSPOSE = 1, FULL = 2, BIAS = 4, ON_DEVICE = 1 };

static const float one = 1, zero = 0;
static CUstream stream;

#define HANDLE(...) (&(struct blas_handle){13, 0, stream, {__VA_ARGS__}})
#define NAMED(name) HANDLE({name, 0})
#define BLAS(call) check((CUresult)(call), __LINE__)
#define GEMM(m, n, k, alpha, beta) 0, 0, m, n, k, alpha, NULL, 1, NULL, 1, beta, NULL, 1
#define PLAIN(m, n, k) GEMM(m, n, k, &one, &zero)
#define LAYOUT(type, order, rows, columns, batch, stride, mode)                                    \
    (&(struct blas_attributes){{type, order, rows, columns, 1, batch, stride, 0, mode}})
#define OPERATION(mode, transposes_a, epilogue)                                                    \
    (&(struct blas_attributes){{COMPUTE_32F, CUDA_R_32F, mode, transposes_a, 0, 0, FULL, epilogue}})
#define LT(name, operation, beta, a, b, result)                                                    \
    BLAS(cublasLtMatmul(NAMED(name), operation, &one, NULL, a, NULL, b, beta, NULL, result, NULL,  \
                        result, NULL, NULL, (size_t)0, stream))

static void forms(void) {
    const uint16_t half_one[] = {0x3c00, 1}, half_zero[] = {0x8000, 1};
    BLAS(cublasSgemm_v2(NAMED("plain"), PLAIN(3, 5, 7)));
    BLAS(cublasSgemm_v2(NAMED("beta"), GEMM(3, 5, 7, &one, &one)));
    BLAS(cublasSgemm_v2(NAMED("gemm_tf32"), PLAIN(3, 5, 7)));
    BLAS(cublasSgemm_v2_64(NAMED("wide"), PLAIN(INT64_C(1) << 32, INT64_C(1), INT64_C(2))));
    BLAS(cublasCgemm_v2(NAMED("complex"), GEMM(3, 5, 7, ((float[]){0, 1}), ((float[]){0, 0}))));
    BLAS(cublasHgemm(NAMED("nested"), GEMM(3, 5, 7, half_one, half_zero)));
    BLAS(cublasSgemv_v2(NAMED("gemv"), TRANSPOSE, 7, 3, &one, NULL, 1, NULL, 1, &zero, NULL, 1));
    BLAS(cublasGemmEx(NAMED("ex"), 0, 0, 3, 5, 7, half_one, NULL, CUDA_R_16F, 1, NULL, CUDA_R_16F,
                      1, half_zero, NULL, CUDA_R_16F, 1, COMPUTE_16F, 0));
    BLAS(cublasGemmStridedBatchedEx(NAMED("strided"), 0, 0, 3, 5, 7, &one, NULL, CUDA_R_16BF, 1,
                                    0LL, NULL, CUDA_R_16BF, 1, 35LL, &zero, NULL, CUDA_R_32F, 1,
                                    15LL, 4, COMPUTE_32F, BLAS_ALGORITHM));
    BLAS(cublasSgemmGroupedBatched(NAMED("grouped"), NULL, NULL, (int[]){3, 9, 2}, (int[]){5, 0, 2},
                                   (int[]){7, 9, 2}, (float[]){1, 1, 1}, NULL, NULL, NULL, NULL,
                                   (float[]){0, 0, 1}, NULL, NULL, 3, (int[]){2, 1, 1}));
    const float *unreadable = (const float *)8;
    BLAS(cublasSgemm_v2(&(struct blas_handle){13, ON_DEVICE, stream, {{"on_device", 0}}},
                        GEMM(3, 5, 7, unreadable, unreadable)));
    LT("lt_fp8", OPERATION(0, TRANSPOSE, BIAS), &zero, LAYOUT(CUDA_R_8F_E4M3, 0, 7, 3, 1, 0, 0),
       LAYOUT(CUDA_R_8F_E5M2, 0, 7, 5, 1, 0, 0), LAYOUT(CUDA_R_16BF, 0, 3, 5, 1, 0, 0));
    LT("lt_rows", OPERATION(0, 0, 1), &one, LAYOUT(CUDA_R_16F, 1, 5, 7, 4, 35, 0),
       LAYOUT(CUDA_R_16F, 1, 7, 3, 4, 0, 0), LAYOUT(CUDA_R_16F, 1, 5, 3, 4, 15, 0));
    LT("lt_on_device", OPERATION(ON_DEVICE, 0, 1), unreadable, LAYOUT(0, 0, 3, 7, 4, 0, 1),
       LAYOUT(0, 0, 7, 5, 4, 0, 1), LAYOUT(0, 0, 3, 5, 4, 0, 1));
}

static void unknowns(void) {
    BLAS(cublasSgemm_v2(NAMED("known"), PLAIN(3, 5, 7)));
    launch(tick, 0, stream);
    BLAS(cublasSaxpy_v2(NAMED("axpy")));
    BLAS(cublasSgemm_v2(NAMED("no_alpha"), GEMM(3, 5, 7, &zero, &one)));
    BLAS(cublasSgemm_v2(NAMED("negative"), PLAIN(3, -5, 7)));
    BLAS(
        cublasSgemmGroupedBatched(NAMED("no_arrays"), GEMM(NULL, NULL, NULL, NULL, NULL), 2, NULL));
    LT("no_layouts", NULL, NULL, NULL, NULL, NULL);
    const struct blas_attributes *grouped = LAYOUT(0, 0, 3, 3, 4, 0, 2);
    LT("sizes_on_device", OPERATION(0, 0, 1), &zero, grouped, grouped, grouped);
    check((CUresult)(cublasSgemm_v2(NULL, PLAIN(3, 5, 7)) != BLAS_INVALID_VALUE), __LINE__);
}

static void splits(void) {
    for (int i = 0; i < 2; i++) {
        BLAS(cublasSgemm_v2(HANDLE({"fill", 0}, {"split_gemm", 0}, {"splitKreduce_kernel", 9000}),
                            PLAIN(4, 5, 7)));
        BLAS(cublasSgemm_v2(HANDLE({"twice", 0}, {"twice", 0}), PLAIN(4, 5, 7)));
        BLAS(cublasSgemm_v2(HANDLE({"short", 0}, {"long", 90000}), PLAIN(4, 5, 7)));
        BLAS(cublasSgemm_v2(HANDLE({"left", 0}, {"right", 0}), PLAIN(4, 5, 7)));
    }
}

static CUgraph captured(int n) {
    CUgraph graph;
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    BLAS(cublasSgemm_v2(HANDLE({"fill", 0}, {"gemm", 0}, {"reduce", 0}), PLAIN(3, n, 7)));
    launch(tick, 0, stream);
    BLAS(cublasSgemm_v2(NAMED("gemm"), PLAIN(3, n + 1, 7)));
    CU(cuStreamEndCapture, stream, &graph);
    return graph;
}

static CUgraphExec replayed(CUgraph graph, int count) {
    CUgraphExec executable;
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    while (count--)
        CU(cuGraphLaunch, executable, stream);
    return executable;
}

static void graphs(void) {
    CUgraphExec executable = replayed(captured(10), 3);
    CU(cuGraphExecUpdate, executable, captured(20), &(CUgraphExecUpdateResultInfo){0});
    CU(cuGraphLaunch, executable, stream);

    CUgraph original = captured(30), clone, parent = captured(40);
    CUgraphNode nodes[5];
    CU(cuGraphClone, &clone, original);
    CU(cuGraphDestroy, original);
    for (int i = 0; i < 2; i++)
        CU(cuGraphAddChildGraphNode, nodes, parent, NULL, 0, clone);
    replayed(parent, 1);

    CUgraph edited = captured(50);
    CUDA_KERNEL_NODE_PARAMS parameters;
    CU(cuGraphGetNodes, edited, nodes, &(size_t){5});
    CU(cuGraphKernelNodeGetParams, nodes[4], &parameters);
    CU(cuGraphKernelNodeSetParams, nodes[4], &parameters);
    replayed(edited, 1);
}

static void versions(void) {
    int (*older)(const struct blas_handle *, ...) =
        dlsym(dlopen(OLDER_CUBLAS, RTLD_NOW | RTLD_LOCAL), "cublasSgemm_v2");
    BLAS(older(&(struct blas_handle){12, 0, stream, {{"older", 0}}}, PLAIN(3, 12, 7)));
    BLAS(cublasSgemm_v2(NAMED("newer"), PLAIN(3, 13, 7)));
}

static void owner(void) {
    Dl_info found;
    dladdr(dlsym(RTLD_DEFAULT, "cublasSgemm_v2"), &found);
    puts(found.dli_fname);
}

static const struct scenario scenarios[] = {SCENARIO(forms),  SCENARIO(unknowns), SCENARIO(splits),
                                            SCENARIO(graphs), SCENARIO(versions), SCENARIO(owner)};

int run_cublas_scenario(const char *name);

int run_cublas_scenario(const char *name) {
    use_device(0);
    stream = new_stream();
    int status = run_scenario(name, scenarios, sizeof scenarios / sizeof *scenarios);
    drain(stream);
    return status;
}
