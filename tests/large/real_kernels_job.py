"""real_kernels_job.py SM [CALL...]: PyTorch's and vLLM's own host code, on a GPU that runs nothing.

The tensors are the CPU's, and what the libraries ask about the device follows SM, so they choose
their blocks and code paths as they would there. Prints each kernel's name and its cubin's digest.
"""

import contextlib
import enum
import hashlib
import importlib
import importlib.machinery
import re
import sys
import types
from pathlib import Path
from unittest import mock

import torch
import triton

sys.path.append(str(Path(__file__).parent.parent))
from triton_tuner_job import Gpu

# The name, the multiprocessors, and the bytes of shared memory that a block may have.
DEVICES = {
    80: ("NVIDIA A100-SXM4-80GB", 108, 166912),
    89: ("NVIDIA L40S", 142, 101376),
    90: ("NVIDIA H100 80GB HBM3", 132, 232448),
    120: ("NVIDIA RTX PRO 6000 Blackwell Server Edition", 188, 101376),
}
SM = int(sys.argv[1])
NAME, MULTIPROCESSORS, SHARED_MEMORY = DEVICES[SM]
FP8, INT = torch.float8_e4m3fn, torch.int32
TOKENS, HEADS, HEAD, HIDDEN = 16, 4, 64, 256

# These modules of vLLM hold kernels or choose their settings. The others need packages that are
# not installed, so mocks stand for them.
REAL = re.compile(
    r"vllm\.(envs|utils\.math_utils|triton_utils(\.(allocation|tensor_descriptor))?"
    r"|v1\.attention\.ops\.triton_\w+|v1\.worker\.gpu\.(sample\.\w+|spec_decode\.draft_logits)"
    r"|lora\.ops\.triton_ops\.\w+|model_executor\.layers\.(mamba\.ops\.\w+|rotary_embedding\.mrope"
    r"|fused_moe\.(fused_moe|utils)|quantization\.(awq_triton|utils\.(fp8|int8)_utils"
    r"|compressed_tensors\.triton_scaled_mm)))"
)


class Device(Gpu):
    def launcher_cls(self, source, metadata):
        return self._nothing

    def get_device_properties(self, device):
        return {"max_shared_mem": SHARED_MEMORY, "multiprocessor_count": MULTIPROCESSORS}

    def load_binary(self, name, cubin, *arguments):
        # Triton gives ptxas a file with a random name, which the line table keeps.
        print(name, hashlib.sha256(re.sub(rb"tmp\w{8}\.ptx", b"", cubin)).hexdigest())
        return super().load_binary()


def as_number(capability):
    return capability if isinstance(capability, int) else capability[0] * 10 + capability[1]


class Platform:
    """Stands for vLLM's `current_platform`."""

    simple_compile_backend = "eager"

    def has_device_capability(self, capability):
        return as_number(capability) <= SM

    def is_device_capability(self, capability):
        return as_number(capability) == SM

    def is_device_capability_family(self, capability):
        return capability // 10 == SM // 10

    def is_arch_support_pdl(self):
        return SM >= 90

    def get_device_name(self, device=0):
        return NAME

    def num_compute_units(self, device=0):
        return MULTIPROCESSORS

    def fp8_dtype(self):
        return FP8

    def __getattr__(self, name):
        if not name.startswith("is_"):
            raise AttributeError(name)
        return lambda *arguments: name in ("is_cuda", "is_cuda_alike")


# These are the members of mocked modules whose values matter to a kernel.
MEMBERS = {
    "current_platform": Platform(),
    "HAS_TRITON": True,
    "NULL_BLOCK_ID": 0,
    "PAD_SLOT_ID": -1,
    "FP8_DTYPE": FP8,
    "KVQuantMode": enum.IntEnum(
        "KVQuantMode",
        "NONE FP8_PER_TENSOR INT8_PER_TOKEN_HEAD FP8_PER_TOKEN_HEAD INT4_PER_TOKEN_HEAD",
        start=0,
    ),
    "RotaryEmbeddingBase": object,
    "get_fp8_min_max": lambda: (torch.finfo(FP8).min, torch.finfo(FP8).max),
    "get_max_shared_memory_bytes": lambda device=0: SHARED_MEMORY,
    "get_device_name_as_file_name": lambda: NAME.replace(" ", "_"),
    "is_quantized_kv_cache": lambda dtype: dtype.startswith("fp8"),
    "is_deep_gemm_e8m0_used": lambda: False,
    "async_tensor_h2d": lambda data, dtype=None, **keywords: torch.tensor(data, dtype=dtype),
}


