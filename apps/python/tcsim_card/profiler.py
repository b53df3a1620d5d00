"""torch.profiler lists the kernels that ran, each with a nominal time. CUPTI itself needs a card."""

import os
from typing import Any

from . import card, timing
from .hooks import replace

TESTED = "PyTorch 2.11"


def adapt(torch: Any) -> None:
    profiler = torch.autograd.profiler
    activities = torch._C._profiler.ProfilerActivity

    @replace(profiler.profile, "_prepare_trace")
    def _(prepare: Any, profile: Any) -> None:
        if profile.use_device == "cuda":
            profile.kineto_activities = {activities.CPU}
            profile.profiler_kind = torch._C._profiler.ProfilerState.KINETO
        os.environ.setdefault("KINETO_LOG_LEVEL", "5")  # Else it warns that CUPTI is missing.
        prepare(profile)

    @replace(profiler.profile, "_start_trace")
    def _(start: Any, profile: Any) -> None:
        start(profile)
        card.library().tcsim_begin_profile()

    @replace(profiler.profile, "__exit__")
    def _(stop: Any, profile: Any, *error: Any) -> Any:
        card.finish()
        kernels = card.end_profile()
        profile.tcsim_kernels = kernels if profile.use_device == "cuda" else []
        return stop(profile, *error)

    @replace(profiler.profile, "_parse_kineto_results")
    def _(parse: Any, profile: Any, *args: Any, **options: Any) -> list[Any]:
        events = list(parse(profile, *args, **options))
        first_id = max((event.id for event in events), default=0) + 1
        each = 1000 * timing.MILLISECONDS
        for index, name in enumerate(getattr(profile, "tcsim_kernels", [])):
            card.note(timing.ONE_RUN)
            events.append(
                profiler.FunctionEvent(
                    id=first_id + index,
                    name=torch._C._demangle(name),
                    thread=0,
                    start_us=index * each,
                    end_us=(index + 1) * each,
                    stack=[],
                    use_device="cuda",
                    device_type=torch.autograd.DeviceType.CUDA,
                    trace_name=name,
                )
            )
        return events
