"""The sampler behind the least error on Darcy flow."""

import torch
from floors import with_same_signs
from torch.testing import assert_close


def test_draws_with_given_signs_match_those_from_rejection():
    torch.manual_seed(0)
    covariance = torch.tensor([[1, 0.8, 0.5], [0.8, 2, 0.8], [0.5, 0.8, 1]], dtype=torch.float64)
    signs = torch.tensor([1.0, -1, 1], dtype=torch.float64)
    free = torch.randn(400_000, 3, dtype=torch.float64) @ torch.linalg.cholesky(covariance).T
    kept = free[(free.sign() == signs).all(1)]
    drawn = with_same_signs(3 * signs.expand(10_000, 3), covariance)
    assert (drawn.sign() == signs).all()
    assert_close(drawn.mean(0), kept.mean(0), atol=0.02, rtol=0)
    assert_close(drawn.T.cov(), kept.T.cov(), atol=0.02, rtol=0)