class MockModule(types.ModuleType):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        if REAL.fullmatch(f"{self.__name__}.{name}"):
            return importlib.import_module(f"{self.__name__}.{name}")
        return MEMBERS.get(name, mock.MagicMock(name=name))


class MockImporter:
    def find_spec(self, name, path, target=None):
        if name.split(".")[0] != "vllm" or REAL.fullmatch(name):
            return None
        real = importlib.machinery.PathFinder.find_spec(name, path)
        spec = importlib.machinery.ModuleSpec(name, self)
        spec.submodule_search_locations = real.submodule_search_locations
        return spec

    def create_module(self, spec):
        return MockModule(spec.name)

    def exec_module(self, module):
        pass


def pretend():
    triton.runtime.driver.set_active(Device(triton.backends.compiler.GPUTarget("cuda", SM, 32)))
    sys.meta_path.insert(0, MockImporter())
    sys.modules["regex"] = re
    # Nothing here calls a function with this decorator, which takes seconds to import its compiler.
    torch.compile = lambda **keywords: lambda function: function
    torch.accelerator.device_index = lambda index: contextlib.nullcontext()
    torch.accelerator.current_device_index = lambda: 0
    torch.cuda.get_device_capability = lambda device=None: divmod(SM, 10)
    # PyTorch looks its tuned settings up by the name of the tensors' device.
    torch.cpu.get_device_name = lambda device=None: NAME
    importlib.import_module("torch.utils._triton").has_triton = lambda: True
    importlib.import_module("torch.sparse._triton_ops").check_device = lambda *arguments: None


def vllm(name):
    return importlib.import_module(f"vllm.{name}")


def layers(name):
    return vllm(f"model_executor.layers.{name}")


def ones(*shape, dtype=torch.float16):
    return torch.ones(shape).to(dtype)


def floats(*shape):
    return torch.ones(shape)


def integers(*values, dtype=INT):
    return torch.tensor(values, dtype=dtype)


def heads():
    return ones(TOKENS, HEADS, HEAD)


def pages():
    return ones(4, 16, HEADS, HEAD)


def sparse_products():
    ops, dense = torch.sparse._triton_ops, ones(256, 256)
    blocks = dense.to_sparse_bsr(32)
    ops.bsr_dense_mm(blocks, dense)
    ops.bsr_dense_addmm(dense, blocks, dense)
    ops.sampled_addmm(blocks, ones(256, 32), ones(32, 256))


def sparse_softmax():
    torch.sparse._triton_ops.bsr_softmax(ones(64, 64).to_sparse_bsr(16))


def attention_merge():
    sums = floats(HEADS, TOKENS)
    merge = vllm("v1.attention.ops.triton_merge_attn_states").merge_attn_states
    merge(heads(), heads(), sums, heads(), sums)


def prefill_attention():
    attend = vllm("v1.attention.ops.triton_prefill_attention").context_attention_fwd
    attend(heads(), heads(), heads(), heads(), integers(0), integers(TOKENS), TOKENS)


def unified_attention():
    vllm("v1.attention.ops.triton_unified_attention").unified_attention(
        *(heads(), pages(), pages(), heads(), integers(0, TOKENS), TOKENS, integers(32), 32),
        softmax_scale=0.125,
        causal=True,
        window_size=(-1, -1),
        block_table=ones(1, 4, dtype=INT),
        softcap=0,
        **dict.fromkeys(("q_descale", "k_descale", "v_descale")),
    )


def cache_store():
    store = vllm("v1.attention.ops.triton_reshape_and_cache_flash").triton_reshape_and_cache_flash
    store(heads(), heads(), pages(), pages(), torch.arange(TOKENS), "auto", floats(1), floats(1))


