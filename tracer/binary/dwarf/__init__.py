"""DWARF 2 to 5 as plain data at link-time addresses. Start at `info.DebugInfo`."""
