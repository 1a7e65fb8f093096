"""A step of data-parallel training under torch.compile, for torchrun. All ranks share GPU 0.

With an argument, each rank after the first compiles a model that depends on it.
"""

import os
import sys
import tempfile

# As if each rank were on a machine of its own.
os.environ["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp(dir=".")
os.environ["TRITON_CACHE_DIR"] = tempfile.mkdtemp(dir=".")

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
torch.manual_seed(0)
slope = float(sys.argv[1]) if sys.argv[1:] and dist.get_rank() > 0 else 0.5


class Model(torch.nn.Linear):
    def forward(self, x):
        return torch.nn.functional.leaky_relu(super().forward(x), slope).softmax(-1) * x


model = torch.nn.parallel.DistributedDataParallel(Model(64, 64).cuda())
loss = torch.compile(model)(torch.randn(32, 64, device="cuda")).abs().mean()
loss.backward()
total = loss.detach().cpu()
dist.all_reduce(total)
if dist.get_rank() == 0:
    print(f"{total.item():.5f}")
dist.destroy_process_group()