def experts():
    moe, count, top = layers("fused_moe.fused_moe"), 8, 2
    moe.invoke_fused_moe_triton_kernel(
        *(ones(TOKENS, HIDDEN), ones(count, HIDDEN, HIDDEN), ones(TOKENS, top, HIDDEN), None, None),
        *(floats(TOKENS, top), ones(256, dtype=INT), ones(16, dtype=INT), integers(256), True, top),
        config=moe.get_default_config(TOKENS, count, HIDDEN, HIDDEN, top, None),
        compute_type=triton.language.float16,
        **{f"use_{each}": False for each in ("fp8_w8a8", "int8_w8a8", "int8_w8a16", "int4_w4a16")},
        per_channel_quant=False,
    )


def lora():
    order = torch.arange(TOKENS, dtype=INT)
    batch = (order, order, integers(TOKENS, 0), integers(0, TOKENS, TOKENS), integers(0, -1))
    batch += (torch.tensor([False]), integers(1))
    wide, narrow = ones(TOKENS, HIDDEN), floats(1, TOKENS, 16)
    shrink = vllm("lora.ops.triton_ops.lora_shrink_op")._lora_shrink
    shrink(wide, [ones(1, 16, HIDDEN)], narrow, *batch, 1.0)
    expand = vllm("lora.ops.triton_ops.lora_expand_op")._lora_expand
    expand(narrow, [ones(1, HIDDEN, 16)], wide, *batch)


def mamba_norm():
    rows = ones(TOKENS, HIDDEN)
    layers("mamba.ops.layernorm_gated").rms_norm_gated(rows, ones(HIDDEN), None, z=rows)


def mamba_state():
    rows, inputs = ones(2, HIDDEN), ones(2, 16)
    layers("mamba.ops.mamba_ssm").selective_state_update(
        *(ones(2, HIDDEN, 16), rows, rows, floats(HIDDEN, 16), inputs, inputs),
        D=floats(HIDDEN),
        dt_bias=floats(HIDDEN),
        dt_softplus=True,
        out=rows,
    )


def mamba_convolution():
    layers("mamba.ops.causal_conv1d").causal_conv1d_update(
        *(ones(2, HIDDEN), ones(3, 3, HIDDEN).transpose(1, 2), ones(HIDDEN, 4)),
        activation="silu",
        conv_state_indices=integers(1, 2),
    )


def int8():
    rows, scales = layers("quantization.utils.int8_utils").per_token_quant_int8(ones(16, HIDDEN))
    product = layers("quantization.compressed_tensors.triton_scaled_mm").triton_scaled_mm
    product(rows, ones(HIDDEN, HIDDEN, dtype=torch.int8).T, scales, floats(1, 1), torch.float16)


def fp8():
    # Triton has no such type before sm_89, so a program takes another path there.
    if SM < 89:
        return
    utilities = layers("quantization.utils.fp8_utils")
    # vLLM has a kernel in C++ for contiguous rows.
    rows, scales = utilities.per_token_group_quant_fp8(ones(TOKENS, 2 * HIDDEN)[:, :HIDDEN], 128)
    weights = ones(HIDDEN, HIDDEN, dtype=FP8)
    utilities.w8a8_triton_block_scaled_mm(rows, weights, scales, floats(2, 2), [128, 128])


def awq():
    weights, zeros = ones(128, 32, dtype=INT), ones(1, 32, dtype=INT)
    layers("quantization.awq_triton").awq_dequantize_triton(weights, ones(1, 256), zeros, 4, 32)


def rotary():
    rows, angles = ones(TOKENS, HEADS * HEAD), ones(3, TOKENS, HEAD // 2)
    rotate = layers("rotary_embedding.mrope").triton_mrope
    rotate(rows, rows, angles, angles, [8, 12, 12], HEAD, HEAD, False, True)


def sampling():
    logits, requests, seeds = floats(2, 4096), integers(0, 1), torch.arange(2)
    vllm("v1.worker.gpu.sample.min_p").apply_min_p(logits, requests, floats(2))
    gumbel = vllm("v1.worker.gpu.sample.gumbel")
    gumbel.apply_temperature(logits, requests, floats(2))
    gumbel.gumbel_sample(logits, requests, floats(2), seeds, seeds, True, False)


CALLS = (
    *(sparse_products, sparse_softmax, attention_merge, prefill_attention, unified_attention),
    *(cache_store, experts, lora, mamba_norm, mamba_state, mamba_convolution),
    *(int8, fp8, awq, rotary, sampling),
)

if __name__ == "__main__":
    pretend()
    for call in CALLS:
        if call.__name__ in sys.argv[2:] or not sys.argv[2:]:
            call()
