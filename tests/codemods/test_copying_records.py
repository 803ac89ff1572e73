"""DLL302: once it is fixed, a worker's records no longer hold the samples that it has read."""

from forked_runs import assert_cured, program, refusal

ROWS = """
    class Rows(Dataset):
        def __init__(self):
            self.items = [{"path": "row.npy"} for _ in range(20)]
            np.save("row.npy", np.ones(3))

        def __len__(self):
            return len(self.items)

        def __getitem__(self, index):
            item = self.items[index]
            item["row"] = np.load(item["path"])
            return RESULT, repr(self.items).count("array")
    """
MAIN = "row, held = list(DataLoader(Rows(), num_workers=1))[-1]\nprint(row.tolist(), held.item())"


def test_the_data_goes_into_a_copy():
    after = assert_cured("DLL302", program(ROWS.replace("RESULT", 'item["row"]'), MAIN), "[[1.0, 1.0, 1.0]] 0")
    assert "item = copy.copy(self.items[index])" in after


def test_a_record_that_is_looked_up_again_is_not_copied():
    assert "looked up again" in refusal("DLL302", program(ROWS.replace("RESULT", 'self.items[index]["row"]'), MAIN))
