"""The WebAssembly build of CPython in which all model-written Python runs."""
