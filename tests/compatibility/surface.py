"""The public names with their arguments. At release 678e31f it printed surface.json."""

import inspect
import json

from pydantic import BaseModel

import taskcg
from taskcg import plots


def arguments(value):
    if inspect.isclass(value) and issubclass(value, BaseModel):
        return [f"*{name}" for name in value.model_fields]
    listed = inspect.signature(value).parameters.values() if callable(value) else []
    return [f"*{p.name}" if p.kind == p.KEYWORD_ONLY else p.name for p in listed]


def surface():
    return {
        f"{module.__name__}.{name}": arguments(getattr(module, name))
        for module in (taskcg, plots)
        for name in module.__all__
    }


if __name__ == "__main__":
    print(json.dumps(surface()).replace("], ", "],\n "))
