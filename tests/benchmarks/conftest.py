from importlib.util import find_spec

# CI runs these once it has installed torch.
collect_ignore = [] if find_spec("torch") else ["test_library_tensors.py"]
