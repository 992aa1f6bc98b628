"""`--merge-programs`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

from layoutc.analysis.kernel import amd_refusal, is_only_function, target_of
from layoutc.dialects import scf, tt, ttg, ttng
from layoutc.dialects.interfaces import PointerAccessOp
from layoutc.dialects.scope_plan import plan_of, set_plan
from layoutc.ir import Builder, Module, Op
from layoutc.ir.attributes import UNIT
from layoutc.passmanager import Pass, Remarks, option
from layoutc.rewrite.common_subexpressions import eliminate_common_subexpressions
from layoutc.rewrite.dead_code import erase_dead_code
from layoutc.rewrite.early_returns import fold_early_returns
from layoutc.rewrite.relayout import pins_layouts
from layoutc.rewrite.scalars import Scalars
from layoutc.target import WARP_GROUP, WGMMA_ROWS

from ..warp_specialize import marks
from ..warp_specialize.distribute.divide_rows.row_axes import row_axes, unshare_leaves
from ..warp_specialize.kernel import Declined
from .foresight import Foresight
from .neighbours import find_pairing
from .taller_tiles import double_rows, mask_added_rows, why_block_is_fixed, why_not_taller

TABLES_HELP = "promise that the kernel overwrites no scalar that it loads, such as an expert's id"
_NO_NEIGHBOUR = "no neighbour has the next rows and all else the same"
_BY_TABLE = (
    "whether two fit together stands in memory that the kernel might overwrite (see 'tables')"
)
_NEED_A_SHARE = tt.ProgramId | PointerAccessOp


@dataclass(frozen=True)
class MergePrograms(Pass, name="merge-programs"):
    """Lets one program do the 64-row tiles of two neighbours, which then load once what they share.

    ```mlir
    %x = tt.get_program_id x
    ...
    %a = tt.load %pointers : tensor<64x128x!tt.ptr<f8E4M3FN>>
    ```
    becomes
    ```mlir
    %x = ... twice the program's id ...
    %is_paired = ... the next program's rows follow, and all else is the same ...
    scf.if %has_work {
      ...
      %a = tt.load %pointers, %rows_below_64_unless_paired, %zeros : tensor<128x128x!tt.ptr<f8E4M3FN>>
    }
    ```
    The launch stays as it is. This pays only in front of `warp-specialize`, which gives each half a
    consumer.
    """

    when: Literal["chosen", "marked", "never"] = option(
        "chosen", "where `choose-loops` counts on it, in each kernel with a marked loop, or nowhere"
    )
    tables: bool = option(False, TABLES_HELP)
    multiprocessors: int | None = option(
        None, "a grid of no more programs is not paired (default: the GPU's, else 0)", minimum=0
    )
    small_grids: bool = option(False, "the hook launches the merged kernel on small grids too")

    def run(self, module: Module, remarks: Remarks) -> None:
        for function in module.find(tt.Func):
            loops = list(filter(self._is_wanted, marks.marked_loops(function)))
            if not loops:
                continue
            try:
                merger = Merger(module, function, self.tables)
            except Declined as declined:
                report_unmerged(remarks, declined)
                continue
            count = module.multiprocessors if self.multiprocessors is None else self.multiprocessors
            remarks.applied(
                loops[0], "one program does the tiles of two neighbours, where they fit together"
            )
            merger.merge(count or 0)

    def _is_wanted(self, loop: scf.For) -> bool:
        baseline = plan_of(loop).options.baseline
        return (
            bool(baseline and baseline.merges) if self.when == "chosen" else self.when == "marked"
        )


def report_unmerged(remarks: Remarks, declined: Declined) -> None:
    remarks.missed(declined.op, f"did not merge neighbouring programs: {declined.reason}")


class Merger:
    """Declines if the kernel's programs cannot be merged. Until `merge`, it works on a copy."""

    def __init__(self, module: Module, function: tt.Func, tables: bool = False) -> None:
        if reason := _why_not_this_kernel(function):
            raise Declined(function, reason)
        self._module, self._function = module, function
        twins: dict[Any, Any] = {}
        self._copy = function.clone(twins)
        try:
            self._study(self._copy, tables)
        except Declined as declined:
            originals = {twin: original for original, twin in twins.items()}
            raise Declined(originals.get(declined.op, function), declined.reason) from None

    def _study(self, function: tt.Func, tables: bool) -> None:
        if not fold_early_returns(function, marks.marked_loops(function)):
            raise Declined(function, "it has branches that are not just early returns")
        erase_dead_code(function)
        self._body = body = function.regions[0].blocks[0]
        if pinned := pins_layouts(function.walk()):
            raise Declined(pinned, f"'{pinned.name}' depends on its tensors' layouts")
        unshare_leaves(body)
        self._axes = row_axes(body)
        for op in body.collect([]):
            if reason := why_not_taller(op, self._axes) or self._why_not_by_descriptor(op):
                raise Declined(op, reason)
        if not function.find(tt.ProgramId):
            raise Declined(function, "its programs all do the same")
        # What stands before this, such as a wait for the kernel before, is left to every program.
        self._start = next(o for o in body if o.regions or isinstance(o, _NEED_A_SHARE))
        pairing = find_pairing(function, self._axes, Foresight(function, self._start, tables))
        if pairing is None:
            bolder = find_pairing(function, self._axes, Foresight(function, self._start, True))
            raise Declined(function, _BY_TABLE if bolder else _NO_NEIGHBOUR)
        self._pairing = pairing

    def _why_not_by_descriptor(self, op: Op) -> str | None:
        if not isinstance(op, tt.DescriptorLoad) or op.result not in self._axes:
            return None
        reason = why_block_is_fixed(self._module, op, self._axes)
        return reason and f"the descriptor cannot be changed to two tiles: {reason}"

    def merge(self, multiprocessors: int) -> None:
        copy, old = self._copy, set(self._copy.walk())
        old_ids, work = copy.find(tt.ProgramId), list(self._body)[:-1]
        do = Scalars(Builder.before(self._start))
        share = self._pairing.share_out(do, multiprocessors)
        guarded = scf.If.build(do.builder, share.has_work).then
        for op in work[work.index(self._start) :]:
            guarded.insert(op, guarded.terminator)
        for op in old_ids:
            op.replace_with(share.ids[op.axis])
        double_rows(copy, self._axes, self._module.version)
        mask_added_rows(copy, self._axes, share.is_paired, Builder.at_start(guarded))
        eliminate_common_subexpressions(self._body, lambda op: op not in old)
        erase_dead_code(copy)
        for loop in marks.marked_loops(copy):
            # The programs that return at once lie together, so equal shares are even ones.
            plan = plan_of(loop)
            set_plan(loop, replace(plan, options=replace(plan.options, deal="strided")))
        self._function.regions.clear()
        self._function.add_region(copy.regions[0])
        self._function.attributes[marks.RELAID] = UNIT


def _why_not_this_kernel(function: tt.Func) -> str | None:
    dots, target = function.find(ttng.WarpGroupDot), target_of(function)
    if not dots or target is None:
        return amd_refusal(function) or "it has none of Hopper's wgmma dots"
    if any(dot.result.type.shape[0] != WGMMA_ROWS for dot in dots):
        return f"its dots have more than {WGMMA_ROWS} rows, so it can have two consumers as it is"
    if ttg.warp_count(dots[0]) != WARP_GROUP:
        return f"it has more than {WARP_GROUP} warps"
    if not is_only_function(function) or function.signature.results:
        return "it calls or is called by other functions"
    return None
