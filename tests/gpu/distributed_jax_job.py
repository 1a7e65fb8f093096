"""distributed_jax_job.py PORT RANK: two ranks compile the same program, and tune it together.

Both ranks use one GPU, so the program has no collective.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

jax.distributed.initialize(f"127.0.0.1:{sys.argv[1]}", 2, int(sys.argv[2]), local_device_ids=[0])
mesh = jax.make_mesh((2,), ("ranks",), (jax.sharding.AxisType.Auto,))
rows = NamedSharding(mesh, PartitionSpec("ranks"))


def products(x):
    for width in (64, 128, 192, 256):
        x = jnp.abs(x @ (x[:1].sum() * 0 + jnp.eye(x.shape[1], width, dtype=x.dtype)))
    return x


local = np.ones((256, 256), jnp.bfloat16)
sharded = jax.shard_map(products, mesh=mesh, in_specs=rows.spec, out_specs=rows.spec)
result = jax.jit(sharded)(jax.make_array_from_process_local_data(rows, local))
print(np.asarray(result.addressable_data(0), "float32").sum())
