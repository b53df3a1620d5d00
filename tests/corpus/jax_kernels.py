"""Compares XLA's kernels, and the Pallas kernels that JAX ships, with JAX on the CPU in f32.
`make corpus-python` runs this under `exec`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

CPU = jax.devices("cpu")[0]
IS_HOPPER = jax.devices("cuda")[0].compute_capability == "9.0"


def normal(*shape, dtype=np.float16):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def assert_agree(kernel, reference, *inputs, backward=False):
    """The output and each gradient are within 2% of the reference's, by their norms."""

    def results(function, *inputs):
        if not backward:
            return [function(*inputs)]
        output, gradients = jax.vjp(function, *inputs)
        weights = jnp.sin(jnp.arange(output.size)).reshape(output.shape) + 0.5
        return [output, *gradients(weights.astype(output.dtype))]

    actual = jax.jit(results, static_argnums=0)(kernel, *inputs)
    with jax.default_device(CPU):
        expected = results(reference, *(x.astype(np.float32) for x in inputs))
    for a, e in zip(actual, expected, strict=True):
        assert a.device != CPU
        assert np.linalg.norm(np.float32(a) - np.float32(e)) < 0.02 * np.linalg.norm(e)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: jax.nn.softmax(jax.nn.gelu(a @ b)),
        lambda a, b: jnp.sort(a.ravel()) + jax.lax.top_k(b.ravel(), 4)[0].sum(),
        lambda a, b: jax.lax.scan(lambda c, x: (jnp.tanh(c + x), c), a[0], b[:5])[1],
        lambda a, b: jax.random.normal(jax.random.key(1), a.shape) + a.T,
    ],
    ids=["layer", "sorts", "scan", "random"],
)
def test_xla(function):
    assert_agree(function, function, *normal(2, 128, 128, dtype=np.float32))


def test_triton_attention():
    from jax.experimental.pallas.ops.gpu import attention

    def kernel(*qkv):
        return attention.mha(*qkv, None, sm_scale=1 / 8, causal=True)

    def reference(*qkv):
        return jax.nn.dot_product_attention(*qkv, is_causal=True)

    assert_agree(kernel, reference, *normal(3, 1, 256, 2, 64), backward=True)


def test_triton_layer_norm():
    from jax.experimental.pallas.ops.gpu import layer_norm

    x, (w, b) = normal(2, 12, 200, dtype=np.float32), normal(2, 200, dtype=np.float32)
    assert_agree(layer_norm.layer_norm, layer_norm.layer_norm_reference, x, w, b, backward=True)


def hopper_attention():
    from jax.experimental.pallas.ops.gpu import attention_mgpu

    backward = dict.fromkeys(["block_q_dkv", "block_kv_dkv", "block_q_dq", "block_kv_dq"], 64)
    config = attention_mgpu.TuningConfig(64, 64, 2, **backward)

    def kernel(*qkv):
        return attention_mgpu.attention(*qkv, config)

    def reference(*qkv):
        return jax.nn.dot_product_attention(*qkv, scale=1)

    assert_agree(kernel, reference, *normal(3, 1, 256, 2, 64) / 2, backward=True)


def hopper_matmul():
    from jax.experimental.pallas.ops.gpu import hopper_matmul_mgpu as matmul

    config = matmul.TuningConfig(64, 64, 64, 2, cluster_dimension=matmul.MatmulDimension.M)
    assert_agree(lambda a, b: matmul.matmul(a, b, None, config), jnp.dot, *normal(2, 256, 256))


def blackwell_matmul(pairs=False):
    from jax.experimental.pallas.ops.gpu import blackwell_matmul_mgpu as matmul

    config = matmul.TuningConfig(128, 128, 64, 2, collective=pairs)
    assert_agree(lambda a, b: matmul.matmul_kernel(a, b, config), jnp.dot, *normal(2, 512, 512))


def blackwell_pair_matmul():
    blackwell_matmul(pairs=True)


@pytest.mark.parametrize(
    "case",
    [hopper_attention, hopper_matmul] if IS_HOPPER else [blackwell_matmul, blackwell_pair_matmul],
)
def test_mosaic_gpu(case):
    case()
