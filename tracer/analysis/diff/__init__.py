"""Sets two runs side by side: each function's frame, and each variable's fate."""
