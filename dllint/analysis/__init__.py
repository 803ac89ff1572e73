"""Which loaders have workers, what is sent to them, what runs there, and what becomes of each batch."""
