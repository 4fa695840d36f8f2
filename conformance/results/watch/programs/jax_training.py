"""JAX trains a small network, and clears its caches."""

import jax
import jax.numpy as jnp


@jax.jit
def step(weights, x):
    def loss(weights):
        hidden = x
        for layer in weights:
            hidden = jnp.tanh(hidden @ layer)
        return jnp.mean(hidden**2)

    value, gradients = jax.value_and_grad(loss)(weights)
    return [w - 0.1 * g for w, g in zip(weights, gradients, strict=True)], value


weights = [jax.random.normal(jax.random.key(i), (128, 128)) for i in range(4)]
for i in range(20):
    weights, value = step(weights, jax.random.normal(jax.random.key(i), (32, 128)))
print(float(value))
jax.clear_caches()
