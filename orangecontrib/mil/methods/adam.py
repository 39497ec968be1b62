"""Adam, the gradient descent of Kingma and Ba, on NumPy arrays."""

import numpy as np

MOMENTUM, MEMORY = 0.9, 0.99


class Adam:
    """Moves `values` in place."""

    def __init__(self, values: np.ndarray, rate: float) -> None:
        self.values, self.rate, self._steps = values, rate, 0
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)

    def descend(self, gradient: np.ndarray) -> None:
        self._steps += 1
        self._mean += (1 - MOMENTUM) * (gradient - self._mean)
        self._square += (1 - MEMORY) * (gradient * gradient + 1e-16 - self._square)
        rate = self.rate * (1 - MEMORY**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        self.values -= rate * self._mean / np.sqrt(self._square)
