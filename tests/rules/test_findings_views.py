"""DLL402 reports what is kept of a batch exactly where torch and NumPy give a view of its memory."""

import numpy as np
import pytest
import torch
from analysis.sketches import check_marks

PROGRAM = """
class D(Base):
    def __getitem__(self, i): return torch.zeros(2), torch.zeros(2)
if __name__ == "__main__":
    kept = []
    for x, y in DataLoader(D(), batch_size=4, num_workers=2): kept.append({}){}
"""
KEPT = """
y.flatten() y.ravel() y.reshape_as(y) y.unflatten(0,(2,2)) y.expand(2,4,2) y.expand_as(y) y.select(0,1) y.swapaxes(0,1)
y.movedim(0,1) y.T.reshape(-1) y.t().contiguous() y.permute(1,0).contiguous() y.transpose(0,1).flatten()
y[:,0].numpy() y[:,0].contiguous() y[[0,1]] y[y>0] y[None] y.split(1)[0] y.to("cpu") y.to("cpu",torch.int)
y.to("cpu",dtype=torch.int) y.to("cpu",copy=True) y.numpy().flatten() y.numpy().ravel() y.numpy().reshape(-1)
y.numpy().T y.numpy().T.ravel() y.numpy().astype(int) y.numpy().copy() np.squeeze(y.numpy()) np.ravel(y.numpy())
np.expand_dims(y.numpy(),0) np.reshape(y.numpy(),-1) np.transpose(y.numpy()) y[:,0].reshape(-1)
y[:,0].ravel() y[:,None].contiguous() y[:2,:].contiguous() y[:,0].numpy().reshape(-1,1) y[:,:1].contiguous()
"""


@pytest.mark.parametrize("code", KEPT.split())
def test_only_a_view_is_reported(code):
    batch = torch.zeros(4, 2)
    kept = eval(code, {"y": batch, "np": np, "torch": torch})
    is_view = np.shares_memory(kept.numpy() if torch.is_tensor(kept) else kept, batch.numpy())
    check_marks(PROGRAM.format(code, "  # DLL402?" if is_view else ""))
