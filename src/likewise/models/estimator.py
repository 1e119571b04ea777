"""What recommenders and the rating predictor share: parameters, a state once fitted, and the file."""

import dataclasses
import hashlib
from collections.abc import Buffer
from typing import ClassVar, Self, dataclass_transform

from likewise import kinds
from likewise.aliases import FilePath
from likewise.errors import LikewiseError
from likewise.models.parameters import Spec
from likewise.persist import container, files
from likewise.writing.files import replacing


@dataclass_transform(eq_default=False)
@dataclasses.dataclass(eq=False, repr=False)
class Estimator[State]:
    """Each subclass is a dataclass of its parameters. `class Name(Model, kind="name")` names it in files."""

    kind: ClassVar[str | None] = None
    state_type: ClassVar[type]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(cls, eq=False, repr=False)
        cls.kind = kind
        if kind is not None:
            kinds.register(kind, cls)

    def __post_init__(self) -> None:
        for name, spec in self.specs().items():
            setattr(self, name, spec.checked(name, getattr(self, name)))
        self._state: State | None = None

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        """Return each parameter's declaration, by name."""
        fields = sorted(dataclasses.fields(cls), key=lambda field: field.kw_only is True)
        return {field.name: field.metadata["spec"] for field in fields}

    @property
    def parameters(self) -> dict[str, object]:
        """Each parameter's value, by name."""
        return {name: getattr(self, name) for name in self.specs()}

    def applies(self, name: str) -> bool:
        """Return whether a parameter has a meaning beside the others' values."""
        return True

    def clone(self, **parameters: object) -> Self:
        """Return an unfitted copy, with these parameters changed."""
        return dataclasses.replace(self, **parameters)

    @property
    def state(self) -> State:
        if self._state is None:
            raise LikewiseError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    def with_state(self, state: State | None) -> Self:
        """Return a copy that has this state."""
        twin = self.clone()
        twin._state = state
        return twin

    @property
    def version(self) -> str:
        """A short digest of all that it holds, which is the same wherever its file is opened."""
        digest = hashlib.sha256()
        for piece in files.dump(self, self.state):
            digest.update(piece)
        return digest.hexdigest()[:12]

    def save(self, path: FilePath) -> None:
        """Write one file that `likewise.load` opens. An older file stays whole until the new one replaces it."""
        pieces = files.dump(self, self.state)
        with replacing(path) as file:
            file.writelines(pieces)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Return the model in a file, as `likewise.load` does. It must be of this class."""
        model = restore(container.mapped(path), str(path))
        if model._state is None:
            raise LikewiseError(f"{path} is damaged: it holds no fitted model.")
        if not isinstance(model, cls):
            raise LikewiseError(f"{path} holds a {type(model).__name__}, which is no {cls.__name__}.")
        return model

    def __reduce__(self) -> tuple[object, ...]:
        return restore, (b"".join(files.dump(self, self._state)), "The pickled model")

    def __copy__(self) -> Self:
        return self.with_state(self._state)

    def __repr__(self) -> str:
        """Return the call that makes it, less defaults."""
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        stated = (
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in self.parameters.items()
            if value != defaults[name]
        )
        return f"{type(self).__name__}({', '.join(stated)})"


def restore(buffer: Buffer, name: str) -> Estimator[object]:
    """Return the estimator that a file's bytes hold. Pickles name this function, so it keeps its place."""
    model, state = files.restore(buffer, name)
    if not isinstance(model, Estimator) or not isinstance(state, model.state_type | None):
        raise LikewiseError(f"{name} is damaged: it holds no model.")
    model._state = state
    return model
