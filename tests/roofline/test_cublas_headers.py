"""The hooks against the toolkit's own cuBLAS: its prototypes, and its layouts and descriptors."""

import re
from pathlib import Path

import pytest
from cuda.conftest import standin  # noqa: F401
from harness import ROOT, record, report, run, tool

pytestmark = [pytest.mark.usefixtures("standin"), pytest.mark.slow]

# These do other amounts of arithmetic than their sizes say, or are long deprecated.
UNHOOKED = re.compile("3m|Uint8")
TYPES = {"S": "f32", "D": "f64", "C": "c64", "Z": "c128", "H": "f16", "T": "bf16"}
ELEMENT_BYTES = {"f16": 2, "bf16": 2, "f32": 4, "f64": 8, "c64": 8, "c128": 16}
ARGUMENTS = {"m": 3, "n": 5, "k": 7, "batchCount": 2, "group_size": 2, "group_count": 1}
ARGUMENTS |= {"Atype": "CUDA_R_16BF", "Btype": "CUDA_R_16BF", "Ctype": "CUDA_R_16F"}
ARGUMENTS |= {"strideB": 1, "stridex": 1, "computeType": "CUBLAS_COMPUTE_32F"}

LIBRARY = """
#include "cuda/scenario.h"
static int run(const char *name) {
    CUfunction function;
    CU(cuModuleGetFunction, &function, (CUmodule)ptx, name);
    launch(function, 0, NULL);
    return 0;
}
int cublasGetPointerMode_v2(void *handle, int *mode) { return *mode = 0; }
#define PASS_ON(name) int name(void *a, int b, void *c, size_t d, void *e) { \\
    return ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(a, b, c, d, e); }
PASS_ON(cublasLtMatrixLayoutGetAttribute)
PASS_ON(cublasLtMatmulDescGetAttribute)
"""

PROGRAM = """
#include "cuda/scenario.h"
#include <cublasLt.h>
#include <cublas_v2.h>
typedef uint16_t __half, __nv_bfloat16;
static const uint64_t ones[] = {0x3c003c003c003c00, 0}, zeros[2];
#define SET(setter, object, attribute, value) \\
    check(cublasLt##setter##SetAttribute(object, CUBLASLT_##attribute, &value, sizeof value), 0)
static cublasLtMatrixLayout_t layout(cudaDataType type, int rows, int columns, int64_t stride) {
    cublasLtMatrixLayout_t made;
    cublasLtMatrixLayoutCreate(&made, type, rows, columns, rows);
    SET(MatrixLayout, made, MATRIX_LAYOUT_BATCH_COUNT, (int32_t){2});
    SET(MatrixLayout, made, MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride);
    return made;
}
int main(void) {
    use_device(0);
    cublasLtMatmulDesc_t operation;
    cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    SET(MatmulDesc, operation, MATMUL_DESC_TRANSA, (int32_t){CUBLAS_OP_T});
    SET(MatmulDesc, operation, MATMUL_DESC_EPILOGUE, (uint32_t){CUBLASLT_EPILOGUE_GELU_BIAS});
    cublasLtMatrixLayout_t result = layout(CUDA_R_16BF, 3, 5, 15);
    cublasLtMatmul(0, operation, ones, 0, layout(CUDA_R_8F_E4M3, 7, 3, 0), 0,
                   layout(CUDA_R_8F_E5M2, 7, 5, 35), ones, 0, result, 0, result, 0, 0, 0, 0);
"""


@pytest.fixture
def toolkit():
    folder = Path(tool("nvcc")).resolve().parents[1]
    library = next(folder.glob("lib*/libcublasLt.so"), None)
    if not library or not (folder / "include/cublasLt.h").exists():
        pytest.skip("the CUDA toolkit has no cuBLAS")
    return folder / "include", library


def argument(declaration):
    name = re.search(r"(\w+?)(_array)?(\[\])?$", declaration)[1]
    fixed = {"handle": "(void *)1", "alpha": "(void *)ones", "beta": "(void *)zeros"}
    if name in ARGUMENTS and declaration.endswith("[]"):
        return f"({declaration.split()[1]}[]){{{ARGUMENTS[name]}}}"
    return str((ARGUMENTS | fixed).get(name, 0))


def expected(name, parameters):
    """The shape's name and its bytes, where a strided A is shared."""
    letters = re.match("cublas([A-Z]*?)[gG]em", name)[1]
    operand, result = (
        ("bf16", "f16") if "Atype" in parameters else (TYPES[letters[i]] for i in (0, -1))
    )
    batch = 2 if "Batched" in name else 1
    sizes, a, b, c = ("3x1x5", 15, 5, 3) if "gemv" in name else ("5x3x7", 21, 35, 15)
    operands = a * (1 if "Strided" in name else batch) + b * batch
    size = operands * ELEMENT_BYTES[operand] + c * batch * ELEMENT_BYTES[result]
    return f"{'2 x ' * (batch > 1)}{sizes} {operand}", size


def test_every_matmul_of_the_headers_is_read_as_they_declare_it(toolkit):
    include, real = toolkit
    compile_c = [tool("cc"), "-D_GNU_SOURCE", "-w", f"-I{include}", f"-I{ROOT / 'tests'}"]
    # Only C++ is shown the functions on 16-bit types.
    text = " ".join(run(*compile_c, "-xc++", "-E", "-P", include / "cublas_v2.h").stdout.split())
    found = re.findall(r"cublasStatus_t (cublas\w*[gG]em[mv]\w*) ?\(([^;{]*)\);", text)
    functions = {name: parameters for name, parameters in found if not UNHOOKED.search(name)}
    assert len(functions) >= 80
    bodies = (
        f'int {name}() {{ return run("{name}"); }}\n' for name in (*functions, "cublasLtMatmul")
    )
    calls = (
        f"{name}({', '.join(map(argument, functions[name].split(',')))});\n" for name in functions
    )
    Path("library.c").write_text(LIBRARY + "".join(bodies))
    prototypes = "".join(f"cublasStatus_t {name}({functions[name]});\n" for name in functions)
    Path("program.c").write_text(PROGRAM + prototypes + "".join(calls) + "}\n")
    library = Path("libcublas-made.so").resolve()
    run(*compile_c, "-shared", "-fPIC", "library.c", "-o", library, "-ldl")
    run(*compile_c, "program.c", library, real, f"-Wl,-rpath,{real.parent}", "-ldl")

    shapes = report(record("./a.out", flags=["--roofline"]))["shapes"]
    assert {shape["kernel"]: (shape["shape"], shape["bytes"]) for shape in shapes} == {
        "cublasLtMatmul": ("2 x 5x3x7 f8", 21 + 2 * 35 + 2 * (2 * 30 + 3)),
        **{name: expected(name, parameters) for name, parameters in functions.items()},
    }
