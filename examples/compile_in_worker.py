"""Compiles three kernels for Hopper in a spawned worker. It needs no GPU, and knows nothing of layoutc."""

import multiprocessing
import sys


def compile_kernels() -> None:
    import triton
    from kernels import everyday, reductions
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    def compile_one(kernel, types, constants, **options) -> None:
        """`types` has those of the first arguments. The rest are integers, and all divide by 16."""
        signature = dict.fromkeys(kernel.arg_names, "i32")
        signature |= zip(kernel.arg_names, types.split(), strict=False)
        signature |= dict.fromkeys(constants, "constexpr")
        kinds = enumerate(signature.values())
        aligned = {(i,): [["tt.divisibility", 16]] for i, kind in kinds if kind[0] in "*i"}
        source = ASTSource(kernel, signature, constants, aligned)
        compiled = triton.compile(source, GPUTarget("cuda", 90, 32), options)
        print(compiled.name, "runs on", compiled.metadata.num_warps, "warps")

    matrices, strides = "*fp16 *fp16 *fp16", {"a_k": 1, "b_n": 1, "c_n": 1}
    compile_one(everyday.gemm, matrices, {"BM": 128, "BN": 128, "BK": 64, **strides}, num_stages=1)
    compile_one(everyday.gemm, matrices, {"BM": 16, "BN": 32, "BK": 32, **strides})
    compile_one(reductions.softmax, "*fp32 *fp32", {"BLOCK": 1024})


if __name__ == "__main__":
    worker = multiprocessing.get_context("spawn").Process(target=compile_kernels)
    worker.start()
    worker.join()
    sys.exit(worker.exitcode)
