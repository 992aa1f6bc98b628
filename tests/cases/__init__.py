from tests.cases import attention, fused, matmuls, scaled

CASES = matmuls.CASES | scaled.CASES | attention.CASES | fused.CASES

EVERY_TARGET = [(name, chip) for name, case in CASES.items() for chip in case.capabilities]
HOPPER = [name for name, chip in EVERY_TARGET if chip == 90]
