"""Runs a case on a GPU."""

from tools.gpu_judge.device import OnDevice, give_triton_an_allocator


class Launch:
    """A problem's arrays on the GPU. Calling it runs the kernel on fresh copies of them."""

    def __init__(self, case, problem, kernel=None):
        """A `kernel` that stands in for the case's own must see to its own scratch memory."""
        if kernel is None:
            give_triton_an_allocator()
        self.case, self.problem, self._kernel = case, problem, kernel or case.kernel
        self._copies, self.compiled = None, None

    def arguments(self):
        self._copies = OnDevice(self.problem.arguments)
        return self._copies.values

    def __call__(self, **overrides):
        case = self.case
        options = {"num_warps": case.num_warps, "num_stages": case.num_stages}
        launch = self._kernel[self.problem.grid]
        self.compiled = launch(*self.arguments(), **case.kernel_constants | options | overrides)
        return self.results()

    def results(self):
        return self._copies.download(self.problem.expected)
