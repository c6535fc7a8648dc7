"""The two large products, by both of their ways, against the plain dense formulas in 64 bits."""

import pytest
import torch

from subspan.torch._curvature import products


@pytest.fixture(params=[False, True], ids=["matmul", "convolution"])
def convolved(request, monkeypatch):
    """The shapes that went to a convolution, which some must if the processor is taken to suit that."""
    shapes, by_convolution = set(), products._by_convolution

    def noting(left, right):
        shapes.add((left.shape, right.shape))
        return by_convolution(left, right)

    monkeypatch.setattr(products, "HAS_WIDE_CONVOLUTIONS", request.param)
    monkeypatch.setattr(products, "_by_convolution", noting)
    yield shapes
    assert bool(shapes) == request.param


def normals(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def relative_error(found, expected):
    return float((found - expected).detach().norm() / expected.detach().norm())


@pytest.mark.parametrize("k", [512, 700])
def test_batches_of_any_size_each_count_once_in_the_gram_matrix(convolved, k):
    counts = [1, 300, k - 301, 2 * k + 5, 0, 37, k, 650]
    # A network's axes differ in scale by orders of magnitude.
    scales = torch.logspace(2, -3, k)[:, None]
    images, gram = normals(k, k, sum(counts)) * scales, torch.zeros(k, k, dtype=torch.float64)
    waiting = products.WaitingRows(gram, torch.float32)
    for batch in images.split(counts, 1):
        waiting.add(batch)
    waiting.flush()
    expected, units = images.double() @ images.double().T, scales * scales.T
    assert relative_error((gram / units).tril(), (expected / units).tril()) < 1e-6
    assert len(convolved) <= 3


@pytest.mark.parametrize(("count", "k"), [(512, 512), (1000, 700)])
def test_a_product_with_a_triangle_has_the_dense_values_and_gradient(convolved, count, k):
    images, upper, mix = normals(0, k, count).requires_grad_(), normals(1, k, k).triu(), normals(2, count, k)
    found = torch.cat(list(products.times_triangle(images.T, upper)), 1)
    assert relative_error(found, images.double().T @ upper.double()) < 1e-6
    (gradient,) = torch.autograd.grad(found, images, mix)
    assert relative_error(gradient, upper.double() @ mix.double().T) < 1e-6


def test_calls_of_many_sizes_share_few_shapes(convolved):
    upper = normals(0, 512, 512).triu()
    for count in range(520, 1000, 20):
        assert sum(len(piece.T) for piece in products.times_triangle(normals(count, count, 512), upper)) == 512
    assert len(convolved) <= 8
