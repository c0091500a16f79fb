"""The call graph of a program and its libraries, with the depth of the stack at each call."""
